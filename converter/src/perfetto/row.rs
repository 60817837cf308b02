//! One row's packets. A flow starts at the call that sends and ends at the call that completes the receive.

use rankline_analysis::{Nanos, Step, Tables};
use rankline_trace_format::{CounterId, Event, Paradigm, Rank, RegionId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::wire::*;
use super::{FlowEnd, Ids, describe_track};

/// One send or receive.
#[derive(Clone, Copy)]
struct Transfer {
    is_send: bool,
    peer: Rank,
    tag: u32,
    bytes: u64,
    /// Absent when its partner is not in the excerpt.
    flow: Option<u64>,
}

pub(super) struct RowWriter<'a> {
    tables: &'a Tables,
    pub packets: &'a mut Fields,
    tracks: &'a mut Ids,
    sequence: u64,
    track: u64,
    ends: Vec<FlowEnd>,
    interned: FxHashSet<RegionId>,
    interned_paradigms: FxHashSet<Paradigm>,
    counter_tracks: FxHashMap<CounterId, u64>,
    /// A slice's beginning waits for the sends that follow it.
    beginning: Option<(Nanos, RegionId)>,
    sends: Vec<Transfer>,
    launches: Vec<u64>,
    copied_bytes: Option<u64>,
    /// Each open region, with what it has received.
    stack: Vec<(RegionId, Vec<Transfer>)>,
}

impl<'a> RowWriter<'a> {
    pub fn new(
        tables: &'a Tables,
        packets: &'a mut Fields,
        tracks: &'a mut Ids,
        sequence: u64,
        track: u64,
        ends: Vec<FlowEnd>,
    ) -> Self {
        // Sequence 1 is the tracing service's.
        let sequence = sequence + 1;
        packets.message(trace::PACKET, |packet| {
            packet.number(packet::SEQUENCE, sequence).number(packet::SEQUENCE_FLAGS, sequence_flag::STATE_CLEARED)
        });
        let (interned, interned_paradigms, counter_tracks, beginning, sends, stack) = Default::default();
        Self {
            tables,
            packets,
            tracks,
            sequence,
            track,
            ends,
            interned,
            interned_paradigms,
            counter_tracks,
            beginning,
            sends,
            launches: Vec::new(),
            copied_bytes: None,
            stack,
        }
    }

    pub fn take(&mut self, Step { time, event, .. }: Step) {
        match event {
            Event::Enter { region, .. } => {
                self.write_beginning();
                self.beginning = Some((time, region));
                self.stack.push((region, Vec::new()));
            }
            Event::Leave { .. } => {
                self.write_beginning();
                let receives = self.stack.pop().unwrap_or_default().1;
                self.event(time, self.track, event_type::SLICE_END, |event| add_transfers(event, &receives));
            }
            Event::Send { peer, tag, bytes, .. } => self.transfer(time, true, peer, tag, bytes),
            Event::Receive { peer, tag, bytes, .. } => self.transfer(time, false, peer, tag, bytes),
            Event::Copied { bytes, .. } => self.copied_bytes = Some(bytes),
            Event::Marker { text } => self.instant(time, &self.tables.texts[text.0 as usize], &[]),
            Event::Recording { on } => {
                self.instant(time, if on { "Recording resumes" } else { "Recording stops" }, &[])
            }
            Event::CounterValue { counter, bits } => self.counter(time, counter, bits),
            _ => {}
        }
    }

    /// For the slice that has just begun.
    pub fn add_launches(&mut self, flows: Vec<u64>) {
        self.launches = flows;
    }

    pub fn finish(mut self) {
        self.write_beginning();
    }

    fn transfer(&mut self, time: Nanos, is_send: bool, peer: Rank, tag: u32, bytes: u64) {
        let key = FlowEnd { time, is_send, peer: peer.0, tag, id: 0 };
        let alike = self.ends.partition_point(|end| FlowEnd { id: 0, ..*end } < key);
        let mut alike = self.ends[alike..].iter_mut().take_while(|end| FlowEnd { id: 0, ..**end } == key);
        // A used end keeps its place, with id 0.
        let flow = alike.find(|end| end.id != 0).map(|end| std::mem::take(&mut end.id));
        let transfer = Transfer { is_send, peer, tag, bytes, flow };
        match self.stack.last_mut().filter(|(region, _)| self.tables.region(*region).paradigm == Paradigm::Mpi) {
            Some(_) if is_send && self.beginning.is_some() => self.sends.push(transfer),
            Some((_, receives)) if !is_send => receives.push(transfer),
            _ => self.instant(time, if is_send { "send" } else { "receive" }, &[transfer]),
        }
    }

    fn write_beginning(&mut self) {
        let Some((time, region)) = self.beginning.take() else { return };
        let (name, paradigm) = (&self.tables.region(region).name, self.tables.region(region).paradigm);
        let (name_id, category_id) = (u64::from(region.0) + 1, paradigm as u64 + 1);
        if self.interned.insert(region) {
            self.intern(interned::NAMES, name_id, name);
            if self.interned_paradigms.insert(paradigm) {
                self.intern(interned::CATEGORIES, category_id, paradigm.label());
            }
        }
        let mut sends = std::mem::take(&mut self.sends);
        let (launches, copied_bytes) = (std::mem::take(&mut self.launches), self.copied_bytes.take());
        let flows = if self.tables.region(region).is_device_work() { event::TERMINATING_FLOWS } else { event::FLOWS };
        self.event(time, self.track, event_type::SLICE_BEGIN, |event| {
            launches.into_iter().for_each(|flow| _ = event.fixed(flows, flow));
            copied_bytes.into_iter().for_each(|bytes| annotate(event, "bytes", bytes));
            add_transfers(event.number(event::NAME_ID, name_id).number(event::CATEGORY_IDS, category_id), &sends)
        });
        sends.clear();
        self.sends = sends;
    }

    fn intern(&mut self, table: u64, id: u64, text: &str) {
        self.packets.message(trace::PACKET, |packet| {
            packet.number(packet::SEQUENCE, self.sequence).message(packet::INTERNED_DATA, |data| {
                data.message(table, |entry| entry.number(interned_text::ID, id).text(interned_text::TEXT, text))
            })
        });
    }

    fn instant(&mut self, time: Nanos, name: &str, transfers: &[Transfer]) {
        self.write_beginning();
        self.event(time, self.track, event_type::INSTANT, |event| {
            add_transfers(event.text(event::NAME, name), transfers)
        });
    }

    fn counter(&mut self, time: Nanos, id: CounterId, bits: u64) {
        let counter = &self.tables.counters[id.0 as usize];
        let track = *self.counter_tracks.entry(id).or_insert_with(|| {
            let uuid = self.tracks.next();
            describe_track(self.packets, uuid, |track| {
                let track = track.number(track::PARENT, self.track).text(track::NAME, &counter.name);
                track.message(track::COUNTER, |about| about.text(counter::UNIT_NAME, &counter.unit))
            });
            uuid
        });
        let value = counter.value_type.to_float(bits).to_bits();
        self.event(time, track, event_type::COUNTER, |event| event.fixed(event::DOUBLE_VALUE, value));
    }

    fn event(&mut self, time: Nanos, track: u64, kind: u64, fill: impl FnOnce(&mut Fields) -> &mut Fields) {
        self.packets.message(trace::PACKET, |packet| {
            packet.number(packet::TIMESTAMP, time.0).number(packet::SEQUENCE, self.sequence);
            packet.number(packet::SEQUENCE_FLAGS, sequence_flag::NEEDS_STATE);
            packet
                .message(packet::TRACK_EVENT, |event| fill(event.number(event::TYPE, kind).number(event::TRACK, track)))
        });
    }
}

fn annotate(event: &mut Fields, name: &str, value: u64) {
    event.message(event::ANNOTATIONS, |about| about.text(annotation::NAME, name).number(annotation::UINT_VALUE, value));
}

/// Adds the flows, and what was moved. Peer and tag are given only where there is one of each.
fn add_transfers<'a>(event: &'a mut Fields, transfers: &[Transfer]) -> &'a mut Fields {
    let Some(first) = transfers.first() else { return event };
    for transfer in transfers {
        if let Some(flow) = transfer.flow {
            event.fixed(if transfer.is_send { event::FLOWS } else { event::TERMINATING_FLOWS }, flow);
        }
    }
    let [peer, tag, bytes] = if first.is_send {
        ["to_rank", "send_tag", "bytes_sent"]
    } else {
        ["from_rank", "receive_tag", "bytes_received"]
    };
    annotate(event, bytes, transfers.iter().map(|transfer| transfer.bytes).fold(0, u64::saturating_add));
    if transfers.len() == 1 {
        annotate(event, peer, first.peer.0.into());
        annotate(event, tag, first.tag.into());
    }
    event
}
