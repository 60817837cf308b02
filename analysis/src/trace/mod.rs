//! An open trace: its files, its index, and what they say without a query.

mod manifest;

use std::fs::File;
use std::path::{Path, PathBuf};

use rankline_trace_format::{Nanos, Rank, RankList, RunId, TimeRange, TraceFiles};

pub(crate) use self::manifest::Manifest;
use crate::catalog::{Catalog, ChunkRef, ChunkTable, Process, Row, RowId, RowSet, Tables, names_chunk};
use crate::error::{Error, Result};
use crate::events::{EventStore, RowCursor};
use crate::extent::Failure;
use crate::store::{IndexFile, IndexPaths, Shards, fingerprint};
use crate::summary::{Node, Unit};

#[derive(Clone, Copy, Debug, Default)]
pub struct OpenOptions {
    /// Take each host's clock at its word.
    pub raw_times: bool,
    /// Build the index even if there is a current one.
    pub rebuild: bool,
    /// Diagnose the default window along with a new index, which is quicker than afterwards.
    pub diagnoses: bool,
    /// For a quick first picture of a very large trace. A shard that has changed is then noticed only as it is read.
    pub only_glances: bool,
}

/// Where the index lies.
#[derive(Clone, Debug)]
pub struct IndexPlace {
    /// `None` when no folder would keep it.
    pub path: Option<PathBuf>,
    pub bytes: u64,
    /// It was built on opening.
    pub is_new: bool,
}

/// What queries take. [`crate::pipeline::open`] makes one.
pub struct Trace {
    pub(crate) shards: Shards,
    pub(crate) index: IndexFile,
    pub(crate) manifest: Manifest,
    pub(crate) options: OpenOptions,
    pub(crate) fingerprint: u64,
    pub(crate) place: IndexPlace,
}

pub(crate) enum Found {
    Indexed(Box<Trace>),
    Unindexed { shards: Shards, glance: Option<u64> },
}

impl Trace {
    pub(crate) fn look_up(path: &Path, places: &IndexPaths, options: OpenOptions) -> Result<Found> {
        let find = |fingerprint| {
            let mut existing = places.existing().filter(|_| !options.rebuild);
            let is_current = |(_, manifest): &(IndexFile, Manifest)| !manifest.catalog.could_name_more();
            existing
                .find_map(|(place, file)| Some((place.to_owned(), load(&file, path, fingerprint).filter(is_current)?)))
        };
        let opened = |shards, (index, manifest): (IndexFile, Manifest), fingerprint, place| {
            let place = IndexPlace { path: Some(place), bytes: index.len(), is_new: false };
            let trace = Self { shards, index, manifest, options, fingerprint, place };
            Ok(Found::Indexed(Box::new(trace)))
        };

        let glance = glance(path, options);
        let listed = (glance.is_none() || !options.only_glances).then(|| Shards::list(path)).transpose()?;
        if let Some(fingerprint) = glance
            && let Some((place, (index, mut manifest))) = find(fingerprint)
            && let Some(files) = TraceFiles::remembered(path, std::mem::take(&mut manifest.settled_files))
            && listed.as_ref().is_none_or(|listed| listed.files.shards() == files.shards())
        {
            return opened(listed.unwrap_or_else(|| Shards::new(files)), (index, manifest), fingerprint, place);
        }
        let shards = listed.map_or_else(|| Shards::list(path), Ok)?;
        let fingerprint = fingerprint(shards.files.shards(), options.raw_times);
        match find(fingerprint) {
            Some((place, loaded)) => opened(shards, loaded, fingerprint, place),
            None => Ok(Found::Unindexed { shards, glance }),
        }
    }

    pub(crate) fn with_new_index(
        shards: Shards,
        file: &File,
        fingerprint: u64,
        options: OpenOptions,
        kept_at: Option<PathBuf>,
    ) -> Result<Self> {
        let path = shards.files.path();
        let (index, manifest) =
            load(file, path, fingerprint).ok_or_else(|| Error::IndexDamaged { path: path.into() })?;
        let place = IndexPlace { path: kept_at, bytes: index.len(), is_new: true };
        Ok(Self { shards, index, manifest, options, fingerprint, place })
    }

    pub fn path(&self) -> &Path {
        self.shards.files.path()
    }

    pub fn files(&self) -> &TraceFiles {
        &self.shards.files
    }

    /// A chunk with the functions and lines that its code addresses stand for. Append it to a packed copy, and that
    /// reads the same without the program.
    pub fn names_chunk(&self) -> Vec<u8> {
        names_chunk(self.run(), &self.tables().sites)
    }

    pub fn index_place(&self) -> &IndexPlace {
        &self.place
    }

    /// Whether the files have grown or changed since the trace was opened.
    pub fn has_changed(&self) -> bool {
        glance(self.path(), self.options) != Some(self.fingerprint)
            && TraceFiles::list(self.path())
                .is_ok_and(|files| fingerprint(files.shards(), self.options.raw_times) != self.fingerprint)
    }

    pub fn run(&self) -> RunId {
        self.catalog().run
    }

    /// The time of the last sign of life. Events may lie at this very moment.
    pub fn duration(&self) -> Nanos {
        self.manifest.alignment.duration
    }

    /// From the first exit of `MPI_Init` to the last entry of `MPI_Finalize`, or the trace's own ends without them.
    /// In a run that died it ends at the first failure.
    pub fn default_window(&self) -> TimeRange {
        self.manifest.extent.window
    }

    /// For a summary, the time from which all rows have their events. Before it there may be only totals.
    pub fn events_from(&self) -> Option<Nanos> {
        self.manifest.extent.events_from
    }

    pub fn failure(&self) -> Option<Failure> {
        self.manifest.extent.failure
    }

    /// How many ranks the run had, whether or not all are in the trace.
    pub fn world_size(&self) -> u32 {
        self.catalog().world_size
    }

    pub fn rows(&self) -> &[Row] {
        &self.catalog().rows
    }

    pub fn row(&self, row: RowId) -> &Row {
        &self.rows()[row.index()]
    }

    /// In order of rank.
    pub fn processes(&self) -> &[Process] {
        &self.catalog().processes
    }

    pub fn process(&self, rank: Rank) -> Option<&Process> {
        Some(&self.processes()[self.catalog().position_of(rank)?])
    }

    pub fn process_of(&self, row: RowId) -> &Process {
        self.catalog().process_of(row)
    }

    /// The time of a process's last sign of life.
    pub fn last_seen(&self, process: &Process) -> Nanos {
        self.source().time_of(process, process.last_tick)
    }

    /// Each text that processes left for the reader, with their ranks.
    pub fn notices(&self) -> &[(String, RankList)] {
        &self.catalog().notices
    }

    pub fn options(&self) -> OpenOptions {
        self.options
    }

    pub fn tables(&self) -> &Tables {
        &self.catalog().tables
    }

    /// The rows of `ranks`, or all rows.
    pub fn rows_of(&self, ranks: Option<&RankList>) -> RowSet {
        let Some(ranks) = ranks else { return (0..self.rows().len() as u32).into() };
        let rows_below = |rank: u64| self.rows().partition_point(|row| u64::from(row.rank.0) < rank) as u32;
        RowSet::from_ranges(
            ranks
                .ranges()
                .iter()
                .map(|ranks| rows_below((*ranks.start()).into())..rows_below(u64::from(*ranks.end()) + 1)),
        )
    }

    /// A cursor at the start of `range`, which knows the regions open there.
    pub fn events(&self, row: RowId, range: TimeRange) -> Result<RowCursor<'_>> {
        self.events_recycling(row, range, None)
    }

    /// The same, with the buffers and the open file of a cursor that is done with.
    pub fn events_recycling<'a>(
        &'a self,
        row: RowId,
        range: TimeRange,
        used: Option<RowCursor<'a>>,
    ) -> Result<RowCursor<'a>> {
        let mut cursor = RowCursor::new(self.source(), row, self.chunks_of(row)?, used);
        cursor.seek_first(range);
        Ok(cursor)
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.manifest.catalog
    }

    pub(crate) fn source(&self) -> EventStore<'_> {
        EventStore { shards: &self.shards, catalog: self.catalog(), alignment: Some(&self.manifest.alignment) }
    }

    pub(crate) fn chunks_of(&self, row: RowId) -> Result<Vec<ChunkRef>> {
        let bytes = self.index.read(self.manifest.chunk_tables[row.index()])?;
        ChunkTable::decode(bytes, self.shards.files.shards().len()).ok_or_else(|| self.index.damaged())
    }

    pub(crate) fn root(&self, unit: impl Into<Unit>) -> Result<Node<'_>> {
        self.manifest.summaries.root(&self.index, unit.into())
    }
}

fn load(file: &File, path: &Path, fingerprint: u64) -> Option<(IndexFile, Manifest)> {
    let index = IndexFile::open(file, path, fingerprint)?;
    let manifest = index.value::<Manifest>(index.manifest).ok().filter(Manifest::is_consistent)?;
    Some((index, manifest))
}

fn glance(path: &Path, options: OpenOptions) -> Option<u64> {
    Some(fingerprint(&TraceFiles::glance(path)?, options.raw_times))
}
