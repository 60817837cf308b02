//! What happens as the tracer and other libraries are loaded.
#![allow(unsafe_code)]

use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankline_setup::progress::Progress;

use super::c_library;
use crate::adapters::{gpu, io, mpi, openmp, regions, sampling, thread, tool_requests, unloading, yielding};
use crate::binding::{self, Adapter, Arguments, Binding, Definer, Failure, Interception, Outcome, sanitizer};
use crate::core::origin::ORIGIN;
use crate::core::system::{self, keeping_errno};
use crate::core::{current, python, start_up, warnings};
use crate::process::{endings, exec, jumps, signals};
use crate::writer;

static ADAPTERS: &[Adapter] = &[
    intercept_process,
    signals::intercept,
    mpi::intercept,
    openmp::intercept,
    regions::intercept,
    sampling::intercept,
    yielding::intercept,
    io::intercept,
    gpu::intercept,
    tool_requests::intercept,
    |definer| python::find_in(definer.object, definer.symbols),
];

fn intercept_process(definer: &mut Definer) {
    static LOOK_UPS: &[Interception] = &[
        Interception::new(c"dlsym", find_symbol),
        Interception::new(c"dladdr", find_address),
        Interception::new(c"dladdr1", find_address),
    ];
    for interceptions in [endings::INTERCEPTED, exec::INTERCEPTED, jumps::INTERCEPTED, unloading::INTERCEPTED] {
        definer.intercept_c_library(interceptions);
    }
    if definer.is_c_library() {
        definer.intercept(&(), LOOK_UPS);
    }
    definer.intercept(&(), [&jumps::CATCH]);
    // A program that was built with `-pg` has its own, which hides ours.
    definer.intercept(&(), [&Interception::new(c"__gmon_start__", start_profiled_library)]);
}

fn bind_new_objects() {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let bind = || {
        if !c_library::is_new_enough() {
            return;
        }
        LazyLock::force(&ORIGIN);
        thread::on_first_event(super::start_recording);
        if let Some(Failure { path, cause }) = start_up::as_overhead(|| binding::bind_new_objects(ADAPTERS)).first()
            && !HAS_WARNED.swap(true, Relaxed)
        {
            warnings::warn_for_all_ranks(format_args!("calls of {path} run untraced: {cause}"));
            warnings::report(Progress::Explained, b"");
        }
    };
    let _ = keeping_errno(|| current::unrecorded(|| std::panic::catch_unwind(bind)));
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        bind_new_objects();
        if !c_library::is_new_enough() {
            return;
        }
        keeping_errno(|| {
            current::unrecorded(|| {
                sanitizer::keep_out_of_sight();
                endings::prepare();
            });
            io::note_libraries_started();
            if sampling::is_wanted_from_load() {
                thread::adopt_bystander();
            }
        });
    }
    on_load
};

/// The start-up code of every library calls this hook of gprof, if it exists: after the loader has relocated the
/// library, and before its constructors. So `dlopen` need not be wrapped, which would change where it searches.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    // A library that does not need the C library may start before it, and then the settings cannot be read yet.
    if !system::environment().is_null() && !writer::is_keeper() || binding::has_begun() {
        bind_new_objects();
    }
}

extern "C-unwind" fn start_profiled_library(_: Arguments, binding: &'static Binding) -> Outcome {
    bind_new_objects();
    binding.pass_on()
}

/// (handle, name). It is passed on by a jump, as the loader decides by the caller's address where to search.
extern "C-unwind" fn find_symbol(call: Arguments, binding: &'static Binding) -> Outcome {
    match call.word(0) as *mut libc::c_void {
        libc::RTLD_DEFAULT => {}
        libc::RTLD_NEXT if openmp::is_asking_for_tool(call.c_str(1)) => return Outcome::returning(openmp::tool_entry()),
        libc::RTLD_NEXT => {}
        _ if let Some(entry) = tool_requests::entry(call.word(0), call.c_str(1)) => return Outcome::returning(entry),
        // A library that was linked without start-up code has not announced itself.
        _ => bind_new_objects(),
    }
    binding.pass_on()
}

/// (address, info, ...). Programs find the path of their MPI library in this way.
extern "C-unwind" fn find_address(call: Arguments, binding: &'static Binding) -> Outcome {
    let address = call.word(0);
    let Some(original) = binding::original_at(address) else { return binding.pass_on() };
    let is_entry = address == original.entry;
    if is_entry {
        call.replace(0, original.code.start);
    }
    let result = call.call(binding.definition);
    if result as i32 != 0 {
        // SAFETY: the call has just filled it in.
        let info = unsafe { &mut *(call.word(1) as *mut libc::Dl_info) };
        info.dli_sname = original.name.as_ptr();
        info.dli_saddr = if is_entry { address } else { original.code.start } as *mut libc::c_void;
    }
    Outcome::returning(result)
}
