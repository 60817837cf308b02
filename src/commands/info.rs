use std::io::{self, Write};
use std::path::PathBuf;

use rankline_report::info;

use crate::opening::OpenArguments;
use crate::terminal::printable;

/// Say what a trace holds, and whether it is complete
#[derive(clap::Args)]
pub struct Arguments {
    /// A trace, or an OTF2 archive
    trace: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    open: OpenArguments,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let trace = arguments.open.open(&arguments.trace)?;
    let mut out = io::BufWriter::new(io::stdout().lock());
    if arguments.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&info::json(&trace)?)?)?;
    } else {
        for (label, text) in info::lines(&trace, &arguments.trace)? {
            writeln!(out, "{:12} {}", printable(&label), printable(&text))?;
        }
    }
    Ok(out.flush()?)
}
