//! One session: what is known of it, and what has been said of it.

use serde::{Deserialize, Serialize};
use sitrep_proto::v1::{Liveness, ObservedSession, Session, State};

use super::{
    Verdict,
    ending::{self, Cause},
    fusion::Claims,
};
use crate::{
    evidence::{Evidence, ExitStatus, Moment, Remains, Report, Source, Subject},
    harness::COMMAND,
    mask,
};

/// A harness's files and screen tell of one change a moment apart. Waiting this long makes one event of them.
const SETTLE: Moment = 250;
/// A screen that no rule knows is usually a redraw or a menu in passing.
const SETTLE_UNKNOWN: Moment = 3000;
/// A process that says nothing for its first seconds may be a one-shot command whose arguments cannot be seen.
const PROBATION: Moment = 3000;
/// How long a death without an exit status waits for its remains.
const INQUEST: Moment = 80;
/// An exit this soon after its terminal closed is put down to that, whatever its code.
const HANG_UP_SPAN: Moment = 15_000;

/// What must survive a restart of the agent, beyond the session as it was last published.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub subject: Subject,
    /// The last report, until the next prompt.
    report: Option<Report>,
    /// The task as the session or its starter gave it, which beats the harness's title.
    stated_task: Option<String>,
}

#[derive(Debug)]
pub struct Tracked {
    pub memory: Memory,
    /// The session as it would be published now, with the published verdict.
    pub session: Session,
    published: Option<(Session, Memory)>,
    started: Moment,
    since: Moment,
    topic: String,
    claims: Claims,
    /// The last state that its sources gave, reports aside.
    observed_state: State,
    /// Its published verdict is from an earlier run, so it must not be shown for a moment longer than it holds.
    is_unconfirmed: bool,
    is_announced: bool,
    is_suspended: bool,
    is_unwatched: bool,
    /// When its terminal closed, and its verdict then.
    hung_up: Option<(Moment, Verdict)>,
    /// Since when the verdict has differed from the published one, and in what state.
    unsettled: Option<(Moment, State)>,
    death: Option<Death>,
    pub deadline: Option<Moment>,
}

#[derive(Debug)]
struct Death {
    at: Moment,
    last: Verdict,
    cause: Option<Cause>,
}

impl Tracked {
    pub fn new(id: String, subject: Subject, started: Moment) -> Self {
        Self {
            memory: Memory { subject, report: None, stated_task: None },
            session: Session { id, ..Session::default() },
            published: None,
            started,
            since: started,
            topic: String::new(),
            claims: Claims::default(),
            observed_state: State::Unknown,
            is_unconfirmed: false,
            is_announced: false,
            is_suspended: false,
            is_unwatched: false,
            hung_up: None,
            unsettled: None,
            death: None,
            deadline: None,
        }
    }

    /// A session as it was published at `at`. None of its claims come back, so each has to be made again.
    pub fn restore(observed: ObservedSession, memory: Memory, at: Moment) -> Self {
        let session = observed.session.unwrap_or_default();
        Self {
            since: at.saturating_sub(observed.state_age_ms),
            topic: if memory.stated_task.is_none() { session.task.clone() } else { String::new() },
            published: Some((session.clone(), memory.clone())),
            is_unconfirmed: true,
            session,
            memory: memory.clone(),
            ..Self::new(String::new(), memory.subject, at.saturating_sub(observed.session_age_ms))
        }
    }

    pub fn observe(&mut self, now: Moment, evidence: Evidence) {
        if let Some(death) = &mut self.death {
            match evidence {
                Evidence::Exited(Some(status)) => death.cause.get_or_insert(Cause::Status(status)),
                Evidence::Remains(remains) => death.cause.get_or_insert(Cause::Remains(remains)),
                _ => return,
            };
            return;
        }
        match evidence {
            Evidence::Found(sighting) => self.session.harness = sighting.harness,
            Evidence::Place { cwd, branch } => (self.session.cwd, self.session.branch) = (cwd, branch),
            Evidence::Terminal(terminal) => self.session.terminal = terminal,
            Evidence::Conversation { id, resume_command } => {
                (self.session.conversation_id, self.session.resume_command) = (id, resume_command);
            }
            Evidence::Topic(topic) => self.topic = mask::for_sending(&topic),
            Evidence::Assigned(task) => drop(self.memory.stated_task.get_or_insert(mask::for_sending(&task))),
            Evidence::Announced => self.is_announced = true,
            Evidence::Background(count) => self.session.background = count,
            Evidence::Claim(source, claim) => self.claims.set(source, claim),
            Evidence::Blind(source) => self.claims.blind(source),
            Evidence::Report(report) => self.take_report(report),
            Evidence::Suspended(is_suspended) => self.is_suspended = is_suspended,
            Evidence::HungUp => self.hung_up = self.hung_up.take().or_else(|| Some((now, self.last_alive(now)))),
            Evidence::Exited(status) => self.die(now, status.map(Cause::Status)),
            Evidence::Closed(sign) => self.die(now, Some(Cause::Closed(sign))),
            Evidence::Unwatched => self.is_unwatched = true,
            Evidence::Remains(_) => {}
        }
    }

    pub fn die(&mut self, now: Moment, cause: Option<Cause>) {
        // Harnesses catch a hang-up and exit with code 0.
        let may_be_hang_up = matches!(cause, None | Some(Cause::Status(ExitStatus::Code(_))));
        self.death = Some(match self.hung_up.take().filter(|(at, _)| may_be_hang_up && now <= at + HANG_UP_SPAN) {
            Some((_, last)) => Death { at: now, last, cause: Some(Cause::HangUp) },
            None => Death { at: now, last: self.last_alive(now), cause },
        });
    }

    /// The session, if it has changed since it was last published.
    pub fn poll(&mut self, now: Moment) -> Option<ObservedSession> {
        self.deadline = None;
        let (verdict, began) = match &self.death {
            Some(Death { cause: None, at, .. }) if now < at + INQUEST && !self.is_unconfirmed => {
                self.deadline = Some(at + INQUEST);
                return None;
            }
            Some(death) => (
                ending::verdict(&death.last, death.cause.clone().unwrap_or(Cause::Remains(Remains::Nothing))),
                death.at,
            ),
            None => self.settled_verdict(now)?,
        };
        self.is_unconfirmed = false;
        self.adopt(verdict, began);
        let report = self.memory.report.as_ref();
        self.session.pid = self.memory.subject.process.pid.unsigned_abs();
        self.session.task = self.memory.stated_task.clone().unwrap_or_else(|| self.topic.clone());
        self.session.summary = report.map(|report| report.summary.clone()).unwrap_or_default();
        self.session.next_action = report.map(|report| report.next_action.clone()).unwrap_or_default();
        self.session.tame();
        if self.published.as_ref().is_some_and(|(session, memory)| *session == self.session && *memory == self.memory) {
            return None;
        }
        self.published = Some((self.session.clone(), self.memory.clone()));
        Some(ObservedSession {
            session: Some(self.session.clone()),
            state_age_ms: now.saturating_sub(self.since),
            session_age_ms: now.saturating_sub(self.started),
        })
    }

    pub fn is_published(&self) -> bool {
        self.published.is_some()
    }

    pub fn is_alive(&self) -> bool {
        self.death.is_none()
    }

    /// Whether it died without ever having been more than a process of the right name.
    pub fn was_never_a_session(&self) -> bool {
        self.published.is_none()
            && self.death.as_ref().is_some_and(|death| death.last.state == State::Unknown)
            && !self.is_announced
    }

    fn take_report(&mut self, report: Report) {
        let [summary, next_action] = [&report.summary, &report.next_action].map(|words| mask::for_sending(words));
        if let Some(task) = &report.task {
            self.memory.stated_task = Some(mask::for_sending(task));
        }
        self.memory.report = Some(Report { state: report.state, summary, task: None, next_action });
    }

    /// The verdict that a death follows. With no source left, that is the last one published.
    fn last_alive(&mut self, now: Moment) -> Verdict {
        Some(self.weigh(now).0)
            .filter(|verdict| verdict.state != State::Unknown)
            .unwrap_or_else(|| Verdict::of(&self.session))
    }

    /// The verdict on a living session, and since when its source has held it.
    fn weigh(&mut self, now: Moment) -> (Verdict, Moment) {
        let (decided, deadline) = self.claims.decide(now);
        self.deadline = deadline;
        if let Some((_, claim)) = &decided {
            let is_new_prompt =
                claim.state == State::Working && matches!(self.observed_state, State::Ready | State::Failed);
            if is_new_prompt {
                self.memory.report = None;
            }
            self.observed_state = claim.state;
        }
        let (mut verdict, at) = match (&self.memory.report, decided) {
            _ if self.is_unwatched => (Verdict::unwatched(), now),
            (Some(report), decided) if decided.is_none() || matches!(report.state, State::Waiting | State::Failed) => {
                (Verdict::alive(report.state, "reported", Source::Report, &report.summary), now)
            }
            (_, Some((source, claim))) => {
                (Verdict::alive(claim.state, &claim.reason, source, &claim.evidence), claim.at)
            }
            _ if self.session.harness == COMMAND => {
                (Verdict::alive(State::Working, "", Source::Process, "it is running"), 0)
            }
            _ => {
                (Verdict::alive(State::Unknown, "", Source::Process, "it is running, but no source tells its state"), 0)
            }
        };
        if self.is_suspended {
            let suspended = Verdict::alive(verdict.state, "suspended", Source::Process, "its process is stopped");
            verdict = Verdict { liveness: Liveness::Stalled, ..suspended };
        }
        (verdict, at)
    }

    /// The verdict to publish and when its state began. `None` while a first verdict is awaited.
    fn settled_verdict(&mut self, now: Moment) -> Option<(Verdict, Moment)> {
        let (verdict, claimed_at) = self.weigh(now);
        if self.published.is_none() {
            let is_due = verdict.state != State::Unknown || self.has_come(now, self.started + PROBATION);
            return is_due.then(|| (verdict, claimed_at.clamp(self.started.min(now), now)));
        }
        let current = Verdict::of(&self.session);
        if verdict.is_like(&current) {
            self.unsettled = None;
            return Some((verdict, now));
        }
        let first_seen = self.unsettled.filter(|(_, state)| *state == verdict.state).map_or(now, |(at, _)| at);
        self.unsettled = Some((first_seen, verdict.state));
        let wait = match verdict.state {
            _ if self.is_unconfirmed || verdict.source == Source::Report.word() => 0,
            State::Unknown => SETTLE_UNKNOWN,
            State::Working => 0,
            _ => SETTLE,
        };
        if self.has_come(now, first_seen + wait) {
            self.unsettled = None;
            Some((verdict, first_seen))
        } else {
            Some((current, now))
        }
    }

    fn has_come(&mut self, now: Moment, moment: Moment) -> bool {
        if moment > now {
            self.deadline = Some(self.deadline.map_or(moment, |earlier| earlier.min(moment)));
        }
        moment <= now
    }

    fn adopt(&mut self, verdict: Verdict, began: Moment) {
        let before = Verdict::of(&self.session);
        let session = &mut self.session;
        if verdict.is_like(&before) && matches!(verdict.state, State::Working | State::Ready) {
            // A spinner's line changes every second and says nothing new.
            return;
        }
        if verdict.state != before.state || verdict.liveness == Liveness::Dead {
            self.since = began;
        }
        if (verdict.state, verdict.liveness) != (before.state, before.liveness) {
            session.episode += 1;
            session.attention = match verdict.state {
                State::Waiting | State::Failed => true,
                _ if verdict.liveness == Liveness::Stalled => true,
                State::Ready => before.state.is_mid_turn(),
                _ => false,
            };
        }
        // Whoever interrupted it is already there.
        session.attention &= verdict.reason != "interrupted";
        session.set_state(verdict.state);
        session.set_liveness(verdict.liveness);
        if (&verdict.reason, &verdict.evidence) != (&before.reason, &before.evidence) {
            (session.source, session.evidence) = (verdict.source, mask::for_sending(&verdict.evidence));
        }
        session.reason = verdict.reason;
    }
}
