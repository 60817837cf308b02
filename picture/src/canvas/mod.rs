//! One way of drawing for pixels and for SVG. Coordinates are points; a canvas may have several pixels to the point.

mod font;
mod raster;
mod svg;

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

pub trait Canvas {
    fn line(&mut self, from: Point, to: Point, pen: Pen);
    fn polygon(&mut self, corners: &[Point], colour: Rgb, opacity: f32);
    /// `at` is level with the middle of a capital letter.
    fn text(&mut self, at: Point, anchor: Anchor, text: &str, size: f32, colour: Rgb);
    /// Draws `image` over an area of `size`, then lets `draw` draw there, with the area's corner as origin.
    fn inset(&mut self, corner: Point, size: Point, image: &Image, draw: &dyn Fn(&mut dyn Canvas));

    fn rectangle(&mut self, [left, top]: Point, [width, height]: Point, colour: Rgb) {
        let (right, bottom) = (left + width, top + height);
        self.polygon(&[[left, top], [right, top], [right, bottom], [left, bottom]], colour, 1.0);
    }
}
