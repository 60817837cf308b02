//! Decides from the experiments which causes are worth naming, and what each costs.

use rankline_trace_format::{Nanos, property_names};

use super::evidence::{Evidence, time};
use crate::diagnosis::efficiency::Doubt;
use crate::diagnosis::experiments::{SMALLEST_SHARE, Saving};
use crate::diagnosis::replay::Change;

/// POP's limit.
pub const ACCEPTABLE_EFFICIENCY: f64 = 0.8;
/// In a recorded run, anything shorter may be the scheduler's doing.
const SMALLEST_RECORDED_COST: Nanos = Nanos(5_000_000);

/// The cost of a change that matters, and whether it shows only once other causes are gone. It `overlaps` where it
/// would also take away the waiting that an earlier one is named for.
fn cost(saving: &Saving, overlaps: bool, real: Nanos, threshold: Nanos) -> Option<(Nanos, bool)> {
    let &Saving { before, in_turn, alone, last, .. } = saving;
    if !saving.matters_in_turn() {
        return last.filter(|&last| last >= threshold).map(|last| (last, true));
    }
    let alone = alone.unwrap_or(in_turn);
    // Alone, it also saves what earlier causes have led to. That is its own cost only if it has much the same share.
    let is_mostly_symptom = (in_turn.0 as f64 / before.0 as f64) < 0.5 * alone.0 as f64 / real.0 as f64;
    let is_hidden = alone.0 < in_turn.0 / 2;
    let cost = match () {
        _ if is_hidden => in_turn,
        _ if is_mostly_symptom || overlaps => in_turn.min(alone),
        _ => alone,
    };
    (cost >= threshold).then_some((cost, is_hidden))
}

/// The tracer's stalls and the cost of its events are one finding.
fn with_tracer_as_one(savings: &[Saving]) -> Vec<Saving> {
    let mut savings = savings.to_vec();
    if let [stalls, ..] = &savings[..]
        && stalls.change == Change::NoStalls
        && let Some(position) = savings.iter().position(|saving| saving.change == Change::FreeEvents)
    {
        let events = savings.remove(position);
        savings[0] = Saving { in_turn: savings[0].in_turn + events.in_turn, ..savings[0] };
    }
    savings
}

/// Where two causes hide each other, the later one's turn saves what both do together. The earlier one has been named
/// with its part of that. Where that is all of it, neither saves anything alone, and both keep their cost.
fn share_joint_savings(named: &mut [(Change, Nanos, bool)], savings: &[Saving], threshold: Nanos) {
    let mut claimed = Nanos(0);
    for (change, cost, _) in named.iter_mut().filter(|(.., is_hidden)| *is_hidden) {
        let Some(saving) = savings.iter().find(|saving| saving.change == *change) else { continue };
        if saving.matters_in_turn() {
            let own = (*cost - claimed).max(saving.alone.unwrap_or_default());
            if own >= threshold {
                (claimed, *cost) = (claimed - (*cost - own), own);
            }
        } else {
            claimed += *cost - saving.in_turn;
        }
    }
}

fn floor(evidence: &Evidence) -> Nanos {
    let is_imported = evidence.trace.catalog().clocks.iter().any(|clock| clock.is_imported());
    if is_imported { Nanos(1) } else { SMALLEST_RECORDED_COST }
}

/// The least that a cause must cost to be named by itself.
pub(super) fn threshold(evidence: &Evidence) -> Nanos {
    floor(evidence).max(Nanos((SMALLEST_SHARE * evidence.diagnosis.recorded.0 as f64) as u64))
}

/// Each with its cost, and whether that shows only once other causes are gone.
pub(super) fn worth_naming(evidence: &Evidence, savings: &[Saving]) -> Vec<(Change, Nanos, bool)> {
    let (floor, threshold) = (floor(evidence), threshold(evidence));
    let (real, savings) = (savings.first().map_or(Nanos(0), |first| first.before), with_tracer_as_one(savings));
    let follows =
        |is_it: &dyn Fn(Change) -> bool| savings.iter().any(|other| is_it(other.change) && other.matters_in_turn());
    let overlaps = |change: Change| match change {
        // Threads without a core take turns, and are slow to wake.
        Change::NoTurns | Change::FreeOpenMp if follows(&|other| other == Change::OwnCores) => true,
        Change::NoTurns => follows(&|other| other.reorders() && other < change),
        _ => change.reorders(),
    };
    let name = |saving: &Saving| {
        cost(saving, overlaps(saving.change), real, threshold).map(|(cost, is_hidden)| (saving.change, cost, is_hidden))
    };
    let mut named: Vec<_> = savings.iter().filter_map(name).collect();
    share_joint_savings(&mut named, &savings, threshold);
    // Calls that were excluded cannot be replayed, but what is left shows how uneven the work is.
    if let Some(factors) = evidence.diagnosis.efficiency.mpi
        && evidence.trace.tables().properties.contains_key(property_names::EXCLUDED_MPI_CALLS)
        && !named.iter().any(|&(change, ..)| change == Change::EvenRanks)
    {
        let excess = time((factors.communication - factors.parallel) * evidence.diagnosis.recorded.0 as f64);
        named.extend((excess >= threshold).then_some((Change::EvenRanks, excess, false)));
    }
    let is_poor = evidence.diagnosis.efficiency.overall.is_some_and(|factors| factors.parallel < ACCEPTABLE_EFFICIENCY);
    // Threads that wait while their devices work are as they should be.
    if !named.is_empty() || !is_poor || !evidence.trace.tables().devices.is_empty() {
        return named;
    }
    // Several smaller causes add up, unless more lies where no replay can look.
    let largest = savings.iter().map(|saving| saving.in_turn).max().unwrap_or_default();
    if matches!(evidence.diagnosis.efficiency.doubt, Some(Doubt::UndecidedCalls(share)) if share * real.0 as f64 > largest.0 as f64)
    {
        return named;
    }
    let leading = savings.iter().filter(|saving| saving.in_turn >= floor.max(Nanos(largest.0 / 2)));
    leading.map(|saving| (saving.change, saving.in_turn, false)).collect()
}
