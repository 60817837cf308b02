//! The timeline panel: the overview, the ruler, and a pane of rows for each trace.

mod foot;
mod gestures;
mod gutter;
mod highlight;
mod hover;
mod overview;
mod pane;
mod row_menu;
mod ruler;
mod steps;
mod title;

use egui::{Rect, Ui};
use rankline_analysis::Nanos;
use rankline_picture::axis::TimeAxis;

pub use self::gestures::{Track, navigate_time, wheel};
pub use self::overview::SummaryStrip;
pub use self::ruler::shade_marked;
use super::style;
use super::workspace::Workspace;

const OVERVIEW_HEIGHT: f32 = 26.0;
const RULER_HEIGHT: f32 = 37.0;
const TITLE_HEIGHT: f32 = 24.0;
const FOOT_HEIGHT: f32 = 38.0;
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
            if count > 1 && title::show(ui, workspace, position, strip(top, title_height).with_min_x(whole.left())) {
                self.closing = Some(position);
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
                // Right under the rows, where a few leave room.
                let layout = workspace.documents[position].layout();
                let used = (layout.y_of(layout.unpinned() as f64) as f32).clamp(0.0, rows.height()).round();
                foot::show(ui, workspace, position, strip(rows.top() + used + 4.0, FOOT_HEIGHT - 4.0));
            });
        }
        let ruler = strip(overview.bottom(), RULER_HEIGHT);
        ruler::show(ui, workspace, &mut self.marking_from, ruler, beside(ruler));
    }
}

impl Workspace {
    /// The view laid across `rect`.
    pub fn track(&self, rect: Rect) -> Track {
        Track { rect, axis: TimeAxis { range: self.view.range(), width: rect.width() } }
    }
}
