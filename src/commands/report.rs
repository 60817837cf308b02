use std::io::{self, Write};
use std::path::PathBuf;

use rankline_analysis::states;
use rankline_analysis::units::{Count, TotalTime};
use serde_json::json;

use crate::arguments::TimeArguments;
use crate::opening::OpenArguments;
use crate::terminal::{printable, with_progress};

/// Say where the time went
#[derive(clap::Args)]
pub struct Arguments {
    /// A trace, or an OTF2 archive
    trace: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    time: TimeArguments,
    #[command(flatten)]
    open: OpenArguments,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let trace = arguments.open.open(&arguments.trace)?;
    let range = arguments.time.range(trace.duration())?;
    let mut profile = with_progress(|progress| trace.profile(&trace.rows_of(None), range, progress))?;
    profile.retain(|totals| !states::is_implied(totals.region));
    profile.sort_by_key(|totals| std::cmp::Reverse(totals.exclusive_ns));
    let mut out = io::BufWriter::new(io::stdout().lock());
    let name = |region| &trace.tables().region(region).name;
    if arguments.json {
        let regions = profile.iter().map(|totals| {
            let [inclusive, exclusive] = [totals.inclusive_ns, totals.exclusive_ns].map(|time| u64::try_from(time).map_or(json!(time as f64), |time| json!(time)));
            json!({ "name": name(totals.region), "calls": totals.calls, "inclusive_ns": inclusive, "exclusive_ns": exclusive, "unrecorded_calls": totals.unrecorded_calls })
        });
        writeln!(out, "{:#}", json!({ "regions": regions.collect::<Vec<_>>() }))?;
    } else {
        writeln!(out, "{:>14} {:>12} {:>12}  Region", "Calls", "Inclusive", "Exclusive")?;
        for totals in profile {
            let (inclusive, exclusive) = (TotalTime(totals.inclusive_ns), TotalTime(totals.exclusive_ns));
            writeln!(
                out,
                "{:>14} {inclusive:>12} {exclusive:>12}  {}",
                Count(totals.calls),
                printable(name(totals.region))
            )?;
        }
    }
    Ok(out.flush()?)
}
