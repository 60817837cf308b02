//! Measures what recording one event costs on this host, for the report's estimate of the tracer's overhead.

use std::hint::black_box;

use rankline_trace_format::{Event, PropertyDefinition, RegionId, property_names};

use super::frames::{Frame, Opener};
use super::recorder::Recorder;
use super::ring::Consumer;
use super::{clock, definitions};

/// Together they take 30 µs. The median batch is neither the one that met a new page nor one that was interrupted.
const BATCHES: usize = 15;
const VISITS_PER_BATCH: u64 = 64;

#[inline(never)]
fn enter(recorder: &mut Recorder) {
    let (region, entered) = (RegionId(0), clock::now());
    recorder.frames.push(Frame { region, is_recorded: true, entered, opener: Opener::OwnCode(0), stack: 0 });
    recorder.record(entered, Event::Enter { region, site: None });
}

#[inline(never)]
fn leave(recorder: &mut Recorder) {
    if let Some(Frame { region, .. }) = recorder.frames.pop() {
        recorder.record(clock::now(), Event::Leave { region });
    }
}

/// Records visits to a new ring, before the writer has its `consumer`, and takes them back.
pub fn measure(recorder: &mut Recorder, consumer: &mut Consumer) {
    let mut batches_ns = [(); BATCHES].map(|()| {
        let began = clock::monotonic();
        for _ in 0..VISITS_PER_BATCH {
            enter(black_box(recorder));
            leave(black_box(recorder));
        }
        let taken = clock::monotonic() - began;
        recorder.producer.rewind(consumer);
        taken.as_nanos() as u64
    });
    batches_ns.sort_unstable();
    let picoseconds = batches_ns[BATCHES / 2] * 1000 / (2 * VISITS_PER_BATCH);
    definitions::define(PropertyDefinition {
        name: property_names::EVENT_COST_PS.into(),
        value: picoseconds.to_string(),
    });
}
