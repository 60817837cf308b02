//! The tables that come from walking each row's events.

use std::io;

use rankline_analysis::{Nanos, RowId, Step, Tables};
use rankline_trace_format::{CopyDirection, Event, FileId, Omission, Paradigm, RegionId, RequestId, Role, SiteId};
use rustc_hash::FxHashMap;

use super::schemas::{self, Schema};
use super::table::{Table, add};
use crate::error::Result;
use crate::excerpt::Excerpt;

/// The function, file and line of a call.
pub(super) fn place(tables: &Tables, site: Option<SiteId>) -> (Option<&str>, Option<&str>, Option<u32>) {
    let site = site.map(|site| tables.site(site));
    let (file, line) = site.and_then(|site| site.call_line()).unzip();
    (site.map(|site| site.location().function.as_str()).filter(|name| !name.is_empty()), file, line)
}

/// Outermost first.
pub(super) fn joined(innermost_first: impl Iterator<Item = String>) -> String {
    let mut names: Vec<_> = innermost_first.collect();
    names.reverse();
    names.join(";")
}

/// A call that has begun.
struct Open {
    region: RegionId,
    site: Option<SiteId>,
    start: Nanos,
    in_children: Nanos,
    is_inferred: bool,
    calls: u64,
    copied: Option<(CopyDirection, u64)>,
}

#[derive(Default)]
struct RowState {
    stack: Vec<Open>,
    /// A pause or a gap belongs to no call, as in the report.
    off_since: Option<Nanos>,
    /// When each began, and where. There is one with no request at a time.
    collectives: FxHashMap<Option<RequestId>, (Nanos, Option<SiteId>)>,
    requested_io: FxHashMap<(FileId, RequestId), Nanos>,
}

pub(super) struct EventTables {
    calls: Table,
    collectives: Table,
    transfers: Table,
    copies: Table,
    io: Table,
    samples: Table,
    counters: Table,
    /// The calls that the trace only counts, and that no line stands for.
    pub counted: u64,
}

impl EventTables {
    pub fn new(create: impl Fn(Schema) -> Result<Table>) -> Result<Self> {
        Ok(Self {
            calls: create(schemas::CALLS)?,
            collectives: create(schemas::COLLECTIVES)?,
            transfers: create(schemas::TRANSFERS)?,
            copies: create(schemas::COPIES)?,
            io: create(schemas::IO)?,
            samples: create(schemas::SAMPLES)?,
            counters: create(schemas::COUNTERS)?,
            counted: 0,
        })
    }

    pub fn check(&mut self) -> io::Result<()> {
        let Self { calls, collectives, transfers, copies, io, samples, counters, .. } = self;
        [calls, collectives, transfers, copies, io, samples, counters].into_iter().try_for_each(Table::check)
    }

    pub fn finish(self) -> io::Result<()> {
        let Self { calls, collectives, transfers, copies, io, samples, counters, .. } = self;
        [calls, collectives, transfers, copies, io, samples, counters].into_iter().try_for_each(Table::finish)
    }

    pub fn add_row(&mut self, excerpt: &Excerpt, row: RowId) -> Result<()> {
        let (row_of_trace, mut state) = (excerpt.trace.row(row), RowState::default());
        let who = (row_of_trace.rank.0, row_of_trace.thread.0);
        excerpt.walk(row, |step| {
            self.take_call(excerpt.trace.tables(), who, &mut state, step);
            self.take_operation(excerpt.trace.tables(), who, &mut state, step);
        })
    }

    fn take_call(&mut self, tables: &Tables, (rank, thread): (u32, u32), state: &mut RowState, step: &Step) {
        let (&Step { time, event, inferred }, RowState { stack, off_since, .. }) = (step, state);
        if let Some((since, innermost)) = off_since.zip(stack.last_mut()) {
            innermost.in_children += time - since;
        }
        *off_since = off_since.map(|_| time);
        match event {
            Event::Enter { region, site } => {
                stack.push(Open {
                    region,
                    site,
                    start: time,
                    in_children: Nanos(0),
                    is_inferred: inferred,
                    calls: 1,
                    copied: None,
                });
            }
            Event::Leave { region } => {
                let Some(call) = stack.pop() else { return };
                let (duration, region) = (time - call.start, tables.region(region));
                if let Some(parent) = stack.last_mut() {
                    parent.in_children += duration;
                }
                let (function, file, line) = place(tables, call.site);
                add!(self.calls; rank, thread, &*region.name, region.paradigm.label(), stack.len() as u64, call.start, time,
                    duration, duration - call.in_children, !(call.is_inferred || inferred), call.calls, function, file,
                    line, call.site.map(|site| site.0));
                if region.role == Role::Copy {
                    let (direction, bytes) = call.copied.unzip();
                    add!(self.copies; rank, thread, &*region.name, direction.map(CopyDirection::label), bytes, call.start,
                        time, duration);
                }
            }
            Event::Copied { direction, bytes } => {
                stack.last_mut().into_iter().for_each(|call| call.copied = Some((direction, bytes)));
            }
            Event::Recording { on } => *off_since = (!on).then_some(time),
            Event::UnrecordedCalls { region, calls, reason } => {
                let is_folded = matches!(reason, Omission::Folded | Omission::Polls);
                let count =
                    stack.last_mut().filter(|open| is_folded && open.region == region).map(|open| &mut open.calls);
                let count = count.unwrap_or(&mut self.counted);
                *count = count.saturating_add(calls);
            }
            _ => {}
        }
    }

    fn take_operation(&mut self, tables: &Tables, (rank, thread): (u32, u32), state: &mut RowState, step: &Step) {
        let (time, innermost) = (step.time, state.stack.last());
        let (site, name) =
            (innermost.and_then(|call| call.site), innermost.map(|call| &*tables.region(call.region).name));
        match step.event {
            Event::CollectiveBegin { request, .. } => _ = state.collectives.insert(request, (time, site)),
            Event::CollectiveEnd { op, comm, root, sent, received, request, payload } => {
                let (start, site) = state.collectives.remove(&request).unzip();
                let size = tables.communicators.get(&comm).map_or(1, |communicator| communicator.size);
                let bytes = payload.unwrap_or_else(|| rankline_analysis::payload(op, sent, received, size));
                add!(self.collectives; rank, thread, op.label(), &*tables.communicator_name(comm), root.map(|root| root.0),
                    bytes, start, time, site.flatten().map(|site| site.0));
            }
            Event::RmaTransfer { op, window, target, sent, received, .. } => {
                let named = tables.windows.get(&window).filter(|window| !window.name.is_empty());
                let window = named.map_or_else(|| format!("{:x}", window.0), |window| window.name.clone());
                add!(self.transfers; rank, thread, op.label(), target.0, &*window, sent, received, time, site.map(|site| site.0));
            }
            Event::IoBegin { file, request: Some(request), .. } => _ = state.requested_io.insert((file, request), time),
            Event::IoEnd { op, file, bytes, request, offset, folded } => {
                let begun = request.and_then(|request| state.requested_io.remove(&(file, request)));
                let start = begun.or(innermost.map(|call| call.start)).unwrap_or(time);
                let is_within_mpi =
                    state.stack.iter().rev().skip(1).any(|call| tables.region(call.region).paradigm == Paradigm::Mpi);
                add!(self.io; rank, thread, name, op.label(), &*tables.files[file.0 as usize].0, offset, bytes,
                    folded.saturating_add(1), start, time, time - start, is_within_mpi, site.map(|site| site.0));
            }
            Event::Sample { stack, nanos } => {
                let names = || tables.frames_of(stack).map(|frame| tables.function(frame.function).name.clone());
                let (file, line) = tables.frames_of(stack).next().and_then(|frame| tables.line_of(frame)).unzip();
                add!(self.samples; rank, thread, time, nanos, false, name, names().next().as_deref(), file, line, &*joined(names()));
            }
            Event::Blocked { site, nanos } => {
                let (function, file, line) = place(tables, site);
                let stack = site.map(|site| joined(tables.spots_on_path(site).map(|spot| tables.function_at(spot))));
                add!(self.samples; rank, thread, time, nanos, true, name, function, file, line, stack.as_deref());
            }
            Event::CounterValue { counter, bits } => {
                let counter = &tables.counters[counter.0 as usize];
                add!(self.counters; rank, thread, time, &*counter.name, &*counter.unit, counter.value_type.to_float(bits));
            }
            _ => {}
        }
    }
}
