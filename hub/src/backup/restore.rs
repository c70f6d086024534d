//! Builds a new store beside the old, and only then swaps them.

use std::{fs, path::Path};

use sitrep_proto::{
    files::{self, DirectoryLock, FileError},
    time,
};

use super::{
    BackupError, Summary,
    format::{self, Decoder, Header, Item},
};
use crate::{
    fleet::{Draft, Fleet},
    opening::{new_epoch, store_directory},
    pki::AuthorityPem,
    record::kind,
    store::{
        Commit, Sled, Store,
        postgres::{DatabaseUrl, Occupancy, Restoration},
    },
};

/// Larger commits leave more dead space in the new store.
const ITEMS_PER_COMMIT: usize = 512;

pub struct Restored {
    pub summary: Summary,
    /// Where the hub that was replaced is now: a directory, or the names of tables.
    pub set_aside: Option<String>,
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
    build_directory(backup, &staging).inspect_err(|_| drop(fs::remove_dir_all(&staging)))?;

    let aside = directory.with_added_extension(format!("replaced-{}", time::now_ms()));
    fs::rename(directory, &aside).map_err(FileError::on("move", directory))?;
    fs::rename(&staging, directory).map_err(FileError::on("move", &staging))?;
    directory.parent().map_or(Ok(()), files::sync_directory).map_err(FileError::on("sync", directory))?;
    if !is_occupied {
        drop(fs::remove_dir_all(&aside));
    }
    Ok(Restored { summary, set_aside: is_occupied.then(|| aside.display().to_string()) })
}

pub fn restore_to_database(backup: &Path, url: DatabaseUrl, may_replace: bool) -> Result<Restored, BackupError> {
    let summary = format::verify(backup)?;
    let (decoder, header) = Decoder::open(backup)?;
    let (place, number) = (url.to_string(), time::now_ms());
    let (restoration, occupancy) = Restoration::begin(url)?;
    match occupancy {
        Occupancy::Live => return Err(BackupError::HubsRunning(place)),
        Occupancy::Stored if !may_replace => return Err(BackupError::StoreExists(place)),
        Occupancy::Stored => restoration.set_aside(number)?,
        Occupancy::Empty => {}
    }
    restoration.found(new_epoch()?, &authority_of(&header)?)?;
    fill(decoder, &header, |commit| Ok(restoration.write(&commit)?))?;
    restoration.finish()?;
    let set_aside = (occupancy == Occupancy::Stored).then(|| format!("the tables sitrep_*_replaced_{number}"));
    Ok(Restored { summary, set_aside })
}

fn build_directory(backup: &Path, directory: &Path) -> Result<(), BackupError> {
    let (decoder, header) = Decoder::open(backup)?;
    authority_of(&header)?.write(directory)?;
    let store = Sled::open(&store_directory(directory), new_epoch()?)?;
    fill(decoder, &header, |commit| Ok(store.commit(&commit)?))
}

fn authority_of(header: &Header) -> Result<AuthorityPem, BackupError> {
    let authority = AuthorityPem { certificate: header.ca_pem.clone(), key: header.ca_key_pem.clone() };
    authority.parse()?;
    Ok(authority)
}

/// The store is new, so it has an epoch of its own, and no room left over from a larger history.
fn fill(
    mut decoder: Decoder,
    header: &Header,
    write: impl Fn(Commit) -> Result<(), BackupError>,
) -> Result<(), BackupError> {
    let (mut fleet, mut records) = (Fleet::default(), Vec::new());
    while let Some(item) = decoder.item()? {
        match item {
            Item::Header(_) => {}
            Item::Piece(piece) => fleet.restore(*piece),
            Item::Record(record) => records.push(record.seal()),
        }
        if records.len() == ITEMS_PER_COMMIT {
            write(Commit { records: std::mem::take(&mut records), ..Commit::default() })?;
        }
    }
    write(Commit { records, ..Commit::default() })?;
    fleet.revision = header.revision;
    let mut draft = Draft::new(&fleet, time::now_ms());
    let detail = format!("to a backup of {}; what came after it is lost", time::rfc3339(header.taken_at_ms));
    draft.note(kind::RESTORED, "", "", &detail);
    let mut drafted = draft.finish();
    write(Commit { records: std::mem::take(&mut drafted.records), ..Commit::default() })?;
    fleet.absorb(drafted);
    for keys in fleet.lasting_keys().chunks(ITEMS_PER_COMMIT) {
        write(Commit { pieces: keys.iter().map(|key| (key.clone(), fleet.save(key))).collect(), ..Commit::default() })?;
    }
    write(Commit { snapshot_revision: Some(fleet.revision), ..Commit::default() })
}
