//! Holds each one-sided call against the memory that its target has in the window.

use std::ops::Range;

use rankline_trace_format::{Event, Rank, TimeRange, WindowId};
use rustc_hash::FxHashMap;

use super::faults::{CallAt, Fault, Faults};
use super::reading::Reading;
use crate::diagnosis::tally::Place;
use crate::error::Result;
use crate::progress::Progress;
use crate::query::each_step;
use crate::trace::Trace;

/// One rank's part of a window.
struct Target {
    made: CallAt,
    /// 0 in a dynamic window, whose displacements are addresses.
    unit: u64,
    /// All that it has ever had, sorted and apart.
    memory: Vec<Range<i128>>,
}

fn targets(trace: &Trace, readings: &[Reading]) -> FxHashMap<(WindowId, Rank), Target> {
    let mut targets = FxHashMap::<_, Target>::default();
    for (process, reading) in trace.processes().iter().zip(readings) {
        // A gap may hide what was attached.
        for memory in reading.memories.iter().filter(|memory| memory.unit > 0 || reading.script.is_whole) {
            let new = || Target { made: memory.call, unit: memory.unit, memory: Vec::new() };
            let start = i128::from(memory.address);
            targets
                .entry((memory.window, process.rank))
                .or_insert_with(new)
                .memory
                .push(start..start + i128::from(memory.size));
        }
    }
    for Target { memory, .. } in targets.values_mut() {
        memory.sort_unstable_by_key(|piece| piece.start);
        memory.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
            touches
        });
    }
    targets
}

impl Target {
    fn overreach(&self, displacement: i64, start: i64, end: i64) -> Option<Fault> {
        let base = i128::from(displacement) * i128::from(self.unit.max(1));
        let (start, end) = (base + i128::from(start), base + i128::from(end));
        let holder = |byte: i128| {
            self.memory[..self.memory.partition_point(|piece| piece.start <= byte)]
                .last()
                .filter(|piece| byte < piece.end)
        };
        // A datatype may reach from one attached piece to another.
        let fits = holder(start).is_some() && holder(end - 1).is_some();
        (!fits).then(|| Fault::OutsideWindow { start, end, size: (self.unit > 0).then(|| self.memory[0].end as u64) })
    }
}

pub(super) fn find_overreach(
    trace: &Trace,
    readings: &[Reading],
    faults: &mut Faults,
    progress: &Progress,
) -> Result<()> {
    let targets = targets(trace, readings);
    let origins = trace.processes().iter().zip(readings).filter(|(_, reading)| reading.reaches_windows);
    for row in origins.flat_map(|(process, _)| process.row_ids()) {
        let (mut cursor, mut entered) = (trace.events(row, TimeRange::ALL)?, None);
        each_step(&mut cursor, progress, |step, _| match step.event {
            Event::Enter { region, site } => {
                entered = Some(CallAt { row, place: Place { region, site }, time: Some(step.time) })
            }
            Event::TargetMemory { window, target, displacement, start, end } => {
                if let Some((call, target)) = entered.zip(targets.get(&(window, target)))
                    && let Some(fault) = target.overreach(displacement, start, end)
                {
                    faults.add(fault, vec![call, target.made], 1);
                }
            }
            _ => {}
        })?;
        cursor.finish()?;
    }
    Ok(())
}
