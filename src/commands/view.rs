#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_arguments: Arguments) -> anyhow::Result<()> {
    anyhow::bail!("`rankline view` is not built yet")
}
