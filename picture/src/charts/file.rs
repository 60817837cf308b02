//! A chart that stands alone, with a title, as PNG or SVG.

use rankline_analysis::format::{CounterId, RegionId};
use rankline_analysis::{Effort, FunctionId, Progress, Result, RowId, base_name, query};

use super::call_tree::Tree;
use super::computation::Computation;
use super::counter_lines::{self, Lines};
use super::differences::{Differences, letter};
use super::focus::Focus;
use super::functions::{self, Functions};
use super::histogram::Histogram;
use super::listing::{self, Listing};
use super::matrix::{self, Matrix};
use super::ranks::Profiles;
use super::sample_tree::{Order, SampleTree, Selection};
use super::{TEXT, counters, flame, profile};
use crate::axis::TimeAxis;
use crate::canvas::{Anchor, Area, Format, Sheet};
use crate::filter::Filter;
use crate::palette::Palette;
use crate::rows::Lanes;
use crate::shared::Shared;
use crate::timeline::summary_image;
use crate::{legend, ruler, words};

/// In pixels.
pub const USUAL_SIZE: [u32; 2] = [1200, 700];
const MARGIN: f32 = 14.0;
const HEADER: f32 = 52.0;
/// Left of a chart that runs along the time.
const LEVELS: f32 = 72.0;

/// A chart, and what has been chosen in it. Where it `weighs`, a histogram shows sums in place of counts.
#[derive(Clone, Debug, PartialEq)]
pub enum Chart {
    Summary,
    Counters { counters: Vec<CounterId>, selected: Option<RowId>, shows_totals: bool },
    Functions(functions::Measure),
    Legend,
    Tree,
    Ranks { every_rank: bool },
    Matrix(matrix::Measure, matrix::Options),
    Sizes { weighs: bool },
    Durations { regions: Vec<RegionId>, weighs: bool },
    Computation { weighs: bool },
    Samples { order: Order, with_waiting: bool },
    Flame { zoomed: Vec<FunctionId>, with_waiting: bool },
    Source { file: Option<String>, folder: String },
    Differences { sums_ranks: bool },
}

impl Chart {
    /// As `render --chart` calls it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Summary => "summary",
            Self::Counters { .. } => "counters",
            Self::Functions(_) => "functions",
            Self::Legend => "legend",
            Self::Tree => "tree",
            Self::Ranks { .. } => "ranks",
            Self::Matrix(..) => "matrix",
            Self::Sizes { .. } => "sizes",
            Self::Durations { .. } => "durations",
            Self::Computation { .. } => "computation",
            Self::Samples { .. } => "samples",
            Self::Flame { .. } => "flame",
            Self::Source { .. } => "source",
            Self::Differences { .. } => "differences",
        }
    }
}

/// One of the traces that are open.
#[derive(Clone)]
pub struct Subject {
    pub name: String,
    pub focus: Focus,
    pub palette: Shared<Palette>,
}

type Drawing<'a> = Box<dyn Fn(&mut dyn Sheet) + 'a>;

fn summary<'a>(
    Subject { focus, palette, .. }: &'a Subject,
    area: Area,
    scale: f32,
    progress: &Progress,
) -> Result<Drawing<'a>> {
    let plot = area.within([LEVELS, 0.0, MARGIN, ruler::HEIGHT + 2.0 * legend::LINE]);
    let (axis, theme) = (TimeAxis { range: focus.range, width: plot.width }, palette.theme);
    let size = (TimeAxis { width: plot.width * scale, ..axis }, (plot.height * scale).round().max(1.0) as usize);
    let (rows, durations) = (Lanes::drawable(&focus.trace, &focus.rows, false), focus.filter.durations.as_ref());
    let (image, _) = summary_image(&focus.trace, &rows, size, palette, durations, Effort::Exact, progress)?;
    let key = |state| (words::state_name(focus.trace.tables(), state), palette.look(state).colour);
    let keys: Vec<_> = palette.by_size(&profile::coverage(focus, progress)?).into_iter().map(key).collect();
    Ok(Box::new(move |sheet| {
        sheet.inset([plot.left, plot.top], [plot.width, plot.height], &image, &|_| {});
        for (y, text) in [(plot.top + 5.0, "All rows"), (plot.centre()[1], "Half"), (plot.bottom() - 5.0, "None")] {
            sheet.text([plot.left - 8.0, y], Anchor::End, text, TEXT, theme.weak_text());
        }
        ruler::draw(sheet, axis, [plot.left, plot.bottom()], theme);
        legend::draw(
            sheet,
            Area { top: plot.bottom() + ruler::HEIGHT, height: 2.0 * legend::LINE, ..plot },
            &keys,
            TEXT,
            theme,
        );
    }))
}

/// Its title, and what draws it in `area`; `None` if there is nothing to draw.
fn count<'a>(
    chart: &'a Chart,
    (subjects, active): (&'a [Subject], usize),
    area: Area,
    scale: f32,
    progress: &Progress,
) -> Result<(String, Option<Drawing<'a>>)> {
    let Subject { focus, palette, .. } = &subjects[active];
    let (tables, theme) = (focus.trace.tables(), palette.theme);
    let unless = |is_empty: bool, drawing: Drawing<'a>| (!is_empty).then_some(drawing);
    let samples = |with_waiting| Selection::new(focus, palette.clone(), with_waiting);
    let histogram = |histogram: Histogram, weighs: bool| {
        let (title, is_empty) = (histogram.caption.clone(), histogram.buckets.is_empty());
        (title, unless(is_empty, Box::new(move |sheet| histogram.draw(sheet, area, weighs, theme))))
    };
    Ok(match *chart {
        Chart::Summary => {
            ("Share of the rows in each function".into(), Some(summary(&subjects[active], area, scale, progress)?))
        }
        Chart::Counters { ref counters, selected, shows_totals } => {
            let plot = area.within([LEVELS, 0.0, MARGIN, ruler::HEIGHT]);
            let (axis, bins) =
                (TimeAxis { range: focus.range, width: plot.width }, (plot.width / counters::POINTS_PER_BIN).max(2.0));
            let question = counter_lines::Question { focus: focus.clone(), selected, shows_totals, bins: bins as u32 };
            let all: Vec<Lines> =
                counters.iter().map(|&counter| Lines::new(&question, counter, progress)).collect::<Result<_>>()?;
            let draw = move |sheet: &mut dyn Sheet| {
                counters::plots(&all, axis, plot).for_each(|plot| plot.draw(sheet, &focus.trace, LEVELS, theme));
                ruler::draw(sheet, axis, [plot.left, plot.bottom()], theme);
            };
            ("Counters".into(), unless(counters.is_empty(), Box::new(draw)))
        }
        Chart::Functions(measure) => {
            let functions = Functions::new(focus, palette, measure, progress)?;
            let title = format!("Functions: {}", measure.name().to_lowercase());
            (title, unless(functions.entries.is_empty(), Box::new(move |sheet| functions.draw(sheet, area))))
        }
        Chart::Legend => {
            let table = functions::legend(tables, palette, profile::totals(focus, progress)?.iter());
            let lead = |&region: &RegionId| (0, Some(palette.look(region).colour));
            (
                "Functions".into(),
                unless(table.rows.is_empty(), Box::new(move |sheet| table.draw(sheet, area, theme, lead))),
            )
        }
        Chart::Tree => {
            let tree = Tree::new(focus, progress)?;
            let table = tree.table(tree.lines(palette, |_| true), |line| tables.region(line.region()).name.clone());
            let is_empty = table.rows.is_empty();
            let draw = move |sheet: &mut dyn Sheet| {
                table.draw(sheet, area, theme, |line| (line.path.len() - 1, Some(palette.look(line.region()).colour)));
            };
            ("Call tree".into(), unless(is_empty, Box::new(draw)))
        }
        Chart::Ranks { every_rank } => {
            let profiles = Profiles::new(focus, palette, every_rank, progress)?;
            ("Profile of each rank".into(), Some(Box::new(move |sheet| profiles.draw(sheet, area))))
        }
        Chart::Matrix(measure, options) => {
            let matrix = Matrix::new(focus, options, progress)?;
            let between = if options.by_host { "hosts" } else { "ranks" };
            let title = format!("Messages between {between}: {}", measure.name().to_lowercase());
            (title, unless(matrix.is_empty(), Box::new(move |sheet| matrix.draw(sheet, area, measure, theme))))
        }
        Chart::Sizes { weighs } => histogram(Histogram::of_sizes(focus, progress)?, weighs),
        Chart::Durations { ref regions, weighs } => {
            histogram(Histogram::of_durations(focus, palette, regions, progress)?, weighs)
        }
        Chart::Computation { weighs } => {
            let lengths = Computation::new(focus, progress)?;
            let title = "Lengths of the computation between calls".into();
            (title, unless(lengths.is_empty(), Box::new(move |sheet| lengths.draw(sheet, area, weighs, theme))))
        }
        Chart::Samples { order, with_waiting } => {
            let tree = SampleTree::new(&samples(with_waiting), order, progress)?;
            let (title, table) = (tree.caveat(), tree.table(tables, |node| tree.is_open_at_first(node)));
            let is_empty = table.rows.is_empty();
            let draw = move |sheet: &mut dyn Sheet| {
                let colour = |node: usize| palette.look(palette.state_of(tree.nodes[node].frame.function)).colour;
                table.draw(sheet, area, theme, |line| (line.depth, Some(colour(line.node))));
            };
            (title, unless(is_empty, Box::new(draw)))
        }
        Chart::Flame { ref zoomed, with_waiting } => {
            let tree = SampleTree::new(&samples(with_waiting), Order::TopDown, progress)?;
            let mut bars = flame::bars(&tree, zoomed, area.width);
            bars.retain(|bar| bar.area(area).bottom() <= area.bottom());
            let (title, is_empty) = (tree.caveat(), bars.is_empty());
            (
                title,
                unless(
                    is_empty,
                    Box::new(move |sheet| bars.iter().for_each(|bar| bar.draw(sheet, area, &tree, tables, palette))),
                ),
            )
        }
        Chart::Source { ref file, ref folder } => {
            let question = listing::Question { selection: samples(false), file: file.clone(), folder: folder.clone() };
            let listing = Listing::new(&question, progress)?;
            let (title, table) = (format!("Source lines {}", base_name(&listing.file)), listing.table());
            (
                title,
                unless(table.rows.is_empty(), Box::new(move |sheet| table.draw(sheet, area, theme, |()| (0, None)))),
            )
        }
        Chart::Differences { sums_ranks } => {
            let focuses: Vec<Focus> = subjects.iter().map(|subject| subject.focus.clone()).collect();
            let look = move |position: usize, region| subjects[position].palette.look(region);
            let table = Differences::new(&focuses, sums_ranks, progress)?
                .table(active.max(1).min(subjects.len() - 1), |position, region| look(position, region).hidden);
            let lead = move |&(position, region): &(usize, RegionId)| (0, Some(look(position, region).colour));
            let title =
                format!("Exclusive time, {}", if sums_ranks { "summed over the ranks" } else { "mean of the ranks" });
            (title, unless(table.rows.is_empty(), Box::new(move |sheet| table.draw(sheet, area, theme, lead))))
        }
    })
}

/// What the figures are about.
fn describe(chart: &Chart, subjects: &[Subject], active: usize) -> String {
    let Subject { name, focus: Focus { trace, rows, range, filter }, .. } = &subjects[active];
    let lettered =
        subjects.iter().enumerate().map(|(position, subject)| format!("{}: {}", letter(position), subject.name));
    let mut facts = if matches!(chart, Chart::Differences { .. }) { lettered.collect() } else { vec![name.clone()] };
    let start = TimeAxis { range: *range, width: 1000.0 }.describe(range.start);
    facts.push(format!("{} from {start}", words::duration(range.duration().0)));
    let ranks = || rows.iter().map(|row| trace.row(row).rank).collect::<rankline_analysis::RankList>().describe();
    facts.extend((rows.len() < trace.rows().len()).then(ranks));
    facts.extend((*filter != Filter::default()).then(|| "Filtered".into()));
    facts.extend((!query::info(trace).complete).then(|| "Incomplete trace".into()));
    facts.extend(trace.events_from().filter(|&from| from > range.start).map(|from| format!("A summary before {from}")));
    facts.join("  ·  ")
}

/// The bytes of a file of `pixels`. The chart is about the `active` one of `subjects`, or about all where it compares.
pub fn render(
    chart: &Chart,
    (subjects, active): (&[Subject], usize),
    format: Format,
    pixels: [u32; 2],
    progress: &Progress,
) -> Result<Vec<u8>> {
    // Lettering grows with a large picture, and shrinks to leave a small one room.
    let [width, height] = pixels.map(|side| side.max(1) as f32);
    let scale = (width / 1000.0).min(height / 560.0).max(1.0).min(width / 400.0).min(height / 240.0);
    let page = Area { left: 0.0, top: 0.0, width: width / scale, height: height / scale }
        .within([MARGIN, 0.0, MARGIN, MARGIN]);
    let (area, theme) = (page.within([0.0, HEADER + 6.0, 0.0, 0.0]), subjects[active].palette.theme);
    let (title, drawing) = count(chart, (subjects, active), area, scale, progress)?;
    let facts = describe(chart, subjects, active);
    Ok(format.file(pixels, scale, theme.background(), |sheet| {
        sheet.fitted_text([page.left, 20.0], Anchor::Start, &title, (15.0, theme.text()), page.width);
        sheet.fitted_text([page.left, 40.0], Anchor::Start, &facts, (TEXT, theme.weak_text()), page.width);
        match &drawing {
            Some(draw) => draw(sheet),
            None => {
                sheet.text(area.centre(), Anchor::Middle, "There is nothing to count here", TEXT, theme.weak_text())
            }
        }
    }))
}
