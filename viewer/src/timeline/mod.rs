//! The timeline panel: the overview, the ruler, and a pane of rows for each trace.

mod gestures;
mod gutter;
mod highlight;
mod hover;
mod overview;
mod pane;
mod row_menu;
mod ruler;

use egui::{Align, Label, Layout, Rect, RichText, Sense, Ui, UiBuilder};
use rankline_analysis::Nanos;
use rankline_picture::axis::TimeAxis;
use rankline_picture::words;

pub use self::gestures::{Track, navigate_time};
pub use self::overview::SummaryStrip;
pub use self::ruler::shade_marked;
use super::style;
use super::workspace::Workspace;

const OVERVIEW_HEIGHT: f32 = 26.0;
const RULER_HEIGHT: f32 = 30.0;
const TITLE_HEIGHT: f32 = 24.0;
const FOOT_HEIGHT: f32 = 24.0;
const SCROLL_BAR_WIDTH: f32 = 12.0;

#[derive(Default)]
pub struct Timeline {
    overview: SummaryStrip,
    /// Where a drag on the ruler began.
    marking_from: Option<Nanos>,
    /// A trace to close once no panel needs it.
    pub closing: Option<usize>,
}

impl Timeline {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let whole = egui::emath::GuiRounding::round_to_pixels(ui.max_rect(), ui.pixels_per_point());
        let names = workspace.documents.iter().map(gutter::width).fold(0.0, f32::max).min(whole.width() / 3.0).round();
        let span = egui::Rangef::new(whole.left() + names, whole.right() - SCROLL_BAR_WIDTH);
        let count = workspace.documents.len();
        let title_height = if count > 1 { TITLE_HEIGHT } else { 0.0 };
        let rows_top = whole.top() + OVERVIEW_HEIGHT + RULER_HEIGHT;
        let part_height = ((whole.bottom() - rows_top) / count as f32).floor();
        if span.span() < 40.0 || part_height < title_height + FOOT_HEIGHT + 10.0 {
            return style::placeholder(ui, "There is too little room for the timeline");
        }
        workspace.axis_span = Some(span);
        let strip = |top: f32, height: f32| Rect::from_x_y_ranges(span, top..=top + height);
        let beside = |rect: Rect| rect.with_min_x(whole.left()).with_max_x(span.min);

        let overview = strip(whole.top(), OVERVIEW_HEIGHT);
        overview::show(&mut self.overview, ui, workspace, overview, beside(overview));
        for position in 0..count {
            let top = rows_top + position as f32 * part_height;
            let rows = strip(top + title_height, part_height - title_height - FOOT_HEIGHT);
            if count > 1 {
                self.title(ui, workspace, position, strip(top, title_height).with_min_x(whole.left()));
            }
            workspace.documents[position].height = rows.height();
            ui.push_id(position, |ui| {
                gutter::show(ui, workspace, position, beside(rows));
                gestures::scroll_bar(
                    ui,
                    &mut workspace.documents[position],
                    rows.with_min_x(span.max + 3.0).with_max_x(whole.right()),
                );
                pane::show(ui, workspace, position, rows);
                foot(ui, workspace, position, strip(rows.bottom() + 4.0, FOOT_HEIGHT - 4.0));
            });
        }
        let ruler = strip(overview.bottom(), RULER_HEIGHT);
        ruler::show(ui, workspace, &mut self.marking_from, ruler, beside(ruler));
    }

    fn title(&mut self, ui: &mut Ui, workspace: &mut Workspace, position: usize, rect: Rect) {
        let ui = &mut ui
            .new_child(UiBuilder::new().id_salt(position).max_rect(rect).layout(Layout::left_to_right(Align::Center)));
        let document = &workspace.documents[position];
        let (ranks, length) =
            (words::counted(document.info.ranks.into(), "rank"), words::duration(document.info.duration.0));
        let title = ui.selectable_label(
            position == workspace.active,
            style::bold(format!("{}  {}", letter(position), document.name)),
        );
        ui.weak(format!("{ranks}, {length}"));
        if title.on_hover_text("Show this trace in the charts").clicked() {
            workspace.active = position;
        }
        if ui.add(egui::Button::new("Close").small().frame_when_inactive(false)).clicked() {
            self.closing = Some(position);
        }
    }
}

/// What a stacked trace is called in tables.
pub fn letter(position: usize) -> char {
    (b'A' + (position % 26) as u8).into()
}

/// The legend of what is in view, and what the picture leaves unsaid.
fn foot(ui: &mut Ui, workspace: &mut Workspace, position: usize, rect: Rect) {
    let document = &workspace.documents[position];
    let Some(picture) = document.pane.picture() else { return };
    let ui = &mut ui.new_child(UiBuilder::new().max_rect(rect).layout(Layout::right_to_left(Align::Center)));
    ui.spacing_mut().interact_size.y = 16.0;
    let mut notes = Vec::new();
    notes.extend(document.notes.sort.as_ref().map(|sort| match document.sorter.failure() {
        Some(failure) => format!("Not sorted: {failure}"),
        None => format!("{} by {}", if document.sorter.is_busy() { "Sorting" } else { "Sorted" }, sort.measure.name()),
    }));
    notes.extend(document.diagnoser.is_busy().then(|| "Diagnosing…".into()));
    let hidden = document.notes.arrangement.hidden.len() as u64;
    notes.extend((hidden > 0).then(|| format!("{} hidden", words::counted(hidden, "row"))));
    let folded = document.layout().lanes_per_band() as u64;
    notes.extend((folded > 1).then(|| format!("{} rows to a line", words::count(folded))));
    notes.extend(picture.notes.iter().cloned());
    if !notes.is_empty() {
        ui.add(Label::new(RichText::new(notes.join("  ·  ")).small().weak()).truncate());
    }

    let mut regions: Vec<_> = picture.coverage.iter().filter(|(id, _)| !document.palette.look(**id).hidden).collect();
    regions.sort_by(|a, b| b.1.total_cmp(a.1));
    let mut clicked = None;
    ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
        for (&region, _) in regions {
            let name = rankline_picture::canvas::elide(&document.region_name(region), style::SMALL.size, 170.0)
                .unwrap_or_default();
            if rankline_picture::canvas::text_width(&name, style::SMALL.size) + 36.0 > ui.available_width() {
                break;
            }
            style::swatch(ui, document.palette.look(region).colour);
            let entry = ui.add(Label::new(RichText::new(name).small()).sense(Sense::click()));
            clicked = entry.on_hover_cursor(egui::CursorIcon::PointingHand).clicked().then_some(region).or(clicked);
            ui.add_space(6.0);
        }
    });
    if let Some(region) = clicked {
        workspace.active = position;
        workspace.show_region(region);
    }
}

impl Workspace {
    /// The view laid across `rect`.
    pub fn track(&self, rect: Rect) -> Track {
        Track { rect, axis: TimeAxis { range: self.view.range(), width: rect.width() } }
    }
}
