//! The prompt that each session was last shown with on this machine, so that `answer` answers no other.
//!
//! It is only a safeguard: a file that cannot be read or written is as good as none.

use std::{collections::BTreeMap, fs, path::PathBuf};

use serde::{Deserialize, Serialize};
use sitrep_proto::{files, v1::Session};

use crate::home::Home;

const FORMAT: u32 = 1;
const MOST: usize = 1024;

#[derive(Default, Serialize, Deserialize)]
struct Shown {
    format: u32,
    /// Prompts' ids, by their sessions'.
    prompts: BTreeMap<String, String>,
}

fn path(home: &Home) -> PathBuf {
    home.state.join("shown.json")
}

fn read(home: &Home) -> BTreeMap<String, String> {
    let shown = fs::read(path(home)).ok().and_then(|bytes| serde_json::from_slice::<Shown>(&bytes).ok());
    shown.filter(|shown| shown.format == FORMAT).unwrap_or_default().prompts
}

pub fn last(home: &Home, session: &str) -> Option<String> {
    read(home).remove(session)
}

pub fn note<'a>(home: &Home, sessions: impl IntoIterator<Item = &'a Session>) {
    let before = read(home);
    let mut prompts = if before.len() < MOST { before.clone() } else { BTreeMap::new() };
    for session in sessions {
        match &session.prompt {
            Some(prompt) => prompts.insert(session.id.clone(), prompt.id.clone()),
            None => prompts.remove(&session.id),
        };
    }
    if prompts != before {
        drop(files::write_atomically(
            &path(home),
            serde_json::json!(Shown { format: FORMAT, prompts }).to_string().as_bytes(),
        ));
    }
}
