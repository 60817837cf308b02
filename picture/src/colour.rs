//! Colours, and the two themes.

use std::fmt;

use color::{Oklab, OpaqueColor};
use serde::{Deserialize, Serialize};

/// An sRGB colour. It prints as `#rrggbb`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rgb(pub [u8; 3]);

#[cfg(feature = "egui")]
impl From<Rgb> for ecolor::Color32 {
    fn from(Rgb([red, green, blue]): Rgb) -> Self {
        Self::from_rgb(red, green, blue)
    }
}

impl Rgb {
    pub const BLACK: Self = Self::hex(0x000000);
    pub const WHITE: Self = Self::hex(0xffffff);

    pub const fn hex(value: u32) -> Self {
        Self([(value >> 16) as u8, (value >> 8) as u8, value as u8])
    }

    /// `part` of the way to `other`.
    pub fn mix(self, other: Self, part: f32) -> Self {
        let [from, to] = [self.channels(), other.channels()];
        Self([0, 1, 2].map(|channel| (from[channel] + (to[channel] - from[channel]) * part + 0.5) as u8))
    }

    pub fn channels(self) -> [f32; 3] {
        self.0.map(f32::from)
    }

    pub fn opaque(self) -> [u8; 4] {
        [self.0[0], self.0[1], self.0[2], u8::MAX]
    }

    /// Lightness from 0 to 1, and two opposing hues. Equal steps there look about equal.
    pub fn oklab(self) -> [f32; 3] {
        let [red, green, blue] = self.0;
        OpaqueColor::from_rgb8(red, green, blue).convert::<Oklab>().components
    }

    /// How different the two look. The eye just notices 0.02.
    pub fn distance(self, other: Self) -> f32 {
        self.oklab().iter().zip(other.oklab()).map(|(one, other)| (one - other).powi(2)).sum::<f32>().sqrt()
    }

    /// A colour for text on this one.
    pub fn ink(self) -> Self {
        let [red, green, blue] = self.channels();
        if 0.299 * red + 0.587 * green + 0.114 * blue > 140.0 { Self::hex(0x10161d) } else { Self::WHITE }
    }
}

/// A colour as it is seen with protanopia, deuteranopia and tritanopia.
pub(crate) struct ColourBlind([[f32; 3]; 3]);

impl ColourBlind {
    pub fn of(colour: Rgb) -> Self {
        /// Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
        const DEFICIENCIES: [[[f32; 3]; 3]; 3] = [
            [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
            [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
            [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
        ];
        let linear = colour.channels().map(|channel| (channel / 255.0).powf(2.2));
        let weigh = |weights: [f32; 3]| weights.iter().zip(linear).map(|(weight, light)| weight * light).sum::<f32>();
        Self(
            DEFICIENCIES
                .map(|deficiency| deficiency.map(|weights| weigh(weights).clamp(0.0, 1.0).powf(1.0 / 2.2) * 255.0)),
        )
    }

    /// In levels of sRGB, for the reader who sees the least difference.
    pub fn distance(&self, other: &Self) -> f32 {
        let squared =
            |(one, other): (&[f32; 3], [f32; 3])| one.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
        self.0.iter().zip(other.0).map(squared).fold(f32::MAX, f32::min).sqrt()
    }
}

impl fmt::Display for Rgb {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "#{:02x}{:02x}{:02x}", self.0[0], self.0[1], self.0[2])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Theme {
    #[default]
    Light,
    Dark,
}

impl Theme {
    fn pick(self, light: u32, dark: u32) -> Rgb {
        Rgb::hex(if self == Self::Light { light } else { dark })
    }

    pub fn background(self) -> Rgb {
        self.pick(0xffffff, 0x171b21)
    }

    /// Bars, headers, and the part of a row in which nothing runs.
    pub fn surface(self) -> Rgb {
        self.pick(0xf1f3f6, 0x21262e)
    }

    pub fn rule(self) -> Rgb {
        self.pick(0xd3d8df, 0x39414c)
    }

    pub fn text(self) -> Rgb {
        self.pick(0x1c232c, 0xe2e6ec)
    }

    pub fn weak_text(self) -> Rgb {
        self.pick(0x5f6b7a, 0x99a3b1)
    }

    pub fn warning(self) -> Rgb {
        self.pick(0x9a5b00, 0xf0b84d)
    }

    pub fn arrow(self) -> Rgb {
        self.pick(0x141a22, 0xf4f6f9)
    }
}
