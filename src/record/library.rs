//! The tracer, which the command carries inside itself and unpacks where the program's loader can find it.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::anyhow;

const LIBRARY: &[u8] = include_bytes!(env!("TRACER_LIBRARY"));
const FILE_NAME: &str = "librankline.so";

/// The value for `LD_PRELOAD`: the tracer, then whatever is preloaded already.
pub fn preload_list(trace: &Path) -> anyhow::Result<OsString> {
    let mut list = unpack(trace)?.into_os_string();
    let earlier = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    for other in earlier.as_bytes().split(|byte| b": ".contains(byte)) {
        if !other.is_empty() && !other.ends_with(FILE_NAME.as_bytes()) {
            list.extend([":".as_ref(), std::ffi::OsStr::from_bytes(other)]);
        }
    }
    Ok(list)
}

/// The user's cache is normally shared by all nodes. Where they cannot write to it, the trace's file system is.
fn unpack(trace: &Path) -> anyhow::Result<PathBuf> {
    let folders = [rankline_analysis::cache_folder(), trace.parent().map(|parent| parent.join(".rankline-cache"))];
    let mut failures = Vec::new();
    for folder in folders.into_iter().flatten() {
        match unpack_in(&folder) {
            Ok(path) => return Ok(path),
            Err(error) => failures.push(format!("{}: {error}", folder.display())),
        }
    }
    Err(anyhow!("cannot unpack the tracer in {}; set RANKLINE_CACHE to another folder", failures.join(" or in ")))
}

fn unpack_in(cache: &Path) -> io::Result<PathBuf> {
    // Named by its content, so that a new release never replaces the file under a running job.
    let folder = std::path::absolute(cache)?.join(format!("tracer-{:016x}", rankline_setup::shared_hash(LIBRARY)));
    let path = folder.join(FILE_NAME);
    if path.as_os_str().as_bytes().iter().any(|byte| b": ".contains(byte)) {
        return Err(io::Error::other("LD_PRELOAD cannot hold a path with a space or a colon"));
    }
    let is_there = || fs::metadata(&path).is_ok_and(|file| file.len() == LIBRARY.len() as u64);
    if !is_there() {
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(LIBRARY)?;
        file.as_file().set_permissions(Permissions::from_mode(0o755))?;
        // Of many ranks the first wins: on NFS, replacing its file would pull it from under the ranks that mapped it.
        if let Err(taken) = file.persist_noclobber(&path)
            && !is_there()
        {
            taken.file.persist(&path)?;
        }
    }
    Ok(path)
}
