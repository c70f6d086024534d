use anyhow::Result;
use sitrep_proto::{enrol::within_deadline, json, time, v1::GetSessionRequest};

use super::Context;
use crate::{client::Client, output};

#[derive(clap::Args)]
pub struct Args {
    /// An id, a unique prefix of one, an alias, or HOST:DIRNAME
    pub session: String,
}

pub async fn run(args: Args, context: Context) -> Result<()> {
    let mut fleet = Client::connect(&context.home).await?.fleet();
    let reply = within_deadline(fleet.get_session(GetSessionRequest { session: args.session })).await?;
    let session = reply.session.unwrap_or_default();
    if context.json {
        output::print_json(&json::session(&session))?;
    } else {
        output::print(output::sessions::details(&session, time::to_ms(reply.read_at)))?;
    }
    Ok(())
}
