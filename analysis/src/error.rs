use std::io;
use std::path::PathBuf;

use rankline_trace_format::ReadError;

use crate::progress::Cancelled;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("another process failed")]
    AnotherWorkerFailed,
    #[error(
        "cannot use {}: {cause}; all processes must see it, so keep the trace and RANKLINE_CACHE on a \
         shared file system with free space",
        path.display()
    )]
    NotShared { path: PathBuf, cause: io::Error },
    #[error("cancelled")]
    Cancelled,
    #[error("{0} has changed since it was indexed; open it again, or run `rankline index --force {0}`", path.display())]
    TraceChanged { path: PathBuf },
    #[error(
        "cannot write the index of {}: {cause}; set RANKLINE_CACHE to a writable folder with free space",
        path.display()
    )]
    IndexUnwritable { path: PathBuf, cause: io::Error },
    #[error("the index of {0} is damaged; rebuild it with `rankline index --force {0}`", path.display())]
    IndexDamaged { path: PathBuf },
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
