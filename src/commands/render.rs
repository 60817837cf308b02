use std::path::PathBuf;

use anyhow::{Context, ensure};
use rankline_analysis::{OpenOptions, Progress, TimeRange, Trace};
use rankline_picture::canvas::Format;
use rankline_picture::charts::{self, Focus, Subject};
use rankline_picture::colour::Theme;
use rankline_picture::figure::{Figure, render};
use rankline_picture::palette::{Colouring, Palette};
use rankline_picture::settings::Settings;
use rankline_picture::timeline::INNERMOST;
use rankline_picture::{axis, words};

use super::render_charts::ChartArguments;
use super::view::state_folder;
use crate::arguments::{RankArguments, TimeArguments};
use crate::opening::{self, OpenArguments};
use crate::output_file::OutputFile;
use crate::terminal;

const SHORTEST_SIDE: u32 = 100;
const LONGEST_SIDE: u32 = 8192;

/// Draw the timeline or a chart as a PNG or SVG picture, with no display
#[derive(clap::Args)]
pub struct Arguments {
    /// A Rankline trace or an OTF2 archive
    trace: PathBuf,
    /// The picture to write: FILE.png or FILE.svg
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    time: TimeArguments,
    #[command(flatten)]
    ranks: RankArguments,
    #[command(flatten)]
    charts: ChartArguments,
    /// The second trace of --chart differences
    #[arg(long, value_name = "TRACE")]
    compare: Option<PathBuf>,
    /// The size in pixels [default: 1600 wide, and up to 900 high as the rows need; 1200x700 for a chart]
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    size: Option<[u32; 2]>,
    /// Wait for the exact picture of a very large trace, in place of one marked as coarse
    #[arg(long)]
    exact: bool,
    /// Leave out the messages
    #[arg(long)]
    no_arrows: bool,
    /// Fill computing time with the sampled functions at this depth, from 1; 0 leaves it blank [default: the innermost]
    #[arg(long, value_name = "DEPTH")]
    sample_depth: Option<u32>,
    /// Draw on a dark background
    #[arg(long)]
    dark: bool,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    open: OpenArguments,
}

fn parse_size(text: &str) -> Result<[u32; 2], String> {
    let side = |side: &str| side.trim().parse().ok().filter(|side| (SHORTEST_SIDE..=LONGEST_SIDE).contains(side));
    let size = text.split_once(['x', 'X', '×']).and_then(|(width, height)| Some([side(width)?, side(height)?]));
    size.ok_or(format!("write a width and a height from {SHORTEST_SIDE} to {LONGEST_SIDE}, such as 1600x900"))
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let output = arguments.output.display();
    let format = Format::of(&arguments.output)
        .with_context(|| format!("cannot tell the format of {output}; end its name in .png or .svg"))?;
    let file = OutputFile { path: &arguments.output, force: arguments.force };
    let paths: Vec<PathBuf> = [arguments.trace.clone()].into_iter().chain(arguments.compare.clone()).collect();
    file.check(&paths)?;
    arguments.charts.check()?;
    ensure!(
        arguments.charts.compares() == arguments.compare.is_some(),
        "--chart differences and --compare TRACE go together"
    );

    let options = OpenOptions { only_glances: true, ..arguments.open.options() };
    let traces: Vec<Trace> = paths.iter().map(|path| opening::open(path, options)).collect::<Result<_, _>>()?;
    let trace = &traces[0];
    arguments.ranks.rows(trace)?;
    let settings = Settings::kept_in(state_folder().as_deref());
    let colouring = Colouring { theme: if arguments.dark { Theme::Dark } else { Theme::Light }, ..settings.colouring };
    let is_chosen = arguments.time.start.or(arguments.time.end).is_some();
    let range = arguments.time.range(trace.duration())?;
    if let Some(chart) = arguments.charts.chart(trace.tables(), settings.source_folder)? {
        // Runs are compared over one range.
        let longest = axis::whole(traces.iter().map(Trace::duration).max().unwrap_or_default());
        let range = if is_chosen || traces.len() > 1 { range.intersection(longest) } else { axis::opening(trace) };
        let size = arguments.size.unwrap_or(charts::USUAL_SIZE);
        return file.write(&terminal::with_progress(|progress| {
            let subject = |trace| subject(trace, &arguments, range, &colouring, progress);
            let subjects: Vec<Subject> = traces.into_iter().map(subject).collect::<Result<_, _>>()?;
            anyhow::Ok(charts::render(&chart, (&subjects, 0), format, size, progress)?)
        })?);
    }
    let picture = terminal::with_progress(|progress| {
        let figure = Figure {
            format,
            range: if is_chosen { range } else { axis::opening(trace) },
            ranks: arguments.ranks.ranks.clone(),
            size: arguments.size,
            exact: arguments.exact,
            arrows: !arguments.no_arrows,
            sampled: arguments.sample_depth.map_or(Some(INNERMOST), |depth| depth.checked_sub(1)),
            colouring: colouring.clone(),
            heat: arguments.charts.heat(trace, progress)?,
        };
        anyhow::Ok(render(trace, &figure, progress)?)
    })?;
    file.write(&picture.bytes)?;
    if picture.coarse {
        terminal::note("the picture is coarse, and says so; add --exact to wait for the exact one");
    }
    Ok(())
}

fn subject(
    trace: Trace,
    arguments: &Arguments,
    range: TimeRange,
    colouring: &Colouring,
    progress: &Progress,
) -> anyhow::Result<Subject> {
    let (name, rows) = (words::trace_name(&trace), arguments.ranks.rows(&trace)?.into());
    let palette = Palette::of_run(&trace, colouring, progress)?;
    let focus = Focus { trace: trace.into(), rows, range, filter: Default::default() };
    let palette =
        palette.separated(focus.trace.tables(), &charts::profile::coverage(&focus, progress)?).unwrap_or(palette);
    Ok(Subject { name, focus, palette: palette.into() })
}
