//! The list of keys and gestures.

use egui::{Grid, RichText, ScrollArea, Ui};

use crate::commands::SECTIONS;
use crate::style;

const GESTURES: [(&str, &str); 11] = [
    ("Wheel", "Zoom time about the pointer"),
    ("Ctrl+wheel", "Zoom the rows (or turn it over their names)"),
    ("Shift+wheel", "Scroll the rows"),
    ("Drag", "Pan"),
    ("Shift+drag", "Zoom to a box of time and rows"),
    ("Ctrl+drag", "Shift one of several runs"),
    ("Drag on the ruler", "Select and measure a range"),
    ("Click", "Select a call, computation or a message"),
    ("Double-click", "Zoom to a call"),
    ("Click a name", "Fold threads, or open the call stack"),
    ("Right-click", "Pin, hide or sort rows"),
];

const READING: &str = "Reds are MPI, blues computation, turquoise OpenMP, and yellow is threads waiting. A pixel that \
    spans several calls is split in height as its time is split between them. An arrow is one message, and a dashed one a doubtful match. \
    Where they are too many, a dark line under each row marks its own, and the pointer shows its partners. \
    White triangles are markers, a yellow one ends a call that never \
    returned, magenta is the tracer stalling, and hatching is time that was not recorded. \
    Where rows share a line, pale dashes show that a few of them work while the rest wait.";

fn section(ui: &mut Ui, title: &str, lines: impl Iterator<Item = (String, &'static str)>) {
    ui.label(style::bold(title));
    Grid::new(title).min_row_height(17.0).spacing([12.0, 1.0]).show(ui, |ui| {
        for (keys, meaning) in lines {
            ui.label(RichText::new(keys).color(ui.visuals().hyperlink_color));
            ui.label(meaning);
            ui.end_row();
        }
    });
    ui.add_space(10.0);
}

pub fn show(ui: &mut Ui) {
    let screen = ui.content_rect().size();
    ui.set_width((screen.x - 80.0).min(1120.0));
    super::heading(ui, "Keys and mouse");
    let context = ui.ctx().clone();
    let keys = |ui: &mut Ui, position: usize| {
        let (title, entries) = SECTIONS[position];
        section(ui, title, entries.iter().map(|entry| (entry.key_names(&context).join("  or  "), entry.title)));
    };
    ScrollArea::both().max_height(screen.y - 150.0).min_scrolled_height(screen.y - 150.0).show(ui, |ui| {
        ui.horizontal_top(|ui| {
            ui.spacing_mut().item_spacing.x = 28.0;
            ui.vertical(|ui| {
                ui.set_width(380.0);
                section(ui, "Mouse", GESTURES.into_iter().map(|(gesture, meaning)| (gesture.into(), meaning)));
                ui.label(style::bold("Reading the timeline"));
                ui.add(egui::Label::new(READING).wrap());
            });
            ui.vertical(|ui| [0, 2].map(|position| keys(ui, position)));
            ui.vertical(|ui| [1, 3].map(|position| keys(ui, position)));
        });
    });
    if ui.button("Close").clicked() {
        ui.close();
    }
}
