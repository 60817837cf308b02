//! The types and helpers that every call into the library shares.

use std::ffi::{CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::error::{Error, Status};

pub(crate) type Handle = *mut c_void;
/// A function whose type is given where it is called.
pub(crate) type Untyped = unsafe extern "C" fn();
pub(crate) type SetCallback = unsafe extern "C" fn(Handle, *const ()) -> Status;

/// The two functions of one kind of record. They are absent for a kind that is newer than the library.
#[derive(Clone, Copy)]
pub(crate) struct RecordFunctions {
    pub write: Option<Untyped>,
    pub set_callback: Option<SetCallback>,
}

/// Calls a record's writing function, with the parameter types given. The caller vouches for those, and for the
/// writer being open.
macro_rules! write_record {
    ($functions:expr, $($argument:expr => $type:ty),* $(,)?) => {
        $functions.write.map(|function| {
            let function = std::mem::transmute::<
                $crate::ffi::Untyped,
                unsafe extern "C" fn($($type),*) -> $crate::error::Status,
            >(function);
            function($($argument),*)
        })
    };
}
pub(crate) use write_record;

/// An array that the library passes to a callback.
///
/// # Safety
/// `start` is null or points to `len` values that outlive the result.
pub(crate) unsafe fn array<'a, T>(start: *const T, len: usize) -> &'a [T] {
    // SAFETY: as the caller promises.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}

pub(crate) fn c_path(path: &Path) -> Result<CString, Error> {
    CString::new(path.as_os_str().as_bytes()).map_err(|cause| Error(cause.to_string()))
}
