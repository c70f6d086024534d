//! Reads what a dialog asks, and its options.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Deserialize;
use sitrep_proto::{certificate::fingerprint, text};

use super::{layout::plain, pattern::Pattern};

/// Of a dialog that has no pointer and no known top.
const FALLBACK_LINES: usize = 12;
const MOST_LINES: usize = 200;
/// The plain yes, which grants nothing beyond this one time.
const ONCE: &str = r"(?i)^(?:yes|yes, proceed|(?:yes, )?allow(?: once)?)(?: \(\w+\))?$";

static COUNTDOWN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\(\d+s\)").ok());

/// How a harness draws its dialogs. Each pattern is tried against one line.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DialogRules {
    /// The selected option, with its pointer.
    pointer: Option<Pattern>,
    /// A dialog starts below the nearest such line above its options.
    below: Option<Pattern>,
    /// And there, at the first such line if there is one.
    begins: Option<Pattern>,
    /// With such a line, even a plain yes changes a mode.
    changes_mode: Option<Pattern>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dialog {
    pub kind: String,
    pub text: String,
    pub options: Vec<String>,
    pub selected: Option<usize>,
    /// The option that allows it once, if there is one.
    pub once: Option<usize>,
}

impl Dialog {
    /// The same for the same words, however they wrap and wherever the pointer is.
    pub fn digest(&self) -> String {
        let mut words = format!("{}{}", self.text, self.options.join("|"));
        if let Some(countdown) = &*COUNTDOWN {
            words = countdown.replace_all(&words, "").into_owned();
        }
        words.retain(|character| !character.is_whitespace());
        text::hex(&fingerprint(words.as_bytes())[..8])
    }
}

struct Menu {
    first_row: usize,
    /// Each option's lines.
    options: Vec<Vec<String>>,
    selected: usize,
}

impl DialogRules {
    /// Call it only for a screen that is known to show a dialog, of this `kind`.
    pub fn read(&self, kind: &str, capture: &str) -> Dialog {
        let all: Vec<String> = capture.trim_end().lines().map(plain).collect();
        let framed = &all[all.len().saturating_sub(MOST_LINES)..];
        let lines: Vec<String> = framed.iter().map(|line| unframe(line)).collect();
        let is = |pattern: &Option<Pattern>, line: &str| pattern.as_ref().is_some_and(|it| it.is_match(line));
        let menu = lines.iter().rposition(|line| is(&self.pointer, line)).and_then(|row| menu_at(&lines, row));
        let end = menu.as_ref().map_or(lines.len(), |menu| menu.first_row);
        let start = match framed[..end].iter().rposition(|line| is(&self.below, line)) {
            Some(row) => row + 1,
            None if menu.is_some() => 0,
            None => end.saturating_sub(FALLBACK_LINES),
        };
        let start = (start..end).find(|row| is(&self.begins, &lines[*row])).unwrap_or(start);
        let mut text = paragraphs(&lines[start..end]);
        let selected = menu.as_ref().map(|menu| menu.selected);
        let mut options = Vec::new();
        for option in menu.into_iter().flat_map(|menu| menu.options) {
            // A description stands in a second column or, under a question, on the lines below.
            let whole = option.join(if kind == "question" && !option[0].contains("  ") { "  " } else { " " });
            let (label, description) = whole.split_once("  ").unwrap_or((&whole, ""));
            if !description.is_empty() {
                text += &format!("\n{label}: {}", description.split_whitespace().collect::<Vec<_>>().join(" "));
            }
            options.push(label.to_owned());
        }
        let may_allow = kind != "question" && !text.lines().any(|line| is(&self.changes_mode, line));
        let once = Regex::new(ONCE)
            .ok()
            .filter(|_| may_allow)
            .and_then(|once| options.iter().position(|it| once.is_match(it)));
        Dialog { kind: kind.to_owned(), text, options, selected, once }
    }
}

/// Blanks the sides of a box that starts in the margin.
fn unframe(line: &str) -> String {
    let is_frame = |character: char| matches!(character, '│' | '┃' | ' ');
    if !line.starts_with('│') && !line.starts_with("  ┃") {
        return line.to_owned();
    }
    let inside = line.trim_start_matches(is_frame);
    let indent = line.chars().count() - inside.chars().count();
    format!("{}{}", " ".repeat(indent), inside.trim_end_matches(is_frame)).trim_end().to_owned()
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// Without rules, blank lines or the common indent.
fn paragraphs(lines: &[String]) -> String {
    let has_words = |line: &&String| line.chars().any(|it| it != ' ' && !('─'..='▟').contains(&it));
    let margin = lines.iter().filter(has_words).map(|line| indent_of(line)).min().unwrap_or(0);
    lines.iter().filter(has_words).map(|line| &line[margin..]).collect::<Vec<_>>().join("\n")
}

fn numbered(words: &str) -> Option<(usize, &str)> {
    let (number, rest) = words.split_once(". ")?;
    Some((number.parse().ok()?, rest.trim_start()))
}

/// The options around the one that has the pointer. They all start in its column.
fn menu_at(lines: &[String], pointer_row: usize) -> Option<Menu> {
    let mut after_pointer = lines[pointer_row].trim_start_matches(' ').chars();
    after_pointer.next();
    let column = indent_of(&lines[pointer_row]) + 1 + indent_of(after_pointer.as_str());
    let words = |row: usize| if row == pointer_row { after_pointer.as_str().trim() } else { lines[row].trim() };
    let indent = |row: usize| if row == pointer_row { column } else { indent_of(&lines[row]) };
    let number = |row: usize| numbered(words(row)).filter(|_| indent(row) == column).map(|(number, _)| number);
    let is_numbered = number(pointer_row).is_some();
    let is_in_menu =
        |row: usize| indent(row) > column || (indent(row) == column && number(row).is_some() == is_numbered);
    let top = (0..=pointer_row).rev().take_while(|row| is_in_menu(*row)).last()?;
    // A list that has scrolled would give its options the wrong numbers.
    let is_first = |row: &usize| if is_numbered { number(*row) == Some(1) } else { indent(*row) == column };
    let first_row =
        if is_numbered { (top..=pointer_row).rfind(is_first)? } else { (top..=pointer_row).find(is_first)? };
    let mut menu = Menu { first_row, options: Vec::new(), selected: 0 };
    for row in (first_row..lines.len()).take_while(|row| is_in_menu(*row)) {
        if row == pointer_row {
            menu.selected = menu.options.len();
        }
        match (indent(row) == column, numbered(words(row)).filter(|_| is_numbered)) {
            (true, Some((number, _))) if number != menu.options.len() + 1 => return None,
            (true, label) => menu.options.push(vec![label.map_or(words(row), |(_, label)| label).to_owned()]),
            (false, _) => menu.options.last_mut()?.push(words(row).to_owned()),
        }
    }
    Some(menu)
}
