//! The one warning of a process whose GPU work is not all recorded.

use std::fmt::Display;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::core::{notices, warnings};

pub const RIVAL: &str = "another tool in the program uses CUPTI, which serves only one; turn that profiler off";

pub fn explain_absence(cause: impl Display) {
    explain(format!("GPU work is not recorded: {cause}"));
}

pub fn explain_early_end(cause: impl Display) {
    explain(format!("GPU work is not recorded from here on: {cause}"));
}

fn explain(text: String) {
    static HAS_EXPLAINED: AtomicBool = AtomicBool::new(false);
    if !HAS_EXPLAINED.swap(true, SeqCst) {
        warnings::warn_of_notice(&text);
        notices::notice(text);
    }
}
