//! Views to come back to, each with a note.

use egui::{Align, Button, Id, Key, KeyboardShortcut, Layout, Modifiers, TextEdit, Ui};
use rankline_analysis::TimeRange;
use rankline_picture::axis::TimeAxis;
use rankline_picture::charts::table::{Cell, Table};
use rankline_picture::words;

use crate::charts::header;
use crate::notes::Bookmark;
use crate::style;
use crate::tabs::Tab;
use crate::workspace::Workspace;

pub fn bookmarks(ui: &mut Ui, workspace: &mut Workspace) {
    let asked = header(ui, Tab::Bookmarks, |ui| {
        if ui.button("Bookmark this view").clicked() {
            workspace.add_bookmark();
        }
    });
    if asked.copies {
        let row = |bookmark: &Bookmark| {
            let [start, end] = [bookmark.start_ns, bookmark.end_ns].map(|time| Cell::Nanos(time.into()));
            ((), vec![Cell::Text(bookmark.note.clone()), start, end])
        };
        let table = Table::new(["Note", "Start", "End"], workspace.document().notes.bookmarks.iter().map(row));
        workspace.copy_csv(ui, table.to_csv());
    }
    let (shift, wants_note) = (workspace.document().shift, std::mem::take(&mut workspace.wants_note));
    let (view, notes) = (&mut workspace.view, &mut workspace.documents[workspace.active].notes);
    if notes.bookmarks.is_empty() {
        return style::placeholder(ui, "A bookmark keeps a view and your note on it, for the next time too");
    }
    let (mut number, count) = (0, notes.bookmarks.len());
    notes.bookmarks.retain_mut(|bookmark| {
        number += 1;
        let (range, mut is_kept) = (bookmark.range(), true);
        ui.separator();
        ui.horizontal(|ui| {
            let start = TimeAxis { range, width: 100.0 }.describe(range.start);
            if ui.link(format!("{} from {start}", words::duration(range.duration().0))).clicked() {
                view.jump(TimeRange::new(range.start + shift, range.end + shift));
                notes.scroll = bookmark.scroll;
            }
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                is_kept = !ui.add(Button::new("Delete").small().frame_when_inactive(false)).clicked();
            });
        });
        let (id, is_new) = (Id::unique(("note", number)), wants_note && number == count);
        if is_new {
            ui.memory_mut(|memory| memory.request_focus(id));
        }
        let note = TextEdit::multiline(&mut bookmark.note).id(id).hint_text("Your note; Enter ends it").desired_rows(1);
        let note = note.return_key(KeyboardShortcut::new(Modifiers::SHIFT, Key::Enter)).desired_width(f32::INFINITY);
        let note = ui.add(note).accessible_name(format!("Note {number}"));
        if is_new {
            note.scroll_to_me(None);
        }
        if note.has_focus() && ui.input(|input| input.key_pressed(Key::Enter) && !input.modifiers.shift) {
            note.surrender_focus();
        }
        is_kept
    });
}
