//! The host's calls of CUDA, as CUPTI reports their entry and their exit.

use std::arch::naked_asm;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use rankline_trace_format::{Event, Ticks};
use rustc_hash::FxHashMap;

use super::cupti::{Cupti, SUCCESS};
use super::functions::{self, Arguments, Function};
use super::launches::{self, Launch};
use crate::adapters::thread::{self, Thread};
use crate::core::frames::{Frame, Opener};
use crate::core::paths::CallFrame;
use crate::core::{clock, lock, recording};

/// The result of a poll, in the driver and in the runtime.
const NOT_READY: i32 = 600;
/// Nothing tells when an event is destroyed.
const MOST_EVENTS: usize = 1 << 16;

/// `CUpti_CallbackData`.
#[repr(C)]
struct CallbackData {
    is_exit: u32,
    function_name: usize,
    arguments: *const usize,
    result: *const i32,
    symbol_name: usize,
    context: usize,
    context_id: u32,
    tool_data: usize,
    correlation: u32,
}

#[derive(Default)]
pub struct ThreadState {
    /// The outermost call, and when it was entered. A call of the runtime makes those of the driver.
    open: Option<(&'static Function, Ticks)>,
}

/// For each event, its stream and when it was put there.
static EVENTS: LazyLock<Mutex<FxHashMap<usize, (u32, Ticks)>>> = LazyLock::new(Mutex::default);

static HAS_FAILED: AtomicBool = AtomicBool::new(false);
static HAS_LAUNCHED: AtomicBool = AtomicBool::new(false);
static IS_CLOSING: AtomicBool = AtomicBool::new(false);
static OPEN_CALLS: AtomicU32 = AtomicU32::new(0);

pub fn has_cupti_failed() -> bool {
    HAS_FAILED.load(SeqCst)
}

/// Whether a launch has succeeded, so that there must be a record.
pub fn has_launched() -> bool {
    HAS_LAUNCHED.load(Relaxed)
}

/// Follows no further call, and waits a while for those of other threads, whose end would otherwise not be told.
pub fn await_open_calls() {
    IS_CLOSING.store(true, SeqCst);
    let deadline = clock::monotonic() + Duration::from_secs(5);
    while OPEN_CALLS.load(SeqCst) > 0 && clock::monotonic() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Passes on where its frame pointer and return address lie, in place of the tool's own word.
#[unsafe(naked)]
pub extern "C" fn callback() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        "mov rdi, rsp",
        "call {}",
        "pop rbp",
        ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
        sym on_call,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x0, sp",
        "bl {}",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        sym on_call,
    );
}

extern "C" fn on_call(saved: *const usize, domain: u32, id: u32, data: *const CallbackData) {
    if (domain, id) == functions::FATAL_ERROR {
        return HAS_FAILED.store(true, SeqCst);
    }
    let Some((cupti, function)) = functions::find(domain, id) else { return };
    // SAFETY: that is what a call's callback gets.
    let data = unsafe { &*data };
    if function.resets && data.is_exit == 0 {
        // SAFETY: NVIDIA's own sample flushes here.
        unsafe { (cupti.flush)(0) };
    }
    // SAFETY: `callback` keeps the two words right below its caller's frame.
    let frame = unsafe { CallFrame::new(saved, saved.addr() + 2 * size_of::<usize>()) };
    let call = Call { cupti, function, data, frame };
    thread::with(|thread| if data.is_exit == 0 { call.enter(thread) } else { call.leave(thread) });
}

struct Call<'a> {
    cupti: &'a Cupti,
    function: &'static Function,
    data: &'a CallbackData,
    frame: CallFrame,
}

impl Call<'_> {
    fn enter(&self, thread: &mut Thread) {
        if IS_CLOSING.load(SeqCst) {
            return;
        }
        let (function, recorder) = (self.function, &mut thread.recorder);
        let is_recording = recorder.is_recording();
        // What MPI does with a device is part of its call.
        let is_outermost = thread.gpu.open.is_none() && !thread.mpi.is_in_call();
        let is_shown =
            is_outermost && is_recording && function.arguments != Arguments::RecordedEvent && function.poll.is_none();
        let site = if is_shown { recorder.sites.of_call(self.frame) } else { None };
        let now = clock::now();
        if is_shown {
            let region = function.region();
            recorder.frames.push(Frame {
                region,
                is_recorded: true,
                entered: now,
                opener: Opener::DeviceCall,
                stack: 0,
            });
            recorder.record(now, Event::Enter { region, site });
        }
        if is_outermost {
            thread.gpu.open = Some((function, now));
            OPEN_CALLS.fetch_add(1, SeqCst);
        }
        if function.may_launch {
            let entered = thread.gpu.open.map_or(now, |(_, entered)| entered);
            let launch =
                Launch { thread: is_recording.then_some(recorder.id), entered, is_single: !function.launches_many };
            launches::all().add(self.data.correlation, launch);
        }
    }

    fn leave(&self, thread: &mut Thread) {
        let (function, recorder) = (self.function, &mut thread.recorder);
        let Some((_, entered)) = thread.gpu.open.take_if(|(open, _)| std::ptr::eq(*open, function)) else { return };
        let left = clock::now();
        OPEN_CALLS.fetch_sub(1, SeqCst);
        if !function.launches_many && recorder.is_stream_on() && !has_launched() && self.result() == 0 {
            HAS_LAUNCHED.store(true, Relaxed);
        }
        if let Some(number) = function.poll {
            if self.result() == NOT_READY && recorder.is_recording() {
                recorder.poll_failed(number, function.region(), self.frame, entered, left);
            }
            return;
        }
        let awaited = self.follow_arguments(entered);
        let Some(position) = recorder.frames.iter().rposition(|frame| frame.opener == Opener::DeviceCall) else {
            // The recording has begun during the call.
            if function.arguments != Arguments::RecordedEvent && recorder.is_recording() {
                let (region, site) = (function.region(), recorder.sites.of_call(self.frame));
                recorder.record_in_retrospect(
                    recording::last_pause_or_resumption().max(entered),
                    Event::Enter { region, site },
                );
                recorder.record(left, Event::Leave { region });
            }
            return;
        };
        if position + 1 < recorder.frames.len() {
            recorder.leave_frames_above(position + 1, left);
        }
        recorder.frames.pop();
        if let Some((stream, since)) = awaited {
            recorder.record(left, Event::Awaited { stream: stream.into(), ago: left.0.saturating_sub(since.0) });
        }
        recorder.record(left, Event::Leave { region: function.region() });
    }

    /// Only at the exit of a call that returns a status.
    fn result(&self) -> i32 {
        // SAFETY: CUPTI points to the result.
        unsafe { self.data.result.as_ref() }.copied().unwrap_or(-1)
    }

    /// The stream that the call waited for, and until when that had been given the work.
    fn follow_arguments(&self, entered: Ticks) -> Option<(u32, Ticks)> {
        // CUPTI must not be asked about a handle that the call has refused.
        if self.function.arguments == Arguments::Nothing || self.data.arguments.is_null() || self.result() != 0 {
            return None;
        }
        // SAFETY: the function has these arguments, and the stream has just been used.
        let (argument, stream_at) = unsafe {
            let argument = |position| self.data.arguments.add(position).read();
            (argument, move |position| {
                let (is_per_thread, mut id) = (self.function.is_per_thread.into(), 0);
                // Only the handles of the default streams need a context, and another stream may not be this one's.
                let context = if argument(position) <= 2 { self.data.context } else { 0 };
                ((self.cupti.stream_id)(context, argument(position), is_per_thread, &mut id) == SUCCESS).then_some(id)
            })
        };
        match self.function.arguments {
            Arguments::AwaitedStream => Some((stream_at(0)?, entered)),
            Arguments::AwaitedEvent => lock(&EVENTS).get(&argument(0)).copied(),
            _ => {
                let (stream, mut events) = (stream_at(1), lock(&EVENTS));
                events.remove(&argument(0));
                if events.len() == MOST_EVENTS {
                    events.clear();
                }
                events.insert(argument(0), (stream?, entered));
                None
            }
        }
    }
}
