//! Makes every message run forward: first by bending the curves, then by lifting single moments.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankline_trace_format::Nanos;
use rustc_hash::FxHashMap;

use super::constraints::{Bound, ClockConstraints};
use super::curve::Curve;
use crate::error::Result;
use crate::events::Correction;

const MOST_SWEEPS: usize = 100;
/// Covers rounding between the knots.
const MARGIN_NS: u64 = 2;
/// After a lift a clock runs slow by one part in this many until it is back on its curve.
const RECOVERY: u64 = 16;

/// Moves knots as little as it can until `bounds` hold, by Kaczmarz's method. Gives the largest move.
/// Where no curves fit the bounds, the method wanders; it then leaves them as they were and gives `None`.
pub(super) fn bend(curves: &mut [Curve], bounds: &[Bound]) -> Option<f64> {
    let worst_of = |curves: &[Curve]| bounds.iter().map(|bound| -bound.slack(curves)).fold(0.0, f64::max);
    let (before, worst) = (curves.to_vec(), worst_of(curves));
    let near: Vec<&Bound> = bounds.iter().filter(|bound| bound.slack(curves) < 4.0 * worst).collect();
    for _ in 0..MOST_SWEEPS {
        let mut all_hold = true;
        for bound in &near {
            let slack = bound.slack(curves);
            if slack >= 0.0 {
                continue;
            }
            all_hold = false;
            let ends = [(bound.to, bound.received, 1.0), (bound.from, bound.sent, -1.0)];
            let places =
                ends.map(|(clock, time, sign)| (clock as usize, curves[clock as usize].locate(time.0 as f64), sign));
            let norm: f64 =
                places.iter().map(|(_, (_, fraction), _)| fraction.powi(2) + (1.0 - fraction).powi(2)).sum();
            // Going a little too far ends the sweeps sooner.
            let step = (MARGIN_NS as f64 - 1.1 * slack) / norm;
            for (clock, (knot, fraction), sign) in places {
                curves[clock].knots[knot] += sign * step * (1.0 - fraction);
                curves[clock].knots[knot + 1] += sign * step * fraction;
            }
        }
        if all_hold {
            break;
        }
    }
    if worst_of(curves) > worst / 2.0 {
        curves.clone_from_slice(&before);
        return None;
    }
    let knots = |curves: &[Curve]| curves.iter().flat_map(|curve| curve.knots).collect::<Vec<_>>();
    knots(&before).into_iter().zip(knots(curves)).map(|(before, after)| (after - before).abs()).reduce(f64::max)
}

/// The messages that have less than `slack` to spare. With a `grain`, only the worst of each pair of clocks in each
/// stretch of that length.
pub(super) fn tight_messages(
    constraints: &ClockConstraints,
    corrections: &[Correction],
    slack: Nanos,
    grain: Option<Nanos>,
) -> Result<Vec<Bound>> {
    let stretch = |bound: &Bound| grain.map(|grain| (bound.to, bound.from, bound.received.0 / grain.0.max(1)));
    let mut found = constraints.for_each_clock(|to, routes| {
        let (mut all, mut worst) = (Vec::new(), FxHashMap::default());
        for route in routes {
            let (mut sent_at, mut received_at) =
                (corrections[route.from as usize].follower(), corrections[to as usize].follower());
            route.each_message(|send, receive| {
                let shortfall = sent_at.apply(send.posted) + slack - received_at.apply(receive.completed);
                if shortfall.0 == 0 {
                    return;
                }
                let bound = Bound { from: route.from, to, sent: send.posted, received: receive.completed };
                let Some(stretch) = stretch(&bound) else { return all.push((shortfall, bound)) };
                let known = worst.entry(stretch).or_insert((shortfall, bound));
                *known = (shortfall, bound).max(*known);
            });
        }
        all.extend(worst.into_values());
        all
    })?;
    found.sort_unstable_by_key(|&(shortfall, bound)| (stretch(&bound), Reverse((shortfall, bound))));
    found.dedup_by(|(_, later), (_, worst)| grain.is_some() && stretch(later) == stretch(worst));
    Ok(found.into_iter().map(|(_, bound)| bound).collect())
}

/// A clock's jumps forward, by local time. Each fades, and none lies under an earlier one.
#[derive(Clone, Default)]
pub(super) struct Lifts(BTreeMap<Nanos, Nanos>);

impl Lifts {
    fn at(&self, local: Nanos) -> Nanos {
        self.0
            .range(..=local)
            .next_back()
            .map_or(Nanos(0), |(&start, &height)| height - Nanos((local - start).0 / RECOVERY))
    }

    fn raise(&mut self, local: Nanos, height: Nanos) {
        self.0.insert(local, height);
        while let Some((&later, &own)) = self.0.range(local + Nanos(1)..).next() {
            if own > height - Nanos((later - local).0 / RECOVERY) {
                break;
            }
            self.0.remove(&later);
        }
    }

    pub fn highest(&self) -> Nanos {
        self.0.values().copied().max().unwrap_or_default()
    }

    /// `base`, whose knots are at `knots`, with the lifts on top.
    pub fn onto(&self, base: &Correction, knots: impl Iterator<Item = Nanos>) -> Correction {
        let jumps = self
            .0
            .iter()
            .flat_map(|(&start, height)| [start - Nanos(1), start, start + Nanos(height.0.saturating_mul(RECOVERY))]);
        let mut locals: Vec<Nanos> = knots.chain(jumps).collect();
        locals.sort_unstable();
        locals.dedup();
        Correction::rising_through(locals.into_iter().map(|local| (local, base.apply(local) + self.at(local))))
    }
}

/// Lifts receives until `bounds` hold. False if they contradict each other.
pub(super) fn lift(lifts: &mut [Lifts], bases: &[Correction], bounds: &mut [Bound]) -> bool {
    bounds.sort_by_cached_key(|bound| bases[bound.from as usize].apply(bound.sent));
    (0..MOST_SWEEPS).any(|_| {
        let mut all_hold = true;
        for bound in &*bounds {
            let (from, to) = (bound.from as usize, bound.to as usize);
            let earliest = bases[from].apply(bound.sent) + lifts[from].at(bound.sent) + Nanos(2 * MARGIN_NS);
            let needed = earliest - bases[to].apply(bound.received);
            if needed > lifts[to].at(bound.received) {
                lifts[to].raise(bound.received, needed);
                all_hold = false;
            }
        }
        all_hold
    })
}
