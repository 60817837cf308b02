//! Lends CUPTI its buffers, and reads those that come back. Both happen on threads that are not ours.

use std::sync::{LazyLock, Mutex};

use rankline_trace_format::{CopyDirection, Paradigm, RegionId, Role};
use rustc_hash::FxHashMap;

use super::cupti::{Cupti, SUCCESS};
use super::records::{self, Record, Task};
use crate::core::{clock, current, definitions, lock, recording, system};

/// From about 18 kernels to 300. A buffer comes back only when all its work is done, which on a busy device means when it
/// is full. So the size follows the rate, and a killed job loses little.
const LEAST_BYTES: usize = 4 << 10;
const MOST_BYTES: usize = 64 << 10;
const FILLING_NS: u64 = 100_000_000;
/// A compiler that makes kernels at run time may never stop naming new ones.
const MOST_NAME_BYTES: usize = 32 << 20;

/// A kernel or a copy. Its times are on CUPTI's clock, and then on the monotonic one.
#[derive(Clone, Copy)]
pub struct Work {
    pub region: RegionId,
    pub copied: Option<(CopyDirection, u64)>,
    pub device: u32,
    pub stream: u32,
    pub correlation: u32,
    pub start_ns: u64,
    /// Absent for one that was still running at the end.
    pub end_ns: Option<u64>,
}

/// What has come since the last look.
#[derive(Default)]
pub struct Arrivals {
    pub work: Vec<Work>,
    /// Records of work that had not begun, or of which CUPTI has no times.
    pub untimed: u64,
    /// No record that is still to come can begin before this, as CUPTI makes one when its work is launched.
    pub complete_until_ns: u64,
}

#[derive(Default)]
struct State {
    /// Each with the time at which it was lent.
    lent: Vec<(Vec<u64>, u64)>,
    spare: Vec<Vec<u64>>,
    /// The size of the last that was lent, and when that was.
    last: (usize, u64),
    arrivals: Arrivals,
    regions: FxHashMap<Box<[u8]>, RegionId>,
    name_bytes: usize,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);

fn with_state<T>(work: impl FnOnce(&mut State) -> T) -> Option<T> {
    // A forked child may find the lock held for ever.
    let work = std::panic::AssertUnwindSafe(|| recording::has_writer().then(|| work(&mut lock(&STATE))));
    system::keeping_errno(|| current::unrecorded(|| std::panic::catch_unwind(work).ok()?))
}

pub extern "C" fn lend(buffer: &mut *mut u64, size: &mut usize, most_records: &mut usize) {
    let lent = with_state(|state| {
        let mut words = state.spare.pop().unwrap_or_else(|| vec![0; MOST_BYTES / 8]);
        let (address, now, (bytes, then)) = (words.as_mut_ptr(), clock::nanos(libc::CLOCK_MONOTONIC), state.last);
        let bytes = if now - then < FILLING_NS { bytes * 2 } else { bytes / 2 }.clamp(LEAST_BYTES, MOST_BYTES);
        state.lent.push((words, now));
        state.last = (bytes, now);
        (address, bytes)
    });
    ((*buffer, *size), *most_records) = (lent.unwrap_or((std::ptr::null_mut(), 0)), 0);
}

/// # Safety
/// The buffer must be one that CUPTI has just given back, with `valid` bytes of records.
pub unsafe fn take_back(cupti: &Cupti, buffer: *mut u8, valid: usize) {
    const MOST_SPARE: usize = 16;
    with_state(|state| {
        let Some(position) = state.lent.iter().position(|(words, _)| words.as_ptr().cast() == buffer.cast_const())
        else {
            return;
        };
        let mut record = std::ptr::null();
        // SAFETY: the caller's promise.
        unsafe {
            while valid > 0 && (cupti.next_record)(buffer, valid, &mut record) == SUCCESS {
                records::read(record).into_iter().for_each(|record| state.add(record));
            }
        }
        let (words, _) = state.lent.remove(position);
        state.spare.extend((state.spare.len() < MOST_SPARE).then_some(words));
    });
}

impl State {
    fn add(&mut self, Record { task, device, stream, correlation, start_ns, end_ns }: Record) {
        if start_ns == 0 {
            return self.arrivals.untimed += 1;
        }
        let (region, copied) = match task {
            Task::Kernel(name) => (self.region(name, Role::Kernel), None),
            Task::Copy(direction, bytes) => {
                (self.region(direction.region_name().as_bytes(), Role::Copy), Some((direction, bytes)))
            }
        };
        let end_ns = (end_ns != 0).then_some(end_ns);
        self.arrivals.work.push(Work { region, copied, device, stream, correlation, start_ns, end_ns });
    }

    /// No pattern excludes one, as its device would seem idle. The reader demangles the names.
    fn region(&mut self, name: &[u8], role: Role) -> RegionId {
        let is_full = role == Role::Kernel && self.name_bytes > MOST_NAME_BYTES && !self.regions.contains_key(name);
        let name = if is_full { b"(other kernels)" } else { name };
        self.regions.get(name).copied().unwrap_or_else(|| {
            let region = definitions::new_region(&String::from_utf8_lossy(name), Paradigm::Accelerator, role, None);
            self.name_bytes += name.len() + size_of::<(Box<[u8]>, RegionId)>();
            self.regions.insert(name.into(), region);
            region
        })
    }
}

pub fn take_arrivals() -> Arrivals {
    let taken = with_state(|state| {
        let oldest = state.lent.first().map_or_else(|| clock::nanos(libc::CLOCK_MONOTONIC), |&(_, lent_at)| lent_at);
        Arrivals { complete_until_ns: oldest, ..std::mem::take(&mut state.arrivals) }
    });
    taken.unwrap_or_default()
}
