//! OpenMP's `target` constructs and their transfers, as the host thread sees them. The numbers are those of `omp-tools.h`.

use std::ffi::c_int;

use rankline_trace_format::{CopyDirection, Event};

use super::{BEGIN, Construct, END};
use crate::adapters::thread;
use crate::core::clock;

fn enter_or_leave(construct: Construct, endpoint: c_int, code: usize, copied: Option<Event>) {
    thread::with(|thread| {
        let tick = clock::now();
        if endpoint != END {
            thread.enter(construct, code, tick);
            copied.into_iter().for_each(|event| thread.record_in_frame(tick, event));
        }
        if endpoint != BEGIN {
            thread.recorder.leave_construct(construct.role(), tick);
        }
    });
}

pub extern "C" fn construct(
    kind: c_int,
    endpoint: c_int,
    _device: c_int,
    _task: usize,
    _target_task: usize,
    _target: usize,
    code: usize,
) {
    const NOWAIT: c_int = 8;
    let construct = match kind & !NOWAIT {
        1 => Construct::Target,
        2 => Construct::TargetEnterData,
        3 => Construct::TargetExitData,
        4 => Construct::TargetUpdate,
        _ => return,
    };
    enter_or_leave(construct, endpoint, code, None);
}

pub extern "C" fn data_operation(
    endpoint: c_int,
    _target_task: usize,
    _target: usize,
    _id: usize,
    kind: c_int,
    _source: usize,
    _source_device: c_int,
    _destination: usize,
    _destination_device: c_int,
    bytes: u64,
    code: usize,
) {
    const ASYNCHRONOUS: c_int = 16;
    let (construct, direction) = match kind & !ASYNCHRONOUS {
        2 => (Construct::CopyToDevice, CopyDirection::HostToDevice),
        3 => (Construct::CopyFromDevice, CopyDirection::DeviceToHost),
        _ => return,
    };
    enter_or_leave(construct, endpoint, code, Some(Event::Copied { direction, bytes }));
}
