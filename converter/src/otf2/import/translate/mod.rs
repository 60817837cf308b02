//! Turns one location's OTF2 records into our events.

mod io;
mod one_sided;
mod streams;
mod threads;

use otf2_sys::Event as Record;
use otf2_sys::constants::*;
use rankline_trace_format::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::ArchiveInput;
use super::communicators::Communicator;
use super::faults::Faults;
use super::layout::Location;
use super::lookahead::{Key, Lookahead};
use super::nesting::Nesting;
use super::regions::Region;
use crate::otf2::kinds::{COLLECTIVES, COUNTER_TYPES};

const RECENT_REGIONS: usize = 256;

/// What a location's events refer to, and so what its process has to define.
#[derive(Default)]
pub(super) struct Used {
    pub regions: FxHashSet<RegionId>,
    pub counters: FxHashSet<CounterId>,
    pub texts: FxHashSet<TextId>,
    pub communicators: Vec<CommId>,
    pub groups: FxHashSet<u32>,
    pub files: FxHashSet<u32>,
    pub command: Vec<String>,
    pub exit_status: u32,
    /// It joined an OpenMP team that another thread forked, and forked none outside a team.
    pub is_worker: bool,
}

/// A record refers to something that is not defined.
struct Unresolved;

/// What a matched probe found.
#[derive(Clone, Copy)]
struct Probed {
    comm: CommId,
    peer: Rank,
    tag: u32,
    message: u64,
}

pub(super) struct Translator<'a> {
    source: &'a ArchiveInput<'a>,
    location: &'a Location,
    position: usize,
    pub lookahead: Lookahead,
    now: Ticks,
    /// The location's first tick, and the one before `now`. Each is 0 until there is one.
    first: Ticks,
    before: Ticks,
    nesting: Nesting,
    /// Some of `used.regions`, to save the hashing.
    recent_regions: [Option<RegionId>; RECENT_REGIONS],
    /// Latest first.
    markers: &'a [(Ticks, TextId)],
    /// The communicators met so far, and whether this rank is in their second group.
    communicators: FxHashMap<u32, (&'a Communicator, bool)>,
    probed: FxHashMap<Key, Probed>,
    io_in_flight: FxHashMap<Key, (IoOp, Option<RequestId>)>,
    /// The one that a stream has begun.
    copy: Option<RegionId>,
    has_forked: bool,
    /// What the end of a collective that is being read states.
    payload: Option<u64>,
    collectives_unended: u64,
    collective_requests_unended: u64,
    used: Used,
    faults: Faults,
}

impl<'a> Translator<'a> {
    pub fn new(source: &'a ArchiveInput<'a>, position: usize) -> Self {
        let location = &source.layout.locations[position];
        let threads = source.layout.processes[location.rank.0 as usize].locations.len();
        Self {
            source,
            location,
            position,
            copy: None,
            lookahead: Lookahead::new(location.thread, threads),
            now: Ticks(0),
            first: Ticks(0),
            before: Ticks(0),
            nesting: Nesting::default(),
            recent_regions: [None; RECENT_REGIONS],
            markers: source.markers.get(&position).map_or(&[], Vec::as_slice),
            communicators: FxHashMap::default(),
            probed: FxHashMap::default(),
            io_in_flight: FxHashMap::default(),
            has_forked: false,
            payload: None,
            collectives_unended: 0,
            collective_requests_unended: 0,
            used: Used::default(),
            faults: Faults::default(),
        }
    }

    #[inline(always)]
    pub fn take(&mut self, time: u64, record: &Record<'_>) {
        let tick = self.source.clock.tick(time);
        if tick < self.now || self.before.0 == 0 {
            self.check_times(tick);
        }
        if !self.markers.is_empty() && !self.source.clock.is_absurd(tick, self.now) {
            self.add_markers_before(tick);
        }
        if tick > self.now {
            self.before = std::mem::replace(&mut self.now, tick);
        }
        let is_taken = self.location.kind == ThreadKind::Accelerator && self.translate_on_stream(record);
        if !is_taken && self.translate(record).is_err() {
            *self.faults.unresolved.entry(record.label()).or_default() += 1;
        }
    }

    /// For a `tick` that goes back, or is among the location's first. Either it or the last one may be wrong.
    #[cold]
    fn check_times(&mut self, tick: Ticks) {
        /// Clock corrections move records back by less.
        const SMALLEST_SPIKE_NS: u64 = 1_000_000;
        let drop = self.now.0.saturating_sub(tick.0);
        if self.now.0 == 0 {
            self.first = tick;
        } else if self.before.0 == 0 && self.source.clock.is_absurd(self.now, tick) {
            self.first = tick;
            self.set_time_aside(tick);
        } else if self.before.0 > 0
            && tick >= self.before
            && drop > SMALLEST_SPIKE_NS.max(tick.0.saturating_sub(self.first.0))
        {
            self.set_time_aside(self.before);
        } else {
            self.faults.backward_times += u64::from(drop > 0);
        }
    }

    /// The last records get the time `instead`.
    fn set_time_aside(&mut self, instead: Ticks) {
        self.lookahead.retime(std::mem::replace(&mut self.now, instead), instead);
        self.faults.absurd_times += 1;
    }

    #[inline(always)]
    pub fn read_payload(&mut self, record: &Record<'_>, attributes: &otf2_sys::Attributes) {
        if matches!(record, Record::MpiCollectiveEnd { .. } | Record::NonBlockingCollectiveComplete { .. }) {
            self.payload = self.source.payload_attribute.and_then(|id| attributes.number(self.source.library, id));
        }
    }

    /// After the last record.
    pub fn end(&mut self) {
        if self.before > self.first && self.source.clock.is_absurd(self.now, self.before) {
            self.set_time_aside(self.before);
        }
        self.add_markers_before(Ticks(u64::MAX));
        let unended = [
            ("MPI_COLLECTIVE_BEGIN without an end", self.collectives_unended),
            ("NON_BLOCKING_COLLECTIVE_REQUEST without a completion", self.collective_requests_unended),
        ];
        self.faults.left_out.extend(unended.into_iter().filter(|&(_, count)| count > 0));
    }

    pub fn into_findings(self) -> (Used, Faults, Ticks) {
        (self.used, self.faults, self.now)
    }

    fn add_markers_before(&mut self, end: Ticks) {
        while let Some((&(tick, text), later)) = self.markers.split_last().filter(|((tick, _), _)| *tick < end) {
            (self.markers, self.now) = (later, self.now.max(tick));
            self.used.texts.insert(text);
            self.emit(Event::Marker { text });
        }
    }

    #[inline(always)]
    fn emit(&mut self, event: Event) {
        self.lookahead.push(self.now, event);
    }

    fn leave_out(&mut self, record: &Record<'_>) {
        *self.faults.left_out.entry(record.label()).or_default() += 1;
    }

    #[inline(always)]
    fn translate(&mut self, record: &Record<'_>) -> Result<(), Unresolved> {
        let regions = &self.source.regions;
        match *record {
            Record::Enter { region } => self.enter(regions.id(region)),
            Record::Leave { region } => self.leave(regions.id(region)),
            Record::CallingContextEnter { context, .. } => self.enter(regions.id_of_context(context)),
            Record::CallingContextLeave { context } => self.leave(regions.id_of_context(context)),
            Record::MpiSend { peer, comm, tag, bytes } => {
                let ((comm, peer), mode) = (self.address(comm, peer)?, self.call().send_mode);
                self.emit(Event::Send { comm, peer, tag, bytes, request: None, mode });
            }
            Record::MpiIsend { peer, comm, tag, bytes, request } => {
                let ((comm, peer), mode) = (self.address(comm, peer)?, self.call().send_mode);
                let send = |request| Event::Send { comm, peer, tag, bytes, request, mode };
                self.lookahead.start(Key::Request(request), self.now, send);
            }
            Record::MpiIsendComplete { request } => {
                let request = self.lookahead.finish_id(Key::Request(request));
                self.emit(Event::RequestComplete { request });
            }
            Record::MpiIrecvRequest { request } => {
                self.faults.receives_posted += 1;
                let post = |request| Event::ReceivePost { comm: CommId::WORLD, peer: None, tag: None, request };
                self.lookahead.start(Key::Request(request), self.now, post);
            }
            Record::MpiRecv { peer, comm, tag, bytes } => {
                let (comm, peer) = self.address(comm, peer)?;
                self.emit(Event::Receive { comm, peer, tag, bytes, request: None });
            }
            Record::MpiIrecv { peer, comm, tag, bytes, request } => {
                self.faults.receives_ended += 1;
                let (comm, peer) = self.address(comm, peer)?;
                self.complete_receive(Key::Request(request), comm, peer, tag, bytes);
            }
            Record::MpiRequestCancelled { request } => {
                self.faults.receives_ended += 1;
                let request = self.lookahead.finish_id(Key::Request(request));
                self.emit(Event::RequestCancelled { request });
            }
            Record::MpiCollectiveBegin {} => {
                self.collectives_unended += 1;
                self.lookahead.start(Key::BlockingCollective, self.now, |_| Event::Unknown);
            }
            Record::MpiCollectiveEnd { op, comm, root, sent, received } => {
                self.collectives_unended = self.collectives_unended.saturating_sub(1);
                self.end_collective(Key::BlockingCollective, op, comm, root, [sent, received])?;
            }
            Record::Metric { metric, types, values } => self.add_values(metric, types, values)?,
            _ => return self.translate_rare(record),
        }
        Ok(())
    }

    #[inline(never)]
    fn translate_rare(&mut self, record: &Record<'_>) -> Result<(), Unresolved> {
        match *record {
            Record::NonBlockingCollectiveRequest { request } => {
                self.collective_requests_unended += 1;
                self.lookahead.start(Key::Request(request), self.now, |_| Event::Unknown);
            }
            Record::NonBlockingCollectiveComplete { op, comm, root, sent, received, request } => {
                self.collective_requests_unended = self.collective_requests_unended.saturating_sub(1);
                self.end_collective(Key::Request(request), op, comm, root, [sent, received])?;
            }
            Record::MpiProbe { peer, comm, tag, message } => {
                let (comm, peer) = self.address(comm, peer)?;
                if message == UNDEFINED_64 {
                    self.emit(Event::Probe { comm, peer: Some(peer), tag: Some(tag) });
                } else {
                    self.probed.insert(Key::Message(message), Probed { comm, peer, tag, message });
                    let post = |request| Event::ReceivePost { comm, peer: Some(peer), tag: Some(tag), request };
                    self.lookahead.start(Key::Message(message), self.now, post);
                }
            }
            Record::MpiImrecvRequest { message, request } => {
                let probed = self.probed.remove(&Key::Message(message)).ok_or(Unresolved)?;
                self.probed.insert(Key::Request(request), probed);
            }
            Record::MpiMrecv { message, bytes } => self.receive_probed(Key::Message(message), bytes)?,
            Record::MpiImrecv { request, bytes } => self.receive_probed(Key::Request(request), bytes)?,
            Record::MeasurementOnOff { mode } => self.emit(Event::Recording { on: mode == measurement::ON }),
            Record::ProgramBegin { name, arguments } => {
                let words = std::iter::once(&name).chain(arguments);
                self.used.command = words.map(|&word| self.source.definitions.text(word).into()).collect();
            }
            Record::ProgramEnd { exit_status } => self.used.exit_status = exit_status.try_into().unwrap_or(0),
            _ => {
                if !(self.translate_threads(record)
                    || self.translate_one_sided(record)?
                    || self.translate_io(record)?)
                {
                    self.leave_out(record);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn enter(&mut self, region: RegionId) {
        self.use_region(region);
        self.nesting.enter(region, &mut self.faults, |event| self.lookahead.push(self.now, event));
    }

    #[inline(always)]
    fn use_region(&mut self, region: RegionId) {
        if self.recent_regions[region.0 as usize % RECENT_REGIONS].replace(region) != Some(region) {
            self.used.regions.insert(region);
        }
    }

    #[inline(always)]
    fn leave(&mut self, region: RegionId) {
        self.nesting.leave(region, &mut self.faults, |event| {
            if let Event::NestingRepaired { region } = event {
                self.used.regions.insert(region);
            }
            self.lookahead.push(self.now, event);
        });
    }

    /// The innermost open region.
    fn call(&self) -> &'a Region {
        &self.source.regions.list[self.nesting.innermost().unwrap_or_default().0 as usize]
    }

    #[inline]
    fn communicator(&mut self, id: u32) -> Result<(&'a Communicator, bool), Unresolved> {
        if let Some(&known) = self.communicators.get(&id) {
            return Ok(known);
        }
        let found = self.source.communicators.by_id.get(&id).ok_or(Unresolved)?;
        self.used.communicators.push(found.id());
        Ok(*self.communicators.entry(id).or_insert((found, found.is_remote(self.location.rank))))
    }

    #[inline]
    fn address(&mut self, comm: u32, rank: u32) -> Result<(CommId, Rank), Unresolved> {
        let (communicator, is_remote) = self.communicator(comm)?;
        // In a message the special roots are MPI_PROC_NULL and the like, written as they are.
        let peer = communicator.world_rank(rank, self.location.rank, is_remote).filter(|_| rank < root::THIS_GROUP);
        Ok((communicator.id(), peer.ok_or(Unresolved)?))
    }

    fn complete_receive(&mut self, key: Key, comm: CommId, peer: Rank, tag: u32, bytes: u64) {
        let request = Some(match self.lookahead.finish(key) {
            Some((id, post @ Event::ReceivePost { .. })) => {
                *post = Event::ReceivePost { comm, peer: Some(peer), tag: Some(tag), request: Some(id) };
                id
            }
            _ => key.lasting_id(),
        });
        self.emit(Event::Receive { comm, peer, tag, bytes, request });
    }

    fn receive_probed(&mut self, key: Key, bytes: u64) -> Result<(), Unresolved> {
        let Probed { comm, peer, tag, message } = self.probed.remove(&key).ok_or(Unresolved)?;
        self.complete_receive(Key::Message(message), comm, peer, tag, bytes);
        Ok(())
    }

    fn end_collective(&mut self, key: Key, op: u8, comm: u32, root: u32, bytes: [u64; 2]) -> Result<(), Unresolved> {
        let (resolved, own) = (self.communicator(comm), self.location.rank);
        let op = self.call().refine_collective(COLLECTIVES.ours(op).unwrap_or_default());
        let start = self.lookahead.finish(key).filter(|(_, start)| **start == Event::Unknown);
        let (communicator, is_remote) = resolved?;
        let (comm, root) = (communicator.id(), communicator.world_rank(root, own, is_remote));
        let request = start.as_ref().map_or(key.lasting_id(), |&(id, _)| id);
        let request = (key != Key::BlockingCollective).then_some(request);
        let begin = Event::CollectiveBegin { op, comm, root, request };
        match start {
            Some((_, place)) => *place = begin,
            None => {
                self.faults.late_collectives += u64::from(request.is_some());
                self.emit(begin);
            }
        }
        let [sent, received] = bytes.map(known_size);
        self.emit(Event::CollectiveEnd { op, comm, root, sent, received, request, payload: self.payload });
        Ok(())
    }

    fn add_values(&mut self, metric: u32, types: &[u8], values: &[u64]) -> Result<(), Unresolved> {
        let metrics = &self.source.metrics;
        let members = metrics.members_of(metric);
        let mut added = 0;
        for ((member, &value_type), &bits) in members.iter().zip(types).zip(values) {
            if let Some((member, value_type)) = member.zip(COUNTER_TYPES.ours(value_type)) {
                let (counter, bits) = metrics.value(member, value_type, bits);
                self.used.counters.insert(counter);
                self.emit(Event::CounterValue { counter, bits });
                added += 1;
            }
        }
        if added == values.len() { Ok(()) } else { Err(Unresolved) }
    }
}

fn known_size(bytes: u64) -> u64 {
    if bytes == UNDEFINED_64 { 0 } else { bytes }
}
