//! Notifications.

mod endpoint;
pub(crate) mod push;
mod stored;
mod vapid;

use std::sync::Arc;

use crate::shared::Shared;

/// One `[[notify]]` table.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct Channel {}

/// The `[alerts]` table.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default)]
pub struct Policy {
    allow_private_push: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub channels: Vec<Channel>,
    pub policy: Policy,
}

pub(crate) struct Notifier {
    settings: Settings,
    subscriptions_changed: tokio::sync::Notify,
}

impl Notifier {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings, subscriptions_changed: tokio::sync::Notify::new() }
    }
}

pub(crate) async fn run(shared: Arc<Shared>) {
    shared.stopping.cancelled().await;
}
