//! Gives a thread its state and its row in the trace, and takes them back when it ends.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::io;
use std::panic::catch_unwind;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex, OnceLock};

use libc::pid_t;
use rankline_trace_format::{ThreadId, ThreadKind};

use super::{Thread, with};
use crate::adapters::regions::event_cost;
use crate::adapters::sampling::Sampler;
use crate::core::current::BUSY;
use crate::core::messages::{Message, NewRow};
use crate::core::recorder::Recorder;
use crate::core::shared::RowMemory;
use crate::core::signal_stack::SignalStack;
use crate::core::{clock, current, lasting, lock, messages, notices, start_up, system};

/// Libraries start helpers early, which must leave the low numbers to OpenMP's threads.
const FIRST_BYSTANDER: u32 = 1000;

#[derive(Clone, Copy)]
pub enum Newcomer {
    /// It has made a recorded call.
    Caller,
    /// With the number that `omp_get_thread_num` gives.
    Worker(u32),
    /// It is sampled, and may never make a call.
    Bystander,
}

/// A thread that ends leaves its state and its row to the next, so memory follows the threads alive at once.
struct Pool {
    vacant: Vec<&'static mut Thread>,
    /// Sampled already, for threads that have not come for them.
    reserved: Vec<(pid_t, &'static mut Thread)>,
    ids: BTreeSet<u32>,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { vacant: Vec::new(), reserved: Vec::new(), ids: BTreeSet::new() });

/// Its destructor runs after those of C++ `thread_local` objects, which may still record.
static EXIT_KEY: LazyLock<libc::pthread_key_t> = LazyLock::new(|| {
    let mut key = libc::pthread_key_t::MAX;
    // SAFETY: `key` is valid to write. If no key is left it stays invalid, and setting it fails harmlessly.
    unsafe { libc::pthread_key_create(&mut key, Some(vacate)) };
    key
});

static START: OnceLock<fn() -> bool> = OnceLock::new();

/// `start` is called before each thread's first event, and says whether the process records.
pub fn on_first_event(start: fn() -> bool) {
    START.get_or_init(|| start);
}

/// Starts to sample the calling thread.
pub fn adopt_bystander() {
    if current::cell().get().is_null() {
        current::cell().set(BUSY);
        current::cell().set(adopt(Newcomer::Bystander).map_or(BUSY, <*mut Thread>::cast));
    }
}

/// Starts to sample a thread that was there before the recording.
pub fn sample_from_afar(thread_id: pid_t) {
    if let Some(thread) = row_for(thread_id, Newcomer::Bystander) {
        // SAFETY: the row is new or vacant.
        thread.sampler.inspect(|sampler| unsafe { sampler.start(thread_id) });
        lock(&POOL).reserved.push((thread_id, thread));
    }
}

#[cold]
#[inline(never)]
pub fn adopt(newcomer: Newcomer) -> Option<*mut Thread> {
    let Some(start) = START.get() else {
        // A constructor has named a region before the tracer was ready. The thread's next event tries again.
        current::cell().set(std::ptr::null_mut());
        return None;
    };
    let adopt = || {
        let thread_id = system::thread_id();
        let thread = start().then(|| row_for(thread_id, newcomer))??;
        thread.errno = system::errno_location();
        thread.signal_stack.install();
        thread.recorder.begin_thread();
        // SAFETY: the row is new, vacant, or reserved under this thread's number.
        thread.sampler.inspect(|sampler| unsafe { sampler.start_here(thread_id) });
        let thread = std::ptr::from_mut(thread);
        // SAFETY: the value only makes the destructor run.
        unsafe { libc::pthread_setspecific(*EXIT_KEY, thread.cast()) };
        Some(thread)
    };
    let adopt_with_past = || {
        let thread = start_up::as_overhead(adopt)?;
        // SAFETY: nothing else has it yet.
        let own = unsafe { &mut *thread };
        if own.recorder.id == ThreadId::MAIN {
            own.record_early_file_calls();
        }
        Some(thread)
    };
    system::keeping_errno(|| system::uncancelled(|| catch_unwind(adopt_with_past).ok().flatten()))
}

fn row_for(thread_id: pid_t, newcomer: Newcomer) -> Option<&'static mut Thread> {
    let thread = reused_or_new(thread_id, newcomer);
    let thread = thread.map_err(|error| notices::fail(format_args!("no memory for a buffer: {error}"))).ok()?;
    thread.recorder.shared.thread_id.store(thread_id, Relaxed);
    Some(thread)
}

fn reused_or_new(thread_id: pid_t, newcomer: Newcomer) -> io::Result<&'static mut Thread> {
    let is_main = thread_id as u32 == std::process::id();
    let (kind, wanted, first_id) = match newcomer {
        Newcomer::Caller => (ThreadKind::Application, None, 1),
        Newcomer::Worker(number) => (ThreadKind::OpenMpWorker, Some(number), 1),
        Newcomer::Bystander => (ThreadKind::Application, None, FIRST_BYSTANDER),
    };
    let mut pool = lock(&POOL);
    if let Some(position) = pool.reserved.iter().position(|(owner, _)| *owner == thread_id) {
        return Ok(pool.reserved.remove(position).1);
    }
    if !is_main && let Some(position) = pool.vacant.iter().rposition(|thread| thread.kind == kind) {
        return Ok(pool.vacant.remove(position));
    }
    let mut candidates = wanted.into_iter().chain(first_id..u32::MAX);
    let id = ThreadId(if is_main { 0 } else { candidates.find(|&id| id > 0 && pool.ids.insert(id)).unwrap_or(0) });
    drop(pool);
    let memory = lasting::allocate::<RowMemory>()?;
    (memory.id, memory.kind) = (id, kind);
    // SAFETY: the memory is new.
    let (producer, mut consumer) = unsafe { memory.ring() };
    let (shared, sampler) = (&memory.shared, Sampler::new(producer.gauge(), &memory.shared)?);
    let samples = sampler.map(|sampler| &sampler.queue);
    let thread = Box::leak(Box::new(Thread {
        recorder: Recorder::new(id, producer, shared),
        kind,
        known_unloads: 0,
        errno: system::errno_location(),
        signal_stack: SignalStack::new()?,
        sampler,
        regions: Default::default(),
        annotations: Default::default(),
        gpu: Default::default(),
        mpi: Default::default(),
        openmp: Default::default(),
    }));
    static IS_MEASURED: AtomicBool = AtomicBool::new(false);
    if !IS_MEASURED.swap(true, Relaxed) {
        event_cost::measure(thread, &mut consumer);
    }
    messages::tell_writer(Message::Thread(NewRow { id, kind, consumer, shared, samples }));
    Ok(thread)
}

extern "C" fn vacate(thread: *mut c_void) {
    let is_reusable = with(|thread| {
        // SAFETY: this is the thread that it samples.
        thread.sampler.inspect(|sampler| unsafe { sampler.stop() });
        thread.recorder.end_polls();
        thread.leave_finished_team(clock::now());
        if thread.has_events() {
            thread.recorder.record_elapsed(clock::now());
        }
        thread.recorder.leave_frames_above(0, clock::now());
        thread.recorder.counters.end_thread();
        thread.recorder.shared.thread_id.store(0, Relaxed);
        thread.signal_stack.uninstall();
        thread.openmp.forget_teams();
        (thread.mpi, thread.annotations, thread.gpu) = Default::default();
        thread.recorder.id != ThreadId::MAIN
    });
    current::cell().set(BUSY);
    if is_reusable == Some(true) {
        // SAFETY: this thread has just given up the only other pointer.
        lock(&POOL).vacant.push(unsafe { &mut *thread.cast() });
    }
}
