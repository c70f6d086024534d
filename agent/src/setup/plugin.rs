//! The one file of JavaScript that Pi or OpenCode loads.

use serde_json::Value;

use super::text::{self, Flaw};

const MARKER: &str = "// Written by `sitrep setup`";
const SEND: &str = include_str!("../../hooks/send.js");

pub fn is_ours(text: &str) -> bool {
    text.starts_with(MARKER)
}

pub fn write(existing: Option<&str>, source: &str, command: &str) -> Result<String, Flaw> {
    if let Some(foreign) = existing.filter(|text| !is_ours(text)) {
        return Err(Flaw::at(foreign, 0, "`sitrep setup` did not write this file; rename it to make room"));
    }
    // OpenCode calls every export as a plugin.
    let send = SEND.replace("export function", "function");
    let send = send.replace("\"__HOOK_COMMAND__\"", &Value::from(command).to_string());
    let header = format!("{MARKER}, which overwrites any change. `sitrep setup --undo` removes it.");
    let body = source.lines().filter(|line| !line.ends_with("from \"./send.js\";"));
    let newline = text::newline(existing.unwrap_or_default());
    Ok([header.as_str()].into_iter().chain(send.lines()).chain(body).flat_map(|line| [line, newline]).collect())
}
