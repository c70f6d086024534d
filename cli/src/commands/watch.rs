use std::{
    collections::HashMap,
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use sitrep_proto::{
    backoff::Backoff,
    dial::DialError,
    enrol::within_deadline,
    json,
    refusal::{self, CallError},
    time,
    v1::{WatchRequest, WatchResponse, WatchType, watch_response::Subject},
};

use super::{Context, filters::Filters};
use crate::{
    client::Client,
    output::{
        self,
        style::{DIM, Text},
    },
};

/// A watch may run for longer than a certificate lasts.
const RENEWAL_CHECK: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filters: Filters,
}

struct Watch {
    context: Context,
    request: WatchRequest,
    backoff: Backoff,
    /// `None` until the hub has answered once.
    is_connected: Option<bool>,
    /// What was last printed of each session and host, so that changes which would not show are not printed.
    shown: HashMap<String, String>,
}

pub async fn run(args: Args, context: Context) -> Result<()> {
    let request = WatchRequest { filter: Some(args.filters.into()), resume_token: String::new() };
    let mut watch = Watch { context, request, backoff: Backoff::default(), is_connected: None, shown: HashMap::new() };
    loop {
        match watch.follow().await {
            Err(error) if watch.is_connected.is_none() || !is_transient(&error) => return Err(error),
            _ if watch.is_connected.replace(false) == Some(true) => {
                output::say("Lost the hub, so what is above may be out of date. Reconnecting…");
            }
            _ => {}
        }
        tokio::time::sleep(watch.backoff.next_delay()).await;
    }
}

fn is_transient(error: &anyhow::Error) -> bool {
    // A stream closes when the certificate that opened it expires, and there may be a renewed one by then.
    let call_is_transient = |CallError(status): &CallError| {
        refusal::is_transient(status) || refusal::reason(status).as_deref() == Some("CERTIFICATE_EXPIRED")
    };
    error.downcast_ref().is_some_and(DialError::is_transient) || error.downcast_ref().is_some_and(call_is_transient)
}

impl Watch {
    async fn follow(&mut self) -> Result<()> {
        let mut client = Client::connect(&self.context.home).await?;
        let mut changes = within_deadline(client.fleet().watch(self.request.clone())).await?;
        let mut renewals = tokio::time::interval(RENEWAL_CHECK);
        loop {
            let change = tokio::select! {
                change = changes.message() => change.map_err(CallError)?,
                _ = renewals.tick() => {
                    client.renew_if_due().await;
                    continue;
                }
            };
            let Some(change) = change else { return Ok(()) };
            self.backoff.reset();
            if self.is_connected.replace(true) == Some(false) {
                output::say("Reconnected.");
            }
            if self.context.json {
                writeln!(io::stdout(), "{}", json::change(&change))?;
            } else {
                output::print(self.line(&change))?;
            }
            self.request.resume_token = change.resume_token;
        }
    }

    fn line(&mut self, change: &WatchResponse) -> Option<Text> {
        let (key, name, news) = match &change.subject {
            Some(Subject::Session(session)) => {
                let state = output::sessions::state(session.state(), session.liveness());
                let parts = [
                    state,
                    Text::plain(&session.harness),
                    Text::plain(session.directory_name()),
                    output::sessions::story(session),
                ];
                (&session.id, output::sessions::id(session), Text::joined(parts, "  "))
            }
            Some(Subject::Host(host)) => (&host.name, output::hosts::name(host), output::hosts::status(host)),
            None => {
                if change.r#type() == WatchType::Reset {
                    self.shown.clear();
                }
                return None;
            }
        };
        let news = if change.r#type() == WatchType::Remove {
            self.shown.remove(key)?;
            news.then(Text::styled("  (no longer listed)", DIM))
        } else if self.shown.insert(key.clone(), news.to_string()) == Some(news.to_string()) {
            return None;
        } else {
            news
        };
        let line = Text::joined([Text::styled(&output::clock(time::now_ms(), "%T"), DIM), name, news], "  ");
        Some(line.cut(output::width().unwrap_or(usize::MAX)))
    }
}
