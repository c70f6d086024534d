//! What sitrep knows of each harness: a rules file and, for some, how to read the files that it keeps. Pure.

pub mod claude;
pub mod codex;
pub mod pi;
mod process;
pub mod transcript;

use std::sync::Arc;

pub use process::{CommandLine, ProcessRules, Role};
use serde::Deserialize;
use sitrep_proto::names::Name;

use crate::{
    evidence::Evidence,
    screen::{self, Layout, Reading, Rule},
};

/// The harness id of anything else under `sitrep run`.
pub const COMMAND: &str = "command";
const FORMAT: u32 = 1;

const BUILT_IN: [&str; 3] = [
    include_str!("../../rules/claude.toml"),
    include_str!("../../rules/codex.toml"),
    include_str!("../../rules/pi.toml"),
];

#[derive(Debug, thiserror::Error)]
pub enum RulesError {
    #[error(transparent)]
    Syntax(#[from] toml::de::Error),
    #[error("it has format {0}, and this sitrep reads up to {FORMAT}; upgrade it")]
    Newer(u32),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Harness {
    format: u32,
    pub id: Name,
    pub name: String,
    /// The command that reopens a conversation, with `{id}` for its id.
    resume: Option<String>,
    pub process: ProcessRules,
    #[serde(default)]
    layout: Layout,
    #[serde(default, rename = "rule")]
    rules: Vec<Rule>,
}

impl Harness {
    pub fn parse(rules: &str) -> Result<Self, RulesError> {
        let harness: Self = toml::from_str(rules)?;
        if harness.format > FORMAT { Err(RulesError::Newer(harness.format)) } else { Ok(harness) }
    }

    /// What the screen of a living process shows.
    pub fn read_screen(&self, capture: &str) -> Option<Reading> {
        screen::read_screen(&self.layout, self.rules.iter().filter(|rule| !rule.is_post_mortem()), capture)
    }

    /// What a process that has gone left on its screen.
    pub fn read_last_screen(&self, capture: &str) -> Option<Reading> {
        screen::read_screen(&self.layout, self.rules.iter().filter(|rule| rule.is_post_mortem()), capture)
    }

    pub fn read_title(&self, title: &str) -> Option<Reading> {
        screen::read_title(&self.rules, title)
    }

    /// A conversation's id, with the command that resumes it if the id is safe to paste into a shell.
    pub fn conversation(&self, id: &str) -> Evidence {
        let command = self.resume.as_ref().filter(|_| id.parse::<Name>().is_ok()).map(|it| it.replace("{id}", id));
        Evidence::Conversation { id: id.to_owned(), resume_command: command.unwrap_or_default() }
    }
}

pub struct Catalogue(Vec<Arc<Harness>>);

impl Catalogue {
    pub fn built_in() -> Result<Self, RulesError> {
        BUILT_IN.iter().map(|rules| Harness::parse(rules).map(Arc::new)).collect::<Result<_, _>>().map(Self)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Harness>> {
        self.0.iter()
    }

    pub fn get(&self, id: &str) -> Option<&Arc<Harness>> {
        self.iter().find(|harness| harness.id.as_str() == id)
    }

    /// The harness that a process runs, and as what.
    pub fn identify(&self, command: &CommandLine) -> Option<(&Arc<Harness>, Role)> {
        self.iter().find_map(|harness| Some((harness, harness.process.role_of(command)?)))
    }
}
