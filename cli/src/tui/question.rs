//! One prompt that is being answered. It keeps the prompt that it opened with, so an answer is to what was read.

use std::rc::Rc;

use ratatui::crossterm::event::KeyCode;
use sitrep_proto::v1::{ActRequest, Answer, Prompt, Session, action::Kind};

use crate::output::style::Text;

pub struct Question {
    pub session: Rc<Session>,
    pub prompt: Prompt,
    /// `None` until it has been fetched. Empty for a prompt that has none.
    pub diff: Option<Vec<Text>>,
    /// Nothing is chosen at first, so that a stray Enter allows nothing.
    pub chosen: Option<usize>,
    /// Set while the answer is the user's own words.
    pub words: Option<String>,
    pub scroll: usize,
    pub is_sending: bool,
    pub refusal: Option<Text>,
}

impl Question {
    pub fn of(session: Rc<Session>) -> Option<Self> {
        let prompt = session.prompt.clone()?;
        let is_open_ended = prompt.kind == "text" || (prompt.kind == "question" && prompt.options.is_empty());
        Some(Self {
            diff: (prompt.kind != "diff").then(Vec::new),
            words: is_open_ended.then(String::new),
            session,
            prompt,
            chosen: None,
            scroll: 0,
            is_sending: false,
            refusal: None,
        })
    }

    pub fn is_asked_by(&self, session: &Session) -> bool {
        session.prompt.as_ref().is_some_and(|prompt| prompt.id == self.prompt.id)
    }

    pub fn options(&self) -> Vec<&str> {
        match &self.prompt.options[..] {
            // A dialog whose options could not be read can still be dismissed.
            [] => vec!["deny"],
            options => options.iter().map(String::as_str).collect(),
        }
    }

    /// Whether it takes the user's own words as well as its options.
    pub fn takes_either(&self) -> bool {
        self.prompt.kind == "question" && !self.prompt.options.is_empty()
    }

    /// The request to send, once a key completes the answer.
    pub fn take(&mut self, key: KeyCode, page: usize) -> Option<ActRequest> {
        let (last, takes_either) = (self.options().len() - 1, self.takes_either());
        match (key, &mut self.words) {
            (KeyCode::Enter, _) => return self.request(),
            (KeyCode::PageDown, _) | (KeyCode::Char(' '), None) => self.scroll += page,
            (KeyCode::PageUp, _) => self.scroll = self.scroll.saturating_sub(page),
            (KeyCode::Tab, words) if takes_either => *words = words.is_none().then(String::new),
            (KeyCode::Char(typed), Some(words)) => words.push(typed),
            (KeyCode::Backspace, Some(words)) => drop(words.pop()),
            (KeyCode::Down | KeyCode::Char('j'), None) => {
                self.chosen = Some(self.chosen.map_or(0, |it| last.min(it + 1)))
            }
            (KeyCode::Up | KeyCode::Char('k'), None) => {
                self.chosen = Some(self.chosen.map_or(last, |it| it.saturating_sub(1)))
            }
            (KeyCode::Char(digit @ '1'..='9'), None) => {
                self.chosen = Some(digit as usize - '1' as usize).filter(|index| *index <= last);
            }
            _ => {}
        }
        None
    }

    fn request(&self) -> Option<ActRequest> {
        // A change that is still on its way has not been read.
        self.diff.as_ref()?;
        let choice = match &self.words {
            Some(words) => Some(words.clone()).filter(|words| !words.trim().is_empty())?,
            None if self.prompt.options.is_empty() => (*self.options().get(self.chosen?)?).to_owned(),
            None => (self.chosen? + 1).to_string(),
        };
        let answer = Answer { prompt_id: self.prompt.id.clone(), choice, is_text: self.words.is_some() };
        Some(ActRequest::on_session(&self.session.id, Kind::Answer(answer)))
    }
}
