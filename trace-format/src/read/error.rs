use std::io;
use std::path::PathBuf;

use crate::header::FORMAT_VERSION;

/// Why a trace cannot be opened at all. Damage is no error: a damaged trace opens with what is left.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{} does not exist; give the path of a trace, such as run.rankline", path.display())]
    Missing { path: PathBuf },
    #[error(
        "{} is not a Rankline trace: {reason}; give the folder that `rankline record` wrote, or a packed trace",
        path.display()
    )]
    NotATrace { path: PathBuf, reason: &'static str },
    #[error(
        "{} has trace format {version}, which is newer than this Rankline reads (up to {FORMAT_VERSION}); \
         install a newer Rankline",
        path.display()
    )]
    NewerFormat { path: PathBuf, version: u8 },
    #[error("cannot read {}: {cause}; {}", path.display(), remedy(cause))]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} has been cut short or removed since the trace was opened; run `rankline index` on the trace", path.display())]
    Changed { path: PathBuf },
}

fn remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::OutOfMemory => "raise `ulimit -v`, or use a node with more memory",
        _ => "check its permissions and its file system",
    }
}
