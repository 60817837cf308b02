//! Folds a run of failed polls into one visit, with a count of the others.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Duration;

use rankline_trace_format::{Event, RegionId, Ticks};

use super::clock;
use super::paths::CallFrame;
use super::recorder::Recorder;
use super::shared::{POLL_FUNCTIONS, instruction};

/// A longer gap between two polls ends their run.
const LONGEST_GAP: Duration = Duration::from_micros(2);
/// A gap of more than this part of that is computation, and must not count as time in MPI: the visit is shortened by it.
const SPIN_FRACTION: u64 = 4;
/// A visit that has been shortened by this many of the longest gaps ends, so that it stays near its polls.
const MOST_GAPS_BEHIND: u64 = 50;
/// A poll that fails after more than this many of them has most likely been off the CPU.
const GAPS_IN_A_LONG_POLL: u64 = 10;

#[derive(Default)]
pub struct Run {
    began: Option<Ticks>,
    /// A bit for each poll function that was counted in this run.
    counted: u16,
    /// The ticks of computation between its polls.
    computed: u64,
    /// The ticks in long polls since the thread's last reading.
    held_up: u64,
}

/// What a run says of when its thread was off the CPU: in its long polls alone, as a longer gap would have ended it.
pub struct RunSoFar {
    pub ended: Ticks,
    pub held_up: u64,
}

impl Recorder {
    /// Notes that poll function number `function` found nothing.
    #[inline]
    pub fn poll_failed(&mut self, function: usize, region: RegionId, call: CallFrame, entered: Ticks, left: Ticks) {
        let shared = &self.shared.polls.0;
        let returned = shared.last_return.load(Relaxed) + self.polls.computed;
        let gap = entered.0.saturating_sub(returned);
        let longest_gap = clock::ticks_in(LONGEST_GAP);
        let computed = self.polls.computed + if gap > longest_gap / SPIN_FRACTION { gap } else { 0 };
        // In a shortened visit, a sample of this poll or the gap before it could fall on the wrong side of the end.
        let would_misplace_sample = computed > 0 && shared.last_sample.load(Relaxed) > returned;
        if self.polls.began.is_some_and(|began| began.0 != shared.ended_run.load(Relaxed))
            && gap <= longest_gap
            && self.polls.computed <= MOST_GAPS_BEHIND * longest_gap
            && !would_misplace_sample
        {
            self.polls.computed = computed;
            shared.tallies[function].count(region);
            self.polls.counted |= 1 << function;
        } else {
            let site = self.sites.of_call(call);
            self.push(entered, instruction::BEGIN_POLLS, Event::Enter { region, site });
            self.polls.began = Some(entered);
            // The next record of any kind then takes the slow path, which ends the run first.
            self.producer.revoke();
        }
        let length = left.0.saturating_sub(entered.0);
        if length > GAPS_IN_A_LONG_POLL * longest_gap && entered >= self.elapsed.last_read() {
            self.polls.held_up += length;
        }
        let left = if self.counters.is_on { self.share_counters(left) } else { left };
        if self.polls.computed > 0 {
            shared.last_entry.store(entered.0 - self.polls.computed, Relaxed);
        }
        shared.last_return.store(left.0 - self.polls.computed, Release);
    }

    /// Any poll may be the last of its run. Returns the time afterwards, as reading may take longer than a gap.
    #[cold]
    fn share_counters(&mut self, left: Ticks) -> Ticks {
        let (shared, totals) = (&self.shared.polls.0, self.counters.read(left));
        shared
            .counters
            .iter()
            .zip(totals.into_iter().flatten())
            .for_each(|(shared, total)| shared.store(total, Relaxed));
        shared.has_counters.store(totals.is_some(), Relaxed);
        clock::now()
    }

    pub fn run_of_polls(&self) -> Option<RunSoFar> {
        let ended = Ticks(self.shared.polls.0.last_return.load(Relaxed));
        self.polls.began.map(|_| RunSoFar { ended, held_up: self.polls.held_up })
    }

    pub fn end_polls(&mut self) {
        let Some(began) = self.polls.began else { return };
        let (counted, shared) = (std::mem::take(&mut self.polls).counted, &self.shared.polls.0);
        let ended = Ticks(shared.last_return.load(Relaxed));
        for function in (0..POLL_FUNCTIONS).filter(|function| counted >> function & 1 != 0) {
            self.instruct(ended, instruction::COUNT_POLLS, [function as u64, shared.tallies[function].total()]);
        }
        if self.counters.is_on && shared.ended_run.load(Relaxed) != began.0 {
            shared.counter_totals().inspect(|&totals| self.record_totals(ended, totals));
        }
        self.instruct(ended, instruction::END_POLLS, []);
    }
}
