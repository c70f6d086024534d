//! What the commands that act share, and `interrupt` and `stop`, which need little else.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::{Result, ensure};
use sitrep_proto::{
    json,
    refusal::Refused,
    v1::{ActRequest, ActResponse, Interrupt, Stop, action::Kind},
};

use super::{Context, show, wait::DEAD_OR_FAILED};
use crate::{
    client::Client,
    control,
    output::{self, style::Text},
};

#[derive(clap::Args)]
pub struct StopArgs {
    /// An id, a unique prefix of one, an alias, or HOST:DIRNAME
    session: String,
    /// Do not ask, even if you did not launch it
    #[arg(short, long)]
    yes: bool,
}

/// Says why, and gives the exit code.
pub fn refuse(context: &Context, refused: &Refused) -> Result<ExitCode> {
    if context.json {
        output::print_json(&json::refusal(&refused.reason, &refused.message))?;
    }
    output::complain(&refused.message);
    Ok(if refused.reason == "dead" { DEAD_OR_FAILED.into() } else { ExitCode::FAILURE })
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
    match control::through_hub(&context.home, request).await {
        Ok(response) => confirm(context, &response),
        Err(refused) => refuse(context, &refused),
    }
}

/// `-` stands for stdin.
pub fn text_or_stdin(text: String) -> Result<String> {
    Ok(if text == "-" { io::read_to_string(io::stdin())? } else { text })
}

pub async fn interrupt(args: show::Args, context: Context) -> Result<ExitCode> {
    carry_out(&context, ActRequest::on_session(&args.session, Kind::Interrupt(Interrupt {}))).await
}

pub async fn stop(args: StopArgs, context: Context) -> Result<ExitCode> {
    let client = Client::connect(&context.home).await?;
    let (mut name, mut is_confirmed) = (args.session, args.yes);
    if !is_confirmed && io::stdin().is_terminal() {
        let (session, _) = client.session(name).await?;
        if !session.was_launched_by(client.name()) && !session.is_dead() {
            output::note(output::sessions::verdict(&session));
            output::say("You did not launch this session. Stop it? [y/N]");
            let reply = io::stdin().lines().next().transpose()?.unwrap_or_default();
            ensure!(matches!(&*reply.trim().to_lowercase(), "y" | "yes"), "it was left running");
            is_confirmed = true;
        }
        name = session.id;
    }
    carry_out(&context, ActRequest::on_session(&name, Kind::Stop(Stop { is_confirmed }))).await
}
