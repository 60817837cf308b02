//! Ranges that need not nest and may end on another thread. Each lies on a row that has no other at the time.

use std::sync::Mutex;

use rankline_trace_format::{Event, RegionId, ThreadKind};

use crate::adapters::thread;
use crate::core::notices::SingleNotice;
use crate::core::recorder::Recorder;
use crate::core::{clock, lock, recording};

/// A row may come to cost as much memory as a thread's, and a program may start ranges that it never ends.
const MOST_ROWS: usize = 1024;

struct Row {
    recorder: Recorder,
    /// The range that is open on it.
    open: Option<(u64, RegionId)>,
}

// SAFETY: a row that belongs to no thread holds nothing of one.
unsafe impl Send for Row {}

/// With the number of the last range.
static ROWS: Mutex<(Vec<Row>, u64)> = Mutex::new((Vec::new(), 0));

/// Gives the range's number, or 0 for one that is not recorded.
pub fn start(name: &[u8]) -> u64 {
    static TOO_MANY: SingleNotice =
        SingleNotice::new("more than 1,024 start-and-end ranges were open at once, and the rest were not recorded");
    let started = thread::with(|thread| {
        let named = thread.named(name);
        let region = Some(thread.region_of(named)).filter(|region| !region.is_excluded && recording::is_on())?.id;
        let (rows, last) = &mut *lock(&ROWS);
        if rows.len() < MOST_ROWS && rows.iter().all(|row| row.open.is_some()) {
            rows.extend(Recorder::of_own_row(ThreadKind::Ranges).map(|recorder| Row { recorder, open: None }));
        }
        let Some(row) = rows.iter_mut().find(|row| row.open.is_none()) else {
            TOO_MANY.give();
            return None;
        };
        *last += 1;
        row.open = Some((*last, region));
        let tick = clock::now();
        thread.show_sign_of_life(tick);
        row.recorder.record(tick, Event::Enter { region, site: None });
        Some(*last)
    });
    started.flatten().unwrap_or(0)
}

pub fn end(number: u64) {
    thread::with(|_| {
        for row in &mut lock(&ROWS).0 {
            if let Some((_, region)) = row.open.take_if(|(open, _)| *open == number) {
                row.recorder.record(clock::now(), Event::Leave { region });
                break;
            }
        }
    });
}
