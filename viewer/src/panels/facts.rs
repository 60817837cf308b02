//! Lists of facts, each a name and a value.

use egui::{Label, Ui};

/// One line of a list of facts.
pub fn line(ui: &mut Ui, name: &str, value: impl FnOnce(&mut Ui)) {
    ui.horizontal_top(|ui| {
        ui.spacing_mut().interact_size.y = 18.0;
        let width = ui.weak(name).rect.width();
        ui.add_space((98.0 - width).max(0.0));
        value(ui);
    });
}

pub fn fact(ui: &mut Ui, name: &str, value: impl AsRef<str>) {
    line(ui, name, |ui| {
        drop(ui.add(Label::new(rankline_picture::words::one_line(value.as_ref())).wrap().selectable(true)))
    });
}
