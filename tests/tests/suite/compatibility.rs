//! The two promises: what others build on stays, and what an earlier build stored still opens.

mod interface;
mod protos;
mod stored;

use std::{collections::BTreeSet, env, fs};

const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/compatibility");

/// Each is one line, which no compatible change alters.
type Facts = BTreeSet<String>;

/// Fails if a line of `file` is no longer a fact. With `SITREP_PROMISE` set, new facts are added to it.
fn keeps(file: &str, facts: &Facts) {
    let path = format!("{DIRECTORY}/{file}");
    let promised: Facts = fs::read_to_string(&path).unwrap().lines().map(str::to_owned).collect();
    let broken: Vec<_> = promised.difference(facts).collect();
    assert!(broken.is_empty(), "these lines of {path} are no longer true: {broken:#?}");
    if env::var_os("SITREP_PROMISE").is_some() {
        fs::write(&path, facts.iter().map(|fact| format!("{fact}\n")).collect::<String>()).unwrap();
    } else {
        assert!(!promised.is_empty(), "{path} is empty");
    }
}
