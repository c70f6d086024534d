//! What every call has to hand.

use std::{sync::Arc, time::Duration};

use sitrep_proto::{
    certificate::Identity,
    time,
    v1::{Audience, Host},
};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    addresses::Addresses,
    fleet::Fleet,
    links::Links,
    notify::Notifier,
    options::Tuning,
    pki::Authority,
    recent::Recent,
    record::MemberEntry,
    refusal::Refusal,
    store::{Store, StoreError},
    writer::Ledger,
};

/// Timers do not count a suspended machine's sleep, so expiry is checked against the clock this often.
const EXPIRY_CHECK: Duration = Duration::from_secs(600);

pub struct Shared {
    pub ledger: Arc<Ledger>,
    pub authority: Authority,
    pub addresses: Arc<Addresses>,
    pub links: Links,
    pub audited: Recent,
    pub tuning: Tuning,
    /// Every agent is told of each change to it.
    pub audience: watch::Sender<Audience>,
    pub notifier: Notifier,
    /// Owns the task behind each stream.
    pub streams: TaskTracker,
    pub stopping: CancellationToken,
}

impl Shared {
    /// Resolves when a stream must close: its certificate is no longer good, or the hub is stopping.
    pub async fn dismissal(&self, identity: &Identity) -> Refusal {
        let mut dismissals = self.ledger.dismissals();
        loop {
            let now_ms = time::now_ms();
            if let Err(refusal) = self.ledger.fleet().authenticate(identity, now_ms) {
                return refusal;
            }
            tokio::select! {
                () = self.stopping.cancelled() => return Refusal::Stopping,
                () = tokio::time::sleep(Duration::from_millis(identity.expires_at_ms - now_ms).min(EXPIRY_CHECK)) => {}
                _ = dismissals.changed() => {}
            }
        }
    }

    /// A host as clients see it.
    pub fn host_view(&self, fleet: &Fleet, entry: &MemberEntry) -> Host {
        let mut host = entry.host.clone();
        let sessions = fleet.member(&host.name).into_iter().flat_map(|member| member.sessions.values());
        host.sessions = sessions.filter(|entry| !entry.reported.is_dead()).count().try_into().unwrap_or(u32::MAX);
        if let Some(link) = self.links.get(&host.id) {
            host.last_seen = Some(time::timestamp(link.heard_at_ms()));
        }
        host
    }

    /// Reads from disk without holding up other calls.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Store) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Refusal> {
        let ledger = self.ledger.clone();
        let outcome = self.streams.spawn_blocking(move || read(ledger.store())).await;
        outcome.map_err(Refusal::internal)?.map_err(Refusal::internal)
    }
}
