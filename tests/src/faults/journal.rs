//! What really happened. A session's task is its name, and each of its reports has its number as the summary.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Instant,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Nothing has confirmed it, so history may or may not have it.
    Sent,
    /// By the hub, or for a real session by its agent.
    Acknowledged,
    /// It may have been in the part of a spool that was destroyed.
    Torn,
}

#[derive(Clone, Debug, Default)]
pub struct Life {
    pub host: String,
    pub steps: Vec<Step>,
    /// Just before it was ended.
    pub ended_at: Option<Instant>,
    /// It died while its host was shown as out of reach, as it was at this revision.
    pub died_unseen_at: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Journal {
    /// By name.
    pub lives: BTreeMap<String, Life>,
    /// How often each host's spool was damaged.
    pub tears: BTreeMap<String, usize>,
}

pub type SharedJournal = Arc<Mutex<Journal>>;

impl Life {
    pub fn last_acknowledged(&self) -> Option<usize> {
        self.steps.iter().rposition(|step| *step == Step::Acknowledged)
    }
}

impl Journal {
    /// Returns the new session's name.
    pub fn begin(&mut self, host: &str) -> String {
        let name = format!("s{}", self.lives.len());
        self.lives.insert(name.clone(), Life { host: host.to_owned(), ..Life::default() });
        name
    }

    /// Returns the step's number.
    pub fn step(&mut self, name: &str) -> usize {
        let steps = &mut self.life(name).steps;
        steps.push(Step::Sent);
        steps.len() - 1
    }

    pub fn life(&mut self, name: &str) -> &mut Life {
        self.lives.get_mut(name).unwrap()
    }
}
