//! The details of the selection, with links to its partners.

mod call;
mod device;
mod message;
mod work;
mod writer;

use egui::Ui;
use rankline_analysis::Call;
use rankline_picture::charts::differences::letter;
use rankline_picture::palette::Group;
use rankline_picture::words;

use self::writer::{Link, Writer};
use super::facts::fact;
use crate::selection::Subject;
use crate::style;
use crate::workspace::Workspace;

pub fn details(ui: &mut Ui, workspace: &mut Workspace) {
    let mut explainer = std::mem::take(&mut workspace.document_mut().explainer);
    let document = workspace.document();
    let Some(selection) = &document.selector.current else {
        return style::placeholder(
            ui,
            "Click a call, the time between two or an arrow\nto see its details and its partners",
        );
    };
    ui.spacing_mut().item_spacing.y = 2.0;
    let mut writer = Writer { document, followed: None };
    match selection.subject {
        Subject::Call(call) => {
            writer.call(ui, call);
            writer.device(ui, call, selection);
            // A launch waits where the queue is full, or the memory of its copy is not pinned.
            let group = document.palette.look(call.region).group;
            if group.can_wait() || group == Group::Launch {
                let explanation = explainer.explain(ui, &document.trace, document.diagnoser.answer(), call);
                writer.wait(ui, explanation, selection);
            }
            writer.dealings(ui, call, selection);
            writer.samples(ui, selection);
            writer.callers(ui, "Called from", selection);
            alignments(&mut writer, ui, workspace, call);
        }
        Subject::Message(message) => writer.message(ui, message, &selection.related),
        Subject::Interval(interval) => writer.interval(ui, interval, selection),
        Subject::Nothing(row, time) => {
            ui.label(style::bold("No call"));
            writer.place(ui, row);
            fact(ui, "Time", words::moment(time, 1));
            writer.samples(ui, selection);
        }
    }
    let followed = writer.followed;
    workspace.document_mut().explainer = explainer;
    match followed {
        Some(Link::Pick(pick, then)) => workspace.pick(pick, then),
        Some(Link::Source(file, line)) => workspace.show_source((&file, line)),
        Some(Link::AlignAt(call)) => workspace.align_at(call),
        Some(Link::Align(own, other)) => workspace.align((workspace.active, own), other),
        None => return,
    }
    ui.request_repaint();
}

fn alignments(writer: &mut Writer, ui: &mut Ui, workspace: &Workspace, call: Call) {
    if workspace.documents.len() > 1 {
        writer.link(ui, "Align the runs", "at this call in each".into(), Link::AlignAt(call));
    }
    for (position, other) in
        workspace.documents.iter().enumerate().filter(|&(position, _)| position != workspace.active)
    {
        if let Some(&Subject::Call(theirs)) = other.selector.current.as_ref().map(|selection| &selection.subject) {
            let text =
                format!("with the {} that is selected in {}", other.region_name(theirs.region), letter(position));
            writer.link(ui, "", text, Link::Align(call.entered, (position, theirs.entered)));
        }
    }
}
