//! What each harness gets, and where.

use std::{
    env,
    path::{self, PathBuf},
};

use sitrep_proto::files::FileError;

use super::{
    Launcher, SettingsFile, SetupError,
    edit::{Edit, Edits},
    json::Dialect,
};

pub struct Recipe {
    /// Its id, which is also the name of its program.
    pub harness: &'static str,
    /// What its user must know once the hooks are in.
    pub next_step: &'static str,
    /// The variable that moves its settings, and what that stands for, relative to the home, when it is unset.
    base: (&'static str, &'static str),
    /// Its settings directory, relative to the base.
    directory: &'static str,
    /// The file with the hooks comes first.
    files: &'static [(&'static str, &'static [Edit])],
}

const CLAUDE_EVENTS: &[&str] = &[
    "SessionStart",
    "SessionEnd",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PermissionRequest",
    "Notification",
    "Stop",
    "StopFailure",
];
const CODEX_EVENTS: &[&str] = &[
    "SessionStart",
    "SessionEnd",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PermissionRequest",
    "Stop",
    "Interrupt",
];
const GEMINI_EVENTS: &[&str] =
    &["SessionStart", "SessionEnd", "BeforeAgent", "AfterAgent", "BeforeTool", "AfterTool", "Notification"];

pub const RECIPES: &[Recipe] = &[
    Recipe {
        harness: "claude",
        next_step: "Running sessions pick the hooks up by themselves.",
        base: ("CLAUDE_CONFIG_DIR", ".claude"),
        directory: "",
        files: &[("settings.json", &[Edit::Hooks { dialect: Dialect::Strict, events: CLAUDE_EVENTS }])],
    },
    Recipe {
        harness: "codex",
        next_step: "Restart running sessions. Codex runs new or changed hooks only once you trust them, \
                    and asks at its next start (\"Hooks need review\").",
        base: ("CODEX_HOME", ".codex"),
        directory: "",
        files: &[
            ("hooks.json", &[Edit::Hooks { dialect: Dialect::Strict, events: CODEX_EVENTS }]),
            ("config.toml", &[Edit::ThreadIdInTitle]),
        ],
    },
    Recipe {
        harness: "gemini",
        next_step: "Restart running sessions.",
        base: ("GEMINI_CLI_HOME", ""),
        directory: ".gemini",
        files: &[("settings.json", &[Edit::Hooks { dialect: Dialect::WithComments, events: GEMINI_EVENTS }])],
    },
    Recipe {
        harness: "pi",
        next_step: "Type /reload in running sessions, or restart them.",
        base: ("PI_CODING_AGENT_DIR", ".pi/agent"),
        directory: "",
        files: &[("extensions/sitrep.js", &[Edit::Plugin { source: include_str!("../../hooks/pi.js") }])],
    },
    Recipe {
        harness: "opencode",
        next_step: "Restart running sessions.",
        base: ("XDG_CONFIG_HOME", ".config"),
        directory: "opencode",
        files: &[("plugins/sitrep.js", &[Edit::Plugin { source: include_str!("../../hooks/opencode.js") }])],
    },
];

pub(super) fn home() -> Result<PathBuf, SetupError> {
    env::home_dir().filter(|home| home.is_absolute()).ok_or(SetupError::NoHome)
}

impl Recipe {
    pub fn is_installed(&self) -> bool {
        let path = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&path).any(|directory| directory.join(self.harness).is_file())
            || self.settings_directory().is_ok_and(|directory| directory.is_dir())
    }

    pub fn files(&self, launcher: &Launcher) -> Result<Vec<SettingsFile>, SetupError> {
        let (directory, command) = (self.settings_directory()?, launcher.hook_command(self.harness));
        let file = |&(name, list): &(&str, _)| SettingsFile {
            path: directory.join(name),
            edits: Edits { list, command: command.clone() },
        };
        Ok(self.files.iter().map(file).collect())
    }

    fn settings_directory(&self) -> Result<PathBuf, SetupError> {
        let (variable, default) = self.base;
        let base = match env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from) {
            None => home()?.join(default),
            Some(chosen) => match chosen.strip_prefix("~") {
                Ok(below_home) => home()?.join(below_home),
                Err(_) => path::absolute(&chosen).map_err(FileError::on("find", &chosen))?,
            },
        };
        Ok(base.join(self.directory))
    }
}
