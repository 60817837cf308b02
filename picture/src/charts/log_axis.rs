//! The axis of a histogram, on which each doubling is as wide as the next.

use rankline_analysis::Bucket;

use super::SMALL;
use super::table::Cell;
use crate::canvas::{Anchor, Area, Canvas, Pen, text_width};
use crate::colour::Theme;

/// The room that the labels take under the plot.
pub const HEIGHT: f32 = 20.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Bytes,
    Nanos,
}

impl Unit {
    pub fn cell(self, value: u128) -> Cell {
        if self == Self::Bytes { Cell::Bytes(value) } else { Cell::Nanos(value) }
    }

    /// A round value, without its needless zeros.
    pub fn round(self, value: f64) -> String {
        self.cell(value.round() as u128).shown().replace(".000 ", " ").replace(".00 ", " ").replace(".0 ", " ")
    }

    /// `1.0 KiB to 1.2 KiB`
    pub fn span(self, bucket: &Bucket) -> String {
        let [from, to] = [bucket.values.start(), bucket.values.end()].map(|&value| self.cell(value.into()).shown());
        if from == to { from } else { format!("{from} to {to}") }
    }
}

pub struct LogAxis {
    plot: Area,
    unit: Unit,
    low: f64,
    high: f64,
}

/// A value's place on the axis, where zero has one too.
fn place(value: u64) -> f64 {
    if value == 0 { -1.0 } else { (value as f64).log2() }
}

fn extent(bucket: &Bucket) -> [f64; 2] {
    let start = place(*bucket.values.start());
    [start, start + (place(bucket.values.end().saturating_add(1)) - start).min(0.33)]
}

impl LogAxis {
    pub fn new<'a>(plot: Area, unit: Unit, buckets: impl Iterator<Item = &'a Bucket> + Clone) -> Self {
        let (ends, reach) = (buckets.flat_map(extent), if unit == Unit::Bytes { 1.2 } else { 1.8 });
        let (low, high) = (ends.clone().reduce(f64::min).unwrap_or(0.0), ends.fold(0.0, f64::max));
        Self { plot, unit, low: low - reach, high: high + reach }
    }

    fn x(&self, place: f64) -> f32 {
        self.plot.left + self.plot.width * ((place - self.low) / (self.high - self.low)) as f32
    }

    /// The bucket's column of the plot.
    pub fn column(&self, bucket: &Bucket) -> Area {
        let [left, right] = extent(bucket).map(|place| self.x(place));
        Area { left, width: (right - left).max(1.0), ..self.plot }
    }

    pub fn nearest<'a>(&self, buckets: &'a [Bucket], x: f32) -> Option<&'a Bucket> {
        let distance = |bucket: &&Bucket| (self.column(bucket).centre()[0] - x).abs();
        buckets.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    pub fn draw(&self, canvas: &mut dyn Canvas, theme: Theme) {
        let power = if self.unit == Unit::Bytes { 1.0 } else { 10f64.log2() };
        let step = power * ((self.high - self.low) / power / f64::from((self.plot.width / 64.0).max(1.0))).ceil();
        let places = (0..).map(|mark| f64::from(mark) * step).take_while(|&place| place < self.high);
        for place in places.filter(|&place| place > self.low) {
            let (x, label) = (self.x(place).floor() + 0.5, self.unit.round(place.exp2()));
            canvas.line([x, self.plot.top], [x, self.plot.bottom() + 3.0], Pen::solid(theme.rule()));
            let middle = x.min(self.plot.right() - text_width(&label, SMALL) / 2.0);
            canvas.text([middle, self.plot.bottom() + 12.0], Anchor::Middle, &label, SMALL, theme.weak_text());
        }
    }
}
