//! From CUPTI's clock to the monotonic one. CUPTI can be given a clock, but some releases then lose times, and it
//! cannot be made to forget it for the next tool.

use super::buffers::Work;
use super::cupti::Cupti;
use crate::core::clock;

/// The two clocks have one rate, so a smaller change is the noise of reading them.
const NOISE_NS: u64 = 20_000;
/// A larger change is a step of the wall clock, and nothing tells which records were made before it.
const STEP_NS: u64 = 1_000_000;
/// A device's times are estimates on the host's clock, and may lie a little in the future.
const SLACK_NS: u64 = 100_000_000;

fn monotonic() -> u64 {
    clock::nanos(libc::CLOCK_MONOTONIC)
}

pub struct DeviceClock {
    cupti: &'static Cupti,
    ahead_ns: u64,
    began_ns: u64,
}

/// By the quickest of a few readings.
fn measure_lead(cupti: &Cupti) -> u64 {
    let read = |_| {
        let (before, mut theirs) = (monotonic(), 0);
        // SAFETY: it may be called from any thread.
        unsafe { (cupti.timestamp)(&mut theirs) };
        let after = monotonic();
        (after - before, theirs.wrapping_sub(before.midpoint(after)))
    };
    (0..5).map(read).min().map_or(0, |(_, lead)| lead)
}

impl DeviceClock {
    pub fn new(cupti: &'static Cupti) -> Self {
        Self { cupti, ahead_ns: measure_lead(cupti), began_ns: monotonic() }
    }

    /// Leaves out work whose times cannot be right. Only in the last round may some have no end.
    pub fn convert(&mut self, work: &mut Vec<Work>, is_last: bool) {
        let lead = measure_lead(self.cupti);
        let change = (lead.wrapping_sub(self.ahead_ns) as i64).unsigned_abs();
        if change > NOISE_NS {
            self.ahead_ns = lead;
        }
        let possible = self.began_ns.saturating_sub(SLACK_NS)..monotonic() + SLACK_NS;
        work.retain_mut(|work| {
            work.start_ns = work.start_ns.wrapping_sub(self.ahead_ns);
            work.end_ns = work.end_ns.map(|end| end.wrapping_sub(self.ahead_ns));
            change < STEP_NS
                && possible.contains(&work.start_ns)
                && work.end_ns.map_or(is_last, |end| (work.start_ns..possible.end).contains(&end))
        });
    }
}
