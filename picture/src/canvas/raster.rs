//! Drawing into pixels.

use ab_glyph::ScaleFont;
use tiny_skia::{FillRule, Paint, Path, PathBuilder, PixmapMut, Stroke, StrokeDash, Transform};

use super::{Anchor, Canvas, Pen, Point, Sheet, font};
use crate::colour::Rgb;

/// Opaque RGBA pixels, line by line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Image {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<[u8; 4]>,
}

impl Image {
    pub fn filled(width: usize, height: usize, colour: Rgb) -> Self {
        Self { width, height, pixels: vec![colour.opaque(); width * height] }
    }

    pub fn line_mut(&mut self, y: usize) -> &mut [[u8; 4]] {
        &mut self.pixels[y * self.width..][..self.width]
    }

    pub fn to_png(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        let rgb: Vec<[u8; 3]> = self.pixels.iter().map(|&[red, green, blue, _]| [red, green, blue]).collect();
        let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(rgb.as_flattened()));
        written.expect("an image that is not empty can be written to memory");
        bytes
    }
}

pub struct Raster {
    pub image: Image,
    /// Pixels to the point.
    pub scale: f32,
}

impl Raster {
    fn draw(&mut self, points: &[Point], colour: Rgb, opacity: f32, how: impl FnOnce(PixmapMut, &Path, &Paint)) {
        let mut path = PathBuilder::new();
        for (position, [x, y]) in points.iter().enumerate() {
            let add = if position == 0 { PathBuilder::move_to } else { PathBuilder::line_to };
            add(&mut path, x * self.scale, y * self.scale);
        }
        let mut paint = Paint::default();
        paint.set_color_rgba8(colour.0[0], colour.0[1], colour.0[2], (opacity * 255.0) as u8);
        let Image { width, height, pixels } = &mut self.image;
        let pixmap = PixmapMut::from_bytes(pixels.as_flattened_mut(), *width as u32, *height as u32);
        if let (Some(pixmap), Some(path)) = (pixmap, path.finish()) {
            how(pixmap, &path, &paint);
        }
    }
}

impl Canvas for Raster {
    fn line(&mut self, from: Point, to: Point, pen: Pen) {
        let dash = pen.dashed.then(|| StrokeDash::new(vec![4.0 * self.scale, 3.0 * self.scale], 0.0)).flatten();
        let stroke = Stroke { width: pen.width * self.scale, dash, ..Stroke::default() };
        self.draw(&[from, to], pen.colour, pen.opacity, |mut pixmap, path, paint| {
            pixmap.stroke_path(path, paint, &stroke, Transform::identity(), None);
        });
    }

    fn polygon(&mut self, corners: &[Point], colour: Rgb, opacity: f32) {
        self.draw(corners, colour, opacity, |mut pixmap, path, paint| {
            pixmap.fill_path(path, paint, FillRule::Winding, Transform::identity(), None);
        });
    }

    fn text(&mut self, [x, y]: Point, anchor: Anchor, text: &str, size: f32, colour: Rgb) {
        let before = font::text_width(text, size) * f32::from(anchor as u8) / 2.0;
        let font = font::sized(size * self.scale);
        let mut pen = ab_glyph::point((x - before) * self.scale, (y + font::BASELINE * size) * self.scale);
        (pen.x, pen.y) = (pen.x.round(), pen.y.round());
        let Image { width, height, pixels } = &mut self.image;
        for c in text.chars() {
            let mut glyph = font.scaled_glyph(c);
            glyph.position = pen;
            pen.x += font.h_advance(glyph.id);
            let Some(outline) = font.outline_glyph(glyph) else { continue };
            let corner = outline.px_bounds().min;
            outline.draw(|across, down, coverage| {
                let (x, y) = (corner.x as isize + across as isize, corner.y as isize + down as isize);
                if (0..*width as isize).contains(&x) && (0..*height as isize).contains(&y) {
                    let pixel = &mut pixels[y as usize * *width + x as usize];
                    *pixel = Rgb([pixel[0], pixel[1], pixel[2]]).mix(colour, coverage.min(1.0)).opaque();
                }
            });
        }
    }
}

impl Sheet for Raster {
    fn inset(&mut self, corner: Point, _size: Point, image: &Image, draw: &dyn Fn(&mut dyn Canvas)) {
        let mut inner = Self { image: image.clone(), scale: self.scale };
        draw(&mut inner);
        let [left, top] = corner.map(|points| (points * self.scale).round() as usize);
        for (y, line) in (top..self.image.height).zip(inner.image.pixels.chunks(image.width.max(1))) {
            self.image.line_mut(y).iter_mut().skip(left).zip(line).for_each(|(to, from)| *to = *from);
        }
    }
}
