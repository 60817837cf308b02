//! Where a trace's index is kept, and how it gets there whole or not at all.

use std::fs::{self, File};
use std::hash::{BuildHasher, Hash};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rankline_trace_format::{INDEX_ENTRY, ShardFile};
use rustc_hash::FxBuildHasher;
use rustix::fs::{AtFlags, CWD, linkat};

use super::Draft;
use crate::store::cache_folder;

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// Changes when any of `files` is added, removed, grown or written to.
pub(crate) fn fingerprint(files: &[ShardFile], raw_times: bool) -> u64 {
    if cfg!(fuzzing) { 0 } else { hash((files, raw_times)) }
}

/// Where the diagnosis that goes with the index at `index` is kept.
pub(crate) fn report_beside(index: &Path) -> PathBuf {
    index.with_extension("report")
}

/// The paths at which the index may lie, best first.
pub(crate) struct IndexPaths {
    beside: Option<PathBuf>,
    cached: Option<PathBuf>,
}

impl IndexPaths {
    pub fn of(path: &Path, raw_times: bool) -> Self {
        let trace = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        Self {
            beside: (path.is_dir() && !raw_times).then(|| path.join(INDEX_ENTRY)),
            cached: cache_folder()
                .map(|cache| cache.join("indexes").join(format!("{:016x}", hash((trace, raw_times))))),
        }
    }

    pub fn existing(&self) -> impl Iterator<Item = (&Path, File)> {
        let files = self.beside.iter().chain(&self.cached).filter(|path| path.is_file());
        files.filter_map(|path| Some((path.as_path(), File::open(path).ok()?)))
    }

    /// Pairs of a folder and the index's path in it. A folder that its owner made read-only is respected even by root.
    fn writable(&self) -> impl Iterator<Item = (&Path, &Path)> {
        let places = self.beside.iter().chain(&self.cached).filter_map(|path| Some((path.parent()?, path.as_path())));
        places.filter(|(folder, _)| {
            fs::create_dir_all(folder)
                .and_then(|()| fs::metadata(folder))
                .is_ok_and(|found| !found.permissions().readonly())
        })
    }

    /// Files to build in, best first. They have no name, so an interrupted build leaves nothing behind.
    pub fn workspaces(&self) -> impl Iterator<Item = io::Result<File>> {
        self.writable().map(|(folder, _)| tempfile::tempfile_in(folder)).chain(std::iter::once_with(tempfile::tempfile))
    }

    /// The first place at which a file can be made.
    pub fn first_writable(&self) -> io::Result<&Path> {
        let mut paths = self.writable().map(|(_, path)| path);
        paths.find(|path| Draft::beside(path).is_ok()).ok_or(io::ErrorKind::PermissionDenied.into())
    }

    /// Keeps a built index at the first place that takes it.
    pub fn publish(&self, built: &File) -> Option<PathBuf> {
        let keep_at = |path: &Path| -> io::Result<()> {
            let draft = Draft::beside(path)?;
            give_name(built, &draft.path())?;
            replace_index(draft, path)
        };
        self.writable().find(|(_, path)| keep_at(path).is_ok()).map(|(_, path)| path.into())
    }
}

/// A link takes neither time nor room. NFS cannot link a nameless file, so there it is copied.
fn give_name(mut nameless: &File, path: &Path) -> io::Result<()> {
    let descriptor = format!("/proc/self/fd/{}", nameless.as_raw_fd());
    linkat(CWD, descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW).or_else(|_| {
        nameless.rewind()?;
        io::copy(&mut nameless, &mut File::create_new(path)?).map(drop)
    })
}

pub(crate) fn replace_index(draft: Draft, path: &Path) -> io::Result<()> {
    // A new index may number its regions anew.
    let _ = fs::remove_file(report_beside(path));
    draft.publish(path, true)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_nameless_file_gets_a_name_whether_or_not_it_can_be_linked() {
        let folder = tempfile::tempdir().unwrap();
        // The second is made as on NFS: its name is taken away.
        let files = [tempfile::tempfile_in(&folder), tempfile::NamedTempFile::new_in(&folder).map(|it| it.into_file())];
        for (mut file, name) in files.map(Result::unwrap).into_iter().zip(["linked", "copied"]) {
            file.write_all(b"an index").unwrap();
            give_name(&file, &folder.path().join(name)).unwrap();
            assert_eq!(fs::read(folder.path().join(name)).unwrap(), b"an index");
        }
    }
}
