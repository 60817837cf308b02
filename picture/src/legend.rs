//! Colours with their names, as many as there is room for.

use crate::canvas::{Anchor, Area, Canvas, elide, text_width};
use crate::colour::{Rgb, Theme};

pub const LINE: f32 = 20.0;

/// `area` has a whole number of lines.
pub fn draw(canvas: &mut dyn Canvas, area: Area, entries: &[(String, Rgb)], size: f32, theme: Theme) {
    const ROOM_FOR_REST: f32 = 70.0;
    let (lines, mut x, mut line) = ((area.height / LINE).round().max(1.0) as usize, 0.0, 0);
    for (position, (name, colour)) in entries.iter().enumerate() {
        let name = elide(name, size, 260.0).unwrap_or_default();
        let needed = 18.0 + text_width(&name, size);
        if x + needed > area.width && line + 1 < lines {
            (x, line) = (0.0, line + 1);
        }
        let at = [(area.left + x).round(), area.top + (line as f32 + 0.5) * area.height / lines as f32];
        let rest = if position + 1 < entries.len() { ROOM_FOR_REST } else { 0.0 };
        if line + 1 == lines && x + needed + rest > area.width {
            return canvas.text(
                at,
                Anchor::Start,
                &format!("{} more", entries.len() - position),
                size,
                theme.weak_text(),
            );
        }
        canvas.rectangle([at[0], at[1].round() - 6.0], [12.0, 12.0], *colour);
        canvas.text([at[0] + 18.0, at[1]], Anchor::Start, &name, size, theme.text());
        x += needed + 20.0;
    }
}
