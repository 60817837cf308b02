//! Finds a request by its handle, although several may share one: libraries give all sends that complete at once the
//! same handle, and another thread may be given a handle before its last user has been looked up.

use rankline_mpi_abi::Handle;
use rankline_trace_format::{RequestId, ThreadId};

const NONE: u32 = u32::MAX;
/// How many requests with the right handle are searched for the right address. Programs mostly wait in order, and a
/// longer search would make waiting for many copied handles quadratic.
pub const LONGEST_SEARCH: u32 = 32;

struct Slot<T> {
    handle: Handle,
    /// Where the program had the handle stored.
    address: usize,
    next: u32,
    value: Option<T>,
}

/// A chain of slots, oldest first.
#[derive(Clone, Copy)]
struct Bucket {
    first: u32,
    last: u32,
}

pub struct RequestTable<T> {
    slots: Vec<Slot<T>>,
    /// A power of two, and no fewer than the slots.
    buckets: Vec<Bucket>,
    first_vacant: u32,
}

/// A request's place in the table, until the table next changes.
#[derive(Clone, Copy)]
pub struct Place {
    slot: u32,
    previous: u32,
}

impl<T> RequestTable<T> {
    pub const fn new() -> Self {
        Self { slots: Vec::new(), buckets: Vec::new(), first_vacant: NONE }
    }

    #[inline(always)]
    fn bucket(&self, handle: Handle) -> usize {
        (handle.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) & self.buckets.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn insert(&mut self, handle: Handle, address: usize, value: T) -> &mut T {
        if self.first_vacant == NONE {
            self.grow();
        }
        let index = self.first_vacant;
        let slot = &mut self.slots[index as usize];
        self.first_vacant = slot.next;
        (slot.handle, slot.address) = (handle, address);
        self.link(index);
        self.slots[index as usize].value.insert(value)
    }

    #[inline(always)]
    fn link(&mut self, index: u32) {
        self.slots[index as usize].next = NONE;
        let bucket = self.bucket(self.slots[index as usize].handle);
        let bucket = &mut self.buckets[bucket];
        match bucket.first {
            NONE => bucket.first = index,
            _ => self.slots[bucket.last as usize].next = index,
        }
        bucket.last = index;
    }

    #[cold]
    fn grow(&mut self) {
        let (used, len) = (self.slots.len() as u32, (self.slots.len() as u32 * 2).max(64));
        let next = |index| if index + 1 < len { index + 1 } else { NONE };
        self.slots.extend((used..len).map(|index| Slot {
            handle: Handle(0),
            address: 0,
            next: next(index),
            value: None,
        }));
        self.first_vacant = used;
        for bucket in std::mem::replace(&mut self.buckets, vec![Bucket { first: NONE, last: NONE }; len as usize]) {
            let mut index = bucket.first;
            while index != NONE {
                let next = self.slots[index as usize].next;
                self.link(index);
                index = next;
            }
        }
    }

    /// The request with this handle that was stored at `address`, or else the oldest with this handle.
    #[inline(always)]
    pub fn find(&self, handle: Handle, address: usize) -> Option<Place> {
        let mut place = Place { slot: self.buckets.get(self.bucket(handle))?.first, previous: NONE };
        let (mut oldest, mut searched) = (None, 0);
        while let Some(slot) = self.slots.get(place.slot as usize).filter(|_| searched < LONGEST_SEARCH) {
            if slot.handle == handle {
                if slot.address == address {
                    return Some(place);
                }
                oldest = oldest.or(Some(place));
                searched += 1;
            }
            place = Place { slot: slot.next, previous: place.slot };
        }
        oldest
    }

    #[inline(always)]
    pub fn at(&mut self, place: Place) -> &mut T {
        self.slots[place.slot as usize].value.as_mut().expect("a place holds a request")
    }

    #[inline(always)]
    pub fn remove(&mut self, Place { slot: index, previous }: Place) -> Option<T> {
        let Slot { handle, next, .. } = self.slots[index as usize];
        let bucket = self.bucket(handle);
        match previous {
            NONE => self.buckets[bucket].first = next,
            _ => self.slots[previous as usize].next = next,
        }
        if next == NONE {
            self.buckets[bucket].last = previous;
        }
        let slot = &mut self.slots[index as usize];
        slot.next = std::mem::replace(&mut self.first_vacant, index);
        slot.value.take()
    }
}

/// Gives a request the lowest number that its thread has free, so that the records of a loop repeat.
pub struct RequestIds(Vec<ThreadIds>);

#[derive(Default)]
struct ThreadIds {
    taken: Vec<u64>,
    /// All words before this one are full.
    first_open_word: usize,
}

impl RequestIds {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    #[inline(always)]
    pub fn take(&mut self, thread: ThreadId) -> RequestId {
        if self.0.len() <= thread.0 as usize {
            self.0.resize_with(thread.0 as usize + 1, ThreadIds::default);
        }
        let ids = &mut self.0[thread.0 as usize];
        loop {
            match ids.taken.get_mut(ids.first_open_word) {
                None => ids.taken.push(0),
                Some(&mut u64::MAX) => ids.first_open_word += 1,
                Some(word) => {
                    let bit = word.trailing_ones();
                    *word |= 1 << bit;
                    return RequestId(u64::from(thread.0) << 32 | (ids.first_open_word as u64 * 64 + u64::from(bit)));
                }
            }
        }
    }

    #[inline(always)]
    pub fn give_back(&mut self, id: RequestId) {
        let (ids, number) = (&mut self.0[(id.0 >> 32) as usize], id.0 as u32 as usize);
        ids.taken[number / 64] &= !(1 << (number % 64));
        ids.first_open_word = ids.first_open_word.min(number / 64);
    }
}
