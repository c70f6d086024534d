//! Pages of events, newest first.

use sitrep_proto::v1::Event;

use crate::{
    fleet::Scope,
    record::Record,
    store::{Store, StoreError},
};

/// A page ends after this many records even if few were events, so that no call runs for long.
const RECORDS_PER_PAGE: usize = 20_000;

pub enum Chain {
    /// The whole log.
    Fleet,
    Host(String),
    Session(String),
}

pub struct Query {
    pub scope: Scope,
    pub chain: Chain,
    /// The newest revision to look at.
    pub start: u64,
    pub since_ms: u64,
    pub page_size: usize,
}

impl Query {
    /// The events, and the revision at which the next page starts. It reads from disk.
    pub fn page(&self, store: &Store) -> Result<(Vec<Event>, Option<u64>), StoreError> {
        let mut events = Vec::new();
        let mut whole_log = matches!(self.chain, Chain::Fleet).then(|| store.records(0..=self.start).rev());
        let mut next = self.start;
        for _ in 0..RECORDS_PER_PAGE {
            let record = match &mut whole_log {
                Some(records) => records.next().transpose()?,
                None => store.record(next)?,
            };
            // `start` may come from a page token, so each record is checked and none is trusted to be on the chain.
            let Some(record) = record.filter(|record| self.owns(record) && record.received_at_ms >= self.since_ms)
            else {
                return Ok((events, None));
            };
            if record.is_event() && record.time_ms() >= self.since_ms {
                if events.len() == self.page_size {
                    return Ok((events, Some(record.revision)));
                }
                events.push(record.to_event());
            }
            next = match self.chain {
                Chain::Fleet => record.revision - 1,
                Chain::Host(_) => record.previous_of_member,
                Chain::Session(_) => record.previous_of_session,
            };
        }
        Ok((events, Some(next)))
    }

    fn owns(&self, record: &Record) -> bool {
        self.scope.covers(&record.member, record.revision)
            && match &self.chain {
                Chain::Fleet => true,
                Chain::Host(name) => record.member == *name,
                Chain::Session(id) => record.session().is_some_and(|session| session.id == *id),
            }
    }
}
