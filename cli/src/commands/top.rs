use anyhow::{Result, bail};

use super::Context;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, _: Context) -> Result<()> {
    bail!("not built yet")
}
