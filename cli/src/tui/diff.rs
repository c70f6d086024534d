//! A decision's change, as a unified diff.

use std::time::Duration;

use anstyle::Style;
use similar::{ChangeTag, TextDiff};
use sitrep_proto::v1::Diff;

use crate::output::style::{BAD, BUSY, DIM, GOOD, PLAIN};

/// After this the diff is still right, but may be longer than it need be.
const EFFORT: Duration = Duration::from_millis(300);

pub fn lines(diff: &Diff) -> Vec<(String, Style)> {
    let compared = TextDiff::configure().timeout(EFFORT).diff_lines(&diff.before, &diff.after);
    let mut lines = vec![(diff.file_path.clone(), PLAIN.bold())];
    for hunk in compared.unified_diff().iter_hunks() {
        lines.push((hunk.header().to_string(), BUSY));
        lines.extend(hunk.iter_changes().map(|change| {
            let (sign, style) = match change.tag() {
                ChangeTag::Delete => ('-', BAD),
                ChangeTag::Insert => ('+', GOOD),
                ChangeTag::Equal => (' ', PLAIN),
            };
            (format!("{sign}{}", change.value().trim_end_matches(['\r', '\n'])), style)
        }));
    }
    if lines.len() == 1 {
        lines.push(("Before and after are the same.".to_owned(), DIM));
    }
    lines
}
