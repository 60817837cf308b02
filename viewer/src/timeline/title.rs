//! The line above each of several stacked traces.

use egui::{Align, Button, DragValue, Layout, Rect, Ui, UiBuilder};
use rankline_analysis::Nanos;
use rankline_picture::canvas::elide;
use rankline_picture::charts::differences::letter;
use rankline_picture::words;

use crate::style;
use crate::workspace::Workspace;

/// `-1.5ms`
fn parse_offset(text: &str) -> Option<f64> {
    let text = text.trim().trim_start_matches('+').replace('µ', "u");
    let length = text.trim_start_matches(['-', '−']);
    let nanos = length.parse::<Nanos>().ok()?.0 as f64;
    Some(if length.len() < text.len() { -nanos } else { nanos })
}

/// Says whether the trace is to be closed.
pub fn show(ui: &mut Ui, workspace: &mut Workspace, position: usize, rect: Rect) -> bool {
    let ui = &mut ui
        .new_child(UiBuilder::new().id_salt(position).max_rect(rect).layout(Layout::left_to_right(Align::Center)));
    let document = &workspace.documents[position];
    let name = elide(&document.name, style::BODY.size, (rect.width() - 400.0).max(80.0)).unwrap_or_default();
    let title = ui.radio(position == workspace.active, style::bold(format!("{}  {name}", letter(position))));
    ui.weak(format!(
        "{}, {}",
        words::counted(document.info.ranks.into(), "rank"),
        words::duration(document.info.duration.0)
    ));
    if title.on_hover_text("Show this trace in the charts").clicked() {
        workspace.active = position;
    }
    if position > 0 {
        let (before, speed) =
            (workspace.offset(position), workspace.view.range().duration().0 as f64 / f64::from(rect.width()));
        let signed =
            |nanos: f64, _| format!("{}{}", if nanos < 0.0 { "-" } else { "+" }, words::duration(nanos.abs() as u64));
        let mut offset = before;
        ui.label("Shift");
        let field =
            DragValue::new(&mut offset).speed(speed.max(1.0)).custom_formatter(signed).custom_parser(parse_offset);
        let hint = "Drag or type it, or drag the rows with Ctrl. The details of a call align the runs there.";
        ui.add(field.update_while_editing(false))
            .accessible_name(format!("Shift of {}: {}", letter(position), signed(before as f64, 0..=0)))
            .on_hover_text(hint);
        if offset != before {
            workspace.shift(position, offset.saturating_sub(before));
            ui.request_repaint();
        }
    }
    ui.add(Button::new("Close").small()).clicked()
}
