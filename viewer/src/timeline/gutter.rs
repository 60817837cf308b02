//! The names of hosts, ranks and threads beside the rows. A click on one folds or opens it.

use egui::epaint::TextShape;
use egui::{Align2, CursorIcon, FontId, Painter, Rect, Sense, Stroke, Ui, pos2, vec2};
use rankline_picture::canvas::{elide, text_width};
use rankline_picture::colour::{Rgb, Theme};
use rankline_picture::rows::{LabelKind, LaneKind, RowLabel, RowLayout};
use rankline_picture::words;

use super::{gestures, row_menu};
use crate::document::{Document, toggle};
use crate::pane::MenuTarget;
use crate::style;
use crate::workspace::Workspace;

const HOST_STRIP: f32 = 20.0;
const THREAD_COLUMN: f32 = 112.0;
/// The room for a triangle.
const INDENT: f32 = 15.0;

fn host_strip(document: &Document) -> f32 {
    if document.lanes.hosts.is_empty() { 0.0 } else { HOST_STRIP }
}

fn rank_column(document: &Document) -> f32 {
    INDENT + text_width(&format!("Rank {}", document.trace.world_size()), style::BODY.size) + 10.0
}

pub fn width(document: &Document) -> f32 {
    // The ruler's origin has up to six decimals.
    let origin = text_width(&format!("{}.000000 s", document.trace.duration().0 / 1_000_000_000), style::SMALL.size);
    let threads = if document.lanes.has_threads { THREAD_COLUMN } else { 0.0 };
    (host_strip(document) + rank_column(document) + threads).max(origin + 12.0).max(80.0)
}

pub fn show(ui: &mut Ui, workspace: &mut Workspace, position: usize, rect: Rect) {
    let response = ui.interact(rect, ui.scope_id().with("names"), Sense::CLICK | Sense::DRAG);
    let document = &mut workspace.documents[position];
    style::name(&response, &format!("Rows of {}", document.name));
    gestures::navigate_rows(ui, &response, document, true, true);
    let (layout, painter) = (document.layout(), ui.painter_at(rect));
    let names = rect.with_min_x(rect.left() + host_strip(document));
    draw_hosts(&painter, document, &layout, rect);
    for label in layout.labels(&document.trace) {
        draw_label(&painter, document, &layout, names, &label);
        let area = Rect::from_center_size(pos2(names.center().x, rect.top() + label.y), vec2(names.width(), 10.0));
        ui.accesskit_node_builder(response.id.with(("lane", label.lane)), |node| {
            node.set_role(egui::Role::RowHeader);
            node.set_label(format!("{} {}", label.name, label.detail).trim());
            let [x0, y0, x1, y1] = [area.min.x, area.min.y, area.max.x, area.max.y].map(f64::from);
            node.set_bounds(egui::accesskit::Rect { x0, y0, x1, y1 });
        });
    }

    let pointer = response.hover_pos().or(response.interact_pointer_pos());
    if let Some((pointer, band)) = pointer.and_then(|pointer| Some((pointer, layout.band_at(pointer.y - rect.top())?)))
    {
        let action = action_at(document, &layout, band.lanes.start, pointer.x - names.left());
        let process = &document.trace.processes()[layout.lanes.all[band.lanes.start].process as usize];
        let host = words::one_line(&document.trace.tables().hosts[process.host as usize]);
        let hint = format!("Rank {} on {host}\n{}", process.rank, action.hint());
        response.clone().on_hover_cursor(CursorIcon::PointingHand).on_hover_text_at_pointer(hint);
        if response.clicked() {
            action.apply(document, &layout, band.top.midpoint(band.bottom));
        } else if response.secondary_clicked() {
            document.pane.menu = Some(MenuTarget { lanes: layout.lanes.clone(), band });
        }
    }
    row_menu::show(&response, workspace, position);
}

enum Action {
    FoldHost(u32),
    FoldRank(u32),
    OpenStack(rankline_analysis::RowId),
    Zoom,
}

/// What a click does at `x` from the left of the rank column.
fn action_at(document: &Document, layout: &RowLayout, position: usize, x: f32) -> Action {
    let lane = layout.lanes.all[position];
    let process = &document.trace.processes()[lane.process as usize];
    let is_pinned = position < layout.lanes.pinned;
    match lane.kind {
        LaneKind::Host => Action::FoldHost(process.host),
        _ if !is_pinned && x < 0.0 && layout.lanes_per_band() == 1 => Action::FoldHost(process.host),
        _ if !is_pinned && layout.lane_height < 8.0 => Action::Zoom,
        LaneKind::Rank => Action::FoldRank(lane.process),
        _ if !is_pinned && layout.lanes.is_threaded(&document.trace, process) && x < rank_column(document) => {
            Action::FoldRank(lane.process)
        }
        LaneKind::Thread(row) | LaneKind::Level(row, _) => Action::OpenStack(row),
    }
}

impl Action {
    fn hint(&self) -> &'static str {
        match self {
            Self::FoldHost(_) => "Click to fold or unfold the host",
            Self::FoldRank(_) => "Click to fold or unfold its threads",
            Self::OpenStack(_) => "Click to open or close the call stack",
            Self::Zoom => "Click or turn the wheel to zoom in on these rows",
        }
    }

    fn apply(self, document: &mut Document, layout: &RowLayout, y: f32) {
        let notes = &mut document.notes;
        match self {
            Self::FoldHost(host) => toggle(&mut notes.arrangement.folded_hosts, host),
            Self::FoldRank(process) => toggle(&mut notes.arrangement.exceptions, process),
            Self::Zoom => notes.scroll = layout.zoomed((22.0 / layout.lane_height).min(8.0), y.into()),
            Self::OpenStack(row) => {
                // Rows that fit by a narrow margin would all become too thin to name.
                if layout.lane_height < 24.0 {
                    notes.scroll.lane_height = Some(layout.lane_height.max(16.0));
                }
                document.toggle_stack(row);
            }
        }
    }
}

fn draw_hosts(painter: &Painter, document: &Document, layout: &RowLayout, rect: Rect) {
    let (theme, hosts, in_view) = (document.palette.theme, &layout.lanes.hosts, layout.scrolled_lanes());
    if layout.lane_height * layout.unpinned() as f64 <= 5.0 * hosts.len() as f64 {
        return;
    }
    let first = hosts.partition_point(|(_, lanes)| lanes.end <= in_view.start);
    for (host, lanes) in hosts[first..].iter().take_while(|(_, lanes)| lanes.start < in_view.end) {
        let top = layout.extent(lanes.start).0.max(layout.scroll_top()) as f32;
        let bottom = layout.extent(lanes.end - 1).1.min(layout.height.into()) as f32;
        let strip =
            Rect::from_min_max(rect.min + vec2(0.0, top + 1.0), rect.min + vec2(HOST_STRIP - 4.0, bottom - 1.0));
        painter.rect_filled(strip, 3.0, theme.surface().mix(theme.rule(), 0.5));
        let name = words::one_line(&document.trace.tables().hosts[*host as usize]);
        if let Some(name) = elide(&name, style::SMALL.size, strip.height() - 4.0) {
            let galley = painter.layout_no_wrap(name, style::SMALL, theme.weak_text().into());
            let corner = (strip.center() + vec2(-galley.size().y, galley.size().x) / 2.0).round();
            painter
                .add(TextShape::new(corner, galley, theme.weak_text().into()).with_angle(-std::f32::consts::FRAC_PI_2));
        }
    }
}

fn draw_label(painter: &Painter, document: &Document, layout: &RowLayout, names: Rect, label: &RowLabel) {
    let theme: Theme = document.palette.theme;
    let y = names.top() + label.y;
    if label.kind == LabelKind::Tick {
        let at = pos2(names.right() - 9.0, y.clamp(names.top() + 6.0, names.bottom() - 6.0));
        style::fitted_text(
            painter,
            at,
            Align2::RIGHT_CENTER,
            &label.name,
            (style::SMALL, theme.text()),
            names.width() - 9.0,
        );
        painter.hline(names.right() - 6.0..=names.right() - 1.0, y, Stroke::new(1.0, theme.weak_text()));
        return;
    }
    let (lane, (top, bottom)) = (layout.lanes.all[label.lane], layout.extent(label.lane));
    let font = FontId::proportional(((bottom - top) as f32 - 2.0).clamp(10.0, style::BODY.size).floor());
    let second_column = names.left() + rank_column(document);
    let write = |left: f32, text: &str, colour: Rgb, opened: Option<bool>| {
        if let Some(is_open) = opened.filter(|_| !text.is_empty()) {
            style::triangle(painter, pos2(left + 6.0, y), is_open, theme.weak_text());
        }
        let (at, room) = (pos2(left + INDENT, y), names.right() - left - INDENT - 3.0);
        style::fitted_text(painter, at, Align2::LEFT_CENTER, text, (font.clone(), colour), room);
    };
    let selected = document.selector.current.as_ref().and_then(|selection| layout.lanes.lane_of(selection.place().0));
    if selected == Some(label.lane) {
        let area = Rect::from_center_size(pos2(names.center().x - 1.0, y), vec2(names.width() - 2.0, font.size + 7.0));
        painter.rect_filled(area, 3.0, painter.ctx().global_style().visuals.selection.bg_fill);
    }
    let has_threads = layout.lanes.has_threads;
    if has_threads && label.kind == LabelKind::Head && top > layout.scroll_top() + 1.0 {
        painter.hline(names.left()..=names.right() - 4.0, names.top() + top as f32, Stroke::new(1.0, theme.rule()));
    }
    match lane.kind {
        LaneKind::Thread(row) => {
            let has_stack_open = document.notes.arrangement.stacks.contains_key(&row);
            write(names.left(), &label.name, theme.text(), Some(has_stack_open || !label.detail.is_empty()));
            write(second_column - 6.0, &label.detail, theme.weak_text(), Some(has_stack_open));
        }
        LaneKind::Level(..) => {
            write(if has_threads { second_column } else { names.left() } + 4.0, &label.detail, theme.weak_text(), None);
        }
        LaneKind::Rank | LaneKind::Host => {
            write(names.left(), &label.name, theme.text(), Some(false));
            write(second_column - 6.0, &label.detail, theme.weak_text(), None);
        }
    }
}
