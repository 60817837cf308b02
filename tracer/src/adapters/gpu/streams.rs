//! The rows of the streams. Work that overlaps what its stream already has, or comes too late, gets a further row.

use rankline_trace_format::{Event, StreamDefinition, ThreadKind, Ticks};
use rustc_hash::FxHashMap;

use super::buffers::Work;
use super::cupti;
use super::launches::Launch;
use crate::core::definitions::define;
use crate::core::recorder::Recorder;

/// A row takes a megabyte once it is busy. A program that makes a stream for each step has the later ones share rows.
const MOST_OWN_ROWS: usize = 64;
/// A device runs up to 128 kernels at once.
const MOST_ROWS: usize = 256;

struct Row {
    device: u32,
    /// Absent for one that is shared.
    stream: Option<u32>,
    free_from: Ticks,
    recorder: Recorder,
}

#[derive(Default)]
pub struct Streams {
    rows: Vec<Row>,
    /// The UUID and the model, by ordinal.
    devices: FxHashMap<u32, [String; 2]>,
}

impl Streams {
    /// False if no row has room. `end` is absent for work that never ended.
    pub fn add(&mut self, work: &Work, start: Ticks, end: Option<Ticks>, launch: Option<Launch>) -> bool {
        let Some(row) = self.row_for(work, start) else { return false };
        let (recorder, region) = (&mut row.recorder, work.region);
        recorder.record(start, Event::Enter { region, site: None });
        if let Some(Launch { thread: Some(thread), entered, .. }) = launch {
            recorder.record(start, Event::Launched { thread, ago: start.0 - entered.0 });
        }
        work.copied
            .into_iter()
            .for_each(|(direction, bytes)| recorder.record(start, Event::Copied { direction, bytes }));
        end.into_iter().for_each(|end| recorder.record(end, Event::Leave { region }));
        row.free_from = end.unwrap_or(Ticks(u64::MAX));
        true
    }

    fn row_for(&mut self, &Work { device, stream, .. }: &Work, start: Ticks) -> Option<&mut Row> {
        let free = |stream| {
            self.rows.iter().position(|row| (row.device, row.stream) == (device, stream) && row.free_from <= start)
        };
        if let Some(position) = free(Some(stream)).or_else(|| free(None)) {
            return Some(&mut self.rows[position]);
        } else if self.rows.len() == MOST_ROWS {
            return None;
        }
        let stream = (self.rows.len() < MOST_OWN_ROWS).then_some(stream);
        let recorder = Recorder::of_own_row(ThreadKind::Accelerator).ok()?;
        let [device_id, model] = self.devices.entry(device).or_insert_with(|| cupti::describe_device(device)).clone();
        define(StreamDefinition { thread: recorder.id, number: stream.map(u64::from), device, device_id, model });
        self.rows.push(Row { device, stream, free_from: start, recorder });
        self.rows.last_mut()
    }
}
