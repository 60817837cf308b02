//! Ends a command with a message where the system would end it with a signal: when a mapped file shrinks, and when
//! memory or the allowed size of a file runs out.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::Context;

use crate::terminal;

/// Of the threads that meet the trouble, one speaks. It allocates nothing.
fn fail(parts: &[&str]) -> ! {
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    // SAFETY: the texts outlive the calls.
    unsafe {
        while HAS_FAILED.swap(true, SeqCst) {
            libc::pause();
        }
        for part in ["rankline: error: "].iter().chain(parts).chain(&["\n"]) {
            libc::write(libc::STDERR_FILENO, part.as_ptr().cast(), part.len());
        }
        libc::_exit(1)
    }
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[inline]
fn granted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        fail(&[
            "out of memory; raise `ulimit -v`, use a node with more, or take part of the trace with --start and --end",
        ]);
    }
    memory
}

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        granted(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        granted(unsafe { System.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

fn file_mapped_at(address: usize) -> Option<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    maps.lines().find_map(|line| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        Some(line[line.find('/')?..].to_owned()).filter(|_| range.contains(&address))
    })
}

/// It may allocate, as the fault comes from reading a mapped file and never from inside the allocator.
extern "C" fn on_bus_error(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes the details of the fault.
    let file = file_mapped_at(unsafe { (*info).si_addr() } as usize).unwrap_or("a file".into());
    fail(&[
        &terminal::printable(&file),
        " was cut short, or its file system failed, while it was being read; try again",
    ])
}

/// Not for `record`, whose program must inherit the signals as they were.
pub fn prepare() -> anyhow::Result<()> {
    // SAFETY: zero is a valid action, and the handler has the signature that its flag announces.
    unsafe {
        let handler = on_bus_error as *const () as usize;
        let action = libc::sigaction { sa_sigaction: handler, sa_flags: libc::SA_SIGINFO, ..std::mem::zeroed() };
        libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
        // A write past the limit then fails like any other.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
    rayon::ThreadPoolBuilder::new()
        .build_global()
        .context("cannot start threads; raise `ulimit -v` and `ulimit -u`, or ask for fewer with RAYON_NUM_THREADS")
}
