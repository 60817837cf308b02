//! Choosing a trace. A cluster's desktop seldom has the portal that a native file dialog needs.

use std::path::{Path, PathBuf};

use egui::{Button, ScrollArea, Ui, vec2};
use rankline_picture::words;

use crate::job::{Job, Pace};
use crate::style;

/// A scratch folder may hold millions of files.
const MOST_ENTRIES: usize = 20_000;

enum Place {
    Trace,
    /// Whether each entry is a trace, and its name.
    Folder(Vec<(bool, std::ffi::OsString)>),
    Unreadable(String),
}

pub struct Browser {
    path: PathBuf,
    typed: String,
    job: Job<PathBuf, Place>,
}

fn is_trace(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("rankline") || ending.eq_ignore_ascii_case("otf2"))
}

fn look_at(path: &Path) -> Place {
    if path.is_file() || is_trace(path) {
        return Place::Trace;
    }
    let entries = match path.read_dir() {
        Ok(entries) => entries.flatten().take(MOST_ENTRIES).map(|entry| entry.path()),
        Err(error) => return Place::Unreadable(format!("Cannot read {}: {error}", path.display())),
    };
    let entries = entries.filter(|path| is_trace(path) || path.is_dir());
    let mut entries: Vec<_> =
        entries.filter_map(|path| Some((is_trace(&path), path.file_name()?.to_owned()))).collect();
    entries.retain(|(_, name)| !name.as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(|(is_trace, name)| (!is_trace, name.to_ascii_lowercase()));
    Place::Folder(entries)
}

impl Browser {
    pub fn new(path: PathBuf) -> Self {
        Self { path, typed: String::new(), job: Job::default() }
    }

    pub fn show(&mut self, ui: &mut Ui) -> Option<PathBuf> {
        ui.set_width(560.0);
        let is_entered = super::main_field(ui, &mut self.typed, "Path", "Choose below, or type a path");
        self.job.ask(ui, Pace::File, self.path.clone(), |path, _| Ok(look_at(path)));
        let mut chosen = None;
        ui.horizontal(|ui| {
            if ui.button("↑ Up").clicked() {
                chosen = self.path.parent().map(Path::to_owned);
            }
            ui.add(egui::Label::new(self.path.to_string_lossy()).truncate());
        });
        ui.separator();
        let height = (ui.content_rect().height() - 260.0).min(320.0);
        ui.allocate_ui(vec2(560.0, height), |ui| {
            ui.set_height(height);
            match self.job.fresh() {
                Some(Place::Folder(entries)) if entries.is_empty() => {
                    style::placeholder(ui, "No traces or folders here")
                }
                Some(Place::Folder(entries)) => {
                    ScrollArea::vertical().auto_shrink(false).show_rows(ui, 22.0, entries.len(), |ui, visible| {
                        for (is_trace, name) in &entries[visible] {
                            let title = words::one_line(&name.to_string_lossy());
                            let title = if *is_trace { style::bold(title) } else { format!("{title}/").into() };
                            let button = Button::selectable(false, title).right_text("").truncate();
                            if ui.add(button.min_size(vec2(ui.available_width(), 22.0))).clicked() {
                                chosen = Some(self.path.join(name));
                            }
                        }
                    });
                }
                Some(Place::Unreadable(reason)) => style::placeholder(ui, reason),
                Some(Place::Trace) | None => {}
            }
        });
        let is_confirmed = super::buttons(ui, "Open");
        if (is_confirmed || is_entered) && !self.typed.trim().is_empty() {
            let typed = PathBuf::from(std::mem::take(&mut self.typed).trim());
            let in_home = typed.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            chosen = Some(in_home.unwrap_or(self.path.join(typed)));
        }
        // "Open" with nothing typed means this folder: a trace's name need not end in .rankline.
        if matches!(self.job.fresh(), Some(Place::Trace)) || is_confirmed && chosen.is_none() {
            return Some(self.path.clone());
        }
        if let Some(path) = chosen {
            self.path = path;
            ui.request_repaint();
        }
        None
    }
}
