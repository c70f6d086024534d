//! A prompt that is being answered.

use super::lines::{rule, title, wrap, wrap_message};
use crate::{
    output::style::{DIM, PLAIN, Text, WARNING},
    tui::{App, question::Question},
};

pub fn question(app: &mut App, width: usize, room: usize) -> Vec<Text> {
    let is_still_asked = app.is_still_asked();
    let Some(question) = &mut app.question else { return Vec::new() };
    let controls = controls(question, is_still_asked, width, (room / 2).max(1));
    let mut asked = wrap(&question.prompt.text, PLAIN, width, true);
    match &question.diff {
        None => asked.push(Text::styled("Reading the change…", DIM)),
        Some(diff) if diff.is_empty() => {}
        Some(diff) => {
            asked.push(Text::default());
            for (line, style) in diff.iter().flat_map(Text::parts) {
                // Marked, so that the rest of a long line is never read as a line of its own.
                let mut pieces = wrap(line, style, width.saturating_sub(2), false).into_iter();
                asked.extend(pieces.next().into_iter().chain(pieces.map(|rest| Text::styled("↳ ", DIM).then(rest))));
            }
        }
    }
    let (page, length) = (room.saturating_sub(controls.len() + 2), asked.len());
    (question.scroll, app.page) = (question.scroll.min(length.saturating_sub(page)), page);
    let extent = format!("lines {}-{} of {length}; pgup and pgdn scroll", question.scroll + 1, question.scroll + page);
    let title = Text::joined([title(&question.session), Text::plain(&question.session.task)], " · ");
    let mut lines = vec![rule(title, width)];
    lines.extend(asked.into_iter().skip(question.scroll).take(page));
    lines.push(if length > page { rule(Text::styled(&extent, WARNING), width) } else { Text::default() });
    lines.extend(controls);
    lines.split_off(lines.len().saturating_sub(room))
}

/// The options or the user's words in at most `room` lines, and any refusal.
fn controls(question: &Question, is_still_asked: bool, width: usize, room: usize) -> Vec<Text> {
    if question.is_sending {
        return vec![Text::plain("Sending…")];
    } else if !is_still_asked {
        return wrap(
            "This is no longer being asked, so it cannot be answered. Esc goes back.",
            WARNING.bold(),
            width,
            true,
        );
    }
    let (mut lines, mut end_of_chosen) = (Vec::new(), 0);
    if let Some(words) = &question.words {
        lines = wrap(&format!("> {words}_"), PLAIN.bold(), width, false);
        end_of_chosen = lines.len();
    } else {
        for (index, option) in question.options().into_iter().enumerate() {
            let is_chosen = question.chosen == Some(index);
            let (mark, style) = if is_chosen { ('>', PLAIN.invert()) } else { (' ', PLAIN) };
            lines.extend(wrap(&format!("{mark} {}. {option}", index + 1), style, width, true));
            end_of_chosen = if is_chosen { lines.len() } else { end_of_chosen };
        }
    }
    let refusal = question.refusal.iter().flat_map(|refusal| wrap_message(refusal, width));
    lines.into_iter().skip(end_of_chosen.saturating_sub(room)).take(room).chain(refusal).collect()
}
