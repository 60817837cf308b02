use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use rankline_analysis::format::RegionId;
use rankline_analysis::units::counted;
use rankline_analysis::{OpenOptions, RowSet, Selection, TimeRange, Trace, query};
use rankline_report::Report;

use crate::arguments::{RankArguments, TimeArguments};
use crate::opening::{self, OpenArguments};
use crate::report_output::OutputArguments;
use crate::terminal::{note, report_failure, with_progress};

/// Apart from 1, a failure, 2, a wrong command line, and the 3 of `compare`.
const HAS_ERRORS: u8 = 4;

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
    /// Judge the visits of this region alone
    #[arg(long, value_name = "NAME")]
    phase: Option<String>,
    /// End with status 4 if the run has an error in its use of MPI, a deadlock or a rank that failed
    #[arg(long)]
    fail_on_error: bool,
    #[command(flatten)]
    ranks: RankArguments,
    #[command(flatten)]
    open: OpenArguments,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    arguments.output.check(std::slice::from_ref(&arguments.trace))?;
    let Arguments { time, region, phase: of_phase, ranks, .. } = &arguments;
    let is_whole = time.start.or(time.end).is_none() && region.is_none() && of_phase.is_none() && ranks.ranks.is_none();
    let trace = opening::open(&arguments.trace, OpenOptions { diagnoses: is_whole, ..arguments.open.options() })?;
    let (window, name) = (window(&arguments, &trace)?, arguments.trace.display().to_string());
    arguments.ranks.rows(&trace)?;
    let phase = arguments.phase.as_ref().map(|name| phase(&arguments, &trace, name));
    let selection = Selection { ranks: arguments.ranks.ranks.clone(), phase: phase.transpose()? };
    let report = with_progress(|progress| Report::new(&trace, name, window, &selection, progress))?;
    let written =
        arguments.output.write(|| report.lines(), || report.json(), || with_progress(|progress| report.html(progress)));
    // The status holds even if whoever reads the output has stopped early.
    if arguments.fail_on_error && report.errors() > 0 {
        written.err().inspect(|error| _ = report_failure(error));
        note(format_args!("the run has {}", counted(report.errors() as u64, "error")));
        return Ok(ExitCode::from(HAS_ERRORS));
    }
    written.map(|()| ExitCode::SUCCESS)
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
    let (_, visited) = visited(arguments, trace, name)?;
    ensure!(
        visited.overlaps(range),
        "`{name}` runs from {} to {}, and takes no time within the range chosen",
        visited.start,
        visited.end
    );
    Ok(Some(visited.intersection(range)))
}

fn phase(arguments: &Arguments, trace: &Trace, name: &str) -> anyhow::Result<RegionId> {
    let (region, _) = visited(arguments, trace, name)?;
    if trace.rows().iter().all(|row| row.is_on_a_core()) {
        return Ok(region);
    }
    let threads = (0..).zip(trace.rows()).filter(|(_, row)| row.is_on_a_core());
    let threads = RowSet::from_ranges(threads.map(|(row, _)| row..row + 1));
    let totals = with_progress(|progress| query::profile(trace, &threads, TimeRange::ALL, progress))?;
    ensure!(
        totals.iter().any(|totals| totals.region == region),
        "`{name}` runs on no thread, so it is no phase; --region chooses the time that it takes"
    );
    Ok(region)
}

/// The region, and the time from its first entry to its last exit.
fn visited(arguments: &Arguments, trace: &Trace, name: &str) -> anyhow::Result<(RegionId, TimeRange)> {
    let region = trace.tables().region_named(name);
    let range = region.map(|region| with_progress(|progress| query::window_of(trace, region, progress)));
    let path = arguments.trace.display();
    let missing = || format!("{path} has no call of `{name}`; `rankline report {path} --json` lists its regions");
    region.zip(range.transpose()?.flatten()).with_context(missing)
}
