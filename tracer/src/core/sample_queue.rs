//! Carries samples from a thread's signal handler to the writer. The thread's ring cannot, because the signal may
//! arrive in the middle of a push.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rankline_trace_format::Ticks;

/// Some 500 samples of usual depth.
const CAPACITY: usize = 1 << 14;
const HEAD_WORDS: usize = 4;

#[derive(Clone, Copy)]
pub struct Sample {
    pub tick: Ticks,
    /// How much the thread had published in its ring.
    pub position: u64,
    pub nanos: u64,
}

pub struct SampleQueue {
    words: Box<[AtomicU64]>,
    pushed: AtomicUsize,
    popped: AtomicUsize,
    lost: AtomicU64,
}

impl SampleQueue {
    pub fn new() -> Self {
        // SAFETY: zero is a valid word.
        let words = unsafe { Box::new_zeroed_slice(CAPACITY).assume_init() };
        Self { words, pushed: 0.into(), popped: 0.into(), lost: 0.into() }
    }

    /// Drops the sample if there is no room. Says whether the writer should be woken.
    pub fn push(&self, sample: Sample, frames: &[u64]) -> bool {
        let start = self.pushed.load(Relaxed);
        let end = start + HEAD_WORDS + frames.len();
        let filled = end - self.popped.load(Acquire);
        if filled > CAPACITY {
            self.lost.fetch_add(1, Relaxed);
            return true;
        }
        let head: [u64; HEAD_WORDS] = [sample.tick.0, sample.position, sample.nanos, frames.len() as u64];
        for (place, &word) in (start..).zip(head.iter().chain(frames)) {
            self.words[place % CAPACITY].store(word, Relaxed);
        }
        self.pushed.store(end, Release);
        filled > CAPACITY / 4
    }

    /// The oldest sample, whose frames replace those in `frames`.
    pub fn pop(&self, frames: &mut Vec<u64>) -> Option<Sample> {
        let start = self.popped.load(Relaxed);
        if start == self.pushed.load(Acquire) {
            return None;
        }
        let word = |offset: usize| self.words[(start + offset) % CAPACITY].load(Relaxed);
        let [tick, position, nanos, depth] = std::array::from_fn::<_, HEAD_WORDS, _>(word);
        let len = HEAD_WORDS + depth as usize;
        frames.clear();
        frames.extend((HEAD_WORDS..len).map(word));
        self.popped.store(start + len, Release);
        Some(Sample { tick: Ticks(tick), position, nanos })
    }

    /// How many samples were dropped since the last call.
    pub fn take_lost(&self) -> u64 {
        self.lost.swap(0, Relaxed)
    }
}
