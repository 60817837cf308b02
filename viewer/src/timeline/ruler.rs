//! The ruler, and the range that a drag on it marks and measures.

use egui::{Align, Align2, Button, Layout, Painter, Pos2, Rect, Sense, Shape, Stroke, Ui, UiBuilder, pos2, vec2};
use rankline_analysis::{Nanos, TimeRange};
use rankline_picture::canvas::text_width;
use rankline_picture::colour::Theme;
use rankline_picture::words;

use super::gestures::{Track, navigate_time};
use crate::style;
use crate::workspace::Workspace;

pub fn show(ui: &mut Ui, workspace: &mut Workspace, marking_from: &mut Option<Nanos>, rect: Rect, beside: Rect) {
    let response = ui.interact(rect, ui.scope_id().with("ruler"), Sense::CLICK | Sense::DRAG);
    style::name(&response, "Ruler");
    navigate_time(ui, &response, workspace, false);
    let (theme, track) = (style::theme_of(ui), workspace.track(rect));
    if response.drag_started() {
        *marking_from = ui.input(|input| input.pointer.press_origin()).map(|origin| track.time(origin.x));
    }
    if let Some((from, pointer)) = marking_from.zip(response.interact_pointer_pos()).filter(|_| response.dragged()) {
        let to = track.time(pointer.x);
        workspace.view.marked = Some(TimeRange::new(from.min(to), from.max(to))).filter(|range| !range.is_empty());
    } else if response.clicked() {
        workspace.view.marked = None;
    }

    super::steps::show(ui, workspace, track);
    let painter = ui.painter();
    let (ticks, pen) = (track.axis.ticks(), Stroke::new(1.0, theme.weak_text()));
    for (x, label) in ticks.marks {
        let x = rect.left() + x;
        painter.vline(x, rect.bottom() - if label.is_some() { 8.0 } else { 4.0 }..=rect.bottom() - 1.0, pen);
        let Some(label) = label else { continue };
        let half = text_width(&label, style::SMALL.size) / 2.0;
        let at = pos2(x.max(rect.left() + half).min(rect.right() + 10.0 - half), rect.bottom() - 8.0);
        painter.text(at, Align2::CENTER_BOTTOM, label, style::SMALL, theme.text().into());
    }
    if let Some(origin) = ticks.origin {
        let at = pos2(beside.right() - 8.0, rect.bottom() - 8.0);
        style::fitted_text(painter, at, Align2::RIGHT_BOTTOM, &origin, (style::SMALL, theme.text()), beside.width());
    }
    for (position, bookmark) in workspace.document().notes.bookmarks.iter().enumerate() {
        let at = pos2(track.x(bookmark.range().start + workspace.document().shift), rect.bottom() - 11.0);
        if rect.x_range().contains(at.x) {
            flag(painter, at, theme);
            let area = ui.interact(
                Rect::from_min_size(at, vec2(9.0, 11.0)),
                response.id.with(("flag", position)),
                Sense::hover(),
            );
            area.on_hover_text(if bookmark.note.is_empty() { "Bookmark" } else { &bookmark.note });
        }
    }
    shade_marked(ui, workspace, track);
    measure(ui, workspace, track, response.dragged());
    response.on_hover_cursor(egui::CursorIcon::Text);
}

pub fn flag(painter: &Painter, top: Pos2, theme: Theme) {
    let corners = vec![top, top + vec2(8.0, 3.5), top + vec2(0.0, 7.0)];
    painter.add(Shape::convex_polygon(corners, style::accent(theme), Stroke::NONE));
    painter.vline(top.x, top.y..=top.y + 11.0, Stroke::new(1.0, style::accent(theme)));
}

pub fn shade_marked(ui: &Ui, workspace: &Workspace, track: Track) {
    let Some(marked) = workspace.view.marked else { return };
    let (theme, painter) = (style::theme_of(ui), ui.painter_at(track.rect));
    let [left, right] = [marked.start, marked.end].map(|time| track.x(time));
    style::veil_outside(&painter, track.rect, (left..=right).into(), theme);
    for x in [left, right] {
        painter.vline(x, track.rect.y_range(), Stroke::new(1.0, theme.text()));
    }
}

/// The marked range's length, and the buttons that zoom to it or drop it.
fn measure(ui: &mut Ui, workspace: &mut Workspace, track: Track, is_dragging: bool) {
    let Some(marked) = workspace.view.marked else { return };
    let (length, rect) = (words::duration(marked.duration().0), track.rect);
    let width = text_width(&length, style::BODY.size) + if is_dragging { 18.0 } else { 128.0 };
    let middle = track.x(marked.start).max(rect.left()).midpoint(track.x(marked.end).min(rect.right()));
    let left = (middle - width / 2.0).min(rect.right() - width).max(rect.left());
    let chip = Rect::from_min_size(pos2(left, rect.top() + 2.0), vec2(width, rect.height() - 5.0));
    ui.painter().rect(chip, 4.0, ui.visuals().window_fill, ui.visuals().selection.stroke, egui::StrokeKind::Inside);
    let inside = UiBuilder::new().max_rect(chip.shrink2(vec2(7.0, 0.0))).layout(Layout::left_to_right(Align::Center));
    let ui = &mut ui.new_child(inside);
    ui.label(style::bold(length));
    if is_dragging {
        return;
    }
    if ui.add(Button::new("Zoom").small().selected(true)).on_hover_text("Zoom to this range (Z)").clicked() {
        workspace.view.jump(marked);
        workspace.view.marked = None;
    }
    if ui.add(Button::new("Clear").small()).on_hover_text("Let the charts follow the view again (Escape)").clicked() {
        workspace.view.marked = None;
    }
}
