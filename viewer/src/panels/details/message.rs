//! The details of a message.

use egui::Ui;
use rankline_analysis::{Call, Message};
use rankline_picture::words;

use super::writer::Writer;
use crate::panels::facts::fact;
use crate::selection::Pick;
use crate::style;

impl Writer<'_> {
    pub fn message(&mut self, ui: &mut Ui, message: Message, calls: &[Call]) {
        let trace = &self.document.trace;
        ui.label(style::bold("Message"));
        if message.doubtful {
            ui.colored_label(ui.visuals().warn_fg_color, "Events before it are lost, so the match is doubtful.");
        }
        let sending = calls.first().filter(|call| call.row == message.sender && call.entered <= message.sent);
        let receiving = calls.last().filter(|call| call.row == message.receiver && call.left >= message.received);
        for (name, row, time, call) in
            [("From", message.sender, message.sent, sending), ("To", message.receiver, message.received, receiving)]
        {
            let inside = call.map_or(String::new(), |call| format!(" in {}", self.document.region_name(call.region)));
            let pick = call.map_or(Pick::At { row, time, depth: None }, |call| Pick::Call(*call));
            self.link(ui, name, format!("{}{inside}", words::row_name(trace, row)), pick);
        }
        fact(ui, "Size", format!("{} ({})", words::bytes(message.bytes), words::counted(message.bytes, "byte")));
        fact(ui, "Tag", message.tag.to_string());
        fact(ui, "Communicator", trace.tables().communicator_name(message.comm));
        fact(ui, "Sent", words::moment(message.sent, 1));
        fact(ui, "Received", words::moment(message.received, 1));
        if let flight @ 1.. = (message.received - message.sent).0 {
            let rate = words::bytes(u128::from(message.bytes) * 1_000_000_000 / u128::from(flight));
            fact(ui, "Duration", format!("{} ({rate}/s)", words::duration(flight)));
        }
    }
}
