//! What the hub stores, as protobuf. Tags are part of the store's format: add new ones and never reuse one.

use prost::{Message, Oneof, bytes::Bytes};
use sitrep_proto::{
    time,
    v1::{Event, Host, HostStatus, Liveness, Position, ProgressEntry, Role, Session, State},
};

/// The kinds of event in history.
pub mod kind {
    /// A record that changes the view but is no event.
    pub const QUIET: &str = "";
    pub const STARTED: &str = "started";
    pub const STATE: &str = "state";
    pub const TASK: &str = "task";
    pub const REPORT: &str = "report";
    pub const ACKNOWLEDGED: &str = "acknowledged";
    pub const NAMED: &str = "named";
    pub const PROGRESS: &str = "progress";
    pub const ACTION: &str = "action";
    pub const RESUMED: &str = "resumed";
    pub const MUTED: &str = "muted";
    pub const AWAY: &str = "away";
    pub const ALERT: &str = "alert";
    pub const LOGIN: &str = "login";
    pub const GAP: &str = "gap";
    pub const HOST_ONLINE: &str = "host_online";
    pub const HOST_OFFLINE: &str = "host_offline";
    pub const HOST_LOST: &str = "host_lost";
    pub const HOST_CONFLICT: &str = "host_conflict";
    pub const HOST_DEGRADED: &str = "host_degraded";
    pub const HOST_RECOVERED: &str = "host_recovered";
    pub const HUB_RESTARTED: &str = "hub_restarted";
    pub const TOKEN_CREATED: &str = "token_created";
    pub const JOINED: &str = "joined";
    pub const REVOKED: &str = "revoked";
    pub const FORGOTTEN: &str = "forgotten";
    pub const BACKUP: &str = "backup";
    pub const RESTORED: &str = "restored";
}

/// One entry of the log. It carries the whole new value of what it changes.
#[derive(Clone, Message)]
pub struct Record {
    #[prost(uint64, tag = "1")]
    pub revision: u64,
    #[prost(uint64, tag = "2")]
    pub received_at_ms: u64,
    /// How long before `received_at_ms` it happened.
    #[prost(uint64, tag = "3")]
    pub age_ms: u64,
    #[prost(string, tag = "4")]
    pub kind: String,
    /// The name of the member that it concerns.
    #[prost(string, tag = "5")]
    pub member: String,
    #[prost(bool, tag = "6")]
    pub member_is_host: bool,
    #[prost(string, tag = "7")]
    pub actor: String,
    #[prost(string, tag = "8")]
    pub detail: String,
    /// Events are chained backwards, so that one host's or session's history needs no index. Zero ends a chain.
    #[prost(uint64, tag = "9")]
    pub previous_of_member: u64,
    #[prost(uint64, tag = "10")]
    pub previous_of_session: u64,
    /// The agent's update that this stores.
    #[prost(message, optional, tag = "11")]
    pub position: Option<Position>,
    #[prost(oneof = "Write", tags = "12, 13, 14, 15, 16, 17, 19, 20")]
    pub write: Option<Write>,
    #[prost(message, optional, boxed, tag = "18")]
    pub progress: Option<Box<ProgressEntry>>,
}

/// The start of a [`Record`], for reading no more of it.
#[derive(Clone, Message)]
pub struct Stamp {
    #[prost(uint64, tag = "1")]
    pub revision: u64,
    #[prost(uint64, tag = "2")]
    pub received_at_ms: u64,
}

/// A [`Record`] that is ready to be stored, and the little that a store needs to know of it.
pub struct Sealed {
    pub revision: u64,
    pub received_at_ms: u64,
    pub previous_of_member: u64,
    pub previous_of_session: u64,
    pub bytes: Bytes,
}

#[derive(Clone, Oneof)]
pub enum Write {
    #[prost(message, boxed, tag = "12")]
    Session(Box<SessionEntry>),
    #[prost(message, boxed, tag = "13")]
    RemoveSession(Box<SessionEntry>),
    #[prost(message, boxed, tag = "14")]
    Member(Box<MemberEntry>),
    #[prost(message, boxed, tag = "15")]
    RemoveMember(Box<MemberEntry>),
    #[prost(message, tag = "16")]
    Token(TokenEntry),
    #[prost(message, tag = "17")]
    RemoveToken(TokenEntry),
    #[prost(message, tag = "19")]
    Setting(Setting),
    #[prost(string, tag = "20")]
    RemoveSetting(String),
}

/// A small value that belongs to no host, such as away mode or a login. Its owner names and encodes it.
#[derive(Clone, PartialEq, Message)]
pub struct Setting {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(bytes, tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct SessionEntry {
    /// As its agent reported it, with the host's identity and the alias filled in.
    #[prost(message, required, tag = "1")]
    pub reported: Session,
    #[prost(uint64, optional, tag = "2")]
    pub acknowledged_episode: Option<u64>,
    /// Set while no agent vouches for it.
    #[prost(message, optional, tag = "3")]
    pub unreachable: Option<Unreachable>,
    #[prost(uint64, tag = "4")]
    pub last_event: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Unreachable {
    #[prost(string, tag = "1")]
    pub reason: String,
    #[prost(string, tag = "2")]
    pub evidence: String,
    #[prost(uint64, tag = "3")]
    pub since_ms: u64,
    /// It was the hub that went away, and the host may well be on its way to another.
    #[prost(bool, tag = "4")]
    pub is_hub_lost: bool,
}

/// Anyone who holds a certificate. A member with the agent role is a host.
#[derive(Clone, PartialEq, Message)]
pub struct MemberEntry {
    /// Its id, name and status, and what its agent says of it.
    #[prost(message, required, tag = "1")]
    pub host: Host,
    #[prost(enumeration = "Role", repeated, tag = "2")]
    pub roles: Vec<i32>,
    /// The one key that its certificates may carry.
    #[prost(bytes, tag = "3")]
    pub key_pin: Vec<u8>,
    #[prost(uint64, tag = "4")]
    pub joined_revision: u64,
    #[prost(message, optional, tag = "5")]
    pub unreachable: Option<Unreachable>,
    /// The boot of its last complete inventory.
    #[prost(string, tag = "6")]
    pub inventoried_boot: String,
    /// Machines that presented its certificate while it was connected.
    #[prost(string, repeated, tag = "7")]
    pub clones: Vec<String>,
}

/// What a member's records add up to.
#[derive(Clone, PartialEq, Message)]
pub struct Trail {
    /// The last stored update of each recent run, oldest run first.
    #[prost(message, repeated, tag = "1")]
    pub stored: Vec<Position>,
    #[prost(uint64, tag = "2")]
    pub last_event: u64,
    #[prost(uint64, tag = "3")]
    pub last_update_ms: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct TokenEntry {
    #[prost(bytes, tag = "1")]
    pub secret_hash: Vec<u8>,
    #[prost(enumeration = "Role", repeated, tag = "2")]
    pub roles: Vec<i32>,
    #[prost(uint64, tag = "3")]
    pub expires_at_ms: u64,
    #[prost(uint32, tag = "4")]
    pub uses_left: u32,
    #[prost(string, tag = "5")]
    pub replaces: String,
}

/// One piece of the snapshot.
#[derive(Clone, Message)]
pub struct Saved {
    #[prost(message, optional, tag = "1")]
    pub member: Option<MemberEntry>,
    #[prost(message, optional, tag = "2")]
    pub trail: Option<Trail>,
    #[prost(message, optional, tag = "3")]
    pub session: Option<SessionEntry>,
    #[prost(message, optional, tag = "4")]
    pub token: Option<TokenEntry>,
    #[prost(message, optional, tag = "5")]
    pub setting: Option<Setting>,
}

/// Names one piece of the snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    Member(String),
    /// By full id.
    Session(String),
    Token(Vec<u8>),
    Setting(String),
}

impl Key {
    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Member(name) => [b"m", name.as_bytes()].concat(),
            Self::Session(id) => [b"s", id.as_bytes()].concat(),
            Self::Token(hash) => [b"t", &hash[..]].concat(),
            Self::Setting(key) => [b"v", key.as_bytes()].concat(),
        }
    }
}

impl Record {
    pub fn new(kind: &str, member: &str, write: Option<Write>) -> Self {
        Self { kind: kind.to_owned(), member: member.to_owned(), write, ..Self::default() }
    }

    pub fn of_session(kind: &str, entry: SessionEntry) -> Self {
        Self::new(kind, &entry.reported.host.clone(), Some(Write::Session(Box::new(entry))))
    }

    pub fn of_member(kind: &str, entry: MemberEntry) -> Self {
        Self::new(kind, &entry.host.name.clone(), Some(Write::Member(Box::new(entry))))
    }

    pub fn by(self, actor: &str) -> Self {
        Self { actor: actor.to_owned(), ..self }
    }

    pub fn saying(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub fn seal(&self) -> Sealed {
        let Self { revision, received_at_ms, previous_of_member, previous_of_session, .. } = *self;
        Sealed { revision, received_at_ms, previous_of_member, previous_of_session, bytes: self.encode_to_vec().into() }
    }

    pub fn is_event(&self) -> bool {
        self.kind != kind::QUIET
    }

    pub fn time_ms(&self) -> u64 {
        self.received_at_ms.saturating_sub(self.age_ms)
    }

    pub fn session(&self) -> Option<&Session> {
        match &self.write {
            Some(Write::Session(entry)) => Some(&entry.reported),
            _ => None,
        }
    }

    /// The pieces of the snapshot that this record outdates.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        let written = match &self.write {
            Some(Write::Session(entry) | Write::RemoveSession(entry)) => Some(Key::Session(entry.reported.id.clone())),
            Some(Write::Token(token) | Write::RemoveToken(token)) => Some(Key::Token(token.secret_hash.clone())),
            Some(Write::Setting(Setting { key, .. }) | Write::RemoveSetting(key)) => Some(Key::Setting(key.clone())),
            Some(Write::Member(_) | Write::RemoveMember(_)) | None => None,
        };
        written.into_iter().chain((!self.member.is_empty()).then(|| Key::Member(self.member.clone())))
    }

    pub fn to_event(&self) -> Event {
        let session = self.session().cloned().unwrap_or_default();
        Event {
            revision: self.revision,
            time: Some(time::timestamp(self.time_ms())),
            received_at: Some(time::timestamp(self.received_at_ms)),
            host: if self.member_is_host { self.member.clone() } else { String::new() },
            session: session.id,
            kind: self.kind.clone(),
            state: session.state,
            liveness: session.liveness,
            reason: session.reason,
            summary: self.progress.as_ref().map_or(session.summary, |entry| entry.summary.clone()),
            task: session.task,
            detail: if self.detail.is_empty() && self.progress.is_none() {
                session.evidence
            } else {
                self.detail.clone()
            },
            progress: self.progress.as_deref().cloned(),
            actor: self.actor.clone(),
        }
    }
}

impl SessionEntry {
    pub fn state(&self) -> State {
        if self.unreachable.is_some() { State::Unknown } else { self.reported.state() }
    }

    /// A session that is out of reach keeps its attention, since whatever it needed is not known to be settled.
    pub fn attention(&self) -> bool {
        self.reported.attention && self.acknowledged_episode != Some(self.reported.episode)
    }

    /// The session as clients see it.
    pub fn view(&self) -> Session {
        self.view_if(self.unreachable.as_ref())
    }

    /// As [`Self::view`], from a hub that can take in no news since `since_ms`, and so would not hear of a death.
    pub fn stale_view(&self, since_ms: u64) -> Session {
        let evidence = "the hub cannot reach its database, so its view is stale".to_owned();
        let stale = Unreachable { reason: "hub_stale".to_owned(), evidence, since_ms, is_hub_lost: true };
        self.view_if(self.unreachable.as_ref().or((!self.reported.is_dead()).then_some(&stale)))
    }

    fn view_if(&self, unreachable: Option<&Unreachable>) -> Session {
        let mut session = self.reported.clone();
        session.attention = self.attention();
        if let Some(unreachable) = unreachable {
            session.last_known_state = session.state;
            session.set_state(State::Unknown);
            session.set_liveness(Liveness::Unknown);
            session.reason.clone_from(&unreachable.reason);
            session.evidence.clone_from(&unreachable.evidence);
            (session.source, session.prompt) = ("hub".to_owned(), None);
            session.since = Some(time::timestamp(unreachable.since_ms));
        }
        session
    }
}

impl MemberEntry {
    pub fn has_role(&self, role: Role) -> bool {
        self.roles.contains(&role.into())
    }

    pub fn is_host(&self) -> bool {
        self.has_role(Role::Agent)
    }

    pub fn is_revoked(&self) -> bool {
        self.host.status() == HostStatus::Revoked
    }
}
