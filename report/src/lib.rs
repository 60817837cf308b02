//! What `report`, `compare`, `info` and `dump` say: all wording and advice, as text, as JSON and as HTML.
//!
//! This crate is internal to Rankline. The JSON is a contract, and the Rust interface is not.

mod comparison;
pub mod contract;
pub mod dump;
pub mod info;
mod layout;
mod run;
mod wording;

pub use comparison::{comparison_html, comparison_json, comparison_lines};
pub use run::Report;
pub use wording::{
    FindingText, describe_check, describe_doubt, describe_pending, describe_stop, device_factors, lack_of_events,
    nothing_found, wait_label, warnings,
};
