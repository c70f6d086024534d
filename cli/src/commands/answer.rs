use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use sitrep_proto::v1::{ActRequest, Answer, Session, State, action::Kind};

use super::{Context, act};
use crate::{client::Client, output};

const LOOKS: usize = 25;
const BETWEEN_LOOKS: Duration = Duration::from_millis(120);

#[derive(clap::Args)]
pub struct Args {
    /// An id, a unique prefix of one, an alias, or HOST:DIRNAME
    session: String,
    /// allow (once), deny, an option's number or text, or your own words where the prompt takes them
    #[arg(allow_hyphen_values = true)]
    choice: String,
    /// The id of the prompt that you saw, from `show` [default: the one that it has now]
    #[arg(long, value_name = "ID")]
    prompt: Option<String>,
    /// Take CHOICE as your own words, even if it looks like an option
    #[arg(long)]
    text: bool,
}

pub async fn run(args: Args, context: Context) -> Result<ExitCode> {
    let (mut name, mut prompt_id) = (args.session, args.prompt);
    if prompt_id.is_none() {
        let session = with_prompt(&Client::connect(&context.home).await?, name).await?;
        if !context.json {
            session.prompt.iter().flat_map(output::sessions::prompt).for_each(output::note);
        }
        (name, prompt_id) = (session.id, session.prompt.map(|prompt| prompt.id));
    }
    let answer = Answer { prompt_id: prompt_id.unwrap_or_default(), choice: args.choice, is_text: args.text };
    act::carry_out(&context, ActRequest::on_session(&name, Kind::Answer(answer))).await
}

/// A hook tells of a wait a moment before its dialog has been read.
async fn with_prompt(client: &Client, name: String) -> Result<Session> {
    let (mut session, _) = client.session(name).await?;
    for _ in 0..LOOKS {
        if session.prompt.is_some() || session.state() != State::Waiting || session.reason == "reported" {
            break;
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
        (session, _) = client.session(session.id).await?;
    }
    Ok(session)
}
