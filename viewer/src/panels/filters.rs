//! The form for the filters.

use egui::{Button, ComboBox, TextEdit, Ui};
use rankline_analysis::{Nanos, RankList};
use rankline_picture::words;

use super::facts::line;
use crate::filters::{Filters, parse_bytes};
use crate::style;
use crate::tabs::Tab;
use crate::workspace::Workspace;

/// A run may make a communicator for every few ranks.
const MOST_COMMUNICATORS: usize = 500;

fn field(ui: &mut Ui, name: &str, text: &mut String, example: &str, is_understood: fn(&str) -> bool) {
    line(ui, name, |ui| {
        let edit = TextEdit::singleline(text)
            .hint_text(format!("any (e.g. {example})"))
            .desired_width(ui.available_width().min(150.0));
        if ui.add(edit).accessible_name(name).changed() {
            ui.request_repaint();
        }
    });
    if !text.trim().is_empty() && !is_understood(text) {
        ui.colored_label(ui.visuals().warn_fg_color, format!("Not understood, so ignored. Try {example}"));
    }
}

pub fn filters(ui: &mut Ui, workspace: &mut Workspace) {
    let trace = workspace.document().trace.clone();
    let (filters, tables) = (&mut workspace.filters, trace.tables());
    ui.spacing_mut().item_spacing.y = 3.0;
    field(ui, "Ranks", &mut filters.ranks, "0-15,64", |text| text.parse::<RankList>().is_ok());

    ui.label(style::bold("Calls"));
    line(ui, "Functions", |ui| {
        let hidden = filters.hidden_regions.len();
        let title = if hidden > 0 { format!("{hidden} hidden") } else { "All shown".into() };
        if ui.link(format!("{title}: choose in the legend")).clicked() {
            workspace.wanted_tab = Some(Tab::Legend);
        }
    });
    field(ui, "Shortest", &mut filters.shortest, "100us", |text| text.parse::<Nanos>().is_ok());
    field(ui, "Longest", &mut filters.longest, "1.5s", |text| text.parse::<Nanos>().is_ok());

    ui.label(style::bold("Messages"));
    line(ui, "Communicator", |ui| {
        let name = |comm| words::one_line(&tables.communicator_name(comm));
        let choice = ComboBox::from_id_salt("communicator").width(ui.available_width().min(150.0)).truncate();
        let choice = choice.selected_text(filters.comm.map_or("Any".into(), name)).show_ui(ui, |ui| {
            ui.selectable_value(&mut filters.comm, None, "Any");
            for (&id, communicator) in tables.communicators.iter().take(MOST_COMMUNICATORS) {
                let title = format!("{} ({})", name(id), words::counted(communicator.size.into(), "rank"));
                ui.selectable_value(&mut filters.comm, Some(id), title);
            }
        });
        choice.response.accessible_name("Communicator");
    });
    field(ui, "Tags", &mut filters.tag, "7,100-199", |text| text.parse::<RankList>().is_ok());
    field(ui, "Smallest", &mut filters.smallest, "4 KiB", |text| parse_bytes(text).is_some());
    field(ui, "Largest", &mut filters.largest, "1 MiB", |text| parse_bytes(text).is_some());
    if ui.add_enabled(*filters != Filters::default(), Button::new("Clear all filters")).clicked() {
        *filters = Filters::default();
    }
}
