//! How a session ended, from its last state and what is known of its exit.

use sitrep_proto::v1::{Liveness, State};

use super::Verdict;
use crate::evidence::{ExitStatus, Remains};

const SIGHUP: i32 = 1;
const SIGINT: i32 = 2;
/// A program that catches a signal and then exits adds this to the signal's number, as shells do.
const SIGNAL_EXIT_BASE: i32 = 128;

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Status(ExitStatus),
    HangUp,
    Remains(Remains),
    Closed(String),
    Reboot,
}

fn signal_name(signal: i32) -> String {
    let name = match signal {
        3 => "SIGQUIT",
        4 => "SIGILL",
        6 => "SIGABRT",
        7 => "SIGBUS",
        9 => "SIGKILL",
        11 => "SIGSEGV",
        13 => "SIGPIPE",
        15 => "SIGTERM",
        _ => return format!("signal {signal}"),
    };
    name.to_owned()
}

pub fn verdict(last: &Verdict, cause: Cause) -> Verdict {
    let unexplained = last.state.after_unexplained_death();
    let signal = match cause {
        Cause::Status(ExitStatus::Signal(signal)) => Some(signal),
        Cause::Status(ExitStatus::Code(code)) => {
            Some(code - SIGNAL_EXIT_BASE).filter(|it| matches!(*it, SIGHUP | SIGINT))
        }
        Cause::HangUp => Some(SIGHUP),
        _ => None,
    };
    let mut source = "process";
    let (state, reason, evidence) = match (signal, cause) {
        (Some(SIGHUP), _) => (unexplained, "hung_up", "its terminal was closed".to_owned()),
        // Ctrl-C is how a person quits most programs.
        (Some(SIGINT), _) => (State::Ended, "interrupted", "it was interrupted".to_owned()),
        (Some(signal), _) => (State::Failed, "crashed", format!("killed by {}", signal_name(signal))),
        (_, Cause::Status(ExitStatus::Code(0))) => (State::Ended, "exited", "exited with code 0".to_owned()),
        (_, Cause::Status(ExitStatus::Code(code))) => (State::Failed, "crashed", format!("exited with code {code}")),
        (_, Cause::Remains(Remains::Farewell(line))) => {
            source = "screen";
            (State::Ended, "exited", line)
        }
        (_, Cause::Remains(Remains::Untidy(sign))) => (State::Failed, "crashed", sign),
        (_, Cause::Closed(sign)) => {
            source = "daemon";
            (State::Ended, "exited", sign)
        }
        (_, Cause::Reboot) => (unexplained, "host_rebooted", "its host has restarted".to_owned()),
        _ if unexplained == State::Failed => (State::Failed, "crashed", "its process vanished in mid-turn".to_owned()),
        _ => (State::Ended, "exited", "its process is gone".to_owned()),
    };
    if last.state == State::Failed && reason != "host_rebooted" {
        // Why it failed says more than how it then went.
        return Verdict { liveness: Liveness::Dead, ..last.clone() };
    }
    Verdict { state, liveness: Liveness::Dead, reason: reason.to_owned(), source: source.to_owned(), evidence }
}
