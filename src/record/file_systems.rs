//! Questions about the file system that a path lies on, or will lie on once it is made.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{StatVfsMountFlags, statfs, statvfs};

const LOCAL_KINDS: [libc::c_long; 5] = [
    libc::EXT4_SUPER_MAGIC,
    libc::XFS_SUPER_MAGIC,
    libc::BTRFS_SUPER_MAGIC,
    libc::TMPFS_MAGIC,
    libc::OVERLAYFS_SUPER_MAGIC,
];

fn ask<T, E>(path: &Path, question: impl Fn(&Path) -> Result<T, E>) -> Option<T> {
    path.ancestors().find_map(|existing| question(existing).ok())
}

/// Whether it is this host's own disk or memory.
pub fn is_local(path: &Path) -> bool {
    ask(path, |path| statfs(path)).is_some_and(|system| LOCAL_KINDS.contains(&system.f_type))
}

pub fn are_same(one: &Path, other: &Path) -> bool {
    let device = |path| ask(path, Path::metadata).map(|file| file.dev());
    device(one) == device(other)
}

pub fn forbids_code(path: &Path) -> bool {
    ask(path, |path| statvfs(path)).is_some_and(|system| system.f_flag.contains(StatVfsMountFlags::NOEXEC))
}
