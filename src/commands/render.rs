use std::path::PathBuf;

use anyhow::Context;
use rankline_analysis::OpenOptions;
use rankline_picture::colour::Theme;
use rankline_picture::figure::{Figure, Format, render};
use rankline_picture::palette::Colouring;
use rankline_picture::settings::saved_colouring;
use rankline_picture::timeline::INNERMOST;

use super::view::state_folder;
use crate::arguments::{RankArguments, TimeArguments};
use crate::opening::{self, OpenArguments};
use crate::output_file::OutputFile;
use crate::terminal;

const SHORTEST_SIDE: u32 = 100;
const LONGEST_SIDE: u32 = 8192;

/// Draw the timeline as a PNG or SVG picture, with no display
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
    /// The size in pixels [default: 1600 wide, and up to 900 high as the rows need]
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
    file.check(std::slice::from_ref(&arguments.trace))?;

    let trace = opening::open(&arguments.trace, OpenOptions { only_glances: true, ..arguments.open.options() })?;
    arguments.ranks.rows(&trace)?;
    let colouring = state_folder().map(|folder| saved_colouring(&folder)).unwrap_or_default();
    let figure = Figure {
        format,
        range: arguments.time.range(trace.duration())?,
        ranks: arguments.ranks.ranks,
        size: arguments.size,
        exact: arguments.exact,
        arrows: !arguments.no_arrows,
        sampled: arguments.sample_depth.map_or(Some(INNERMOST), |depth| depth.checked_sub(1)),
        colouring: Colouring { theme: if arguments.dark { Theme::Dark } else { Theme::Light }, ..colouring },
    };
    let picture = terminal::with_progress(|progress| render(&trace, &figure, progress))?;
    file.write(&picture.bytes)?;
    if picture.coarse {
        terminal::note("the picture is coarse, and says so; add --exact to wait for the exact one");
    }
    Ok(())
}
