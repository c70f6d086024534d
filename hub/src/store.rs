//! The log and the snapshot on disk. Nothing else in the hub knows of sled.

use std::{
    fs::File,
    io,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use prost::Message;
use sitrep_proto::files;

use crate::record::{Key, Record, Saved, Stamp};

/// Format 2 added settings and progress entries, and in format 3 the log may have lost its head. All open as they are.
const FORMAT: u64 = 3;
const CACHE_BYTES: u64 = 32 << 20;
/// sled moves a page of over a quarter of a segment to a blob file, which it never syncs. A page holds some 17 records.
const SEGMENT_BYTES: usize = 2 << 20;

const FORMAT_KEY: &[u8] = b"meta/format";
const EPOCH_KEY: &[u8] = b"meta/epoch";
const SNAPSHOT_REVISION_KEY: &[u8] = b"meta/snapshot";
/// The bytes of the records up to the snapshot's revision, so that opening need only count those after it.
const LOG_BYTES_KEY: &[u8] = b"meta/log-bytes";
const LOG_PREFIX: &[u8] = b"r";
const SNAPSHOT_PREFIX: &[u8] = b"s";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store at {} has format {found}, and this sitrep reads up to {FORMAT}; upgrade it", path.display())]
    Newer { path: PathBuf, found: u64 },
    #[error("cannot read or write the store; check its disk for space")]
    Sled(#[from] sled::Error),
    #[error("cannot sync the store; check its disk for space")]
    Sync(#[from] io::Error),
    #[error("the store holds a damaged value")]
    Damaged(#[from] prost::DecodeError),
}

pub struct Store {
    tree: sled::Db,
    /// sled's own file. Its `flush` stops short of the disk, so each commit syncs this too.
    file: File,
    /// Drawn when the store is made. Revisions of different epochs have nothing to do with each other.
    pub epoch: u64,
    log_bytes: AtomicU64,
}

/// Why [`Store::trim`] stopped.
#[derive(Debug, PartialEq)]
pub enum Trimmed {
    /// The oldest record is to stay, or there is none.
    Enough,
    BatchFull,
    /// The oldest record should go, but the snapshot does not cover it yet.
    AtSnapshot,
}

fn log_key(revision: u64) -> Vec<u8> {
    [LOG_PREFIX, &revision.to_be_bytes()].concat()
}

fn snapshot_key(key: &Key) -> Vec<u8> {
    match key {
        Key::Member(name) => [SNAPSHOT_PREFIX, b"m", name.as_bytes()].concat(),
        Key::Session(id) => [SNAPSHOT_PREFIX, b"s", id.as_bytes()].concat(),
        Key::Token(hash) => [SNAPSHOT_PREFIX, b"t", hash].concat(),
        Key::Setting(key) => [SNAPSHOT_PREFIX, b"v", key.as_bytes()].concat(),
    }
}

fn decode<T: Message + Default>(item: sled::Result<(sled::IVec, sled::IVec)>) -> Result<T, StoreError> {
    Ok(T::decode(&item?.1[..])?)
}

/// A start that meets a full disk or is killed leaves one, which sled would read as its newest state and call corrupt.
fn remove_unfinished_files(store: &Path) -> io::Result<()> {
    let paths = store.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "generating")).try_for_each(std::fs::remove_file)
}

impl Store {
    /// `new_epoch` is used only if the store does not exist yet.
    pub fn open(path: &Path, new_epoch: u64) -> Result<Self, StoreError> {
        remove_unfinished_files(path).map_err(sled::Error::Io)?;
        let config = sled::Config::new().path(path).cache_capacity(CACHE_BYTES).segment_size(SEGMENT_BYTES);
        let tree = config.flush_every_ms(None).open()?;
        let file = File::options().write(true).open(path.join("db"))?;
        let mut store = Self { tree, file, epoch: new_epoch, log_bytes: AtomicU64::new(0) };
        match store.number(FORMAT_KEY)? {
            Some(found) if found > FORMAT => return Err(StoreError::Newer { path: path.to_owned(), found }),
            Some(FORMAT) => store.epoch = store.number(EPOCH_KEY)?.unwrap_or(new_epoch),
            _ => {
                store.epoch = store.number(EPOCH_KEY)?.unwrap_or(new_epoch);
                let mut batch = sled::Batch::default();
                batch.insert(FORMAT_KEY, &FORMAT.to_be_bytes());
                batch.insert(EPOCH_KEY, &store.epoch.to_be_bytes());
                store.commit(batch)?;
                path.ancestors().take(2).try_for_each(files::sync_directory)?;
            }
        }
        let snapshot_revision = store.snapshot_revision()?;
        let counted = store.number(LOG_BYTES_KEY)?.map_or_else(|| store.bytes_of(0..=snapshot_revision), Ok)?;
        store.tree.insert(LOG_BYTES_KEY, &counted.to_be_bytes())?;
        store.log_bytes = (counted + store.bytes_of(snapshot_revision + 1..=u64::MAX)?).into();
        Ok(store)
    }

    /// The size of the log's records, without what the engine adds to them.
    pub fn log_bytes(&self) -> u64 {
        self.log_bytes.load(Relaxed)
    }

    /// Returns once all of `records` are on disk. After a crash either all are there or none is.
    pub fn append(&self, records: &[Record]) -> Result<(), StoreError> {
        let mut batch = sled::Batch::default();
        for record in records {
            let value = record.encode_to_vec();
            self.log_bytes.fetch_add(value.len() as u64, Relaxed);
            batch.insert(log_key(record.revision), value);
        }
        self.commit(batch)
    }

    /// Removes up to `most` of the oldest records: those received before `before_ms`, and those that keep the log
    /// above `bytes`. It does not wait for the disk, since a crash would only bring them back.
    pub fn trim(&self, before_ms: u64, bytes: u64, most: usize) -> Result<Trimmed, StoreError> {
        let snapshot_revision = self.snapshot_revision()?;
        let (mut batch, mut freed, mut outcome) = (sled::Batch::default(), 0, Trimmed::Enough);
        for (count, item) in self.tree.scan_prefix(LOG_PREFIX).enumerate() {
            let (key, value) = item?;
            let stamp = Stamp::decode(&value[..])?;
            if stamp.received_at_ms >= before_ms && self.log_bytes().saturating_sub(freed) <= bytes {
                break;
            } else if count == most || stamp.revision > snapshot_revision {
                outcome = if count == most { Trimmed::BatchFull } else { Trimmed::AtSnapshot };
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

    pub fn records(
        &self,
        revisions: RangeInclusive<u64>,
    ) -> impl DoubleEndedIterator<Item = Result<Record, StoreError>> {
        self.tree.range(log_key(*revisions.start())..=log_key(*revisions.end())).map(decode)
    }

    pub fn record(&self, revision: u64) -> Result<Option<Record>, StoreError> {
        Ok(self.tree.get(log_key(revision))?.map(|value| Record::decode(&value[..])).transpose()?)
    }

    /// Brings the snapshot up to `revision`, the log's last, given the pieces that changed since the last call.
    pub fn update_snapshot<'a>(
        &self,
        revision: u64,
        pieces: impl Iterator<Item = (&'a Key, Option<Saved>)>,
    ) -> Result<(), StoreError> {
        let mut batch = sled::Batch::default();
        for (key, saved) in pieces {
            match saved {
                Some(saved) => batch.insert(snapshot_key(key), saved.encode_to_vec()),
                None => batch.remove(snapshot_key(key)),
            }
        }
        batch.insert(SNAPSHOT_REVISION_KEY, &revision.to_be_bytes());
        batch.insert(LOG_BYTES_KEY, &self.log_bytes().to_be_bytes());
        self.commit(batch)
    }

    /// The snapshot's revision and its pieces.
    pub fn snapshot(&self) -> Result<(u64, impl Iterator<Item = Result<Saved, StoreError>>), StoreError> {
        Ok((self.snapshot_revision()?, self.tree.scan_prefix(SNAPSHOT_PREFIX).map(decode)))
    }

    fn snapshot_revision(&self) -> Result<u64, StoreError> {
        Ok(self.number(SNAPSHOT_REVISION_KEY)?.unwrap_or(0))
    }

    fn bytes_of(&self, revisions: RangeInclusive<u64>) -> Result<u64, StoreError> {
        let values = self.tree.range(log_key(*revisions.start())..=log_key(*revisions.end())).values();
        values.map(|value| Ok(value?.len() as u64)).sum()
    }

    fn commit(&self, batch: sled::Batch) -> Result<(), StoreError> {
        self.tree.apply_batch(batch)?;
        self.tree.flush()?;
        Ok(self.file.sync_data()?)
    }

    fn number(&self, key: &[u8]) -> Result<Option<u64>, StoreError> {
        Ok(self.tree.get(key)?.and_then(|value| value[..].try_into().ok()).map(u64::from_be_bytes))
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

    #[test]
    fn an_older_format_keeps_its_epoch_and_records() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(directory.path(), 1).unwrap();
        store.tree.insert(FORMAT_KEY, &1_u64.to_be_bytes()).unwrap();
        store.append(&[Record { revision: 7, ..Record::default() }]).unwrap();
        let copy = copy_of(directory.path());
        let store = Store::open(copy.path(), 2).unwrap();
        assert_eq!((store.epoch, store.number(FORMAT_KEY).unwrap()), (1, Some(FORMAT)));
        assert!(store.record(7).unwrap().is_some());
    }

    #[test]
    fn trimming_stops_at_the_snapshot_and_the_size_survives_reopening() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(directory.path(), 1).unwrap();
        let records: Vec<_> = (1..=9).map(|n| Record { revision: n, received_at_ms: n, ..Record::default() }).collect();
        let each = records[0].encoded_len() as u64;
        let oldest = || store.records(0..=9).next().unwrap().unwrap().revision;
        store.append(&records[..6]).unwrap();
        store.update_snapshot(6, std::iter::empty()).unwrap();
        store.append(&records[6..]).unwrap();
        assert_eq!((store.trim(3, u64::MAX, 9).unwrap(), oldest()), (Trimmed::Enough, 3));
        assert_eq!((store.trim(0, 6 * each, 9).unwrap(), oldest()), (Trimmed::Enough, 4));
        assert_eq!((store.trim(0, 0, 1).unwrap(), oldest()), (Trimmed::BatchFull, 5));
        for is_older_format in [false, true] {
            let mut batch = sled::Batch::default();
            if is_older_format {
                batch.remove(LOG_BYTES_KEY);
            }
            store.commit(batch).unwrap();
            let copy = copy_of(directory.path());
            assert_eq!(Store::open(copy.path(), 2).unwrap().log_bytes(), 5 * each);
        }
        assert_eq!((store.trim(0, 0, 9).unwrap(), oldest()), (Trimmed::AtSnapshot, 7));
    }

    #[test]
    fn a_start_that_was_cut_short_does_not_spoil_the_next() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(directory.path(), 1).unwrap();
        store.append(&[Record { revision: 7, ..Record::default() }]).unwrap();
        let copy = copy_of(directory.path());
        std::fs::write(copy.path().join("snap.00000000000001F4.generating"), "").unwrap();
        assert!(Store::open(copy.path(), 2).unwrap().record(7).unwrap().is_some());
    }

    #[test]
    fn a_newer_format_is_refused() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(directory.path(), 1).unwrap();
        store.tree.insert(FORMAT_KEY, &(FORMAT + 1).to_be_bytes()).unwrap();
        store.commit(sled::Batch::default()).unwrap();
        let copy = copy_of(directory.path());
        assert!(matches!(Store::open(copy.path(), 2), Err(StoreError::Newer { found: 4, .. })));
    }
}
