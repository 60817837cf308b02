//! The facts of the trace, and its warnings.

use egui::{Label, RichText, Ui};
use rankline_picture::words;

use super::facts::fact;
use crate::style;
use crate::workspace::Workspace;

pub fn about(ui: &mut Ui, workspace: &mut Workspace) {
    let document = workspace.document();
    let (info, tables) = (&document.info, document.trace.tables());
    ui.spacing_mut().item_spacing.y = 2.0;
    ui.label(style::bold(&document.name));
    for warning in &document.warnings {
        ui.add(Label::new(RichText::new(warning).color(ui.visuals().warn_fg_color)).wrap().selectable(true));
    }
    fact(ui, "Path", document.path.to_string_lossy());
    if let Some(command) = tables.commands.first().filter(|command| !command.is_empty()) {
        fact(ui, "Command", command.join(" "));
    }
    fact(ui, "Duration", words::duration(info.duration.0));
    let counts = [(info.ranks, "rank"), (info.threads, "thread"), (info.hosts, "host")];
    fact(ui, "Size", counts.map(|(count, noun)| words::counted(count.into(), noun)).join(", "));
    fact(ui, "Events", format!("{} in {}", words::count(info.events), words::bytes(info.bytes)));
    let messages = &info.messages;
    let unmatched = words::count(messages.unmatched_sends + messages.unmatched_receives);
    fact(ui, "Messages", format!("{} matched, {unmatched} unmatched", words::count(messages.matched)));
    if let Some(error) = info.clock_error.filter(|_| info.clocks > 1) {
        fact(ui, "Clocks", format!("{}, aligned within {}", info.clocks, words::duration(error.0)));
    }
    for (name, value) in tables.properties.iter().take(40) {
        fact(ui, &words::one_line(name), value);
    }
}
