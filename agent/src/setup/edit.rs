//! The kinds of edit, and how those of one file are made and taken back together. `None` is no file.

use super::{Flaw, hooks, json::Dialect, plugin, title};

const BOM: &str = "\u{feff}";

pub enum Edit {
    /// The hook command for each event, in the shape that Claude Code, Codex and Gemini CLI share.
    Hooks { dialect: Dialect, events: &'static [&'static str] },
    /// Under Codex's daemon, only this ties a terminal to its thread.
    ThreadIdInTitle,
    /// A whole file of JavaScript.
    Plugin { source: &'static str },
}

impl Edit {
    fn apply(&self, text: Option<&str>, command: &str) -> Result<String, Flaw> {
        match self {
            Self::Hooks { dialect, events } => hooks::add(text.unwrap_or_default(), *dialect, events, command),
            Self::ThreadIdInTitle => title::add(text.unwrap_or_default()),
            Self::Plugin { source } => plugin::write(text, source, command),
        }
    }

    fn remove(&self, text: &str) -> Result<Option<String>, Flaw> {
        match self {
            Self::Hooks { dialect, .. } => hooks::remove(text, *dialect).map(Some),
            Self::ThreadIdInTitle => title::remove(text).map(Some),
            Self::Plugin { .. } => Ok((!plugin::is_ours(text)).then(|| text.to_owned())),
        }
    }
}

pub struct Edits {
    pub list: &'static [Edit],
    pub command: String,
}

impl Edits {
    pub fn apply(&self, text: Option<&str>) -> Result<String, Flaw> {
        let (bom, mut body) = split_bom(text);
        for edit in self.list {
            body = Some(edit.apply(body.as_deref(), &self.command)?);
        }
        Ok(format!("{bom}{}", body.unwrap_or_default()))
    }

    fn remove(&self, text: Option<&str>) -> Result<Option<String>, Flaw> {
        let (bom, mut body) = split_bom(text);
        for edit in self.list.iter().rev() {
            body = body.map(|body| edit.remove(&body)).transpose()?.flatten();
        }
        Ok(body.map(|body| format!("{bom}{body}")))
    }

    pub fn are_in(&self, text: Option<&str>) -> Result<bool, Flaw> {
        Ok(self.remove(text)?.as_deref() != text)
    }

    /// What is left after making the edits and removing them. An empty `"hooks": {}`, for one, does not survive.
    pub fn round_trip(&self, text: Option<&str>) -> Result<Option<String>, Flaw> {
        self.remove(Some(&self.apply(text)?))
    }

    /// Removes the edits. If nothing else has changed since the recorded `original`, that is the result.
    pub fn restore(&self, text: Option<&str>, original: Option<Option<&str>>) -> Result<Option<String>, Flaw> {
        let rest = self.remove(text)?;
        match original {
            Some(original) if rest.as_deref() != text && self.round_trip(original)? == rest => {
                Ok(original.map(str::to_owned))
            }
            _ => Ok(rest),
        }
    }
}

fn split_bom(text: Option<&str>) -> (&'static str, Option<String>) {
    match text.and_then(|text| text.strip_prefix(BOM)) {
        Some(body) => (BOM, Some(body.to_owned())),
        None => ("", text.map(str::to_owned)),
    }
}
