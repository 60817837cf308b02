//! OpenMP's `target` constructs and their transfers, as the host thread sees them. The numbers are those of `omp-tools.h`.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};

use rankline_loader::{Symbols, first_object};
use rankline_trace_format::{CopyDirection, Event, Paradigm, RegionDefinition};

use super::{BEGIN, Construct, END, REGIONS};
use crate::adapters::thread;
use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::definitions::Region;
use crate::core::{clock, lock};

pub const INTERCEPTED: &[Interception] = &[
    // `llvm::sys::DynamicLibrary::getPermanentLibrary`.
    Interception::new(
        c"_ZN4llvm3sys14DynamicLibrary19getPermanentLibraryEPKcPNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
        find_runtime,
    ),
    Interception::new(c"__tgt_target_kernel", note_source),
];

/// libomptarget reports to a tool only if it can open `libomp.so`. Where libLLVM does that for it, as in Debian, the
/// loader looks in the wrong folders.
extern "C-unwind" fn find_runtime(call: Arguments, binding: &'static Binding) -> Outcome {
    if call.word(0) != 0 && call.c_str(0) == c"libomp.so" {
        let path = first_object(|object| {
            Symbols::of(object)?.defines(c"ompt_libomp_connect").then_some(object.path.as_ptr() as usize)
        });
        path.into_iter().for_each(|path| call.replace(0, path));
    }
    binding.pass_on()
}

/// Clang gives this call no line. With `-g` its first argument ends in a text like `;app.c;main;11;1;;`.
extern "C-unwind" fn note_source(call: Arguments, binding: &'static Binding) -> Outcome {
    const CONSTRUCTS: [Construct; 3] = [Construct::Target, Construct::CopyToDevice, Construct::CopyFromDevice];
    let address = call.return_address() - 1;
    thread::with(|thread| {
        if thread.openmp.constructs.contains_key(&(Construct::Target, address)) {
            return None;
        }
        let text = Some(call.element::<usize>(0, 2)).filter(|&text| text != 0)?;
        // SAFETY: it is the `psource` of an `ident_t`.
        let text = unsafe { CStr::from_ptr(text as _) }.to_string_lossy();
        let [_, file, function, line, ..] = text.split(';').collect::<Vec<_>>()[..] else { return None };
        let line = line.parse().ok().filter(|&line| line > 0)?;
        for construct in CONSTRUCTS {
            let definition = RegionDefinition {
                name: format!("{} @{}:{line}", construct.name(), file.rsplit('/').next()?),
                paradigm: Paradigm::Accelerator,
                role: construct.role(),
                file: file.into(),
                line,
                function: function.into(),
                ..Default::default()
            };
            lock(&REGIONS)
                .entry((construct, address))
                .or_insert_with(|| Region::defined_as(construct.name(), definition));
        }
        Some(())
    });
    binding.pass_on()
}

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
