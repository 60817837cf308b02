//! Lets the drawing that `render` shares paint on the window.

use egui::{Align2, Color32, FontId, Mesh, Painter, Pos2, Rect, Shape, Stroke, pos2, vec2};
use rankline_picture::canvas::{Anchor, Area, Canvas, Pen, Point};
use rankline_picture::colour::Rgb;

pub struct OnScreen<'a>(pub &'a Painter);

pub fn area_of(rect: Rect) -> Area {
    Area { left: rect.left(), top: rect.top(), width: rect.width(), height: rect.height() }
}

pub fn rect_of(area: Area) -> Rect {
    Rect::from_min_size(pos2(area.left, area.top), vec2(area.width, area.height))
}

impl Canvas for OnScreen<'_> {
    fn line(&mut self, from: Point, to: Point, pen: Pen) {
        let stroke = Stroke::new(pen.width, Color32::from(pen.colour).gamma_multiply(pen.opacity));
        let ends = [from, to].map(Pos2::from);
        match pen.dashed {
            true => self.0.extend(Shape::dashed_line(&ends, stroke, 5.0, 4.0)),
            false => drop(self.0.line_segment(ends, stroke)),
        }
    }

    fn polygon(&mut self, corners: &[Point], colour: Rgb, opacity: f32) {
        let corners = corners.iter().map(Pos2::from).collect();
        self.0.add(Shape::convex_polygon(corners, Color32::from(colour).gamma_multiply(opacity), Stroke::NONE));
    }

    fn text(&mut self, at: Point, anchor: Anchor, text: &str, size: f32, colour: Rgb) {
        let align = match anchor {
            Anchor::Start => Align2::LEFT_CENTER,
            Anchor::Middle => Align2::CENTER_CENTER,
            Anchor::End => Align2::RIGHT_CENTER,
        };
        self.0.text(at.into(), align, text, FontId::proportional(size), colour.into());
    }

    /// Two triangles, where a smoothed edge takes ten: a matrix has thousands, and there is no GPU.
    fn rectangle(&mut self, corner: Point, size: Point, colour: Rgb) {
        let mut mesh = Mesh::default();
        mesh.add_colored_rect(Rect::from_min_size(corner.into(), size.into()), colour.into());
        self.0.add(mesh);
    }
}
