use std::fmt::Display;
use std::path::{Path, PathBuf};

use rankline_analysis::Cancelled;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Library(#[from] otf2_sys::LoadError),
    #[error("cannot read the OTF2 archive: {} {fault}; {remedy}", path.display())]
    BadArchive { path: PathBuf, fault: String, remedy: &'static str },
    #[error("cannot write {}: {cause}; check its folder's permissions and free space", path.display())]
    Unwritable { path: PathBuf, cause: String },
    #[error("there is no cache folder to import the OTF2 archive into; set RANKLINE_CACHE to one")]
    NoCache,
    #[error("{} {fault}; {remedy}", path.display())]
    BadOutput { path: PathBuf, fault: &'static str, remedy: &'static str },
    #[error(transparent)]
    Trace(#[from] rankline_analysis::Error),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// For `map_err`.
    pub(crate) fn writing<E: Display>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Unwritable { path: path.into(), cause: cause.to_string() }
    }

    pub(crate) fn damaged(path: &Path, fault: impl Into<String>) -> Self {
        let remedy = "copy the whole archive again, or check that the run that wrote it finished";
        Self::BadArchive { path: path.into(), fault: fault.into(), remedy }
    }
}
