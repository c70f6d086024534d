//! `thread-id` in Codex's `[tui] terminal_title`.
//!
//! A comment marks the addition, since the user may have chosen the same item. Edits are splices because printing a
//! parsed document would change its line endings.

use std::ops::Range;

use toml_edit::{Array, Document, Item};

use super::text::{self, Flaw};

const KEY: &str = "terminal_title";
const ITEM: &str = "thread-id";
/// Codex's default title, and then ours.
const ITEMS: [&str; 4] = ["activity", "thread-name", "project-name", ITEM];
const ADDED_ITEM: &str = "# sitrep setup added \"thread-id\" to the terminal title.";
const ADDED_KEY: &str = "# sitrep setup added the terminal title: Codex's default, and \"thread-id\".";

pub fn add(text: &str) -> Result<String, Flaw> {
    let document = parse(text)?;
    let newline = text::newline(text);
    let all_items = ITEMS.map(|item| format!("\"{item}\"")).join(", ");
    let setting = format!("{KEY} = [{all_items}]");
    let tui_key = start(document.key("tui").and_then(|key| key.span()));
    // The marker goes above the line at `offset`, which is before the splice and so has not moved.
    let marked = |edited: String, offset: usize, marker: &str| {
        let line = format!("{}{marker}{newline}", text::indentation(text, offset));
        if find_line(text, marker).is_some() {
            edited
        } else {
            text::insert(&edited, text::line_start(text, offset), &line)
        }
    };
    let edited = match (title(&document)?, document.get("tui")) {
        (Some(items), _) if position(items).is_some() => return Ok(text.to_owned()),
        (Some(items), _) => {
            let opening = start(items.span());
            let edited = match items.iter().last().and_then(|last| last.span()) {
                Some(last) => text::insert(text, last.end, &format!(", \"{ITEM}\"")),
                None => text::insert(text, opening + 1, &all_items),
            };
            marked(edited, opening, ADDED_ITEM)
        }
        (None, Some(Item::Value(inline))) => {
            let comma = if inline.as_inline_table().is_some_and(|table| table.is_empty()) { " " } else { "," };
            marked(text::insert(text, start(inline.span()) + 1, &format!(" {setting}{comma}")), tui_key, ADDED_ITEM)
        }
        (None, Some(Item::Table(table))) if table.is_dotted() => {
            text::insert(text, text::line_start(text, tui_key), &format!("{ADDED_KEY}{newline}tui.{setting}{newline}"))
        }
        (None, Some(Item::Table(table))) if !table.is_implicit() => {
            let below_header = text::line_end(text, start(table.span()));
            let gap = if text[..below_header].ends_with('\n') { "" } else { newline };
            text::insert(text, below_header, &format!("{gap}{ADDED_KEY}{newline}{setting}{newline}"))
        }
        (None, _) => {
            let gap = if text.is_empty() { "" } else { newline };
            format!("{text}{gap}[tui]{newline}{ADDED_KEY}{newline}{setting}{newline}")
        }
    };
    checked(edited)
}

pub fn remove(text: &str) -> Result<String, Flaw> {
    parse(text)?;
    let mut text = text.to_owned();
    for marker in [ADDED_ITEM, ADDED_KEY] {
        if let Some(line) = find_line(&text, marker) {
            text = checked(without_ours(&text::splice(&text, line, ""), marker == ADDED_KEY)?)?;
        }
    }
    Ok(text)
}

fn without_ours(text: &str, added_key: bool) -> Result<String, Flaw> {
    let document = parse(text)?;
    let Some(items) = title(&document)? else { return Ok(text.to_owned()) };
    let Some(index) = position(items) else { return Ok(text.to_owned()) };
    let is_as_written = added_key && items.iter().map(|item| item.as_str()).eq(ITEMS.map(Some));
    if let Some(table) = document.get("tui").and_then(Item::as_table).filter(|_| is_as_written) {
        let array = items.span().unwrap_or_default();
        let mut from = text::line_start(text, array.start);
        if table.get_values().len() == 1 && !table.is_dotted() {
            let header = text::line_start(text, start(table.span()));
            if text[header..from].trim() == "[tui]" {
                let above = &text[..header];
                let without_gap = above.strip_suffix(text::newline(text));
                from = without_gap.filter(|above| above.ends_with('\n')).unwrap_or(above).len();
            }
        }
        return Ok(text::splice(text, from..text::line_end(text, array.end), ""));
    }
    let span = |index| items.get(index).and_then(|item| item.span());
    let ours = span(index).unwrap_or_default();
    let follows_comma = |previous: &Range<usize>| text[previous.end..ours.start].trim() == ",";
    let range = match index.checked_sub(1).and_then(span).filter(follows_comma) {
        Some(previous) => previous.end..ours.end,
        None => {
            let rest = text[ours.end..].trim_start().strip_prefix(',');
            ours.start..rest.map_or(ours.end, |rest| text.len() - rest.trim_start_matches(' ').len())
        }
    };
    Ok(text::splice(text, range, ""))
}

fn parse(text: &str) -> Result<Document<&str>, Flaw> {
    Document::parse(text).map_err(|error| Flaw::at(text, start(error.span()), error.message()))
}

fn checked(edited: String) -> Result<String, Flaw> {
    parse(&edited)?;
    Ok(edited)
}

fn title<'a>(document: &'a Document<&str>) -> Result<Option<&'a Array>, Flaw> {
    let flaw = |item: &Item, problem| Flaw::at(document.raw(), start(item.span()), problem);
    let Some(tui) = document.get("tui") else { return Ok(None) };
    let table = tui.as_table_like().ok_or_else(|| flaw(tui, "tui must be a table"))?;
    let Some(title) = table.get(KEY) else { return Ok(None) };
    title.as_array().map(Some).ok_or_else(|| flaw(title, "terminal_title must be an array"))
}

fn position(items: &Array) -> Option<usize> {
    items.iter().position(|item| item.as_str() == Some(ITEM))
}

fn start(span: Option<Range<usize>>) -> usize {
    span.unwrap_or_default().start
}

fn find_line(text: &str, marker: &str) -> Option<Range<usize>> {
    let (offset, _) = text.match_indices(marker).find(|(offset, _)| text::starts_line(text, *offset))?;
    Some(text::line_start(text, offset)..text::line_end(text, offset))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn items(text: &str) -> Vec<String> {
        toml::from_str::<toml::Table>(text).unwrap()["tui"][KEY].clone().try_into().unwrap()
    }

    #[test]
    fn removing_cancels_adding_however_the_table_is_written() {
        let (default, own) = (&ITEMS[..], &["model", ITEM][..]);
        for (text, wanted) in [
            ("", default),
            ("model = 'x'\r\n[projects.a]\r\nb = 1\r\n", default),
            ("[tui] # mine\ntheme = 'x'\n\n[other]\n", default),
            ("[tui.keys]\na = 1\n", default),
            ("a = 1\ntui.theme = 'x'\ntui.b = 2\n[other]\n", default),
            ("[tui]\n  terminal_title = [\n    'model', # mine\n  ]\n", own),
            ("tui = { terminal_title = ['model'] }", own),
        ] {
            let after = add(text).unwrap();
            assert_eq!(items(&after), wanted, "{after}");
            assert_eq!(add(&after).unwrap(), after);
            assert_eq!(remove(&after).unwrap(), text);
        }
    }

    #[test]
    fn a_title_without_items_gets_the_default_ones() {
        for text in ["tui = {}", "tui = { a = 1 }", "[tui]", "a = 1", "tui.terminal_title = []"] {
            assert_eq!(items(&add(text).unwrap()), ITEMS, "{text}");
        }
    }

    #[test]
    fn the_users_choices_stay() {
        let theirs = "[tui]\nterminal_title = ['thread-id']\n";
        assert_eq!([add(theirs).unwrap(), remove(theirs).unwrap()], [theirs, theirs]);
        let amended = add("").unwrap().replace("\"activity\", \"thread-name\", ", "");
        assert_eq!(remove(&amended).unwrap(), "[tui]\nterminal_title = [\"project-name\"]\n");
    }
}
