//! The tracer, which the command carries inside itself and unpacks where the program's loader can find it.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};

use super::file_systems;

const LIBRARY: &[u8] = include_bytes!(env!("TRACER_LIBRARY"));
const FILE_NAME: &str = "librankline.so";

/// Who has to find the library.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    ThisHost,
    AllHosts,
}

/// What a program needs in its environment to load the tracer.
pub fn variables(tracer: &Path) -> [(&'static str, OsString); 2] {
    let earlier = |name| std::env::var_os(name).unwrap_or_default();
    // AddressSanitizer ends a program whose first library is another.
    let mut sanitizer = OsString::from("verify_asan_link_order=0:");
    sanitizer.push(earlier("ASAN_OPTIONS"));
    [("LD_PRELOAD", preload_list(tracer, earlier("LD_PRELOAD").as_bytes())), ("ASAN_OPTIONS", sanitizer)]
}

/// The tracer, then whatever is preloaded already.
pub fn preload_list(tracer: &Path, earlier: &[u8]) -> OsString {
    let mut list = OsString::from(tracer);
    for other in earlier.split(|byte| b": ".contains(byte)) {
        if !other.is_empty() && !other.ends_with(FILE_NAME.as_bytes()) {
            list.extend([":".as_ref(), std::ffi::OsStr::from_bytes(other)]);
        }
    }
    list
}

/// The library of a release, or else a copy in the user's cache, or else one beside the trace.
pub fn provide(trace: &Path, reach: Reach) -> anyhow::Result<PathBuf> {
    // Named by its content, so that a new release never replaces the file under a running job.
    let name = Path::new(concat!("tracer-", env!("TRACER_HASH"))).join(FILE_NAME);
    let caches = [rankline_analysis::cache_folder(), trace.parent().map(|parent| parent.join(".rankline-cache"))];
    let copies = caches.into_iter().flatten().filter_map(|cache| std::path::absolute(cache.join(&name)).ok());
    let mut places: Vec<PathBuf> = installed().into_iter().chain(copies).collect();
    if reach == Reach::AllHosts {
        // All ranks see the trace, but a home folder or /tmp may be this node's own.
        places.sort_by_cached_key(|place| file_systems::is_local(place) && !file_systems::are_same(place, trace));
    }
    let mut failures = Vec::new();
    for place in places {
        match unpack_at(&place) {
            Ok(()) => return Ok(place),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => bail!(
                "the tracer's {} KiB cannot be unpacked under this `ulimit -f`; run `rankline doctor` once without the limit",
                LIBRARY.len() >> 10
            ),
            Err(error) => failures.push(format!("{}: {error}", place.display())),
        }
    }
    Err(anyhow!("cannot unpack the tracer as {}; set RANKLINE_CACHE to another folder", failures.join(" or as ")))
}

fn installed() -> Option<PathBuf> {
    let path = std::env::current_exe().ok()?.parent()?.parent()?.join("lib").join(FILE_NAME);
    (fs::read(&path).ok()? == LIBRARY).then_some(path)
}

fn unpack_at(path: &Path) -> io::Result<()> {
    if path.as_os_str().as_bytes().iter().any(|byte| b": ".contains(byte)) {
        return Err(io::Error::other("LD_PRELOAD cannot hold a path with a space or a colon"));
    }
    let is_there = || fs::metadata(path).is_ok_and(|file| file.len() == LIBRARY.len() as u64);
    if is_there() {
        return Ok(());
    }
    if file_systems::forbids_code(path) {
        return Err(io::Error::other("its file system is mounted noexec"));
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(LIBRARY)?;
    file.as_file().set_permissions(Permissions::from_mode(0o755))?;
    // Only its length is looked at later, and after a crash that may be all that has reached the disk.
    file.as_file().sync_all()?;
    // Of many ranks the first wins: on NFS, replacing its file would pull it from under the ranks that mapped it.
    if let Err(taken) = file.persist_noclobber(path)
        && !is_there()
    {
        taken.file.persist(path)?;
    }
    Ok(())
}
