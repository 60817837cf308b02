//! One thin file for each subcommand.

pub mod compare;
pub mod convert;
pub mod dump;
pub mod index;
pub mod info;
pub mod record;
pub mod render;
pub mod report;
pub mod view;
