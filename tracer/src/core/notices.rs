//! Messages for whoever reads the trace, and the tracer's own failure.

use std::fmt::Display;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankline_setup::progress::Progress;
use rankline_trace_format::NoticeDefinition;

use super::definitions::define;
use super::warnings::{report, warn};
use super::{flush, recording};

pub fn notice(text: impl Into<String>) {
    define(NoticeDefinition { text: text.into() });
}

/// A notice that is given once, however often its cause recurs.
pub struct SingleNotice(AtomicBool, &'static str);

impl SingleNotice {
    pub const fn new(text: &'static str) -> Self {
        Self(AtomicBool::new(false), text)
    }

    #[cold]
    pub fn give(&self) {
        if self.is_due() {
            notice(self.1);
        }
    }

    pub fn give_with(&self, cause: impl Display) {
        if self.is_due() {
            notice(format!("{}: {cause}", self.1));
        }
    }

    fn is_due(&self) -> bool {
        !self.0.load(Relaxed) && !self.0.swap(true, Relaxed)
    }
}

/// Ends the recording because of a failure of the tracer's own. The writer saves what there is.
#[cold]
pub fn fail(cause: impl Display) {
    if recording::end() {
        let text = format!("the recording stopped early: {cause}");
        warn(format_args!("{text}; the program goes on"));
        report(Progress::Explained, b"");
        notice(text);
        flush::wake_writer();
    }
}
