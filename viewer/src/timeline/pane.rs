//! One trace's rows. A worker paints the picture; until it comes, the last one is stretched to fit.

use egui::{Align2, Painter, Rect, Response, Sense, Stroke, StrokeKind, Ui};
use rankline_picture::canvas::Area;
use rankline_picture::rows::LaneKind;
use rankline_picture::timeline::{Hit, Label, Scene, Sign, SignKind};

use super::gestures::{Track, navigate_rows, navigate_time};
use super::hover::Pointed;
use super::{highlight, row_menu, ruler};
use crate::canvas::OnScreen;
use crate::diagnoser::State;
use crate::document::Document;
use crate::job::Pace;
use crate::pane::{Drawn, MenuTarget, paint};
use crate::selection::{Pick, Then};
use crate::style;
use crate::tabs::Tab;
use crate::workspace::Workspace;

/// A deeper stack, as recursion makes, would push every other row out of sight.
const DEEPEST_STACK: u32 = 64;

pub fn show(ui: &mut Ui, workspace: &mut Workspace, position: usize, rect: Rect) {
    let response = ui.interact(rect, ui.scope_id().with("rows"), Sense::CLICK | Sense::DRAG);
    style::name(&response, &format!("Timeline of {}", workspace.documents[position].name));
    let zoom_box = navigate(ui, &response, workspace, position);
    let (shared, painter) = (workspace.track(rect), ui.painter_at(rect));
    let Some(track) = shared.of(&workspace.documents[position]) else {
        return style::badge(ui, rect, Align2::CENTER_CENTER, "This run starts later");
    };
    let scene = workspace.scene(&workspace.documents[position], track.axis, ui.pixels_per_point());

    let document = &mut workspace.documents[position];
    if document.pane.job.ask(ui, Pace::Timeline, (document.trace.clone(), scene.clone()), paint) {
        deepen_stacks(ui, document);
        // For the colours, and for what waits for the first picture.
        if workspace.separate_colours() || workspace.documents[position].diagnoser.state == State::Unasked {
            ui.request_repaint();
        }
    }
    let document = &mut workspace.documents[position];
    let labels = document.pane.job.answered().map(|((_, old), drawn)| draw(&painter, track, &scene, old, drawn));
    let mut lines = highlight::draw(&painter, track, &scene, document);
    explain(ui, document, &scene, rect);

    let pointer = response.hover_pos().or(response.interact_pointer_pos());
    let pointed = pointer.filter(|&pointer| !response.dragged() && track.rect.contains(pointer)).and_then(|pointer| {
        let [x, y] = (pointer - track.rect.min).into();
        let hit = document.pane.job.fresh().and_then(|drawn| drawn.picture.hit([x, y]));
        Some(Pointed { band: scene.rows.band_at(y)?, x, time: scene.axis.time(x.floor() + 0.5), hit })
    });
    let is_current = document.pane.job.fresh().is_some();
    // The row's own menu is shown further on, and does not count as a popup until then.
    let has_menu = ui.any_popup_open() || response.context_menu_opened();
    if let Some(pointed) = pointed.as_ref().filter(|_| response.hovered() && is_current && !has_menu) {
        let mut hover = std::mem::take(&mut document.pane.hover);
        lines.extend(highlight::draw_arrows(
            &painter,
            track,
            &scene,
            &hover.show(&response, document, &scene, pointed),
        ));
        document.pane.hover = hover;
    }
    for mut label in labels.into_iter().flatten() {
        label.is_backed |= lines.iter().any(|&line| label.is_crossed_by(line));
        label.draw(&mut OnScreen(&painter));
    }
    if response.secondary_clicked() {
        document.pane.menu =
            pointed.as_ref().map(|pointed| MenuTarget { lanes: scene.rows.lanes.clone(), band: pointed.band.clone() });
    }
    row_menu::show(&response, workspace, position);
    ruler::shade_marked(ui, workspace, shared);
    if let Some(area) = zoom_box {
        let accent = style::accent(style::theme_of(ui));
        painter.rect(area, 0.0, accent.gamma_multiply(0.2), Stroke::new(1.0, accent), StrokeKind::Inside);
    }
    if let Some(pointed) = pointed.filter(|_| response.clicked()) {
        workspace.active = position;
        click(workspace, &scene, pointed, if response.double_clicked() { Then::Frame } else { Then::Stay });
    }
}

/// Returns the box that is being dragged out, if one is.
fn navigate(ui: &Ui, response: &Response, workspace: &mut Workspace, position: usize) -> Option<Rect> {
    if workspace.documents.len() > 1 && response.dragged() && ui.input(|input| input.modifiers.command) {
        let later = f64::from(response.drag_delta().x) * workspace.track(response.rect).axis.nanos_per_pixel();
        workspace.shift(position, later.round() as i64);
        return None;
    }
    let (track, pane) = (workspace.track(response.rect), &mut workspace.documents[position].pane);
    if response.drag_started() {
        pane.box_corner = ui.input(|input| input.pointer.press_origin().filter(|_| input.modifiers.shift));
    }
    let area = pane.box_corner.zip(response.interact_pointer_pos()).map(|(from, to)| Rect::from_two_pos(from, to));
    let pans = pane.box_corner.is_none();
    if !response.dragged() {
        pane.box_corner = None;
    }
    navigate_time(ui, response, workspace, pans);
    let document = &mut workspace.documents[position];
    navigate_rows(ui, response, document, false, pans);
    if let Some(area) = area.filter(|_| response.drag_stopped()) {
        // A box with no height is about time alone, and one with no width about rows.
        if area.height() > 8.0 {
            let [top, bottom] = [area.top(), area.bottom()].map(|y| f64::from(y - response.rect.top()));
            document.notes.scroll = document.layout().stretched(top, bottom);
        }
        if area.width() > 8.0 {
            workspace.view.jump(track.between(area.min, area.max));
        }
        ui.request_repaint();
    }
    area.filter(|_| response.dragged())
}

fn deepen_stacks(ui: &Ui, document: &mut Document) {
    for &(row, depth) in document.pane.job.answer().map_or(&[][..], |drawn| &drawn.picture.depths) {
        let depth = depth.min(DEEPEST_STACK);
        if let Some(levels) = document.notes.arrangement.stacks.get_mut(&row).filter(|levels| **levels < depth) {
            *levels = depth;
            ui.request_repaint();
        }
    }
}

/// Draws a picture of the scene `old` where its contents lie in `now`, and gives its names at their places there.
fn draw(painter: &Painter, track: Track, now: &Scene, old: &Scene, Drawn { texture, picture }: &Drawn) -> Vec<Label> {
    let (rect, across) = (track.rect, track.span(old.axis.range));
    let (top, split) = (f64::from(rect.top()), rect.top() + now.rows.scroll_top() as f32);
    let moved_y = |y: f64| match old.rows.lanes == now.rows.lanes {
        true => top + now.rows.y_of(old.rows.position_at(y)),
        false => top + y,
    };
    let old_height = f64::from(old.rows.height);
    let scrolled = rect.with_min_y(split.max(moved_y(old.rows.scroll_top()) as f32));
    style::draw_texture(painter, texture, [across, [top, top + old_height]], rect.with_max_y(split));
    style::draw_texture(painter, texture, [across, [moved_y(0.0), moved_y(old_height)]], scrolled);
    if now.rows.lanes.pinned > 0 {
        painter.hline(rect.x_range(), split - 3.0, Stroke::new(1.0, now.palette.theme.weak_text()));
    }

    let stretch = (across[1] - across[0]) / f64::from(old.axis.width);
    // In a picture that has shrunk, names would run into each other.
    if stretch < 0.9 || now.rows.lane_height < 0.9 * old.rows.lane_height {
        return Vec::new();
    }
    let moved = |label: &Label| {
        let ([x, y], Area { width, height, .. }) = (label.area.centre().map(f64::from), label.area);
        let [x, y] =
            [across[0] + x * stretch, if y < old.rows.scroll_top() { top + y } else { moved_y(y) }].map(|at| at as f32);
        let area = Area { left: x - width / 2.0, top: y - height / 2.0, width, height };
        rect.contains([x, y].into()).then(|| Label { area, ..label.clone() })
    };
    picture.labels.iter().filter_map(moved).collect()
}

/// Says why there is no picture, or that it is still coarse.
fn explain(ui: &mut Ui, document: &Document, scene: &Scene, rect: Rect) {
    let job = &document.pane.job;
    let (text, align) = match job.failure() {
        Some(failure) => (failure, Align2::CENTER_CENTER),
        None if document.info.events == 0 => ("This trace holds no events", Align2::CENTER_CENTER),
        None if scene.rows.lanes.all.is_empty() => ("Every row is hidden or filtered out", Align2::CENTER_CENTER),
        None if job.fresh().is_none_or(|drawn| drawn.picture.coarse) => ("Refining…", Align2::RIGHT_TOP),
        None => return,
    };
    style::badge(ui, rect, align, text);
}

fn click(workspace: &mut Workspace, scene: &Scene, Pointed { band, time, hit, .. }: Pointed, then: Then) {
    let pick = match (hit, scene.rows.lanes.all[band.lanes.start].kind) {
        (Some(Hit::Arrow(arrow)), _) => Pick::Message(arrow.message),
        (Some(Hit::Sign(Sign { kind: SignKind::Unfinished(_), row, time, .. })), _) => Pick::Unfinished(row, time),
        _ if band.lanes.len() > 1 => {
            // No one row is meant, so the click opens up those under it.
            return workspace.document_mut().notes.scroll =
                scene.rows.zoomed(8.0, band.top.midpoint(band.bottom).into());
        }
        (_, LaneKind::Level(row, depth)) => Pick::At { row, time, depth: Some(depth) },
        _ => match scene.rows.lanes.rows_in(&workspace.document().trace, band.lanes).iter().next() {
            Some(row) => Pick::At { row, time, depth: None },
            None => return,
        },
    };
    workspace.pick(pick, then);
    workspace.wanted_tab = Some(Tab::Details);
}
