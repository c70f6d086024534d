//! Weighs the sources' claims about one living session.

use std::collections::BTreeMap;

use sitrep_proto::v1::State;

use crate::evidence::{Claim, Moment, Source};

/// A screen is drawn, and captured, a little after the files that describe it are written.
const SCREEN_LAG: Moment = 400;
/// A screen that has contradicted the files for this long is believed.
const SCREEN_PERSISTENCE: Moment = 3000;

#[derive(Clone, Debug, Default)]
pub struct Claims(BTreeMap<Source, Held>);

#[derive(Clone, Debug)]
struct Held {
    claim: Claim,
    is_blind: bool,
}

type Word<'a> = (Source, &'a Claim);

impl Claims {
    pub fn set(&mut self, source: Source, claim: Option<Claim>) {
        let Some(mut claim) = claim else { return drop(self.0.remove(&source)) };
        // A source that is polled repeats itself, which makes its claim no newer.
        if let Some(held) = self.0.get(&source).filter(|held| held.claim.state == claim.state)
            && matches!(source, Source::Screen | Source::Title)
        {
            claim.at = held.claim.at;
        }
        self.0.insert(source, Held { claim, is_blind: false });
    }

    pub fn blind(&mut self, source: Source) {
        self.0.entry(source).and_modify(|held| held.is_blind = true);
    }

    /// The claim that wins, and when time alone may change that.
    pub fn decide(&self, now: Moment) -> (Option<(Source, Claim)>, Option<Moment>) {
        let mut deadline = None;
        let mut has_come = |moment: Moment| {
            if moment > now {
                deadline = Some(deadline.map_or(moment, |earlier: Moment| earlier.min(moment)));
            }
            moment <= now
        };
        let winner = match (self.structured(), self.visual()) {
            (Some(structured), Some(visual)) if self.screen_wins(structured, visual, &mut has_come) => Some(visual),
            (structured, visual) => structured.or(visual),
        };
        let decided = winner.map(|(source, claim)| {
            let sees_screen = self.visual().is_some_and(|(source, _)| !self.is_blind(source));
            if claim.may_retry_until.is_some_and(|until| !sees_screen && !has_come(until)) {
                (source, Claim::new(State::Working, "retrying", &claim.evidence, claim.at))
            } else {
                (source, self.with_details(claim))
            }
        });
        (decided, deadline)
    }

    fn word(&self, source: Source) -> Option<Word<'_>> {
        self.0.get(&source).map(|held| (source, &held.claim))
    }

    fn is_blind(&self, source: Source) -> bool {
        self.0.get(&source).is_some_and(|held| held.is_blind)
    }

    /// The word of the harness's own files and daemon.
    fn structured(&self) -> Option<Word<'_>> {
        match (self.word(Source::StatusFile).or(self.word(Source::Daemon)), self.word(Source::Transcript)) {
            (Some(status), Some(transcript)) => {
                // Claude Code's status calls a failed turn idle.
                let hides_failure = status.1.state == State::Ready && transcript.1.state == State::Failed;
                let is_outdated = self.is_blind(status.0) && transcript.1.at > status.1.at;
                Some(if hides_failure || is_outdated { transcript } else { status })
            }
            (status, transcript) => status.or(transcript),
        }
    }

    /// The word of the terminal. A title that says anything is surer than the screen, except about dialogs.
    fn visual(&self) -> Option<Word<'_>> {
        let screen = self.word(Source::Screen);
        screen.filter(|(_, claim)| claim.state == State::Waiting).or(self.word(Source::Title)).or(screen)
    }

    fn screen_wins(&self, structured: Word<'_>, visual: Word<'_>, has_come: &mut impl FnMut(Moment) -> bool) -> bool {
        let (told, shown) = (structured.1, visual.1);
        let is_current = structured.0 != Source::Transcript && !self.is_blind(structured.0);
        let is_fresh = !self.is_blind(visual.0);
        let mut has_persisted = || is_fresh && has_come(told.at.max(shown.at) + SCREEN_PERSISTENCE);
        match (told.state, shown.state) {
            (told, shown) if told == shown => false,
            // An error scrolls away, or looks like any other text.
            (State::Failed, State::Ready) => false,
            // An answer can quote an error. The transcript knows which it was.
            (State::Ready, State::Failed) => self.word(Source::Transcript).is_none(),
            (_, State::Waiting | State::Failed) if is_current => has_persisted(),
            _ if is_current => false,
            (State::Failed, State::Working) if is_fresh && told.may_retry_until.is_some() => true,
            // A transcript is silent about dialogs, and one may be up before the line that led to it is read.
            (State::Working, State::Waiting) if is_fresh && shown.at >= told.at => true,
            _ => shown.at > told.at + SCREEN_LAG || has_persisted(),
        }
    }

    /// A status says only that a session waits or has failed. A source that agrees may say why.
    fn with_details(&self, winner: &Claim) -> Claim {
        let agreeing = [Source::Transcript, Source::Screen].into_iter().filter_map(|source| self.word(source));
        let mut telling = agreeing.map(|(_, claim)| claim).filter(|claim| {
            let fits_reason = winner.reason.is_empty() || winner.reason == claim.reason;
            claim.state == winner.state && !claim.reason.is_empty() && fits_reason
        });
        Claim { at: winner.at, ..telling.next().unwrap_or(winner).clone() }
    }
}
