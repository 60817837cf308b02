//! How far each row has come in a pass, when it came to each of its calls, and who waits for that.
//!
//! Ranks mostly keep in step, so all rows' first calls lie together, then all second ones, and so on. A pass then goes
//! through memory in order however many rows there are.

use std::array;
use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::per_lane::PerLane;
use crate::catalog::RowId;
use crate::diagnosis::timeline::float;
use crate::matching::Moment;
use crate::store::memory::long_list;

/// Where each call of each row lies.
pub(super) struct Layout {
    /// For each row, its place among all when those with the most calls come first.
    places: Vec<u32>,
    /// For each number of a call, where those of all rows start; then where the last end.
    starts: Vec<usize>,
}

impl Layout {
    /// From the number of calls of each row.
    pub fn new(lengths: &[u32]) -> Self {
        let mut order: Vec<u32> = (0..lengths.len() as u32).collect();
        order.sort_by_key(|&row| Reverse(lengths[row as usize]));
        let (mut places, mut starts) = (vec![0; lengths.len()], vec![0]);
        for (place, &row) in order.iter().enumerate().rev() {
            places[row as usize] = place as u32;
            while starts.len() <= lengths[row as usize] as usize {
                starts.push(starts[starts.len() - 1] + place + 1);
            }
        }
        Self { places, starts }
    }

    fn len(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// For a call that the row has.
    #[inline(always)]
    fn slot(&self, row: RowId, call: u32) -> usize {
        self.starts[call as usize] + self.places[row.index()] as usize
    }

    fn has(&self, row: RowId, call: u32) -> bool {
        self.starts.get(call as usize + 1).is_some_and(|&end| self.slot(row, call) < end)
    }
}

/// When a stretch starts in one lane, and what its two parts take against what they took.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Stretch {
    pub start: f64,
    pub outside: f32,
    pub inside: f32,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// What the stretch took outside the runtimes when it was recorded, rounded up.
    outside: f32,
    /// See [`Follower::next`].
    first_follower: u32,
}

/// A runner that needs a row to reach a call.
#[derive(Clone, Copy)]
struct Follower {
    runner: u32,
    /// Its place among all followers, from 1. Zero ends a list.
    next: u32,
}

/// What one pass leaves to the next, as new memory takes longer to get than to fill.
#[derive(Default)]
pub(super) struct Room {
    stretches: Vec<Stretch>,
    slots: Vec<Slot>,
}

/// Of this worker's rows, and of those that they depend on.
pub(super) struct Tracks<'a, const N: usize> {
    layout: &'a Layout,
    /// For each row, how many of its calls it has reached.
    reached: Vec<u32>,
    /// The stretch before each of those.
    stretches: &'a mut [[Stretch; N]],
    slots: &'a mut [Slot],
    followers: Vec<Follower>,
    /// The list of those that are free.
    vacant: u32,
}

impl<'a, const N: usize> Tracks<'a, N> {
    pub fn new(layout: &'a Layout, Room { stretches, slots }: &'a mut Room) -> Self {
        if stretches.len() < layout.len() * N {
            *stretches = long_list(layout.len() * N);
            stretches.resize(layout.len() * N, Stretch::default());
        }
        if slots.is_empty() {
            *slots = long_list(layout.len());
        }
        slots.clear();
        slots.resize(layout.len(), Slot::default());
        let (reached, stretches) = (vec![0; layout.places.len()], stretches.as_chunks_mut().0);
        Self { layout, reached, stretches, slots, followers: Vec::new(), vacant: 0 }
    }

    /// Takes a row to its next call, and adds those who waited for that to `ready`. The stretch before it was `outside`
    /// the runtimes for so long.
    #[inline(always)]
    pub fn reach(&mut self, row: RowId, stretch: [Stretch; N], outside: u64, ready: &mut Vec<u32>) {
        let slot = self.layout.slot(row, self.reached[row.index()]);
        self.reached[row.index()] += 1;
        self.stretches[slot] = stretch;
        let known = Slot { outside: (float(outside) * (1.0 + f64::from(f32::EPSILON))) as f32, first_follower: 0 };
        let mut next = std::mem::replace(&mut self.slots[slot], known).first_follower;
        while let Some(follower) = next.checked_sub(1).map(|place| &mut self.followers[place as usize]) {
            ready.push(follower.runner);
            (next, follower.next, self.vacant) = (follower.next, self.vacant, next);
        }
    }

    /// `None` until the row has come so far.
    #[inline(always)]
    pub fn time_of(&self, row: RowId, moment: Moment) -> Option<PerLane<N>> {
        if moment.calls >= self.reached[row.index()] {
            return None;
        }
        let slot = self.layout.slot(row, moment.calls);
        // A moment that is known only by its time has all of it as outside.
        let (all, most) = (float(moment.outside + moment.inside), f64::from(self.slots[slot].outside));
        let outside = if float(moment.outside) < most { float(moment.outside) } else { most };
        let part = |of: fn(&Stretch) -> f64| PerLane(array::from_fn(|lane| of(&self.stretches[slot][lane])));
        let passed = part(|it| it.outside.into()) * outside + part(|it| it.inside.into()) * (all - outside);
        Some(part(|it| it.start) + passed.whole())
    }

    /// Makes `runner` ready once `row` reaches `call`.
    #[inline]
    pub fn follow(&mut self, row: RowId, call: u32, runner: u32) {
        if !self.layout.has(row, call) {
            return;
        }
        if self.vacant == 0 {
            self.followers.push(Follower { runner, next: 0 });
            self.vacant = self.followers.len() as u32;
        }
        let (first, place) = (&mut self.slots[self.layout.slot(row, call)].first_follower, self.vacant);
        let follower = Follower { runner, next: std::mem::replace(first, place) };
        self.vacant = std::mem::replace(&mut self.followers[place as usize - 1], follower).next;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_call_has_a_slot_of_its_own_and_none_is_spare() {
        let lengths = [2, 0, 5, 2, 1, 5];
        let layout = Layout::new(&lengths);
        let calls = (0..6).flat_map(|row| (0..7).map(move |call| (RowId(row), call)));
        let (own, beyond): (Vec<_>, Vec<_>) = calls.partition(|&(row, call)| call < lengths[row.index()]);
        assert!(own.iter().all(|&(row, call)| layout.has(row, call)));
        assert!(beyond.iter().all(|&(row, call)| !layout.has(row, call)));
        let mut slots: Vec<usize> = own.iter().map(|&(row, call)| layout.slot(row, call)).collect();
        slots.sort_unstable();
        assert_eq!(slots, Vec::from_iter(0..layout.len()));
    }

    #[test]
    fn a_moment_that_is_known_by_its_time_comes_no_later_than_the_call() {
        let (layout, mut room) = (Layout::new(&[1]), Room::default());
        let mut tracks = Tracks::new(&layout, &mut room);
        // 200 ns of computing have become a millisecond, and 5 us in MPI follow.
        tracks.reach(RowId(0), [Stretch { start: 7.0, outside: 5000.0, inside: 1.0 }], 200, &mut Vec::new());
        let time_of = |outside, inside| tracks.time_of(RowId(0), Moment { calls: 0, outside, inside }).unwrap().0;
        assert_eq!(
            [time_of(100, 0), time_of(200, 5000), time_of(5200, 0)],
            [[500_007.0], [1_005_007.0], [1_005_007.0]]
        );
    }
}
