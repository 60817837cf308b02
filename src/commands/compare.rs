use std::path::PathBuf;
use std::process::ExitCode;

use rankline_analysis::{Comparison, OpenOptions, RunProfile, Scaling, pipeline};
use rankline_report::{comparison_html, comparison_json, comparison_lines};

use crate::opening;
use crate::report_output::OutputArguments;
use crate::terminal::{note, with_progress};

/// Apart from 1, a failure, and 2, a wrong command line.
const REGRESSION: u8 = 3;

/// Compare runs: scaling, overheads, the regions that changed, and the spread
#[derive(clap::Args)]
pub struct Arguments {
    /// Traces or OTF2 archives; the first is the reference
    #[arg(required = true, num_args = 2.., value_name = "TRACE")]
    traces: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArguments,
    /// The problem grows with the number of ranks
    #[arg(long)]
    weak: bool,
    /// End with status 3 if any run takes this many percent longer than the first
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    threshold: Option<f64>,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text
        .trim()
        .trim_end_matches('%')
        .trim()
        .parse()
        .ok()
        .filter(|percent: &f64| percent.is_finite() && *percent >= 0.0);
    percent.ok_or("write a percentage, such as 5 or 2.5%")
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    arguments.output.check(&arguments.traces)?;
    let profile = |path: &PathBuf| {
        let trace = opening::open(path, OpenOptions { diagnoses: true, ..OpenOptions::default() })?;
        anyhow::Ok(with_progress(|progress| {
            RunProfile::new(path.display().to_string(), &trace, &pipeline::diagnose(&trace, None, progress)?, progress)
        })?)
    };
    let runs = arguments.traces.iter().map(profile).collect::<Result<_, _>>()?;
    let comparison = &Comparison::new(runs, if arguments.weak { Scaling::Weak } else { Scaling::Strong });
    arguments.output.write(
        || Ok(comparison_lines(comparison)),
        || Ok(comparison_json(comparison)),
        || Ok(comparison_html(comparison)),
    )?;
    if let Some(short) =
        comparison.runs.iter().find(|compared| !compared.run.has_length() && arguments.threshold.is_some())
    {
        anyhow::bail!(
            "--threshold needs whole runs, and {} died or its recording ended early; record it again",
            short.run.name
        );
    }
    match comparison.worst_slowdown().zip(arguments.threshold) {
        Some(((run, slowdown), threshold)) if 100.0 * slowdown > threshold => {
            note(format_args!(
                "regression: {} takes {:.1}% longer than the first run; the threshold is {threshold}%",
                run.name,
                100.0 * slowdown
            ));
            Ok(ExitCode::from(REGRESSION))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}
