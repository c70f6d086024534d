//! `ack` and `name`.

use anyhow::Result;
use sitrep_proto::{
    enrol::within_deadline,
    json,
    v1::{AcknowledgeSessionRequest, NameSessionRequest, Session},
};

use super::Context;
use crate::{client::Client, output};

#[derive(clap::Args)]
pub struct AckArgs {
    /// An id, a unique prefix of one, an alias, or HOST:DIRNAME
    session: String,
}

#[derive(clap::Args)]
pub struct NameArgs {
    /// An id, a unique prefix of one, an alias, or HOST:DIRNAME
    session: String,
    /// An empty one removes the alias
    alias: String,
}

pub async fn acknowledge(args: AckArgs, context: Context) -> Result<()> {
    let mut fleet = Client::connect(&context.home).await?.fleet();
    let reply = within_deadline(fleet.acknowledge_session(AcknowledgeSessionRequest { session: args.session })).await?;
    confirm(&context, reply.session, " is acknowledged.")
}

pub async fn name(args: NameArgs, context: Context) -> Result<()> {
    let mut fleet = Client::connect(&context.home).await?.fleet();
    let outcome =
        if args.alias.is_empty() { " has no alias now.".to_owned() } else { format!(" is now {}.", args.alias) };
    let reply =
        within_deadline(fleet.name_session(NameSessionRequest { session: args.session, alias: args.alias })).await?;
    confirm(&context, reply.session, &outcome)
}

fn confirm(context: &Context, session: Option<Session>, outcome: &str) -> Result<()> {
    let session = session.unwrap_or_default();
    if context.json {
        output::print_json(&json::session(&session))?;
    } else {
        output::note(output::sessions::id(&session).and(outcome));
    }
    Ok(())
}
