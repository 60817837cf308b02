//! How far a long job has come, and the way to stop it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, PoisonError};

/// Shared between a job, which advances it, and whoever waits, who polls it and may cancel.
#[derive(Debug, Default)]
pub struct Progress {
    stage: Mutex<Option<&'static str>>,
    done: AtomicU64,
    total: AtomicU64,
    cancelled: AtomicBool,
}

/// The job stopped because [`Progress::cancel`] was called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

impl Progress {
    /// Starts a stage, such as "Matching messages", of `total` units of work.
    pub fn begin(&self, stage: &'static str, total: u64) {
        self.done.store(0, Relaxed);
        self.total.store(total, Relaxed);
        *self.stage.lock().unwrap_or_else(PoisonError::into_inner) = Some(stage);
    }

    pub fn advance(&self, units: u64) -> Result<(), Cancelled> {
        self.done.fetch_add(units, Relaxed);
        self.check()
    }

    /// The stage and the fraction of it that is done; `None` before the first stage.
    pub fn current(&self) -> Option<(&'static str, f32)> {
        let stage = (*self.stage.lock().unwrap_or_else(PoisonError::into_inner))?;
        Some((stage, (self.done.load(Relaxed) as f32 / self.total.load(Relaxed).max(1) as f32).min(1.0)))
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn check(&self) -> Result<(), Cancelled> {
        if self.cancelled.load(Relaxed) { Err(Cancelled) } else { Ok(()) }
    }
}

/// Advances a [`Progress`] by single steps, and tells it of them now and then.
pub(crate) struct Ticker<'a> {
    progress: &'a Progress,
    untold: u64,
}

impl<'a> Ticker<'a> {
    pub fn new(progress: &'a Progress) -> Self {
        Self { progress, untold: 0 }
    }

    #[inline(always)]
    pub fn tick(&mut self) -> Result<(), Cancelled> {
        const TOLD_AT_ONCE: u64 = 1 << 18;
        self.untold += 1;
        if self.untold == TOLD_AT_ONCE { self.progress.advance(std::mem::take(&mut self.untold)) } else { Ok(()) }
    }

    pub fn finish(self) -> Result<(), Cancelled> {
        self.progress.advance(self.untold)
    }
}
