//! Remembers each call that may have launched something, until the record of that work has come.

use std::sync::{LazyLock, Mutex, MutexGuard};

use rankline_trace_format::{ThreadId, Ticks};
use rustc_hash::FxHashMap;

use crate::core::lock;

/// Far more than a driver queues. Only calls that led to no record can add up to it.
const MOST_REMEMBERED: usize = 1 << 18;

#[derive(Clone, Copy)]
pub struct Launch {
    /// Absent while the recording is paused.
    pub thread: Option<ThreadId>,
    pub entered: Ticks,
    /// A graph or a batch has many records.
    pub is_single: bool,
}

/// By CUPTI's correlation id.
#[derive(Default)]
pub struct Launches(FxHashMap<u32, Launch>);

pub fn all() -> MutexGuard<'static, Launches> {
    static LAUNCHES: LazyLock<Mutex<Launches>> = LazyLock::new(Mutex::default);
    lock(&LAUNCHES)
}

impl Launches {
    pub fn add(&mut self, correlation: u32, launch: Launch) {
        self.0.entry(correlation).or_insert(launch);
    }

    pub fn claim(&mut self, correlation: u32) -> Option<Launch> {
        self.0.get(&correlation).copied().filter(|launch| !launch.is_single).or_else(|| self.0.remove(&correlation))
    }

    pub fn forget_before(&mut self, mut tick: Ticks) {
        if self.0.len() > MOST_REMEMBERED {
            let mut ticks: Vec<Ticks> = self.0.values().map(|launch| launch.entered).collect();
            tick = tick.max(*ticks.select_nth_unstable(self.0.len() - MOST_REMEMBERED / 2).1);
        }
        self.0.retain(|_, launch| launch.entered >= tick);
    }
}
