//! Finds the library and its functions.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::ptr::NonNull;
use std::sync::OnceLock;

use crate::callbacks::{FlushCallbacks, LockingCallbacks, MemoryCallbacks};
use crate::error::{Error, LIBRARY_VARIABLE, LoadError, SUCCESS, Status, note_failure, take_first_failure};
use crate::ffi::{Handle, RecordFunctions, Untyped};
use crate::{definition, event};

/// Upstream's name, Debian's, the development link, and last those of 2.x, so that it is refused with the reason.
const NAMES: [&str; 6] = [
    "libotf2.so.10",
    "libopen-trace-format2.so.10",
    "libotf2.so",
    "libotf2.so.7",
    "libopen-trace-format2.so.7",
    "libotf2.so.5",
];
/// The library cannot be asked for its version, but this function came with the incompatible changes of 3.0.
const SINCE_VERSION_3: &str = "OTF2_GlobalDefWriter_WriteInterComm";

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        /// Named as in the headers, without `OTF2_`.
        #[allow(non_snake_case)]
        pub(crate) struct Functions {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Functions {
            fn find(library: &libloading::Library) -> Result<Self, &'static str> {
                Ok(Self { $($name: {
                    let symbol = concat!("OTF2_", stringify!($name));
                    find(library, symbol).ok_or(symbol)?
                },)* })
            }
        }
    };
}

functions! {
    Error_RegisterCallback(*const (), Handle) -> *const ();
    Error_GetDescription(Status) -> *const c_char;

    Reader_Open(*const c_char) -> Handle;
    Reader_Close(Handle) -> Status;
    Reader_SetSerialCollectiveCallbacks(Handle) -> Status;
    Reader_GetCreator(Handle, *mut *mut c_char) -> Status;
    Reader_GetChunkSize(Handle, *mut u64, *mut u64) -> Status;
    Reader_GetFileSubstrate(Handle, *mut u8) -> Status;
    Reader_GetBoolProperty(Handle, *const c_char, *mut bool) -> Status;
    Reader_GetTraceId(Handle, *mut u64) -> Status;
    Reader_GetNumberOfGlobalDefinitions(Handle, *mut u64) -> Status;
    Reader_SelectLocation(Handle, u64) -> Status;
    Reader_OpenDefFiles(Handle) -> Status;
    Reader_OpenEvtFiles(Handle) -> Status;
    Reader_GetGlobalDefReader(Handle) -> Handle;
    Reader_GetDefReader(Handle, u64) -> Handle;
    Reader_GetEvtReader(Handle, u64) -> Handle;
    Reader_GetMarkerReader(Handle) -> Handle;
    Reader_CloseGlobalDefReader(Handle, Handle) -> Status;
    Reader_CloseDefReader(Handle, Handle) -> Status;
    Reader_CloseEvtReader(Handle, Handle) -> Status;
    Reader_CloseMarkerReader(Handle, Handle) -> Status;
    Reader_RegisterGlobalDefCallbacks(Handle, Handle, Handle, Handle) -> Status;
    Reader_RegisterEvtCallbacks(Handle, Handle, Handle, Handle) -> Status;
    Reader_RegisterMarkerCallbacks(Handle, Handle, Handle, Handle) -> Status;
    Reader_ReadGlobalDefinitions(Handle, Handle, u64, *mut u64) -> Status;
    Reader_ReadLocalDefinitions(Handle, Handle, u64, *mut u64) -> Status;
    Reader_ReadLocalEvents(Handle, Handle, u64, *mut u64) -> Status;
    Reader_ReadMarkers(Handle, Handle, u64, *mut u64) -> Status;
    GlobalDefReaderCallbacks_New() -> Handle;
    GlobalDefReaderCallbacks_Delete(Handle);
    EvtReaderCallbacks_New() -> Handle;
    EvtReaderCallbacks_Delete(Handle);
    MarkerReaderCallbacks_New() -> Handle;
    MarkerReaderCallbacks_Delete(Handle);
    MarkerReaderCallbacks_SetMarkerCallback(Handle, *const ()) -> Status;

    Archive_Open(*const c_char, *const c_char, u8, u64, u64, u8, u8) -> Handle;
    Archive_Close(Handle) -> Status;
    Archive_SetSerialCollectiveCallbacks(Handle) -> Status;
    Archive_SetFlushCallbacks(Handle, *const FlushCallbacks, Handle) -> Status;
    Archive_SetMemoryCallbacks(Handle, *const MemoryCallbacks, Handle) -> Status;
    Archive_SetLockingCallbacks(Handle, *const LockingCallbacks, Handle) -> Status;
    Archive_SetCreator(Handle, *const c_char) -> Status;
    Archive_SetBoolProperty(Handle, *const c_char, bool, bool) -> Status;
    Archive_OpenEvtFiles(Handle) -> Status;
    Archive_CloseEvtFiles(Handle) -> Status;
    Archive_OpenDefFiles(Handle) -> Status;
    Archive_CloseDefFiles(Handle) -> Status;
    Archive_GetEvtWriter(Handle, u64) -> Handle;
    Archive_GetDefWriter(Handle, u64) -> Handle;
    Archive_GetGlobalDefWriter(Handle) -> Handle;
    Archive_GetMarkerWriter(Handle) -> Handle;
    Archive_CloseEvtWriter(Handle, Handle) -> Status;
    Archive_CloseDefWriter(Handle, Handle) -> Status;
    Archive_CloseGlobalDefWriter(Handle, Handle) -> Status;
    Archive_CloseMarkerWriter(Handle, Handle) -> Status;
    AttributeList_New() -> Handle;
    AttributeList_Delete(Handle) -> Status;
    AttributeList_AddSourceCodeLocationRef(Handle, u32, u32) -> Status;
    AttributeList_AddUint64(Handle, u32, u64) -> Status;
    AttributeList_TestAttributeByID(Handle, u32) -> bool;
    AttributeList_GetUint64(Handle, u32, *mut u64) -> Status;
    EvtWriter_GetNumberOfEvents(Handle, *mut u64) -> Status;
    MarkerWriter_WriteDefMarker(Handle, u32, *const c_char, *const c_char, u8) -> Status;
    MarkerWriter_WriteMarker(Handle, u64, u64, u32, u8, u64, *const c_char) -> Status;
}

fn find<F: Copy>(library: &libloading::Library, symbol: &str) -> Option<F> {
    // SAFETY: every caller gives the type that the headers of 3.0 to 3.2 declare, and the library is never unloaded.
    unsafe { library.get::<F>(symbol.as_bytes()) }.ok().map(|function| *function)
}

pub struct Library {
    pub(crate) functions: Functions,
    pub(crate) events: [RecordFunctions; event::KINDS.len()],
    pub(crate) definitions: [RecordFunctions; definition::KINDS.len()],
    _loaded: libloading::Library,
}

impl Library {
    /// The library that `RANKLINE_OTF2_LIBRARY` names, or else a release's own, or else the first usable one that the
    /// loader finds.
    pub fn get() -> Result<&'static Self, LoadError> {
        static LIBRARY: OnceLock<Result<Library, LoadError>> = OnceLock::new();
        let load = || match std::env::var_os(LIBRARY_VARIABLE).filter(|name| !name.is_empty()) {
            Some(name) => Self::load(&name),
            None => Self::search(),
        };
        LIBRARY.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    /// Whether it has the records that came with 3.2.
    pub fn knows_matched_probes(&self) -> bool {
        event::KINDS.iter().zip(&self.events).any(|(&kind, found)| kind == "MpiMrecv" && found.write.is_some())
    }

    fn search() -> Result<Self, LoadError> {
        let mut failure = LoadError::NotFound { cause: format!("there is no {}", NAMES[..3].join(" or ")) };
        // A run path would find it too, but would cost every rank of `record` dozens of failed look-ups as it starts.
        let packed = || Some(std::env::current_exe().ok()?.parent()?.parent()?.join("lib/rankline").join(NAMES[0]));
        for name in packed().into_iter().chain(NAMES.map(Into::into)) {
            match Self::load(name.as_ref()) {
                Ok(library) => return Ok(library),
                Err(LoadError::NotFound { .. }) => {}
                Err(unusable) => failure = unusable,
            }
        }
        Err(failure)
    }

    fn load(name: &OsStr) -> Result<Self, LoadError> {
        // SAFETY: the OTF2 library has no initialisers with preconditions.
        let loaded = unsafe { libloading::Library::new(name) };
        let loaded = loaded.map_err(|cause| LoadError::NotFound { cause: cause.to_string() })?;
        let name = name.to_string_lossy().into_owned();
        let has = |symbol| find::<Untyped>(&loaded, symbol).is_some();
        if has("OTF2_Reader_Open") && !has(SINCE_VERSION_3) {
            return Err(LoadError::TooOld { name });
        }
        let functions = Functions::find(&loaded).map_err(|symbol| LoadError::NotOtf2 { name, symbol })?;
        let record = |writer: &str, callbacks: &str, kind: &str| RecordFunctions {
            write: find(&loaded, &format!("OTF2_{writer}{kind}")),
            set_callback: find(&loaded, &format!("OTF2_{callbacks}_Set{kind}Callback")),
        };
        let events = event::KINDS.map(|kind| record("EvtWriter_", "EvtReaderCallbacks", kind));
        let definitions =
            definition::KINDS.map(|kind| record("GlobalDefWriter_Write", "GlobalDefReaderCallbacks", kind));
        // SAFETY: the handler has the type of OTF2_ErrorCallback and needs no data.
        unsafe { (functions.Error_RegisterCallback)(note_failure as *const (), std::ptr::null_mut()) };
        Ok(Self { functions, events, definitions, _loaded: loaded })
    }
}

impl Library {
    /// The outcome of a call. The library returns success after a failed last write to a file, and only reports it.
    pub(crate) fn check(&self, status: Status) -> Result<(), Error> {
        let status = match take_first_failure() {
            SUCCESS => status,
            reported => reported,
        };
        if status == SUCCESS { Ok(()) } else { Err(self.describe(status)) }
    }

    pub(crate) fn check_handle(&self, handle: *mut c_void) -> Result<NonNull<c_void>, Error> {
        self.check(SUCCESS)?;
        NonNull::new(handle).ok_or_else(|| Error("the OTF2 library gave no reason".into()))
    }

    #[cold]
    fn describe(&self, status: Status) -> Error {
        // SAFETY: the function returns a static string for any code.
        let description = unsafe { CStr::from_ptr((self.functions.Error_GetDescription)(status)) };
        Error(description.to_string_lossy().into_owned())
    }
}
