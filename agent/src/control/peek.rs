//! `peek`.

use std::time::Duration;

use sitrep_proto::{
    limits::TEXT_BYTES,
    v1::{OrderResult, Output, State},
};
use tokio::time::sleep;

use super::{Controller, done, pane::Pane};
use crate::{
    clock, evidence::Moment, harness::transcript::Said, local::Refused, mask, observer::Window, source::transcript,
};

/// A hook tells of a turn's end before the harness has written the answer down.
const TRANSCRIPT_LAG: Moment = 700;
const MOST_LINES: u32 = 2000;
const TRANSCRIPT_LINES: usize = 40;

/// The end of `text`, masked. Masking comes first, since a cut could hide what marks a secret.
fn tail(text: &str, lines: usize) -> String {
    let masked =
        mask::lines_for_sending(&text[text.ceil_char_boundary(text.len().saturating_sub(TEXT_BYTES))..], TEXT_BYTES);
    let all: Vec<&str> = masked.trim_end().lines().map(str::trim_end).collect();
    all[all.len().saturating_sub(lines)..].join("\n")
}

impl Window {
    pub(super) fn said(&self) -> Vec<Said> {
        self.transcript
            .as_ref()
            .and_then(|(path, listen)| transcript::read_tail(path, *listen).ok())
            .unwrap_or_default()
    }
}

impl Controller<'_> {
    pub(super) async fn peek(&self, id: &str, lines: u32) -> Result<OrderResult, Refused> {
        let id = id.to_owned();
        let looked = self.desk.ask(move |observer| match observer.target(&id) {
            Ok(target) => {
                let written_at = (target.session.state() == State::Ready).then_some(target.since + TRANSCRIPT_LAG);
                (observer.diff_of(&target.subject), target.window, written_at)
            }
            Err(_) => (None, observer.last_window(&id), None),
        });
        let (diff, window, written_at) = looked.await;
        if let Some(written_at) = written_at {
            sleep(Duration::from_millis(written_at.saturating_sub(clock::now()))).await;
        }
        let (said, lines) = (window.said(), lines.min(MOST_LINES));
        let wanted = |by_default: usize| if lines == 0 { by_default } else { lines as usize };
        let mut output = Output { diff, ..Output::default() };
        if let Some(Said::Model(answer)) = said.last() {
            output.answer = mask::lines_for_sending(answer, TEXT_BYTES);
        }
        if let Some((server, id)) = window.pane
            && let Ok(screen) = (Pane { server, id }).text(lines).await
        {
            (output.text, output.source) = (tail(&screen, wanted(usize::MAX)), "screen".to_owned());
        } else if !said.is_empty() {
            let entries = said.iter().map(|said| match said {
                Said::User(words) => format!("> {words}\n\n"),
                Said::Model(words) => format!("{words}\n\n"),
            });
            output.text = tail(&entries.collect::<String>(), wanted(TRANSCRIPT_LINES));
            output.source = "transcript".to_owned();
        }
        let message = match output.source.as_str() {
            "" => "it has no screen or transcript to read".to_owned(),
            source => format!("read its {source}"),
        };
        Ok(OrderResult { output: Some(output), ..done(message) })
    }
}
