use std::path::PathBuf;

use anyhow::Context;
use clap::Parser;
use rankline_benches::{Shape, generate};

/// Write a synthetic trace of a halo exchange
#[derive(Parser)]
struct Arguments {
    /// The folder to create
    trace: PathBuf,
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    ranks: u32,
    /// About how many events to write
    #[arg(long)]
    events: u64,
    /// Hosts, of 48 ranks each, that compute three times as long
    #[arg(long, value_delimiter = ',')]
    slow_hosts: Vec<u32>,
}

fn main() -> anyhow::Result<()> {
    let Arguments { trace, ranks, events, slow_hosts } = Arguments::parse();
    let shape = Shape::new(ranks, events).with_slow_hosts(&slow_hosts);
    println!("{:?}", generate(&trace, &shape).with_context(|| format!("cannot write {}", trace.display()))?);
    Ok(())
}
