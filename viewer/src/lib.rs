//! What people look at: the window, and pictures and reports that need no window.
//!
//! This crate is internal to Rankline: its Rust interface may change in any release.

// Zooming, hit-testing and the like know nothing of egui, but only the window calls them.
#![cfg_attr(not(feature = "window"), allow(dead_code, unused_imports))]

mod axis;
mod canvas;
mod colour;
mod figure;
mod files;
mod filter;
mod palette;
mod picture;
mod report;
mod rows;
mod shared;
#[cfg(feature = "window")]
pub mod window;
mod words;

pub use colour::{Rgb, Theme};
pub use figure::{Figure, Format, Rendered, render};
pub use files::{saved_colouring, write_file};
pub use palette::{Colouring, region_colours};
pub use picture::INNERMOST;
pub use report::{Report, comparison_html, comparison_json, comparison_lines};
