//! Forgets the names and sites of a library that `dlclose` unloads, as the next one is likely to get its addresses.

use std::ops::{ControlFlow, Range};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankline_loader::visit_objects;

use super::thread::Thread;
use super::{openmp, regions};
use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::{current, lock, recording, sites, symbols, system};

/// Where the libraries were of which something was known. Each thread works through the list for its own caches.
static UNLOADED: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());
static COUNT: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
pub fn count() -> usize {
    COUNT.load(Relaxed)
}

fn loaded() -> Vec<Range<usize>> {
    let mut all = Vec::new();
    visit_objects(|object| {
        all.push(object.addresses());
        ControlFlow::Continue(())
    });
    all
}

fn forget(code: Range<usize>) {
    openmp::forget_runtime(&code);
    // Every OpenMP construct has a site.
    let (had_sites, had_functions) = (sites::forget(&code), regions::forget(&code));
    if had_functions {
        symbols::forget_files();
    }
    if had_sites || had_functions {
        openmp::forget(&code);
        let mut unloaded = lock(&UNLOADED);
        unloaded.push(code);
        COUNT.store(unloaded.len(), Relaxed);
    }
}

extern "C-unwind" fn close(call: Arguments, binding: &'static Binding) -> Outcome {
    if !recording::has_writer() || recording::is_over() {
        return binding.pass_on();
    }
    let before = system::keeping_errno(loaded);
    let result = call.call(binding.definition);
    system::keeping_errno(|| {
        let after = loaded();
        // A handler must not record while this thread holds the locks that recording takes.
        current::unrecorded(|| before.into_iter().filter(|code| !after.contains(code)).for_each(forget));
    });
    Outcome::returning(result)
}

pub static INTERCEPTED: &[Interception] = &[Interception::new(c"dlclose", close)];

impl Thread {
    #[cold]
    #[inline(never)]
    pub fn forget_unloaded_code(&mut self) {
        let unloaded = lock(&UNLOADED);
        for code in &unloaded[self.known_unloads..] {
            self.regions.forget(code);
            self.openmp.forget(code);
        }
        self.recorder.sites.forget();
        self.mpi.forget_unloaded_code();
        self.known_unloads = unloaded.len();
    }
}
