//! What the library asks of a program that writes: when to flush, where to buffer, how to lock.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use crate::ffi::Handle;

#[repr(C)]
pub(crate) struct FlushCallbacks {
    before: extern "C" fn(Handle, u8, u64, Handle, bool) -> u8,
    /// With one, the library would record each flush as an event.
    after: Option<extern "C" fn(Handle, u8, u64) -> u64>,
}

pub(crate) static FLUSH: FlushCallbacks = FlushCallbacks { before: always_flush, after: None };

extern "C" fn always_flush(_: Handle, _file_type: u8, _location: u64, _writer: Handle, _last: bool) -> u8 {
    1
}

#[repr(C)]
pub(crate) struct MemoryCallbacks {
    allocate: unsafe extern "C" fn(Handle, u8, u64, *mut *mut c_void, u64) -> *mut c_void,
    free_all: unsafe extern "C" fn(Handle, u8, u64, *mut *mut c_void, bool),
}

/// Gives each writer one chunk at a time. Left alone, a writer keeps 128 MiB before it flushes.
pub(crate) static ONE_CHUNK: MemoryCallbacks = MemoryCallbacks { allocate, free_all };

unsafe extern "C" fn allocate(_: Handle, _: u8, _: u64, chunk: *mut *mut c_void, bytes: u64) -> *mut c_void {
    // SAFETY: `chunk` points to the writer's own slot, which starts as null.
    unsafe {
        if !(*chunk).is_null() {
            return null_mut();
        }
        *chunk = libc::malloc(bytes as usize);
        *chunk
    }
}

unsafe extern "C" fn free_all(_: Handle, _: u8, _: u64, chunk: *mut *mut c_void, _last: bool) {
    // SAFETY: the slot holds null or what `allocate` put there, and the writer is done with that.
    unsafe { libc::free(chunk.replace(null_mut())) }
}

type Mutex = *mut libc::pthread_mutex_t;

#[repr(C)]
pub(crate) struct LockingCallbacks {
    release: Option<extern "C" fn(Handle)>,
    create: unsafe extern "C" fn(Handle, *mut Mutex) -> c_int,
    destroy: unsafe extern "C" fn(Handle, Mutex) -> c_int,
    lock: unsafe extern "C" fn(Handle, Mutex) -> c_int,
    unlock: unsafe extern "C" fn(Handle, Mutex) -> c_int,
}

pub(crate) static LOCKING: LockingCallbacks = LockingCallbacks { release: None, create, destroy, lock, unlock };

unsafe extern "C" fn create(_: Handle, mutex: *mut Mutex) -> c_int {
    // SAFETY: the library passes a place for the result.
    unsafe { *mutex = Box::into_raw(Box::new(libc::PTHREAD_MUTEX_INITIALIZER)) };
    0
}

unsafe extern "C" fn destroy(_: Handle, mutex: Mutex) -> c_int {
    // SAFETY: it came from `create`, and is destroyed once.
    drop(unsafe { Box::from_raw(mutex) });
    0
}

unsafe extern "C" fn lock(_: Handle, mutex: Mutex) -> c_int {
    // SAFETY: it came from `create`.
    unsafe { libc::pthread_mutex_lock(mutex) }
}

unsafe extern "C" fn unlock(_: Handle, mutex: Mutex) -> c_int {
    // SAFETY: it came from `create`, and this thread holds it.
    unsafe { libc::pthread_mutex_unlock(mutex) }
}
