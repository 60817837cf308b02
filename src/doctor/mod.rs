//! The checks of `rankline doctor`.
#![allow(unsafe_code)]

pub mod gpu;
pub mod host;
mod libraries;
pub mod program;
mod python;
pub mod window;

use std::ffi::{CStr, OsStr};

use rankline_loader::{Symbols, first_object};

/// Whether something will work, with what was found or with the remedy.
pub enum Answer {
    Yes(String),
    No(String),
    /// Only the run can tell.
    Maybe(String),
    /// The program does not need it.
    Unused(String),
}

pub type Lines = Vec<(&'static str, Answer)>;

/// Loads a library for good: MPI's and OpenGL's do not survive being unloaded.
fn load(name: impl AsRef<OsStr>) -> Result<(), libloading::Error> {
    // SAFETY: these are libraries that the user's program, or the window, would load too.
    unsafe { libloading::Library::new(name) }.map(std::mem::forget)
}

/// The path of the loaded library that has `symbol`.
fn library_with(symbol: &CStr) -> Option<String> {
    first_object(|library| Symbols::of(library)?.defines(symbol).then(|| library.path.to_string_lossy().into_owned()))
}
