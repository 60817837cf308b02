//! One thin file for each subcommand.

pub mod compare;
pub mod convert;
pub mod doctor;
pub mod dump;
pub mod index;
pub mod info;
pub mod job_script;
pub mod record;
pub mod release_files;
pub mod render;
mod render_charts;
pub mod report;
pub mod view;
