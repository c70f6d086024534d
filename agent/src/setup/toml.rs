//! Parsing TOML that is about to be spliced, or has just been.

use std::ops::Range;

use toml_edit::Document;

use super::text::Flaw;

pub fn parse(text: &str) -> Result<Document<&str>, Flaw> {
    Document::parse(text).map_err(|error| Flaw::at(text, start(error.span()), error.message()))
}

pub fn checked(edited: String) -> Result<String, Flaw> {
    parse(&edited)?;
    Ok(edited)
}

pub fn start(span: Option<Range<usize>>) -> usize {
    span.unwrap_or_default().start
}
