//! Finds an archive's files from whichever path the user gave.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use otf2_sys::is_anchor;
use rankline_analysis::drafts::Draft;
use rankline_trace_format::SHARD_EXTENSION;

use crate::error::{Error, Result};

const ANCHOR: &str = "otf2";
const DEFINITIONS: &str = "def";
const MARKERS: &str = "marker";

/// An anchor file and the files that go with it.
#[derive(Clone, Debug)]
pub struct Otf2Archive {
    anchor: PathBuf,
    /// The folder of event files. The other files add an extension to its name.
    base: PathBuf,
}

impl Otf2Archive {
    /// The archive that `path` is the anchor file or the folder of; `None` if it is something else.
    pub fn find(path: &Path) -> Result<Option<Self>> {
        let is_meant_as_anchor = |path: &Path| is_anchor(path) || (has_extension(path, ANCHOR) && path.is_file());
        if is_meant_as_anchor(path) {
            return Self::of_anchor(path).map(Some);
        }
        let entries = entries(path);
        if entries.iter().any(|entry| has_extension(entry, SHARD_EXTENSION)) {
            return Ok(None);
        }
        let is_location_file = |entry: &&PathBuf| has_extension(entry, "evt") || has_extension(entry, DEFINITIONS);
        let mut anchors: Vec<PathBuf> =
            entries.iter().filter(|entry| !is_location_file(entry) && is_meant_as_anchor(entry)).cloned().collect();
        if anchors.is_empty() {
            let is_event_folder = |folder: &Path| self::entries(folder).iter().any(|file| has_extension(file, "evt"));
            let own = fs::canonicalize(path).ok().filter(|folder| is_event_folder(folder));
            let inner = || entries.iter().find(|entry| is_event_folder(entry)).cloned();
            anchors.extend(own.or_else(inner).map(|base| with_suffix(&base, ANCHOR)));
        }
        match anchors.as_slice() {
            [] => Ok(None),
            [anchor] => Self::of_anchor(anchor).map(Some),
            [first, second, ..] => Err(Error::BadArchive {
                path: path.into(),
                fault: format!("holds {} anchor files, such as {} and {}", anchors.len(), name(first), name(second)),
                remedy: "give the path of one of them",
            }),
        }
    }

    fn of_anchor(anchor: &Path) -> Result<Self> {
        let real = fs::canonicalize(anchor).map_err(|_| Error::damaged(anchor, "is missing"))?;
        fs::File::open(anchor).map_err(|cause| Error::damaged(anchor, format!("cannot be opened: {cause}")))?;
        if !is_anchor(anchor) {
            return Err(Error::damaged(anchor, "is cut short, or is no OTF2 anchor file"));
        }
        let by_name = [anchor.with_extension(""), real.with_extension("")];
        let expected = with_suffix(&by_name[0], DEFINITIONS);
        let base = by_name.into_iter().find(|base| with_suffix(base, DEFINITIONS).is_file());
        let base = base.or_else(|| only_base_without_anchor(real.parent()?));
        Ok(Self { anchor: anchor.into(), base: base.ok_or_else(|| Error::damaged(&expected, "is missing"))? })
    }

    pub fn anchor(&self) -> &Path {
        &self.anchor
    }

    pub(super) fn event_folder(&self) -> &Path {
        &self.base
    }

    pub(super) fn definitions(&self) -> PathBuf {
        with_suffix(&self.base, DEFINITIONS)
    }

    pub(super) fn markers(&self) -> PathBuf {
        with_suffix(&self.base, MARKERS)
    }

    pub(super) fn events_of(&self, location: u64) -> PathBuf {
        self.base.join(format!("{location}.evt"))
    }

    pub(super) fn definitions_of(&self, location: u64) -> PathBuf {
        self.base.join(format!("{location}.def"))
    }

    /// The library finds every file by the anchor's name, so it is shown the archive through links with the usual
    /// names. Returns their folder and the anchor in it.
    pub(super) fn link_in(&self, parent: &Path) -> io::Result<(Draft, PathBuf)> {
        let links = Draft::inside(parent)?;
        let base = links.path().with_file_name("traces");
        let anchor = with_suffix(&base, ANCHOR);
        for (target, link) in [
            (self.anchor.clone(), anchor.clone()),
            (self.definitions(), with_suffix(&base, DEFINITIONS)),
            (self.markers(), with_suffix(&base, MARKERS)),
            (self.base.clone(), base),
        ] {
            symlink(std::path::absolute(target)?, link)?;
        }
        Ok((links, anchor))
    }
}

/// For an anchor file that was renamed without the rest of its archive.
fn only_base_without_anchor(folder: &Path) -> Option<PathBuf> {
    let definitions = entries(folder).into_iter().filter(|entry| has_extension(entry, DEFINITIONS));
    let mut bases = definitions.map(|file| file.with_extension("")).filter(|base| base.is_dir());
    let mut bases = bases.by_ref().filter(|base| !with_suffix(base, ANCHOR).exists());
    bases.next().filter(|_| bases.next().is_none())
}

/// Sorted; empty for anything but a readable folder.
pub(super) fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort_unstable();
    entries
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

fn with_suffix(base: &Path, extension: &str) -> PathBuf {
    base.with_added_extension(extension)
}

fn name(path: &Path) -> impl std::fmt::Display {
    path.file_name().unwrap_or(OsStr::new("")).display()
}
