//! Finds the threads and processes that are to be sampled though they make no recorded call.

use std::ffi::c_void;

use rankline_loader::{Symbols, first_object};

use crate::adapters::thread;
use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::modules::Module;
use crate::core::origin::ORIGIN;
use crate::core::{current, recording, system};

/// Their workers get their rows, and their timers, as they join a team.
const OPENMP_RUNTIMES: [&str; 3] = ["libgomp", "libomp", "libiomp"];

/// Whether this is the program, and not a shell or a launcher on the way to it.
pub fn is_wanted_from_load() -> bool {
    let settings = &ORIGIN.settings;
    let is_parallel = |symbols: &Symbols| symbols.defines(c"PMPI_Init") || symbols.defines(c"GOMP_parallel");
    settings.sample_period.is_some()
        && (first_object(|object| Symbols::of(object).filter(is_parallel)).is_some()
            || settings.program.is_some() && settings.program == std::env::current_exe().ok())
}

/// The threads that were there before the recording, if they are to be sampled.
pub fn other_threads() -> Vec<libc::pid_t> {
    let tasks = ORIGIN.settings.sample_period.and_then(|_| std::fs::read_dir("/proc/self/task").ok());
    let ids = tasks.into_iter().flatten().filter_map(|task| task.ok()?.file_name().to_str()?.parse().ok());
    ids.filter(|&id| id != system::thread_id()).collect()
}

type Routine = extern "C-unwind" fn(usize) -> *mut c_void;

extern "C-unwind" fn begin(start: usize) -> *mut c_void {
    // SAFETY: the box that `create` leaked for this thread.
    let (routine, argument) = *unsafe { Box::from_raw(start as *mut (Routine, usize)) };
    thread::adopt_bystander();
    routine(argument)
}

/// (thread, attributes, routine, argument)
extern "C-unwind" fn create(call: Arguments, binding: &'static Binding) -> Outcome {
    let is_worker = || {
        let creator = system::keeping_errno(|| Module::at(call.return_address()));
        creator.is_some_and(|module| OPENMP_RUNTIMES.iter().any(|name| module.file_name().starts_with(name)))
    };
    if !super::is_on() || recording::is_over() || current::is_inside_tracer() || is_worker() {
        return binding.pass_on();
    }
    // SAFETY: the third argument is such a function.
    let start = Box::into_raw(Box::new((unsafe { std::mem::transmute::<usize, Routine>(call.word(2)) }, call.word(3))));
    call.replace(2, begin as *const () as usize);
    call.replace(3, start as usize);
    let result = call.call(binding.definition);
    if result as i32 != 0 {
        // SAFETY: no thread has taken it.
        drop(unsafe { Box::from_raw(start) });
    }
    Outcome::returning(result)
}

pub static INTERCEPTED: &[Interception] = &[Interception::new(c"pthread_create", create)];
