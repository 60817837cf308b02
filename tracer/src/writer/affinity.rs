//! The cores that a thread is bound to. One reading will not do: hwloc visits each core as it starts, and runtimes bind
//! their threads later.
#![allow(unsafe_code)]

use std::time::Duration;

use rankline_trace_format::{Rank, RankList};

/// The most that the kernel can be built for.
const MOST_CORES: usize = 8192;

#[derive(Default)]
pub struct Affinity {
    last: RankList,
    last_read: Duration,
    /// The binding that has held for most of the time, if one has, and its lead over the others.
    usual: RankList,
    lead: Duration,
}

fn cores_of(thread: libc::pid_t) -> Option<RankList> {
    let mut mask = [0u64; MOST_CORES / 64];
    // SAFETY: the mask is as long as it is said to be.
    let result = unsafe { libc::sched_getaffinity(thread, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    let words = mask.into_iter().zip((0..).step_by(64)).filter(|&(word, _)| word != 0);
    let cores =
        words.flat_map(|(word, first)| (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit));
    (result == 0).then(|| cores.map(Rank).collect())
}

impl Affinity {
    pub fn read(&mut self, thread: libc::pid_t, now: Duration) {
        cores_of(thread).into_iter().for_each(|cores| self.note(cores, now));
    }

    /// A weighted majority vote, in which a binding counts for the time between two readings that both show it.
    fn note(&mut self, cores: RankList, now: Duration) {
        let held = if cores == self.last { now - self.last_read } else { Duration::ZERO };
        if cores == self.usual {
            self.lead += held;
        } else if held >= self.lead {
            (self.usual, self.lead) = (cores.clone(), held - self.lead);
        } else {
            self.lead -= held;
        }
        (self.last, self.last_read) = (cores, now);
    }

    pub fn union<'a>(threads: impl Iterator<Item = &'a Self>) -> RankList {
        RankList::from_ranges(threads.flat_map(|thread| thread.usual.ranges()).cloned())
    }
}
