//! Finds the site's MPI library for a process that is linked to none.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::library::Library;

const LIBRARY_VARIABLE: &str = "RANKLINE_MPI_LIBRARY";
const OPEN_MPI: &[&str] = &["libmpi.so.40"];
const MPICH_FAMILY: &[&str] = &["libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12", "libmpi_gnu.so.12"];
const STANDARD: &[&str] = &["libmpi_abi.so.1", "libmpi_abi.so.0"];

/// The names to try, those that suit the launcher first.
fn names() -> Vec<&'static str> {
    let is_set = |name| env::var_os(name).is_some();
    if is_set("OMPI_COMM_WORLD_SIZE") || !is_set("PMI_RANK") {
        [OPEN_MPI, MPICH_FAMILY, STANDARD].concat()
    } else {
        [MPICH_FAMILY, STANDARD, OPEN_MPI].concat()
    }
}

/// A module may put its launcher on the path and leave the loader's search as it is.
fn folders_beside_launcher() -> Vec<PathBuf> {
    let folders = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    let launcher = folders.iter().find_map(|folder| folder.join("mpiexec").canonicalize().ok());
    let prefix = launcher.as_deref().and_then(Path::parent).and_then(Path::parent);
    prefix.into_iter().flat_map(|prefix| ["lib", "lib64", "lib/release"].map(|folder| prefix.join(folder))).collect()
}

/// The loader's words on failure.
fn open(path: &Path) -> Result<(), String> {
    let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
    // SAFETY: an MPI library is made to be loaded. Its plug-ins look its symbols up in the global scope.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL);
        if handle.is_null() { Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned()) } else { Ok(()) }
    }
}

impl Library {
    /// Loads the site's library without starting it, and says by which name. The error names the cause and the remedy.
    pub fn load() -> Result<(Self, PathBuf), String> {
        let remedy = format!("load your MPI's module, or set {LIBRARY_VARIABLE} to its libmpi.so");
        let path = match env::var_os(LIBRARY_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from) {
            Some(path) => open(&path).map(|()| path).map_err(|cause| format!("cannot load {cause}; {remedy}"))?,
            None => {
                let (names, folders) = (names(), folders_beside_launcher());
                let beside = names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
                let mut paths = beside.chain(names.iter().map(PathBuf::from));
                paths.find(|path| open(path).is_ok()).ok_or_else(|| format!("no MPI library was found; {remedy}"))?
            }
        };
        let library =
            Self::loaded().ok_or_else(|| format!("{} is no MPI that Rankline knows; {remedy}", path.display()))?;
        Ok((library, path))
    }
}
