//! The colours that stand for a measure, in a heat map or a matrix.

use crate::canvas::{Area, Canvas};
use crate::colour::{Rgb, Theme};

/// From light to dark, so that it reads the same to the colour-blind and in grey.
const STEPS: [u32; 5] = [0xfbe7a1, 0x86cfb0, 0x3a9fc0, 0x2a5fa8, 0x1b2466];

/// The same for waiting, which is never blue.
const WARM_STEPS: [u32; 5] = [0xe6ecf2, 0xf7c98b, 0xf08c4a, 0xd8452f, 0xa31230];
const DARK_WARM_STEPS: [u32; 5] = [0x39424e, 0x7a3a3f, 0xb8452f, 0xe8703a, 0xffab5e];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub least: f64,
    pub greatest: f64,
    pub is_logarithmic: bool,
    is_warm: bool,
}

impl Scale {
    pub fn linear(least: f64, greatest: f64) -> Self {
        Self { least, greatest, is_logarithmic: false, is_warm: false }
    }

    pub fn of_waiting() -> Self {
        Self { is_warm: true, ..Self::linear(0.0, 1.0) }
    }

    /// The colour for `part` of the way up. The greatest stands out most from the background.
    fn shade(&self, part: f32, theme: Theme) -> Rgb {
        let (steps, place) = match (self.is_warm, theme) {
            (true, Theme::Dark) => (DARK_WARM_STEPS, part),
            (true, _) => (WARM_STEPS, part),
            (false, Theme::Dark) => (STEPS, 0.8 * (1.0 - part)),
            (false, _) => (STEPS, part),
        };
        let place = place * (steps.len() - 1) as f32;
        let step = (place as usize).min(steps.len() - 2);
        Rgb::hex(steps[step]).mix(Rgb::hex(steps[step + 1]), place - step as f32)
    }

    /// From zero, so that a difference of a few percent does not look like one of orders; or logarithmic, where the
    /// values do differ by orders. `None` if there are none.
    pub fn of_amounts(values: impl Iterator<Item = u128> + Clone) -> Option<Self> {
        let (least, greatest) = (values.clone().min()? as f64, values.max()? as f64);
        let is_logarithmic = greatest > 100.0 * least.max(1.0);
        Some(Self { least: if is_logarithmic { least } else { 0.0 }, greatest, is_logarithmic, is_warm: false })
    }

    pub fn colour(&self, value: f64, theme: Theme) -> Rgb {
        let place = |value: f64| if self.is_logarithmic { value.ln_1p() } else { value };
        let (from, span) = (place(self.least), place(self.greatest) - place(self.least));
        self.shade(if span > 0.0 { ((place(value) - from) / span).clamp(0.0, 1.0) as f32 } else { 0.0 }, theme)
    }

    /// The colours along `bar`: rising to the right, or upward in one that is taller than wide.
    pub fn draw_bar(&self, canvas: &mut dyn Canvas, bar: Area, theme: Theme) {
        const PARTS: u16 = 32;
        for part in 0..PARTS {
            let [low, high] = [part, part + 1].map(|part| f32::from(part) / f32::from(PARTS));
            let piece = match bar.width > bar.height {
                true => Area { left: bar.left + low * bar.width, width: (high - low) * bar.width, ..bar },
                false => Area { top: bar.bottom() - high * bar.height, height: (high - low) * bar.height, ..bar },
            };
            canvas.fill(piece, self.shade(low.midpoint(high), theme));
        }
    }
}
