//! One thin file for each subcommand.

pub mod convert;
pub mod record;
pub mod render;
pub mod view;
