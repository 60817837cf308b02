//! Small plots as inline SVG.

use maud::{Markup, PreEscaped, html};
use rankline_picture::canvas::{Anchor, Canvas, Pen, Point, Svg};
use rankline_picture::colour::Rgb;

/// From Okabe and Ito's set, which colour-blind readers can tell apart.
const COLOURS: [Rgb; 6] = [
    Rgb::hex(0x009e73),
    Rgb::hex(0xd55e00),
    Rgb::hex(0xe69f00),
    Rgb::hex(0x0072b2),
    Rgb::hex(0xcc79a7),
    Rgb::hex(0x999999),
];
const INK: Rgb = Rgb::hex(0x444b52);
const GRID: Rgb = Rgb::hex(0xcccccc);

const FONT_SIZE: f32 = 11.0;
const WIDTH: f32 = 560.0;
const HEIGHT: f32 = 220.0;
const LEFT: f32 = 76.0;
const TOP: f32 = 30.0;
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

/// Stacked bars. `axis` names what runs along the bottom, and `unit` writes a value.
pub fn bars(series: &[&str], bars: &[Bar], axis: &str, unit: impl Fn(f64) -> String) -> Markup {
    let most =
        bars.iter().map(|bar| bar.values.iter().map(|value| value.max(0.0)).sum()).fold(f64::MIN_POSITIVE, f64::max);
    // The middle line of a count needs a whole number.
    let is_count = bars.iter().flat_map(|bar| &bar.values).all(|value| value.fract() == 0.0);
    let most = if is_count { (most / 2.0).ceil() * 2.0 } else { most };
    let step = (WIDTH - LEFT - 10.0) / bars.len().max(1) as f32;
    let base = TOP + HEIGHT;
    let mut svg = Svg::default();
    let mut x = LEFT / 2.0;
    for (name, colour) in series.iter().zip(COLOURS).filter(|_| series.len() > 1) {
        svg.rectangle([x, 6.0], [10.0, 10.0], colour);
        label(&mut svg, [x + 14.0, 11.0], Anchor::Start, name);
        x += 30.0 + 5.9 * name.len() as f32;
    }
    for fraction in [0.0, 0.5, 1.0] {
        let y = base - fraction * HEIGHT;
        svg.line([LEFT, y], [WIDTH - 10.0, y], Pen::solid(GRID));
        label(&mut svg, [LEFT - 6.0, y], Anchor::End, &unit(most * f64::from(fraction)));
    }
    let width = if step > 4.0 { (0.8 * step).min(70.0) } else { step };
    for (position, bar) in bars.iter().enumerate() {
        let middle = LEFT + step * (position as f32 + 0.5);
        let mut y = base;
        for ((&value, colour), name) in
            bar.values.iter().zip(COLOURS).zip(series).filter(|((value, _), _)| **value > 0.0)
        {
            let height = (value / most) as f32 * HEIGHT;
            y -= height;
            let tip = format!("{}: {name} {}", bar.tip, unit(value));
            svg.with_tip(&tip, |svg| svg.rectangle([middle - width / 2.0, y], [width, height], colour));
        }
        if position % bars.len().div_ceil(MOST_LABELS) == 0 {
            label(&mut svg, [middle, base + 12.0], Anchor::Middle, &bar.label);
        }
    }
    label(&mut svg, [(LEFT + WIDTH) / 2.0, base + 32.0], Anchor::Middle, axis);
    figure(svg, [WIDTH + 40.0, base + BOTTOM], &format!("{} by {axis}", series.join(", ")))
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
