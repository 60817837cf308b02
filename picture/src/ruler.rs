//! The time axis under a figure.

use crate::axis::TimeAxis;
use crate::canvas::{Anchor, Canvas, Pen, Point, text_width};
use crate::colour::Theme;

pub const HEIGHT: f32 = 48.0;
const TEXT_SIZE: f32 = 13.0;
/// How far a label may reach beyond the axis.
const OVERHANG: f32 = 26.0;

pub fn draw(canvas: &mut dyn Canvas, axis: TimeAxis, [left, top]: Point, theme: Theme) {
    let (pen, y) = (Pen::solid(theme.weak_text()), top + 2.5);
    canvas.line([left, y], [left + axis.width, y], pen);
    let ticks = axis.ticks();
    for (x, label) in ticks.marks {
        let x = (left + x).floor() + 0.5;
        canvas.line([x, y], [x, y + if label.is_some() { 6.0 } else { 3.0 }], pen);
        if let Some(label) = label {
            let last_middle = left + axis.width + OVERHANG - text_width(&label, TEXT_SIZE) / 2.0;
            canvas.text([x.min(last_middle), y + 16.0], Anchor::Middle, &label, TEXT_SIZE, theme.text());
        }
    }
    let caption = ticks.origin.map_or("Time".into(), |origin| format!("Time after {origin}"));
    canvas.text([left + axis.width / 2.0, y + 34.0], Anchor::Middle, &caption, 12.0, theme.weak_text());
}
