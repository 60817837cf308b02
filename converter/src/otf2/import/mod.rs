//! Imports an OTF2 archive: first its definitions, then all locations in parallel, and last each process's own
//! definitions, which depend on what its events used.

mod clock;
mod communicators;
mod definitions;
mod encoder;
mod faults;
mod launches;
mod layout;
mod location;
mod lookahead;
mod metrics;
mod nesting;
mod parts;
mod process;
mod regions;
mod translate;

use std::fs;
use std::path::{Path, PathBuf};

use otf2_sys::constants::marker_scope;
use otf2_sys::{Definition, Library, Reader};
use rankline_analysis::Progress;
use rankline_trace_format::{CommId, FileDefinition, FileId, ProcessId, Rank, RunId, ShardWriter, TextId, Ticks};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::clock::Clock;
use self::communicators::{Communicator, Communicators};
use self::definitions::Definitions;
use self::faults::{Faults, FileFault};
use self::launches::Launches;
use self::layout::Layout;
use self::metrics::Metrics;
use self::parts::Parts;
use self::regions::Regions;
use super::CREATOR;
use super::archive::{Otf2Archive, entries};
use crate::error::{Error, Result};

/// A local definition file with no record in it is no longer than this.
const EMPTY_FILE_BYTES: u64 = 20;

/// All that is known of an archive before its events are read.
struct ArchiveInput<'a> {
    archive: &'a Otf2Archive,
    library: &'static Library,
    /// The anchor as the library is shown it.
    anchor: PathBuf,
    creator: String,
    run: RunId,
    chunk_bytes: otf2_sys::ChunkBytes,
    /// Of all locations.
    event_bytes: u64,
    /// Most local definition files that are there have mapping tables or clock offsets, so a location without its file
    /// has lost them.
    needs_local_definitions: bool,
    definitions: Definitions,
    /// See [`super::kinds::PAYLOAD_ATTRIBUTE`].
    payload_attribute: Option<u32>,
    clock: Clock,
    layout: Layout,
    communicators: Communicators,
    regions: Regions,
    metrics: Metrics,
    files: FxHashMap<u32, FileDefinition>,
    launches: Launches,
    marker_texts: Vec<String>,
    /// By position of the location, latest first.
    markers: FxHashMap<usize, Vec<(Ticks, TextId)>>,
}

pub(super) fn run(archive: &Otf2Archive, folder: &Path, shown: &Path, progress: &Progress) -> Result<Vec<String>> {
    let library = Library::get()?;
    let (_links, anchor) = archive.link_in(folder).map_err(Error::writing(shown))?;
    let (mut faults, mut notices) = (Faults::default(), Vec::new());
    let mut source = ArchiveInput::read(archive, library, anchor, &mut faults, &mut notices)?;
    source.launches = launches::find(&source, progress);
    let (locations, parts) = (&source.layout.locations, Parts::new(folder));

    progress.begin("Importing OTF2", source.event_bytes);
    let import_one =
        |position| location::import(&source, position, parts.of(position, locations.len()), shown, progress);
    let mut summaries: Vec<_> =
        (0..locations.len()).into_par_iter().with_max_len(1).map(import_one).collect::<Result<_>>()?;
    summaries.iter_mut().for_each(|summary| faults.absorb(std::mem::take(&mut summary.faults)));
    notices.extend(faults.notices());

    let Some(start) = summaries.iter().filter(|summary| summary.events > 0).map(|summary| summary.last_tick).min()
    else {
        let why: String = notices.iter().map(|notice| format!(" ({notice})")).collect();
        return Err(Error::damaged(archive.event_folder(), format!("holds no events that can be shown{why}")));
    };
    let ranks = source.layout.processes.len();
    (0..ranks).into_par_iter().try_for_each(|rank| {
        let part = parts.of(rank, ranks);
        let chunks = process::describe(&source, Rank(rank as u32), &summaries, &notices, start);
        chunks.and_then(|chunks| part.append(&chunks)).map_err(Error::writing(shown))
    })?;
    Ok(notices)
}

fn len(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| file.len())
}

impl<'a> ArchiveInput<'a> {
    fn read(
        archive: &'a Otf2Archive,
        library: &'static Library,
        anchor: PathBuf,
        faults: &mut Faults,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let bad_anchor = |cause| Error::damaged(archive.anchor(), format!("is damaged or cut short ({cause})"));
        otf2_sys::check_anchor(&anchor).map_err(bad_anchor)?;
        let mut reader = Reader::open(library, &anchor).map_err(bad_anchor)?;
        if !reader.has_plain_files().map_err(bad_anchor)? {
            return Err(Error::BadArchive {
                path: archive.anchor().into(),
                fault: "says that the events are not in plain files, as with SIONlib".into(),
                remedy: "record with SCOREP_TRACING_USE_SION=false",
            });
        }
        let path = archive.definitions();
        let chunk_bytes = reader.chunk_bytes().map_err(bad_anchor)?;
        if !otf2_sys::is_finished(&path, chunk_bytes.definitions)
            .map_err(|cause| Error::damaged(&path, format!("cannot be read ({cause})")))?
        {
            return Err(Error::damaged(&path, "is cut short"));
        }
        let definitions =
            Definitions::read(&mut reader).map_err(|cause| Error::damaged(&path, format!("is damaged ({cause})")))?;
        let clock = Clock::declared(&definitions).unwrap_or_else(|| {
            notices.push("the OTF2 archive does not state its timer's resolution; nanoseconds are assumed".into());
            Clock::NANOSECONDS
        });
        let creator = reader.creator().map_err(bad_anchor)?;
        let layout = Layout::new(&definitions);
        let communicators = Communicators::new(&definitions, &layout);
        let local_lens = layout.locations.par_iter().filter_map(|location| len(&archive.definitions_of(location.id)));
        let local_lens: Vec<u64> = local_lens.filter(|&len| len > 0).collect();
        let with_tables = local_lens.iter().filter(|&&len| len > EMPTY_FILE_BYTES).count();
        let needs_local_definitions = match local_lens.len() {
            0 => creator.starts_with("Score-P"),
            present => with_tables * 2 >= present,
        };
        notices.extend(admitted_losses(&reader));
        let mut source = Self {
            payload_attribute: definitions.number_attribute(super::kinds::PAYLOAD_ATTRIBUTE),
            archive,
            library,
            anchor,
            run: RunId(reader.trace_id().map_err(bad_anchor)?),
            chunk_bytes,
            event_bytes: layout.locations.par_iter().filter_map(|location| len(&archive.events_of(location.id))).sum(),
            needs_local_definitions,
            clock,
            regions: Regions::new(&definitions, creator.starts_with(CREATOR)),
            metrics: Metrics::new(&definitions),
            files: files(&definitions, &communicators),
            launches: Launches::default(),
            marker_texts: Vec::new(),
            markers: FxHashMap::default(),
            creator,
            layout,
            communicators,
            definitions,
        };
        source.read_markers(&mut reader, faults);
        faults.files.extend(source.stray_files().map(|path| (FileFault::Stray, path)));
        Ok(source)
    }

    fn stray_files(&self) -> impl Iterator<Item = PathBuf> {
        let location_of = |file: &Path| file.file_name()?.to_str()?.strip_suffix(".evt")?.parse::<u64>().ok();
        let is_stray = move |file: &PathBuf| location_of(file).is_some_and(|id| self.layout.location(id).is_none());
        let files = entries(self.archive.event_folder()).into_iter().filter(is_stray);
        files.filter(|file| len(file) > Some(EMPTY_FILE_BYTES))
    }

    /// A marker of more than one location goes to the first of its process, or of the trace.
    fn read_markers(&mut self, reader: &mut Reader, faults: &mut Faults) {
        let path = self.archive.markers();
        let Some(file_bytes) = len(&path) else { return };
        let is_finished = otf2_sys::is_finished(&path, self.chunk_bytes.definitions).unwrap_or(false);
        let Some(markers) = is_finished.then(|| reader.read_markers(file_bytes).ok()).flatten() else {
            return faults.files.push((FileFault::Markers, path));
        };
        let mut text_ids = FxHashMap::default();
        for marker in markers {
            let first_of = |rank: Rank| self.layout.processes[rank.0 as usize].locations.first().copied();
            let position = match marker.scope_type {
                marker_scope::LOCATION => self.layout.position_of(marker.scope),
                marker_scope::LOCATION_GROUP => self.layout.rank_of_group(marker.scope).and_then(first_of),
                _ => None,
            };
            let text = *text_ids.entry(marker.text).or_insert_with_key(|text| {
                self.marker_texts.push(text.clone());
                TextId(self.marker_texts.len() as u32 - 1)
            });
            self.markers.entry(position.unwrap_or(0)).or_default().push((self.clock.tick(marker.time), text));
        }
        for markers in self.markers.values_mut() {
            markers.sort_by_key(|&(tick, _)| tick);
            markers.reverse();
        }
    }

    fn writer(&self, rank: Rank) -> ShardWriter<Vec<u8>> {
        let mut writer = ShardWriter::new(Vec::new(), self.run, ProcessId(rank.0.into()));
        writer.set_clock(self.clock.sample());
        writer
    }
}

/// A producer clears these properties when it has lost records.
fn admitted_losses(reader: &Reader) -> Option<String> {
    let families = [
        (c"OTF2::MPI_COMMUNICATION_COMPLETE", "MPI communication"),
        (c"OTF2::THREAD_FORK_JOIN_EVENT_COMPLETE", "forks and joins"),
        (c"OTF2::THREAD_LOCK_EVENT_COMPLETE", "locks"),
    ];
    let lacking = families.into_iter().filter(|(name, _)| reader.flag(name) == Some(false));
    let lacking: Vec<_> = lacking.map(|(_, family)| family).collect();
    (!lacking.is_empty()).then(|| format!("the OTF2 archive says that it may lack records of: {}", lacking.join(", ")))
}

/// What each I/O handle is a handle of.
fn files(definitions: &Definitions, communicators: &Communicators) -> FxHashMap<u32, FileDefinition> {
    let path = |record: &Definition| match *record {
        Definition::IoRegularFile { id, name, .. } | Definition::IoDirectory { id, name, .. } => Some((id, name)),
        _ => None,
    };
    let paths: FxHashMap<u32, u32> = definitions.records.iter().filter_map(path).collect();
    let file = |record: &Definition| {
        let Definition::IoHandle { id, name, file, comm, .. } = *record else { return None };
        let path = definitions.text(paths.get(&file).copied().unwrap_or(name)).into();
        let comm = communicators.by_id.get(&comm).map_or(CommId::SELF, Communicator::id);
        Some((id, FileDefinition { id: FileId(id), path, comm }))
    };
    definitions.records.iter().filter_map(file).collect()
}
