//! Files that appear whole or not at all.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// A hidden file beside `path`, with the usual permissions. It is deleted unless it is persisted as `path`.
pub(crate) fn draft_of(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Root could write there, but its owner has asked that nobody does.
    if folder.metadata()?.permissions().readonly() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    tempfile::Builder::new().prefix(".draft-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}

/// Has `write` fill a hidden file, and then names it `path`. Fails with [`io::ErrorKind::AlreadyExists`] unless
/// `replace` allows an existing file to go.
pub fn write_whole(path: &Path, replace: bool, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut draft = draft_of(path)?;
    write(draft.as_file_mut())?;
    if replace { draft.persist(path) } else { draft.persist_noclobber(path) }?;
    Ok(())
}
