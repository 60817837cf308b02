//! Numbers the files that a process uses, and leaves out those that belong to the system or to its software.

use std::path::{Component, Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use rankline_trace_format::{CommId, FileDefinition, FileId};
use rustc_hash::FxHashMap;

use crate::core::origin::ORIGIN;
use crate::core::{definitions, lock};

const SYSTEM_FOLDERS: [&str; 13] =
    ["proc", "sys", "dev", "run", "etc", "boot", "bin", "sbin", "lib", "lib64", "usr", "opt", "var"];
/// How the folders begin that hold Python's packages.
const SOFTWARE_FOLDERS: [&str; 3] = ["site-packages", "dist-packages", "python3."];
/// How those of MPI's launchers begin. They end with the number of a user or a process.
const LAUNCHER_FOLDERS: [&str; 5] = ["ompi.", "prte.", "prterun.", "pmix.", "spmix_appdir"];
const SOFTWARE_EXTENSIONS: [&str; 4] = ["py", "pyc", "_pth", "so"];
/// Python looks for these as it starts, in every folder above itself.
const PYTHONS_LANDMARKS: [&str; 3] = ["pyvenv.cfg", "pybuilddir.txt", "Setup.local"];
const MOST_FILES: usize = 4096;
const OTHER_FILES: &str = "(other files)";

#[derive(Default)]
struct Files {
    count: u32,
    numbers: FxHashMap<String, FileId>,
    /// Until then their definitions wait.
    has_writer: bool,
}

static FILES: LazyLock<Mutex<Files>> = LazyLock::new(Mutex::default);

impl Files {
    fn next(&mut self) -> FileId {
        self.count += 1;
        FileId(self.count - 1)
    }
}

/// Called as the recording starts.
pub fn start() {
    let files = &mut *lock(&FILES);
    files.has_writer = true;
    let mut waiting: Vec<_> = files.numbers.iter().collect();
    waiting.sort_unstable_by_key(|&(_, id)| id);
    for (path, &id) in waiting {
        definitions::define(FileDefinition { id, path: path.clone(), comm: CommId::SELF });
    }
}

/// For a name that need not be a path.
pub fn named(name: &str) -> FileId {
    let files = &mut *lock(&FILES);
    let name = if files.numbers.len() < MOST_FILES || files.numbers.contains_key(name) { name } else { OTHER_FILES };
    if let Some(&id) = files.numbers.get(name) {
        return id;
    }
    let id = files.next();
    files.numbers.insert(name.into(), id);
    if files.has_writer {
        definitions::define(FileDefinition { id, path: name.into(), comm: CommId::SELF });
    }
    id
}

/// `path` is absolute. `None` for a file that is left out.
pub fn at(path: &Path, is_written: bool) -> Option<FileId> {
    is_of_interest(path, is_written).then(|| named(&path.to_string_lossy()))
}

/// For `MPI_File_open`, whose name may begin with the kind of the file system.
pub fn of_mpi(name: &str, comm: CommId) -> FileId {
    let is_prefix = |&(kind, _): &(&str, _)| kind.len() > 1 && kind.bytes().all(|byte| byte.is_ascii_lowercase());
    let name = name.split_once(':').filter(is_prefix).map_or(name, |(_, path)| path);
    let path = absolute(Path::new(name), || std::env::current_dir().ok());
    let id = lock(&FILES).next();
    definitions::define(FileDefinition { id, path: path.map_or(name.into(), |it| it.to_string_lossy().into()), comm });
    id
}

/// It follows no link, which would take the file system's time. The kernel's name for the `folder` has none.
pub fn absolute(path: &Path, folder: impl FnOnce() -> Option<PathBuf>) -> Option<PathBuf> {
    let mut whole = if path.is_absolute() { PathBuf::new() } else { folder()? };
    let mut parts = path.components().filter(|part| *part != Component::CurDir).peekable();
    while parts.next_if_eq(&Component::ParentDir).is_some() {
        whole.pop();
    }
    whole.extend(parts);
    Some(whole)
}

fn is_launchers(folder: &str) -> bool {
    let ends_with_number = folder.rsplit(['.', '_']).next().is_some_and(|last| last.parse::<u64>().is_ok());
    ends_with_number && LAUNCHER_FOLDERS.iter().any(|start| folder.starts_with(start))
}

fn is_of_interest(path: &Path, is_written: bool) -> bool {
    let own_folder = ORIGIN.folder.as_deref().filter(|folder| folder.components().count() > 2);
    let below_own = own_folder.and_then(|folder| path.strip_prefix(folder).ok());
    let names = || below_own.unwrap_or(path).iter().filter_map(|name| name.to_str());
    let is_system = || {
        let top = path.iter().nth(1).and_then(|name| name.to_str()).unwrap_or_default();
        let is_scratch = path.starts_with("/var/tmp") || path.iter().take(3).any(|name| name == "scratch");
        SYSTEM_FOLDERS.contains(&top) && !is_scratch || top.starts_with("memfd:")
    };
    let is_landmark =
        |name: &str| PYTHONS_LANDMARKS.contains(&name) || name.starts_with("python3") && name.ends_with(".zip");
    let is_software = || {
        names().next_back().is_some_and(is_landmark)
            || names().any(|name| SOFTWARE_FOLDERS.iter().any(|start| name.starts_with(start)))
            || path.extension().is_some_and(|extension| SOFTWARE_EXTENSIONS.iter().any(|known| extension == *known))
    };
    path.is_absolute()
        && (below_own.is_some() || !is_system())
        && !names().rev().skip(1).any(is_launchers)
        && !names().any(|name| name == "__pycache__")
        && (is_written || !is_software())
}
