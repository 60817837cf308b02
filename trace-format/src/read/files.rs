//! Finds the files of a trace and maps them, one at a time.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use memmap2::Mmap;
use rayon::prelude::*;

use super::error::ReadError;
use crate::layout::{SHARD_EXTENSION, SHARD_FOLDER_PREFIX, SUMMARY_MARK};

/// Listing fewer takes no longer than drawing a picture.
const FEWEST_FOLDERS_TO_GLANCE_AT: usize = 16;

/// A file that may hold chunks, as it was when listed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct ShardFile {
    /// Relative to the trace folder; empty for a packed trace.
    pub name: PathBuf,
    pub len: u64,
    pub modified_ns: i64,
}

impl ShardFile {
    fn new(name: PathBuf, metadata: &Metadata) -> Self {
        let modified_ns = metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec());
        Self { name, len: metadata.len(), modified_ns }
    }
}

/// The files of one trace, in a stable order.
#[derive(Clone, Debug)]
pub struct TraceFiles {
    path: PathBuf,
    shards: Vec<ShardFile>,
}

impl TraceFiles {
    pub fn list(path: &Path) -> Result<Self, ReadError> {
        let metadata = fs::metadata(path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => ReadError::Missing { path: path.into() },
            _ => ReadError::Unreadable { path: path.into(), cause },
        })?;
        let shards = if metadata.is_dir() {
            let top = list_folder(path, Path::new(""))?;
            let nested: Vec<Listing> =
                top.folders.par_iter().map(|folder| list_folder(path, folder)).collect::<Result<_, _>>()?;
            top.shards.into_iter().chain(nested.into_iter().flat_map(|listing| listing.shards)).collect()
        } else if metadata.is_file() {
            vec![ShardFile::new(PathBuf::new(), &metadata)]
        } else {
            return Err(ReadError::NotATrace { path: path.into(), reason: "it is neither a file nor a folder" });
        };
        if shards.is_empty() {
            return Err(ReadError::NotATrace { path: path.into(), reason: "it holds no shard files" });
        }
        Ok(Self { path: path.into(), shards })
    }

    /// For a trace of many folders: the shards of the first, and the others as if each were one file. It changes when
    /// a shard is added, removed or replaced, and costs a thousandth of a listing.
    pub fn glance(path: &Path) -> Option<Vec<ShardFile>> {
        let top =
            list_folder(path, Path::new("")).ok().filter(|top| top.folders.len() >= FEWEST_FOLDERS_TO_GLANCE_AT)?;
        let as_file = |folder: PathBuf| Some(ShardFile::new(folder.clone(), &fs::metadata(path.join(folder)).ok()?));
        top.shards.into_iter().map(Some).chain(top.folders.into_iter().map(as_file)).collect()
    }

    /// The files as an earlier listing found them; `None` if that is empty or names something outside the folder.
    pub fn remembered(path: &Path, shards: Vec<ShardFile>) -> Option<Self> {
        let is_inside = |shard: &ShardFile| shard.name.components().all(|part| matches!(part, Component::Normal(_)));
        (!shards.is_empty() && shards.iter().all(is_inside)).then(|| Self { path: path.into(), shards })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_packed(&self) -> bool {
        self.shards[0].name.as_os_str().is_empty()
    }

    /// Whether it is a summary that may still be recorded.
    pub fn may_be_replaced(&self) -> bool {
        /// Each process writes every second, but its file server's clock may differ.
        const RECENT: Duration = Duration::from_secs(600);
        let since = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(RECENT).as_nanos() as i64;
        self.shards.iter().any(|shard| shard.modified_ns > since) && self.path.join(SUMMARY_MARK).exists()
    }

    pub fn shards(&self) -> &[ShardFile] {
        &self.shards
    }

    pub fn shard_path(&self, shard: usize) -> PathBuf {
        if self.is_packed() { self.path.clone() } else { self.path.join(&self.shards[shard].name) }
    }

    /// The bytes of a shard up to its length when listed: a running job may have added more since. No descriptor
    /// stays open.
    pub fn load(&self, shard: usize) -> Result<ShardBytes, ReadError> {
        with_file(self.shard_path(shard), |file| ShardBytes::of(file, self.shards[shard].len))
    }

    /// Loads up to `most` shards as they are now, and lists them so.
    pub fn hold(&mut self, most: usize) -> Result<Vec<ShardBytes>, ReadError> {
        let hold = |shard: &mut ShardFile| {
            with_file(self.path.join(&shard.name), |file| {
                *shard = ShardFile::new(std::mem::take(&mut shard.name), &file.metadata()?);
                ShardBytes::of(file, shard.len)
            })
        };
        self.shards.par_iter_mut().take(most).map(hold).collect()
    }
}

fn with_file<T>(path: PathBuf, read: impl FnOnce(File) -> io::Result<T>) -> Result<T, ReadError> {
    File::open(&path).and_then(read).map_err(|cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::NotFound => ReadError::Changed { path },
        _ => ReadError::Unreadable { path, cause },
    })
}

/// Mapping and unmapping cost more than copying this much, and threads take turns at them.
const LARGEST_COPIED_SHARD: u64 = 64 << 10;

pub enum ShardBytes {
    Copied(Vec<u8>),
    Mapped { mapping: Mmap, len: usize },
}

impl ShardBytes {
    #[allow(unsafe_code)]
    fn of(mut file: File, len: u64) -> io::Result<Self> {
        if len <= LARGEST_COPIED_SHARD {
            let mut bytes = vec![0; len as usize];
            file.read_exact(&mut bytes)?;
            return Ok(Self::Copied(bytes));
        }
        // SAFETY: the tracer only ever appends to a shard. If something else cuts it, a read ends in SIGBUS.
        let mapping = unsafe { Mmap::map(&file) }?;
        if (mapping.len() as u64) < len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Self::Mapped { len: len as usize, mapping })
    }
}

impl Deref for ShardBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Copied(bytes) => bytes,
            Self::Mapped { mapping, len } => &mapping[..*len],
        }
    }
}

#[derive(Default)]
struct Listing {
    shards: Vec<ShardFile>,
    folders: Vec<PathBuf>,
}

fn list_folder(trace: &Path, folder: &Path) -> Result<Listing, ReadError> {
    let path = trace.join(folder);
    let list = || {
        let mut listing = Listing::default();
        for entry in fs::read_dir(&path)? {
            let entry = entry?;
            let name = folder.join(entry.file_name());
            if name.extension().is_some_and(|extension| extension == SHARD_EXTENSION) {
                // Asking the entry saves a walk along the path, which is most of the cost of a listing.
                let metadata =
                    if entry.file_type()?.is_symlink() { fs::metadata(entry.path()) } else { entry.metadata() };
                listing.shards.extend(metadata.ok().filter(Metadata::is_file).map(|file| ShardFile::new(name, &file)));
            } else if entry.file_type()?.is_dir() && is_shard_folder(&name) {
                listing.folders.push(name);
            }
        }
        // Shorter names first puts rank-9 before rank-10.
        let order =
            |a: &Path, b: &Path| (a.as_os_str().len(), a.as_os_str()).cmp(&(b.as_os_str().len(), b.as_os_str()));
        listing.shards.sort_unstable_by(|a, b| order(&a.name, &b.name));
        listing.folders.sort_unstable_by(|a, b| order(a, b));
        Ok(listing)
    };
    list().map_err(|cause| ReadError::Unreadable { path: path.clone(), cause })
}

/// A folder of several traces must not open as one of them.
fn is_shard_folder(name: &Path) -> bool {
    name.to_string_lossy().starts_with(SHARD_FOLDER_PREFIX)
}
