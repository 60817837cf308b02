//! Reads the counters of `--counters` at the edges of regions. A thread's counters form one group, so one system call
//! reads them all.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::Read;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankline_setup::counters::{self, MOST_COUNTERS};
use rankline_trace_format::counter_names::TASK_CLOCK;
use rankline_trace_format::{CounterDefinition, CounterId, CounterType, Event, PropertyDefinition, Ticks};

use super::notices::SingleNotice;
use super::origin::ORIGIN;
use super::recorder::Recorder;
use super::{definitions, system, warnings};

/// `_IOR('$', 7, __u64 *)`
const PERF_EVENT_IOC_ID: u32 = 0x8008_2407;

/// The counters that the first thread could open. The writer, which must wait for nothing, looks here.
static AVAILABLE: OnceLock<Vec<(&str, CounterId)>> = OnceLock::new();

static DESCRIPTORS: AtomicU64 = AtomicU64::new(0);

pub fn ids() -> impl Iterator<Item = CounterId> {
    AVAILABLE.get().into_iter().flatten().map(|&(_, id)| id)
}

fn choose() -> Vec<(&'static str, CounterId)> {
    let (mut group, mut available, mut missing) = (Vec::new(), Vec::new(), Vec::<(String, Vec<&str>)>::new());
    for name in &ORIGIN.settings.counters {
        let room = if group.len() < MOST_COUNTERS { Ok(()) } else { Err(format!("{MOST_COUNTERS} is the most")) };
        match room.and_then(|()| counters::open(name, group.first_mut())) {
            Ok(counter) => {
                group.push(counter);
                let (id, unit) = (definitions::next_counter(), if name == TASK_CLOCK { "ns" } else { "" }.into());
                let value_type = CounterType::Unsigned;
                definitions::define(CounterDefinition { id, name: name.clone(), unit, value_type, accumulated: true });
                available.push((name.as_str(), id));
            }
            Err(cause) => match missing.iter_mut().find(|(known, _)| *known == cause) {
                Some((_, names)) => names.push(name),
                None => missing.push((cause, vec![name])),
            },
        }
    }
    if !missing.is_empty() {
        let causes: Vec<_> = missing.iter().map(|(cause, names)| format!("{} ({cause})", names.join(", "))).collect();
        let value = causes.join("; ");
        warnings::warn_for_all_ranks(format_args!(
            "the run goes on without these counters: {value}. `rankline doctor` lists those that work"
        ));
        definitions::define(PropertyDefinition { name: "missing_counters".into(), value });
    }
    available
}

/// Warns of missing counters as the recording starts.
pub fn start() {
    AVAILABLE.get_or_init(choose);
}

struct Member {
    /// Closed only while it is still ours: a program may close every descriptor and open files of its own.
    file: ManuallyDrop<File>,
    id: u64,
}

impl Member {
    fn is_ours(&self) -> bool {
        let mut id = 0u64;
        // SAFETY: the request writes one word, and means nothing to any other kind of file.
        unsafe { libc::ioctl(self.file.as_raw_fd(), PERF_EVENT_IOC_ID as _, &mut id) == 0 && id == self.id }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        DESCRIPTORS.fetch_sub(1, Relaxed);
        if self.is_ours() {
            // SAFETY: it is not used again.
            system::uncancelled(|| unsafe { ManuallyDrop::drop(&mut self.file) });
        }
    }
}

/// Each counter of each thread takes a descriptor, and the program must not run out of them.
fn reserve_descriptors(count: u64) -> Result<(), String> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid to write.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    let reserve = |held| Some(held + count).filter(|&held| held <= limit.rlim_cur / 4);
    let reserved = DESCRIPTORS.fetch_update(Relaxed, Relaxed, reserve).map(drop);
    reserved.map_err(|_| "they may take a quarter of `ulimit -n`; raise it or ask for fewer".into())
}

fn open_group() -> Result<Vec<Member>, String> {
    let (mut group, count) = (Vec::new(), ids().count() as u64);
    reserve_descriptors(count)?;
    let mut start = || {
        for (name, _) in AVAILABLE.get().into_iter().flatten() {
            let counter = counters::open(name, group.first_mut())?;
            group.push(counter);
        }
        group.first_mut().map_or(Ok(()), |leader| leader.enable().map_err(|error| error.to_string()))
    };
    start().inspect_err(|_| _ = DESCRIPTORS.fetch_sub(count, Relaxed))?;
    let members = group.into_iter().map(|counter| {
        let id = counter.id();
        // SAFETY: the counter gives its descriptor up.
        Member { file: system::out_of_the_way(unsafe { File::from_raw_fd(counter.into_raw_fd()) }), id }
    });
    Ok(members.collect())
}

#[derive(Default)]
pub struct ThreadState {
    pub is_on: bool,
    /// Empty until the thread's first region.
    group: Vec<Member>,
    read_at: Ticks,
    totals: [u64; MOST_COUNTERS],
    /// What earlier threads of this row counted, so that its totals never fall.
    inherited: [u64; MOST_COUNTERS],
}

impl ThreadState {
    pub fn begin_thread(&mut self) {
        self.is_on = ids().next().is_some();
    }

    pub fn end_thread(&mut self) {
        self.group.clear();
        self.inherited = self.totals;
    }

    /// The totals at `tick`, which is now or the last reading's. None once the counters have failed.
    pub fn read(&mut self, tick: Ticks) -> Option<[u64; MOST_COUNTERS]> {
        if std::mem::replace(&mut self.read_at, tick) != tick
            && let Err(cause) = system::uncancelled(|| self.update())
        {
            self.is_on = false;
            self.end_thread();
            static FAILED: SingleNotice = SingleNotice::new("some threads went on without counters");
            FAILED.give_with(cause);
        }
        self.is_on.then_some(self.totals)
    }

    fn update(&mut self) -> Result<(), String> {
        if self.group.is_empty() {
            self.group = open_group()?;
        }
        let (mut words, len) = ([[0; 8]; 1 + 2 * MOST_COUNTERS], 8 * (1 + 2 * self.group.len()));
        let leader = &mut self.group[0];
        if !leader.is_ours() {
            return Err("the program has closed their descriptors".into());
        }
        if leader.file.read(words.as_flattened_mut()).ok() != Some(len) {
            return Err("the processor cannot keep them all running; ask for fewer".into());
        }
        self.totals = std::array::from_fn(|index| self.inherited[index] + u64::from_ne_bytes(words[1 + 2 * index]));
        Ok(())
    }
}

impl Recorder {
    /// Records the counters for the `Enter` or `Leave` that follows.
    pub fn record_counters(&mut self, tick: Ticks) {
        self.end_polls();
        self.counters.read(tick).inspect(|&totals| self.record_totals(tick, totals));
    }

    pub fn record_totals(&mut self, tick: Ticks, totals: [u64; MOST_COUNTERS]) {
        ids().zip(totals).for_each(|(counter, bits)| self.record(tick, Event::CounterValue { counter, bits }));
    }
}
