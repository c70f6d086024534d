/// Returns the exit code if this process was called as `sitrep mcp`.
pub fn run_if_called() -> Option<std::process::ExitCode> {
    None
}
