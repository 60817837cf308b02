//! All drawing that needs no window: colours, the layout of rows, the timeline's picture, and whole figures.
//!
//! This crate is internal to Rankline: its Rust interface may change in any release.

pub mod axis;
pub mod canvas;
pub mod colour;
pub mod figure;
pub mod filter;
pub mod palette;
pub mod rows;
pub mod settings;
pub mod shared;
pub mod timeline;
pub mod words;
