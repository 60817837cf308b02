//! The wheel and drags, over anything that lies along the time axis.

use egui::{Event, Modifiers, MouseWheelUnit, Pos2, Rect, Response, Sense, Ui, Vec2};
use rankline_analysis::{Nanos, TimeRange};
use rankline_picture::axis::{self, TimeAxis};

use crate::document::Document;
use crate::style;
use crate::workspace::Workspace;

/// One notch of the wheel zooms so much. Through VNC each notch arrives twice.
pub const ZOOM_STEP: f64 = 1.25;
/// A touchpad's scroll of so many points is one notch.
const NOTCH: f32 = 40.0;

/// A range of time across a rectangle of the screen.
#[derive(Clone, Copy)]
pub struct Track {
    pub rect: Rect,
    pub axis: TimeAxis,
}

impl Track {
    pub fn x(self, time: Nanos) -> f32 {
        self.rect.left() + self.axis.x(time)
    }

    pub fn time(self, x: f32) -> Nanos {
        self.axis.time((x - self.rect.left()).clamp(0.0, self.axis.width))
    }

    pub fn between(self, one: Pos2, other: Pos2) -> TimeRange {
        TimeRange::new(self.time(one.x.min(other.x)), self.time(one.x.max(other.x)))
    }

    /// The part of the shared axis from the trace's start on, in its own time.
    pub fn of(self, document: &Document) -> Option<Self> {
        let rect = self.rect.with_min_x(self.x(document.shift).round().max(self.rect.left()));
        let axis = TimeAxis { range: document.to_own(self.axis.range), width: rect.width() };
        (axis.width >= 2.0 && !axis.range.is_empty()).then_some(Self { rect, axis })
    }

    /// Where `range` lies, however far off the screen.
    pub fn span(self, range: TimeRange) -> [f64; 2] {
        [range.start, range.end].map(|time| f64::from(self.rect.left()) + self.axis.exact_x(time))
    }
}

/// The notches turned over `response`. They are read raw, since egui's smoothing would spread one over many frames.
pub fn wheel(ui: &Ui, response: &Response) -> Vec<(Vec2, Modifiers)> {
    let notches = |event: &Event| match *event {
        Event::MouseWheel { unit: MouseWheelUnit::Point, delta, modifiers, .. } => Some((delta / NOTCH, modifiers)),
        Event::MouseWheel { delta, modifiers, .. } => Some((delta, modifiers)),
        _ => None,
    };
    if response.hovered() { ui.input(|input| input.events.iter().filter_map(notches).collect()) } else { Vec::new() }
}

/// Zooms with the wheel and, if `drags`, pans with a drag.
pub fn navigate_time(ui: &Ui, response: &Response, workspace: &mut Workspace, drags: bool) {
    let (rect, view) = (response.rect, &mut workspace.view);
    let before = view.range();
    if let Some(pointer) = response.hover_pos() {
        let anchor = f64::from((pointer.x - rect.left()) / rect.width()).clamp(0.0, 1.0);
        workspace.pointer = Some(anchor);
        for (notches, _) in wheel(ui, response).into_iter().filter(|(_, modifiers)| modifiers.is_none()) {
            view.zoom(ZOOM_STEP.powf(notches.y.into()), anchor);
            view.pan(-0.1 * f64::from(notches.x));
        }
    }
    if let Some(moved) = response.total_drag_delta().filter(|_| drags && response.dragged()) {
        // From where the drag began: at the deepest zoom a frame's movement is less than a nanosecond.
        if response.drag_started() {
            ui.data_mut(|data| data.insert_temp(response.id, before));
        }
        let grabbed = ui.data(|data| data.get_temp(response.id)).unwrap_or(before);
        view.glide(axis::panned(grabbed, f64::from(-moved.x / rect.width()), view.limits()));
        ui.set_cursor_icon(egui::CursorIcon::Grabbing);
    }
    if view.range() != before {
        // Panels drawn before this one show the old view.
        ui.request_repaint();
    }
}

/// Zooms the rows with the wheel (with Ctrl, unless `plain_zooms`), and scrolls them with Shift and it, or a drag.
pub fn navigate_rows(ui: &Ui, response: &Response, document: &mut Document, plain_zooms: bool, drags: bool) {
    let y = response.hover_pos().map_or(0.0, |pointer| f64::from(pointer.y - response.rect.top()));
    let before = document.notes.scroll;
    for (notches, modifiers) in wheel(ui, response) {
        let (layout, notches) = (document.layout(), f64::from(notches.x + notches.y));
        if modifiers.shift {
            document.notes.scroll = layout.scrolled(-60.0 * notches);
        } else if modifiers.command || plain_zooms {
            document.notes.scroll = layout.zoomed(ZOOM_STEP.powf(notches), y);
        }
    }
    if drags && response.dragged() {
        document.notes.scroll = document.layout().scrolled((-response.drag_delta().y).into());
    }
    if document.notes.scroll != before {
        ui.request_repaint();
    }
}

pub fn scroll_bar(ui: &Ui, document: &mut Document, rect: Rect) {
    let layout = document.layout();
    if layout.fits() {
        return;
    }
    let response = ui.interact(rect, ui.scope_id().with("scroll bar"), Sense::CLICK | Sense::DRAG);
    crate::style::name(&response, "Scroll the rows");
    let total = layout.unpinned() as f64 * layout.lane_height;
    let length = (rect.height() * (layout.room() / total) as f32).max(24.0).min(rect.height() - 1.0);
    let rows_per_point = (total - layout.room()) / f64::from(rect.height() - length);
    let top = rect.top() + (layout.passed * layout.lane_height / rows_per_point) as f32;
    let handle = Rect::from_x_y_ranges(rect.x_range(), top..=top + length);
    if let Some(pointer) = response.interact_pointer_pos() {
        let is_on_handle = handle.y_range().contains(pointer.y - response.drag_delta().y);
        let moved = if is_on_handle { response.drag_delta().y } else { pointer.y - handle.center().y };
        document.notes.scroll = layout.scrolled(f64::from(moved) * rows_per_point);
    }
    let theme = style::theme_of(ui);
    let strength = if response.hovered() || response.dragged() { 0.8 } else { 0.35 };
    ui.painter().rect_filled(rect, 4.0, theme.surface());
    ui.painter().rect_filled(handle, 4.0, theme.rule().mix(theme.weak_text(), strength));
}
