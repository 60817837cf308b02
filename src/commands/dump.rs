use std::io::{self, Write};
use std::path::PathBuf;

use rankline_report::dump;

use crate::arguments::{RankArguments, TimeArguments};
use crate::opening::OpenArguments;
use crate::terminal::{self, printable};

/// Print a trace's events, thread after thread
#[derive(clap::Args)]
pub struct Arguments {
    /// A trace, or an OTF2 archive
    trace: PathBuf,
    /// Print one JSON object on each line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    time: TimeArguments,
    #[command(flatten)]
    ranks: RankArguments,
    #[command(flatten)]
    open: OpenArguments,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let trace = arguments.open.open(&arguments.trace)?;
    let range = arguments.time.range(trace.duration())?;
    rankline_report::lack_of_events(&trace, range).iter().for_each(terminal::warn);
    let mut out = io::BufWriter::new(io::stdout().lock());
    let mut used = None;
    for row in arguments.ranks.rows(&trace)?.iter() {
        let mut cursor = trace.events_recycling(row, range, used.take())?;
        for line in cursor.by_ref().filter_map(|step| dump::json(trace.tables(), trace.row(row), &step)) {
            if arguments.json {
                writeln!(out, "{}", serde_json::to_string(&line)?)?;
            } else {
                writeln!(out, "{}", printable(&dump::text(&line)))?;
            }
        }
        cursor.finish()?;
        used = Some(cursor);
    }
    Ok(out.flush()?)
}
