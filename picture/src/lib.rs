//! All drawing that needs no window: colours, the layout of rows, the timeline's picture, the charts, and whole figures.
//!
//! This crate is internal to Rankline: its Rust interface may change in any release.

pub mod axis;
pub mod canvas;
pub mod charts;
pub mod colour;
pub mod figure;
pub mod filter;
mod legend;
pub mod palette;
mod readings;
pub mod rows;
mod ruler;
pub mod scale;
pub mod settings;
pub mod shared;
pub mod timeline;
pub mod words;
