//! Writes one row's events as OTF2 records, in the order that Score-P gives them.

mod contexts;
mod copies;
mod counters;
mod io;
mod mpi;
mod one_sided;
mod threads;

use std::collections::VecDeque;
use std::sync::Arc;

use otf2_sys::constants::measurement;
use otf2_sys::{Event as Record, EventWriter};
use rankline_analysis::{Nanos, Row, Step};
use rankline_trace_format::{CommId, Event, Paradigm, RegionId, RequestId, TextId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Export;
use super::regions::Call;
use super::registry::Addresses;
use super::requests::{Requests, Started};
use super::roster::Location;
use super::threads::Briefing;

/// What a location leaves for the definitions and the marker file.
#[derive(Default)]
pub(super) struct Written {
    pub events: u64,
    pub markers: Vec<(Nanos, TextId)>,
    /// The classes that it recorded, and whether it did so at every `Enter` and `Leave` and nowhere else.
    pub metric_classes: Vec<(u32, bool)>,
    pub unrecorded_calls: u64,
    pub has_gaps: bool,
    pub states_payloads: bool,
}

/// What the threads of one process share.
pub(super) struct ProcessThreads<'a> {
    /// The rows that are exported.
    pub rows: Vec<&'a Row>,
    /// For each team, its communicator's number and its members' positions in `rows`.
    pub teams: Vec<(u32, Vec<u32>)>,
    /// OpenMP is left out.
    pub is_master_only: bool,
    /// The number of the first row's location: 1 where the master thread is not in the trace.
    pub first_thread: u32,
}

pub(super) struct Translator<'a> {
    export: &'a Export<'a>,
    process_threads: &'a ProcessThreads<'a>,
    row: &'a Row,
    location: Location,
    briefing: Briefing,
    writer: EventWriter<'a>,
    /// The time of the current step, and that of the last record.
    now: Nanos,
    last: Nanos,
    stack: Vec<RegionId>,
    region_records: u64,
    /// A blocking collective's start waits for its end, since a killed run has none.
    collective_begun: Option<Nanos>,
    collective_is_open: bool,
    /// Scalasca reads a pause as a region, so for it one is written in pieces that nest.
    paused_since: Option<Nanos>,
    /// The samples and readings since then, which have to wait with it.
    held: Vec<Step>,
    requests: Requests,
    /// Sends to a rank that is not exported.
    unwritten_requests: FxHashSet<u64>,
    /// Requests that `MPI_Imrecv` has started, which the trace does not tie to their probes.
    matched_receives: VecDeque<u64>,
    communicators: FxHashMap<CommId, Arc<Addresses>>,
    contexts: contexts::State,
    copies: copies::State,
    counters: counters::State,
    io: io::State,
    one_sided: one_sided::State,
    threads: threads::State,
    written: Written,
}

impl<'a> Translator<'a> {
    pub fn new(
        export: &'a Export,
        process_threads: &'a ProcessThreads,
        location: Location,
        briefing: Briefing,
        writer: EventWriter<'a>,
    ) -> Self {
        let position = (location.thread - process_threads.first_thread) as usize;
        Self {
            export,
            process_threads,
            row: process_threads.rows[position],
            location,
            briefing,
            writer,
            now: export.excerpt.range.start,
            last: export.excerpt.range.start,
            stack: Vec::new(),
            region_records: 0,
            collective_begun: None,
            collective_is_open: false,
            paused_since: None,
            held: Vec::new(),
            unwritten_requests: FxHashSet::default(),
            requests: Requests::new(position, process_threads.rows.len()),
            matched_receives: Default::default(),
            communicators: FxHashMap::default(),
            contexts: Default::default(),
            copies: Default::default(),
            counters: Default::default(),
            io: Default::default(),
            one_sided: Default::default(),
            threads: Default::default(),
            written: Written::default(),
        }
    }

    #[inline(always)]
    pub fn write_at(&mut self, time: Nanos, record: Record<'_>) {
        self.last = self.last.max(time);
        self.writer.write(self.last.0, record);
    }

    #[inline(always)]
    fn write(&mut self, record: Record<'_>) {
        self.write_at(self.now, record);
    }

    /// For a record that belongs before the real call, when the event that tells of it comes after.
    fn write_early(&mut self, record: Record<'_>) {
        self.write_at(self.last, record);
    }

    #[inline(always)]
    pub fn take(&mut self, step: &Step) {
        let &Step { time, ref event, inferred } = step;
        if !matches!(event, Event::IoEnd { .. } | Event::UnrecordedCalls { .. }) {
            self.write_begun_io();
        }
        if self.collective_begun.is_some() && (!matches!(event, Event::CollectiveEnd { .. }) || !self.held.is_empty()) {
            if matches!(event, Event::Sample { .. } | Event::CounterValue { .. }) {
                return self.held.push(*step);
            }
            self.settle_collective(event, inferred);
        }
        if self.counters.are_waiting() && (time != self.now || !matches!(event, Event::CounterValue { .. })) {
            self.write_counters(time == self.now && matches!(event, Event::Enter { .. } | Event::Leave { .. }));
        }
        self.now = time;
        if self.paused_since.is_some() {
            self.write_piece_of_pause();
        }
        match *event {
            Event::Enter { region, site } => {
                self.stack.push(region);
                if self.shows(region) {
                    self.region_records += 1;
                    self.write_enter(region, site);
                }
            }
            Event::Leave { region } => {
                if inferred {
                    self.close_threading(self.stack.len());
                } else if self.export.regions.call(region) == Call::StartMatchedReceive {
                    self.start_matched_receive();
                }
                self.stack.pop();
                if self.shows(region) {
                    self.region_records += 1;
                    self.write_leave(region);
                } else {
                    self.end_copy();
                }
            }
            _ => self.take_operation(event),
        }
    }

    #[cold]
    fn write_piece_of_pause(&mut self) {
        if let Some(since) = self.paused_since.replace(self.now).filter(|&since| since < self.now) {
            self.write_at(since, Record::MeasurementOnOff { mode: measurement::OFF });
            self.write(Record::MeasurementOnOff { mode: measurement::ON });
        }
    }

    #[inline(always)]
    fn region_number(&self, region: RegionId) -> u32 {
        let Export { regions, is_for_scalasca, partial_calls, .. } = self.export;
        let is_unreplayed = *is_for_scalasca && (self.location.thread > 0 || partial_calls.contains(&region));
        if is_unreplayed { regions.unreplayed_number(region) } else { regions.number(region) }
    }

    #[inline(always)]
    fn shows(&self, region: RegionId) -> bool {
        (!self.process_threads.is_master_only || self.export.tables.region(region).paradigm != Paradigm::OpenMp)
            && (self.row.stream.is_none() || self.export.regions.call(region) != Call::Copy)
    }

    #[inline(never)]
    fn take_operation(&mut self, event: &Event) {
        let started = Requests::started_by(event, self.call() == Call::MatchedProbe);
        let number = started.map(|(request, kind)| self.requests.start(request, kind, self.now).0);
        match *event {
            Event::Send { comm, peer, tag, bytes, .. } => self.send(comm, peer, tag, bytes, number),
            Event::ReceivePost { .. } => self.post_receive(number),
            Event::Receive { comm, peer, tag, bytes, request } => self.receive(comm, peer, tag, bytes, request),
            Event::RequestComplete { request } => self.end_request(request, false),
            Event::RequestCancelled { request } => self.end_request(request, true),
            Event::CollectiveBegin { op, .. } => self.begin_collective(op, number),
            Event::CollectiveEnd { op, comm, root, sent, received, request, payload } => {
                self.end_collective(op, comm, root, [sent, received], payload, request);
            }
            Event::Recording { on } if self.export.is_for_scalasca => {
                self.written.has_gaps = true;
                self.paused_since = (!on && self.location.thread == 0).then_some(self.now);
            }
            Event::Recording { on } => {
                self.written.has_gaps = true;
                self.write(Record::MeasurementOnOff { mode: if on { measurement::ON } else { measurement::OFF } });
            }
            Event::UnrecordedCalls { calls, .. } => {
                self.written.unrecorded_calls = self.written.unrecorded_calls.saturating_add(calls);
            }
            Event::Marker { text } => self.written.markers.push((self.now, text)),
            Event::CounterValue { counter, bits } => self.add_counter(counter, bits),
            Event::Sample { stack, .. } if self.export.has_samples => self.write_sample(stack),
            Event::RmaTransfer { op, window, target, sent, received, .. } => {
                self.transfer(op, window, target, [sent, received], number);
            }
            Event::Copied { direction, bytes } if self.row.stream.is_some() && self.call() == Call::Copy => {
                self.begin_copy(direction, bytes)
            }
            Event::RmaSync { op, window, target, group } => self.synchronise(op, window, target, group),
            Event::IoBegin { op, file, bytes, collective, .. } => self.begin_io(op, file, bytes, collective, number),
            Event::IoEnd { op, file, bytes, request, offset, .. } => {
                offset.into_iter().for_each(|offset| self.seek(file, bytes, offset));
                self.end_io(op, file, bytes, request);
            }
            _ if self.process_threads.is_master_only => {}
            _ => self.take_threading(event),
        }
    }

    fn call(&self) -> Call {
        self.stack.last().map_or(Call::Other, |&region| self.export.regions.call(region))
    }

    fn paradigm(&self) -> Option<Paradigm> {
        self.stack.last().map(|&region| self.export.tables.region(region).paradigm)
    }

    /// `None` if its start is not in the export.
    #[inline]
    fn finish_request(&mut self, request: RequestId) -> Option<Started> {
        self.requests.end(request).or_else(|| self.briefing.adopted.remove(&(self.now, request)))
    }

    /// Ends what is still open.
    pub fn end(&mut self) {
        if self.counters.are_waiting() {
            self.write_counters(false);
        }
        self.close_threading(0);
    }

    pub fn close(mut self) -> Result<Written, otf2_sys::Error> {
        self.written.metric_classes = self.counters.classes(self.region_records);
        Ok(Written { events: self.writer.close()?, ..self.written })
    }
}
