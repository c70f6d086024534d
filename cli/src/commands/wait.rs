use std::process::ExitCode;

use anyhow::{Result, bail};
use sitrep_proto::{
    json,
    v1::{Session, State},
};

use super::Context;
use crate::{
    client::Client,
    config::Span,
    follow::{self, Follower, News},
    home::Home,
    output::{self, progress},
    shown,
};

pub const TIMED_OUT: u8 = 3;
pub const DEAD_OR_FAILED: u8 = 4;

#[derive(clap::Args)]
pub struct Args {
    /// An id, a unique prefix of one, an alias, or HOST:DIRNAME
    session: String,
    /// The states to wait for: working, waiting, ready, failed, ended or unknown
    #[arg(long = "for", value_name = "STATE", value_delimiter = ',', required = true)]
    states: Vec<State>,
    /// How long to wait
    #[arg(long, default_value = "10m", value_name = "DURATION")]
    timeout: Span,
}

pub async fn run(args: Args, context: Context) -> Result<ExitCode> {
    let (mut session, _) = Client::connect(&context.home).await?.session(args.session).await?;
    progress::show(format!("Waiting for {}", session.id));
    let outcome = tokio::time::timeout(args.timeout.0, follow(&context.home, &mut session, &args.states)).await;
    let code = outcome.unwrap_or(Ok(TIMED_OUT))?;
    shown::note(&context.home, [&session]);
    if context.json {
        output::print_json(&json::session(&session))?;
    } else {
        output::print([output::sessions::verdict(&session)])?;
    }
    if code == TIMED_OUT {
        output::say(&format!("Timed out after {}.", humantime::format_duration(args.timeout.0)));
    }
    Ok(code.into())
}

/// Keeps `session` up to date until there is an exit code.
pub async fn follow(home: &Home, session: &mut Session, wanted: &[State]) -> Result<u8> {
    let mut follower = Follower::start(home, follow::around(session)).await?;
    loop {
        if wanted.contains(&session.state()) {
            if session.has_unread_dialog() {
                let latest = Client::connect(home).await?.with_prompt(session.clone()).await;
                // It may have been answered meanwhile, and did wait all the same.
                session.prompt = latest.prompt;
            }
            return Ok(0);
        } else if follow::is_beyond_hope(session) {
            return Ok(DEAD_OR_FAILED);
        }
        match follow::news_of(&session.id, follower.next().await?) {
            Some(News::Changed(latest)) => *session = *latest,
            Some(News::Removed) => bail!("{} is no longer listed", session.id),
            None => {}
        }
    }
}
