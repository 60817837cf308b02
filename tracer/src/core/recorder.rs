//! One thread's side of its row in the trace: it puts events into the ring.

use std::sync::LazyLock;
use std::time::Duration;

use rankline_trace_format::{Event, Paradigm, RegionId, Role, ThreadId, Ticks};

use super::frames::Frame;
use super::ring::Producer;
use super::ring_memory::CAPACITY;
use super::shared::{Shared, instruction};
use super::{clock, counters, definitions, flush, notices, polls, recording, sites, system};

/// The writer is woken each time this much has been recorded, so it has three quarters of the ring to catch up in.
const WORDS_PER_WAKE: u64 = CAPACITY as u64 / 4;

pub struct Recorder {
    pub id: ThreadId,
    pub producer: Producer,
    wakes_writer_at: u64,
    pub shared: &'static Shared,
    /// What the stream last said.
    is_recording: bool,
    pub counters: counters::ThreadState,
    pub frames: Vec<Frame>,
    /// Calls that are open beyond the depth that a trace can hold. They have no frame.
    pub excess_depth: usize,
    pub polls: polls::Run,
    pub sites: sites::Cache,
}

impl Recorder {
    pub fn new(id: ThreadId, producer: Producer, shared: &'static Shared) -> Self {
        Self {
            id,
            producer,
            wakes_writer_at: WORDS_PER_WAKE,
            shared,
            is_recording: true,
            counters: Default::default(),
            frames: Vec::new(),
            excess_depth: 0,
            polls: Default::default(),
            sites: Default::default(),
        }
    }

    /// Whether what begins now is to be recorded.
    #[inline(always)]
    pub fn is_recording(&mut self) -> bool {
        if self.is_recording != recording::is_on() {
            self.follow_pause();
        }
        self.is_recording
    }

    #[cold]
    fn follow_pause(&mut self) {
        self.is_recording = !self.is_recording;
        self.record(recording::last_pause_or_resumption(), Event::Recording { on: self.is_recording });
    }

    #[inline(always)]
    pub fn record(&mut self, tick: Ticks, event: Event) {
        self.push(tick, 0, event);
    }

    /// Pushes an event, as the subject of an instruction unless that is 0.
    #[inline(always)]
    pub fn push(&mut self, tick: Ticks, instruction: u64, event: Event) {
        if matches!(event, Event::Enter { .. } | Event::Leave { .. }) && self.counters.is_on {
            self.record_counters(tick);
        }
        self.push_words(tick, instruction, event.record().words());
    }

    /// Pushes an instruction with up to four words.
    #[inline(always)]
    pub fn instruct<const N: usize>(&mut self, tick: Ticks, instruction: u64, arguments: [u64; N]) {
        let mut record = [(N as u64 + 1) << 8; 5];
        record[1..=N].copy_from_slice(&arguments);
        self.push_words(tick, instruction, &record[..=N]);
    }

    #[inline(always)]
    fn push_words(&mut self, tick: Ticks, instruction: u64, record: &[u64]) {
        while !self.producer.try_push(tick, instruction << instruction::SHIFT, record) && self.make_room() {}
    }

    /// The slow path of a push: ends a run of polls, wakes the writer when that is due, and waits if the ring is full.
    /// Says whether the recording goes on.
    #[cold]
    #[inline(never)]
    fn make_room(&mut self) -> bool {
        self.end_polls();
        if self.producer.position() >= self.wakes_writer_at {
            self.wakes_writer_at = self.producer.position() + WORDS_PER_WAKE;
            flush::wake_writer();
        }
        self.producer.allow_up_to(self.wakes_writer_at) || self.wait_for_writer()
    }

    fn wait_for_writer(&mut self) -> bool {
        static STALL: LazyLock<RegionId> = LazyLock::new(|| {
            definitions::new_region("waiting for the trace writer", Paradigm::Tracer, Role::Artificial, None)
        });
        let (began, deadline) = (clock::now(), flush::deadline(flush::PATIENCE));
        flush::wake_writer();
        while !self.producer.allow_up_to(self.wakes_writer_at) {
            if clock::monotonic() > deadline {
                notices::fail(format_args!("the file system took no data for {} s", flush::PATIENCE.as_secs()));
            }
            if recording::is_over() {
                return false;
            }
            system::uncancelled(|| std::thread::sleep(Duration::from_micros(100)));
        }
        if self.is_recording {
            // With no counters, as this may be the middle of a reading.
            self.push_words(began, 0, Event::Enter { region: *STALL, site: None }.record().words());
            self.push_words(clock::now(), 0, Event::Leave { region: *STALL }.record().words());
        }
        true
    }
}
