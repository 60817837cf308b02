//! The program's own regions: those that it names through the region API, and the functions that
//! `-finstrument-functions` reports. Also its markers and counters.
//!
//! The four `rankline_v1_*` symbols are what the bindings in `tracer/regions` look up. They never change.
#![allow(unsafe_code)]

pub mod event_cost;
mod markers;

use std::arch::naked_asm;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use rankline_trace_format::*;
use rustc_hash::FxHashMap;

use super::thread::{self, Thread};
use crate::binding::{Arguments, Binding, Definer, Interception, Outcome};
use crate::core::definitions::Region;
use crate::core::frames::{Frame, Opener};
use crate::core::messages::Message;
use crate::core::notices::SingleNotice;
use crate::core::origin::ORIGIN;
use crate::core::recent::Recent;
use crate::core::shared::Tally;
use crate::core::{clock, definitions, lock, messages, symbols};

/// A region is throttled once this many calls in a row have had a mean below [`TINY`].
const CALLS_PER_VERDICT: u32 = 100_000;
/// At this length, recording a call adds about 2% to it.
const TINY: Duration = Duration::from_micros(2);
/// A throttled region is recorded again once this many calls have had a longer mean.
const CALLS_PER_THROTTLED_VERDICT: u32 = 1000;
/// A call that takes this long is recorded even while its region is throttled.
const SLOW: Duration = Duration::from_micros(20);
/// Leaves room under the format's limit for OpenMP constructs and an MPI call.
const DEEPEST: usize = MAX_DEPTH - 24;
/// Limits keep memory bounded when a program puts a step number into its names.
const MAX_NAMES: usize = 8192;
const MAX_NAME_LEN: usize = 256;
const OTHER_REGIONS: &[u8] = b"(other regions)";

/// What one thread knows about a region.
struct Known {
    region: Region,
    /// A function's address, or 0.
    address: usize,
    /// A named region's name.
    name: &'static [u8],
    calls: u32,
    ticks: u64,
    is_throttled: bool,
    /// [`SLOW`], as of the last verdict.
    slow_ticks: u64,
    /// Counts the calls that have no events, from the first throttling on.
    tally: Option<&'static Tally>,
}

#[derive(Default)]
pub struct ThreadState {
    known: Vec<Known>,
    recent_functions: Recent<u32>,
    /// By the address of a name, which may hold another name by now.
    recent_names: Recent<u32>,
    functions: FxHashMap<usize, u32>,
    names: FxHashMap<&'static [u8], u32>,
    counters: FxHashMap<&'static [u8], CounterId>,
}

/// Names that all threads number alike.
struct Names<T>(LazyLock<Mutex<FxHashMap<&'static [u8], T>>>);

impl<T: Copy> Names<T> {
    const fn new() -> Self {
        Self(LazyLock::new(Mutex::default))
    }

    /// `None` once there are too many.
    fn intern(&self, name: &[u8], define: impl FnOnce() -> T) -> Option<(&'static [u8], T)> {
        let mut names = lock(&self.0);
        if !names.contains_key(name) && (names.len() < MAX_NAMES || name == OTHER_REGIONS) {
            names.insert(Box::leak(name.into()), define());
        }
        names.get_key_value(name).map(|(&name, &value)| (name, value))
    }
}

static FUNCTIONS: LazyLock<Mutex<FxHashMap<usize, Region>>> = LazyLock::new(Mutex::default);

/// Says whether any function in `code` was known.
pub fn forget(code: &Range<usize>) -> bool {
    lock(&FUNCTIONS).extract_if(|address, _| code.contains(address)).count() > 0
}

impl ThreadState {
    pub fn forget(&mut self, code: &Range<usize>) {
        self.functions.retain(|address, _| !code.contains(address));
        self.recent_functions = Recent::default();
    }

    fn add(&mut self, region: Region, address: usize, name: &'static [u8]) -> u32 {
        self.known.push(Known {
            region,
            address,
            name,
            calls: 0,
            ticks: 0,
            is_throttled: false,
            slow_ticks: 0,
            tally: None,
        });
        self.known.len() as u32 - 1
    }

    #[inline(always)]
    fn function(&mut self, address: usize) -> u32 {
        self.recent_functions.get(address).unwrap_or_else(|| self.look_up_function(address))
    }

    #[inline(never)]
    fn look_up_function(&mut self, address: usize) -> u32 {
        let index = self.functions.get(&address).copied().unwrap_or_else(|| self.learn_function(address));
        self.recent_functions.put(address, index)
    }

    #[cold]
    fn learn_function(&mut self, address: usize) -> u32 {
        let known = lock(&FUNCTIONS).get(&address).copied();
        let region = known.unwrap_or_else(|| {
            // Not under our lock, as naming takes the loader's.
            let name = symbols::function_name(address);
            let define = || Region::new(&name, Paradigm::Compiler, Role::Function, None);
            *lock(&FUNCTIONS).entry(address).or_insert_with(define)
        });
        let index = self.add(region, address, b"");
        self.functions.insert(address, index);
        index
    }

    #[inline(always)]
    fn named(&mut self, name: &[u8]) -> u32 {
        let recent =
            self.recent_names.get(name.as_ptr().addr()).filter(|&index| self.known[index as usize].name == name);
        recent.unwrap_or_else(|| self.look_up_name(name))
    }

    #[inline(never)]
    fn look_up_name(&mut self, name: &[u8]) -> u32 {
        let index = self.names.get(name).copied().unwrap_or_else(|| self.learn_name(name));
        self.recent_names.put(name.as_ptr().addr(), index)
    }

    #[cold]
    fn learn_name(&mut self, name: &[u8]) -> u32 {
        static REGIONS: Names<Region> = Names::new();
        static TOO_MANY: SingleNotice = SingleNotice::new(
            "the program named more than 8192 regions, and the rest appear as `(other regions)`; \
             put step numbers into markers or counters",
        );
        let define = || Region::new(&String::from_utf8_lossy(name), Paradigm::User, Role::Function, None);
        let Some((name, region)) = REGIONS.intern(name, define) else {
            TOO_MANY.give();
            return self.named(OTHER_REGIONS);
        };
        let index = self.add(region, 0, name);
        self.names.insert(name, index);
        index
    }

    fn counter(&mut self, name: &[u8]) -> Option<CounterId> {
        static COUNTERS: Names<CounterId> = Names::new();
        static TOO_MANY: SingleNotice =
            SingleNotice::new("the program named more than 8192 counters, and the rest were not recorded");
        if let Some(&id) = self.counters.get(name) {
            return Some(id);
        }
        let define = || {
            let id = definitions::next_counter();
            definitions::define(CounterDefinition {
                id,
                name: String::from_utf8_lossy(name).into(),
                ..Default::default()
            });
            id
        };
        let Some((name, id)) = COUNTERS.intern(name, define) else {
            TOO_MANY.give();
            return None;
        };
        self.counters.insert(name, id);
        Some(id)
    }
}

/// A named region, by its place in one thread's table.
#[derive(Clone, Copy)]
pub struct Named(u32);

impl Thread {
    #[inline]
    pub fn named(&mut self, name: &[u8]) -> Named {
        Named(self.regions.named(limited(name, MAX_NAME_LEN)))
    }

    pub fn region_of(&self, Named(index): Named) -> Region {
        self.regions.known[index as usize].region
    }

    pub fn enter_named(&mut self, Named(index): Named) {
        self.enter_own(index, 0);
    }

    pub fn leave_named(&mut self, named: Named) {
        let region = self.region_of(named);
        self.leave_own(|known| known.region == region, |_| named.0);
    }

    pub fn mark(&mut self, text: &[u8]) {
        if self.recorder.is_recording() {
            markers::record(&mut self.recorder, limited(text, markers::MAX_LEN));
        }
    }

    #[inline(always)]
    fn enter_own(&mut self, index: u32, stack: usize) {
        let is_recording = self.recorder.is_recording();
        self.enter_own_if(is_recording, index, stack);
    }

    #[inline(always)]
    fn enter_own_if(&mut self, is_recording: bool, index: u32, stack: usize) {
        let known = &self.regions.known[index as usize];
        let (region, is_wanted) = (known.region.id, is_recording && !known.region.is_excluded);
        if self.recorder.frames.len() >= DEEPEST {
            return self.enter_too_deep(region, is_wanted);
        }
        let is_recorded = is_wanted && !known.is_throttled;
        let entered = if is_wanted { clock::now() } else { Ticks(0) };
        self.recorder.frames.push(Frame { region, is_recorded, entered, opener: Opener::OwnCode(index), stack });
        if is_recorded {
            self.recorder.record(entered, Event::Enter { region, site: None });
        }
    }

    #[cold]
    fn enter_too_deep(&mut self, region: RegionId, is_wanted: bool) {
        self.recorder.excess_depth += 1;
        if is_wanted {
            self.recorder.record(clock::now(), Event::UnrecordedCalls { region, calls: 1, reason: Omission::TooDeep });
        }
    }

    /// Nearly always the region is the innermost, which `is_it` sees without the look-up that `index` does.
    #[inline(always)]
    fn leave_own(&mut self, is_it: impl FnOnce(&Known) -> bool, index: impl FnOnce(&mut ThreadState) -> u32) {
        match self.recorder.frames.last() {
            _ if self.recorder.excess_depth > 0 => self.recorder.excess_depth -= 1,
            Some(&Frame { opener: Opener::OwnCode(top), .. }) if is_it(&self.regions.known[top as usize]) => {
                self.leave_innermost(top);
            }
            _ => {
                let index = index(&mut self.regions);
                self.leave_out_of_order(index);
            }
        }
    }

    #[inline(always)]
    fn leave_innermost(&mut self, index: u32) {
        let Some(Frame { region, is_recorded, entered: entered @ Ticks(1..), .. }) = self.recorder.frames.pop() else {
            return;
        };
        let (tick, known) = (clock::now(), &mut self.regions.known[index as usize]);
        let ticks = tick.0.saturating_sub(entered.0);
        if is_recorded {
            self.recorder.record(tick, Event::Leave { region });
        } else if ticks >= known.slow_ticks {
            return self.record_slow_call(index, entered, tick);
        } else {
            known.tally.inspect(|tally| tally.count(region));
        }
        known.calls += 1;
        known.ticks += ticks;
        if known.calls >= if known.is_throttled { CALLS_PER_THROTTLED_VERDICT } else { CALLS_PER_VERDICT } {
            known.judge(self.recorder.id);
        }
    }

    /// For a throttled region. The calls that this one made have been recorded before it, so if there were any, the
    /// throttle is lifted.
    #[cold]
    fn record_slow_call(&mut self, index: u32, entered: Ticks, left: Ticks) {
        let known = &mut self.regions.known[index as usize];
        if self.recorder.last_entered > entered {
            (known.is_throttled, known.calls, known.ticks) = (false, 0, 0);
        }
        let region = known.region.id;
        if self.recorder.is_recording() {
            self.recorder.record_in_retrospect(entered, Event::Enter { region, site: None });
            self.recorder.record(left, Event::Leave { region });
        }
    }

    #[cold]
    fn leave_out_of_order(&mut self, index: u32) {
        let region = self.regions.known[index as usize].region;
        if let Some(position) = self.recorder.frames.iter().rposition(|frame| frame.opener == Opener::OwnCode(index)) {
            self.recorder.leave_frames_above(position + 1, clock::now());
            self.leave_innermost(index);
        } else if self.recorder.is_recording() && !region.is_excluded {
            self.recorder.record(clock::now(), Event::NestingRepaired { region: region.id });
        }
    }
}

impl Known {
    #[cold]
    fn judge(&mut self, thread: ThreadId) {
        static THROTTLED: SingleNotice = SingleNotice::new(
            "some tiny, very frequent functions were throttled: their calls are all counted, but the time of the later \
             short ones counts as their callers'; record with --no-throttle to keep every call",
        );
        let is_tiny = self.ticks < clock::ticks_in(TINY * self.calls);
        (self.calls, self.ticks, self.slow_ticks) = (0, 0, clock::ticks_in(SLOW));
        self.is_throttled = is_tiny && !ORIGIN.settings.no_throttle;
        if self.is_throttled && self.tally.is_none() {
            let tally = &*Box::leak(Box::default());
            messages::tell_writer(Message::Throttled { thread, tally });
            self.tally = Some(tally);
            THROTTLED.give();
        }
    }
}

/// # Safety
/// `text` must be null or point to `len` bytes.
#[inline(always)]
unsafe fn bytes<'a>(text: *const u8, len: usize, limit: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    limited(if text.is_null() { b"" } else { unsafe { std::slice::from_raw_parts(text, len.min(limit)) } }, limit)
}

#[inline(always)]
fn limited(text: &[u8], limit: usize) -> &[u8] {
    if text.is_empty() { b"(unnamed)" } else { &text[..text.len().min(limit)] }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rankline_v1_begin(name: *const u8, len: usize) {
    // SAFETY: the bindings pass a string and its length.
    let name = unsafe { bytes(name, len, MAX_NAME_LEN) };
    thread::with(|thread| {
        let index = thread.regions.named(name);
        thread.enter_own(index, 0);
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rankline_v1_end(name: *const u8, len: usize) {
    // SAFETY: the bindings pass a string and its length.
    let name = unsafe { bytes(name, len, MAX_NAME_LEN) };
    thread::with(|thread| thread.leave_own(|known| known.name == name, |state| state.named(name)));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rankline_v1_marker(text: *const u8, len: usize) {
    // SAFETY: the bindings pass a string and its length.
    let text = unsafe { bytes(text, len, markers::MAX_LEN) };
    thread::with(|thread| thread.mark(text));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rankline_v1_counter(name: *const u8, len: usize, value: f64) {
    // SAFETY: the bindings pass a string and its length.
    let name = unsafe { bytes(name, len, MAX_NAME_LEN) };
    thread::with(|thread| {
        if thread.recorder.is_recording()
            && let Some(counter) = thread.regions.counter(name)
        {
            thread.recorder.record(clock::now(), Event::CounterValue { counter, bits: value.to_bits() });
        }
    });
}

extern "C" fn enter_function(function: usize, stack: usize) {
    thread::with(|thread| {
        let index = thread.regions.function(function);
        thread.enter_own(index, stack);
    });
}

/// Passes on its caller's stack pointer in place of the call site.
#[unsafe(naked)]
extern "C" fn enter_hook() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(".cfi_startproc", "lea rsi, [rsp + 8]", "jmp {}", ".cfi_endproc", sym enter_function);
    #[cfg(target_arch = "aarch64")]
    naked_asm!(".cfi_startproc", "mov x1, sp", "b {}", ".cfi_endproc", sym enter_function);
}

extern "C" fn leave_function(function: usize) {
    thread::with(|thread| thread.leave_own(|known| known.address == function, |state| state.function(function)));
}

/// The hooks of `-finstrument-functions` do nothing in the C library. Another profiler's are still called.
pub fn intercept(definer: &mut Definer) {
    const ENTER: &CStr = c"__cyg_profile_func_enter";
    const EXIT: &CStr = c"__cyg_profile_func_exit";
    extern "C-unwind" fn share_entry(call: Arguments, binding: &'static Binding) -> Outcome {
        enter_function(call.word(0), call.caller_stack());
        binding.pass_on()
    }
    extern "C-unwind" fn share_exit(call: Arguments, binding: &'static Binding) -> Outcome {
        leave_function(call.word(0));
        binding.pass_on()
    }
    if definer.is_c_library() {
        definer.replace_empty(ENTER, enter_hook as *const () as usize);
        definer.replace_empty(EXIT, leave_function as *const () as usize);
    } else {
        definer.intercept(&(), &[Interception::new(ENTER, share_entry), Interception::new(EXIT, share_exit)]);
    }
}
