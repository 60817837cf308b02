//! Estimates each clock's offset and drift, attaching clock after clock by the best evidence that reaches it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::constraints::{Bound, Direction, SyncPart};
use super::curve::{Curve, Point, WINDOWS, median};
use crate::matching::End;

/// A direction whose receivers wait this often has seen some messages arrive in every window.
const OFTEN_WAITED: f64 = 0.05;
/// The most that is put down to latency when no pair of clocks shows how long it is.
const ASSUMED_LATENCY_NS: f64 = 2_000.0;
/// How far a network's latency may lie from that.
const LATENCY_DOUBT_NS: f64 = 50_000.0;
/// Of one quartz against another.
const LARGEST_DRIFT: f64 = 200e-6;

/// What the messages between two clocks say.
struct Link<'a> {
    /// The direction whose receivers waited more.
    tight: &'a Direction,
    reverse: Option<&'a Direction>,
    /// How much the clocks could be moved against each other without any message running backward.
    room: Option<f64>,
}

/// Whether long waits of some length up to `longest` are common in `one` direction and not in the `other`.
fn outwaits(one: &Direction, other: &Direction, longest: f64) -> bool {
    let lengths = End::LONG_WAITS.iter().take_while(|&&(_, least)| least as f64 <= longest);
    (one.waited_long.iter().zip(other.waited_long).zip(lengths))
        .any(|((&own, others), _)| own >= OFTEN_WAITED && own > 2.0 * others)
}

impl<'a> Link<'a> {
    fn new(one: &'a Direction, other: Option<&'a Direction>, curves: &[Curve]) -> Self {
        let outwaits = |one, other| outwaits(one, other, f64::INFINITY);
        let (tight, reverse) = match other {
            Some(other) if outwaits(other, one) || other.waited > one.waited && !outwaits(one, other) => {
                (other, Some(one))
            }
            _ => (one, other),
        };
        let arrivals: Vec<Point> = (tight.tightest.iter())
            .map(|bound| (bound.received.0 as f64, bound.sent.0 as f64 - bound.received.0 as f64))
            .collect();
        let room = curves[tight.to as usize].fitted(&arrivals).zip(reverse).and_then(|(curve, reverse)| {
            median(reverse.tightest.iter().map(|bound| bound.received.0 as f64 - curve.time(bound.sent.0 as f64)))
        });
        Self { tight, reverse, room: room.map(|room| room.max(0.0)) }
    }

    /// Had both sides waited, the room would be two latencies. Where it is wide, short waits were mere overhead.
    fn is_seen_both_ways(&self) -> bool {
        self.reverse.is_some_and(|reverse| {
            reverse.waited >= OFTEN_WAITED.max(self.tight.waited / 2.0)
                && !self.room.is_some_and(|room| outwaits(self.tight, reverse, room))
        })
    }

    /// How long the quickest messages of the tight direction are taken to have flown, and how wrong that may be.
    /// The middle of the room is right only if both sides wait: a side that always waits lies at its edge.
    fn flight(&self, latency: Option<f64>) -> Option<(f64, f64)> {
        let half_room = self.room.map_or(f64::INFINITY, |room| room / 2.0);
        if self.is_seen_both_ways() || half_room <= LATENCY_DOUBT_NS && self.tight.waited < OFTEN_WAITED {
            return half_room.is_finite().then_some((half_room, half_room));
        }
        let flight = latency.unwrap_or(ASSUMED_LATENCY_NS).min(half_room);
        let doubt = latency.unwrap_or(LATENCY_DOUBT_NS).min(2.0 * half_room);
        (self.tight.waited >= OFTEN_WAITED).then_some((flight, doubt))
    }

    fn other(&self, clock: u32) -> u32 {
        if clock == self.tight.to { self.tight.from } else { self.tight.to }
    }

    /// Offsets of `clock` at which the tight messages took `flight`.
    fn points(&self, clock: u32, flight: f64, curves: &[Curve]) -> Vec<Point> {
        let known = &curves[self.other(clock) as usize];
        let point = |bound: &Bound| {
            let (sent, received) = (bound.sent.0 as f64, bound.received.0 as f64);
            if clock == bound.to {
                (received, known.time(sent) + flight - received)
            } else {
                (sent, known.time(received) - flight - sent)
            }
        };
        self.tight.tightest.iter().map(point).collect()
    }

    /// The least shift of `clock` that makes the link's messages run forward.
    fn least_shift(&self, clock: u32, curves: &[Curve]) -> f64 {
        let (mut later, mut earlier) = (0f64, 0f64);
        for bound in self.tight.tightest.iter().chain(self.reverse.iter().flat_map(|reverse| &reverse.tightest)) {
            let side = if bound.to == clock { &mut later } else { &mut earlier };
            *side = side.max(-bound.slack(curves));
        }
        later - earlier
    }
}

/// Fits `curves`, which come in as the clocks claim to stand. Gives for each clock how wrong it may be against the
/// first; `None` where the trace does not say.
pub(super) fn estimate(curves: &mut [Curve], directions: &[Direction], syncs: &[Vec<SyncPart>]) -> Vec<Option<f64>> {
    let by_ends: BTreeMap<_, _> =
        directions.iter().map(|direction| ((direction.from, direction.to), direction)).collect();
    let links: Vec<Link> = (directions.iter().map(|one| (one, by_ends.get(&(one.to, one.from)).copied())))
        .filter(|(one, other)| one.from < one.to || other.is_none())
        .map(|(one, other)| Link::new(one, other, curves))
        .collect();
    let latency =
        median(links.iter().filter(|link| link.is_seen_both_ways()).filter_map(|link| Some(link.room? / 2.0)))
            .filter(|&latency| latency <= LATENCY_DOUBT_NS);
    let (mut links_of, mut syncs_of) = (vec![Vec::new(); curves.len()], vec![Vec::new(); curves.len()]);
    for link in &links {
        [link.tight.from, link.tight.to].into_iter().for_each(|clock| links_of[clock as usize].push(link));
    }
    for (number, parts) in syncs.iter().enumerate() {
        parts.iter().for_each(|part| syncs_of[part.clock as usize].push((number, part)));
    }
    let doubt_of = |link: &Link| link.flight(latency).map(|(_, doubt)| doubt).or(link.room);
    let rank_of = |link: &Link| doubt_of(link).map_or(u64::MAX, |doubt| (doubt as u64).saturating_add(1));

    // For each collective, the first clock attached, the true time of its exit there, and how far exits may lie apart.
    let mut references: Vec<Option<(u32, f64, f64)>> = vec![None; syncs.len()];
    let (mut errors, mut is_attached) = (vec![None; curves.len()], vec![false; curves.len()]);
    for root in 0..curves.len() as u32 {
        let mut queue = BinaryHeap::from([Reverse((0, root))]);
        while let Some(Reverse((_, clock))) = queue.pop() {
            let position = clock as usize;
            if std::mem::replace(&mut is_attached[position], true) {
                continue;
            }
            let link = links_of[position]
                .iter()
                .filter(|link| is_attached[link.other(clock) as usize])
                .min_by_key(|link| rank_of(link));
            let mut known: Vec<_> =
                syncs_of[position].iter().filter_map(|&(number, part)| Some((part, references[number]?))).collect();
            if known.iter().any(|(part, _)| part.is_prompt) {
                known.retain(|(part, _)| part.is_prompt);
            }
            let exits =
                known.iter().map(|(part, (_, exit, _))| (part.first_exit.0 as f64, exit - part.first_exit.0 as f64));
            let mut points: Vec<Point> = exits.collect();
            let mut is_covered = [false; WINDOWS];
            points.iter().for_each(|point| is_covered[curves[position].window(point.0 as u64)] = true);
            // Collectives that span the run need no help from messages.
            let covered = is_covered.iter().rposition(|&is| is).zip(is_covered.iter().position(|&is| is));
            let is_spanned = covered.is_some_and(|(last, first)| last - first >= WINDOWS / 2);
            let through_link = link.and_then(|link| Some(errors[link.other(clock) as usize]? + doubt_of(link)?));
            // Nor can a handful of messages overrule one, as none of them need have been waited for. Nor any that
            // leave more open than drift does.
            let drift = LARGEST_DRIFT * curves[position].knot_time(WINDOWS).0 as f64;
            let is_precise = through_link.is_none_or(|error| error <= drift + 2.0 * LATENCY_DOUBT_NS);
            let is_helpful = |link: &&&Link| {
                !is_spanned && (points.is_empty() || is_precise && link.tight.tightest.len() >= WINDOWS / 4)
            };
            let flight = link.filter(is_helpful).and_then(|link| Some((link, link.flight(latency)?.0)));
            if let Some((link, flight)) = flight {
                let arrivals = link.points(clock, flight, curves);
                points
                    .extend(arrivals.into_iter().filter(|point| !is_covered[curves[position].window(point.0 as u64)]));
            }

            errors[position] = match (curves[position].fitted(&points), link) {
                (Some(curve), _) => {
                    let scatter =
                        median(points.iter().map(|point| (point.1 - curve.offset(point.0)).abs())).unwrap_or(0.0);
                    let through_sync = known
                        .iter()
                        .filter_map(|&(_, (reference, _, spread))| Some(errors[reference as usize]? + spread));
                    let base = through_sync
                        .min_by(f64::total_cmp)
                        .into_iter()
                        .chain(through_link.filter(|_| flight.is_some()));
                    curves[position] = curve;
                    base.max_by(f64::total_cmp).map(|error: f64| error + scatter)
                }
                (None, Some(link)) => {
                    curves[position] = curves[position].shifted(link.least_shift(clock, curves));
                    through_link
                }
                (None, None) => (clock == 0).then_some(0.0),
            };

            for &(number, part) in &syncs_of[position] {
                if references[number].is_none() {
                    // They lie no further apart than the collective lasted for the clock that came last.
                    let spread = syncs[number].iter().map(|part| part.first_exit - part.last_entry).min();
                    let exit = curves[position].time(part.first_exit.0 as f64);
                    references[number] = Some((clock, exit, spread.unwrap_or_default().0 as f64));
                    queue.extend(
                        syncs[number]
                            .iter()
                            .filter(|part| !is_attached[part.clock as usize])
                            .map(|part| Reverse((0, part.clock))),
                    );
                }
            }
            queue.extend(links_of[position].iter().map(|link| Reverse((rank_of(link), link.other(clock)))));
        }
    }
    errors
}
