//! Puts all clocks on the trace's one time axis.

use rankline_trace_format::Nanos;

use super::bounds::{Lifts, bend, lift, tight_messages};
use super::constraints::{Bound, ClockConstraints, SyncPart};
use super::curve::{Curve, WINDOWS};
use super::estimate::estimate;
use crate::catalog::{Catalog, Clock};
use crate::error::Result;
use crate::events::{Alignment, Correction};
use crate::matching::Ends;
use crate::progress::Progress;
use crate::workers::Workers;

/// Imported clocks that disagree by less have been aligned by their tool, and need only mending.
const LARGEST_FLAW_NS: f64 = 100_000.0;
/// Each round reads every message between clocks. Most traces need one.
const BENDING_ROUNDS: usize = 3;
const LIFTING_ROUNDS: u32 = 8;

/// Where each clock claims to stand against the first.
fn claimed_curves(clocks: &[Clock]) -> Vec<Curve> {
    clocks.iter().map(|clock| Curve::flat(clock.end(), (clock.origin_ns - clocks[0].origin_ns) as f64)).collect()
}

fn knot_times(curve: &Curve) -> impl Iterator<Item = Nanos> {
    (0..=WINDOWS).map(|knot| curve.knot_time(knot))
}

/// The earliest clock starts at zero.
fn corrections(curves: &[Curve]) -> Vec<Correction> {
    let zero = curves.iter().map(|curve| curve.knots[0]).fold(f64::INFINITY, f64::min);
    let correction = |curve: &Curve| {
        let is_flat = curve.knots.iter().all(|&offset| offset == curve.knots[0]);
        let point = |(local, offset): (Nanos, f64)| {
            (local, Nanos(local.0.saturating_add_signed((offset - zero).round() as i64)))
        };
        Correction::rising_through(knot_times(curve).zip(curve.knots).map(point).take(if is_flat {
            1
        } else {
            WINDOWS + 1
        }))
    };
    curves.iter().map(correction).collect()
}

fn alignment(clocks: &[Clock], corrections: Vec<Correction>, error: Option<f64>) -> Alignment {
    let pairs = || clocks.iter().zip(&corrections);
    let start = |(clock, correction): (&Clock, &Correction)| {
        u64::try_from(clock.origin_ns + clock.wall_offset_ns? - i128::from(correction.apply(Nanos(0)).0)).ok()
    };
    Alignment {
        duration: pairs().map(|(clock, correction)| correction.apply(clock.end())).max().unwrap_or_default(),
        start_wall_ns: pairs().find_map(start),
        error: error.map(|error| Nanos(error.ceil() as u64)),
        corrections,
    }
}

/// Takes every clock at its word.
pub(crate) fn unaligned(clocks: &[Clock]) -> Alignment {
    alignment(clocks, corrections(&claimed_curves(clocks)), (clocks.len() == 1).then_some(0.0))
}

pub(crate) fn align(catalog: &Catalog, ends: &Ends, workers: Workers, progress: &Progress) -> Result<Alignment> {
    let clocks = &catalog.clocks[..];
    let constraints = ClockConstraints::new(catalog, ends, workers, progress);
    let mut curves = claimed_curves(clocks);
    let (directions, syncs) = (constraints.directions(&curves)?, constraints.syncs()?);
    let mut bounds: Vec<Bound> = directions.iter().flat_map(|direction| &direction.tightest).copied().collect();

    let errors = bounds
        .iter()
        .map(|bound| -bound.slack(&curves))
        .chain(syncs.iter().map(|parts| overlap_missed(parts, &curves)));
    let flaw = errors.fold(0.0, f64::max);
    let mut error = if clocks.iter().all(Clock::is_imported) && flaw < LARGEST_FLAW_NS {
        Some(flaw)
    } else {
        estimate(&mut curves, &directions, &syncs).into_iter().try_fold(0.0, |worst, error| Some(error?.max(worst)))
    };
    drop((directions, syncs));

    let grain = clocks.iter().map(|clock| Nanos(clock.end().0 / (8 * WINDOWS as u64))).max();
    for _ in 0..BENDING_ROUNDS {
        let Some(moved) = bend(&mut curves, &bounds) else { break };
        error = error.map(|error| error.max(moved));
        let backward = tight_messages(&constraints, &corrections(&curves), Nanos(0), grain)?;
        if backward.is_empty() {
            return Ok(alignment(clocks, corrections(&curves), error));
        }
        bounds.extend(backward);
    }

    let bases = corrections(&curves);
    let (mut lifts, mut lifted) = (vec![Lifts::default(); clocks.len()], bases.clone());
    bounds.clear();
    for round in 0..LIFTING_ROUNDS {
        let highest = lifts.iter().map(Lifts::highest).max().unwrap_or_default();
        let backward = tight_messages(&constraints, &lifted, Nanos(0), None)?;
        if backward.is_empty() {
            return Ok(alignment(clocks, lifted, error.map(|error| error.max(highest.0 as f64))));
        }
        // A lift can push later messages over the edge. Knowing those ahead saves rounds.
        bounds.extend(if round < 2 { backward } else { tight_messages(&constraints, &lifted, highest, None)? });
        if !lift(&mut lifts, &bases, &mut bounds) {
            break;
        }
        let with_lifts = |((lifts, base), curve): ((&Lifts, _), _)| lifts.onto(base, knot_times(curve));
        lifted = lifts.iter().zip(&bases).zip(&curves).map(with_lifts).collect();
    }
    // No order of events fits these messages. They are counted as backward.
    Ok(alignment(clocks, bases, None))
}

/// By how much one member leaves a synchronising collective before another has entered it.
fn overlap_missed(parts: &[SyncPart], curves: &[Curve]) -> f64 {
    let times =
        |of: fn(&SyncPart) -> Nanos| parts.iter().map(move |part| curves[part.clock as usize].time(of(part).0 as f64));
    times(|part| part.last_entry).fold(f64::MIN, f64::max) - times(|part| part.first_exit).fold(f64::MAX, f64::min)
}
