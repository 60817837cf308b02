//! The memory that pending operations own. Any number may read the same bytes, unless one writes them.

use std::collections::BTreeSet;

use rankline_trace_format::{Problem, ThreadId};
use rustc_hash::FxHashMap;

use super::inspection::Inspection;
use super::layout::{Buffer, Shape};
use super::objects::Place;
use crate::core::system;

/// Bounds the memory, for an epoch of millions of transfers. Later ones are not followed.
const MOST_OWNED: usize = 1 << 16;
/// Bounds the time that one call takes, where very many strided buffers interleave.
const MOST_COMPARED: usize = 4096;
const MOST_REMEMBERED: usize = 1 << 16;

#[derive(Clone)]
pub struct Access {
    pub buffer: Buffer,
    pub is_written: bool,
    /// Where the data comes from: a message's communicator, rank and tag, or a window and a displacement.
    pub origin: Option<[u64; 3]>,
}

impl Access {
    /// Benchmarks post one receive or get many times over, and keep only its last data.
    fn repeats(&self, earlier: &Self) -> bool {
        let facts = |access: &Self| (access.origin, access.is_written, access.buffer.shape(), access.buffer.hull.start);
        self.origin.is_some() && facts(self) == facts(earlier)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ownership(u64);

struct Owned {
    access: Access,
    place: Place,
    /// Of one that is read, with its size.
    checksum: Option<(u64, i64)>,
}

/// Whether it is written, and how many bits the length of its hull has.
type Class = u32;

fn class_of(access: &Access) -> Class {
    64 * u32::from(access.is_written) + (access.buffer.hull.end - access.buffer.hull.start).ilog2()
}

/// Remembers the answers, as each time step asks the same.
#[derive(Default)]
struct Overlaps(FxHashMap<(Shape, Option<(Shape, i64)>), i64>);

impl Overlaps {
    fn remembered(&mut self, key: (Shape, Option<(Shape, i64)>), bytes: impl FnOnce() -> Option<i64>) -> i64 {
        if self.0.len() >= MOST_REMEMBERED {
            self.0.clear();
        }
        *self.0.entry(key).or_insert_with(|| bytes().unwrap_or(0))
    }

    fn within(&mut self, buffer: &Buffer) -> i64 {
        if buffer.is_dense() { 0 } else { self.remembered((buffer.shape(), None), || buffer.repeated_bytes()) }
    }

    fn between(&mut self, one: &Buffer, other: &Buffer) -> i64 {
        let common = one.hull.end.min(other.hull.end).saturating_sub(one.hull.start.max(other.hull.start));
        if common <= 0 || one.is_dense() && other.is_dense() {
            return common.max(0);
        }
        self.remembered((one.shape(), Some((other.shape(), other.hull.start - one.hull.start))), || {
            one.common_bytes(other)
        })
    }
}

#[derive(Default)]
pub struct InFlight {
    owned: FxHashMap<Ownership, Owned>,
    /// Within a class, a buffer can reach an address only if it starts shortly before.
    by_start: BTreeSet<(Class, i64, Ownership)>,
    taken: u64,
    overlaps: Overlaps,
}

impl InFlight {
    pub fn take(&mut self, access: Access, place: Place) -> Option<Ownership> {
        if self.owned.len() >= MOST_OWNED {
            return None;
        }
        self.taken += 1;
        let ownership = Ownership(self.taken);
        let checksum = if access.is_written { None } else { access.buffer.checksum() };
        self.by_start.insert((class_of(&access), access.buffer.hull.start, ownership));
        self.owned.insert(ownership, Owned { access, place, checksum });
        Some(ownership)
    }

    pub fn holds(&self, ownership: Ownership) -> bool {
        self.owned.contains_key(&ownership)
    }

    fn remove(&mut self, ownership: Ownership) -> Option<Owned> {
        let owned = self.owned.remove(&ownership)?;
        self.by_start.remove(&(class_of(&owned.access), owned.access.buffer.hull.start, ownership));
        Some(owned)
    }

    /// For an operation whose end is not seen.
    pub fn abandon(&mut self, ownership: Ownership) {
        self.remove(ownership);
    }

    /// An operation that `access` must not share bytes with and does, how many, and whether it is the same again.
    fn conflict(&mut self, access: &Access) -> Option<(Place, i64, bool)> {
        let (hull, mut next_class, mut left) =
            (&access.buffer.hull, if access.is_written { 0 } else { 64 }, MOST_COMPARED);
        while let Some(&(class, ..)) = self.by_start.range((next_class, i64::MIN, Ownership(0))..).next() {
            let earliest = hull.start.saturating_sub_unsigned(2 << (class % 64));
            for (.., ownership) in self.by_start.range((class, earliest, Ownership(0))..(class, hull.end, Ownership(0)))
            {
                let owned = &self.owned[ownership];
                if let bytes @ 1.. = self.overlaps.between(&access.buffer, &owned.access.buffer) {
                    return Some((owned.place, bytes, access.repeats(&owned.access)));
                }
                left = left.checked_sub(1)?;
            }
            next_class = class + 1;
        }
        None
    }
}

impl Inspection<'_, '_> {
    /// Holds the buffers of one operation against each other.
    pub fn check_own_buffers(&mut self, accesses: &[Access]) {
        for (position, access) in accesses.iter().enumerate() {
            let overlaps = &mut self.process.in_flight.overlaps;
            let repeated = if access.is_written { overlaps.within(&access.buffer) } else { 0 };
            let others = accesses[..position].iter().filter(|other| other.is_written || access.is_written);
            let common = others.map(|other| overlaps.between(&access.buffer, &other.buffer)).max().unwrap_or(0);
            self.require(repeated == 0, Problem::BufferOverlapsItself, repeated);
            self.require(common == 0, Problem::BuffersAlias, common);
        }
    }

    pub fn check_pending_buffers(&mut self, accesses: &[Access]) {
        for access in accesses {
            if let Some((place, bytes, is_repeat)) = self.process.in_flight.conflict(access)
                && !(is_repeat && place == self.place())
            {
                return self.report_with(Problem::BufferInUse, bytes, place);
            }
        }
    }

    /// Whether `address` lies in a frame that has returned. Only the main thread's stack is sure to have no other below it.
    pub fn is_out_of_scope(&self, address: usize) -> bool {
        const NEAR: usize = 8 << 20;
        let stack = self.call.arguments.values.caller_stack();
        (1..NEAR).contains(&stack.wrapping_sub(address))
            && self.call.thread.recorder.id == ThreadId::MAIN
            && system::stack_top(stack) - address < NEAR
    }

    /// Gives a buffer back to the program, which must not have touched it.
    pub fn release(&mut self, ownership: Ownership) {
        let Some(Owned { access: Access { buffer, .. }, place, checksum }) = self.process.in_flight.remove(ownership)
        else {
            return;
        };
        if self.is_out_of_scope(buffer.hull.start as usize) {
            return self.report_with(Problem::OutOfScope, 0, place);
        }
        let Some(before @ (_, bytes)) = checksum else { return };
        match buffer.checksum() {
            None => self.report_with(Problem::BufferUnmapped, bytes, place),
            Some(after) if after != before => self.report_with(Problem::BufferChanged, bytes, place),
            Some(_) => {}
        }
    }
}
