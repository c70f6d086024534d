//! Throughput and latency with PostgreSQL as the store, through one hub and through three.

use std::fs;

use sitrep_tests::postgres::Postgres;

use super::{
    throughput::{self, Shape},
    watch,
};
use crate::{
    load::hub::{Hub, UNTHROTTLED},
    scale,
    usage::Process,
};

const SET_UPS: [(usize, &str); 2] = [(1, "PostgreSQL, one hub"), (3, "PostgreSQL, three hubs")];

struct Cluster {
    // Declared first, so that they end before their database.
    hubs: Vec<Hub>,
    database: Postgres,
}

impl Cluster {
    async fn start(count: usize, variables: &str) -> Self {
        let (mut hubs, database) = (Vec::new(), Postgres::start());
        assert_eq!(database.sql("SHOW fsync; SHOW synchronous_commit"), "on\non", "the database must really sync");
        for _ in 0..count {
            hubs.push(Hub::started(variables, &format!("--store {}", database.url())).await);
        }
        Self { hubs, database }
    }

    fn postmaster(&self) -> Process {
        let lock = fs::read_to_string(self.database.directory.path().join("data/postmaster.pid")).unwrap();
        Process::local(lock.lines().next().unwrap().parse().unwrap())
    }
}

pub async fn run() {
    Shape::singly().announce();
    for (count, what) in SET_UPS {
        let cluster = Cluster::start(count, UNTHROTTLED).await;
        let postmaster = cluster.postmaster();
        throughput::of_hubs(what, &cluster.hubs, Shape::singly(), || postmaster.cpu_with_children()).await;
    }
    for watchers in [1, scale::count(100)] {
        watch::announce(watchers, "");
        for (count, what) in SET_UPS {
            let cluster = Cluster::start(count, "").await;
            let (watched, others) = cluster.hubs.split_last().unwrap();
            watch::of_hubs(what, if others.is_empty() { &cluster.hubs } else { others }, watched, watchers).await;
        }
    }
}
