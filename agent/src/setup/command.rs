//! The shell line that a harness runs for each event.

use std::{env, fs, path::Path};

use sitrep_proto::files::FileError;

use super::{SetupError, recipe};

const SET_HOME: &str = r#"[ -n "$SITREP_HOME" ] || export SITREP_HOME="#;

/// How a shell finds this program and its files, here or on a machine with another home. Both are quoted words.
pub struct Launcher {
    program: String,
    sitrep_home: Option<String>,
}

impl Launcher {
    pub fn of_this_program(sitrep_home: Option<&Path>) -> Result<Self, SetupError> {
        let program = env::current_exe().map_err(FileError::on("find", Path::new("this program")))?;
        Self::new(&program, sitrep_home, &recipe::home()?)
    }

    pub(super) fn new(program: &Path, sitrep_home: Option<&Path>, home: &Path) -> Result<Self, SetupError> {
        Ok(Self { program: quote(program, home)?, sitrep_home: sitrep_home.map(|it| quote(it, home)).transpose()? })
    }

    /// Any change to this makes Codex ask for trust again, and [`is_ours`] must go on knowing the old shape.
    pub(super) fn hook_command(&self, harness: &str) -> String {
        let set_home = self.sitrep_home.as_ref().map(|home| format!("{SET_HOME}{home}; ")).unwrap_or_default();
        format!("{set_home}{{ {}{}", self.program, ending(harness))
    }
}

/// `sitrep hook` always succeeds, so each `||` is for a missing program. `cat` spares the harness a broken pipe.
fn ending(harness: &str) -> String {
    format!(" hook {harness} || sitrep hook {harness} || cat; }} >/dev/null 2>&1 || true")
}

/// Whether `sitrep setup` wrote this line, for whatever paths.
pub fn is_ours(command: &str) -> bool {
    let call = match command.strip_prefix(SET_HOME) {
        Some(rest) => after_quoted(rest).and_then(|rest| rest.strip_prefix("; ")),
        None => Some(command),
    };
    let rest = call.and_then(|call| after_quoted(call.strip_prefix("{ ")?));
    rest.is_some_and(|rest| rest.split(' ').nth(2).is_some_and(|harness| rest == ending(harness)))
}

fn quote(path: &Path, home: &Path) -> Result<String, SetupError> {
    // The program's own path comes with its symlinks resolved, and the home's may not.
    let real_home = fs::canonicalize(home).unwrap_or_else(|_| home.to_owned());
    let below_home = [home, &real_home].into_iter().filter(|home| home.parent().is_some());
    let (prefix, rest) = match below_home.filter_map(|home| path.strip_prefix(home).ok()).next() {
        Some(rest) => ("$HOME/", rest),
        None => ("", path),
    };
    let rest = rest.to_str().ok_or_else(|| SetupError::NotUnicode(path.to_owned()))?;
    let escaped = rest.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$").replace('`', r"\`");
    Ok(format!("\"{prefix}{escaped}\""))
}

/// What follows the double-quoted word that `text` starts with.
fn after_quoted(text: &str) -> Option<&str> {
    let mut characters = text.strip_prefix('"')?.chars();
    loop {
        match characters.next()? {
            '"' => return Some(characters.as_str()),
            '\\' => characters.next()?,
            _ => continue,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(program: &str, sitrep_home: Option<&str>) -> String {
        Launcher::new(program.as_ref(), sitrep_home.map(Path::new), "/home/a".as_ref()).unwrap().hook_command("codex")
    }

    #[test]
    fn the_line_stays_the_same_so_that_codex_keeps_trusting_it() {
        assert_eq!(
            command("/home/a/bin/sitrep", Some("/home/ab/s")),
            r#"[ -n "$SITREP_HOME" ] || export SITREP_HOME="/home/ab/s"; { "$HOME/bin/sitrep" hook codex || sitrep hook codex || cat; } >/dev/null 2>&1 || true"#
        );
    }

    #[test]
    fn only_the_whole_shape_is_ours() {
        let ours = command("/opt/a \"b\\/sitrep", Some("/home/a/$x"));
        assert!(is_ours(&ours) && is_ours(&command("/bin/sitrep", None)));
        for theirs in ["sitrep hook codex", "echo sitrep", &format!("{ours}; beep"), &format!("beep; {ours}"), ""] {
            assert!(!is_ours(theirs), "{theirs}");
        }
    }
}
