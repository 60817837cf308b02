//! What the window remembers: the settings, the panels, and each trace's view and bookmarks.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use egui::Context;
use rankline_analysis::drafts::write_whole;
use rankline_picture::settings::Settings;

use super::job::{Job, Pace};
use super::notes::{Bookmark, SavedView, view_file};
use super::tabs::Layout;
use super::workspace::Workspace;

pub const PANELS_FILE: &str = "panels.json";

#[derive(Clone, PartialEq)]
enum Contents {
    Settings(Settings),
    Panels(Layout),
    View(Box<ViewUpdate>),
}

#[derive(Clone, PartialEq)]
struct ViewUpdate {
    view: SavedView,
    /// Every bookmark that this window has had. Any other in the file is another window's.
    own_bookmarks: Vec<Bookmark>,
    /// The range and the filters are those of the trace above it.
    is_stacked: bool,
}

/// Their scroll is left out, as its fractions need not survive JSON.
fn are_alike(a: &Bookmark, b: &Bookmark) -> bool {
    (&a.note, a.range()) == (&b.note, b.range())
}

impl ViewUpdate {
    fn applied_to(&self, on_disk: SavedView) -> SavedView {
        let mut view = self.view.clone();
        let is_anothers = |found: &Bookmark| !self.own_bookmarks.iter().any(|own| are_alike(own, found));
        view.notes.bookmarks.extend(on_disk.notes.bookmarks.into_iter().filter(is_anothers));
        if self.is_stacked {
            (view.range_ns, view.filters) = (on_disk.range_ns, on_disk.filters);
        }
        view
    }
}

type Files = BTreeMap<PathBuf, Contents>;

/// Saves soon after each change, since a window on a cluster is more often killed than closed.
#[derive(Default)]
pub struct Saver {
    known: Files,
    unsaved: Files,
    job: Job<Files, Result<(), String>>,
}

impl Saver {
    /// Notes what has changed. Files that have not are left alone, as another window may be writing them.
    pub fn note(&mut self, workspace: &Workspace, panels: Layout) {
        let (view, range) = (&workspace.view, workspace.view.range());
        let is_chosen = range != view.limits() && Some(range) != workspace.opening();
        let views = workspace.documents.iter().enumerate().map(|(position, document)| {
            let saved = SavedView {
                range_ns: is_chosen.then(|| document.to_own(range)).map(|own| [own.start.0, own.end.0]),
                filters: workspace.filters.clone(),
                notes: document.notes.clone(),
                rows: document.trace.rows().len(),
            };
            let file = view_file(&document.trace);
            let mut own_bookmarks = match self.known.get(&file) {
                Some(Contents::View(known)) => known.own_bookmarks.clone(),
                _ => Vec::new(),
            };
            for bookmark in &saved.notes.bookmarks {
                if !own_bookmarks.iter().any(|own| are_alike(own, bookmark)) {
                    own_bookmarks.push(bookmark.clone());
                }
            }
            (file, Contents::View(ViewUpdate { view: saved, own_bookmarks, is_stacked: position > 0 }.into()))
        });
        let settings = (Settings::FILE.into(), Contents::Settings(workspace.settings.clone()));
        // The same run may be stacked twice; the upper one is remembered.
        let files: Files = views.rev().chain([settings, (PANELS_FILE.into(), Contents::Panels(panels))]).collect();
        for (file, contents) in files {
            match self.known.get(&file) {
                Some(known) if *known == contents => continue,
                Some(_) => drop(self.unsaved.insert(file.clone(), contents.clone())),
                None => {}
            }
            self.known.insert(file, contents);
        }
    }

    /// Returns what went wrong, once.
    pub fn save_soon(&mut self, context: &Context, folder: &Path) -> Option<String> {
        if self.unsaved.is_empty() {
            return None;
        }
        let folder = folder.to_owned();
        self.job.ask(context, Pace::File, self.unsaved.clone(), move |files, worker| {
            worker.settle()?;
            Ok(write(&folder, files))
        });
        let outcome = self.job.take()?.flatten();
        (self.unsaved, self.job) = Default::default();
        outcome.err()
    }

    pub fn save_now(&mut self, folder: &Path) {
        let _ = write(folder, &std::mem::take(&mut self.unsaved));
    }
}

fn write(folder: &Path, files: &Files) -> Result<(), String> {
    let write_one = |(file, contents): (&PathBuf, &Contents)| {
        let json = match contents {
            Contents::Settings(settings) => serde_json::to_vec_pretty(settings),
            Contents::Panels(panels) => serde_json::to_vec_pretty(panels),
            Contents::View(update) => serde_json::to_vec_pretty(
                &update.applied_to(rankline_picture::settings::load(&folder.join(file)).unwrap_or_default()),
            ),
        }?;
        std::fs::create_dir_all(folder.join("views"))?;
        write_whole(&folder.join(file), true, |file| file.write_all(&json))
    };
    files.iter().try_for_each(write_one).map_err(|error| {
        format!("The view and bookmarks cannot be kept in {}: {error}; set XDG_STATE_HOME", folder.display())
    })
}
