//! One way of drawing for pixels and for SVG. Coordinates are points; a canvas may have several pixels to the point.

mod font;
mod raster;
mod svg;

use std::path::Path;

pub use font::{elide, text_width};
pub use raster::{Image, Raster};
pub use svg::Svg;

use crate::colour::Rgb;

pub type Point = [f32; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pen {
    pub colour: Rgb,
    pub opacity: f32,
    pub width: f32,
    pub dashed: bool,
}

impl Pen {
    pub fn solid(colour: Rgb) -> Self {
        Self { colour, opacity: 1.0, width: 1.0, dashed: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Area {
    pub left: f32,
    pub top: f32,
    pub width: f32,
    pub height: f32,
}

impl Area {
    pub fn right(self) -> f32 {
        self.left + self.width
    }

    pub fn bottom(self) -> f32 {
        self.top + self.height
    }

    pub fn centre(self) -> Point {
        [self.left + self.width / 2.0, self.top + self.height / 2.0]
    }

    pub fn contains(self, [x, y]: Point) -> bool {
        (self.left..self.right()).contains(&x) && (self.top..self.bottom()).contains(&y)
    }

    /// Less margins at its left, top, right and bottom. It keeps a point of width and of height.
    pub fn within(self, [left, top, right, bottom]: [f32; 4]) -> Self {
        let (width, height) = ((self.width - left - right).max(1.0), (self.height - top - bottom).max(1.0));
        Self { left: self.left + left, top: self.top + top, width, height }
    }

    /// One of the lines of `height` that it can be divided into.
    pub fn line(self, number: usize, height: f32) -> Self {
        Self { top: self.top + number as f32 * height, height, ..self }
    }
}

pub trait Canvas {
    fn line(&mut self, from: Point, to: Point, pen: Pen);
    fn polygon(&mut self, corners: &[Point], colour: Rgb, opacity: f32);
    /// `at` is level with the middle of a capital letter.
    fn text(&mut self, at: Point, anchor: Anchor, text: &str, size: f32, colour: Rgb);

    fn rectangle(&mut self, [left, top]: Point, [width, height]: Point, colour: Rgb) {
        let (right, bottom) = (left + width, top + height);
        self.polygon(&[[left, top], [right, top], [right, bottom], [left, bottom]], colour, 1.0);
    }

    /// With its edges on whole points, so that neighbours meet without a seam.
    fn fill(&mut self, area: Area, colour: Rgb) {
        let [left, top, right, bottom] = [area.left, area.top, area.right(), area.bottom()].map(f32::round);
        if left < right && top < bottom {
            self.rectangle([left, top], [right - left, bottom - top], colour);
        }
    }

    /// A name from a trace, cut to `room`.
    fn fitted_text(&mut self, at: Point, anchor: Anchor, text: &str, (size, colour): (f32, Rgb), room: f32) {
        self.text(at, anchor, &elide(&crate::words::one_line(text), size, room).unwrap_or_default(), size, colour);
    }
}

/// A canvas that becomes a file.
pub trait Sheet: Canvas {
    /// Draws `image` over an area of `size`, then lets `draw` draw there, with the area's corner as origin.
    fn inset(&mut self, corner: Point, size: Point, image: &Image, draw: &dyn Fn(&mut dyn Canvas));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Png,
    Svg,
}

impl Format {
    /// The format that the file's ending names.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "png" => Some(Self::Png),
            "svg" => Some(Self::Svg),
            _ => None,
        }
    }

    /// The file of `pixels` that has what `draw` draws, with `scale` pixels to the point.
    pub fn file(self, pixels: [u32; 2], scale: f32, background: Rgb, draw: impl Fn(&mut dyn Sheet)) -> Vec<u8> {
        let pixels = pixels.map(|side| side.max(1));
        let size = pixels.map(|side| side as f32 / scale);
        match self {
            Self::Png => {
                let mut raster =
                    Raster { image: Image::filled(pixels[0] as usize, pixels[1] as usize, background), scale };
                draw(&mut raster);
                raster.image.to_png()
            }
            Self::Svg => {
                let mut svg = Svg::default();
                svg.rectangle([0.0, 0.0], size, background);
                draw(&mut svg);
                svg.finish(size, pixels).into_bytes()
            }
        }
    }
}
