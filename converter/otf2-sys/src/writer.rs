//! Writes an archive.
//!
//! Nothing here closes itself when dropped. After a failed write the library has freed a buffer that closing would
//! free again, and an archive that is given up must not get its anchor file.

use std::ffi::{CStr, c_void};
use std::path::Path;
use std::ptr::{NonNull, null_mut};

use crate::callbacks::{FLUSH, LOCKING, ONE_CHUNK};
use crate::definition::Definition;
use crate::error::{Error, SUCCESS, Status};
use crate::event::Event;
use crate::ffi::{Handle, c_path};
use crate::library::Library;

pub const MIN_CHUNK_BYTES: u64 = 256 << 10;
pub const MAX_CHUNK_BYTES: u64 = 16 << 20;
pub(crate) const POSIX_SUBSTRATE: u8 = 1;
const WRITE_MODE: u8 = 0;
const NO_COMPRESSION: u8 = 1;

/// An archive being written. Threads may write different locations at once.
pub struct Archive {
    library: &'static Library,
    handle: NonNull<c_void>,
}

// SAFETY: the archive has locking callbacks, with which the library allows its use from several threads.
unsafe impl Sync for Archive {}

impl Archive {
    /// Starts `folder/name.otf2`. The largest definition has to fit into `definition_chunk_bytes`.
    pub fn create(
        library: &'static Library,
        folder: &Path,
        name: &CStr,
        creator: &CStr,
        definition_chunk_bytes: u64,
    ) -> Result<Self, Error> {
        let (functions, folder) = (&library.functions, c_path(folder)?);
        // SAFETY: the strings are terminated, and the tables of callbacks are static.
        unsafe {
            let handle = library.check_handle((functions.Archive_Open)(
                folder.as_ptr(),
                name.as_ptr(),
                WRITE_MODE,
                MIN_CHUNK_BYTES,
                definition_chunk_bytes,
                POSIX_SUBSTRATE,
                NO_COMPRESSION,
            ))?;
            let archive = handle.as_ptr();
            library.check((functions.Archive_SetFlushCallbacks)(archive, &FLUSH, null_mut()))?;
            library.check((functions.Archive_SetMemoryCallbacks)(archive, &ONE_CHUNK, null_mut()))?;
            library.check((functions.Archive_SetLockingCallbacks)(archive, &LOCKING, null_mut()))?;
            library.check((functions.Archive_SetSerialCollectiveCallbacks)(archive))?;
            library.check((functions.Archive_SetCreator)(archive, creator.as_ptr()))?;
            library.check((functions.Archive_OpenEvtFiles)(archive))?;
            library.check((functions.Archive_OpenDefFiles)(archive))?;
            Ok(Self { library, handle })
        }
    }

    pub fn set_property(&mut self, name: &CStr, value: bool) -> Result<(), Error> {
        let function = self.library.functions.Archive_SetBoolProperty;
        // SAFETY: the archive is open and the name terminated.
        self.library.check(unsafe { function(self.handle.as_ptr(), name.as_ptr(), value, true) })
    }

    /// The writer of a location's events. The library keeps one per location, so ask once for each.
    pub fn events(&self, location: u64) -> Result<EventWriter<'_>, Error> {
        // SAFETY: the archive is open.
        let writer = unsafe { (self.library.functions.Archive_GetEvtWriter)(self.handle.as_ptr(), location) };
        Ok(EventWriter {
            archive: self,
            location,
            handle: self.library.check_handle(writer)?,
            attributes: null_mut(),
            failure: None,
        })
    }

    /// Writes the marker file: one category, and each marker's time, location and text.
    pub fn write_markers<'a>(
        &mut self,
        group: &CStr,
        category: &CStr,
        markers: impl IntoIterator<Item = (u64, u64, &'a CStr)>,
    ) -> Result<(), Error> {
        let (library, functions, archive) = (self.library, &self.library.functions, self.handle.as_ptr());
        let (id, severity, duration, scope) = (0, 0, 0, crate::constants::marker_scope::LOCATION);
        // SAFETY: the writer is used between its opening and its closing, and the strings are terminated.
        unsafe {
            let writer = library.check_handle((functions.Archive_GetMarkerWriter)(archive))?.as_ptr();
            let (define, write) = (functions.MarkerWriter_WriteDefMarker, functions.MarkerWriter_WriteMarker);
            library.check(define(writer, id, group.as_ptr(), category.as_ptr(), severity))?;
            for (time, location, text) in markers {
                library.check(write(writer, time, duration, id, scope, location, text.as_ptr()))?;
            }
            library.check((functions.Archive_CloseMarkerWriter)(archive, writer))
        }
    }

    /// Ends the events. What is left is to write the global definitions.
    pub fn into_definitions(self) -> Result<DefinitionWriter, Error> {
        let (library, functions, archive) = (self.library, &self.library.functions, self.handle.as_ptr());
        // SAFETY: the archive is open, and no event writer borrows it any more.
        let handle = unsafe {
            library.check((functions.Archive_CloseEvtFiles)(archive))?;
            library.check((functions.Archive_CloseDefFiles)(archive))?;
            library.check_handle((functions.Archive_GetGlobalDefWriter)(archive))?
        };
        Ok(DefinitionWriter { archive: self, handle })
    }

    #[cold]
    fn check_record(&self, status: Option<Status>) -> Result<(), Error> {
        self.library.check(status.ok_or_else(|| Error("the OTF2 library cannot write this kind of record".into()))?)
    }
}

pub struct EventWriter<'a> {
    archive: &'a Archive,
    location: u64,
    handle: NonNull<c_void>,
    /// For the next event. Null until one has had any; the library empties the list as it writes it.
    attributes: Handle,
    failure: Option<Error>,
}

impl EventWriter<'_> {
    /// Gives the next event an attribute whose value is a source code location.
    pub fn attach_source_location(&mut self, attribute: u32, location: u32) {
        self.attach(self.archive.library.functions.AttributeList_AddSourceCodeLocationRef, attribute, location);
    }

    pub fn attach_number(&mut self, attribute: u32, number: u64) {
        self.attach(self.archive.library.functions.AttributeList_AddUint64, attribute, number);
    }

    fn attach<T>(&mut self, add: unsafe extern "C" fn(Handle, u32, T) -> Status, attribute: u32, value: T) {
        let library = self.archive.library;
        if self.failure.is_none() {
            // SAFETY: the list is this writer's own, and the library refuses a null one.
            let status = unsafe {
                if self.attributes.is_null() {
                    self.attributes = (library.functions.AttributeList_New)();
                }
                add(self.attributes, attribute, value)
            };
            self.failure = library.check(status).err();
        }
    }

    /// Times must not decrease. After a failure nothing more is written, and [`Self::close`] reports it.
    #[inline(always)]
    pub fn write(&mut self, time: u64, event: Event<'_>) {
        if self.failure.is_none() {
            // SAFETY: the writer is open, and borrowed exclusively.
            let status =
                unsafe { event.write(&self.archive.library.events, self.handle.as_ptr(), self.attributes, time) };
            if status != Some(SUCCESS) {
                self.failure = self.archive.check_record(status).err();
            }
        }
    }

    /// Finishes the location, and says how many events it has. It also gets an empty file of local definitions, whose
    /// absence readers report as errors.
    pub fn close(self) -> Result<u64, Error> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        let (library, archive): (_, Handle) = (self.archive.library, self.archive.handle.as_ptr());
        let (functions, mut events) = (&library.functions, 0);
        // SAFETY: each writer is used between its opening and its closing.
        unsafe {
            if !self.attributes.is_null() {
                library.check((functions.AttributeList_Delete)(self.attributes))?;
            }
            library.check((functions.EvtWriter_GetNumberOfEvents)(self.handle.as_ptr(), &mut events))?;
            library.check((functions.Archive_CloseEvtWriter)(archive, self.handle.as_ptr()))?;
            let definitions = library.check_handle((functions.Archive_GetDefWriter)(archive, self.location))?;
            library.check((functions.Archive_CloseDefWriter)(archive, definitions.as_ptr()))?;
        }
        Ok(events)
    }
}

pub struct DefinitionWriter {
    archive: Archive,
    handle: NonNull<c_void>,
}

impl DefinitionWriter {
    pub fn write(&mut self, definition: Definition<'_>) -> Result<(), Error> {
        // SAFETY: the writer is open, and borrowed exclusively.
        self.archive.check_record(unsafe { definition.write(&self.archive.library.definitions, self.handle.as_ptr()) })
    }

    /// Finishes the archive, last of all with its anchor file.
    pub fn close(self) -> Result<(), Error> {
        let (library, archive) = (self.archive.library, self.archive.handle.as_ptr());
        // SAFETY: both handles are open, and are not used again.
        unsafe {
            library.check((library.functions.Archive_CloseGlobalDefWriter)(archive, self.handle.as_ptr()))?;
            library.check((library.functions.Archive_Close)(archive))
        }
    }
}
