//! Reads what the dynamic loader has mapped into this process. This crate is internal to Rankline.
//!
//! Nothing here calls `dlopen` or `dlsym`. They would keep libraries loaded, change what `dlerror` reports, and search
//! a scope where the question is about one object.
#![allow(unsafe_code)]

mod objects;
mod symbols;

pub use objects::{
    LoadCounts, LoadedObject, first_object, object_at, own_addresses, thread_local_bytes, visit_objects,
    with_all_objects,
};
pub use symbols::{Definition, Reference, Symbols};
