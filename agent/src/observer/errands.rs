//! Commands from the hub.

use sitrep_proto::v1::{CommandResult, command::Action, command_result::Outcome};

use super::Observer;
use crate::{clock, outbox::Errand};

impl Observer<'_> {
    /// A command that is new to this agent gets an empty result.
    pub(super) fn obey(&mut self, (command, reply): Errand) {
        let mut outcome = None;
        if let Some(Action::Explain(session)) = command.action {
            outcome = self.tracker.explain(&session, clock::now()).map(|mut explanation| {
                explanation.sources.iter_mut().filter(|_| self.options.private).for_each(|word| word.evidence.clear());
                Outcome::Explanation(explanation)
            });
        }
        drop(reply.send(CommandResult { id: command.id, outcome }));
    }
}
