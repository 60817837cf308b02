//! The fields of CUPTI's activity records that are read. Later releases only append to a record.

use std::ffi::{CStr, c_char};

use rankline_trace_format::CopyDirection;

/// The kinds. The other kind of kernel record would make kernels run one at a time.
const COPY: u32 = 1;
const FILL: u32 = 2;
const CONCURRENT_KERNEL: u32 = 10;
const PEER_COPY: u32 = 22;
pub const KINDS: [u32; 4] = [CONCURRENT_KERNEL, COPY, FILL, PEER_COPY];

/// Offsets in bytes. The tests' stand-in fills the real headers' structures.
mod offset {
    pub const START: usize = 16;
    pub const END: usize = 24;
    pub const KERNEL_DEVICE: usize = 40;
    pub const KERNEL_STREAM: usize = 48;
    pub const KERNEL_CORRELATION: usize = 92;
    pub const KERNEL_NAME: usize = 104;
    pub const COPY_DIRECTION: usize = 4;
    pub const COPY_BYTES: usize = 8;
    pub const COPY_DEVICE: usize = 32;
    pub const COPY_STREAM: usize = 40;
    pub const COPY_CORRELATION: usize = 44;
    pub const PEER_COPY_CORRELATION: usize = 60;
}

pub enum Task<'a> {
    /// By its mangled name.
    Kernel(&'a [u8]),
    Copy(CopyDirection, u64),
}

pub struct Record<'a> {
    pub task: Task<'a>,
    pub device: u32,
    pub stream: u32,
    /// That of the call that launched it.
    pub correlation: u32,
    /// Zero where the device has not got so far.
    pub start_ns: u64,
    pub end_ns: u64,
}

fn direction(copy_kind: u8) -> CopyDirection {
    // An array is memory of the device.
    match copy_kind {
        1 | 3 => CopyDirection::HostToDevice,
        2 | 4 => CopyDirection::DeviceToHost,
        5..=8 => CopyDirection::WithinDevice,
        9 => CopyDirection::HostToHost,
        10 => CopyDirection::BetweenDevices,
        _ => CopyDirection::Unknown,
    }
}

/// # Safety
/// `record` must be a whole record that CUPTI has delivered, and outlive the result.
pub unsafe fn read<'a>(record: *const u8) -> Option<Record<'a>> {
    use offset::*;
    // SAFETY: the caller's promise, and each offset is used for a kind that has that field.
    unsafe {
        let half = |offset: usize| record.add(offset).cast::<u32>().read_unaligned();
        let word = |offset: usize| record.add(offset).cast::<u64>().read_unaligned();
        let copy =
            |direction, correlation| (Task::Copy(direction, word(COPY_BYTES)), [COPY_DEVICE, COPY_STREAM, correlation]);
        let (task, offsets) = match half(0) {
            CONCURRENT_KERNEL => {
                let name = word(KERNEL_NAME) as *const c_char;
                let name = if name.is_null() { c"(unnamed kernel)" } else { CStr::from_ptr(name) };
                (Task::Kernel(name.to_bytes()), [KERNEL_DEVICE, KERNEL_STREAM, KERNEL_CORRELATION])
            }
            COPY => copy(direction(record.add(COPY_DIRECTION).read()), COPY_CORRELATION),
            PEER_COPY => copy(CopyDirection::BetweenDevices, PEER_COPY_CORRELATION),
            FILL => copy(CopyDirection::Fill, COPY_CORRELATION),
            _ => return None,
        };
        let [device, stream, correlation] = offsets.map(half);
        Some(Record { task, device, stream, correlation, start_ns: word(START), end_ns: word(END) })
    }
}
