//! The loader's list of the executable and its shared libraries.

use std::ffi::{CStr, c_int, c_void};
use std::ops::{ControlFlow, Range};

use libc::{Elf64_Phdr, PF_R, PF_W, PF_X, PROT_EXEC, PROT_READ, PROT_WRITE, PT_GNU_RELRO, PT_LOAD};

/// An executable or shared library in this process.
#[derive(Clone, Copy)]
pub struct LoadedObject<'a> {
    /// Empty for the executable.
    pub path: &'a CStr,
    /// What the loader added to the file's addresses.
    pub bias: usize,
    pub segments: &'a [Elf64_Phdr],
}

impl LoadedObject<'_> {
    pub fn addresses(&self) -> Range<usize> {
        let start = self.segments_of(PT_LOAD).map(|(range, _)| range.start).min().unwrap_or(0);
        start..self.segments_of(PT_LOAD).map(|(range, _)| range.end).max().unwrap_or(0)
    }

    /// The addresses and the flags of each segment of a kind.
    pub(crate) fn segments_of(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        self.segments.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr as usize);
            (start..start + segment.p_memsz as usize, segment.p_flags)
        })
    }

    /// The addresses of the words that the file gives a value, and that the loader may have relocated.
    pub fn data_words(&self) -> impl Iterator<Item = usize> {
        let data = self.segments.iter().filter(|segment| segment.p_type == PT_LOAD && segment.p_flags & PF_W != 0);
        data.flat_map(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr as usize);
            (start.div_ceil(8)..(start + segment.p_filesz as usize) / 8).map(|word| word * 8)
        })
    }

    /// The segments that are never written, which hold its string constants.
    pub fn constants(&self) -> impl Iterator<Item = &[u8]> {
        let segments = self.segments_of(PT_LOAD).filter(|(_, flags)| flags & (PF_R | PF_W) == PF_R);
        // SAFETY: they are mapped for reading while the object is loaded.
        segments.map(|(range, _)| unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) })
    }

    pub fn is_code_at(&self, address: usize) -> bool {
        self.segments_of(PT_LOAD).any(|(range, flags)| flags & PF_X != 0 && range.contains(&address))
    }

    /// The `PROT_*` bits that the loader left on the page that holds `address`.
    pub fn protection_at(&self, address: usize, page_size: usize) -> Option<c_int> {
        let page = |address: usize| address / page_size;
        // The loader rounds both ends of RELRO down.
        if self
            .segments_of(PT_GNU_RELRO)
            .any(|(relro, _)| (page(relro.start)..page(relro.end)).contains(&page(address)))
        {
            return Some(PROT_READ);
        }
        let (_, flags) = self.segments_of(PT_LOAD).find(|(range, _)| range.contains(&address))?;
        let bits = [(PF_R, PROT_READ), (PF_W, PROT_WRITE), (PF_X, PROT_EXEC)];
        Some(bits.into_iter().filter(|(flag, _)| flags & flag != 0).map(|(_, protection)| protection).sum())
    }
}

/// How many objects have been added to the list so far, and how many removed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct LoadCounts {
    pub added: u64,
    pub removed: u64,
}

impl LoadCounts {
    pub fn now() -> Self {
        let mut counts = Self::default();
        iterate(|info| {
            counts = Self { added: info.dlpi_adds, removed: info.dlpi_subs };
            ControlFlow::Break(())
        });
        counts
    }
}

fn iterate(mut visit: impl FnMut(&libc::dl_phdr_info) -> ControlFlow<()>) {
    type Visit<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> ControlFlow<()>;
    unsafe extern "C" fn each(info: *mut libc::dl_phdr_info, _size: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader describes a live object, and `visit` is the pointer passed below.
        unsafe { (*visit.cast::<Visit>())(&*info).is_break().into() }
    }
    let mut visit: Visit = &mut visit;
    // SAFETY: `each` reads its last argument as the type given here.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
}

/// # Safety
/// The object must stay loaded for `'a`.
unsafe fn described<'a>(info: &libc::dl_phdr_info) -> LoadedObject<'a> {
    // SAFETY: the name and the headers live as long as the object.
    unsafe {
        LoadedObject {
            path: if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) },
            bias: info.dlpi_addr as usize,
            segments: std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
        }
    }
}

/// Calls `visit` for each loaded object until it breaks. It runs under a lock of the loader, so it must not load.
pub fn visit_objects(mut visit: impl FnMut(&LoadedObject) -> ControlFlow<()>) {
    // SAFETY: the loader's lock is held while `visit` runs.
    iterate(|info| visit(&unsafe { described(info) }));
}

/// Runs `work` on all objects, in the order of loading. No thread can add or remove one meanwhile.
pub fn with_all_objects(work: impl FnOnce(&[LoadedObject])) {
    let mut work = Some(work);
    // The lock is recursive, so the outer visit holds it for the whole.
    iterate(|_| {
        let mut objects = Vec::with_capacity(256);
        iterate(|info| {
            // SAFETY: the list does not outlive the outer visit.
            objects.push(unsafe { described(info) });
            ControlFlow::Continue(())
        });
        work.take().into_iter().for_each(|work| work(&objects));
        ControlFlow::Break(())
    });
}

/// The first thing that `describe` makes of an object, in the order of loading.
pub fn first_object<T>(mut describe: impl FnMut(&LoadedObject) -> Option<T>) -> Option<T> {
    let mut found = None;
    visit_objects(|object| {
        found = describe(object);
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

/// What `describe` makes of the object that holds `address`.
pub fn object_at<T>(address: usize, mut describe: impl FnMut(&LoadedObject) -> T) -> Option<T> {
    first_object(|object| object.addresses().contains(&address).then(|| describe(object)))
}

/// The addresses of the object that this code is linked into.
pub fn own_addresses() -> Range<usize> {
    object_at(own_addresses as *const () as usize, |object| object.addresses()).unwrap_or(0..0)
}

/// The most that the thread-local variables of all objects take for one thread.
pub fn thread_local_bytes() -> usize {
    let mut bytes = 0;
    visit_objects(|object| {
        let segments = object.segments.iter().filter(|segment| segment.p_type == libc::PT_TLS);
        bytes += segments.map(|segment| (segment.p_memsz + segment.p_align) as usize).sum::<usize>();
        ControlFlow::Continue(())
    });
    bytes
}
