//! Gives a request the lowest number that its thread has free, so that the records of a loop repeat.

use rankline_trace_format::{RequestId, ThreadId};

pub struct RequestIds {
    /// The main thread's first 64, where they are quick to reach.
    first: u64,
    threads: Vec<ThreadIds>,
}

struct ThreadIds {
    taken: Vec<u64>,
    /// All words before this one are full.
    first_open_word: usize,
}

impl RequestIds {
    pub const fn new() -> Self {
        Self { first: 0, threads: Vec::new() }
    }

    #[inline(always)]
    pub fn take(&mut self, thread: ThreadId) -> RequestId {
        let id = self.next(thread);
        self.take_next(id);
        id
    }

    /// The one that [`Self::take`] would give.
    #[inline(always)]
    pub fn next(&mut self, thread: ThreadId) -> RequestId {
        if thread != ThreadId::MAIN || self.first == u64::MAX {
            return self.next_far(thread);
        }
        RequestId(self.first.trailing_ones().into())
    }

    /// For the one that [`Self::next`] has just given.
    #[inline(always)]
    pub fn take_next(&mut self, id: RequestId) {
        if id.0 < 64 {
            return self.first |= 1 << id.0;
        }
        let number = id.0 as u32 as usize;
        self.threads[(id.0 >> 32) as usize].taken[number / 64] |= 1 << (number % 64);
    }

    #[inline(never)]
    fn next_far(&mut self, thread: ThreadId) -> RequestId {
        while self.threads.len() <= thread.0 as usize {
            let taken = if self.threads.is_empty() { vec![u64::MAX] } else { Vec::new() };
            self.threads.push(ThreadIds { taken, first_open_word: 0 });
        }
        let ids = &mut self.threads[thread.0 as usize];
        loop {
            match ids.taken.get_mut(ids.first_open_word) {
                None => ids.taken.push(0),
                Some(&mut u64::MAX) => ids.first_open_word += 1,
                Some(word) => {
                    let bit = word.trailing_ones();
                    return RequestId(u64::from(thread.0) << 32 | (ids.first_open_word as u64 * 64 + u64::from(bit)));
                }
            }
        }
    }

    #[inline(always)]
    pub fn give_back(&mut self, id: RequestId) {
        if id.0 < 64 {
            return self.first &= !(1 << id.0);
        }
        let (ids, number) = (&mut self.threads[(id.0 >> 32) as usize], id.0 as u32 as usize);
        ids.taken[number / 64] &= !(1 << (number % 64));
        ids.first_open_word = ids.first_open_word.min(number / 64);
    }
}
