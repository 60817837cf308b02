//! Histograms of message sizes and call durations.

use rankline_analysis::format::RegionId;
use rankline_analysis::{Bucket, Progress, RegionSet, Result, Search, query};

use super::SMALL;
use super::focus::Focus;
pub use super::log_axis::Unit;
use super::log_axis::{self, LogAxis};
use super::table::{Cell, Table};
use crate::axis::round_step;
use crate::canvas::{Anchor, Area, Canvas, Pen};
use crate::colour::{Rgb, Theme};
use crate::palette::Palette;
use crate::words;

const PLAIN: Rgb = Rgb::hex(0x3a9fc0);

pub struct Histogram {
    pub buckets: Vec<Bucket>,
    pub unit: Unit,
    pub caption: String,
    colour: Rgb,
}

impl Histogram {
    pub fn of_sizes(Focus { trace, rows, range, filter }: &Focus, progress: &Progress) -> Result<Self> {
        let buckets = query::size_histogram(trace, &filter.messages(), rows, *range, progress)?.buckets().collect();
        Ok(Self { buckets, unit: Unit::Bytes, caption: "Messages by size".into(), colour: PLAIN })
    }

    pub fn of_durations(focus: &Focus, palette: &Palette, regions: &[RegionId], progress: &Progress) -> Result<Self> {
        let durations = focus.filter.durations.clone().unwrap_or(Search::default().durations);
        let search = Search { regions: RegionSet::only(regions.iter().copied()), durations };
        let buckets =
            query::duration_histogram(&focus.trace, &search, &focus.rows, focus.range, progress)?.buckets().collect();
        let (called, colour) = match *regions {
            [region] => (words::state_name(focus.trace.tables(), region), palette.look(region).colour),
            _ => (words::counted(regions.len() as u64, "function"), PLAIN),
        };
        Ok(Self { buckets, unit: Unit::Nanos, caption: format!("Calls of {called} by duration"), colour })
    }

    pub fn table(&self) -> Table<()> {
        let row = |bucket: &Bucket| {
            let [from, to] = [bucket.values.start(), bucket.values.end()].map(|&value| self.unit.cell(value.into()));
            ((), vec![from, to, Cell::Count(bucket.count.into()), self.unit.cell(bucket.sum)])
        };
        Table::new(
            ["From", "To", "Count", if self.unit == Unit::Bytes { "Bytes" } else { "Time" }],
            self.buckets.iter().map(row),
        )
    }

    fn plot(area: Area) -> Area {
        area.within([52.0, 8.0, 2.0, log_axis::HEIGHT])
    }

    /// The bucket nearest to `x`, when it is drawn in `area`.
    pub fn bucket_at(&self, area: Area, x: f32) -> Option<&Bucket> {
        LogAxis::new(Self::plot(area), self.unit, self.buckets.iter()).nearest(&self.buckets, x)
    }

    /// Where it `weighs` them, bars show the sum of their values in place of their count.
    pub fn draw(&self, canvas: &mut dyn Canvas, area: Area, weighs: bool, theme: Theme) {
        let plot = Self::plot(area);
        let axis = LogAxis::new(plot, self.unit, self.buckets.iter());
        let value = |bucket: &Bucket| if weighs { bucket.sum as f64 } else { bucket.count as f64 };
        let tallest = self.buckets.iter().map(value).fold(1.0, f64::max);
        let height = |value: f64| plot.height * (value / tallest) as f32;
        let least_rise = (tallest / f64::from((plot.height / 36.0).clamp(1.0, 6.0))).ceil() as u64;
        let rise =
            if weighs && self.unit == Unit::Bytes { least_rise.next_power_of_two() } else { round_step(least_rise) };
        axis.draw(canvas, theme);
        for level in (0..).map(|mark| f64::from(mark) * rise as f64).take_while(|&level| level <= tallest) {
            let y = (plot.bottom() - height(level)).floor() + 0.5;
            let label = if weighs { self.unit.round(level) } else { words::short_count(level as u64) };
            canvas.line([plot.left, y], [plot.right(), y], Pen::solid(theme.rule()));
            canvas.text([plot.left - 5.0, y], Anchor::End, &label, SMALL, theme.weak_text());
        }
        for bucket in &self.buckets {
            // One long call among millions must still show.
            let (column, height) = (axis.column(bucket), height(value(bucket)).max(2.0));
            let width = if column.width > 4.0 { column.width - 1.0 } else { column.width };
            canvas.fill(Area { top: plot.bottom() - height, width, height, ..column }, self.colour);
        }
    }
}
