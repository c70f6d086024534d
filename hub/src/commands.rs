//! Commands on their way down one agent's stream, and those that await a result.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use sitrep_proto::v1::{Command, CommandResult, command::Action, command_result::Outcome};
use tokio::{sync::Notify, time::timeout};

use crate::awaited::Awaited;

/// Past this, a command gets no result.
const MOST_OUTSTANDING: usize = 128;

#[derive(Default)]
pub struct Commands {
    state: Mutex<State>,
    queued: Notify,
}

#[derive(Default)]
struct State {
    unsent: VecDeque<Command>,
    awaited: Awaited<Option<Outcome>, MOST_OUTSTANDING>,
}

impl Commands {
    /// `None` if the agent does not answer in time, and `Some(None)` if it has nothing to say.
    pub async fn ask(&self, action: Action, patience: Duration) -> Option<Option<Outcome>> {
        let replied = {
            let State { unsent, awaited } = &mut *self.state();
            unsent.retain(|command| awaited.is_awaited(command.id));
            let (id, replied) = awaited.expect()?;
            unsent.push_back(Command { id, action: Some(action) });
            replied
        };
        self.queued.notify_one();
        timeout(patience, replied).await.ok()?.ok()
    }

    /// The next command to send.
    pub async fn next(&self) -> Command {
        loop {
            if let Some(command) = self.state().unsent.pop_front() {
                return command;
            }
            self.queued.notified().await;
        }
    }

    pub fn settle(&self, result: CommandResult) {
        self.state().awaited.settle(result.id, result.outcome);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
