//! Symbol look-up that also reaches libraries loaded with `RTLD_LOCAL`, as Python loads its extensions.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::{ControlFlow, Range};

/// An executable or shared library in this process, as the loader lists it.
pub struct LoadedObject<'a> {
    /// Empty for the executable.
    pub path: &'a CStr,
    /// What the loader added to the file's addresses.
    pub bias: usize,
    pub segments: &'a [libc::Elf64_Phdr],
}

impl LoadedObject<'_> {
    pub fn addresses(&self) -> Range<usize> {
        let loaded = || self.segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        let start = loaded().map(|segment| segment.p_vaddr).min().unwrap_or(0);
        let end = loaded().map(|segment| segment.p_vaddr + segment.p_memsz).max().unwrap_or(0);
        self.bias.wrapping_add(start as usize)..self.bias.wrapping_add(end as usize)
    }
}

/// Calls `visit` for each loaded object until it breaks. It runs under a lock of the loader, so it must not load.
pub fn visit_objects(mut visit: impl FnMut(&LoadedObject) -> ControlFlow<()>) {
    type Visit<'a> = &'a mut dyn FnMut(&LoadedObject) -> ControlFlow<()>;
    unsafe extern "C" fn each(info: *mut libc::dl_phdr_info, _size: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader describes a live object, and `visit` is the pointer passed below.
        unsafe {
            let info = &*info;
            let object = LoadedObject {
                path: if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) },
                bias: info.dlpi_addr as usize,
                segments: std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            };
            (*visit.cast::<Visit>())(&object).is_break().into()
        }
    }
    let mut visit: Visit = &mut visit;
    // SAFETY: `each` reads its last argument as the type given here.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
}

/// What `describe` makes of the object that holds `address`.
pub fn object_at<T>(address: usize, describe: impl Fn(&LoadedObject) -> T) -> Option<T> {
    let mut found = None;
    visit_objects(|object| {
        found = object.addresses().contains(&address).then(|| describe(object));
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

/// The addresses of the object that this code is linked into.
pub fn own_addresses() -> Range<usize> {
    object_at(own_addresses as *const () as usize, |object| object.addresses()).unwrap_or(0..0)
}

/// Where to look for symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope(usize);

impl Scope {
    /// Everything that the executable sees.
    pub const GLOBAL: Self = Self(0);
    /// The global objects behind the one that this code is linked into.
    pub const NEXT: Self = Self(usize::MAX);

    /// A loaded library with what it depends on. It then stays loaded.
    fn of_library(path: &CStr) -> Option<Self> {
        // SAFETY: with RTLD_NOLOAD no code runs.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        (!handle.is_null()).then_some(Self(handle as usize))
    }

    /// The library that holds `address`, with what it depends on.
    pub fn around(address: usize) -> Option<Self> {
        Self::of_library(&object_at(address, |object| object.path.to_owned()).filter(|path| !path.is_empty())?)
    }

    /// The first scope that has a definition of `name` other than ours.
    pub fn defining(name: &CStr) -> Option<Self> {
        if Self::NEXT.symbol(name).is_some() {
            return Some(Self::NEXT);
        }
        let own = own_addresses();
        let mut paths = Vec::<CString>::new();
        visit_objects(|object| {
            paths.extend((!object.path.is_empty()).then(|| object.path.to_owned()));
            ControlFlow::Continue(())
        });
        paths.iter().filter_map(|path| Self::of_library(path)).find(|scope| {
            let defines = scope.symbol(name).is_some_and(|address| !own.contains(&address));
            if !defines {
                // SAFETY: gives back the reference that was just taken.
                unsafe { libc::dlclose(scope.0 as *mut c_void) };
            }
            defines
        })
    }

    pub fn symbol(self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is one of the loader's.
        Self::found(unsafe { libc::dlsym(self.0 as *mut c_void, name.as_ptr()) })
    }

    pub fn versioned_symbol(self, name: &CStr, version: &CStr) -> Option<usize> {
        // SAFETY: the handle is one of the loader's.
        Self::found(unsafe { libc::dlvsym(self.0 as *mut c_void, name.as_ptr(), version.as_ptr()) })
    }

    fn found(address: *mut c_void) -> Option<usize> {
        if address.is_null() {
            // SAFETY: only clears the message, which the program would take for a failure of its own.
            unsafe { libc::dlerror() };
        }
        (!address.is_null()).then_some(address as usize)
    }
}
