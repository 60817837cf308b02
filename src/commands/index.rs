use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use rankline_analysis::OpenOptions;
use rankline_analysis::units::{Bytes, Count};

use crate::opening;
use crate::terminal::printable;

/// Build a trace's index now, so that later commands start at once
#[derive(clap::Args)]
pub struct Arguments {
    /// A trace, or an OTF2 archive
    trace: PathBuf,
    /// Build it even if there is a current one
    #[arg(long)]
    force: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let trace = opening::open(&arguments.trace, OpenOptions { rebuild: arguments.force, ..OpenOptions::default() })?;
    let place = trace.index_place();
    let path = place
        .path
        .as_ref()
        .with_context(|| format!("no folder would take the index of {}", arguments.trace.display()))?;
    let state = if place.is_new { "Indexed" } else { "Already indexed:" };
    let path = path.display().to_string();
    Ok(writeln!(
        io::stdout(),
        "{state} {} events in {} ({})",
        Count(trace.info().events),
        printable(&path),
        Bytes(place.bytes.into())
    )?)
}
