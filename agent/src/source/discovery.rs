//! Picks out the user's processes that are new, or may have become something else, at little cost.

use std::{
    collections::HashMap,
    fs, io,
    os::unix::fs::{DirEntryExt, MetadataExt},
};

use super::process::Process;
use crate::{clock, evidence::Moment};

/// A wrapper has replaced itself with the real program, and that has set its title, by this age.
const YOUTH: Moment = 5000;

struct Known {
    /// Of its directory in /proc. It changes when the pid is reused.
    inode: u64,
    /// `None` for another user's process.
    name: Option<String>,
    young_until: Moment,
}

#[derive(Default)]
pub struct Discovery {
    known: HashMap<i32, Known>,
    last_pid: Option<String>,
    anyone_young_until: Moment,
}

impl Discovery {
    /// The processes worth a look. `thorough` also finds an old one that has become another program.
    pub fn scan(&mut self, now: Moment, thorough: bool) -> io::Result<Vec<Process>> {
        let last_pid =
            fs::read_to_string("/proc/loadavg").ok().and_then(|it| Some(it.split_whitespace().last()?.into()));
        // Some containers make this number up, so the thorough scan does not rely on it.
        if !thorough && last_pid.is_some() && last_pid == self.last_pid && now > self.anyone_young_until {
            return Ok(Vec::new());
        }
        let user = rustix::process::geteuid().as_raw();
        let mut listed = HashMap::with_capacity(self.known.len());
        let mut found = Vec::new();
        for entry in fs::read_dir("/proc")? {
            let entry = entry?;
            let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
            let mut known = self.known.remove(&pid).filter(|known| known.inode == entry.ino()).unwrap_or_else(|| {
                let is_ours = entry.metadata().is_ok_and(|metadata| metadata.uid() == user);
                Known { inode: entry.ino(), name: is_ours.then(String::new), young_until: Moment::MAX }
            });
            let is_young = now <= known.young_until;
            if let Some(name) = known.name.as_mut().filter(|_| is_young || thorough)
                && let Some(process) = Process::get(pid)
            {
                known.young_until = clock::start_of(process.id) + YOUTH;
                self.anyone_young_until = self.anyone_young_until.max(known.young_until);
                if is_young || *name != process.stat.comm {
                    name.clone_from(&process.stat.comm);
                    found.push(process);
                }
            }
            listed.insert(pid, known);
        }
        if listed.is_empty() {
            return Err(io::Error::other("/proc lists no process"));
        }
        (self.known, self.last_pid) = (listed, last_pid);
        found.sort_by_key(|process| (process.id.start_ticks, process.id.pid));
        Ok(found)
    }
}
