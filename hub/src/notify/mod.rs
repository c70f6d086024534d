//! Notifications.

use std::sync::Arc;

use crate::shared::Shared;

/// One `[[notify]]` table.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct Channel {}

/// The `[alerts]` table.
#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Policy {}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub channels: Vec<Channel>,
    pub policy: Policy,
}

pub(crate) struct Notifier(Settings);

impl Notifier {
    pub(crate) fn new(settings: Settings) -> Self {
        Self(settings)
    }
}

pub(crate) async fn run(shared: Arc<Shared>) {
    shared.stopping.cancelled().await;
}
