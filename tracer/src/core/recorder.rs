//! One thread's side of its row in the trace: it puts events into the ring.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rankline_trace_format::{Event, MAX_RECORD_WORDS, Paradigm, RegionId, Role, Template, ThreadId, ThreadKind, Ticks};

use super::construct_templates::ConstructTemplates;
use super::frames::Frame;
use super::messages::{Message, NewRow, tell_writer};
use super::ring::Producer;
use super::ring_memory::CAPACITY;
use super::shared::{RowMemory, Shared, instruction};
use super::{clock, counters, definitions, elapsed, flush, lasting, notices, paths, polls, recording, system};

/// The writer is woken each time this much has been recorded, so it has three quarters of the ring to catch up in.
const WORDS_PER_WAKE: u64 = CAPACITY as u64 / 4;
/// A thread waits for the writer at an `Enter` while this much room is left. So the events of a call fit without a
/// stall between them, which would move their times.
const RESERVED_WORDS: u64 = CAPACITY as u64 / 32;

pub struct Recorder {
    pub id: ThreadId,
    pub producer: Producer,
    wakes_writer_at: u64,
    pub shared: &'static Shared,
    /// What the stream last said.
    is_recording: bool,
    /// From this tick on, the edge of a region has readings before it.
    readings_due: Ticks,
    pub counters: counters::ThreadState,
    pub elapsed: elapsed::ThreadState,
    /// The tick of the last `Enter`.
    pub last_entered: Ticks,
    pub frames: Vec<Frame>,
    /// Calls that are open beyond the depth that a trace can hold. They have no frame.
    pub excess_depth: usize,
    pub polls: polls::Run,
    pub sites: paths::Cache,
    constructs: ConstructTemplates,
}

impl Recorder {
    pub fn new(id: ThreadId, producer: Producer, shared: &'static Shared) -> Self {
        Self {
            id,
            producer,
            wakes_writer_at: WORDS_PER_WAKE,
            shared,
            is_recording: true,
            readings_due: Ticks(u64::MAX),
            counters: Default::default(),
            elapsed: Default::default(),
            last_entered: Ticks(0),
            frames: Vec::new(),
            excess_depth: 0,
            polls: Default::default(),
            sites: Default::default(),
            constructs: Default::default(),
        }
    }

    /// A new row that belongs to no thread. It takes no readings, and does not show its stalls.
    #[allow(unsafe_code)]
    pub fn of_own_row(kind: ThreadKind) -> std::io::Result<Self> {
        /// Above the number of any thread.
        static NEXT: AtomicU32 = AtomicU32::new(100_000);
        let (id, memory) = (ThreadId(NEXT.fetch_add(1, Relaxed)), lasting::allocate::<RowMemory>()?);
        (memory.id, memory.kind) = (id, kind);
        // SAFETY: the memory is new.
        let (producer, consumer) = unsafe { memory.ring() };
        tell_writer(Message::Thread(NewRow { id, kind, consumer, shared: &memory.shared, samples: None }));
        Ok(Self { is_recording: false, ..Self::new(id, producer, &memory.shared) })
    }

    /// Called on the thread that takes the row over.
    pub fn begin_thread(&mut self) {
        self.counters.begin_thread();
        self.elapsed.begin_thread();
        self.elapsed.share(&self.shared.last_reading);
        self.readings_due = Ticks(0);
    }

    /// For what says nothing of whether the process is worth a trace.
    #[inline(always)]
    pub fn incidentally(&mut self, record: impl FnOnce(&mut Self)) {
        let words = &self.shared.incidental_words;
        let has_nothing_else = words.load(Relaxed) == self.producer.position();
        if has_nothing_else {
            words.store(u64::MAX, Relaxed);
        }
        record(self);
        if has_nothing_else {
            words.store(self.producer.position(), Relaxed);
        }
    }

    /// Whether the stream's last word was that it records.
    pub fn is_stream_on(&self) -> bool {
        self.is_recording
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

    /// For an `Enter` whose tick is some way back, so that no reading may come before it.
    pub fn record_in_retrospect(&mut self, tick: Ticks, event: Event) {
        self.last_entered = self.last_entered.max(tick);
        self.push_words(tick, 0, event.record().words(), RESERVED_WORDS);
    }

    /// Pushes an event, as the subject of an instruction unless that is 0.
    #[inline(always)]
    pub fn push(&mut self, tick: Ticks, instruction: u64, event: Event) {
        let is_edge = matches!(event, Event::Enter { .. } | Event::Leave { .. });
        let changes_use = matches!(event, Event::Fork { .. } | Event::TeamBegin { .. } | Event::LockAcquired { .. });
        if (is_edge || changes_use) && tick >= self.readings_due {
            self.take_readings(tick, is_edge);
        }
        let mut reserve = 0;
        if matches!(event, Event::Enter { .. }) {
            (self.last_entered, reserve) = (tick, RESERVED_WORDS);
        }
        self.push_words(tick, instruction, event.record().words(), reserve);
    }

    #[cold]
    #[inline(never)]
    fn take_readings(&mut self, tick: Ticks, is_edge: bool) {
        if tick >= self.elapsed.due {
            self.record_elapsed(tick);
        }
        if is_edge && self.counters.is_on {
            self.record_counters(tick);
        }
        self.readings_due = if self.counters.is_on { Ticks(0) } else { self.elapsed.due };
    }

    /// [`Self::instruct`] for one that stands for an `Enter`, or else a `Leave`.
    #[inline(always)]
    pub fn instruct_at_edge(&mut self, tick: Ticks, instruction: u64, arguments: [u64; 4], is_entry: bool) {
        if tick >= self.readings_due {
            self.take_readings(tick, true);
        }
        if is_entry {
            self.last_entered = tick;
        }
        let [a, b, c, d] = arguments;
        self.push_words(tick, instruction, &[5 << 8, a, b, c, d], if is_entry { RESERVED_WORDS } else { 0 });
    }

    /// Pushes templates, each with its tick and size. It does nothing if anything else is due by `now`.
    #[inline(always)]
    pub fn try_repeat<const N: usize>(&mut self, now: Ticks, entries: [(Ticks, Template, u32); N]) -> Option<()> {
        let entries = entries.map(|(tick, template, bytes)| [tick.0, template.head(bytes)]);
        if now >= self.readings_due || !self.producer.try_push_short(entries) {
            std::hint::cold_path();
            return None;
        }
        Some(())
    }

    /// Records a fork, or the start of a team or a construct, and gives the template of its end.
    #[inline(always)]
    pub fn record_start(&mut self, tick: Ticks, event: Event) -> Option<Template> {
        let templates = self.constructs.of(&self.shared.templates, event);
        self.record_as(tick, templates.map(|[start, _]| start), event);
        if matches!(event, Event::Enter { .. }) {
            self.last_entered = tick;
        }
        templates.map(|[_, end]| end)
    }

    /// Records an event by its template, where it has one and nothing else is due.
    #[inline(always)]
    pub fn record_as(&mut self, tick: Ticks, template: Option<Template>, event: Event) {
        if template.is_none_or(|template| self.try_repeat(tick, [(tick, template, 0)]).is_none()) {
            self.record(tick, event);
        }
    }

    /// Pushes an instruction with as many words as a record can have.
    #[inline(always)]
    pub fn instruct<const N: usize>(&mut self, tick: Ticks, instruction: u64, arguments: [u64; N]) {
        let mut record = [(N as u64 + 1) << 8; MAX_RECORD_WORDS];
        record[1..=N].copy_from_slice(&arguments);
        self.push_words(tick, instruction, &record[..=N], 0);
    }

    #[inline(always)]
    fn push_words(&mut self, tick: Ticks, instruction: u64, record: &[u64], reserve: u64) {
        while !self.producer.try_push(tick, instruction << instruction::SHIFT, record) && self.make_room(reserve) {}
    }

    /// The slow path of a push: ends a run of polls, wakes the writer when that is due, and waits unless the ring has
    /// `reserve` words to spare. Says whether the recording goes on.
    #[cold]
    #[inline(never)]
    fn make_room(&mut self, reserve: u64) -> bool {
        self.end_polls();
        if self.producer.position() >= self.wakes_writer_at {
            self.wakes_writer_at = self.producer.position() + WORDS_PER_WAKE;
            flush::wake_writer();
        }
        let one_entry = self.producer.position() + 1;
        self.producer.allow_up_to(self.wakes_writer_at, RESERVED_WORDS)
            || reserve == 0 && self.producer.allow_up_to(one_entry, 0)
            || self.wait_for_writer()
    }

    fn wait_for_writer(&mut self) -> bool {
        static STALL: LazyLock<RegionId> = LazyLock::new(|| {
            definitions::new_region("waiting for the trace writer", Paradigm::Tracer, Role::Artificial, None)
        });
        let (began, deadline) = (clock::now(), flush::deadline(flush::PATIENCE));
        flush::wake_writer();
        while !self.producer.allow_up_to(self.wakes_writer_at, RESERVED_WORDS) {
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
            self.push_words(began, 0, Event::Enter { region: *STALL, site: None }.record().words(), 0);
            self.push_words(clock::now(), 0, Event::Leave { region: *STALL }.record().words(), 0);
        }
        true
    }
}
