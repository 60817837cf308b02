//! The communicators, datatypes or windows that a program has made, and those that it has freed.

use rankline_mpi_abi::Handle;
use rankline_trace_format::{RegionId, SiteId};
use rustc_hash::FxHashMap;

/// Beyond this many, the freed handles are forgotten.
const MOST_FREED: usize = 1 << 16;

/// A function, and where it was called.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub region: RegionId,
    pub site: Option<SiteId>,
}

pub struct Object<T> {
    pub made: Place,
    /// How many objects had been made when it was, and when it was last used.
    made_at: u64,
    used_at: u64,
    pub value: T,
}

/// A handle that is neither live nor freed has come by a way that was not seen, and nothing is said about it.
pub struct Objects<T> {
    live: FxHashMap<Handle, Object<T>>,
    freed: FxHashMap<Handle, Place>,
    made: u64,
    /// What `made` was when each place last made one.
    last_made: FxHashMap<Place, u64>,
}

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self { live: Default::default(), freed: Default::default(), made: 0, last_made: Default::default() }
    }
}

impl<T> Objects<T> {
    pub fn len(&self) -> usize {
        self.live.len()
    }

    pub fn add(&mut self, handle: Handle, made: Place, value: T) {
        self.made += 1;
        self.freed.remove(&handle);
        self.last_made.insert(made, self.made);
        self.live.insert(handle, Object { made, made_at: self.made, used_at: self.made, value });
    }

    /// It counts as a use.
    pub fn get(&mut self, handle: Handle) -> Option<&mut Object<T>> {
        let object = self.live.get_mut(&handle)?;
        object.used_at = self.made;
        Some(object)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle, &Object<T>)> {
        self.live.iter().map(|(&handle, object)| (handle, object))
    }

    pub fn freed_at(&self, handle: Handle) -> Option<Place> {
        self.freed.get(&handle).copied()
    }

    /// Called before the library frees it, as another thread may be given the handle at once.
    pub fn free(&mut self, handle: Handle, place: Place) {
        if self.live.remove(&handle).is_some() {
            if self.freed.len() >= MOST_FREED {
                self.freed.clear();
            }
            self.freed.insert(handle, place);
        }
    }

    pub fn forget(&mut self, handle: Handle) -> Option<T> {
        self.freed.remove(&handle);
        self.live.remove(&handle).map(|object| object.value)
    }

    /// The places that have left more than `few` objects behind, with all that they left.
    ///
    /// One is in use if it was used after its place made the latest. Those older than any in use are left behind;
    /// an unused one that is younger may be an entry of a table.
    pub fn piles(&self, few: u64) -> Vec<(Place, u64)> {
        let mut oldest_in_use = self.last_made.clone();
        for object in self.live.values().filter(|object| object.used_at >= self.last_made[&object.made]) {
            oldest_in_use.entry(object.made).and_modify(|oldest| *oldest = object.made_at.min(*oldest));
        }
        let mut counts = FxHashMap::<Place, (u64, u64)>::default();
        for object in self.live.values() {
            let (behind, all) = counts.entry(object.made).or_default();
            (*behind, *all) = (*behind + u64::from(object.made_at < oldest_in_use[&object.made]), *all + 1);
        }
        counts.into_iter().filter(|(_, (behind, _))| *behind > few).map(|(place, (_, all))| (place, all)).collect()
    }
}
