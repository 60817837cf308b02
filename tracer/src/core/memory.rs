//! Reads memory that may not be there.
#![allow(unsafe_code)]

/// The smallest page of any system.
const PAGE: usize = 4096;

/// Has the kernel try the address: this call reads its set before it refuses the request.
pub fn is_readable(address: usize) -> bool {
    // SAFETY: no request has the number -1, so nothing changes.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0usize, 8usize) };
    address != 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
}

pub trait Memory {
    /// The bytes stay valid while the thread is inside the tracer.
    fn bytes<'a>(&mut self, address: usize, len: usize) -> Option<&'a [u8]>;

    #[inline(always)]
    fn array<const N: usize>(&mut self, address: usize) -> Option<[u8; N]> {
        self.bytes(address, N)?.try_into().ok()
    }

    #[inline(always)]
    fn word(&mut self, address: usize) -> Option<usize> {
        self.array(address).map(usize::from_ne_bytes)
    }

    #[inline(always)]
    fn int(&mut self, address: usize) -> Option<i32> {
        self.array(address).map(i32::from_ne_bytes)
    }
}

/// Tries each page before it reads from it.
#[derive(Default)]
pub struct Probed {
    /// The numbers of some that were readable.
    pages: [usize; 16],
}

impl Memory for Probed {
    fn bytes<'a>(&mut self, address: usize, len: usize) -> Option<&'a [u8]> {
        for page in address / PAGE..=address.checked_add(len.max(1) - 1)? / PAGE {
            let known = &mut self.pages[page % 16];
            if page == 0 || *known != page && !is_readable(page * PAGE) {
                return None;
            }
            *known = page;
        }
        // SAFETY: the pages have just been tried.
        Some(unsafe { std::slice::from_raw_parts(address as *const u8, len) })
    }
}

/// Refuses only what lies behind a null pointer.
pub struct Trusted(());

impl Trusted {
    /// # Safety
    /// All other addresses that it is given must be readable.
    pub unsafe fn new() -> Self {
        Self(())
    }
}

impl Memory for Trusted {
    #[inline(always)]
    fn bytes<'a>(&mut self, address: usize, len: usize) -> Option<&'a [u8]> {
        // SAFETY: the promise made to `new`.
        (address >= PAGE).then(|| unsafe { std::slice::from_raw_parts(address as *const u8, len) })
    }
}
