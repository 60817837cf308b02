//! Hints to the processor, the kernel and the allocator. None changes a result.

const CACHE_LINE: usize = 64;

/// Starts to bring up to `most` bytes of `items` into the cache.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], most: usize) {
    let (start, len) = (items.as_ptr().cast::<u8>(), size_of_val(items).min(most));
    if len > 0 {
        (0..len - 1).step_by(CACHE_LINE).chain([len - 1]).for_each(|offset| prefetch_line(start.wrapping_add(offset)));
    }
}

#[inline(always)]
#[allow(unsafe_code)]
fn prefetch_line(address: *const u8) {
    // SAFETY: a prefetch changes nothing that the program can see, and never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
}

/// An empty list with room for `len` items. If that is long it gets huge pages, which take far fewer faults.
#[allow(unsafe_code)]
pub(crate) fn long_list<T>(len: usize) -> Vec<T> {
    const HUGE_PAGE: usize = 2 << 20;
    /// A shorter list does better in memory that has just been freed.
    const FEWEST_HUGE_PAGES: usize = 28;
    let mut list = Vec::<T>::with_capacity(len);
    let start = list.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let pages = (len * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE;
    if pages >= FEWEST_HUGE_PAGES {
        // SAFETY: the pages lie within the list, and the advice leaves their contents as they are.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast(), pages * HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
    list
}

/// A thread's heap otherwise grows by a system call for each page.
#[allow(unsafe_code)]
pub(crate) fn grow_heaps_in_long_steps() {
    // Setting one option stops glibc from adapting the others, so they get the values that it would arrive at.
    for (option, bytes) in
        [(libc::M_TOP_PAD, 8 << 20), (libc::M_MMAP_THRESHOLD, 32 << 20), (libc::M_TRIM_THRESHOLD, 64 << 20)]
    {
        // SAFETY: it takes no pointer, and may be called at any time.
        unsafe { libc::mallopt(option, bytes) };
    }
}

/// Many freed lists leave holes in the heap, which no large allocation can use.
#[allow(unsafe_code)]
pub(crate) fn return_free_memory() {
    // SAFETY: it takes no pointer, and touches only memory that is free.
    unsafe { libc::malloc_trim(0) };
}
