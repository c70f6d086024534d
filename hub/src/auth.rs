//! The one gate in front of every call. A method that is not in the table is open to nobody.

use std::{
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::future::{Either, Ready, ready};
use sitrep_proto::{certificate::Identity, time, v1::Role};
use tonic::{Status, body::Body};
use tower::{Layer, Service};

use crate::{fleet::Scope, listener::Peer, record::MemberEntry, refusal::Refusal, writer::Ledger};

#[derive(Clone, Copy)]
enum Access {
    Anyone,
    /// Any member. What it may read is in its [`Scope`].
    Member,
    Role(Role),
}

fn access(path: &str) -> Option<Access> {
    Some(match path.strip_prefix('/')?.split_once('/')? {
        ("sitrep.v1.MembershipService", "Join") => Access::Anyone,
        ("sitrep.v1.MembershipService", "Renew")
        | (
            "sitrep.v1.FleetService",
            "ListSessions" | "GetSession" | "ExplainSession" | "ListHosts" | "ListEvents" | "Watch" | "GetAudience",
        )
        | ("grpc.health.v1.Health", "Check" | "Watch")
        | (
            "grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection",
            "ServerReflectionInfo",
        ) => Access::Member,
        // It checks roles itself, so that a refusal is written to history.
        ("sitrep.v1.ControlService", "Act") => Access::Member,
        ("sitrep.v1.WebService", "CreateLogin" | "ListLogins" | "RevokeLogin") => Access::Role(Role::Viewer),
        ("sitrep.v1.AlertService", "TestChannels") => Access::Role(Role::Operator),
        ("sitrep.v1.AgentService", "Uplink") => Access::Role(Role::Agent),
        ("sitrep.v1.FleetService", "AcknowledgeSession" | "NameSession" | "MuteSession" | "SetAway") => {
            Access::Role(Role::Operator)
        }
        ("sitrep.v1.MembershipService", "CreateToken" | "Revoke" | "Forget" | "Backup") => Access::Role(Role::Admin),
        _ => return None,
    })
}

fn grants(member: &MemberEntry, needed: Role) -> bool {
    member.roles().any(|held| match held {
        _ if held == needed => true,
        // Reporting makes a host, which no other role implies.
        Role::Admin => needed != Role::Agent,
        Role::Operator | Role::Supervisor => needed == Role::Viewer,
        Role::Agent | Role::Viewer | Role::Unspecified => false,
    })
}

/// Who is calling. The gate adds it to each request that it lets through.
#[derive(Clone)]
pub struct Caller {
    pub identity: Arc<Identity>,
    pub scope: Scope,
    member: Arc<MemberEntry>,
}

impl Caller {
    pub fn of<T>(request: &tonic::Request<T>) -> Result<Self, Refusal> {
        request.extensions().get().cloned().ok_or(Refusal::NoCertificate)
    }

    /// Checks an identity against the fleet as it is now.
    pub fn authenticate(ledger: &Ledger, identity: Arc<Identity>) -> Result<Self, Refusal> {
        let member = ledger.fleet().authenticate(&identity, time::now_ms())?.entry.clone();
        let own_host = Scope::Host { name: identity.name.clone(), from_revision: member.joined_revision };
        Ok(Self { identity, scope: if grants(&member, Role::Viewer) { Scope::Fleet } else { own_host }, member })
    }

    /// Whether it may call the gRPC method at `path`.
    pub fn authorize(&self, path: &str) -> Result<(), Refusal> {
        match access(path) {
            None => Err(Refusal::UnknownMethod(path.to_owned())),
            Some(Access::Role(role)) if !self.has(role) => Err(Refusal::MissingRole { name: self.name().into(), role }),
            Some(_) => Ok(()),
        }
    }

    pub fn has(&self, role: Role) -> bool {
        grants(&self.member, role)
    }

    pub fn name(&self) -> &str {
        &self.identity.name
    }
}

#[derive(Clone)]
pub struct GateLayer(pub Arc<Ledger>);

impl<S> Layer<S> for GateLayer {
    type Service = Gate<S>;

    fn layer(&self, inner: S) -> Gate<S> {
        Gate { ledger: self.0.clone(), inner }
    }
}

#[derive(Clone)]
pub struct Gate<S> {
    ledger: Arc<Ledger>,
    inner: S,
}

impl<S> Gate<S> {
    fn admit(&self, request: &mut http::Request<Body>) -> Result<(), Refusal> {
        if matches!(access(request.uri().path()), Some(Access::Anyone)) {
            return Ok(());
        }
        let identity = request.extensions().get::<Peer>().and_then(|peer| peer.0.clone());
        let caller = Caller::authenticate(&self.ledger, identity.ok_or(Refusal::NoCertificate)?)?;
        caller.authorize(request.uri().path())?;
        request.extensions_mut().insert(caller);
        Ok(())
    }
}

impl<S> Service<http::Request<Body>> for Gate<S>
where
    S: Service<http::Request<Body>, Response = http::Response<Body>>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = Either<S::Future, Ready<Result<S::Response, S::Error>>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        match self.admit(&mut request) {
            Ok(()) => Either::Left(self.inner.call(request)),
            Err(refusal) => Either::Right(ready(Ok(Status::from(refusal).into_http()))),
        }
    }
}
