//! The summary timeline: how the rows' time is shared out at each moment.

use egui::{Align, Align2, Layout, Sense, Stroke, Ui, UiBuilder, pos2};
use rankline_analysis::TimeRange;
use rankline_picture::charts::Chart;

use super::parts::{along_the_axis, nothing, save_button};
use crate::filters::Counted;
use crate::style;
use crate::tabs::Tab;
use crate::timeline::{SummaryStrip, navigate_time, shade_marked};
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Summary(SummaryStrip);

impl Summary {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let (rect, theme) = (along_the_axis(ui, workspace), style::theme_of(ui));
        if rect.width() < 20.0 || rect.height() < 10.0 {
            return;
        }
        if workspace.document().drawn.is_empty() {
            return nothing(ui, workspace, "No row is shown", Counted::Rows);
        }
        let response = ui.interact(rect, ui.scope_id().with("summary"), Sense::CLICK | Sense::DRAG);
        style::name(&response, "Share of the rows in each function");
        navigate_time(ui, &response, workspace, true);
        let track = workspace.track(rect);
        let is_coarse = self.0.draw(ui, workspace.document(), track, workspace.filters.filter().durations);
        shade_marked(ui, workspace, track);
        let (painter, colour) = (ui.painter(), theme.weak_text().into());
        for (align, text) in
            [(Align2::RIGHT_TOP, "All rows"), (Align2::RIGHT_CENTER, "Half"), (Align2::RIGHT_BOTTOM, "None")]
        {
            let y = align.pos_in_rect(&rect).y;
            painter.text(pos2(rect.left() - 9.0, y), align, text, style::SMALL, colour);
            painter.hline(rect.left() - 6.0..=rect.left() - 1.0, y, Stroke::new(1.0, colour));
        }
        if is_coarse {
            style::badge(ui, rect, Align2::RIGHT_TOP, "Refining…");
        }
        if ui.rect_contains_pointer(ui.max_rect()) {
            let corner = UiBuilder::new().max_rect(rect.shrink(4.0)).layout(Layout::right_to_left(Align::Max));
            if save_button(&mut ui.new_child(corner), Tab::Summary) {
                workspace.wanted_picture = Some(Chart::Summary);
            }
        }
        let Some(time) = response.hover_pos().map(|pointer| track.time(pointer.x)) else { return };
        if response.on_hover_text_at_pointer(format!("{}\nClick to zoom in here", track.axis.describe(time))).clicked()
        {
            let (span, limits) = (track.axis.range.duration().0 / 4, workspace.view.limits());
            workspace.view.jump(rankline_picture::axis::centred(TimeRange::new(time, time), span, limits));
        }
    }
}
