use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use rankline_analysis::units::{Bytes, Count};
use rankline_analysis::{OpenOptions, Trace, query};

use crate::terminal::printable;
use crate::{across_nodes, opening};

/// Build a trace's index now, so that later commands start at once
#[derive(clap::Args)]
pub struct Arguments {
    /// A trace, or an OTF2 archive
    trace: PathBuf,
    /// Build it even if there is a current one
    #[arg(long)]
    force: bool,
    /// Share the work among the processes of mpirun or srun, and prepare the report too
    #[arg(long)]
    mpi: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    if arguments.mpi {
        return across_nodes::index(&arguments.trace, arguments.force, describe);
    }
    describe(&opening::open(&arguments.trace, OpenOptions { rebuild: arguments.force, ..OpenOptions::default() })?)?;
    Ok(ExitCode::SUCCESS)
}

fn describe(trace: &Trace) -> anyhow::Result<()> {
    let place = trace.index_place();
    let path = place.path.as_ref();
    let path = path.with_context(|| format!("no folder would take the index of {}", trace.path().display()))?;
    let state = if place.is_new { "Indexed" } else { "Already indexed:" };
    let path = path.display().to_string();
    Ok(writeln!(
        io::stdout(),
        "{state} {} events in {} ({})",
        Count(query::info(trace).events),
        printable(&path),
        Bytes(place.bytes.into())
    )?)
}
