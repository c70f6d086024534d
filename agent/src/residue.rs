//! Lets go of code that the agent is not running.
//!
//! The binary is also the hub and every client, and the kernel maps the neighbours of each page that is used. So
//! starting up leaves most of it resident, and harder for a small VM to reclaim than mere cache.

use std::{ffi::c_void, ops::Range, time::Duration};

use procfs::process::{MMPermissions, MMapPath, MemoryMap, Process};
use rustix::mm::{Advice, madvise};
use tokio::time::sleep;

const START_UP: Duration = Duration::from_secs(10);
/// For what a reconnect or an action has brought in since.
const INTERVAL: Duration = Duration::from_secs(120);
/// The libraries that the program is linked with. Unlike what is loaded later, they are never unmapped.
const LIBRARIES: [&str; 4] = ["libc.so", "libm.so", "libgcc_s.so", "ld-linux"];
/// A fault maps no neighbour beyond its own piece. Each piece costs the kernel some 200 bytes.
const PIECE_BYTES: usize = 32 << 10;

/// Never returns.
pub async fn shed_regularly() {
    sleep(START_UP).await;
    let code = find_code();
    code.iter().for_each(divide);
    loop {
        code.iter().for_each(|range| advise(range.clone(), Advice::LinuxDontNeed));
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

fn is_of_library(map: &MemoryMap) -> bool {
    let MMapPath::Path(path) = &map.pathname else { return false };
    path.file_name().and_then(|name| name.to_str()).is_some_and(|name| LIBRARIES.iter().any(|it| name.starts_with(it)))
}

/// Where the code and constants of the program and its libraries are.
fn find_code() -> Vec<Range<usize>> {
    let Ok(maps) = Process::myself().and_then(|process| process.smaps()) else { return Vec::new() };
    let here = find_code as *const () as u64;
    let program = maps.iter().find(|map| (map.address.0..map.address.1).contains(&here) && map.inode != 0);
    let is_of_program = |map: &MemoryMap| program.is_some_and(|it| (map.dev, map.inode) == (it.dev, it.inode));
    let code = maps.iter().filter(|map| (is_of_program(map) || is_of_library(map)) && is_pristine(map));
    code.map(|map| map.address.0 as usize..map.address.1 as usize).collect()
}

/// The kernel splits a mapping where the advice on it differs.
fn divide(range: &Range<usize>) {
    for start in range.clone().step_by(2 * PIECE_BYTES) {
        advise(start..range.end.min(start + PIECE_BYTES), Advice::Random);
    }
}

/// Only for what `find_code` gave.
#[expect(unsafe_code, reason = "madvise can discard data, so rustix cannot make it safe")]
fn advise(range: Range<usize>, advice: Advice) {
    // SAFETY: these pages hold only their file's bytes and cannot be written, so the next use maps the same bytes
    // again. They stay mapped for as long as the program runs.
    let _ = unsafe { madvise(range.start as *mut c_void, range.len(), advice) };
}
