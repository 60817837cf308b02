use std::path::PathBuf;

use anyhow::{Context, ensure};
use rankline_analysis::{TimeRange, Trace, query};
use rankline_report::Report;

use crate::arguments::TimeArguments;
use crate::opening::OpenArguments;
use crate::report_output::OutputArguments;
use crate::terminal::with_progress;

/// Say where the time went, why, and what to try
#[derive(clap::Args)]
pub struct Arguments {
    /// A trace, or an OTF2 archive
    trace: PathBuf,
    #[command(flatten)]
    output: OutputArguments,
    #[command(flatten)]
    time: TimeArguments,
    /// Judge the run from the first entry of this region to its last exit
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    #[command(flatten)]
    open: OpenArguments,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    arguments.output.check(std::slice::from_ref(&arguments.trace))?;
    let trace = arguments.open.open(&arguments.trace)?;
    let (window, name) = (window(&arguments, &trace)?, arguments.trace.display().to_string());
    let report = with_progress(|progress| Report::new(&trace, name, window, progress))?;
    arguments.output.write(|| report.lines(), || report.json(), || with_progress(|progress| report.html(progress)))
}

/// `None` when the user chose none.
fn window(arguments: &Arguments, trace: &Trace) -> anyhow::Result<Option<TimeRange>> {
    let range = arguments.time.range(trace.duration())?;
    let Some(name) = &arguments.region else {
        // An end that is not chosen stays where it was, unless that leaves nothing.
        let (chosen, usual) = (&arguments.time, trace.default_window());
        let window = TimeRange::new(
            chosen.start.map_or(usual.start, |_| range.start),
            chosen.end.map_or(usual.end, |_| range.end),
        );
        return Ok((chosen.start.is_some() || chosen.end.is_some()).then_some(if window.is_empty() {
            range
        } else {
            window
        }));
    };
    let found = trace
        .tables()
        .region_named(name)
        .map(|region| with_progress(|progress| query::window_of(trace, region, progress)));
    let path = arguments.trace.display();
    let visited = found.transpose()?.flatten().with_context(|| {
        format!("{path} has no call of `{name}`; `rankline report {path} --json` lists its regions")
    })?;
    ensure!(
        visited.overlaps(range),
        "`{name}` runs from {} to {}, and takes no time within the range chosen",
        visited.start,
        visited.end
    );
    Ok(Some(visited.intersection(range)))
}
