use std::process::ExitCode;
pub async fn run(_: super::Context) -> anyhow::Result<ExitCode> {
    anyhow::bail!("")
}
