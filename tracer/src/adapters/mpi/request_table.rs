//! Finds a request by its handle, although several may share one: libraries give all sends that complete at once the
//! same handle, and another thread may be given a handle before its last user has been looked up.

use rankline_mpi_abi::Handle;

const NONE: u32 = u32::MAX;
const NEAR: usize = 256;
/// How many requests with the right handle are searched for the right address. Programs mostly wait in order, and a
/// longer search would make waiting for many copied handles quadratic.
pub const LONGEST_SEARCH: usize = 32;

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

/// A hash table that keeps the order of equal handles.
struct Chains<T> {
    slots: Vec<Slot<T>>,
    /// A power of two, and no fewer than the slots.
    buckets: Vec<Bucket>,
    first_vacant: u32,
    len: u32,
}

/// Most programs have few requests at a time. Those lie in `near`, at a place that follows from the handle alone.
pub struct RequestTable<T> {
    /// A request here is older than any in `chains` with the same handle.
    near: [Near<T>; NEAR],
    chains: Chains<T>,
}

struct Near<T> {
    handle: Handle,
    address: usize,
    value: Option<T>,
}

/// A request's place in the table, until the table next changes.
#[derive(Clone, Copy)]
pub enum Place {
    Near(u8),
    Chained(Link),
}

#[derive(Clone, Copy)]
pub struct Link {
    slot: u32,
    previous: u32,
}

#[inline(always)]
fn hash(handle: Handle) -> usize {
    handle.0.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl<T> RequestTable<T> {
    pub const fn new() -> Self {
        let chains = Chains { slots: Vec::new(), buckets: Vec::new(), first_vacant: NONE, len: 0 };
        Self { near: [const { Near { handle: Handle(0), address: 0, value: None } }; NEAR], chains }
    }

    /// The empty place of a new request, which the caller fills where it lies.
    #[inline(always)]
    pub fn add(&mut self, handle: Handle, address: usize) -> &mut Option<T> {
        let near = &mut self.near[hash(handle) >> 56];
        if near.value.is_some() || self.chains.len > 0 && self.chains.has(handle) {
            return self.chains.add(handle, address);
        }
        (near.handle, near.address) = (handle, address);
        &mut near.value
    }

    /// The request with this handle that was stored at `address`, or else the oldest with this handle.
    #[inline(always)]
    pub fn find(&self, handle: Handle, address: usize) -> Option<Place> {
        let (index, near) = ((hash(handle) >> 56) as u8, &self.near[hash(handle) >> 56]);
        let is_near = near.handle == handle && near.value.is_some();
        if is_near && (self.chains.len == 0 || near.address == address) {
            return Some(Place::Near(index));
        }
        match self.chains.find(handle, address) {
            Some(link) if !is_near || self.chains.slots[link.slot as usize].address == address => {
                Some(Place::Chained(link))
            }
            _ => is_near.then_some(Place::Near(index)),
        }
    }

    #[inline(always)]
    pub fn at(&mut self, place: Place) -> &mut T {
        let value = match place {
            Place::Near(index) => &mut self.near[usize::from(index)].value,
            Place::Chained(link) => &mut self.chains.slots[link.slot as usize].value,
        };
        value.as_mut().expect("a place holds a request")
    }

    /// Frees the place, and returns what the caller has to empty.
    #[inline(always)]
    fn unlink(&mut self, place: Place) -> &mut Option<T> {
        match place {
            Place::Near(index) => &mut self.near[usize::from(index)].value,
            Place::Chained(link) => self.chains.unlink(link),
        }
    }

    pub fn take(&mut self, place: Place) -> Option<T> {
        self.unlink(place).take()
    }

    /// Removes a request without dropping it, which is one store where dropping copies it all.
    #[inline(always)]
    pub fn forget(&mut self, place: Place) {
        std::mem::forget(self.unlink(place).take());
    }
}

impl<T> Chains<T> {
    #[inline(always)]
    fn bucket(&self, handle: Handle) -> usize {
        (hash(handle) >> 24) & self.buckets.len().wrapping_sub(1)
    }

    #[inline(never)]
    fn add(&mut self, handle: Handle, address: usize) -> &mut Option<T> {
        if self.first_vacant == NONE {
            self.grow();
        }
        let index = self.first_vacant;
        let slot = &mut self.slots[index as usize];
        self.first_vacant = slot.next;
        self.len += 1;
        (slot.handle, slot.address) = (handle, address);
        self.link(index);
        &mut self.slots[index as usize].value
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

    /// The requests with this handle, oldest first.
    fn with_handle(&self, handle: Handle) -> impl Iterator<Item = Link> {
        let link = |slot, previous| (slot != NONE).then_some(Link { slot, previous });
        let first = self.buckets.get(self.bucket(handle)).and_then(|bucket| link(bucket.first, NONE));
        std::iter::successors(first, move |last| link(self.slots[last.slot as usize].next, last.slot))
            .filter(move |link| self.slots[link.slot as usize].handle == handle)
    }

    #[inline(never)]
    fn has(&self, handle: Handle) -> bool {
        self.with_handle(handle).next().is_some()
    }

    #[inline(never)]
    fn find(&self, handle: Handle, address: usize) -> Option<Link> {
        let mut searched = self.with_handle(handle).take(LONGEST_SEARCH);
        searched
            .find(|link| self.slots[link.slot as usize].address == address)
            .or_else(|| self.with_handle(handle).next())
    }

    #[inline(never)]
    fn unlink(&mut self, Link { slot: index, previous }: Link) -> &mut Option<T> {
        let Slot { handle, next, .. } = self.slots[index as usize];
        let bucket = self.bucket(handle);
        match previous {
            NONE => self.buckets[bucket].first = next,
            _ => self.slots[previous as usize].next = next,
        }
        if next == NONE {
            self.buckets[bucket].last = previous;
        }
        self.len -= 1;
        let slot = &mut self.slots[index as usize];
        slot.next = std::mem::replace(&mut self.first_vacant, index);
        &mut slot.value
    }
}
