//! Reads one process: the errors that it saw by itself, and the script of what it did with others.

mod scripting;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rankline_trace_format::{Elements, Event, Nanos, Paradigm, Problem, TimeRange, WindowId};
use rustc_hash::FxHashMap;

use self::scripting::Scripting;
use super::faults::{CallAt, Fault};
use super::script::Script;
use crate::catalog::{Process, RowId};
use crate::diagnosis::tally::Place;
use crate::error::Result;
use crate::events::Step;
use crate::progress::Progress;
use crate::trace::Trace;

pub(super) struct Seen {
    pub fault: Fault,
    pub calls: Vec<CallAt>,
}

/// See [`Event::WindowMemory`].
pub(super) struct Memory {
    pub window: WindowId,
    pub address: u64,
    pub size: u64,
    pub unit: u64,
    pub call: CallAt,
}

#[derive(Default)]
pub(super) struct Reading {
    pub script: Script,
    /// The first of each kind, and how many there are.
    pub seen: Vec<(Seen, u64)>,
    /// The same for the one-sided calls whose two sides are not alike.
    pub transfers: Vec<((Elements, Elements), (CallAt, u64))>,
    pub memories: Vec<Memory>,
    pub reaches_windows: bool,
    pub init: Option<CallAt>,
    pub has_left_finalize: bool,
}

#[derive(Default)]
struct Reader {
    reading: Reading,
    seen: FxHashMap<(Problem, Place, Option<Place>), usize>,
    transfers: FxHashMap<(Place, Elements, Elements), usize>,
    /// The latest call from each place.
    calls: FxHashMap<Place, CallAt>,
}

impl Reader {
    fn take_misuse(&mut self, row: RowId, time: Nanos, event: Event) {
        let Event::Misuse { problem, value, limit, region, site, other_region, other_site } = event else { return };
        let (place, other) = (Place { region, site }, other_region.map(|region| Place { region, site: other_site }));
        let latest = |place| self.calls.get(&place).copied().unwrap_or(CallAt { row, place, time: Some(time) });
        let calls = || match (problem, other) {
            (Problem::Leaked | Problem::PilingUp, Some(maker)) => vec![latest(maker)],
            _ => {
                let own = if problem == Problem::WindowsOverlap {
                    latest(place)
                } else {
                    CallAt { row, place, time: Some(time) }
                };
                [own].into_iter().chain(other.map(|place| CallAt { row, place, time: None })).collect()
            }
        };
        let (fault, seen) = (Fault::Local { problem, value, limit }, &mut self.reading.seen);
        let key = if problem == Problem::PilingUp {
            (problem, other.unwrap_or(place), None)
        } else {
            (problem, place, other)
        };
        match self.seen.get(&key) {
            Some(&known) if problem == Problem::PilingUp => seen[known].0.fault = fault,
            Some(&known) => seen[known].1 += 1,
            None => {
                seen.push((Seen { fault, calls: calls() }, 1));
                self.seen.insert(key, seen.len() - 1);
            }
        }
    }

    fn take_in_call(&mut self, call: CallAt, event: Event) {
        let reading = &mut self.reading;
        match event {
            Event::TypedTransfer { sent, sent_count, received, received_count } => {
                let sent = Elements { signature: sent, count: sent_count };
                let received = Elements { signature: received, count: received_count };
                let known = *self.transfers.entry((call.place, sent, received)).or_insert_with(|| {
                    reading.transfers.push(((sent, received), (call, 0)));
                    reading.transfers.len() - 1
                });
                reading.transfers[known].1.1 += 1;
            }
            Event::WindowMemory { window, address, size, unit } => {
                reading.memories.push(Memory { window, address, size, unit, call });
            }
            Event::TargetMemory { .. } => reading.reaches_windows = true,
            _ => {}
        }
    }
}

pub(super) fn read(trace: &Trace, process: &Process, progress: &Progress) -> Result<Reading> {
    let rows: Vec<RowId> = process.row_ids().filter(|&row| trace.row(row).is_on_a_core()).collect();
    let mut cursors = rows.iter().map(|&row| trace.events(row, TimeRange::ALL)).collect::<Result<Vec<_>>>()?;
    let is_mpi = |region| trace.tables().region(region).paradigm == Paradigm::Mpi;
    let matters = |step: &Step| match step.event {
        Event::Enter { region, .. } | Event::Leave { region } => is_mpi(region),
        Event::Fork { .. }
        | Event::Join {}
        | Event::TeamBegin { .. }
        | Event::TeamEnd { .. }
        | Event::Sample { .. } => false,
        _ => true,
    };
    let mut next: Vec<Option<Step>> = cursors.iter_mut().map(|cursor| cursor.find(matters)).collect();
    let mut queue: BinaryHeap<_> =
        next.iter().zip(0..).filter_map(|(step, thread)| Some(Reverse(((*step)?.time, thread)))).collect();

    let (mut reader, mut scripting) = (Reader::default(), Scripting::new(trace.tables(), rows.len()));
    let mut calls: Vec<Option<CallAt>> = vec![None; rows.len()];
    let mut steps = 0u16;
    while let Some(Reverse((_, thread))) = queue.pop() {
        let following = cursors[thread].find(matters);
        queue.extend(following.map(|step| Reverse((step.time, thread))));
        let Some(step) = std::mem::replace(&mut next[thread], following) else { continue };
        match step.event {
            Event::Enter { region, site } => {
                let call = CallAt { row: rows[thread], place: Place { region, site }, time: Some(step.time) };
                calls[thread] = Some(call);
                reader.calls.insert(call.place, call);
                if matches!(trace.tables().region(region).name.as_str(), "MPI_Init" | "MPI_Init_thread") {
                    reader.reading.init = Some(call);
                }
            }
            Event::Misuse { .. } => {
                let entered = calls[thread].and_then(|call| call.time);
                reader.take_misuse(rows[thread], entered.unwrap_or(step.time), step.event);
            }
            Event::Leave { region } if !step.inferred && trace.tables().region(region).name == "MPI_Finalize" => {
                reader.reading.has_left_finalize = true;
            }
            Event::Recording { on: false } => scripting.cut(),
            _ => {}
        }
        if let Some(call) = calls[thread] {
            reader.take_in_call(call, step.event);
            scripting.take(thread, call, step);
        }
        if matches!(step.event, Event::Leave { .. }) {
            calls[thread] = None;
        }
        steps = steps.wrapping_add(1);
        if steps == 0 {
            progress.check()?;
        }
    }
    cursors.iter_mut().try_for_each(|cursor| cursor.finish())?;
    progress.advance(1)?;
    let is_summarised = rows.iter().any(|&row| trace.row(row).summarised.is_some());
    let script = scripting.finish();
    let script = if is_summarised { Script::without_actions(script.finalize) } else { script };
    Ok(Reading { script, ..reader.reading })
}
