use std::{path::PathBuf, time::Duration};

use sitrep_proto::names::Address;

#[derive(Clone, Debug)]
pub struct Options {
    /// Holds the CA, the store and the local admin's credentials.
    pub directory: PathBuf,
    /// The addresses that tokens carry. When empty, this machine's hostname and addresses.
    pub advertise: Vec<Address>,
    pub hostname: String,
    pub tuning: Tuning,
    pub alerts: crate::notify::Settings,
}

#[derive(Clone, Debug)]
pub struct Tuning {
    /// How long a host may be silent. Agents beat three times in this span.
    pub lost_after: Duration,
    /// Long enough for a suspended VM to wake and renew.
    pub certificate_lifetime: Duration,
    /// How many changes a watcher may fall behind before it is reset.
    pub feed_capacity: usize,
    /// How many records may follow the snapshot before it is brought up to date.
    pub snapshot_interval: u64,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            lost_after: Duration::from_secs(15),
            certificate_lifetime: Duration::from_secs(30 * 24 * 3600),
            feed_capacity: 16_384,
            snapshot_interval: 50_000,
        }
    }
}
