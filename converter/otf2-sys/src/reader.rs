//! Reads an archive, one location at a time.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::NonNull;

use crate::definition::{self, DefinitionSink};
use crate::error::{Error, SUCCESS, Status};
use crate::event::{self, Attributes, EventSink};
use crate::ffi::{Handle, RecordFunctions, c_path};
use crate::library::Library;
use crate::writer::{MAX_CHUNK_BYTES, MIN_CHUNK_BYTES, POSIX_SUBSTRATE};

const EVENTS_PER_STEP: u64 = 1 << 16;

/// A note on a moment or a stretch of the trace, from the archive's marker file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    pub time: u64,
    pub scope_type: u8,
    pub scope: u64,
    pub text: String,
}

/// An open archive. Opening is cheap, and the library searches a list of all the locations that a reader has seen, so
/// take a new one for each location.
pub struct Reader {
    library: &'static Library,
    handle: NonNull<c_void>,
}

/// The sizes of an archive's chunks.
#[derive(Clone, Copy)]
pub struct ChunkBytes {
    pub events: u64,
    /// Also those of markers.
    pub definitions: u64,
}

impl Reader {
    /// The name of `anchor` has to end in `.otf2`.
    pub fn open(library: &'static Library, anchor: &Path) -> Result<Self, Error> {
        let anchor = c_path(anchor)?;
        // SAFETY: the path is terminated.
        let handle = library.check_handle(unsafe { (library.functions.Reader_Open)(anchor.as_ptr()) })?;
        let reader = Self { library, handle };
        reader.call(library.functions.Reader_SetSerialCollectiveCallbacks)?;
        Ok(reader)
    }

    fn call(&self, function: unsafe extern "C" fn(Handle) -> Status) -> Result<(), Error> {
        // SAFETY: the function takes an open reader.
        self.library.check(unsafe { function(self.handle.as_ptr()) })
    }

    fn get<T>(&self, function: unsafe extern "C" fn(Handle, *mut T) -> Status, mut value: T) -> Result<T, Error> {
        // SAFETY: the function takes an open reader and a place for its answer.
        self.library.check(unsafe { function(self.handle.as_ptr(), &mut value) }).map(|()| value)
    }

    pub fn creator(&self) -> Result<String, Error> {
        let text = self.get(self.library.functions.Reader_GetCreator, std::ptr::null_mut())?;
        // SAFETY: the answer is null, or a terminated string from malloc that is ours to free.
        unsafe {
            let creator = owned_text(text);
            libc::free(text.cast());
            Ok(creator)
        }
    }

    /// `None` if the archive has no such property.
    pub fn flag(&self, name: &CStr) -> Option<bool> {
        let (function, mut value) = (self.library.functions.Reader_GetBoolProperty, false);
        // SAFETY: the reader is open, the name is terminated, and the answer has a place.
        self.library.check(unsafe { function(self.handle.as_ptr(), name.as_ptr(), &mut value) }).ok().map(|()| value)
    }

    pub fn trace_id(&self) -> Result<u64, Error> {
        self.get(self.library.functions.Reader_GetTraceId, 0)
    }

    /// Whether each location has files of its own, as opposed to a SIONlib container.
    pub fn has_plain_files(&self) -> Result<bool, Error> {
        Ok(self.get(self.library.functions.Reader_GetFileSubstrate, 0)? == POSIX_SUBSTRATE)
    }

    pub fn chunk_bytes(&self) -> Result<ChunkBytes, Error> {
        let (mut events, mut definitions) = (0, 0);
        let function = self.library.functions.Reader_GetChunkSize;
        // SAFETY: the reader is open, and both answers have a place.
        self.library.check(unsafe { function(self.handle.as_ptr(), &mut events, &mut definitions) })?;
        match [events, definitions].into_iter().find(|bytes| !(MIN_CHUNK_BYTES..=MAX_CHUNK_BYTES).contains(bytes)) {
            Some(bytes) => Err(Error(format!("{bytes} bytes is no valid chunk size"))),
            None => Ok(ChunkBytes { events, definitions }),
        }
    }

    /// Gives `sink` every global definition. Check first that their file [is finished](crate::is_finished).
    pub fn read_definitions(&mut self, mut sink: DefinitionSink) -> Result<(), Error> {
        let (library, functions, reader) = (self.library, &self.library.functions, self.handle.as_ptr());
        let declared = self.get(functions.Reader_GetNumberOfGlobalDefinitions, 0)?;
        let mut read = 0;
        // SAFETY: the callbacks get the `DefinitionSink` that they expect, and are not called after this block.
        unsafe {
            let definitions = library.check_handle((functions.Reader_GetGlobalDefReader)(reader))?.as_ptr();
            let table = library.check_handle((functions.GlobalDefReaderCallbacks_New)())?.as_ptr();
            fill(table, &library.definitions, &definition::callbacks());
            let sink = (&raw mut sink).cast();
            let status = (functions.Reader_RegisterGlobalDefCallbacks)(reader, definitions, table, sink);
            (functions.GlobalDefReaderCallbacks_Delete)(table);
            library.check(status)?;
            library.check((functions.Reader_ReadGlobalDefinitions)(reader, definitions, declared, &mut read))?;
            library.check((functions.Reader_CloseGlobalDefReader)(reader, definitions))?;
        }
        if read == declared { Ok(()) } else { Err(Error(format!("it holds {read} of {declared} definitions"))) }
    }

    /// Reads a location's mapping tables and clock offsets, without which its events have wrong ids and times. Check
    /// first that their file, of `file_bytes`, [is finished](crate::is_finished).
    pub fn read_local_definitions(&mut self, location: u64, file_bytes: u64) -> Result<(), Error> {
        let (library, functions, reader) = (self.library, &self.library.functions, self.handle.as_ptr());
        // SAFETY: each handle is used between its opening and its closing.
        unsafe {
            library.check((functions.Reader_SelectLocation)(reader, location))?;
            self.call(functions.Reader_OpenDefFiles)?;
            let definitions = library.check_handle((functions.Reader_GetDefReader)(reader, location))?.as_ptr();
            library.check((functions.Reader_ReadLocalDefinitions)(reader, definitions, file_bytes, &mut 0))?;
            library.check((functions.Reader_CloseDefReader)(reader, definitions))
        }
    }

    /// Gives `sink` up to `limit` events of a location; [`crate::EventFile`] knows the limit.
    pub fn read_events<S: EventSink>(&mut self, location: u64, limit: u64, sink: &mut S) -> Result<u64, Error> {
        let (library, functions, reader) = (self.library, &self.library.functions, self.handle.as_ptr());
        let sink: *mut S = sink;
        let mut total = 0;
        // SAFETY: the callbacks get the `S` that they expect, which is otherwise used only between the library's
        // calls. They are not called after this block.
        unsafe {
            library.check((functions.Reader_SelectLocation)(reader, location))?;
            self.call(functions.Reader_OpenEvtFiles)?;
            let events = library.check_handle((functions.Reader_GetEvtReader)(reader, location))?.as_ptr();
            let table = library.check_handle((functions.EvtReaderCallbacks_New)())?.as_ptr();
            fill(table, &library.events, &event::callbacks::<S>());
            let status = (functions.Reader_RegisterEvtCallbacks)(reader, events, table, sink.cast());
            (functions.EvtReaderCallbacks_Delete)(table);
            library.check(status)?;
            while total < limit {
                let (step, mut read) = (EVENTS_PER_STEP.min(limit - total), 0);
                library.check((functions.Reader_ReadLocalEvents)(reader, events, step, &mut read))?;
                total += read;
                if !(*sink).go_on(total) || read < step {
                    break;
                }
            }
            library.check((functions.Reader_CloseEvtReader)(reader, events))?;
        }
        Ok(total)
    }

    /// Check first that the marker file, of `file_bytes`, [is finished](crate::is_finished).
    pub fn read_markers(&mut self, file_bytes: u64) -> Result<Vec<Marker>, Error> {
        unsafe extern "C" fn take(
            markers: Handle,
            time: u64,
            _duration: u64,
            _category: u32,
            scope_type: u8,
            scope: u64,
            text: *const c_char,
        ) -> c_int {
            // SAFETY: registered below with an exclusive pointer to the vector; the text is terminated.
            unsafe {
                (*markers.cast::<Vec<Marker>>()).push(Marker { time, scope_type, scope, text: owned_text(text) })
            };
            0
        }
        let (library, functions, reader) = (self.library, &self.library.functions, self.handle.as_ptr());
        let mut markers = Vec::<Marker>::new();
        // SAFETY: the callback gets the vector that it expects, and is not called after this block.
        unsafe {
            let file = library.check_handle((functions.Reader_GetMarkerReader)(reader))?.as_ptr();
            let table = library.check_handle((functions.MarkerReaderCallbacks_New)())?.as_ptr();
            (functions.MarkerReaderCallbacks_SetMarkerCallback)(table, take as *const ());
            let status = (functions.Reader_RegisterMarkerCallbacks)(reader, file, table, (&raw mut markers).cast());
            (functions.MarkerReaderCallbacks_Delete)(table);
            library.check(status)?;
            library.check((functions.Reader_ReadMarkers)(reader, file, file_bytes, &mut 0))?;
            library.check((functions.Reader_CloseMarkerReader)(reader, file))?;
        }
        Ok(markers)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // Nothing is lost if closing fails.
        let _ = self.call(self.library.functions.Reader_Close);
    }
}

/// # Safety
/// `table` is a table of callbacks of the family that `kinds` and `callbacks` belong to.
unsafe fn fill(table: Handle, kinds: &[RecordFunctions], callbacks: &[*const ()]) {
    for (kind, &callback) in kinds.iter().zip(callbacks) {
        if let Some(set_callback) = kind.set_callback {
            // SAFETY: as the caller promises. It fails only for a null table.
            unsafe { set_callback(table, callback) };
        }
    }
}

/// # Safety
/// `text` is null or terminated.
unsafe fn owned_text(text: *const c_char) -> String {
    // SAFETY: as the caller promises.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
}

impl Attributes {
    pub fn number(&self, library: &Library, attribute: u32) -> Option<u64> {
        let (functions, mut number) = (&library.functions, 0);
        // SAFETY: the list lives during the callback, which only lends it.
        let is_there = unsafe {
            (functions.AttributeList_TestAttributeByID)(self.0, attribute)
                && (functions.AttributeList_GetUint64)(self.0, attribute, &mut number) == SUCCESS
        };
        is_there.then_some(number)
    }
}
