//! What the commands that act share, and `interrupt` and `stop`, which need little else.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::{Result, ensure};
use sitrep_proto::{
    json,
    v1::{ActRequest, ActResponse, Interrupt, Stop, action::Kind},
};

use super::{Context, show};
use crate::{
    client::Client,
    control::{self, as_refusal},
    output::{self, progress, style::Text},
};

#[derive(clap::Args)]
pub struct StopArgs {
    /// An id, a unique prefix of one, an alias, or HOST:DIRNAME
    session: String,
    /// Do not ask, even if you did not launch it
    #[arg(short, long)]
    yes: bool,
}

pub fn confirm(context: &Context, response: &ActResponse) -> Result<ExitCode> {
    if context.json {
        output::print_json(&json::outcome(response))?;
    } else {
        let id = response.session.as_ref().map(output::sessions::id);
        output::note(Text::joined(id.into_iter().chain([Text::plain(&response.message)]), ": "));
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn carry_out(context: &Context, request: ActRequest) -> Result<ExitCode> {
    confirm(context, &control::through_hub(&context.home, request).await?)
}

/// `-` stands for stdin.
pub fn text_or_stdin(text: String) -> Result<String> {
    Ok(if text == "-" { io::read_to_string(io::stdin())? } else { text })
}

pub async fn interrupt(args: show::Args, context: Context) -> Result<ExitCode> {
    carry_out(&context, ActRequest::on_session(&args.session, Kind::Interrupt(Interrupt {}))).await
}

pub async fn stop(args: StopArgs, context: Context) -> Result<ExitCode> {
    let request = |session: &str, is_confirmed| ActRequest::on_session(session, Kind::Stop(Stop { is_confirmed }));
    if args.yes || !io::stdin().is_terminal() {
        return carry_out(&context, request(&args.session, args.yes)).await;
    }
    let client = Client::connect(&context.home).await.map_err(as_refusal)?;
    let (session, _) = client.session(args.session).await.map_err(as_refusal)?;
    let must_ask = !session.was_launched_by(client.name()) && !session.is_dead();
    if must_ask {
        output::note(output::sessions::verdict(&session));
        output::say("You did not launch this session. Stop it? [y/N]");
        let reply = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(matches!(&*reply.trim().to_lowercase(), "y" | "yes"), "it was left running");
        progress::show("Stopping it");
    }
    confirm(&context, &control::through(client, &context.home, request(&session.id, must_ask)).await?)
}
