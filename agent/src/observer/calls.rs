//! Answering the local socket.

use super::{Observer, processes::place};
use crate::{
    clock,
    evidence::{Evidence, Report, Sighting, Subject},
    harness::{COMMAND, CommandLine, Role},
    local::{Call, Reply, Request, Run},
    source::process::{Process, Viewpoint},
};

const NO_SESSION: &str = "this is not inside a session; run it from a harness, or under `sitrep run -- COMMAND`";

impl Observer<'_> {
    pub(super) fn answer(&mut self, call: Call) {
        let reply = match call.request {
            Request::Run(run) => self.take_run(call.caller_pid, run),
            Request::Hook(hook) => return self.take_hook(*hook),
            Request::Ping => Ok(env!("CARGO_PKG_VERSION").to_owned()),
            Request::Report { report, thread } => self.take_report(call.caller_pid, report, thread),
        };
        // The caller may exit as soon as it hears, and what it said must already be spooled.
        self.publish(clock::now());
        drop(call.reply.send(reply));
    }

    fn take_run(&mut self, caller_pid: i32, run: Run) -> Reply {
        let process = Process::get(run.pid).filter(|process| process.stat.ppid == caller_pid);
        let process = process.ok_or("the agent cannot see that process; is it in another PID namespace?")?;
        let (id, subject) = (process.id, Subject::from(process.id));
        self.consider(&process, true);
        if !self.watched.contains_key(&id) {
            self.watch(&process, None, Role::Headless);
            // A harness may still be behind its launcher, or may have exited before it could be seen.
            let named =
                self.catalogue.identify(&CommandLine { executable: String::new(), arguments: run.command.clone() });
            let harness =
                named.filter(|(_, role)| *role != Role::Tool).map_or(COMMAND, |(harness, _)| harness.id.as_str());
            let sighting =
                Sighting { harness: harness.to_owned(), started: clock::start_of(id), parent: None, continues: None };
            self.tell(&subject, [Evidence::Found(sighting), place(&Viewpoint::of(caller_pid), &run.cwd)]);
        }
        self.watched.entry(id).and_modify(|watched| watched.is_announced = true);
        // A harness has better words for its task than its command line.
        let is_command = self.tracker.session(&subject).is_some_and(|session| session.harness == COMMAND);
        let task = run.task.or_else(|| is_command.then(|| run.command.join(" ")));
        self.tell_of(id, task.map(Evidence::Assigned).into_iter().chain([Evidence::Announced]));
        let reply = self.short_id(&subject).unwrap_or_default();
        if run.status.is_some() {
            self.tell(&subject, [Evidence::Exited(run.status)]);
            self.bury(id, run.status);
        }
        Ok(reply)
    }

    fn take_report(&mut self, caller_pid: i32, report: Report, thread: Option<String>) -> Reply {
        let subject = self.session_of(caller_pid, thread).ok_or(NO_SESSION)?;
        self.tell(&subject, [Evidence::Report(report)]);
        self.short_id(&subject).ok_or_else(|| NO_SESSION.to_owned())
    }

    /// The nearest session above a process. Inherited variables alone are never believed.
    fn session_of(&mut self, pid: i32, thread: Option<String>) -> Option<Subject> {
        let caller = Process::get(pid)?;
        let ancestors = caller.ancestors();
        // A shell replaces itself with its last command, so the caller may be the session's own process.
        let nearest = [caller].into_iter().chain(ancestors).find(|process| {
            self.consider(process, true);
            self.watched.get(&process.id).is_some_and(|it| it.subject.is_some() || it.role == Role::Daemon)
        })?;
        self.look(nearest.id);
        let watched = self.watched.get(&nearest.id)?;
        if watched.role == Role::Daemon { self.thread_subject(nearest.id, &thread?) } else { watched.subject.clone() }
    }

    fn short_id(&self, subject: &Subject) -> Option<String> {
        self.tracker.session(subject).map(|session| session.id.clone())
    }
}
