//! Replays the run with one cause after another taken away, to learn what each costs.
//!
//! What a change still saves after those before it is its own doing, and no symptom of theirs. A change that saves
//! little at its turn may be hidden by a later cause, so it is also tried last.

use rankline_trace_format::Nanos;
use serde::{Deserialize, Serialize};

use super::efficiency::mean;
use super::replay::{Change, Changes, Replayer};
use super::slow_hosts::SlowHosts;
use super::totals::Totals;
use crate::error::Result;
use crate::workers::Workers;

/// POP calls an efficiency of 0.8 acceptable. A single cause is named from half of that loss on.
pub(super) const SMALLEST_SHARE: f64 = 0.1;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Saving {
    pub change: Change,
    /// The run's recorded length before its turn, and what it saves of that.
    pub before: Nanos,
    pub in_turn: Nanos,
    /// What it saves as the only change; known if it matters in its turn.
    pub alone: Option<Nanos>,
    /// What it saves after all other causes; known if a later one may hide it.
    pub last: Option<Nanos>,
}

impl Saving {
    pub fn matters_in_turn(&self) -> bool {
        self.in_turn.0 > 0 && self.in_turn.0 as f64 >= SMALLEST_SHARE * self.before.0 as f64
    }
}

impl Change {
    /// Whether it drops dependencies, and so takes away any waiting, whatever its cause.
    pub(super) fn reorders(self) -> bool {
        self >= Self::EarlySends
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Experiments {
    /// What an ideal network saves.
    pub ideal: Nanos,
    pub savings: Vec<Saving>,
}

impl Experiments {
    /// Ranks that do not wait in a phase would run ahead into the next, and what that saves is not the phase's. It
    /// can save what the other changes leave of the phase's `loss`.
    pub fn limit_reordering(&mut self, loss: Nanos) {
        let others = self.savings.iter().filter(|saving| !saving.change.reorders());
        let most = others.fold(loss, |left, saving| left - saving.in_turn);
        for Saving { in_turn, alone, last, .. } in self.savings.iter_mut().filter(|saving| saving.change.reorders()) {
            [Some(in_turn), alone.as_mut(), last.as_mut()]
                .into_iter()
                .flatten()
                .for_each(|time| *time = most.min(*time));
        }
    }

    /// Ranks that take turns in a phase would only wait at the next call outside it. What helps is to even each visit,
    /// and that saves the `excess` of each one's slowest rank, as far as no other change has.
    pub fn even_each_visit(&mut self, excess: Nanos) {
        let others = self.savings.iter().filter(|saving| saving.change != Change::NoTurns);
        let left = others.fold(excess, |left, saving| left - saving.in_turn);
        for saving in self.savings.iter_mut().filter(|saving| saving.change == Change::NoTurns && saving.in_turn < left)
        {
            (saving.in_turn, saving.alone) = (left, None);
        }
    }
}

/// For clocks too coarse to replay by. How long each rank worked needs only its own.
pub(super) fn judge_by_work(totals: &Totals, slow_hosts: &SlowHosts) -> Experiments {
    // Ranks may have been recorded for different times.
    let recorded = totals.recorded().0 as f64;
    let known = totals.processes.iter().filter(|process| process.known.0 > 0);
    let work = || known.clone().map(|process| process.outside_mpi.0 as f64 * recorded / process.known.0 as f64);
    let excess = Nanos((work().fold(0.0, f64::max) - mean(work())) as u64);
    let (change, in_turn) = match slow_hosts.processes.is_empty() {
        true => (Change::EvenRanks, excess),
        false => (Change::UsualHosts, slow_hosts.excess),
    };
    let saving = Saving { change, before: totals.recorded(), in_turn, alone: None, last: None };
    Experiments { ideal: Nanos(0), savings: vec![saving] }
}

/// `bounds` has the most that each of the plan's changes can save. No rank was recorded for the time `unrecorded`.
pub(super) fn run(replayer: &Replayer, bounds: &[Nanos], unrecorded: Nanos, workers: Workers) -> Result<Experiments> {
    let (tried, none) = (&replayer.plan.tried, Changes::default());
    let in_turn = (0..=tried.len()).map(|count| tried[..count].iter().copied().collect());
    let (sets, passes) =
        (Vec::from_iter(in_turn.chain([none.with(Change::IdealNetwork)])), &mut replayer.passes(workers)?);
    let mut durations = replayer.durations(&sets, passes, workers)?;
    let (real, ideal) = (durations[0], durations.pop().unwrap_or_default());
    let saving = |(&change, pair): (&Change, &[Nanos])| Saving {
        change,
        before: pair[0] - unrecorded,
        in_turn: pair[0] - pair[1],
        alone: None,
        last: None,
    };
    let mut savings: Vec<Saving> = tried.iter().zip(durations.windows(2)).map(saving).collect();

    // Uneven work is hidden where ranks take turns too. Dropping dependencies would hide every other cause instead.
    let causes = savings.iter().take_while(|saving| !saving.change.reorders()).count();
    let rivals = |position: usize| if tried[position] == Change::EvenRanks { tried.len() } else { causes };
    let may_be_hidden = |position: usize| {
        let later = savings.get(position + 1..rivals(position)).unwrap_or_default();
        bounds[position].0 as f64 >= SMALLEST_SHARE * (real - unrecorded).0 as f64
            && later.iter().any(Saving::matters_in_turn)
    };
    let all_others =
        |position: usize| Changes::from_iter(tried[..rivals(position)].iter().copied()).without(tried[position]);
    let further = |(position, saving): (usize, &Saving)| match saving.matters_in_turn() {
        true => (position > 0).then_some((position, none.with(saving.change))),
        false => may_be_hidden(position).then(|| (position, all_others(position))),
    };
    let (positions, sets): (Vec<usize>, Vec<Changes>) = savings.iter().enumerate().filter_map(further).unzip();
    for (position, duration) in positions.into_iter().zip(replayer.durations(&sets, passes, workers)?) {
        let saving = &mut savings[position];
        if saving.matters_in_turn() {
            saving.alone = Some(real - duration)
        } else {
            saving.last = Some(duration - durations[rivals(position)])
        }
    }
    Ok(Experiments { ideal: real - ideal, savings })
}
