//! Puts sitrep's hooks into the harnesses' settings, and takes them out again.
//!
//! A [`Recipe`] lists edits, each a pure function from a file's text to its new text. Only `disk` and `record` write.

mod command;
mod disk;
mod edit;
mod hooks;
mod json;
mod plugin;
mod recipe;
mod record;
mod text;
mod title;

use std::path::{Path, PathBuf};

use sitrep_proto::files::{self, FileError};

pub use self::{
    command::Launcher,
    recipe::{RECIPES, Recipe},
    text::Flaw,
};
use self::{edit::Edits, record::Record};

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{}: {flaw}", path.display())]
    Invalid { path: PathBuf, flaw: Flaw },
    #[error("{} is read-only", .0.display())]
    ReadOnly(PathBuf),
    #[error("cannot tell the home directory; set HOME")]
    NoHome,
    #[error("{} cannot be written in a settings file, because it is not UTF-8", .0.display())]
    NotUnicode(PathBuf),
    #[error("another process has kept {} locked; try again when it has finished", .0.display())]
    Busy(PathBuf),
    #[error("{} was written by a newer sitrep; upgrade this one", .0.display())]
    NewerRecord(PathBuf),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Install,
    Undo,
}

/// A file's text before and after. `None` is no file.
pub struct Change {
    pub before: Option<String>,
    pub after: Option<String>,
}

/// One file of a harness, with the edits that it gets.
pub struct SettingsFile {
    pub path: PathBuf,
    edits: Edits,
}

impl SettingsFile {
    /// What the file would hold if it held only sitrep's part.
    pub fn snippet(&self) -> Result<String, SetupError> {
        self.edits.apply(None).map_err(|flaw| self.invalid(flaw))
    }

    /// What [`Self::change`] would do. `state` is sitrep's state directory.
    pub fn preview(&self, direction: Direction, state: &Path) -> Result<Option<Change>, SetupError> {
        self.plan(direction, &disk::resolve(&self.path)?, &Record::load(state)?)
    }

    /// `None` when the file was already as it should be.
    pub fn change(&self, direction: Direction, state: &Path) -> Result<Option<Change>, SetupError> {
        let _lock = disk::lock(&recipe::home()?)?;
        let (target, mut record) = (disk::resolve(&self.path)?, Record::load(state)?);
        let change = self.plan(direction, &target, &record)?;
        if let Some(Change { before, after }) = &change {
            // The record comes first, so that a crash leaves nothing that an undo does not know of.
            if direction == Direction::Install {
                self.remember(before.as_deref(), &target, &mut record)?;
            }
            disk::put(&target, after.as_deref())?;
        }
        if direction == Direction::Undo {
            record.forget(&target)?;
        }
        Ok(change)
    }

    fn plan(&self, direction: Direction, target: &Path, record: &Record) -> Result<Option<Change>, SetupError> {
        let before = files::read_text_if_present(&self.path)?;
        let after = match direction {
            Direction::Install => self.edits.apply(before.as_deref()).map(Some),
            Direction::Undo => self.edits.restore(before.as_deref(), record.original(target)),
        };
        let after = after.map_err(|flaw| self.invalid(flaw))?;
        if after == before {
            Ok(None)
        } else if disk::is_writable(target) {
            Ok(Some(Change { before, after }))
        } else {
            Err(SetupError::ReadOnly(self.path.clone()))
        }
    }

    fn remember(&self, before: Option<&str>, target: &Path, record: &mut Record) -> Result<(), SetupError> {
        let Some(text) = before else { return record.keep(target, None) };
        // An update leaves the record of the first set-up standing.
        if self.edits.are_in(before).map_err(|flaw| self.invalid(flaw))? {
            return Ok(());
        }
        if self.edits.round_trip(before).map_err(|flaw| self.invalid(flaw))?.as_deref() == before {
            record.forget(target)
        } else {
            record.keep(target, Some(text))
        }
    }

    /// Whether it has any of sitrep's part, and whether it has all of it as it would be written now.
    fn inspect(&self) -> Result<(bool, bool), SetupError> {
        let text = files::read_text_if_present(&self.path)?;
        let wanted = self.edits.apply(text.as_deref()).map_err(|flaw| self.invalid(flaw))?;
        let has_any = self.edits.are_in(text.as_deref()).map_err(|flaw| self.invalid(flaw))?;
        Ok((has_any, text == Some(wanted)))
    }

    fn invalid(&self, flaw: Flaw) -> SetupError {
        SetupError::Invalid { path: self.path.clone(), flaw }
    }
}

#[derive(Debug)]
pub enum HookStatus {
    InPlace,
    /// Some of it is there, and `sitrep setup` would change it.
    Outdated,
    Missing,
    Unreadable(SetupError),
}

/// The id of each installed harness that takes hooks, and how its hooks stand. It writes nothing.
///
/// `sitrep_home` is `SITREP_HOME` made absolute, if it is set.
pub fn status(sitrep_home: Option<&Path>) -> Result<Vec<(&'static str, HookStatus)>, SetupError> {
    let launcher = Launcher::of_this_program(sitrep_home)?;
    let installed = RECIPES.iter().filter(|recipe| recipe.is_installed());
    installed.map(|recipe| Ok((recipe.harness, status_of(&recipe.files(&launcher)?)))).collect()
}

fn status_of(files: &[SettingsFile]) -> HookStatus {
    match files.iter().map(SettingsFile::inspect).collect::<Result<Vec<_>, _>>() {
        Err(error) => HookStatus::Unreadable(error),
        Ok(found) if found.iter().all(|(_, is_current)| *is_current) => HookStatus::InPlace,
        // A recipe's first file holds its hooks.
        Ok(found) if matches!(found.first(), Some((true, _))) => HookStatus::Outdated,
        Ok(_) => HookStatus::Missing,
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::{edit::Edit, json::Dialect, *};

    #[test]
    fn the_status_follows_the_file() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("settings.json");
        let file = |program: &str| {
            let command = Launcher::new(program.as_ref(), None, "/home/a".as_ref()).unwrap().hook_command("claude");
            let list = &[Edit::Hooks { dialect: Dialect::Strict, events: &["Stop"] }];
            SettingsFile { path: path.clone(), edits: Edits { list, command } }
        };
        assert!(matches!(status_of(&[file("/bin/sitrep")]), HookStatus::Missing));
        fs::write(&path, file("/bin/sitrep").snippet().unwrap()).unwrap();
        assert!(matches!(status_of(&[file("/bin/sitrep")]), HookStatus::InPlace));
        assert!(matches!(status_of(&[file("/opt/sitrep")]), HookStatus::Outdated));
        fs::write(&path, "{").unwrap();
        assert!(matches!(status_of(&[file("/bin/sitrep")]), HookStatus::Unreadable(_)));
    }
}
