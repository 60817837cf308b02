//! Bindings to the reference OTF2 library, 3.0 or later. It is loaded at run time, so a program that uses this crate
//! builds and starts where the library is absent.
//!
//! Records are plain values, [`Event`] and [`Definition`], which [`Reader`] gives and [`Archive`] takes. Enumerations
//! stay open integers, because later versions of the library add values; [`constants`] names them.
#![allow(unsafe_code)]

mod callbacks;
pub mod constants;
mod definition;
mod error;
mod event;
mod ffi;
mod framing;
mod library;
mod reader;
mod writer;

pub use definition::Definition;
pub use error::{Error, LoadError};
pub use event::{Attributes, Event, EventSink};
pub use framing::{EventFile, check_anchor, is_anchor, is_finished};
pub use library::Library;
pub use reader::{ChunkBytes, Marker, Reader};
pub use writer::{Archive, DefinitionWriter, EventWriter, MAX_CHUNK_BYTES, MIN_CHUNK_BYTES};
