//! `AgentService`: one agent's stream, from its hello until its host is back, offline or lost.

use std::{
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::FutureExt;
use sitrep_proto::{
    certificate::Identity,
    limits::SESSIONS_PER_INVENTORY,
    time,
    v1::{
        Audience, Heartbeat, Host, ObservedSession, Probe, Update, UplinkRequest, UplinkResponse, Welcome,
        agent_service_server::AgentService, uplink_request::Message as Said, uplink_response::Message as Answer,
    },
};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep_until, timeout},
};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::Api;
use crate::{
    auth::Caller,
    fleet::{Absence, Draft, machine_of},
    links::Link,
    refusal::Refusal,
    shared::Shared,
};

/// Answers are dropped when it is full: an ack is covered by the next, and an agent that hears nothing reconnects.
const BUFFERED_ANSWERS: usize = 32;
const UPDATES_PER_WRITE: usize = 256;
/// A clone tries again every few seconds, so this many spans of `lost_after` without one means that it has gone.
const CONFLICT_SPANS: u32 = 4;

type Answers = mpsc::Sender<Result<UplinkResponse, Status>>;

#[tonic::async_trait]
impl AgentService for Api {
    type UplinkStream = ReceiverStream<Result<UplinkResponse, Status>>;

    async fn uplink(&self, request: Request<Streaming<UplinkRequest>>) -> Result<Response<Self::UplinkStream>, Status> {
        let (identity, shared) = (Caller::of(&request)?.identity, self.0.clone());
        let (answers, stream) = mpsc::channel(BUFFERED_ANSWERS);
        self.0.streams.spawn(async move {
            match Uplink::open(shared, identity, request.into_inner(), answers.clone()).await {
                Ok((uplink, hello)) => {
                    drop(answers);
                    uplink.run(hello).await;
                }
                Err(refusal) => drop(answers.try_send(Err(refusal.into()))),
            }
        });
        Ok(Response::new(ReceiverStream::new(stream)))
    }
}

enum Ending {
    Goodbye,
    /// The stream closed, broke or fell silent.
    Silence,
    Refused(Refusal),
}

/// The right to write as one host.
#[derive(Clone)]
struct Seat {
    shared: Arc<Shared>,
    identity: Arc<Identity>,
    link: Arc<Link>,
}

impl Seat {
    /// The check runs in the writer, so that a stream's last words cannot land after its successor's first.
    async fn write(
        &self,
        rule: impl FnOnce(&mut Draft<'_>, &str) -> Result<(), Refusal> + Send + 'static,
    ) -> Result<(), Refusal> {
        let (identity, link) = (self.identity.clone(), self.link.clone());
        let checked = move |draft: &mut Draft<'_>| match draft.authenticate(&identity) {
            _ if link.superseded.is_cancelled() => Err(Refusal::Superseded),
            // Expiry closes the stream by itself, and its host must still be marked as lost.
            Ok(_) | Err(Refusal::CertificateExpired(_)) => rule(draft, &identity.name),
            Err(refusal) => Err(refusal),
        };
        self.shared.ledger.write(checked).await
    }

    async fn leave(self, absence: Absence, at: Instant) {
        let (shared, link) = (&self.shared, &self.link);
        link.closed.cancel();
        tokio::select! {
            () = link.superseded.cancelled() => {}
            () = shared.stopping.cancelled(), if !matches!(absence, Absence::Goodbye) => {}
            () = sleep_until(at) => {
                let heard_at_ms = link.heard_at_ms();
                // A refusal means that the host has been revoked or replaced, which says more.
                drop(self.write(move |draft, name| draft.mark_absent(name, absence, heard_at_ms)).await);
            }
        }
        shared.links.release(&self.identity.id, link);
    }
}

struct Uplink {
    seat: Seat,
    requests: Streaming<UplinkRequest>,
    answers: Answers,
    heard_at: Instant,
    inventory: Vec<ObservedSession>,
    audience: watch::Receiver<Audience>,
}

impl Uplink {
    async fn open(
        shared: Arc<Shared>,
        identity: Arc<Identity>,
        mut requests: Streaming<UplinkRequest>,
        answers: Answers,
    ) -> Result<(Self, Host), Refusal> {
        let first = shared.stopping.run_until_cancelled(timeout(shared.tuning.lost_after, requests.message())).await;
        let Ok(Ok(Some(UplinkRequest { message: Some(Said::Hello(mut hello)) }))) = first.ok_or(Refusal::Stopping)?
        else {
            return Err(Refusal::Malformed("an uplink starts with a hello".to_owned()));
        };
        hello.tame();
        let machine = machine_of(&hello);
        let is_known_clone =
            shared.ledger.fleet().authenticate(&identity, time::now_ms())?.entry.clones.contains(&machine);
        let link = if is_known_clone { None } else { shared.links.claim(&identity.id).await };
        let Some(link) = link else {
            if let Some(original) = shared.links.get(&identity.id) {
                original.clone_seen_at_ms.store(time::now_ms(), Relaxed);
            }
            let name = identity.name.clone();
            shared.ledger.write(move |draft| draft.mark_conflict(&name, machine)).await?;
            return Err(Refusal::Clone(identity.name.clone()));
        };
        let mut audience = shared.audience.subscribe();
        audience.mark_changed();
        let seat = Seat { shared, identity, link };
        Ok((Self { seat, requests, answers, heard_at: Instant::now(), inventory: Vec::new(), audience }, hello))
    }

    async fn run(mut self, hello: Host) {
        let seat = self.seat.clone();
        let ending = tokio::select! {
            biased;
            () = seat.link.superseded.cancelled() => Ending::Refused(Refusal::Superseded),
            refusal = seat.shared.dismissal(&seat.identity) => Ending::Refused(refusal),
            ending = self.converse(hello) => ending.unwrap_or_else(Ending::Refused),
        };
        if let Ending::Goodbye = ending {
            // The stream stays open until this is stored, which is what a leaving agent waits for.
            return seat.leave(Absence::Goodbye, Instant::now()).await;
        } else if let Ending::Refused(refusal) = ending {
            drop(self.answers.try_send(Err(refusal.into())));
        }
        let lost_at = self.heard_at + seat.shared.tuning.lost_after;
        drop(self);
        seat.leave(Absence::Silence, lost_at).await;
    }

    async fn converse(&mut self, hello: Host) -> Result<Ending, Refusal> {
        self.seat.write(move |draft, name| draft.describe(name, hello)).await?;
        let lost_after = self.seat.shared.tuning.lost_after;
        let stored = self.seat.shared.ledger.fleet().member(&self.seat.identity.name).map(|it| it.trail.stored.clone());
        let heartbeat_interval_ms = (lost_after / 3).as_millis().try_into().unwrap_or(u32::MAX);
        self.answer(Answer::Welcome(Welcome { heartbeat_interval_ms, stored: stored.unwrap_or_default() }));

        let mut next = None;
        loop {
            let request = match next.take() {
                Some(request) => request,
                None => self.listen(lost_after).await,
            };
            let Some(request) = request else { return Ok(Ending::Silence) };
            self.heard_at = Instant::now();
            self.seat.link.mark_heard();
            match request.message {
                Some(Said::Update(update)) => next = self.ingest(update).await?,
                Some(Said::Heartbeat(beat)) => {
                    self.seat.link.set_agent_clock(beat.uptime_ms);
                    self.heartbeat(lost_after).await?;
                }
                Some(Said::Hello(mut hello)) => {
                    hello.tame();
                    self.seat.write(move |draft, name| draft.describe(name, hello)).await?;
                }
                Some(Said::Inventory(part)) => {
                    self.inventory.extend(part.sessions);
                    if self.inventory.len() > SESSIONS_PER_INVENTORY {
                        return Err(Refusal::Malformed(format!("a host may have {SESSIONS_PER_INVENTORY} sessions")));
                    } else if part.last {
                        let sessions = std::mem::take(&mut self.inventory);
                        self.seat.write(move |draft, name| draft.take_inventory(name, sessions, part.complete)).await?;
                    }
                }
                Some(Said::Result(result)) => self.seat.link.commands.settle(result),
                Some(Said::Goodbye(_)) => return Ok(Ending::Goodbye),
                // From a newer agent.
                None => {}
            }
        }
    }

    /// The next message, or `None` once the stream has ended or been silent for `lost_after`.
    async fn listen(&mut self, lost_after: Duration) -> Option<UplinkRequest> {
        // The last stretch starts when it is reached, so a hub that was itself paused first reads what came meanwhile.
        let last_stretch = lost_after / 10;
        let mut silence = pin!(async move {
            tokio::time::sleep(lost_after - last_stretch).await;
            tokio::time::sleep(last_stretch).await;
        });
        loop {
            tokio::select! {
                biased;
                () = self.seat.link.probe_wanted.notified() => self.answer(Answer::Probe(Probe {})),
                command = self.seat.link.commands.next() => self.answer(Answer::Command(command)),
                Ok(()) = self.audience.changed() => {
                    let audience = self.audience.borrow_and_update().clone();
                    self.answer(Answer::Audience(audience));
                }
                request = self.requests.message() => return request.ok().flatten(),
                () = &mut silence => return None,
            }
        }
    }

    /// Stores `first` with the updates that have already arrived behind it. Returns whatever else it had to read.
    async fn ingest(&mut self, first: Update) -> Result<Option<Option<UplinkRequest>>, Refusal> {
        let mut updates = vec![first];
        let mut next = None;
        while next.is_none() && updates.len() < UPDATES_PER_WRITE {
            match self.requests.message().now_or_never() {
                Some(Ok(Some(UplinkRequest { message: Some(Said::Update(update)) }))) => updates.push(update),
                Some(other) => next = Some(other.ok().flatten()),
                None => break,
            }
        }
        let last = updates.last().and_then(|update| update.position).unwrap_or_default();
        self.seat.write(|draft, name| updates.into_iter().try_for_each(|update| draft.ingest(name, update))).await?;
        self.answer(Answer::Ack(last));
        Ok(next)
    }

    async fn heartbeat(&mut self, lost_after: Duration) -> Result<(), Refusal> {
        let link = &self.seat.link;
        link.heartbeat_heard.notify_waiters();
        self.answer(Answer::Heartbeat(Heartbeat::default()));
        let clone_seen_at_ms = link.clone_seen_at_ms.load(Relaxed);
        if clone_seen_at_ms != 0 && time::now_ms() > clone_seen_at_ms + time::millis(lost_after * CONFLICT_SPANS) {
            link.clone_seen_at_ms.store(0, Relaxed);
            self.seat.write(|draft, name| draft.clear_conflict(name)).await?;
        }
        Ok(())
    }

    fn answer(&self, answer: Answer) {
        drop(self.answers.try_send(Ok(UplinkResponse { message: Some(answer) })));
    }
}
