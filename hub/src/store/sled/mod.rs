//! The store on this machine's disk. Nothing outside this module knows of sled.

mod packs;
#[cfg(test)]
mod tests;

use std::{
    fs::File,
    ops::RangeInclusive,
    path::Path,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use prost::{Message, bytes::Bytes};
use sitrep_proto::files;

use self::packs::Log;
use super::{Commit, Cut, Intent, News, Store, StoreError, Thread, Trim, Trimmed};
use crate::record::{Record, Saved, Stamp};

/// Format 2 added settings and progress entries, and in format 3 the log may have lost its head. Before format 4 each
/// record was a value of its own, and opening packs those.
pub const FORMAT: u64 = 4;
const CACHE_BYTES: u64 = 16 << 20;
/// Large enough that no page of [packs] becomes a blob.
const SEGMENT_BYTES: usize = 2 << 20;
const RECORDS_PER_READ: u64 = 1024;

const FORMAT_KEY: &[u8] = b"meta/format";
const EPOCH_KEY: &[u8] = b"meta/epoch";
const SNAPSHOT_REVISION_KEY: &[u8] = b"meta/snapshot";
/// The bytes of the records up to the snapshot's revision, so that opening need only count those after it.
const LOG_BYTES_KEY: &[u8] = b"meta/log-bytes";
const UNPACKED_PREFIX: &[u8] = b"r";
const SNAPSHOT_PREFIX: &[u8] = b"s";

pub struct Sled {
    tree: sled::Db,
    /// sled's own file. Its `flush` stops short of the disk, so each commit syncs this too.
    file: File,
    log: Log,
    epoch: u64,
    log_bytes: AtomicU64,
    snapshot_revision: AtomicU64,
}

fn number(tree: &sled::Db, key: &[u8]) -> Result<Option<u64>, StoreError> {
    Ok(tree.get(key)?.and_then(|value| value[..].try_into().ok()).map(u64::from_be_bytes))
}

/// A start that meets a full disk or is killed leaves one, which sled would read as its newest state and call corrupt.
fn remove_unfinished_files(store: &Path) -> std::io::Result<()> {
    let paths = store.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "generating")).try_for_each(std::fs::remove_file)
}

impl Sled {
    /// `new_epoch` is used only if the store does not exist yet.
    pub fn open(path: &Path, new_epoch: u64) -> Result<Self, StoreError> {
        remove_unfinished_files(path).map_err(sled::Error::Io)?;
        let config = sled::Config::new().path(path).cache_capacity(CACHE_BYTES).segment_size(SEGMENT_BYTES);
        let tree = config.flush_every_ms(None).open()?;
        let format = number(&tree, FORMAT_KEY)?;
        if let Some(found) = format.filter(|found| *found > FORMAT) {
            return Err(StoreError::Newer { path: path.to_owned(), found });
        }
        let snapshot_revision = number(&tree, SNAPSHOT_REVISION_KEY)?.unwrap_or(0);
        let store = Self {
            file: File::options().write(true).open(path.join("db"))?,
            log: Log::open(tree.clone())?,
            epoch: number(&tree, EPOCH_KEY)?.unwrap_or(new_epoch),
            log_bytes: AtomicU64::new(0),
            snapshot_revision: snapshot_revision.into(),
            tree,
        };
        if format != Some(FORMAT) {
            let mut batch = sled::Batch::default();
            batch.insert(FORMAT_KEY, &FORMAT.to_be_bytes());
            batch.insert(EPOCH_KEY, &store.epoch.to_be_bytes());
            store.write(batch)?;
            path.ancestors().take(2).try_for_each(files::sync_directory)?;
        }
        store.pack_older_records()?;
        let counted = number(&store.tree, LOG_BYTES_KEY)?.map_or_else(|| store.bytes_of(0..=snapshot_revision), Ok)?;
        store.tree.insert(LOG_BYTES_KEY, &counted.to_be_bytes())?;
        store.log_bytes.store(counted + store.bytes_of(snapshot_revision + 1..=u64::MAX)?, Relaxed);
        Ok(store)
    }

    /// Each step is a commit, so one that is cut short goes on at the next start.
    fn pack_older_records(&self) -> Result<(), StoreError> {
        loop {
            let (mut batch, mut entries) = (sled::Batch::default(), Vec::new());
            for item in self.tree.scan_prefix(UNPACKED_PREFIX).take(RECORDS_PER_READ as usize) {
                let (key, value) = item?;
                entries.push((Stamp::decode(&value[..])?.revision, Bytes::copy_from_slice(&value)));
                batch.remove(key);
            }
            if entries.is_empty() {
                return Ok(());
            }
            let tail = self.log.append(entries, &mut batch);
            self.write(batch)?;
            self.log.adopt(tail);
        }
    }

    fn bytes_of(&self, revisions: RangeInclusive<u64>) -> Result<u64, StoreError> {
        self.log.forwards(revisions).map(|entry| Ok(entry?.1.len() as u64)).sum()
    }

    fn write(&self, batch: sled::Batch) -> Result<(), StoreError> {
        self.tree.apply_batch(batch)?;
        self.tree.flush()?;
        Ok(self.file.sync_data()?)
    }
}

impl Store for Sled {
    fn epoch(&self) -> u64 {
        self.epoch
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn log_bytes(&self) -> u64 {
        self.log_bytes.load(Relaxed)
    }

    fn read_snapshot(&self, each: &mut dyn FnMut(Saved)) -> Result<u64, StoreError> {
        for value in self.tree.scan_prefix(SNAPSHOT_PREFIX).values() {
            each(Saved::decode(&value?[..])?);
        }
        Ok(self.snapshot_revision.load(Relaxed))
    }

    fn records(&self, revisions: RangeInclusive<u64>) -> Result<Vec<Record>, StoreError> {
        self.log.forwards(revisions).map(|entry| Ok(Record::decode(&entry?.1[..])?)).collect()
    }

    fn trace(&self, mut start: u64, thread: Thread, most: usize) -> Result<Vec<Record>, StoreError> {
        if let Thread::Log = thread {
            let records = self.records(start.saturating_sub(most as u64) + 1..=start)?;
            return Ok(records.into_iter().rev().collect());
        }
        let mut records = Vec::new();
        while records.len() < most
            && let Some(bytes) = self.log.get(start)?
        {
            let record = Record::decode(&bytes[..])?;
            start = thread.before(&record);
            records.push(record);
        }
        Ok(records)
    }

    /// Nobody else writes here, so there is news only while the view is being rebuilt.
    fn news(&self, revision: u64, _: Intent) -> Result<News, StoreError> {
        let (newest, last) = (self.log.newest(), revision + RECORDS_PER_READ);
        let records = if revision < newest { self.records(revision + 1..=last)? } else { Vec::new() };
        if revision < newest && records.is_empty() {
            return Err(StoreError::Diverged);
        }
        Ok(News { records, has_more: last < newest, snapshot_revision: self.snapshot_revision.load(Relaxed) })
    }

    fn commit(&self, commit: &Commit) -> Result<(), StoreError> {
        if commit.is_empty() {
            return Ok(());
        }
        let mut batch = sled::Batch::default();
        if let Some(revision) = commit.snapshot_revision {
            let counted = self.log_bytes().saturating_sub(self.bytes_of(revision + 1..=u64::MAX)?);
            batch.insert(SNAPSHOT_REVISION_KEY, &revision.to_be_bytes());
            batch.insert(LOG_BYTES_KEY, &counted.to_be_bytes());
            self.snapshot_revision.store(revision, Relaxed);
        }
        for (key, saved) in &commit.pieces {
            let key = [SNAPSHOT_PREFIX, &key.to_bytes()].concat();
            match saved {
                Some(saved) => batch.insert(key, saved.encode_to_vec()),
                None => batch.remove(key),
            }
        }
        let tail =
            self.log.append(commit.records.iter().map(|it| (it.revision, it.bytes.clone())).collect(), &mut batch);
        self.write(batch)?;
        self.log.adopt(tail);
        self.log_bytes.fetch_add(commit.records.iter().map(|record| record.bytes.len() as u64).sum(), Relaxed);
        Ok(())
    }

    fn trim(&self, trim: Trim) -> Result<Trimmed, StoreError> {
        let snapshot_revision = self.snapshot_revision.load(Relaxed);
        let oldest = self.log.forwards(0..=u64::MAX).map(|entry| {
            let (_, bytes) = entry?;
            Ok::<_, StoreError>((Stamp::decode(&bytes[..])?, bytes.len() as u64))
        });
        let Cut { last, freed, outcome } = trim.cut(oldest, self.log_bytes(), snapshot_revision)?;
        if let Some(last) = last {
            let mut batch = sled::Batch::default();
            let tail = self.log.trim(last, &mut batch)?;
            let counted = number(&self.tree, LOG_BYTES_KEY)?.unwrap_or(0);
            batch.insert(LOG_BYTES_KEY, &counted.saturating_sub(freed).to_be_bytes());
            // First, so that no reader takes a missing pack for a hole in what is kept.
            self.log.adopt(tail);
            self.tree.apply_batch(batch)?;
            self.log_bytes.store(self.log_bytes().saturating_sub(freed), Relaxed);
        }
        Ok(outcome)
    }
}
