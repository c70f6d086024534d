//! From an update to its watchers, at a steady rate, beside etcd.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::{Duration, Instant},
};

use futures_util::stream;
use prost::Message;
use sitrep_proto::v1::{Role, WatchRequest, WatchType};
use tokio::{task::JoinSet, time::timeout};

use crate::{
    load::{
        crowd::{Crowd, SESSIONS_PER_HOST},
        etcd::Etcd,
        hub::Hub,
        pace::Schedule,
        until, wire,
    },
    samples::Samples,
    scale,
};

const WRITERS: usize = 1000;
const PER_SECOND: usize = 1000;
const WARM_UP_SECONDS: usize = 2;
const SECONDS: usize = 15;
/// How long watchers that are behind have to catch up.
const GRACE: Duration = Duration::from_secs(20);

/// Of a `WatchResponse`, only what tells which update it is.
#[derive(Message)]
struct Watched {
    #[prost(enumeration = "WatchType", tag = "1")]
    kind: i32,
    #[prost(message, optional, tag = "4")]
    session: Option<Episode>,
}

#[derive(Message)]
struct Episode {
    #[prost(uint64, tag = "30")]
    ticket: u64,
}

/// When each ticket first reached each watcher.
struct Arrivals {
    times: RefCell<Vec<Vec<Option<Instant>>>>,
    outstanding: Cell<usize>,
    tickets: usize,
}

impl Arrivals {
    fn new(watchers: usize) -> Rc<Self> {
        let tickets = scale::count(PER_SECOND) * (scale::count(WARM_UP_SECONDS) + scale::count(SECONDS));
        let times = RefCell::new(vec![vec![None; tickets]; watchers]);
        Rc::new(Self { times, outstanding: Cell::new(tickets * watchers), tickets })
    }

    /// Ticket 0 is a session that has not changed yet.
    fn note(&self, watcher: usize, ticket: u64) {
        let Some(index) = (ticket as usize).checked_sub(1) else { return };
        if let time @ None = &mut self.times.borrow_mut()[watcher][index] {
            *time = Some(Instant::now());
            self.outstanding.update(|count| count - 1);
        }
    }

    /// Has `write` send each ticket when it is due, and prints how long they took.
    async fn measure(&self, what: &str, write: impl FnMut(u64)) {
        let schedule = Schedule::from_now(scale::count(PER_SECOND));
        schedule.follow(self.tickets as u64, write).await;
        drop(timeout(GRACE, until("the watchers", async || self.outstanding.get() == 0)).await);
        let (times, gave_up) = (self.times.borrow(), Instant::now());
        let warm_up = scale::count(PER_SECOND) * scale::count(WARM_UP_SECONDS);
        let arrivals = times.iter().flat_map(|times| (1..).zip(times).skip(warm_up));
        let delays: Samples = arrivals.map(|(ticket, time)| time.unwrap_or(gave_up) - schedule.due(ticket)).collect();
        let [median, p99, worst] = [0.5, 0.99, 1.0].map(|quantile| delays.milliseconds_at(quantile));
        println!("  {what:28} p50 {median:8.2} ms  p99 {p99:8.2} ms  worst {worst:8.2} ms");
        if let missing @ 1.. = self.outstanding.get() {
            println!("  WARNING: {missing} deliveries never came; they count as coming when the wait ended");
        }
    }
}

pub fn announce(watchers: usize, target: &str) {
    let [writers, rate, seconds] = [WRITERS, PER_SECOND, SECONDS].map(scale::count);
    println!("Update to {watchers} watcher(s), {rate} a second from {writers} connections, over {seconds} s{target}");
}

pub async fn of_hubs(what: &str, written: &[Hub], watched: &Hub, watchers: usize) {
    let mut crowd = Crowd::join(written, scale::count(WRITERS), SESSIONS_PER_HOST).await;
    crowd.connect(watched).await;
    let (arrivals, mut watching) = (Arrivals::new(watchers), JoinSet::new());
    let names = (0..watchers).map(|watcher| format!("watcher-{watcher}")).collect();
    for (watcher, identity) in watched.enrol(Role::Viewer, names).await.into_iter().enumerate() {
        let channel = identity.connect(&watched.address).await.unwrap();
        let request = stream::iter([WatchRequest::default()]);
        let mut changes = wire::stream::<Watched>(channel, "/sitrep.v1.FleetService/Watch", request).await.unwrap();
        while changes.message().await.unwrap().unwrap().kind() != WatchType::Synced {}
        let arrivals = arrivals.clone();
        watching.spawn_local(async move {
            while let Ok(Some(change)) = changes.message().await {
                arrivals.note(watcher, change.session.map_or(0, |session| session.ticket));
            }
        });
    }
    arrivals.measure(what, |ticket| crowd.agents[ticket as usize % crowd.agents.len()].change(ticket)).await;
    crowd.report_failures();
}

async fn of_etcd(watchers: usize) {
    let etcd = Etcd::start().await;
    let writers = etcd.writers(scale::count(WRITERS), SESSIONS_PER_HOST).await;
    let (arrivals, mut watching, mut writing) = (Arrivals::new(watchers), JoinSet::new(), JoinSet::new());
    for watcher in 0..watchers {
        let (mut changes, arrivals) = (etcd.watch(&format!("watcher-{watcher}")).await, arrivals.clone());
        watching.spawn_local(async move {
            while let Ok(Some(change)) = changes.message().await {
                change.tickets().for_each(|ticket| arrivals.note(watcher, ticket));
            }
        });
    }
    let write = |ticket: u64| {
        let (writer, turn) = (writers[ticket as usize % writers.len()].clone(), ticket as usize / writers.len());
        // A put that fails shows as a delivery that never came.
        writing.spawn_local(async move { drop(writer.put(turn, ticket).await) });
        while writing.try_join_next().is_some() {}
    };
    arrivals.measure(&etcd.version(), write).await;
}

pub async fn run() {
    for (watchers, target) in [(1, " (target: p99 no worse than etcd's)"), (scale::count(100), " (target: p99 50 ms)")]
    {
        announce(watchers, target);
        let hubs = [Hub::started("", "").await];
        of_hubs("sitrep", &hubs, &hubs[0], watchers).await;
        drop(hubs);
        of_etcd(watchers).await;
    }
}
