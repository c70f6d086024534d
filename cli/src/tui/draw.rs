//! The screen, as lines of the same text that `ls` prints.

use std::env;

use anstyle::{Effects, Style};
use ratatui::{
    Frame,
    style::{Color, Modifier},
    text::{Line, Span},
};
use sitrep_proto::{
    time,
    v1::{Host, Session},
};
use unicode_width::UnicodeWidthChar;

use super::{App, board::Row, question::Question};
use crate::output::{
    self, hosts, sessions,
    style::{BAD, DIM, PLAIN, Text, WARNING},
};

/// With fewer lines than this, the list has them all unless a preview is asked for.
const ROOM_FOR_DETAILS: usize = 14;
const DETAIL_LINES: usize = 6;

pub fn everything(frame: &mut Frame<'_>, app: &mut App) {
    let area = frame.area();
    let (width, height) = (usize::from(area.width), usize::from(area.height));
    let footer = footer(app, width);
    let room = height.saturating_sub(1 + footer.len());
    let mut body = if app.question.is_some() { question(app, width, room) } else { overview(app, width, room) };
    body.resize(room, Text::default());
    let has_color = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let lines = [header(app)].into_iter().chain(body).chain(footer);
    for (index, (line, place)) in lines.zip(area.rows()).enumerate() {
        // What was true before the hub was lost must not look live.
        let is_stale = app.board.lost_at.is_some() && (1..=room).contains(&index);
        let line = line.cut(width);
        let spans = line
            .parts()
            .map(|(words, style)| Span::styled(words, convert(if is_stale { DIM } else { style }, has_color)));
        frame.render_widget(spans.collect::<Line<'_>>(), place);
    }
}

fn convert(style: Style, has_color: bool) -> ratatui::style::Style {
    let color = style.get_fg_color().filter(|_| has_color).map(|color| match color {
        anstyle::Color::Ansi(color) => Color::Indexed(anstyle::Ansi256Color::from_ansi(color).0),
        anstyle::Color::Ansi256(color) => Color::Indexed(color.0),
        anstyle::Color::Rgb(color) => Color::Rgb(color.0, color.1, color.2),
    });
    let effects =
        [(Effects::BOLD, Modifier::BOLD), (Effects::DIMMED, Modifier::DIM), (Effects::INVERT, Modifier::REVERSED)];
    let modifiers = effects.into_iter().filter(|(effect, _)| style.get_effects().contains(*effect));
    ratatui::style::Style::new().fg(color.unwrap_or(Color::Reset)).add_modifier(modifiers.map(|(_, it)| it).collect())
}

/// `text` in lines of at most `width` cells, broken at spaces if it `is_prose`.
fn wrap(text: &str, style: Style, width: usize, is_prose: bool) -> Vec<Text> {
    let mut lines = Vec::new();
    for line in text.replace('\t', "    ").lines() {
        let mut rest = line;
        loop {
            let mut used = 0;
            let overflows = |(_, character): &(usize, char)| {
                used += character.width().unwrap_or(0);
                used > width
            };
            let Some((end @ 1.., _)) = rest.char_indices().find(overflows) else { break };
            let end = rest[..end].rfind(' ').filter(|_| is_prose).map_or(end, |space| space + 1);
            lines.push(Text::styled(&rest[..end], style));
            rest = &rest[end..];
        }
        lines.push(Text::styled(rest, style));
    }
    lines
}

fn header(app: &App) -> Text {
    if let Some(lost_at) = app.board.lost_at {
        let age = time::brief(time::millis(lost_at.elapsed()));
        return Text::styled(
            &format!(" Lost the hub {age} ago: this is out of date. Reconnecting… "),
            BAD.bold().invert(),
        );
    } else if !app.board.has_synced {
        return Text::plain("Reading the fleet…");
    }
    let fleet = &app.board.fleet;
    let count = |is_counted: fn(&Session) -> bool| fleet.sessions.values().filter(|it| is_counted(it)).count();
    let needy = count(|session| session.attention);
    let online = fleet.hosts.values().filter(|host| host.status().is_reachable()).count();
    let parts = [
        Text::styled("sitrep", PLAIN.bold()),
        Text::styled(
            &format!("{needy} need{} you", if needy == 1 { "s" } else { "" }),
            if needy > 0 { WARNING.bold() } else { PLAIN },
        ),
        Text::plain(&output::count(fleet.sessions.len(), "session")),
        Text::plain(&format!("{online} of {} online", output::count(fleet.hosts.len(), "host"))),
    ];
    Text::joined(parts, " · ")
}

/// A message if there is one, and then the keys that fit.
fn footer(app: &App, width: usize) -> Vec<Text> {
    let mut keys = match &app.question {
        Some(question) => {
            let mut keys = vec![("esc", "back"), ("enter", "send")];
            keys.extend(question.words.is_none().then_some(("↑↓ 1-9", "choose")));
            keys.extend(
                question
                    .takes_either()
                    .then_some(("tab", if question.words.is_some() { "options" } else { "own words" })),
            );
            keys
        }
        None if app.is_typing_filter => vec![("enter", "keep"), ("esc", "clear")],
        None => vec![
            ("q", "quit"),
            ("a", "answer"),
            ("enter", "attach"),
            ("p", "preview"),
            ("x", "ack"),
            ("/", "filter"),
            ("↑↓", "move"),
        ],
    };
    let line = |keys: &[(&str, &str)]| {
        Text::joined(
            keys.iter().map(|(key, does)| Text::styled(key, PLAIN.bold()).then(Text::styled(&format!(" {does}"), DIM))),
            "  ",
        )
    };
    while keys.len() > 1 && line(&keys).width() > width {
        keys.pop();
    }
    let mut lines: Vec<_> = app.message.iter().flat_map(|message| wrap_message(message, width)).collect();
    if app.question.is_none() && (app.is_typing_filter || !app.filter.is_empty()) {
        let end =
            if app.is_typing_filter { Text::styled(" ", PLAIN.invert()) } else { Text::styled("  esc clears", DIM) };
        lines.push(Text::styled("filter: ", WARNING).and(&app.filter).then(end));
    }
    lines.push(line(&keys));
    lines
}

fn wrap_message(message: &Text, width: usize) -> Vec<Text> {
    message.parts().flat_map(|(words, style)| wrap(words, style, width, true)).take(3).collect()
}

fn rule(title: Text, width: usize) -> Text {
    let line = Text::styled("── ", DIM).then(title).and(" ");
    let rest = "─".repeat(width.saturating_sub(line.width()));
    line.then(Text::styled(&rest, DIM))
}

fn title(session: &Session) -> Text {
    Text::joined(
        [sessions::id(session), Text::plain(&session.alias), sessions::state(session.state(), session.liveness())],
        " ",
    )
}

fn overview(app: &mut App, width: usize, room: usize) -> Vec<Text> {
    let below = match app.session() {
        Some(session) if app.preview.is_some() => preview(app, session, width, room * 3 / 5),
        Some(session) if room >= ROOM_FOR_DETAILS => details(session, width),
        _ => Vec::new(),
    };
    let room = room.saturating_sub(below.len());
    let mut lines = if app.board.has_synced { list(app, width, room) } else { Vec::new() };
    lines.resize(room, Text::default());
    lines.extend(below);
    lines
}

fn list(app: &mut App, width: usize, room: usize) -> Vec<Text> {
    let has_headings = room > 4;
    let (page, cursor, rows) = (room - usize::from(has_headings), app.cursor.unwrap_or(0), &app.board.rows);
    // The row above the cursor stays in view, since it may be its heading, and so do hosts after the last session.
    let is_last = app.cursor.is_some() && rows.iter().skip(cursor + 1).all(|row| row.session().is_none());
    let is_first = rows.iter().take(cursor).all(|row| row.session().is_none());
    let wanted = if is_first {
        0
    } else if is_last {
        rows.len()
    } else {
        app.first_row
    };
    let first = wanted
        .min(rows.len().saturating_sub(page))
        .min(cursor.saturating_sub(1))
        .max((cursor + 1).saturating_sub(page));
    (app.first_row, app.page) = (first, page);
    let visible = rows.iter().enumerate().skip(first).take(page);
    let shown: Vec<_> = visible.clone().filter_map(|(_, row)| row.session()).map(|it| Session::clone(it)).collect();
    let mut table = sessions::table(&shown, app.now_ms(), Some(width.saturating_sub(2))).into_iter();
    let headings =
        table.next().map(|line| if shown.is_empty() { Text::default() } else { Text::plain("  ").then(line) });
    let lines = visible.map(|(index, row)| match row {
        Row::Queue(0) if !app.filter.is_empty() && app.cursor.is_none() => Text::styled("No session matches.", DIM),
        Row::Queue(0) if !app.filter.is_empty() => Text::styled("Nothing that matches needs you.", DIM),
        Row::Queue(0) if app.board.fleet.hosts.is_empty() => {
            Text::plain("No hosts yet. Run `sitrep agent`, or add a VM with `sitrep token`.")
        }
        Row::Queue(0) => Text::styled("Nothing needs you.", DIM),
        Row::Queue(length) => Text::styled(&format!("Needs you ({length})"), WARNING.bold()),
        Row::Host(host) => host_heading(host, app.now_ms()),
        Row::Session(_) if app.cursor == Some(index) => {
            let line = table.next().unwrap_or_default();
            let words: String = line.parts().map(|(words, _)| words).collect();
            Text::styled(&format!("> {words}{}", " ".repeat(width.saturating_sub(line.width() + 2))), PLAIN.invert())
        }
        Row::Session(_) => Text::plain("  ").then(table.next().unwrap_or_default()),
        Row::Gap => Text::default(),
    });
    headings.filter(|_| has_headings).into_iter().chain(lines).collect()
}

fn host_heading(host: &Host, now_ms: u64) -> Text {
    let standing = hosts::warning(host, now_ms).unwrap_or_else(|| hosts::name(host).and(" ").then(hosts::status(host)));
    Text::joined([standing, hosts::labels(&host.labels)], " · ")
}

fn details(session: &Session, width: usize) -> Vec<Text> {
    let mut lines = vec![rule(title(session), width)];
    match &session.prompt {
        Some(prompt) => {
            let mut asked = wrap(&prompt.text, PLAIN, width, true);
            asked.retain(|line| line.width() > 0);
            let options =
                prompt.options.iter().zip(1..).map(|(option, number)| Text::plain(&format!("{number}. {option}")));
            lines.extend(asked.into_iter().take(DETAIL_LINES - 2));
            lines.push(Text::joined([Text::styled("a to answer", WARNING)].into_iter().chain(options), " · "));
        }
        None => {
            let progress = session.progress.as_ref().map(|it| format!("{}/{} {}", it.current, it.total, it.label));
            lines.extend(output::fields([
                ("task", Text::plain(&session.task)),
                ("summary", Text::plain(&session.summary)),
                ("progress", Text::plain(&progress.unwrap_or_default())),
                ("next", Text::plain(&session.next_action)),
                ("evidence", sessions::evidence(session)),
                ("directory", Text::joined([Text::plain(&session.cwd), Text::styled(&session.branch, DIM)], " @")),
            ]));
        }
    }
    lines.resize(DETAIL_LINES, Text::default());
    lines
}

fn preview(app: &App, session: &Session, width: usize, room: usize) -> Vec<Text> {
    let fetched = app.preview.as_ref().and_then(|preview| preview.fetched.as_ref()).filter(|(id, _)| *id == session.id);
    let screen = match fetched.map(|(_, screen)| screen) {
        None => vec![Text::styled("Reading its screen…", DIM)],
        Some(Err(why)) => wrap(why, WARNING, width, true),
        Some(Ok(screen)) if screen.trim().is_empty() => {
            vec![Text::styled("It has no screen or transcript to show.", DIM)]
        }
        Some(Ok(screen)) => {
            // Harnesses pad their screens, and here room is short.
            let mut lines: Vec<_> = screen.trim_end().lines().map(str::trim_end).collect();
            lines.dedup_by(|line, above| line.is_empty() && above.is_empty());
            lines.iter().skip((lines.len() + 1).saturating_sub(room)).map(|line| Text::plain(line)).collect()
        }
    };
    let mut lines: Vec<_> = [rule(title(session), width)].into_iter().chain(screen).collect();
    lines.resize(room, Text::default());
    lines
}

fn question(app: &mut App, width: usize, room: usize) -> Vec<Text> {
    let is_still_asked = app.is_still_asked();
    let Some(question) = &mut app.question else { return Vec::new() };
    let controls = controls(question, is_still_asked, width, (room / 2).max(1));
    let mut asked = wrap(&question.prompt.text, PLAIN, width, true);
    match &question.diff {
        None => asked.push(Text::styled("Reading the change…", DIM)),
        Some(diff) if diff.is_empty() => {}
        Some(diff) => {
            asked.push(Text::default());
            asked.extend(diff.iter().flat_map(|(line, style)| wrap(line, *style, width, false)));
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
