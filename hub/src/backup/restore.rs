//! Builds a new hub directory beside the old, and only then swaps them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use sitrep_proto::{
    files::{self, DirectoryLock, FileError},
    time,
};

use super::{
    BackupError, Summary,
    format::{self, Decoder, Item},
};
use crate::{
    fleet::{Draft, Fleet},
    pki::{self, Authority},
    record::kind,
    server::store_directory,
    store::Store,
};

/// Larger commits leave more dead space in the new store.
const ITEMS_PER_COMMIT: usize = 128;

pub struct Restored {
    pub summary: Summary,
    /// Where the hub that was replaced is now.
    pub set_aside: Option<PathBuf>,
}

pub fn restore(backup: &Path, directory: &Path, may_replace: bool) -> Result<Restored, BackupError> {
    let summary = format::verify(backup)?;
    let _lock = DirectoryLock::acquire(directory)?.ok_or_else(|| BackupError::HubRunning(directory.to_owned()))?;
    let directory = &fs::canonicalize(directory).map_err(FileError::on("read", directory))?;
    // The lock is one file.
    let is_occupied = fs::read_dir(directory).map_err(FileError::on("read", directory))?.count() > 1;
    if is_occupied && !may_replace {
        return Err(BackupError::HubExists(directory.clone()));
    }

    let staging = directory.with_added_extension("restoring");
    // What an interrupted restore left.
    if staging.exists() {
        fs::remove_dir_all(&staging).map_err(FileError::on("remove", &staging))?;
    }
    let _new_lock = DirectoryLock::acquire(&staging)?;
    build(backup, &staging).inspect_err(|_| drop(fs::remove_dir_all(&staging)))?;

    let aside = directory.with_added_extension(format!("replaced-{}", time::now_ms()));
    fs::rename(directory, &aside).map_err(FileError::on("move", directory))?;
    fs::rename(&staging, directory).map_err(FileError::on("move", &staging))?;
    directory.parent().map_or(Ok(()), files::sync_directory).map_err(FileError::on("sync", directory))?;
    if !is_occupied {
        drop(fs::remove_dir_all(&aside));
    }
    Ok(Restored { summary, set_aside: is_occupied.then_some(aside) })
}

/// The store is new, so it has an epoch of its own, and no room left over from a larger history.
fn build(backup: &Path, directory: &Path) -> Result<(), BackupError> {
    let (mut decoder, header) = Decoder::open(backup)?;
    Authority::install(directory, &header.ca_pem, &header.ca_key_pem)?;
    let store = Store::open(&store_directory(directory), u64::from_be_bytes(pki::random()?))?;
    let (mut fleet, mut records) = (Fleet::default(), Vec::new());
    while let Some(item) = decoder.item()? {
        match item {
            Item::Header(_) => {}
            Item::Piece(piece) => fleet.restore(*piece),
            Item::Record(record) => records.push(*record),
        }
        if records.len() == ITEMS_PER_COMMIT {
            store.append(&std::mem::take(&mut records))?;
        }
    }
    fleet.revision = header.revision;
    let mut draft = Draft::new(&fleet, time::now_ms());
    let detail = format!("to a backup of {}; what came after it is lost", time::rfc3339(header.taken_at_ms));
    draft.note(kind::RESTORED, "", "", &detail);
    let mut drafted = draft.finish();
    records.append(&mut drafted.records);
    store.append(&records)?;
    fleet.absorb(drafted);
    for keys in fleet.lasting_keys().chunks(ITEMS_PER_COMMIT) {
        store.update_snapshot(fleet.revision, keys.iter().map(|key| (key, fleet.save(key))))?;
    }
    Ok(())
}
