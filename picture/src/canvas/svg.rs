//! Drawing as SVG. Text and lines stay vectors; the states, which may be millions, are one embedded image.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Anchor, Canvas, Image, Pen, Point, Sheet, font};
use crate::colour::Rgb;
use crate::words;

#[derive(Default)]
pub struct Svg {
    elements: Vec<String>,
}

fn escaped(text: &str) -> String {
    html_escape::encode_text(&words::one_line(text)).into_owned()
}

impl Svg {
    /// What `draw` draws shows `tip` under the pointer.
    pub fn with_tip(&mut self, tip: &str, draw: impl FnOnce(&mut Self)) {
        self.elements.push(format!("<g><title>{}</title>", escaped(tip)));
        draw(self);
        self.elements.push("</g>".into());
    }

    /// The same as [`Self::finish`] for a place inside a page of HTML, which needs no namespaces.
    pub fn finish_inline(self, [width, height]: Point) -> String {
        format!("<svg viewBox=\"0 0 {width} {height}\" width=\"{width}\">{}</svg>", self.elements.concat())
    }

    /// The document: `size` points, shown at `pixels`.
    pub fn finish(self, [width, height]: Point, pixels: [u32; 2]) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" width=\"{}\" \
             height=\"{}\" viewBox=\"0 0 {width} {height}\" font-family=\"Noto Sans, Helvetica, Arial, sans-serif\">\n\
             {}\n</svg>\n",
            pixels[0],
            pixels[1],
            self.elements.join("\n")
        )
    }
}

impl Canvas for Svg {
    fn line(&mut self, [x1, y1]: Point, [x2, y2]: Point, Pen { colour, opacity, width, dashed }: Pen) {
        let dashes = if dashed { r#" stroke-dasharray="4 3""# } else { "" };
        let pen = format!(r#"stroke="{colour}" stroke-opacity="{opacity}" stroke-width="{width:.2}"{dashes}"#);
        self.elements.push(format!(r#"<line x1="{x1:.2}" y1="{y1:.2}" x2="{x2:.2}" y2="{y2:.2}" {pen}/>"#));
    }

    fn polygon(&mut self, corners: &[Point], colour: Rgb, opacity: f32) {
        let points = corners.iter().map(|[x, y]| format!("{x:.2},{y:.2}")).collect::<Vec<_>>().join(" ");
        self.elements.push(format!(r#"<polygon points="{points}" fill="{colour}" fill-opacity="{opacity}"/>"#));
    }

    fn text(&mut self, [x, y]: Point, anchor: Anchor, text: &str, size: f32, colour: Rgb) {
        let text = escaped(text);
        let (anchor, y) = (["start", "middle", "end"][anchor as usize], y + font::BASELINE * size);
        self.elements.push(format!(
            r#"<text x="{x:.2}" y="{y:.2}" font-size="{size}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#
        ));
    }
}

impl Sheet for Svg {
    fn inset(&mut self, [x, y]: Point, [width, height]: Point, image: &Image, draw: &dyn Fn(&mut dyn Canvas)) {
        let (size, data) = (format!(r#"width="{width}" height="{height}""#), BASE64_STANDARD.encode(image.to_png()));
        self.elements.push(format!(r#"<svg x="{x}" y="{y}" {size}>"#));
        self.elements.push(format!(
            r#"<image {size} preserveAspectRatio="none" image-rendering="optimizeSpeed" xlink:href="data:image/png;base64,{data}"/>"#
        ));
        draw(self);
        self.elements.push("</svg>".into());
    }
}
