//! How long each rank computes between two calls: ranks down, lengths across, and a colour for how much.

use rankline_analysis::{Bucket, Progress, RankList, Result, RowSet, query};

use super::SMALL;
use super::focus::Focus;
use super::log_axis::{self, LogAxis, Unit};
use super::table::{Cell, Table};
use crate::canvas::{Anchor, Area, Canvas, Point, text_width};
use crate::colour::Theme;
use crate::scale::Scale;

/// With more ranks than this, a line holds several.
const MOST_LINES: usize = 128;
const TALLEST_LINE: f32 = 28.0;
const KEY: f32 = 20.0;

pub struct Line {
    pub ranks: RankList,
    pub buckets: Vec<Bucket>,
}

pub struct Computation {
    pub lines: Vec<Line>,
}

impl Computation {
    pub fn new(focus: &Focus, progress: &Progress) -> Result<Self> {
        let ranks = focus.rows_by_rank();
        let join = |ranks: &[RowSet]| RowSet::from_ranges(ranks.iter().flat_map(|rows| rows.ranges().iter().cloned()));
        let bands: Vec<RowSet> = ranks.chunks(ranks.len().div_ceil(MOST_LINES).max(1)).map(join).collect();
        let histograms = query::burst_histograms(&focus.trace, &bands, focus.range, progress)?;
        let line = |(rows, histogram): (&RowSet, rankline_analysis::Histogram)| Line {
            ranks: rows.iter().map(|row| focus.trace.row(row).rank).collect(),
            buckets: histogram.buckets().collect(),
        };
        Ok(Self { lines: bands.iter().zip(histograms).map(line).collect() })
    }

    fn buckets(&self) -> impl Iterator<Item = &Bucket> + Clone {
        self.lines.iter().flat_map(|line| &line.buckets)
    }

    pub fn is_empty(&self) -> bool {
        self.buckets().next().is_none()
    }

    pub fn table(&self) -> Table<()> {
        let row = |line: &Line, bucket: &Bucket| {
            let [from, to] = [bucket.values.start(), bucket.values.end()].map(|&value| Cell::Nanos(value.into()));
            (
                (),
                vec![
                    Cell::Text(line.ranks.to_string()),
                    from,
                    to,
                    Cell::Count(bucket.count.into()),
                    Cell::Nanos(bucket.sum),
                ],
            )
        };
        let rows = self.lines.iter().flat_map(|line| line.buckets.iter().map(move |bucket| row(line, bucket)));
        Table::new(["Ranks", "From", "To", "Count", "Time"], rows)
    }

    fn label(line: &Line) -> String {
        format!("Rank {}", line.ranks.first().unwrap_or_default())
    }

    fn plot(&self, area: Area) -> Area {
        let labels = self.lines.last().map_or(0.0, |line| text_width(&Self::label(line), SMALL));
        let plot = area.within([labels + 8.0, KEY, 2.0, log_axis::HEIGHT]);
        Area { height: plot.height.min(TALLEST_LINE * self.lines.len() as f32), ..plot }
    }

    /// The line at a point when it is drawn in `area`, and its nearest bucket.
    pub fn cell_at(&self, area: Area, [x, y]: Point) -> Option<(&Line, &Bucket)> {
        let plot = Some(self.plot(area)).filter(|plot| plot.contains([x, y]))?;
        let line = self.lines.get(((y - plot.top) / plot.height * self.lines.len() as f32) as usize)?;
        Some((line, LogAxis::new(plot, Unit::Nanos, self.buckets()).nearest(&line.buckets, x)?))
    }

    /// Where it `weighs` them, the colour stands for the time in a cell in place of the count.
    pub fn draw(&self, canvas: &mut dyn Canvas, area: Area, weighs: bool, theme: Theme) {
        let (plot, weak) = (self.plot(area), theme.weak_text());
        let value = |bucket: &Bucket| if weighs { bucket.sum } else { bucket.count.into() };
        let Some(greatest) = self.buckets().map(value).max() else { return };
        let (axis, scale) = (LogAxis::new(plot, Unit::Nanos, self.buckets()), Scale::linear(0.0, greatest as f64));
        axis.draw(canvas, theme);
        let height = plot.height / self.lines.len() as f32;
        for (number, line) in self.lines.iter().enumerate() {
            let band = plot.line(number, height).within([0.0, 0.0, 0.0, if height > 8.0 { 1.0 } else { 0.0 }]);
            for bucket in &line.buckets {
                let cell = Area { top: band.top, height: band.height, ..axis.column(bucket) };
                canvas.fill(cell, scale.colour(value(bucket) as f64, theme));
            }
            if number % (15.0 / height).ceil() as usize == 0 {
                canvas.text([plot.left - 6.0, band.centre()[1]], Anchor::End, &Self::label(line), SMALL, weak);
            }
        }
        let most = if weighs { Cell::Nanos(greatest) } else { Cell::Count(greatest) }.shown();
        let (y, bar) =
            (area.top + 8.0, Area { left: plot.left + 12.0, top: area.top + 3.0, width: 90.0, height: 10.0 });
        canvas.text([plot.left, y], Anchor::Start, "0", SMALL, weak);
        Scale::linear(0.0, greatest as f64).draw_bar(canvas, bar, theme);
        canvas.text([bar.right() + 5.0, y], Anchor::Start, &format!("{most} in a cell"), SMALL, weak);
    }
}
