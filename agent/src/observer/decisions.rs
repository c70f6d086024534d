//! Decisions that sessions have asked for. Each lasts while its asker stays on the local socket.

use sitrep_proto::{
    limits::{PROMPT_BYTES, TEXT_BYTES},
    v1::{Answer, Diff, Prompt},
};
use tokio::sync::oneshot;

use super::Observer;
use crate::{
    evidence::{Evidence, Subject},
    local::{Decision, Refused, Reply},
    mask,
};

const MOST_OPEN: usize = 256;

pub struct OpenDecision {
    subject: Subject,
    decision: Decision,
    reply: oneshot::Sender<Reply>,
}

impl Observer<'_> {
    pub(super) fn open_decision(&mut self, subject: Subject, decision: Decision, reply: oneshot::Sender<Reply>) {
        let refused = if self.options.private {
            Refused::new("private", "this machine's agent runs with --private, so ask in the terminal")
        } else if !self.outbox.contact.borrow().is_connected {
            Refused::new("hub_unreachable", "the hub is out of reach, so ask in the terminal")
        } else if self.decisions.len() >= MOST_OPEN {
            Refused::new("too_many", "too many decisions are open on this machine; wait for an answer")
        } else {
            self.decisions.push(OpenDecision { subject: subject.clone(), decision, reply });
            return self.tell_decision(&subject);
        };
        drop(reply.send(Err(refused)));
    }

    pub(super) fn drop_withdrawn_decisions(&mut self) {
        let is_gone = |open: &mut OpenDecision| open.reply.is_closed() || self.tracker.session(&open.subject).is_none();
        for open in self.decisions.extract_if(.., is_gone).collect::<Vec<_>>() {
            self.tell_decision(&open.subject);
            drop(open.reply.send(Err(Refused::new("no_session", "the session that asked has ended"))));
        }
    }

    pub fn diff_of(&self, subject: &Subject) -> Option<Diff> {
        let Diff { file_path, before, after } = &self.shown_decision(subject)?.diff.as_ref()?.0;
        let [before, after] = [before, after].map(|side| mask::lines_for_sending(side, TEXT_BYTES));
        Some(Diff { file_path: file_path.clone(), before, after })
    }

    /// `None` if the answer is to no open decision.
    pub fn settle_decision(&mut self, subject: &Subject, answer: &Answer) -> Option<Result<String, Refused>> {
        self.drop_withdrawn_decisions();
        let index =
            self.decisions.iter().position(|it| it.subject == *subject && it.decision.id == answer.prompt_id)?;
        Some(self.decisions[index].decision.read(answer).map(|(value, told)| {
            drop(self.decisions.remove(index).reply.send(Ok(value.into())));
            self.tell_decision(subject);
            told
        }))
    }

    fn shown_decision(&self, subject: &Subject) -> Option<&Decision> {
        self.decisions.iter().find(|open| open.subject == *subject).map(|open| &open.decision)
    }

    fn tell_decision(&mut self, subject: &Subject) {
        let prompt = self.shown_decision(subject).map(|decision| Prompt {
            id: decision.id.clone(),
            kind: decision.kind.clone(),
            text: mask::lines_for_sending(&decision.text, PROMPT_BYTES),
            options: decision.options.iter().map(|option| mask::for_sending(option)).collect(),
        });
        self.tell(subject, [Evidence::Deciding(prompt), Evidence::Progress]);
    }
}

impl Decision {
    /// What the asker gets, and the line for history.
    fn read(&self, answer: &Answer) -> Result<(String, String), Refused> {
        if self.kind == "text" {
            return Ok((answer.choice.clone(), "answered in words".to_owned()));
        }
        let is_yes_or_no = self.kind != "choice";
        let index = match answer.choice.as_str() {
            "allow" if is_yes_or_no => Some(0),
            "deny" if is_yes_or_no => Some(1),
            choice => crate::screen::option_named(&self.options, choice),
        };
        let chosen = index.and_then(|index| self.options.get(index)).ok_or_else(|| {
            Refused::new("bad_choice", format!("that is not an option; {}", crate::screen::list_options(&self.options)))
        })?;
        Ok((chosen.clone(), format!("chose {:?}", mask::for_sending(chosen))))
    }
}
