//! `stop`.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use sitrep_proto::v1::{OrderResult, State};

use super::{Controller, done, poll};
use crate::{
    evidence::{Evidence, ProcessId},
    local::Refused,
    source::process::{Probe, Process},
};

/// How long it gets to save its conversation and tidy up.
const TIDYING: Duration = Duration::from_secs(8);
const DYING: Duration = Duration::from_secs(5);

fn is_running(id: ProcessId) -> bool {
    matches!(Process::probe_exactly(id), Probe::Present(process) if !process.has_exited())
}

/// Asks a process to end, and kills it if it does not.
pub async fn end(id: ProcessId) -> Result<(), Refused> {
    for (signals, patience) in [(&[Signal::TERM, Signal::CONT][..], TIDYING), (&[Signal::KILL], DYING)] {
        for signal in signals {
            if let Some(pid) = Pid::from_raw(id.pid).filter(|_| is_running(id)) {
                // One that has just gone needs no signal, and one that cannot be signalled is still there below.
                let _ = kill_process(pid, *signal);
            }
        }
        if poll(patience, async || Ok((!is_running(id)).then_some(()))).await?.is_some() {
            return Ok(());
        }
    }
    Err(Refused::new("unconfirmed", format!("process {} has not ended, even after SIGKILL", id.pid)))
}

impl Controller<'_> {
    pub(super) async fn stop(&self, id: &str, actor: &str) -> Result<OrderResult, Refused> {
        let target = self.target(id).await?;
        let front = target.front.ok_or_else(|| {
            Refused::new(
                "no_terminal",
                "a daemon that serves other sessions runs it, and it has no known terminal to stop",
            )
        })?;
        // A daemon would carry on with the turn.
        if front != target.subject.process && target.observed_state.is_some_and(State::is_mid_turn) {
            self.interrupt(id).await?;
        }
        self.tell(id, vec![Evidence::Stopping(Some(actor.to_owned()))]).await;
        let ended = end(front).await;
        let is_buried = async || Ok(self.target(id).await.is_err().then_some(()));
        if ended.is_err() || poll(DYING, is_buried).await?.is_none() {
            self.tell(id, vec![Evidence::Stopping(None)]).await;
            return ended.and(Err(Refused::new("unconfirmed", "its terminal has closed, but its turn goes on")));
        }
        Ok(done("stopped it"))
    }
}
