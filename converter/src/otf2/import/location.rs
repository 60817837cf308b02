//! Reads one location, and writes it as one thread's chunks.

use std::io::ErrorKind;
use std::path::Path;

use otf2_sys::{EventFile, EventSink, Reader};
use rankline_analysis::Progress;
use rankline_trace_format::{StreamEncoder, Ticks};

use super::encoder::{Encoder, Feed};
use super::faults::{Faults, FileFault};
use super::layout::Location;
use super::parts::Part;
use super::translate::{Translator, Used};
use super::{ArchiveInput, len};
use crate::error::{Error, Result};

const WORTH_A_THREAD_BYTES: u64 = 256 << 10;

/// What is left to know of a location once its events are written.
pub(super) struct Summary {
    pub events: u64,
    pub last_tick: Ticks,
    pub is_whole: bool,
    pub used: Used,
    pub faults: Faults,
}

pub(super) fn import(
    source: &ArchiveInput,
    position: usize,
    part: &Part,
    shown: &Path,
    progress: &Progress,
) -> Result<Summary> {
    progress.check()?;
    let location = &source.layout.locations[position];
    let events = source.archive.events_of(location.id);
    let bytes = len(&events).unwrap_or(0);
    let file = match len(&events).map(|_| EventFile::examine(&events, source.chunk_bytes.events)).transpose() {
        Ok(file) => file,
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => None,
        // It may pass, and an import that went on without the file would stay in the cache.
        Err(cause) => {
            let (fault, remedy) = (format!("cannot be read ({cause})"), "try again, or move that file away");
            return Err(Error::BadArchive { path: events, fault, remedy });
        }
    };
    // A location that is more than one worker's share would leave the other cores idle.
    let share = source.event_bytes / rayon::current_num_threads() as u64;
    let is_largest_job = bytes > WORTH_A_THREAD_BYTES.max(share + share / 2);
    let mut encoder = Encoder::new(source.writer(location.rank), StreamEncoder::new(location.thread), part);
    let outcome = encoder.run(is_largest_job, |feed| {
        let translator = Translator::new(source, position);
        let mut sink = Sink { translator, feed, can_write: true, progress, bytes_per_event: 0.0, events_reported: 0 };
        let fault = sink.read(source, location, file, bytes).err();
        sink.translator.end();
        sink.write(true);
        (fault, sink.translator.into_findings())
    });
    let (fault, (used, mut faults, last_tick)) = outcome.map_err(Error::writing(shown))?;
    progress.check()?;
    match fault {
        Some(FileFault::NoLocalDefinitions) => {
            faults.files.push((FileFault::NoLocalDefinitions, source.archive.definitions_of(location.id)));
        }
        Some(fault) => faults.files.push((fault, events)),
        None => faults.never_left += encoder.stream.open_regions().len() as u64,
    }
    Ok(Summary { events: encoder.writer.events_written(), last_tick, is_whole: fault.is_none(), used, faults })
}

struct Sink<'a, 'b, 'c> {
    translator: Translator<'a>,
    feed: Feed<'b, 'c>,
    can_write: bool,
    progress: &'a Progress,
    bytes_per_event: f64,
    events_reported: u64,
}

/// Gives `sink` the events that the location's `file` holds.
pub(super) fn read_events(
    source: &ArchiveInput,
    location: &Location,
    file: &EventFile,
    sink: &mut impl EventSink,
) -> Result<(), FileFault> {
    if file.events > 0 {
        let mut reader = Reader::open(source.library, &source.anchor).map_err(|_| FileFault::Missing)?;
        let definitions = source.archive.definitions_of(location.id);
        let has_definitions = match len(&definitions) {
            None | Some(0) => !source.needs_local_definitions,
            Some(bytes) => {
                otf2_sys::is_finished(&definitions, source.chunk_bytes.definitions).unwrap_or(false)
                    && reader.read_local_definitions(location.id, bytes).is_ok()
            }
        };
        if !has_definitions {
            return Err(FileFault::NoLocalDefinitions);
        }
        if reader.read_events(location.id, file.events, sink).ok() != Some(file.events) {
            return Err(FileFault::Damaged);
        }
    }
    if file.is_finished { Ok(()) } else { Err(FileFault::CutShort) }
}

impl Sink<'_, '_, '_> {
    fn read(
        &mut self,
        source: &ArchiveInput,
        location: &Location,
        file: Option<EventFile>,
        event_bytes: u64,
    ) -> Result<(), FileFault> {
        let Some(file) = file else {
            return if location.declared_empty && event_bytes == 0 { Ok(()) } else { Err(FileFault::Missing) };
        };
        self.bytes_per_event = event_bytes as f64 / file.events.max(1) as f64;
        read_events(source, location, &file, self)
    }

    #[inline(never)]
    fn write(&mut self, all: bool) {
        self.can_write &= self.feed.send(self.translator.lookahead.release(all));
    }
}

impl EventSink for Sink<'_, '_, '_> {
    #[inline(always)]
    fn take(&mut self, time: u64, event: otf2_sys::Event<'_>, attributes: &otf2_sys::Attributes) {
        self.translator.read_payload(&event, attributes);
        self.translator.take(time, &event);
        if self.translator.lookahead.is_due() {
            self.write(false);
        }
    }

    fn go_on(&mut self, events_read: u64) -> bool {
        let events = events_read - std::mem::replace(&mut self.events_reported, events_read);
        self.progress.advance((events as f64 * self.bytes_per_event) as u64).is_ok() && self.can_write
    }
}
