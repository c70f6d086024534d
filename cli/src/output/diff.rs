//! How a proposed change is shown.

use std::time::Duration;

use similar::TextDiff;
use sitrep_proto::v1::Diff;

use super::style::{BAD, DIM, GOOD, PLAIN, Text};

/// After this the diff is coarser, but still right.
const EFFORT: Duration = Duration::from_millis(500);

pub fn lines(diff: &Diff) -> Vec<Text> {
    let compared = TextDiff::configure().timeout(EFFORT).diff_lines(&diff.before, &diff.after);
    let unified = compared.unified_diff().missing_newline_hint(false).to_string().replace('\t', "    ");
    let changes = unified.lines().map(|line| match line.chars().next() {
        Some('+') => Text::styled(line, GOOD),
        Some('-') => Text::styled(line, BAD),
        Some('@') => Text::styled(line, DIM),
        _ => Text::plain(line),
    });
    [Text::styled(&diff.file_path, PLAIN.bold())].into_iter().chain(changes).collect()
}
