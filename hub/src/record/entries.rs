//! What records write, and the view holds: sessions, members and tokens.

use prost::Message;
use sitrep_proto::{
    time,
    v1::{Host, HostStatus, Liveness, Position, Role, Session, State},
};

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
