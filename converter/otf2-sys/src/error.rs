use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};

pub(crate) const LIBRARY_VARIABLE: &str = "RANKLINE_OTF2_LIBRARY";
const HOW_TO_GET: &str = "Install it (Debian: libopen-trace-format2-10; a cluster: the module of OTF2 or of Score-P; \
                          with no root: `pip install otf2`, whose file _otf2/_otf2.*.so is the library)";

/// Why the library cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadError {
    #[error(
        "converting OTF2 needs the OTF2 library, 3.0 or later, which was not found: {cause}. {HOW_TO_GET}, and if the \
         loader does not find it, set {LIBRARY_VARIABLE} to its path"
    )]
    NotFound { cause: String },
    #[error(
        "{name} is OTF2 2.x or older, whose definition records have other parameters than those of 3.0, so using it \
         would give wrong traces. Version 3.0 or later is needed, and reads old archives too. {HOW_TO_GET}, and set \
         {LIBRARY_VARIABLE} to its path"
    )]
    TooOld { name: String },
    #[error("{name} is not the OTF2 library: it lacks {symbol}. Set {LIBRARY_VARIABLE} to the path of libotf2.so")]
    NotOtf2 { name: String, symbol: &'static str },
}

/// A failure inside the library, by its first cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

pub(crate) type Status = c_int;
pub(crate) const SUCCESS: Status = 0;

thread_local! {
    /// The library reports a failure once per stack frame, and only the first report has the real cause.
    static FIRST_FAILURE: Cell<Status> = const { Cell::new(SUCCESS) };
}

/// Replaces the library's printing to standard error. A `va_list` is passed as one pointer on every Linux ABI.
pub(crate) extern "C" fn note_failure(
    _user: *mut c_void,
    _file: *const c_char,
    _line: u64,
    _function: *const c_char,
    status: Status,
    _format: *const c_char,
    _arguments: *mut c_void,
) -> Status {
    // Negative codes are warnings.
    if status > SUCCESS && FIRST_FAILURE.get() == SUCCESS {
        FIRST_FAILURE.set(status);
    }
    status
}

/// What the library has reported on this thread since the last time.
pub(crate) fn take_first_failure() -> Status {
    FIRST_FAILURE.replace(SUCCESS)
}
