#[derive(clap::Args)]
pub struct Args {}

/// Returns whether this process was called as `sitrep statusline`.
pub fn run_if_called() -> bool {
    false
}
