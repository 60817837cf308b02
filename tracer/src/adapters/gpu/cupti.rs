//! Finds and loads CUPTI. The numbers and signatures are those of its headers, and the same from 11.8 to 13.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rankline_loader::{LoadedObject, Symbols, first_object, object_at};
use rankline_setup::cupti::{LIBRARIES, REMEDY, candidates};

use crate::core::python;

pub type Status = c_int;
pub const SUCCESS: Status = 0;
const HAS_SUBSCRIBER: Status = 39;
pub const FORCED: u32 = 1;

pub type Subscriber = usize;

macro_rules! functions {
    ($($field:ident $name:literal ($($parameter:ty),*);)*) => {
        pub struct Cupti {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl Cupti {
            fn of(symbols: Symbols) -> Option<Self> {
                // SAFETY: the signatures are those of the headers.
                unsafe {
                    Some(Self {
                        $($field: std::mem::transmute::<usize, unsafe extern "C" fn($($parameter),*) -> Status>(symbols.address_of($name)?),)*
                    })
                }
            }
        }
    };
}

functions! {
    subscribe c"cuptiSubscribe" (&mut Subscriber, *const (), usize);
    unsubscribe c"cuptiUnsubscribe" (Subscriber);
    enable_callback c"cuptiEnableCallback" (u32, Subscriber, u32, u32);
    callback_name c"cuptiGetCallbackName" (u32, u32, &mut *const c_char);
    stream_id c"cuptiGetStreamIdEx" (usize, usize, u8, &mut u32);
    timestamp c"cuptiGetTimestamp" (&mut u64);
    register_buffers c"cuptiActivityRegisterCallbacks" (*const (), *const ());
    enable c"cuptiActivityEnable" (u32);
    disable c"cuptiActivityDisable" (u32);
    flush c"cuptiActivityFlushAll" (u32);
    next_record c"cuptiActivityGetNextRecord" (*mut u8, usize, &mut *const u8);
    dropped_records c"cuptiActivityGetNumDroppedRecords" (usize, u32, &mut usize);
}

fn path_and_symbols(object: &LoadedObject) -> Option<(PathBuf, Symbols)> {
    Some((OsStr::from_bytes(object.path.to_bytes()).into(), Symbols::of(object)?))
}

/// The first loaded library whose name begins so.
fn loaded(prefix: &str) -> Option<(PathBuf, Symbols)> {
    let is_it = |symbols: &Symbols| symbols.soname().is_some_and(|name| name.to_bytes().starts_with(prefix.as_bytes()));
    first_object(|object| path_and_symbols(object).filter(|(_, symbols)| is_it(symbols)))
}

/// For good, as CUPTI does not survive being unloaded.
fn load(path: &Path) -> Option<(PathBuf, Symbols)> {
    let name = CString::new(path.as_os_str().as_bytes()).ok()?;
    // SAFETY: the names are C strings, and the library is NVIDIA's. The program must not find our error.
    let inside = unsafe {
        let library = libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        let inside = if library.is_null() { library } else { libc::dlsym(library, c"cuptiGetTimestamp".as_ptr()) };
        libc::dlerror();
        inside
    };
    object_at(inside as usize, path_and_symbols)?
}

/// As it was started, which in a virtual environment is not the file that runs.
fn python_interpreter() -> Option<&'static Path> {
    python::is_loaded().then_some(())?;
    // SAFETY: the kernel gives every process this C string.
    let name = unsafe { CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as _) };
    Some(OsStr::from_bytes(name.to_bytes()).as_ref())
}

/// Subscribes `callback` to the first CUPTI that takes it. One that the program has loaded is the only one tried.
pub fn subscribe(callback: *const ()) -> Result<(Cupti, Subscriber), String> {
    let own = loaded("libcupti");
    let runtime = loaded("libcudart").map(|(path, _)| path);
    let others = if own.is_some() { Vec::new() } else { candidates(python_interpreter(), runtime.as_deref()) };
    let mut failure = None;
    for (path, symbols) in own.into_iter().chain(others.iter().filter_map(|path| load(path))) {
        let is_known = LIBRARIES.iter().any(|(name, _)| symbols.soname().map(CStr::to_bytes) == Some(name.as_bytes()));
        let Some(cupti) = Cupti::of(symbols).filter(|_| is_known) else {
            failure.get_or_insert(format!("{} is not the CUPTI of CUDA 11.8 to 13", path.display()));
            continue;
        };
        let mut subscriber = 0;
        // SAFETY: the callback has the type that CUPTI expects.
        match unsafe { (cupti.subscribe)(&mut subscriber, callback, 0) } {
            SUCCESS => return Ok((cupti, subscriber)),
            HAS_SUBSCRIBER => return Err(super::warning::RIVAL.into()),
            status => {
                _ = failure.get_or_insert(format!(
                    "{} does not fit the driver, or that has no device (error {status}); {REMEDY}",
                    path.display()
                ))
            }
        }
    }
    Err(failure.unwrap_or_else(|| format!("no CUPTI of CUDA 11.8 to 13 was found; {REMEDY}")))
}

/// The UUID and the model of a device, from the driver. Each is empty if it does not answer.
pub fn describe_device(ordinal: u32) -> [String; 2] {
    let function = |name| first_object(|object| Symbols::of(object)?.address_of(name));
    let (mut uuid, mut model) = ([0u8; 16], [0u8; 128]);
    // SAFETY: the signatures are those of `cuda.h`, and the last byte of the name stays zero.
    let has_uuid = unsafe {
        if let Some(address) = function(c"cuDeviceGetName") {
            let name_of = std::mem::transmute::<usize, extern "C" fn(*mut c_void, c_int, u32) -> Status>(address);
            name_of(model.as_mut_ptr().cast(), model.len() as c_int - 1, ordinal);
        }
        // Unlike the first version, it tells the partitions of a device apart.
        function(c"cuDeviceGetUuid_v2").is_some_and(|address| {
            std::mem::transmute::<usize, extern "C" fn(&mut [u8; 16], u32) -> Status>(address)(&mut uuid, ordinal)
                == SUCCESS
        })
    };
    let id = if has_uuid { format!("{:032x}", u128::from_be_bytes(uuid)) } else { String::new() };
    [id, CStr::from_bytes_until_nul(&model).unwrap_or_default().to_string_lossy().into()]
}
