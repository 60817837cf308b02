//! Under the rows: the key to their colours, and what the picture leaves unsaid.

use egui::{Align, Label, Layout, Rect, RichText, Sense, Ui, UiBuilder};
use rankline_analysis::format::RegionId;
use rankline_picture::canvas::{elide, text_width};
use rankline_picture::timeline::Picture;
use rankline_picture::words;

use crate::canvas::{OnScreen, area_of};
use crate::document::Document;
use crate::style;
use crate::workspace::Workspace;

pub fn show(ui: &mut Ui, workspace: &mut Workspace, position: usize, rect: Rect) {
    let document = &workspace.documents[position];
    let Some(picture) = document.pane.picture() else { return };
    let (upper, lower) = rect.split_top_bottom_at_fraction(0.5);
    let mut line = |rect: Rect| {
        let mut ui = ui.new_child(UiBuilder::new().max_rect(rect).layout(Layout::left_to_right(Align::Center)));
        ui.spacing_mut().interact_size.y = 16.0;
        ui
    };
    line(lower).add(Label::new(RichText::new(notes(document, picture).join("  ·  ")).small().weak()).truncate());
    let ui = &mut line(upper);
    if let Some(heat) = &picture.heat {
        heat.draw_key(&mut OnScreen(ui.painter()), area_of(upper), style::SMALL.size, style::theme_of(ui));
        style::name(&ui.allocate_rect(upper, Sense::hover()), &heat.key());
    } else if let Some(region) = legend(ui, document, picture) {
        workspace.active = position;
        workspace.show_region(region);
    }
}

fn notes(document: &Document, picture: &Picture) -> Vec<String> {
    let mut notes = Vec::from_iter(document.notes.sort.as_ref().map(|sort| match document.sorter.failure() {
        Some(failure) => format!("Not sorted: {failure}"),
        None => format!("{} by {}", if document.sorter.is_busy() { "Sorting" } else { "Sorted" }, sort.measure.name()),
    }));
    let hidden = document.notes.arrangement.hidden.len() as u64;
    notes.extend((hidden > 0).then(|| format!("{} hidden", words::counted(hidden, "row"))));
    let folded = document.layout().lanes_per_band() as u64;
    notes.extend((folded > 1).then(|| format!("{} rows to a line", words::count(folded))));
    notes.extend(picture.notes.iter().cloned());
    let helpers = document.lanes.helpers as u64;
    notes.extend((helpers > 0).then(|| format!("{} not shown", words::counted(helpers, "empty thread"))));
    notes
}

/// The largest functions in view. Gives the one that was clicked.
fn legend(ui: &mut Ui, document: &Document, picture: &Picture) -> Option<RegionId> {
    let (palette, mut clicked) = (&document.timeline_palette, None);
    let mut regions = palette.by_size(&picture.coverage);
    regions.sort_by_key(|&region| !palette.look(region).is_sought);
    for region in regions {
        let name = elide(&document.region_name(region), style::SMALL.size, 170.0).unwrap_or_default();
        if text_width(&name, style::SMALL.size) + 24.0 > ui.available_width() {
            break;
        }
        style::swatch(ui, palette.look(region).colour);
        let entry = ui.add(Label::new(RichText::new(name).small()).sense(Sense::click()));
        clicked = entry.on_hover_cursor(egui::CursorIcon::PointingHand).clicked().then_some(region).or(clicked);
        ui.add_space(6.0);
    }
    clicked
}
