//! Reads every chunk header and every definition, file by file on all cores.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use rankline_trace_format::*;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::chunk_table::ChunkRef;
use super::sites::locations_in;
use super::tables::Communicator;
use crate::error::Result;
use crate::progress::Progress;

/// The properties that each process has for itself.
pub(super) const CORES: &str = "cores";
pub(super) const CORE_WAIT: &str = "core_wait_ns";

/// An event chunk as its header describes it.
#[derive(Clone, Copy)]
pub(super) struct SeenChunk {
    pub place: ChunkRef,
    pub thread: ThreadId,
    pub sequence: u32,
    pub events_before: u64,
    pub lost_events: u32,
    /// False when only the header survives.
    pub is_sound: bool,
}

/// One definition chunk.
pub(super) struct DefinitionBatch {
    pub sequence: u32,
    /// What is particular to the process: its identity, threads, notices and ending.
    pub own: Vec<Definition>,
    /// The rest. Thousands of ranks define the same regions, and share one list.
    pub common: Arc<[Definition]>,
}

/// All that was found of one process.
pub(super) struct SeenProcess {
    pub run: RunId,
    pub id: ProcessId,
    pub first_shard: u32,
    pub chunks: Vec<SeenChunk>,
    pub definitions: Vec<DefinitionBatch>,
    pub first_sample: ClockSample,
    pub last_sample: ClockSample,
    /// The last stretch of damage that may have held its chunks, as a shard and an offset.
    pub last_damage: Option<(u32, u64)>,
}

impl SeenProcess {
    fn note_sample(&mut self, sample: ClockSample) {
        self.first_sample = std::cmp::min_by_key(self.first_sample, sample, |sample| sample.ticks);
        self.last_sample = std::cmp::max_by_key(self.last_sample, sample, |sample| sample.ticks);
    }

    fn absorb(&mut self, other: Self) {
        self.note_sample(other.first_sample);
        self.note_sample(other.last_sample);
        self.chunks.extend(other.chunks);
        self.definitions.extend(other.definitions);
        self.last_damage = self.last_damage.max(other.last_damage);
    }
}

#[derive(Default)]
pub(crate) struct Survey {
    pub(super) processes: Vec<SeenProcess>,
    positions: FxHashMap<(RunId, ProcessId), usize>,
    pub(super) communicators: BTreeMap<(RunId, CommId), Communicator>,
    pub(super) windows: BTreeMap<(RunId, WindowId), WindowDefinition>,
    pub(super) locations: Vec<LocationDefinition>,
    pub(super) damaged_chunks: u64,
    pub(super) damaged_shards: Vec<u32>,
    first_unreadable: Option<ReadError>,
}

type CommonDefinitions = Mutex<FxHashSet<Arc<[Definition]>>>;

pub(crate) fn survey(files: &TraceFiles, progress: &Progress) -> Result<Survey> {
    progress.begin("Reading chunks", files.shards().iter().map(|shard| shard.len).sum());
    let common = CommonDefinitions::default();
    let mut survey = (0..files.shards().len())
        .into_par_iter()
        .try_fold(Survey::default, |mut survey, shard| -> Result<Survey> {
            survey.add_shard(files, shard as u32, &common, progress)?;
            Ok(survey)
        })
        .try_reduce(Survey::default, |earlier, later| Ok(earlier.merge(later)))?;
    if survey.processes.is_empty() {
        let reason = if files.is_packed() { "no chunk of a trace is in it" } else { "its shards are empty or ruined" };
        return Err(survey
            .first_unreadable
            .unwrap_or(ReadError::NotATrace { path: files.path().into(), reason })
            .into());
    }
    survey.positions = FxHashMap::default();
    Ok(survey)
}

impl Survey {
    fn add_shard(
        &mut self,
        files: &TraceFiles,
        shard: u32,
        common: &CommonDefinitions,
        progress: &Progress,
    ) -> Result<()> {
        const PROGRESS_STEP: usize = 16 << 20;
        let file = match files.load(shard as usize) {
            Ok(file) => file,
            Err(error) => {
                self.first_unreadable.get_or_insert(error);
                self.damaged_shards.push(shard);
                return Ok(());
            }
        };
        let (mut owners, mut last_damage, mut reported) = (Vec::new(), None, 0);
        for piece in scan(&file) {
            let (bytes, header, mut is_sound) = match piece {
                Piece::Chunk { bytes, header } => (bytes, Some(header), true),
                Piece::Damaged { bytes, header } => (bytes, header, false),
                Piece::Newer { version } => {
                    return Err(ReadError::NewerFormat { path: files.path().into(), version }.into());
                }
            };
            if header.is_some_and(|header| header.process == ProcessId::NONE) {
                self.locations.extend(locations_in(&file[bytes.clone()]));
            } else if let Some(header) = header {
                let owner = self.position_of(&header, shard);
                if owners.last() != Some(&owner) {
                    owners.push(owner);
                }
                self.processes[owner].note_sample(header.clock);
                match header.kind {
                    ChunkKind::Events => self.processes[owner].chunks.push(seen(&header, shard, bytes.start, is_sound)),
                    ChunkKind::Definitions if is_sound => {
                        is_sound = self.add_definitions(owner, header.sequence, &file[bytes.clone()], common).is_ok();
                    }
                    _ => {}
                }
            }
            if !is_sound {
                self.damaged_chunks += 1;
                last_damage = Some((shard, bytes.start as u64));
            }
            if bytes.end - reported >= PROGRESS_STEP {
                progress.advance((bytes.end - std::mem::replace(&mut reported, bytes.end)) as u64)?;
            }
        }
        if last_damage.is_some() || file.is_empty() {
            self.damaged_shards.push(shard);
            for owner in owners {
                self.processes[owner].last_damage = last_damage;
            }
        }
        Ok(progress.advance((file.len() - reported) as u64)?)
    }

    fn position_of(&mut self, header: &ChunkHeader, shard: u32) -> usize {
        if self.processes.last().is_some_and(|last| (last.run, last.id) == (header.run, header.process)) {
            return self.processes.len() - 1;
        }
        *self.positions.entry((header.run, header.process)).or_insert_with(|| {
            if let Some(previous) = self.processes.last_mut() {
                previous.chunks.shrink_to_fit();
            }
            self.processes.push(SeenProcess {
                run: header.run,
                id: header.process,
                first_shard: shard,
                chunks: Vec::new(),
                definitions: Vec::new(),
                first_sample: header.clock,
                last_sample: header.clock,
                last_damage: None,
            });
            self.processes.len() - 1
        })
    }

    fn add_definitions(
        &mut self,
        owner: usize,
        sequence: u32,
        chunk: &[u8],
        common: &CommonDefinitions,
    ) -> Result<(), Undecodable> {
        let process = &mut self.processes[owner];
        if process.definitions.iter().rev().take(64).any(|batch| batch.sequence == sequence) {
            return Ok(());
        }
        let (mut own, mut rest) = (Vec::new(), Vec::new());
        for definition in decode_definitions(chunk)? {
            match definition {
                Definition::Communicator(CommunicatorDefinition {
                    id,
                    parent,
                    name,
                    size,
                    members,
                    remote_members,
                }) => {
                    let known = Communicator { parent, name, size, members, remote_members };
                    self.communicators.entry((process.run, id)).or_default().learn(known);
                }
                Definition::Window(window) => drop(self.windows.insert((process.run, window.id), window)),
                Definition::Process(_)
                | Definition::Rank(_)
                | Definition::Thread(_)
                | Definition::Notice(_)
                | Definition::Ending(_) => own.push(definition),
                Definition::Property(ref property) if [CORES, CORE_WAIT].contains(&property.name.as_str()) => {
                    own.push(definition)
                }
                _ => rest.push(definition),
            }
        }
        own.shrink_to_fit();
        let mut common = common.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = common.get(rest.as_slice()).cloned().unwrap_or_else(|| {
            let shared = Arc::<[Definition]>::from(rest.as_slice());
            common.insert(shared.clone());
            shared
        });
        drop(common);
        process.definitions.reserve_exact(usize::from(process.definitions.len() < 4));
        process.definitions.push(DefinitionBatch { sequence, own, common: shared });
        Ok(())
    }

    fn merge(mut self, later: Self) -> Self {
        for process in later.processes {
            match self.positions.get(&(process.run, process.id)) {
                Some(&position) => self.processes[position].absorb(process),
                None => {
                    self.positions.insert((process.run, process.id), self.processes.len());
                    self.processes.push(process);
                }
            }
        }
        for (key, communicator) in later.communicators {
            self.communicators.entry(key).or_default().learn(communicator);
        }
        self.windows.extend(later.windows);
        self.locations.extend(later.locations);
        self.damaged_chunks += later.damaged_chunks;
        self.damaged_shards.extend(later.damaged_shards);
        self.first_unreadable = self.first_unreadable.or(later.first_unreadable);
        self
    }
}

fn seen(header: &ChunkHeader, shard: u32, offset: usize, is_sound: bool) -> SeenChunk {
    let &ChunkHeader { thread, sequence, first_tick, last_tick, events_before, events, lost_events, .. } = header;
    let place = ChunkRef { shard, offset: offset as u64, first_tick, last_tick, events, after_gap: false };
    SeenChunk { place, thread, sequence, events_before, lost_events, is_sound }
}
