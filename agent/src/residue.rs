//! Lets go of code that the agent is not running.
//!
//! The binary is also the hub and every client, and the kernel maps the neighbours of each page that is used. So
//! starting up leaves most of it resident, and harder for a small VM to reclaim than mere cache.

use std::{ffi::c_void, time::Duration};

use procfs::process::{MMPermissions, MemoryMap, Process};
use rustix::mm::{Advice, madvise};
use tokio::time::sleep;

const START_UP: Duration = Duration::from_secs(10);
/// For what a reconnect or an action has brought in since.
const INTERVAL: Duration = Duration::from_secs(120);

/// Never returns.
pub async fn shed_regularly() {
    sleep(START_UP).await;
    loop {
        shed();
        sleep(INTERVAL).await;
    }
}

/// Whether it is read-only, and every page of it is as the file has it. Relocated data is not.
fn is_pristine(map: &MemoryMap) -> bool {
    let has_none = |kind: &str| map.extension.map.get(kind) == Some(&0);
    map.perms.contains(MMPermissions::PRIVATE)
        && !map.perms.contains(MMPermissions::WRITE)
        && has_none("Anonymous")
        && has_none("Swap")
}

#[expect(unsafe_code, reason = "madvise can discard data, so rustix cannot make it safe")]
fn shed() {
    let Ok(maps) = Process::myself().and_then(|process| process.smaps()) else { return };
    let here = shed as *const () as u64;
    let Some(program) = maps.iter().find(|map| (map.address.0..map.address.1).contains(&here)) else { return };
    let is_of_program = |map: &&MemoryMap| (map.dev, map.inode) == (program.dev, program.inode) && map.inode != 0;
    for (start, end) in maps.iter().filter(is_of_program).filter(|map| is_pristine(map)).map(|map| map.address) {
        // SAFETY: these pages hold only their file's bytes, so the next use maps the same bytes again. The program
        // stays mapped for as long as it runs.
        let _ = unsafe { madvise(start as *mut c_void, (end - start) as usize, Advice::LinuxDontNeed) };
    }
}
