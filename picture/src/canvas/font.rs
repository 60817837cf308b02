//! The built-in font, so that a picture needs none installed. The window uses the same one.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, PxScaleFont, ScaleFont};

static FONT: LazyLock<FontRef<'static>> =
    LazyLock::new(|| FontRef::try_from_slice(notosans::REGULAR_TTF).expect("the built-in font is sound"));

/// From the middle of a capital letter down to the baseline, as a part of the font's size.
pub const BASELINE: f32 = 0.357;

/// The font with `size` to the em, as CSS and egui count.
pub fn sized(size: f32) -> PxScaleFont<&'static FontRef<'static>> {
    FONT.as_scaled(size * FONT.height_unscaled() / FONT.units_per_em().unwrap_or(1.0))
}

pub fn text_width(text: &str, size: f32) -> f32 {
    let font = sized(size);
    text.chars().map(|c| font.h_advance(font.glyph_id(c))).sum()
}

/// `text`, cut to `room`. `None` when too little would be left to mean anything.
pub fn elide(text: &str, size: f32, room: f32) -> Option<String> {
    if text_width(text, size) <= room {
        return Some(text.into());
    }
    if let Some(bare) = ["MPI_", "!$omp "].iter().find_map(|prefix| text.strip_prefix(prefix)) {
        // The colour says as much.
        return elide(bare, size, room);
    }
    // OpenMP constructs differ only in the line or address at the end of their names.
    let tail = text.char_indices().nth_back(5).filter(|_| text.contains('@') && room > 9.0 * size);
    let ending = format!("…{}", tail.map_or("", |(start, _)| &text[start..]));
    let font = sized(size);
    let mut left = room - text_width(&ending, size);
    let fits = |&c: &char| {
        left -= font.h_advance(font.glyph_id(c));
        left >= 0.0
    };
    let kept: String = text.chars().take_while(fits).collect();
    (kept.chars().count() >= 5).then(|| kept + &ending)
}
