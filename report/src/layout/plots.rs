//! Small plots as inline SVG.

use maud::{Markup, PreEscaped, html};
use rankline_analysis::units::{Count, TotalTime};
use rankline_picture::canvas::{Anchor, Canvas, Pen, Point, Svg};
use rankline_picture::colour::Rgb;

use super::percent;

const INK: Rgb = Rgb::hex(0x444b52);
const GRID: Rgb = Rgb::hex(0xcccccc);

const FONT_SIZE: f32 = 11.0;
const WIDTH: f32 = 560.0;
const HEIGHT: f32 = 220.0;
const LEFT: f32 = 76.0;
const TOP: f32 = 24.0;
const BOTTOM: f32 = 44.0;
const MOST_LABELS: usize = 8;

pub struct Bar {
    pub label: String,
    /// Shown under the pointer.
    pub tip: String,
    /// One for each series, from the bottom up.
    pub values: Vec<f64>,
}

fn label(svg: &mut Svg, at: Point, anchor: Anchor, text: &str) {
    svg.text(at, anchor, text, FONT_SIZE, INK);
}

fn figure(svg: Svg, size: Point, description: &str) -> Markup {
    // The SVG writer has escaped its text.
    html! { div role="img" aria-label=(description) { (PreEscaped(svg.finish_inline(size))) } }
}

/// A name, and its colour.
pub type Series<'a> = (&'a str, Rgb);

/// What a plot's values are.
#[derive(Clone, Copy)]
pub enum Unit {
    Count,
    Nanoseconds,
    Fraction,
    Ratio,
}

impl Unit {
    fn text(self, value: f64) -> String {
        match self {
            Self::Count => Count(value as u64).to_string(),
            Self::Nanoseconds => TotalTime(value as u128).to_string(),
            Self::Fraction => percent(value),
            Self::Ratio => format!("{value:.2}"),
        }
    }

    /// From zero to the first that reaches `most`, in steps of 1, 2 or 5 times a power of ten. Each has its label.
    fn ticks(self, most: f64) -> Vec<(f64, String)> {
        const MOST_STEPS: f64 = 5.0;
        let least_step =
            (most / MOST_STEPS).max(if matches!(self, Self::Count | Self::Nanoseconds) { 1.0 } else { 0.001 });
        let power = 10f64.powf(least_step.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .map(|digit| digit * power)
            .find(|&step| step >= least_step * 0.999)
            .unwrap_or(10.0 * power);
        let steps = (most / step - 1e-9).ceil().max(1.0);
        let (scale, suffix) = match self {
            Self::Nanoseconds => [(1e9, " s"), (1e6, " ms"), (1e3, " us")]
                .into_iter()
                .find(|unit| steps * step >= unit.0)
                .unwrap_or((1.0, " ns")),
            Self::Fraction => (0.01, "%"),
            Self::Count | Self::Ratio => (1.0, ""),
        };
        let decimals = (-(step / scale).log10() - 1e-9).ceil().max(0.0) as usize;
        let label = |value: f64| {
            if let Self::Count = self { self.text(value) } else { format!("{:.decimals$}{suffix}", value / scale) }
        };
        (0..=steps as u32).map(|number| f64::from(number) * step).map(|value| (value, label(value))).collect()
    }
}

/// Stacked bars. `axis` names what runs along the bottom.
pub fn bars(series: &[Series], bars: &[Bar], axis: &str, unit: Unit) -> Markup {
    let ticks =
        unit.ticks(bars.iter().map(|bar| bar.values.iter().map(|value| value.max(0.0)).sum()).fold(0.0, f64::max));
    let most = ticks.last().map_or(1.0, |tick| tick.0);
    let step = (WIDTH - LEFT - 10.0) / bars.len().max(1) as f32;
    let base = TOP + HEIGHT;
    let mut svg = Svg::default();
    for (value, text) in &ticks {
        let y = base - (value / most) as f32 * HEIGHT;
        svg.line([LEFT, y], [WIDTH - 10.0, y], Pen::solid(GRID));
        label(&mut svg, [LEFT - 6.0, y], Anchor::End, text);
    }
    let width = if step > 4.0 { (0.8 * step).min(70.0) } else { step };
    for (position, bar) in bars.iter().enumerate() {
        let middle = LEFT + step * (position as f32 + 0.5);
        let mut y = base;
        for (&value, &(name, colour)) in bar.values.iter().zip(series).filter(|(value, _)| **value > 0.0) {
            let height = (value / most) as f32 * HEIGHT;
            y -= height;
            let tip = format!("{}: {name} {}", bar.tip, unit.text(value));
            svg.with_tip(&tip, |svg| svg.rectangle([middle - width / 2.0, y], [width, height], colour));
        }
        if position % bars.len().div_ceil(MOST_LABELS) == 0 {
            label(&mut svg, [middle, base + 12.0], Anchor::Middle, &bar.label);
        }
    }
    label(&mut svg, [(LEFT + WIDTH) / 2.0, base + 32.0], Anchor::Middle, axis);
    let names: Vec<&str> = series.iter().map(|series| series.0).collect();
    html! {
        @if series.len() > 1 { (keys(series.iter().map(|&(name, colour)| (name.into(), colour)))) }
        (figure(svg, [WIDTH + 40.0, base + BOTTOM], &format!("{} by {axis}", names.join(", "))))
    }
}

fn background(Rgb([red, green, blue]): Rgb) -> String {
    format!("background: #{red:02x}{green:02x}{blue:02x}")
}

fn keys(entries: impl Iterator<Item = (String, Rgb)>) -> Markup {
    html! { p.keys { @for (text, colour) in entries { span { i.key style=(background(colour)) {} (text) } " " } } }
}

/// One bar across, divided into `parts`, each with its fraction of the whole.
pub fn shares(parts: &[(Series, f64)]) -> Markup {
    html! {
        div.account { @for &((name, colour), share) in parts { div title=(name) style={ (background(colour)) "; flex: " (share) } {} } }
        (keys(parts.iter().map(|&((name, colour), share)| (format!("{name} {}", percent(share)), colour))))
    }
}

/// A blue of hue 205° and saturation 85%, whose lightness falls from 88% to 26% as `fraction` rises.
fn shade(fraction: f64) -> Rgb {
    let lightness = 0.88 - 0.62 * fraction;
    let reach = 0.85 * lightness.min(1.0 - lightness);
    Rgb([-1.0, 1.0 / 6.0, 1.0].map(|side| ((lightness + side * reach) * 255.0).round() as u8))
}

/// A square of `side` by `side` cells, senders down and receivers across. `cell` gives a value and its tip.
pub fn heat_map(
    side: u32,
    name: impl Fn(u32) -> String,
    cell: impl Fn(u32, u32) -> (f64, String),
    unit: impl Fn(f64) -> String,
) -> Markup {
    const SIZE: f32 = 300.0;
    let step = SIZE / side.max(1) as f32;
    let places = (0..side).flat_map(|sender| (0..side).map(move |receiver| (sender, receiver)));
    let cells: Vec<_> = places
        .map(|(sender, receiver)| (sender, receiver, cell(sender, receiver)))
        .filter(|(_, _, (value, _))| *value > 0.0)
        .collect();
    let most = cells.iter().map(|(_, _, (value, _))| *value).fold(0.0, f64::max);
    let mut svg = Svg::default();
    let corners = [[LEFT, TOP], [LEFT + SIZE, TOP], [LEFT + SIZE, TOP + SIZE], [LEFT, TOP + SIZE], [LEFT, TOP]];
    corners.windows(2).for_each(|edge| svg.line(edge[0], edge[1], Pen::solid(GRID)));
    for (sender, receiver, (value, tip)) in cells {
        let corner = [LEFT + step * receiver as f32, TOP + step * sender as f32];
        svg.with_tip(&tip, |svg| svg.rectangle(corner, [step, step], shade(value / most)));
    }
    let most_labels = if name(side).len() > 3 { 4 } else { MOST_LABELS };
    for position in (0..side).step_by((side as usize).div_ceil(most_labels).max(1)) {
        let middle = step * (position as f32 + 0.5);
        label(&mut svg, [LEFT - 6.0, TOP + middle], Anchor::End, &name(position));
        label(&mut svg, [LEFT + middle, TOP + SIZE + 12.0], Anchor::Middle, &name(position));
    }
    label(&mut svg, [LEFT - 6.0, TOP - 14.0], Anchor::End, "Sender");
    label(&mut svg, [LEFT + SIZE / 2.0, TOP + SIZE + 32.0], Anchor::Middle, "Receiver");
    let mut keys = [1.0, 0.75, 0.5, 0.25].map(|fraction| (most * fraction).ceil()).to_vec();
    keys.dedup();
    for (position, value) in keys.into_iter().enumerate() {
        let y = TOP + 20.0 * position as f32;
        svg.rectangle([LEFT + SIZE + 20.0, y], [14.0, 14.0], shade(value / most));
        label(&mut svg, [LEFT + SIZE + 40.0, y + 7.0], Anchor::Start, &unit(value));
    }
    figure(svg, [WIDTH - 40.0, TOP + SIZE + BOTTOM], "Communication matrix")
}
