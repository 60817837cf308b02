//! The selection and its partners, drawn over the picture.

use egui::{Painter, Pos2, Rect, Shape, Stroke, StrokeKind};
use rankline_analysis::{Call, DeviceLinks, Interval, Message, Nanos, RowId};
use rankline_picture::canvas::Point;
use rankline_picture::rows::LaneKind;
use rankline_picture::timeline::{Scene, head_of};

use super::gestures::Track;
use crate::document::Document;
use crate::selection::Subject;

struct Highlighter<'a> {
    painter: &'a Painter,
    track: Track,
    scene: &'a Scene,
}

/// Gives the ends of the arrows that it drew.
pub fn draw(painter: &Painter, track: Track, scene: &Scene, document: &Document) -> Vec<[Point; 2]> {
    let Some(selection) = &document.selector.current else { return Vec::new() };
    let highlighter = Highlighter { painter, track, scene };
    if let Some((_, parts)) = &selection.collective {
        // Frames round thousands of thin rows would only hide them.
        let in_view = parts.iter().filter(|_| scene.rows.lane_height >= 5.0);
        for part in in_view {
            let lane = scene.rows.lanes.lane_of(part.row);
            highlighter.frame(lane, part.begun, part.ended.unwrap_or(document.trace.duration()), 1.0);
        }
        if let Some(last) = parts.last().filter(|_| parts.len() > 1) {
            let (x, rect) = (track.x(last.begun), track.rect);
            let ends = [Pos2::new(x, rect.top()), Pos2::new(x, rect.bottom())];
            painter.extend(Shape::dashed_line(&ends, Stroke::new(1.0, scene.palette.theme.text()), 5.0, 4.0));
        }
    }
    match &selection.subject {
        Subject::Call(call) => {
            highlighter.call(call, 2.0);
            highlighter.device_links(call, &selection.device);
        }
        Subject::Message(message) => {
            selection.related.iter().for_each(|call| highlighter.call(call, 1.0));
            return draw_arrows(painter, track, scene, &[*message]);
        }
        Subject::Interval(Interval { row, range, .. }) => {
            highlighter.frame(scene.rows.lanes.lane_of(*row), range.start, range.end, 2.0)
        }
        &Subject::Nothing(row, time) => highlighter.frame(scene.rows.lanes.lane_of(row), time, time, 1.0),
    }
    draw_arrows(painter, track, scene, &selection.messages)
}

/// Gives their ends on the screen.
pub fn draw_arrows(painter: &Painter, track: Track, scene: &Scene, messages: &[Message]) -> Vec<[Point; 2]> {
    messages.iter().filter_map(|message| Highlighter { painter, track, scene }.arrow(message)).collect()
}

impl Highlighter<'_> {
    fn call(&self, call: &Call, width: f32) {
        let lane = self.scene.rows.lanes.lane_of(call.row);
        for lane in [lane, lane.and_then(|lane| self.level_lane(lane, call.row, call.depth))] {
            self.frame(lane, call.entered, call.left, width);
        }
    }

    fn level_lane(&self, lane: usize, row: RowId, depth: u32) -> Option<usize> {
        let position = lane + 1 + depth as usize;
        (self.scene.rows.lanes.all.get(position)?.kind == LaneKind::Level(row, depth)).then_some(position)
    }

    /// Two-toned, so that it shows on any colour.
    fn frame(&self, lane: Option<usize>, start: Nanos, end: Nanos, width: f32) {
        let (rows, area, theme) = (&self.scene.rows, self.track.rect, self.scene.palette.theme);
        let Some(lane) = lane.filter(|&lane| rows.shows(lane)) else { return };
        let (top, bottom) = rows.filled(&rows.band_of(lane));
        let rect =
            Rect::from_x_y_ranges(self.track.x(start)..=self.track.x(end), area.top() + top..=area.top() + bottom);
        let rect = rect.expand2((egui::vec2(4.0, 4.0) - rect.size()).max(egui::Vec2::ZERO) / 2.0);
        if rect.intersects(area) {
            let rect = rect.intersect(area.expand(6.0));
            self.painter.rect_stroke(rect, 0.0, Stroke::new(1.0, theme.background()), StrokeKind::Inside);
            self.painter.rect_stroke(rect, 0.0, Stroke::new(width, theme.arrow()), StrokeKind::Outside);
        }
    }

    fn device_links(&self, call: &Call, links: &DeviceLinks) {
        let launches =
            links.launch.iter().map(|launch| (launch, call)).chain(links.launched.iter().map(|work| (call, work)));
        for (launch, work) in launches {
            self.line(self.scene.ends_between([launch.row, work.row], [launch.entered, work.entered]));
        }
        if let Some(waiter) = links.waiter {
            self.line(self.scene.ends_between([call.row, waiter.row], [call.left, waiter.left]));
        }
        links.launch.iter().chain(&links.waiter).chain(&links.launched).for_each(|other| self.call(other, 1.0));
    }

    fn arrow(&self, message: &Message) -> Option<[Point; 2]> {
        self.line(self.scene.arrow_ends(message))
    }

    fn line(&self, ends: Option<[Point; 2]>) -> Option<[Point; 2]> {
        let [from, to] = ends?;
        let (theme, place) = (self.scene.palette.theme, |point: [f32; 2]| self.track.rect.min + point.into());
        let casing = Stroke::new(4.5, theme.background());
        self.painter.line_segment([from, to].map(place), casing);
        if let Some(head) = head_of(from, to, 4.0) {
            self.painter.add(Shape::convex_polygon(
                head.map(place).into(),
                theme.arrow(),
                Stroke { width: 1.0, ..casing },
            ));
        }
        self.painter.line_segment([from, to].map(place), Stroke::new(2.0, theme.arrow()));
        Some([from, to].map(|point| place(point).into()))
    }
}
