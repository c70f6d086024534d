//! How a proposed change is shown.

use std::time::Duration;

use similar::TextDiff;
use sitrep_proto::v1::Diff;

use super::style::{BAD, DIM, GOOD, PLAIN, Text};

/// After this the diff is coarser, but still right.
const EFFORT: Duration = Duration::from_millis(500);

pub fn lines(diff: &Diff) -> Vec<Text> {
    let compared = TextDiff::configure().timeout(EFFORT).diff_lines(&diff.before, &diff.after);
    let unified = compared.unified_diff().missing_newline_hint(false).to_string();
    [Text::styled(&diff.file_path, PLAIN.bold())].into_iter().chain(unified.lines().map(line)).collect()
}

/// One line of a unified diff.
pub fn line(line: &str) -> Text {
    let style = match line.chars().next() {
        Some('+') => GOOD,
        Some('-') => BAD,
        Some('@') => DIM,
        _ => PLAIN,
    };
    // `Text` would fold a run of tabs into one space.
    Text::styled(&line.replace('\t', "    "), style)
}
