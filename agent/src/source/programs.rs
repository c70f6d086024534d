//! Finds programs where a user's shell would.

use std::{env, os::unix::fs::PermissionsExt, path::PathBuf};

/// On the PATH, or where installers put programs.
pub fn find(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let directories = env::split_paths(&path).chain(env::home_dir().map(|home| home.join(".local/bin")));
    let can_run = |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    directories.filter(|directory| directory.is_absolute()).map(|directory| directory.join(name)).find(can_run)
}
