//! Gives each showing of a dialog an id, which an answer must name.

use sitrep_proto::{limits::PROMPT_BYTES, v1::Prompt};

use super::Observer;
use crate::{
    clock,
    evidence::{Evidence, Moment, ProcessId},
    mask,
    screen::Dialog,
};

#[derive(Clone)]
pub struct ShownDialog {
    /// Its digest, then a part that tells it from the same words shown again.
    pub id: String,
    pub digest: String,
    pub since: Moment,
}

impl Observer<'_> {
    pub(super) fn take_dialog(&mut self, id: ProcessId, dialog: Option<Dialog>) {
        let Some(watched) = self.watched.get_mut(&id) else { return };
        let earlier = watched.dialog.take();
        let Some(dialog) = dialog else { return self.tell_of(id, [Evidence::Dialog(None)]) };
        let digest = dialog.digest();
        let shown = earlier.filter(|earlier| earlier.digest == digest).unwrap_or_else(|| {
            // An agent that restarts keeps the id, or the same wait would be news again.
            let session = watched.subject.as_ref().and_then(|subject| self.tracker.session(subject));
            let published = session.and_then(|it| it.prompt.as_ref()).filter(|_| watched.substance.is_none());
            let kept = published.map(|prompt| prompt.id.clone()).filter(|id| id.starts_with(&digest));
            let id = kept.unwrap_or_else(|| format!("{digest}-{:04x}", fastrand::u16(..)));
            ShownDialog { id, digest, since: clock::now() }
        });
        let prompt = Prompt {
            id: shown.id.clone(),
            kind: dialog.kind,
            text: mask::lines_for_sending(&dialog.text, PROMPT_BYTES),
            options: dialog.options.iter().map(|option| mask::for_sending(option)).collect(),
        };
        watched.dialog = Some(shown);
        self.tell_of(id, [Evidence::Dialog(Some(prompt))]);
    }

    /// After keys have been sent to a dialog, its id is spent, and whatever shows next gets another.
    pub fn spend_dialog(&mut self, id: ProcessId) {
        self.take_dialog(id, None);
        self.tell_terminal(id);
    }
}
