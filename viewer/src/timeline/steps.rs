//! The program's time steps, as a band along the top of the ruler.

use egui::{Align2, FontId, Rect, Sense, Ui, pos2};
use rankline_analysis::units::Count;
use rankline_picture::canvas::text_width;
use rankline_picture::words;

use super::gestures::Track;
use crate::style;
use crate::workspace::Workspace;

const HEIGHT: f32 = 12.0;
/// Sets the band off from the overview above it.
const GAP: f32 = 3.0;
const FONT_SIZE: f32 = 9.0;
/// Where steps are narrower than this, only the slow ones are marked.
const NARROWEST: f32 = 3.0;

pub fn show(ui: &mut Ui, workspace: &mut Workspace, track: Track) {
    let (document, theme) = (workspace.document(), style::theme_of(ui));
    let (steps, view) = (document.steps(), document.to_own(track.axis.range));
    let Some(diagnosis) = document.diagnoser.answer().filter(|_| !steps.is_empty()) else { return };
    let band = Rect::from_x_y_ranges(track.rect.x_range(), track.rect.top() + GAP..=track.rect.top() + GAP + HEIGHT);
    let area = |number: usize| {
        let step = document.to_shared(steps[number]);
        Rect::from_x_y_ranges(
            track.x(step.start).max(band.left())..=track.x(step.end).min(band.right()),
            band.y_range(),
        )
    };
    let in_view =
        steps.partition_point(|step| step.end <= view.start)..steps.partition_point(|step| step.start < view.end);
    if in_view.is_empty() {
        return;
    }
    let (painter, whole) = (ui.painter_at(band), area(in_view.start).union(area(in_view.end - 1)));
    let are_apart = whole.width() >= NARROWEST * in_view.len() as f32;
    painter.rect_filled(whole, 0.0, theme.surface());
    for number in in_view.clone().filter(|number| are_apart && number % 2 == 0).take(band.width() as usize) {
        painter.rect_filled(area(number), 0.0, theme.rule());
    }
    let slow = diagnosis.detailed().slow_steps.iter().map(|step| step.number as usize - 1);
    for area in slow.filter(|number| in_view.contains(number)).map(area) {
        let line = Rect::from_min_max(
            pos2(area.left(), band.bottom() - 2.0),
            pos2(area.right().max(area.left() + 2.0), band.bottom()),
        );
        painter.rect_filled(line, 0.0, style::accent(theme));
    }
    let label = |area: Rect, texts: [String; 2]| {
        if let Some(text) = texts.into_iter().find(|text| text_width(text, FONT_SIZE) + 4.0 <= area.width()) {
            painter.text(
                area.center(),
                Align2::CENTER_CENTER,
                text,
                FontId::proportional(FONT_SIZE),
                theme.text().into(),
            );
        }
    };
    let name = |number: usize| Count(number as u64 + 1).to_string();
    if whole.width() >= (text_width(&name(in_view.end), FONT_SIZE) + 4.0) * in_view.len() as f32 {
        in_view.clone().for_each(|number| label(area(number), [format!("Step {}", name(number)), name(number)]));
    } else if !are_apart {
        label(whole, [format!("Steps {} to {}", name(in_view.start), name(in_view.end - 1)), "Steps".into()]);
    }

    let response = ui.interact(whole, ui.scope_id().with("steps"), Sense::CLICK);
    style::name(&response, "Time steps");
    let Some(pointer) = response.hover_pos().or(response.interact_pointer_pos()) else { return };
    let number = steps.partition_point(|step| step.end + document.shift <= track.time(pointer.x)).min(in_view.end - 1);
    let step = document.to_shared(steps[number]);
    if response.on_hover_text(format!("Step {}: {}", name(number), words::duration(step.duration().0))).clicked() {
        workspace.view.frame(step);
        workspace.framed_step = Some((number, workspace.view.range()));
    }
}
