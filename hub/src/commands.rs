//! Commands on their way down one agent's stream, and those that await a result.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use sitrep_proto::v1::{Command, CommandResult, command::Action, command_result::Outcome};
use tokio::{
    sync::{Notify, oneshot},
    time::timeout,
};

/// Past this, a command gets no result.
const MOST_OUTSTANDING: usize = 128;

#[derive(Default)]
pub struct Commands {
    state: Mutex<State>,
    queued: Notify,
}

#[derive(Default)]
struct State {
    last_id: u64,
    unsent: VecDeque<Command>,
    awaited: HashMap<u64, oneshot::Sender<Option<Outcome>>>,
}

impl Commands {
    /// `None` if the agent does not answer in time, and `Some(None)` if it has nothing to say.
    pub async fn ask(&self, action: Action, patience: Duration) -> Option<Option<Outcome>> {
        let (reply, replied) = oneshot::channel();
        {
            let State { last_id, unsent, awaited } = &mut *self.state();
            awaited.retain(|_, reply| !reply.is_closed());
            unsent.retain(|command| awaited.contains_key(&command.id));
            if awaited.len() >= MOST_OUTSTANDING {
                return None;
            }
            *last_id += 1;
            awaited.insert(*last_id, reply);
            unsent.push_back(Command { id: *last_id, action: Some(action) });
        }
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
        if let Some(reply) = self.state().awaited.remove(&result.id) {
            drop(reply.send(result.outcome));
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
