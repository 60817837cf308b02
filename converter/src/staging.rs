//! Whether an output may be written at a path, and how a folder of several entries takes the place of an earlier one.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rankline_analysis::Progress;
use rankline_analysis::drafts::{DRAFT_PREFIX, Draft, OTF2_EXTENSIONS, Overlap, has_extension_among, overlap};

use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    File,
    /// With these entries at most. The first is the one that makes the folder look finished.
    Folder(&'static [&'static str]),
}

pub(crate) struct Place {
    pub path: PathBuf,
    shape: Shape,
    may_replace: bool,
}

impl Place {
    pub fn new(path: &Path, shape: Shape, input: &Path, may_replace: bool) -> Result<Self> {
        let place = Self { path: path.into(), shape, may_replace };
        let replaced = match shape {
            Shape::File => vec![place.path.clone()],
            Shape::Folder(entries) => entries.iter().map(|entry| path.join(entry)).collect(),
        };
        let is_input = path.canonicalize().is_ok_and(|path| input.canonicalize().ok() == Some(path));
        let overlaps: Vec<_> = replaced.iter().filter_map(|path| overlap(path, input)).collect();
        if is_input || overlaps.contains(&Overlap::Whole) {
            return Err(place.refusal("is the input, or holds it", "give another name"));
        }
        if matches!(shape, Shape::File) && !overlaps.is_empty() {
            return Err(place.refusal("is a part of the input", "give another name"));
        }
        place.check()?;
        Draft::inside(place.home()).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => {
                place.refusal("lies in a folder that does not exist", "create that folder first")
            }
            kind => Error::writing(path)(kind),
        })?;
        Ok(place)
    }

    fn refusal(&self, fault: &'static str, remedy: &'static str) -> Error {
        Error::BadOutput { path: self.path.clone(), fault, remedy }
    }

    fn check(&self) -> Result<()> {
        if fs::symlink_metadata(&self.path).is_err() {
            return Ok(());
        }
        let is_vacant = match self.shape {
            Shape::File if self.path.is_file() => false,
            Shape::File => return Err(self.refusal("exists and is not a plain file", "give the name of a new file")),
            Shape::Folder(entries) if self.may_replace && self.holds_others_files(entries) => {
                return Err(self.refusal(
                    "holds files that would be replaced and are no earlier output",
                    "give the name of a new folder",
                ));
            }
            Shape::Folder(_) if self.path.is_dir() => {
                let mut entries = fs::read_dir(&self.path).map_err(Error::writing(&self.path))?.flatten();
                entries.all(|entry| entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX))
            }
            Shape::Folder(_) => return Err(self.refusal("exists and is not a folder", "give the name of a new folder")),
        };
        if is_vacant || self.may_replace {
            Ok(())
        } else {
            Err(self.refusal("already exists", "give another name, or --force to replace it"))
        }
    }

    /// `traces` is a likely name for a folder of the user's own.
    fn holds_others_files(&self, entries: &[&str]) -> bool {
        let is_finished = self.path.join(entries[0]).is_file();
        entries.iter().map(|entry| self.path.join(entry)).filter(|path| path.exists()).any(|path| {
            let mut inside = fs::read_dir(path).into_iter().flatten().flatten();
            !is_finished || inside.any(|file| !has_extension_among(&file.path(), &OTF2_EXTENSIONS))
        })
    }

    /// A folder on the output's file system.
    fn home(&self) -> &Path {
        let parent = self.path.parent().filter(|parent| !parent.as_os_str().is_empty());
        if self.path.is_dir() { &self.path } else { parent.unwrap_or(Path::new(".")) }
    }

    /// Has `write` make the file, or fill the folder, at the path that it is given, and then moves that into place.
    pub fn fill<T>(&self, progress: &Progress, write: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let draft = Draft::inside(self.home()).map_err(Error::writing(&self.path))?;
        let staged = draft.path();
        if matches!(self.shape, Shape::Folder(_)) {
            fs::create_dir(&staged).map_err(Error::writing(&self.path))?;
        }
        let outcome = write(&staged)?;
        progress.check()?;
        self.check()?;
        self.publish(draft).map_err(Error::writing(&self.path))?;
        Ok(outcome)
    }

    /// In a folder that exists, only the entries of an earlier output are replaced.
    fn publish(&self, draft: Draft) -> io::Result<()> {
        let (Shape::Folder(entries), true) = (self.shape, self.path.is_dir()) else {
            return draft.publish(&self.path, true);
        };
        let staged = draft.path();
        let move_if_there = |from: PathBuf, to: PathBuf| match fs::rename(from, to) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        };
        entries.iter().try_for_each(|entry| move_if_there(self.path.join(entry), staged.with_file_name(entry)))?;
        entries.iter().rev().try_for_each(|entry| move_if_there(staged.join(entry), self.path.join(entry)))
    }
}
