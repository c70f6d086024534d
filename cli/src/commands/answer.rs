use std::process::ExitCode;

use anyhow::Result;
use sitrep_proto::v1::{ActRequest, Answer, Session, action::Kind};

use super::{Context, act};
use crate::{
    client::Client,
    control::{self, as_refusal},
    output::{self, progress},
    shown,
};

#[derive(clap::Args)]
pub struct Args {
    /// An id, a unique prefix of one, an alias, or HOST:DIRNAME
    session: String,
    /// allow (once), deny, an option's number or text, or your own words where the prompt takes them
    #[arg(allow_hyphen_values = true)]
    choice: String,
    /// The id of the prompt that you saw, from `show` [default: the one last shown here, or else the present one]
    #[arg(long, value_name = "ID")]
    prompt: Option<String>,
    /// Take CHOICE as your own words, even if it looks like an option
    #[arg(long)]
    text: bool,
}

pub async fn run(args: Args, context: Context) -> Result<ExitCode> {
    let (mut name, mut prompt_id) = (args.session, args.prompt);
    let client = Client::connect(&context.home).await.map_err(as_refusal)?;
    if prompt_id.is_none() {
        let session = client.with_prompt(client.session(name).await.map_err(as_refusal)?.0).await;
        if !context.json {
            session.prompt.iter().flat_map(output::sessions::prompt).for_each(output::note);
        }
        prompt_id = session.prompt.as_ref().map(|it| shown::last(&context.home, &session.id).unwrap_or(it.id.clone()));
        shown::note(&context.home, [&session]);
        name = session.id;
    }
    let answer = Answer { prompt_id: prompt_id.unwrap_or_default(), choice: args.choice, is_text: args.text };
    progress::show("Answering");
    let answered = control::through(client, &context.home, ActRequest::on_session(&name, Kind::Answer(answer))).await?;
    // Whatever it asks next has not been shown, and is not to be held against the next answer.
    let session = answered.session.clone().map(|session| Session { prompt: None, ..session });
    shown::note(&context.home, &session);
    act::confirm(&context, &answered)
}
