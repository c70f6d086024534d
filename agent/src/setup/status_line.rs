//! Claude Code's `statusLine`. It holds one command, so ours carries the user's inside it.

use serde_json::json;

use super::{
    Launcher, command,
    json::{Dialect, Document},
    members::{self, Place},
    text::Flaw,
};

const PATH: &[&str] = &["statusLine"];

pub fn add(text: &str, launcher: &Launcher) -> Result<String, Flaw> {
    let document = Document::parse(text, Dialect::Strict)?;
    let place = Place::find(&document, PATH)?;
    let Some(setting) = place.value else {
        return Ok(place.filled(json!({ "type": "command", "command": launcher.status_line_command(None) })));
    };
    let present = setting.as_object().and_then(|setting| setting.get_string("command"));
    let present = present.ok_or_else(|| place.flaw("must be an object with a \"command\""))?;
    let theirs = command::inside_our_status_line(&present.value).unwrap_or_else(|| Some(present.value.to_string()));
    Ok(members::with_string(text, present, &launcher.status_line_command(theirs.as_deref())))
}

pub fn remove(text: &str) -> Result<String, Flaw> {
    let document = Document::parse(text, Dialect::Strict)?;
    let without_ours = Place::find(&document, PATH).ok().and_then(|place| {
        let present = place.value?.as_object()?.get_string("command")?;
        Some(match command::inside_our_status_line(&present.value)? {
            Some(theirs) => members::with_string(text, present, &theirs),
            None => place.emptied(),
        })
    });
    Ok(without_ours.unwrap_or_else(|| text.to_owned()))
}
