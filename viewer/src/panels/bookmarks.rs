//! Views to come back to, each with a note.

use egui::{Align, Button, Layout, TextEdit, Ui};
use rankline_picture::axis::TimeAxis;
use rankline_picture::words;

use crate::charts::header;
use crate::notes::Bookmark;
use crate::style;
use crate::table::{Cell, Table};
use crate::tabs::Tab;
use crate::workspace::Workspace;

pub fn bookmarks(ui: &mut Ui, workspace: &mut Workspace) {
    let copies = header(ui, Tab::Bookmarks, |ui| {
        if ui.button("Bookmark this view").clicked() {
            workspace.add_bookmark();
        }
    });
    if copies {
        let row = |bookmark: &Bookmark| {
            let [start, end] = [bookmark.start_ns, bookmark.end_ns].map(|time| Cell::Nanos(time.into()));
            ((), vec![Cell::Text(bookmark.note.clone()), start, end])
        };
        let table = Table::new(["Note", "Start", "End"], workspace.document().notes.bookmarks.iter().map(row));
        workspace.copy_csv(ui, table.to_csv());
    }
    let (view, notes) = (&mut workspace.view, &mut workspace.documents[workspace.active].notes);
    if notes.bookmarks.is_empty() {
        return style::placeholder(ui, "A bookmark keeps a view and your note on it, for the next time too");
    }
    let mut number = 0;
    notes.bookmarks.retain_mut(|bookmark| {
        number += 1;
        let (range, mut is_kept) = (bookmark.range(), true);
        ui.separator();
        ui.horizontal(|ui| {
            let start = TimeAxis { range, width: 100.0 }.describe(range.start);
            if ui.link(format!("{} from {start}", words::duration(range.duration().0))).clicked() {
                view.jump(range);
                notes.scroll = bookmark.scroll;
            }
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                is_kept = !ui.add(Button::new("Delete").small().frame_when_inactive(false)).clicked();
            });
        });
        let note = TextEdit::multiline(&mut bookmark.note).hint_text("Your note").desired_rows(1);
        ui.add(note.desired_width(f32::INFINITY)).accessible_name(format!("Note {number}"));
        is_kept
    });
}
