//! `answer`. The pointer is moved and seen to rest on the chosen option of the same dialog before Enter is pressed.

use std::time::Duration;

use sitrep_proto::v1::{Answer, OrderResult};
use tokio::time::sleep;

use super::{
    Controller, done,
    keyboard::Keyboard,
    poll,
    typing::{REDRAW, as_typed},
};
use crate::{
    clock,
    evidence::Moment,
    harness::Controls,
    local::Refused,
    mask,
    screen::{Dialog, list_options, option_named},
};

/// Harnesses ignore keys in a dialog's first moments, in case they were meant for something else.
const GRACE: Moment = 1000;

const MOVING_ON: Duration = Duration::from_secs(4);

#[derive(Debug, PartialEq)]
enum Choice {
    Deny,
    Option(usize),
    OwnWords(usize, String),
}

fn changed() -> Refused {
    Refused::new("prompt_changed", "that prompt has changed or gone, so no answer was given; look again")
}

fn choose(dialog: &Dialog, controls: &Controls, answer: &Answer) -> Result<Choice, Refused> {
    let refuse = |why: &str| {
        let way_out = if dialog.options.is_empty() {
            "use deny, or `sitrep attach`".to_owned()
        } else {
            list_options(&dialog.options)
        };
        Refused::new("bad_choice", format!("{why}; {way_out}"))
    };
    let is_for_words = |option: &String| controls.own_words.as_ref().is_some_and(|it| it.is_match(option));
    let for_words = dialog.options.iter().position(is_for_words).filter(|_| dialog.kind == "question");
    let word = answer.choice.trim().to_lowercase();
    match (word.as_str(), option_named(&dialog.options, &word)) {
        _ if answer.is_text => {}
        ("allow", None) if dialog.kind == "question" => return Err(refuse("this is a question, not a permission")),
        ("allow", _) if dialog.kind != "question" => {
            return dialog.once.map(Choice::Option).ok_or_else(|| refuse("no option here allows it just once"));
        }
        ("deny", None) => return Ok(Choice::Deny),
        (_, Some(index)) if Some(index) == for_words && controls.before_own_words.is_empty() => {
            return Err(refuse("that option takes your own words, so give those instead"));
        }
        (_, Some(index)) => return Ok(Choice::Option(index)),
        _ if word.parse::<u64>().is_ok() => return Err(refuse("there is no option with that number")),
        _ => {}
    }
    let index = for_words.ok_or_else(|| refuse("that is not an option, and this prompt takes no other words"))?;
    Ok(Choice::OwnWords(index, as_typed(&answer.choice)?))
}

impl Keyboard {
    async fn dialog(&self) -> Result<Option<Dialog>, Refused> {
        Ok(self.harness.read_dialog(&self.screen().await?))
    }

    async fn same_dialog(&self, digest: &str) -> Result<Dialog, Refused> {
        self.dialog().await?.filter(|dialog| dialog.digest() == digest).ok_or_else(changed)
    }

    async fn point_at(&self, index: usize, digest: &str) -> Result<(), Refused> {
        let mut dialog = self.same_dialog(digest).await?;
        for _ in 0..dialog.options.len() {
            let Some(selected) = dialog.selected.filter(|selected| *selected != index) else { break };
            self.press(if selected < index { "Down" } else { "Up" }).await?;
            let moved = poll(REDRAW, async || {
                Ok(Some(self.same_dialog(digest).await?).filter(|it| it.selected != Some(selected)))
            });
            let Some(moved) = moved.await? else { break };
            dialog = moved;
        }
        let stuck = || Refused::new("unresponsive", "its pointer would not go to that option, so no answer was given");
        if dialog.selected == Some(index) { Ok(()) } else { Err(stuck()) }
    }

    async fn give(&self, choice: &Choice, digest: &str) -> Result<(), Refused> {
        let controls = &self.harness.controls;
        match choice {
            Choice::Deny => return self.press_each(&controls.deny).await,
            Choice::Option(index) => self.point_at(*index, digest).await?,
            Choice::OwnWords(index, words) => {
                self.point_at(*index, digest).await?;
                if !controls.before_own_words.is_empty() {
                    self.press_each(&controls.before_own_words).await?;
                }
                let before = self.screen().await?;
                self.paste(words).await?;
                let pasted = self.await_paste(&before).await?;
                self.harness.read_dialog(&pasted).filter(|dialog| dialog.kind == "question").ok_or_else(changed)?;
            }
        }
        self.press("Enter").await
    }
}

impl Controller<'_> {
    /// `None` if the answer is to no open decision. It needs no consent, since the session asked and no key is sent.
    pub(super) async fn answer_decision(&self, id: &str, answer: &Answer) -> Option<Result<OrderResult, Refused>> {
        let (subject, answer) = (self.target(id).await.ok()?.subject, answer.clone());
        Some(self.desk.ask(move |observer| observer.settle_decision(&subject, &answer)).await?.map(done))
    }

    pub(super) async fn answer(&self, id: &str, answer: &Answer) -> Result<OrderResult, Refused> {
        let target = self.target(id).await?;
        if answer.prompt_id.is_empty() {
            let message =
                "no prompt of its is showing that sitrep can read; `sitrep send` gives text to a session between turns";
            return Err(Refused::new("no_prompt", message));
        }
        let shown = target.dialog.clone().filter(|shown| shown.id == answer.prompt_id).ok_or_else(changed)?;
        let keyboard = Keyboard::of(&target).await?;
        sleep(Duration::from_millis((shown.since + GRACE).saturating_sub(clock::now()))).await;
        let dialog = keyboard.same_dialog(&shown.digest).await?;
        let choice = choose(&dialog, &keyboard.harness.controls, answer)?;
        keyboard.give(&choice, &shown.digest).await?;
        let has_closed = async || {
            // An answer may be to quit.
            let dialog = keyboard.dialog().await.ok().flatten();
            Ok(dialog.is_none_or(|dialog| dialog.digest() != shown.digest).then_some(()))
        };
        let (closed, process) = (poll(REDRAW, has_closed).await?, keyboard.process);
        self.desk.ask(move |observer| observer.spend_dialog(process)).await;
        closed
            .ok_or(Refused::new("unconfirmed", "the answer was given, but the same prompt is showing; look again"))?;
        // Whoever looks next must not take the wait that has just ended for a new one.
        let has_moved_on = async || {
            let session = self.target(id).await.map(|target| target.session).unwrap_or_default();
            Ok((!session.has_unread_dialog()).then_some(()))
        };
        poll(MOVING_ON, has_moved_on).await?;
        Ok(done(match choice {
            Choice::Deny => "denied".to_owned(),
            Choice::Option(index) if Some(index) == dialog.once => "allowed once".to_owned(),
            Choice::Option(index) => format!("chose {:?}", mask::for_sending(&dialog.options[index])),
            Choice::OwnWords(..) => "answered in words".to_owned(),
        }))
    }
}
