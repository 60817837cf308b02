use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use rankline_analysis::{Progress, pipeline};
use rankline_converter::{Excerpt, Format, Otf2Archive, Output, TableFormat};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::arguments::{RankArguments, TimeArguments};
use crate::opening::OpenArguments;
use crate::record::child::is_ignored;
use crate::{otf2_input, terminal};

/// Convert a trace or an OTF2 archive to another format, whole or in part
#[derive(clap::Args)]
pub struct Arguments {
    /// A trace, or an OTF2 archive's anchor file or folder
    input: PathBuf,
    /// A folder for otf2, csv and parquet, a file for perfetto and rankline
    output: PathBuf,
    /// The format to write
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    to: Target,
    #[command(flatten)]
    time: TimeArguments,
    #[command(flatten)]
    ranks: RankArguments,
    #[command(flatten)]
    open: OpenArguments,
    /// With --to otf2, leave out what Scalasca cannot take
    #[arg(long)]
    scalasca: bool,
    /// Replace an earlier output
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Target {
    /// OUTPUT/traces.otf2, for Vampir, Scalasca and ViTE
    Otf2,
    /// A protobuf trace for Perfetto's viewer
    Perfetto,
    /// OUTPUT/calls.csv, OUTPUT/messages.csv and the other tables
    Csv,
    /// The same tables as OUTPUT/calls.parquet and so on, for pandas and DuckDB
    Parquet,
    /// A Rankline trace packed into one file
    Rankline,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    ensure!(!arguments.scalasca || arguments.to == Target::Otf2, "--scalasca goes with --to otf2");
    let format = match arguments.to {
        Target::Otf2 => Format::Otf2 { for_scalasca: arguments.scalasca },
        Target::Perfetto => Format::Perfetto,
        Target::Csv => Format::Tables(TableFormat::Csv),
        Target::Parquet => Format::Tables(TableFormat::Parquet),
        Target::Rankline => Format::Rankline,
    };
    let archive = Otf2Archive::find(&arguments.input)?;
    let input = archive.as_ref().map_or(arguments.input.as_path(), Otf2Archive::anchor);
    let output = Output::new(&arguments.output, format, input, arguments.force)?;
    let is_whole = arguments.time.start.is_none() && arguments.time.end.is_none() && arguments.ranks.ranks.is_none();

    let convert = |progress: &Progress| {
        if let Some(archive) = archive.as_ref().filter(|_| is_whole && format == Format::Rankline) {
            return Ok(output.import(archive, progress)?);
        }
        let trace =
            pipeline::open(&otf2_input::resolve(&arguments.input, progress)?, arguments.open.options(), progress)?;
        arguments.ranks.rows(&trace)?;
        let mut range = arguments.time.range(trace.duration())?;
        let mut warnings = rankline_report::warnings(&trace);
        // Only a copy has a place for the totals.
        if let Some(from) = trace.events_from().filter(|_| !is_whole || format != Format::Rankline) {
            let lack = rankline_report::lack_of_events(&trace, range);
            ensure!(from < range.end, "there is nothing to convert: {}", lack.unwrap_or_default());
            warnings.extend(lack);
            range.start = range.start.max(from);
        }
        let left_out =
            output.write(&Excerpt::new(&trace, range, arguments.ranks.ranks.clone(), progress), &warnings)?;
        Ok([warnings, left_out].concat())
    };
    terminal::with_progress(|progress| until_interrupted(progress, convert))?.iter().for_each(terminal::warn);
    terminal::note(format_args!("wrote {}", output.result().display()));
    Ok(())
}

/// A signal cancels `job`, which then removes what it has written, and only after that ends the process.
fn until_interrupted<T>(progress: &Progress, job: impl FnOnce(&Progress) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal)))?;
    let handle = signals.handle();
    let ending = std::thread::scope(|scope| {
        let listen = move || signals.forever().next().inspect(|_| progress.cancel());
        let listener = match std::thread::Builder::new().spawn_scoped(scope, listen) {
            Ok(listener) => listener,
            Err(error) => {
                return (Err(error).context("cannot start a thread; raise `ulimit -v` and `ulimit -u`"), None);
            }
        };
        let outcome = job(progress);
        handle.close();
        (outcome, listener.join().ok().flatten())
    });
    match ending {
        (Err(_), Some(signal)) => {
            terminal::note("interrupted; nothing was written");
            signal_hook::low_level::emulate_default_handler(signal)?;
            bail!("interrupted")
        }
        (outcome, _) => outcome,
    }
}
