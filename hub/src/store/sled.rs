//! The store on this machine's disk. Nothing else in the hub knows of sled.

use std::{
    fs::File,
    ops::RangeInclusive,
    path::Path,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use prost::Message;
use sitrep_proto::files;

use super::{Commit, Intent, News, Store, StoreError, Thread, Trim, Trimmed};
use crate::record::{Record, Saved, Stamp};

/// Format 2 added settings and progress entries, and in format 3 the log may have lost its head. All open as they are.
pub const FORMAT: u64 = 3;
const CACHE_BYTES: u64 = 32 << 20;
/// sled moves a page of over a quarter of a segment to a blob file, which it never syncs. A page holds some 17 records.
const SEGMENT_BYTES: usize = 2 << 20;
const RECORDS_PER_READ: u64 = 1024;

const FORMAT_KEY: &[u8] = b"meta/format";
const EPOCH_KEY: &[u8] = b"meta/epoch";
const SNAPSHOT_REVISION_KEY: &[u8] = b"meta/snapshot";
/// The bytes of the records up to the snapshot's revision, so that opening need only count those after it.
const LOG_BYTES_KEY: &[u8] = b"meta/log-bytes";
const LOG_PREFIX: &[u8] = b"r";
const SNAPSHOT_PREFIX: &[u8] = b"s";

pub struct Sled {
    tree: sled::Db,
    /// sled's own file. Its `flush` stops short of the disk, so each commit syncs this too.
    file: File,
    epoch: u64,
    log_bytes: AtomicU64,
    /// Of the newest record.
    revision: AtomicU64,
    snapshot_revision: AtomicU64,
}

fn log_key(revision: u64) -> Vec<u8> {
    [LOG_PREFIX, &revision.to_be_bytes()].concat()
}

fn decode<T: Message + Default>(item: sled::Result<(sled::IVec, sled::IVec)>) -> Result<T, StoreError> {
    Ok(T::decode(&item?.1[..])?)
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
        let file = File::options().write(true).open(path.join("db"))?;
        let [log_bytes, revision, snapshot_revision] = Default::default();
        let mut store = Self { tree, file, epoch: new_epoch, log_bytes, revision, snapshot_revision };
        match store.number(FORMAT_KEY)? {
            Some(found) if found > FORMAT => return Err(StoreError::Newer { path: path.to_owned(), found }),
            Some(FORMAT) => store.epoch = store.number(EPOCH_KEY)?.unwrap_or(new_epoch),
            _ => {
                store.epoch = store.number(EPOCH_KEY)?.unwrap_or(new_epoch);
                let mut batch = sled::Batch::default();
                batch.insert(FORMAT_KEY, &FORMAT.to_be_bytes());
                batch.insert(EPOCH_KEY, &store.epoch.to_be_bytes());
                store.write(batch)?;
                path.ancestors().take(2).try_for_each(files::sync_directory)?;
            }
        }
        let snapshot_revision = store.number(SNAPSHOT_REVISION_KEY)?.unwrap_or(0);
        let counted = store.number(LOG_BYTES_KEY)?.map_or_else(|| store.bytes_of(0..=snapshot_revision), Ok)?;
        store.tree.insert(LOG_BYTES_KEY, &counted.to_be_bytes())?;
        store.log_bytes = (counted + store.bytes_of(snapshot_revision + 1..=u64::MAX)?).into();
        let newest = store.range(0..=u64::MAX).next_back().map(decode::<Stamp>).transpose()?;
        store.revision = newest.map_or(snapshot_revision, |newest| newest.revision).into();
        store.snapshot_revision = snapshot_revision.into();
        Ok(store)
    }

    fn range(&self, revisions: RangeInclusive<u64>) -> sled::Iter {
        self.tree.range(log_key(*revisions.start())..=log_key(*revisions.end()))
    }

    fn bytes_of(&self, revisions: RangeInclusive<u64>) -> Result<u64, StoreError> {
        self.range(revisions).values().map(|value| Ok(value?.len() as u64)).sum()
    }

    fn write(&self, batch: sled::Batch) -> Result<(), StoreError> {
        self.tree.apply_batch(batch)?;
        self.tree.flush()?;
        Ok(self.file.sync_data()?)
    }

    fn number(&self, key: &[u8]) -> Result<Option<u64>, StoreError> {
        Ok(self.tree.get(key)?.and_then(|value| value[..].try_into().ok()).map(u64::from_be_bytes))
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
        self.tree.scan_prefix(SNAPSHOT_PREFIX).try_for_each(|item| decode(item).map(&mut *each))?;
        Ok(self.snapshot_revision.load(Relaxed))
    }

    fn records(&self, revisions: RangeInclusive<u64>) -> Result<Vec<Record>, StoreError> {
        self.range(revisions).map(decode).collect()
    }

    fn trace(&self, mut start: u64, thread: Thread, most: usize) -> Result<Vec<Record>, StoreError> {
        if let Thread::Log = thread {
            return self.range(0..=start).rev().take(most).map(decode).collect();
        }
        let mut records = Vec::new();
        while records.len() < most
            && let Some(value) = self.tree.get(log_key(start))?
        {
            let record = Record::decode(&value[..])?;
            start = thread.before(&record);
            records.push(record);
        }
        Ok(records)
    }

    /// Nobody else writes here, so there is news only while the view is being rebuilt.
    fn news(&self, revision: u64, _: Intent) -> Result<News, StoreError> {
        let (newest, last) = (self.revision.load(Relaxed), revision + RECORDS_PER_READ);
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
        for record in &commit.records {
            self.log_bytes.fetch_add(record.bytes.len() as u64, Relaxed);
            self.revision.fetch_max(record.revision, Relaxed);
            batch.insert(log_key(record.revision), &record.bytes[..]);
        }
        for (key, saved) in &commit.pieces {
            let key = [SNAPSHOT_PREFIX, &key.to_bytes()].concat();
            match saved {
                Some(saved) => batch.insert(key, saved.encode_to_vec()),
                None => batch.remove(key),
            }
        }
        self.write(batch)
    }

    fn trim(&self, trim: Trim) -> Result<Trimmed, StoreError> {
        let snapshot_revision = self.snapshot_revision.load(Relaxed);
        let (mut batch, mut freed, mut outcome) = (sled::Batch::default(), 0, Trimmed::Enough);
        for (taken, item) in self.tree.scan_prefix(LOG_PREFIX).enumerate() {
            let (key, value) = item?;
            let left = self.log_bytes().saturating_sub(freed);
            if let Some(reason) = trim.stops_at(&Stamp::decode(&value[..])?, taken, left, snapshot_revision) {
                outcome = reason;
                break;
            }
            freed += value.len() as u64;
            batch.remove(key);
        }
        if freed > 0 {
            let counted = self.number(LOG_BYTES_KEY)?.unwrap_or(0);
            batch.insert(LOG_BYTES_KEY, &counted.saturating_sub(freed).to_be_bytes());
            self.tree.apply_batch(batch)?;
            self.log_bytes.store(self.log_bytes().saturating_sub(freed), Relaxed);
        }
        Ok(outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copy_of(store: &Path) -> tempfile::TempDir {
        let copy = tempfile::tempdir().unwrap();
        for name in ["db", "conf"] {
            std::fs::copy(store.join(name), copy.path().join(name)).unwrap();
        }
        copy
    }

    fn appending(records: &[Record]) -> Commit {
        Commit { records: records.iter().map(Record::seal).collect(), ..Commit::default() }
    }

    #[test]
    fn an_older_format_keeps_its_epoch_and_records() {
        let directory = tempfile::tempdir().unwrap();
        let store = Sled::open(directory.path(), 1).unwrap();
        store.tree.insert(FORMAT_KEY, &1_u64.to_be_bytes()).unwrap();
        store.commit(&appending(&[Record { revision: 7, ..Record::default() }])).unwrap();
        let copy = copy_of(directory.path());
        let store = Sled::open(copy.path(), 2).unwrap();
        assert_eq!((store.epoch, store.number(FORMAT_KEY).unwrap()), (1, Some(FORMAT)));
        assert_eq!(store.records(7..=7).unwrap().len(), 1);
    }

    #[test]
    fn trimming_stops_at_the_snapshot_and_the_size_survives_reopening() {
        let directory = tempfile::tempdir().unwrap();
        let store = Sled::open(directory.path(), 1).unwrap();
        let records: Vec<_> = (1..=9).map(|n| Record { revision: n, received_at_ms: n, ..Record::default() }).collect();
        let each = records[0].encoded_len() as u64;
        let trim = |before_ms, bytes, most| {
            let outcome = store.trim(Trim { before_ms, bytes, most }).unwrap();
            (outcome, store.records(0..=9).unwrap()[0].revision)
        };
        store.commit(&appending(&records[..7])).unwrap();
        store.commit(&Commit { snapshot_revision: Some(6), ..appending(&records[7..]) }).unwrap();
        assert_eq!(trim(3, u64::MAX, 9), (Trimmed::Enough, 3));
        assert_eq!(trim(0, 6 * each, 9), (Trimmed::Enough, 4));
        assert_eq!(trim(0, 0, 1), (Trimmed::BatchFull, 5));
        for is_older_format in [false, true] {
            let mut batch = sled::Batch::default();
            if is_older_format {
                batch.remove(LOG_BYTES_KEY);
            }
            store.write(batch).unwrap();
            let copy = copy_of(directory.path());
            assert_eq!(Sled::open(copy.path(), 2).unwrap().log_bytes(), 5 * each);
        }
        assert_eq!(trim(0, 0, 9), (Trimmed::AtSnapshot, 7));
    }

    #[test]
    fn a_start_that_was_cut_short_does_not_spoil_the_next() {
        let directory = tempfile::tempdir().unwrap();
        let store = Sled::open(directory.path(), 1).unwrap();
        store.commit(&appending(&[Record { revision: 7, ..Record::default() }])).unwrap();
        let copy = copy_of(directory.path());
        std::fs::write(copy.path().join("snap.00000000000001F4.generating"), "").unwrap();
        assert_eq!(Sled::open(copy.path(), 2).unwrap().records(7..=7).unwrap().len(), 1);
    }

    #[test]
    fn a_newer_format_is_refused() {
        let directory = tempfile::tempdir().unwrap();
        let store = Sled::open(directory.path(), 1).unwrap();
        store.tree.insert(FORMAT_KEY, &(FORMAT + 1).to_be_bytes()).unwrap();
        store.write(sled::Batch::default()).unwrap();
        let copy = copy_of(directory.path());
        assert!(matches!(Sled::open(copy.path(), 2), Err(StoreError::Newer { found, .. }) if found == FORMAT + 1));
    }
}
