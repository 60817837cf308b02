//! The charts: what each counts, and how it is drawn. The window adds the pointer to them, and `render` a file.

pub mod call_tree;
mod clusters;
pub mod computation;
pub mod counter_lines;
pub mod counters;
pub mod differences;
mod file;
pub mod flame;
mod focus;
pub mod functions;
pub mod histogram;
pub mod listing;
mod log_axis;
pub mod matrix;
pub mod profile;
pub mod ranks;
pub mod sample_tree;
pub mod table;

pub use file::{Chart, Subject, USUAL_SIZE, render};
pub use focus::Focus;

/// The sizes of text in charts.
pub const TEXT: f32 = 12.0;
pub const SMALL: f32 = 11.5;
