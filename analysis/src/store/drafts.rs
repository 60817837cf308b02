//! Files and folders that appear whole or not at all, and never in the place of their own input.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rankline_trace_format::{INDEX_ENTRY, NAMES_ENTRY, SHARD_EXTENSION};
use tempfile::{TempDir, TempPath};

/// Of the hidden folders that drafts lie in.
pub const DRAFT_PREFIX: &str = ".rankline-partial-";
/// Of the files of an OTF2 archive, other than its anchor.
pub const OTF2_EXTENSIONS: [&str; 4] = ["def", "evt", "marker", "snap"];

/// A place to write a file or a folder before it gets its name. What is not published is deleted on drop.
pub struct Draft(TempDir);

impl Draft {
    pub fn inside(folder: &Path) -> io::Result<Self> {
        // Root could write there, but its owner has asked that nobody does.
        if folder.metadata()?.permissions().readonly() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        tempfile::Builder::new().prefix(DRAFT_PREFIX).tempdir_in(folder).map(Self)
    }

    /// On the file system of `path`.
    pub fn beside(path: &Path) -> io::Result<Self> {
        Self::inside(path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")))
    }

    /// Where to make the file or the folder. Other names beside it are free for scratch files.
    pub fn path(&self) -> PathBuf {
        self.0.path().join("new")
    }

    /// Fails with [`io::ErrorKind::AlreadyExists`] unless `replace` allows an existing file to go.
    pub fn publish(self, path: &Path, replace: bool) -> io::Result<()> {
        if replace {
            fs::rename(self.path(), path)
        } else {
            Ok(TempPath::try_from_path(self.path())?.persist_noclobber(path)?)
        }
    }
}

/// Has `write` fill a draft, and publishes that as `path`.
pub fn write_whole(path: &Path, replace: bool, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let draft = Draft::beside(path)?;
    write(&mut File::create_new(draft.path())?)?;
    draft.publish(path, replace)
}

pub fn has_extension_among(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
}

/// How replacing a file or a folder would harm a trace or an OTF2 archive that is being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// It is the input, or a folder that holds it.
    Whole,
    Part,
}

pub fn overlap(replaced: &Path, input: &Path) -> Option<Overlap> {
    let (replaced, input) = (replaced.canonicalize().ok()?, input.canonicalize().ok()?);
    if input.starts_with(&replaced) {
        return Some(Overlap::Whole);
    }
    // An anchor file stands for the archive around it.
    let folder = if input.is_dir() { &input } else { input.parent()? };
    let is_entry = input.is_dir() && [INDEX_ENTRY, NAMES_ENTRY, ".run"].iter().any(|name| replaced.ends_with(name));
    let is_part = is_entry
        || has_extension_among(&replaced, &OTF2_EXTENSIONS)
        || has_extension_among(&replaced, &[SHARD_EXTENSION, "otf2"]);
    (is_part && replaced.starts_with(folder)).then_some(Overlap::Part)
}
