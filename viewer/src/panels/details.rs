//! The details of the selection, with links to its partners.

use egui::{Label, Ui};
use rankline_analysis::format::{CommId, RegionId};
use rankline_analysis::{Call, CollectivePart, Message, Nanos, RowId, SampledSpan, base_name};
use rankline_picture::words;

use super::{fact, line};
use crate::document::Document;
use crate::selection::{MOST_MESSAGES, Pick, Selection, Subject, Then};
use crate::style;
use crate::workspace::Workspace;

/// Writes the details, and notes which link was clicked.
struct Details<'a> {
    document: &'a Document,
    followed: Option<Pick>,
    source: Option<(String, u32)>,
}

pub fn details(ui: &mut Ui, workspace: &mut Workspace) {
    let document = workspace.document();
    let Some(selection) = &document.selector.current else {
        return style::placeholder(ui, "Click a call or an arrow in the timeline\nto see its details and its partners");
    };
    ui.spacing_mut().item_spacing.y = 2.0;
    let mut details = Details { document, followed: None, source: None };
    match selection.subject {
        Subject::Call(call) => details.call(ui, call, selection),
        Subject::Message(message) => details.message(ui, message, &selection.related),
        Subject::State(row, time, region) => {
            match region {
                Some(region) => details.title(ui, region),
                None => drop(ui.label(style::bold("No call"))),
            }
            details.place(ui, row);
            fact(ui, "Time", words::moment(time, 1));
        }
    }
    if let Some(sample) = selection.sample {
        details.sample(ui, sample);
    }
    let Details { followed, source, .. } = details;
    if let Some(pick) = followed {
        workspace.pick(pick, Then::Reveal);
    }
    if let Some((file, line)) = source {
        workspace.show_source((&file, line));
    }
}

impl Details<'_> {
    fn title(&self, ui: &mut Ui, region: RegionId) {
        ui.horizontal(|ui| {
            style::swatch(ui, self.document.palette.look(region).colour);
            ui.add(Label::new(style::bold(self.document.region_name(region))).wrap().selectable(true));
        });
    }

    fn place(&self, ui: &mut Ui, row: RowId) {
        let trace = &self.document.trace;
        let host = &trace.tables().hosts[trace.process_of(row).host as usize];
        fact(ui, "Where", format!("{} on {host}", words::row_name(trace, row)));
    }

    fn link(&mut self, ui: &mut Ui, name: &str, text: String, pick: Pick) {
        line(ui, name, |ui| {
            ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Wrap);
            if ui.link(text).clicked() {
                self.followed = Some(pick);
            }
        });
    }

    /// A function and its `place`, which leads to the source if the line is known.
    fn code(&mut self, ui: &mut Ui, name: &str, function: &str, place: String, source: Option<(&str, u32)>) {
        let text = words::one_line(format!("{}  {place}", words::short_function(function)).trim());
        let Some((file, number)) = source else { return fact(ui, name, text) };
        line(ui, name, |ui| {
            ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Wrap);
            if ui.link(text).on_hover_text(words::one_line(file)).clicked() {
                self.source = Some((file.into(), number));
            }
        });
    }

    fn sample(&mut self, ui: &mut Ui, sample: SampledSpan) {
        const MOST_FRAMES: usize = 64;
        let tables = self.document.trace.tables();
        fact(ui, "Nearest sample", words::moment(sample.taken, 1));
        for (position, frame) in tables.frames_of(sample.stack).take(MOST_FRAMES).enumerate() {
            let (function, place) = (&tables.function(frame.function).name, words::frame_place(tables, frame));
            let name = ["Found it in", "Its callers"].get(position).unwrap_or(&"");
            self.code(ui, name, function, place, tables.line_of(frame));
        }
    }

    fn call(&mut self, ui: &mut Ui, call: Call, selection: &Selection) {
        let trace = &self.document.trace;
        self.title(ui, call.region);
        self.place(ui, call.row);
        let length = words::duration((call.left - call.entered).0);
        fact(ui, "Duration", if call.unfinished { format!("At least {length}: it never returned") } else { length });
        fact(ui, "Start", words::moment(call.entered, 1));
        fact(ui, if call.unfinished { "Last seen" } else { "End" }, words::moment(call.left, 1));
        if let Some(wait) = self.document.wait_in(&call) {
            let culprit = Pick::At { row: wait.cause, time: wait.range.end - Nanos(1), depth: None };
            self.link(ui, "Waits", self.document.describe_wait(wait), culprit);
        }
        let region = trace.tables().region(call.region);
        if region.line > 0 {
            let place = format!("{}:{}", base_name(&region.file), region.line);
            self.code(ui, "Source", "", place, Some((&region.file, region.line)));
        }
        if let Some(site) = selection.site.map(|site| &trace.tables().sites[site.0 as usize]) {
            self.code(ui, "Call site", &site.location().function, site.line_or_offset(), site.call_line());
        }
        if let Some((comm, parts)) = &selection.collective {
            self.collective(ui, call, *comm, parts);
        }
        for &message in &selection.messages {
            let (name, word, peer) = match message.sender == call.row {
                true => ("Sent", "to", message.receiver),
                false => ("Received", "from", message.sender),
            };
            let text =
                format!("{} {word} rank {}, tag {}", words::bytes(message.bytes), trace.row(peer).rank, message.tag);
            self.link(ui, name, text, Pick::Message(message));
        }
        if selection.messages.len() >= MOST_MESSAGES {
            ui.weak(format!("Only the first {MOST_MESSAGES} messages are listed."));
        }
        for end in &selection.unmatched {
            let (word, lack) = if end.is_send { ("to", "receive") } else { ("from", "send") };
            let size = words::bytes(end.bytes);
            fact(
                ui,
                "Unmatched",
                format!("{size} {word} rank {}, tag {}: its {lack} is not in the trace", end.peer, end.tag),
            );
        }
        for (caller, position) in selection.related.iter().rev().zip(0..) {
            let name = if position == 0 { "Called from" } else { "" };
            self.link(ui, name, self.document.region_name(caller.region), Pick::Call(*caller));
        }
    }

    fn collective(&mut self, ui: &mut Ui, call: Call, comm: CommId, parts: &[CollectivePart]) {
        let trace = &self.document.trace;
        let name = trace.tables().communicator_name(comm);
        let size = trace.tables().communicators.get(&comm).map_or(0, |communicator| communicator.size as usize);
        let ranks = words::counted(parts.len() as u64, "rank");
        fact(
            ui,
            "Collective",
            if parts.len() < size { format!("{name}, {ranks} of {size} seen") } else { format!("{name}, {ranks}") },
        );
        let Some((first, last)) = parts.first().zip(parts.last()) else { return };
        if let Some(root) = parts.iter().find_map(|part| part.root) {
            fact(ui, "Root", format!("Rank {root}"));
        }
        let offset = |time: Nanos| match time.0 as i64 - call.entered.0 as i64 {
            0 => String::new(),
            later @ 1.. => format!(", {} later", words::duration(later.unsigned_abs())),
            earlier => format!(", {} earlier", words::duration(earlier.unsigned_abs())),
        };
        for (name, part) in [("First to come", first), ("Last to come", last)] {
            let text = format!("{}{}", words::row_name(trace, part.row), offset(part.begun));
            self.link(ui, name, text, Pick::At { row: part.row, time: part.begun, depth: None });
        }
    }

    fn message(&mut self, ui: &mut Ui, message: Message, calls: &[Call]) {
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
