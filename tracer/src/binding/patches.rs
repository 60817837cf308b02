//! Changes words of a loaded object, also in pages that the loader has made read-only.

use std::ffi::c_void;
use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use rankline_loader::LoadedObject;

pub struct Patch {
    pub word: usize,
    /// A word that the program has changed since it was read stays as it is.
    pub old: usize,
    pub new: usize,
}

/// Other threads may be using the pages, so they keep every right that they had.
///
/// # Safety
/// The words must be aligned and lie in `object`, and the loader must have finished relocating it.
pub unsafe fn apply(object: &LoadedObject, patches: &mut [Patch]) -> io::Result<()> {
    // SAFETY: it only reads a value that the kernel gave the process.
    let page_size = unsafe { libc::getauxval(libc::AT_PAGESZ) } as usize;
    let protection = |patch: &Patch| object.protection_at(patch.word, page_size);
    patches.sort_unstable_by_key(|patch| patch.word);
    let are_neighbours =
        |a: &Patch, b: &Patch| b.word / page_size <= a.word / page_size + 1 && protection(a) == protection(b);
    for run in patches.chunk_by(are_neighbours) {
        let Some(rights) = protection(&run[0]) else { continue };
        let start = run[0].word / page_size * page_size;
        let len = run[run.len() - 1].word + size_of::<usize>() - start;
        let protect = |new_rights| {
            // SAFETY: the pages are the object's.
            let has_failed =
                rights & libc::PROT_WRITE == 0 && unsafe { libc::mprotect(start as *mut c_void, len, new_rights) } != 0;
            if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
        };
        protect(rights | libc::PROT_WRITE)?;
        for &Patch { word, old, new } in run {
            // SAFETY: the caller's promise, and the page is writable.
            let _ = unsafe { AtomicUsize::from_ptr(word as *mut usize) }.compare_exchange(old, new, Release, Relaxed);
        }
        protect(rights)?;
    }
    Ok(())
}
