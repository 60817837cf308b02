//! Wakes the writer and waits for it. Everything here may be called from a signal handler.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use rankline_trace_format::EndingKind;

use super::futex::{sleep_until_served, sleep_while, wake_all};
use super::{clock, late_records, recording, system};

static DOORBELL: AtomicU32 = AtomicU32::new(0);
static HAS_WORKED: AtomicU32 = AtomicU32::new(0);
static ENDING: AtomicU64 = AtomicU64::new(0);
static REQUESTED: AtomicU32 = AtomicU32::new(0);
static SERVED: AtomicU32 = AtomicU32::new(0);
/// When somebody began to wait for the writer's present round, in monotonic nanoseconds, or 0.
static AWAITED_SINCE: AtomicU64 = AtomicU64::new(0);
const WRITER_GONE: u32 = u32::MAX;
/// The kernel's numbers have 22 bits at most.
const THREAD_ID_MASK: u64 = (1 << 22) - 1;

/// How often the writer saves what it has. Under a second, which is the most that the loss of a host may cost.
pub const INTERVAL: Duration = Duration::from_millis(800);
/// A stuck file system must not keep a job from ending, and launchers follow a signal with SIGKILL.
const SIGNAL_PATIENCE: Duration = Duration::from_secs(5);
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn wake_writer() {
    DOORBELL.fetch_add(1, SeqCst);
    wake_all(&DOORBELL);
}

/// When to stop waiting for the writer. All waits for one that is stuck take [`PATIENCE`] together.
pub fn deadline(patience: Duration) -> Duration {
    let now = clock::monotonic();
    let earlier = AWAITED_SINCE.compare_exchange(0, now.as_nanos() as u64, SeqCst, SeqCst).err();
    (now + patience).min(earlier.map_or(now, Duration::from_nanos) + PATIENCE)
}

/// Gives a new writer a moment to open the shard and start the keeper, so that even the first events are safe.
pub fn await_first_round() {
    const MOMENT: Duration = Duration::from_millis(100);
    wake_writer();
    sleep_while(&HAS_WORKED, 0, MOMENT);
}

pub fn mark_round_done() {
    if HAS_WORKED.swap(1, SeqCst) == 0 {
        wake_all(&HAS_WORKED);
    }
}

/// Has everything recorded so far written, followed by an ending. Recording goes on, in case the process does.
pub fn write_ending(kind: EndingKind, code: u32) {
    request(kind, code, false);
}

/// The same when the process is sure to end. The writer stops, so that other threads add nothing after the ending.
pub fn write_last_ending(kind: EndingKind, code: u32) {
    request(kind, code, true);
}

/// The same when the launcher is about to kill all ranks. It waits until each has had its turn to save, as Slurm
/// kills their keepers with them.
pub fn write_ending_of_job(kind: EndingKind, code: u32) {
    static HAS_WAITED: AtomicBool = AtomicBool::new(false);
    write_last_ending(kind, code);
    if recording::has_writer() && !HAS_WAITED.swap(true, SeqCst) {
        system::keeping_errno(|| system::uncancelled(|| std::thread::sleep(INTERVAL + INTERVAL / 4)));
    }
}

fn request(kind: EndingKind, code: u32, is_last: bool) {
    if !recording::has_writer() {
        return;
    }
    system::keeping_errno(|| {
        late_records::collect(is_last, kind == EndingKind::Exited);
        let thread_id = system::thread_id() as u64 & THREAD_ID_MASK;
        let ending = u64::from(is_last) << 63 | thread_id << 40 | (kind as u64) << 32 | u64::from(code);
        let _ = ENDING.fetch_update(SeqCst, SeqCst, |earlier| (earlier >> 63 == 0).then_some(ending));
        let deadline = deadline(if kind == EndingKind::Signalled { SIGNAL_PATIENCE } else { PATIENCE });
        let ticket = REQUESTED.fetch_add(1, SeqCst) + 1;
        wake_writer();
        sleep_until_served(&SERVED, ticket, deadline);
    });
}

/// The writer's side of the doorbell: read it before looking for work, and sleep on it afterwards.
#[derive(Default)]
pub struct Doorbell(u32);

impl Doorbell {
    pub fn read() -> Self {
        Self(DOORBELL.load(SeqCst))
    }

    pub fn sleep(self, limit: Duration) {
        AWAITED_SINCE.store(0, SeqCst);
        sleep_while(&DOORBELL, self.0, limit);
    }
}

pub struct Request {
    ticket: u32,
    pub kind: EndingKind,
    pub code: u32,
    pub is_last: bool,
    /// The kernel's number for the thread that asks.
    pub thread_id: libc::pid_t,
}

impl Request {
    pub fn pending() -> Option<Self> {
        let ticket = REQUESTED.load(SeqCst);
        let ending = ENDING.load(SeqCst);
        let kind = EndingKind::from_number(ending >> 32 & 0xff);
        (ticket > SERVED.load(SeqCst)).then_some(Self {
            ticket,
            kind,
            code: ending as u32,
            is_last: ending >> 63 != 0,
            thread_id: (ending >> 40 & THREAD_ID_MASK) as libc::pid_t,
        })
    }

    pub fn mark_served(self) {
        SERVED.store(self.ticket, SeqCst);
        wake_all(&SERVED);
    }
}

/// Lets go of all who wait, now and later.
pub fn mark_writer_gone() {
    mark_round_done();
    SERVED.store(WRITER_GONE, SeqCst);
    wake_all(&SERVED);
}
