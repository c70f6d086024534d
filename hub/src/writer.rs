//! The only mutator: it drafts a batch of requests, commits it, and only then publishes and replies.

use std::{
    collections::BTreeSet,
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard},
};

use sitrep_proto::time;
use tokio::sync::{broadcast, mpsc, oneshot, watch};

use crate::{
    feed::Change,
    fleet::{Draft, Drafted, Fleet},
    options::{Retention, Tuning},
    record::{Key, kind},
    refusal::Refusal,
    store::{Store, StoreError, Trimmed},
};

/// When the queue is full, callers wait, and so stop reading from their sockets.
const QUEUE_JOBS: usize = 4096;
/// A batch takes no further request once it holds this many records.
const BATCH_RECORDS: usize = 2048;
/// Requests wait while the log is trimmed, so it goes in steps of this many records.
const TRIM_RECORDS: usize = 256;
/// A full log is trimmed to this far below its limit, so that most commits need trim nothing.
const TRIM_SLACK_BYTES: u64 = 32 << 10;

type Reply = Box<dyn FnOnce() + Send>;
type Rule = Box<dyn FnOnce(&mut Draft<'_>) -> Reply + Send>;

enum Job {
    Apply(Rule),
    /// Its reply says whether there is more to trim.
    Trim(oneshot::Sender<bool>),
    Stop,
}

/// The handle that everyone else holds. The writer stops when it is dropped.
pub struct Ledger {
    books: Arc<Books>,
    jobs: mpsc::Sender<Job>,
}

/// What the writer changes and everyone reads.
struct Books {
    store: Store,
    fleet: RwLock<Fleet>,
    feed: broadcast::Sender<Change>,
    dismissals: watch::Sender<()>,
}

impl Books {
    fn fleet(&self) -> RwLockReadGuard<'_, Fleet> {
        self.fleet.read().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Writer {
    books: Arc<Books>,
    jobs: mpsc::Receiver<Job>,
    /// The pieces of the snapshot that the log has outdated.
    outdated: BTreeSet<Key>,
    snapshot_revision: u64,
    snapshot_interval: u64,
    retention: Retention,
}

impl Ledger {
    pub fn store(&self) -> &Store {
        &self.books.store
    }

    pub fn fleet(&self) -> RwLockReadGuard<'_, Fleet> {
        self.books.fleet()
    }

    /// Reads the view, and subscribes to exactly the changes that follow it.
    pub fn subscribe<T>(&self, read: impl FnOnce(&Fleet) -> T) -> (T, broadcast::Receiver<Change>) {
        let fleet = self.fleet();
        (read(&fleet), self.books.feed.subscribe())
    }

    /// Changes whenever a certificate may have stopped being good.
    pub fn dismissals(&self) -> watch::Receiver<()> {
        self.books.dismissals.subscribe()
    }

    /// Applies `rule`, and returns once what it wrote is on disk and in the view.
    pub async fn write<T: Send + 'static>(
        &self,
        rule: impl FnOnce(&mut Draft<'_>) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (reply, replied) = oneshot::channel();
        let rule: Rule = Box::new(move |draft| {
            let outcome = rule(draft);
            Box::new(move || drop(reply.send(outcome)))
        });
        self.jobs.send(Job::Apply(rule)).await.map_err(|_| Refusal::Stopping)?;
        replied.await.map_err(|_| Refusal::Stopping)?
    }

    /// Trims a few of the records that are no longer to be kept, and returns whether there are more.
    pub async fn trim(&self) -> Result<bool, Refusal> {
        let (reply, replied) = oneshot::channel();
        self.jobs.send(Job::Trim(reply)).await.map_err(|_| Refusal::Stopping)?;
        replied.await.map_err(|_| Refusal::Stopping)
    }

    /// Has the writer finish what is queued, and stop.
    pub async fn close(&self) {
        drop(self.jobs.send(Job::Stop).await);
    }
}

impl Writer {
    /// Rebuilds the view from the snapshot and the log's tail.
    pub fn recover(store: Store, tuning: &Tuning) -> Result<(Self, Ledger), StoreError> {
        let mut fleet = Fleet::default();
        let mut outdated = BTreeSet::new();
        let (snapshot_revision, pieces) = store.snapshot()?;
        for piece in pieces {
            fleet.restore(piece?);
        }
        fleet.revision = snapshot_revision;
        for record in store.records(snapshot_revision + 1..=u64::MAX) {
            let record = record?;
            fleet.replay(&record);
            outdated.extend(record.keys());
        }
        let (sender, jobs) = mpsc::channel(QUEUE_JOBS);
        let books = Arc::new(Books {
            store,
            fleet: RwLock::new(fleet),
            feed: broadcast::Sender::new(tuning.feed_capacity),
            dismissals: watch::Sender::new(()),
        });
        let ledger = Ledger { books: books.clone(), jobs: sender };
        let Tuning { snapshot_interval, retention, .. } = *tuning;
        Ok((Self { books, jobs, outdated, snapshot_revision, snapshot_interval, retention }, ledger))
    }

    /// Blocks until told to stop. A failed commit ends it: nothing is acknowledged that is not on disk.
    pub fn run(mut self) -> Result<(), StoreError> {
        let mut stopping = false;
        while !stopping && let Some(first) = self.jobs.blocking_recv() {
            let books = self.books.clone();
            let fleet = books.fleet();
            let mut draft = Draft::new(&fleet, time::now_ms());
            let (mut replies, mut trim_asked) = (Vec::new(), None);
            let mut next = Some(first);
            while let Some(job) = next {
                match job {
                    Job::Apply(rule) => replies.push(rule(&mut draft)),
                    Job::Trim(reply) => trim_asked = Some(reply),
                    Job::Stop => stopping = true,
                }
                next = if draft.record_count() < BATCH_RECORDS { self.jobs.try_recv().ok() } else { None };
            }
            let (written, drafted) = (draft.record_count(), draft.finish());
            drop(fleet);
            self.commit(drafted)?;
            replies.into_iter().for_each(|reply| reply());
            if books.fleet().revision - self.snapshot_revision >= self.snapshot_interval {
                self.update_snapshot()?;
            }
            if trim_asked.is_some() || books.store.log_bytes() > self.retention.history_bytes {
                // More than was written, so that no load outruns it.
                let has_more = self.trim(TRIM_RECORDS + 2 * written)?;
                if let Some(reply) = trim_asked {
                    reply.send(has_more).ok();
                }
            }
        }
        self.update_snapshot()
    }

    fn commit(&mut self, mut drafted: Drafted) -> Result<(), StoreError> {
        if drafted.records.is_empty() {
            return Ok(());
        }
        let books = &self.books;
        let (records, changes) = (std::mem::take(&mut drafted.records), std::mem::take(&mut drafted.changes));
        books.store.append(&records)?;
        {
            // The feed is written under the lock so that `subscribe` sees no gap and no overlap.
            let mut fleet = books.fleet.write().unwrap_or_else(PoisonError::into_inner);
            fleet.absorb(drafted);
            if records.iter().any(|record| matches!(&*record.kind, kind::JOINED | kind::REVOKED | kind::FORGOTTEN)) {
                books.dismissals.send_replace(());
            }
            changes.into_iter().for_each(|change| drop(books.feed.send(change)));
        }
        self.outdated.extend(records.iter().flat_map(|record| record.keys()));
        Ok(())
    }

    fn trim(&mut self, most: usize) -> Result<bool, StoreError> {
        let Retention { history, history_bytes, .. } = self.retention;
        let before_ms = time::now_ms().saturating_sub(time::millis(history));
        let trimmed = self.books.store.trim(before_ms, history_bytes.saturating_sub(TRIM_SLACK_BYTES), most)?;
        if trimmed == Trimmed::AtSnapshot {
            self.update_snapshot()?;
        }
        Ok(trimmed != Trimmed::Enough)
    }

    fn update_snapshot(&mut self) -> Result<(), StoreError> {
        let fleet = self.books.fleet();
        self.books.store.update_snapshot(fleet.revision, self.outdated.iter().map(|key| (key, fleet.save(key))))?;
        self.outdated.clear();
        self.snapshot_revision = fleet.revision;
        Ok(())
    }
}
