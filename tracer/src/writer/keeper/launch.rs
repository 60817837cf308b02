//! Starts the keeper so that neither the program nor its launcher notices.
//!
//! The tracer's library has an entry point, so the loader can run it as a program.
#![allow(unsafe_code)]

use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rankline_loader::object_at;

use crate::core::origin::ORIGIN;
use crate::core::{lasting, system};

/// Under a lower `ulimit -u` the program may need every process that it is allowed.
const FEWEST_PROCESSES_ALLOWED: u64 = 2048;
const STACK_BYTES: usize = 16 << 10;

struct Start {
    loader: *const c_char,
    arguments: [*const c_char; 5],
    memory: RawFd,
    stack: *mut c_void,
}

/// An orphan goes to the nearest reaper, and if that is the program, its `wait` would see the keeper.
fn is_reaper() -> bool {
    let mut is_subreaper: c_int = 0;
    // SAFETY: the flag is valid to write.
    unsafe { libc::prctl(libc::PR_GET_CHILD_SUBREAPER, &raw mut is_subreaper) };
    is_subreaper != 0 || std::process::id() == 1
}

/// The program may have brought its own loader, which needs its own C library.
fn library_path() -> Option<CString> {
    unsafe extern "C" {
        fn _Unwind_GetIP(context: *mut c_void) -> usize;
    }
    let folder_of = |function: *const ()| {
        object_at(function as usize, |object| {
            Path::new(OsStr::from_bytes(object.path.to_bytes()))
                .parent()
                .map(|folder| folder.as_os_str().as_bytes().to_vec())
        })?
    };
    let folders = [libc::gnu_get_libc_version as *const (), _Unwind_GetIP as *const ()].map(folder_of);
    CString::new(Vec::from_iter(folders.into_iter().flatten()).join(&b':')).ok()
}

/// Called on the writer's thread, whose blocked signals the keeper inherits. Without a keeper all else is the same.
pub fn launch() -> Option<()> {
    if system::limit(libc::RLIMIT_NPROC) < FEWEST_PROCESSES_ALLOWED || is_reaper() {
        return None;
    }
    // SAFETY: the call has no pointers.
    let loader = object_at(unsafe { libc::getauxval(libc::AT_BASE) } as usize, |object| CString::from(object.path))?;
    let libraries = library_path()?;
    let mut stacks = vec![0u128; 2 * STACK_BYTES / size_of::<u128>()];
    let top = stacks.as_mut_ptr_range().end.cast::<c_void>();
    let [name, option] = [c"rankline-keeper", c"--library-path"].map(|text| text.as_ptr());
    let mut start = Start {
        loader: loader.as_ptr(),
        arguments: [name, option, libraries.as_ptr(), ORIGIN.tracer_path.as_ptr(), std::ptr::null()],
        memory: lasting::descriptor()?,
        stack: top.wrapping_byte_sub(STACK_BYTES),
    };
    // SAFETY: this thread sleeps while the two share its memory. With no exit signal, the first is hidden from `wait`.
    unsafe {
        let go_between = libc::clone(start_orphan, top, libc::CLONE_VM | libc::CLONE_VFORK, (&raw mut start).cast());
        (go_between > 0).then(|| _ = libc::waitpid(go_between, std::ptr::null_mut(), libc::__WCLONE))
    }
}

extern "C" fn start_orphan(start: *mut c_void) -> c_int {
    // SAFETY: as in `launch`.
    unsafe {
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        libc::clone(become_keeper, (*start.cast::<Start>()).stack, flags, start);
    }
    0
}

extern "C" fn become_keeper(start: *mut c_void) -> c_int {
    // SAFETY: `launch` keeps all that `start` leads to.
    unsafe {
        let start = &*start.cast::<Start>();
        // Launchers kill by process group, and wait for the output to be closed.
        libc::syscall(libc::SYS_setsid);
        libc::syscall(libc::SYS_dup3, start.memory, libc::STDIN_FILENO, 0);
        libc::syscall(libc::SYS_close, libc::STDOUT_FILENO);
        libc::syscall(libc::SYS_close, libc::STDERR_FILENO);
        libc::syscall(libc::SYS_execve, start.loader, start.arguments.as_ptr(), [std::ptr::null::<c_char>()].as_ptr());
    }
    1
}
