//! Measures what recording one event costs on this host, for the report's estimate of the tracer's overhead.

use std::hint::black_box;

use rankline_trace_format::{PropertyDefinition, property_names};

use super::rankline_v1_end;
use crate::adapters::thread::{self, Thread};
use crate::core::definitions::Region;
use crate::core::ring::Consumer;
use crate::core::{clock, current, definitions, signal_masks};

/// Together they take 30 µs. The median batch is neither the one that met a new page nor one that was interrupted.
const BATCHES: usize = 15;
const VISITS_PER_BATCH: u64 = 64;
const NAME: &[u8] = b"a region";

/// `rankline_v1_begin`, which records during a pause too.
unsafe extern "C" fn begin(name: *const u8, len: usize) {
    // SAFETY: the caller passes `NAME`.
    let name = unsafe { super::bytes(name, len, super::MAX_NAME_LEN) };
    thread::with(|thread| {
        let index = thread.regions.named(name);
        thread.enter_own_if(black_box(true), index, 0);
    });
}

/// Visits a region as a program would, on a new row whose `consumer` the writer does not have yet, and takes the
/// events back.
pub fn measure(thread: &mut Thread, consumer: &mut Consumer) {
    let index = thread.regions.add(Region::default(), 0, NAME);
    thread.regions.names.insert(NAME, index);
    let calls: [unsafe extern "C" fn(*const u8, usize); 2] = black_box([begin, rankline_v1_end]);
    let mut time_batch = |()| {
        let (outer, began) = (current::cell().replace(std::ptr::from_mut(thread).cast()), clock::monotonic());
        for _ in 0..VISITS_PER_BATCH {
            // SAFETY: a string and its length.
            calls.iter().for_each(|call| unsafe { call(NAME.as_ptr(), NAME.len()) });
        }
        let taken = clock::monotonic() - began;
        current::cell().set(outer);
        thread.recorder.producer.rewind(consumer);
        taken.as_nanos() as u64
    };
    let mut batches_ns = signal_masks::with_signals_blocked(|| [(); BATCHES].map(&mut time_batch));
    thread.regions = Default::default();
    batches_ns.sort_unstable();
    let picoseconds = batches_ns[BATCHES / 2] * 1000 / (2 * VISITS_PER_BATCH);
    definitions::define(PropertyDefinition {
        name: property_names::EVENT_COST_PS.into(),
        value: picoseconds.to_string(),
    });
}
