//! Puts the tracer's readings of time asleep, without a core and in excluded calls where they belong.
//!
//! A reading covers a millisecond or so of events, and then one interval of any length. What does not fit the stretch
//! that is being read becomes a debt, which the next stretches pay.

use rankline_trace_format::{Nanos, TimeRange};

use super::row::{Open, RowState};
use crate::diagnosis::account::Use;

/// The tracer's.
const READING_INTERVAL: Nanos = Nanos(1_000_000);

/// See [`rankline_trace_format::Event::Elapsed`].
pub(super) struct Elapsed {
    pub span: u64,
    pub asleep: u64,
    pub no_core: u64,
    pub excluded: u64,
    pub yielded: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Debts {
    excluded: Nanos,
    asleep: Nanos,
    no_core_working: Nanos,
    no_core: Nanos,
}

pub(super) struct OffCpu {
    /// The row's time so far in its own code.
    pub working: Nanos,
    /// The part of it in file calls.
    pub in_files: Nanos,
    /// The last edge of a region, not held to the window.
    last_edge: Nanos,
    /// The last two times at which the tracer is likely to have taken a reading, each with those two then.
    readings: [(Nanos, Nanos, Nanos); 2],
    debts: Debts,
    /// The share of all time without a core, where the trace has only a total.
    even_share: f64,
}

impl OffCpu {
    pub fn new(start: Nanos) -> Self {
        Self {
            working: Nanos(0),
            in_files: Nanos(0),
            last_edge: Nanos(0),
            readings: [(start, Nanos(0), Nanos(0)); 2],
            debts: Debts::default(),
            even_share: 0.0,
        }
    }

    pub fn spread(&mut self, core_wait: Option<Nanos>, lifetime: Nanos) {
        self.even_share = (core_wait.unwrap_or_default().0 as f64 / lifetime.0.max(1) as f64).min(1.0);
    }

    #[inline(always)]
    pub fn note_edge(&mut self, time: Nanos, now: Nanos) {
        self.last_edge = time;
        if now - self.readings[1].0 >= READING_INTERVAL {
            self.readings = [self.readings[1], (now, self.working, self.in_files)];
        }
    }
}

fn scaled(time: u64, share: f64) -> Nanos {
    Nanos((time as f64 * share) as u64)
}

impl RowState {
    pub(super) fn take_elapsed(&mut self, reading: Elapsed, time: Nanos, window: TimeRange) {
        let off_cpu = &mut self.off_cpu;
        let span = TimeRange::new(time - Nanos(reading.span), time);
        let last = TimeRange::new(off_cpu.last_edge.max(span.start), time);
        // A long interval has all of the reading, so the window has as much of the one as of the other.
        let holder = if last.duration().0 >= reading.span / 2 { last } else { span };
        let share = holder.intersection(window).duration().0 as f64 / holder.duration().0.max(1) as f64;
        let [asleep, no_core, excluded, yielded] = [reading.asleep, reading.no_core, reading.excluded, reading.yielded]
            .map(|time| scaled(time.min(reading.span), share));
        let mut no_core = no_core - yielded;

        let start = span.start.max(window.start);
        let [older, newer] = off_cpu.readings;
        let (since, working_then, in_files_then) =
            if older.0.0.abs_diff(start.0) < newer.0.0.abs_diff(start.0) { older } else { newer };
        let (covered, working) = (self.now - since, off_cpu.working - working_then - excluded);
        let computing = working - (off_cpu.in_files - in_files_then);
        let debts = &mut off_cpu.debts;
        debts.excluded += excluded;
        debts.no_core += yielded;
        // Sleeping is what a thread does while it waits in a runtime or for a file, so only the rest is sure to be the
        // program's.
        debts.asleep += (asleep - (covered - computing)).min(computing);
        if holder == last && excluded.0 == 0 {
            let in_last = no_core.min(last.intersection(window).duration());
            let is_working = self.open == Open::Nothing && matches!(self.state_use, Use::Computing | Use::Io);
            *(if is_working { &mut debts.no_core_working } else { &mut debts.no_core }) += in_last;
            no_core = no_core - in_last;
        }
        let while_working = scaled(no_core.0, working.0 as f64 / covered.0.max(1) as f64);
        debts.no_core_working += while_working;
        debts.no_core += (no_core - while_working).min(covered - working - excluded);
        off_cpu.last_edge = time;
        off_cpu.readings = [newer, (self.now, off_cpu.working, off_cpu.in_files)];
        self.pay_debts();
    }

    /// Called as a stretch and its call end.
    #[inline(always)]
    pub(super) fn settle_debts(&mut self) {
        let off_cpu = &mut self.off_cpu;
        if off_cpu.even_share > 0.0 {
            let working = self.spent[Use::Computing];
            off_cpu.debts.no_core_working += scaled(working.0, off_cpu.even_share);
            off_cpu.debts.no_core += scaled((self.now - self.last_left - working).0, off_cpu.even_share);
        }
        if off_cpu.debts != Debts::default() {
            self.pay_debts();
        }
    }

    fn pay_debts(&mut self) {
        let (debts, spent) = (&mut self.off_cpu.debts, &mut self.spent);
        let owed = debts.excluded;
        spent.reassign(Use::Computing, Use::Undecided, &mut debts.excluded);
        self.inside += owed - debts.excluded;
        spent.reassign(Use::Computing, Use::NoCoreWorking, &mut debts.no_core_working);
        spent.reassign(Use::Io, Use::NoCoreWorking, &mut debts.no_core_working);
        spent.reassign(Use::Computing, Use::Asleep, &mut debts.asleep);
        if self.open != Open::Nothing {
            let paid = debts.no_core.min(self.now - self.opened - self.interruptions.total());
            self.interruptions.no_core += paid;
            debts.no_core = debts.no_core - paid;
        }
        for used in [Use::Polls, Use::OpenMpWaiting, Use::OpenMpIdle, Use::Mpi, Use::SmallMessages, Use::OpenMp] {
            spent.reassign(used, Use::NoCore, &mut debts.no_core);
        }
    }
}
