//! Small plots as inline SVG.

use html_escape::encode_safe as escape;

/// From Okabe and Ito's set, which colour-blind readers can tell apart.
pub(super) const COLOURS: [&str; 6] = ["#009e73", "#d55e00", "#e69f00", "#0072b2", "#cc79a7", "#999999"];

const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 220.0;
const LEFT: f64 = 76.0;
const TOP: f64 = 30.0;
const BOTTOM: f64 = 44.0;
const MOST_LABELS: usize = 8;

pub(super) struct Bar {
    pub label: String,
    /// Shown under the pointer.
    pub tip: String,
    /// One for each series, from the bottom up.
    pub values: Vec<f64>,
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{}</text>", escape(words))
}

fn rectangle([x, y, width, height]: [f64; 4], fill: &str, tip: &str) -> String {
    format!(
        "<rect x=\"{x:.2}\" y=\"{y:.2}\" width=\"{width:.2}\" height=\"{height:.2}\" fill=\"{fill}\"><title>{}</title></rect>",
        escape(tip)
    )
}

fn svg(width: f64, height: f64, description: &str, body: &str) -> String {
    format!(
        "<svg viewBox=\"0 0 {width} {height}\" width=\"{width}\" role=\"img\" aria-label=\"{}\">{body}</svg>\n",
        escape(description)
    )
}

/// Stacked bars. `axis` names what runs along the bottom, and `unit` writes a value.
pub(super) fn bars(series: &[&str], bars: &[Bar], axis: &str, unit: impl Fn(f64) -> String) -> String {
    let most =
        bars.iter().map(|bar| bar.values.iter().map(|value| value.max(0.0)).sum()).fold(f64::MIN_POSITIVE, f64::max);
    // The middle line of a count needs a whole number.
    let is_count = bars.iter().flat_map(|bar| &bar.values).all(|value| value.fract() == 0.0);
    let most = if is_count { (most / 2.0).ceil() * 2.0 } else { most };
    let (step, base) = ((WIDTH - LEFT - 10.0) / bars.len().max(1) as f64, TOP + HEIGHT);
    let mut body = String::new();
    let mut x = LEFT / 2.0;
    for (name, colour) in series.iter().zip(COLOURS).filter(|_| series.len() > 1) {
        body += &(rectangle([x, 6.0, 10.0, 10.0], colour, name) + &text(x + 14.0, 15.0, "start", name));
        x += 30.0 + 5.9 * name.len() as f64;
    }
    for fraction in [0.0, 0.5, 1.0] {
        let y = base - fraction * HEIGHT;
        body += &format!(
            "<path d=\"M{LEFT} {y}H{}\" stroke=\"#ccc\"/>{}",
            WIDTH - 10.0,
            text(LEFT - 6.0, y + 4.0, "end", &unit(most * fraction))
        );
    }
    let width = if step > 4.0 { (0.8 * step).min(70.0) } else { step };
    for (position, bar) in bars.iter().enumerate() {
        let (middle, mut y) = (LEFT + step * (position as f64 + 0.5), base);
        for ((&value, colour), name) in
            bar.values.iter().zip(COLOURS).zip(series).filter(|((value, _), _)| **value > 0.0)
        {
            let height = value / most * HEIGHT;
            y -= height;
            body += &rectangle(
                [middle - width / 2.0, y, width, height],
                colour,
                &format!("{}: {name} {}", bar.tip, unit(value)),
            );
        }
        if position % bars.len().div_ceil(MOST_LABELS) == 0 {
            body += &text(middle, base + 16.0, "middle", &bar.label);
        }
    }
    body += &text((LEFT + WIDTH) / 2.0, base + 36.0, "middle", axis);
    svg(WIDTH + 40.0, base + BOTTOM, &format!("{} by {axis}", series.join(", ")), &body)
}

/// A square of `side` by `side` cells, senders down and receivers across. `cell` gives a value and its tip.
pub(super) fn heat_map(
    side: u32,
    label: impl Fn(u32) -> String,
    cell: impl Fn(u32, u32) -> (f64, String),
    unit: impl Fn(f64) -> String,
) -> String {
    const SIZE: f64 = 300.0;
    let step = SIZE / f64::from(side.max(1));
    let cells: Vec<_> = (0..side * side)
        .map(|at| (at / side, at % side, cell(at / side, at % side)))
        .filter(|(_, _, cell)| cell.0 > 0.0)
        .collect();
    let most = cells.iter().map(|(_, _, cell)| cell.0).fold(0.0, f64::max);
    let shade = |fraction: f64| format!("hsl(205 85% {:.0}%)", 88.0 - 62.0 * fraction);
    let mut body =
        format!("<rect x=\"{LEFT}\" y=\"{TOP}\" width=\"{SIZE}\" height=\"{SIZE}\" fill=\"none\" stroke=\"#ccc\"/>");
    for (down, across, (value, tip)) in &cells {
        body += &rectangle(
            [LEFT + step * f64::from(*across), TOP + step * f64::from(*down), step, step],
            &shade(value / most),
            tip,
        );
    }
    for position in
        (0..side).step_by((side as usize).div_ceil(if label(side).len() > 3 { 4 } else { MOST_LABELS }).max(1))
    {
        let middle = step * (f64::from(position) + 0.5);
        body += &(text(LEFT - 6.0, TOP + middle + 4.0, "end", &label(position))
            + &text(LEFT + middle, TOP + SIZE + 16.0, "middle", &label(position)));
    }
    body += &(text(LEFT - 6.0, TOP - 10.0, "end", "Sender")
        + &text(LEFT + SIZE / 2.0, TOP + SIZE + 36.0, "middle", "Receiver"));
    let mut keys = [1.0, 0.75, 0.5, 0.25].map(|fraction| (most * fraction).ceil()).to_vec();
    keys.dedup();
    for (value, position) in keys.into_iter().zip(0..) {
        let (x, y) = (LEFT + SIZE + 20.0, TOP + 20.0 * f64::from(position));
        body += &(rectangle([x, y, 14.0, 14.0], &shade(value / most), "")
            + &text(x + 20.0, y + 11.0, "start", &unit(value)));
    }
    svg(WIDTH - 40.0, TOP + SIZE + BOTTOM, "Communication matrix", &body)
}
