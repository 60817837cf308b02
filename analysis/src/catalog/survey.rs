//! Reads every chunk header and every definition, file by file on all cores.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use rankline_trace_format::summary::TotalsHead;
use rankline_trace_format::*;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Summarised;
use super::sites::locations_in;
use super::streams::{SeenChunk, Stream};
use super::tables::Communicator;
use crate::error::Result;
use crate::progress::Progress;

/// A list of definitions, by a hash of its bytes.
pub(super) type ListId = u128;

/// One definition chunk.
#[derive(Serialize, Deserialize)]
pub(super) struct DefinitionBatch {
    pub sequence: u32,
    /// What is particular to the process: its identity, threads, notices and ending.
    pub own: Vec<Definition>,
    /// The rest. Thousands of ranks define the same regions, and share one list.
    pub common: Option<ListId>,
}

/// All that was found of one process.
#[derive(Serialize, Deserialize)]
pub(super) struct SeenProcess {
    pub run: RunId,
    pub id: ProcessId,
    pub first_shard: u32,
    pub chunks: Vec<SeenChunk>,
    pub totals: Vec<(ThreadId, Summarised)>,
    /// What its chunks become once all are found.
    pub streams: Vec<Stream>,
    pub definitions: Vec<DefinitionBatch>,
    pub first_sample: ClockSample,
    pub last_sample: ClockSample,
    /// The last stretch of damage that may have held its chunks, as a shard and an offset.
    pub last_damage: Option<(u32, u64)>,
}

impl SeenProcess {
    pub fn key(&self) -> (RunId, ProcessId) {
        (self.run, self.id)
    }

    fn note_sample(&mut self, sample: ClockSample) {
        self.first_sample = std::cmp::min_by_key(self.first_sample, sample, |sample| sample.ticks);
        self.last_sample = std::cmp::max_by_key(self.last_sample, sample, |sample| sample.ticks);
    }

    fn absorb(&mut self, other: Self) {
        self.note_sample(other.first_sample);
        self.note_sample(other.last_sample);
        self.chunks.extend(other.chunks);
        self.totals.extend(other.totals);
        self.definitions.extend(other.definitions);
        self.last_damage = self.last_damage.max(other.last_damage);
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Survey {
    pub processes: Vec<SeenProcess>,
    /// Of the processes, while shards are being read.
    #[serde(skip)]
    positions: FxHashMap<(RunId, ProcessId), usize>,
    pub lists: FxHashMap<ListId, Vec<Definition>>,
    pub communicators: BTreeMap<(RunId, CommId), Communicator>,
    pub windows: BTreeMap<(RunId, WindowId), WindowDefinition>,
    pub locations: Vec<LocationDefinition>,
    pub damaged_chunks: u64,
    pub damaged_shards: Vec<u32>,
}

pub(super) fn survey(files: &TraceFiles, shards: Range<usize>, progress: &Progress) -> Result<Survey> {
    progress.begin("Reading chunks", files.shards()[shards.clone()].iter().map(|shard| shard.len).sum());
    let add_shard = |mut survey: Survey, shard: usize| survey.add_shard(files, shard as u32, progress).map(|()| survey);
    let parts: Vec<Survey> = shards.into_par_iter().try_fold(Survey::default, add_shard).collect::<Result<_>>()?;
    let (mut whole, mut processes) = (Survey::default(), Vec::new());
    for mut part in parts {
        processes.push(std::mem::take(&mut part.processes));
        whole = whole.append(part);
    }
    whole.processes.reserve_exact(processes.iter().map(Vec::len).sum());
    whole.absorb(processes.into_iter().flatten());
    Ok(whole)
}

impl Survey {
    fn add_shard(&mut self, files: &TraceFiles, shard: u32, progress: &Progress) -> Result<()> {
        const PROGRESS_STEP: usize = 16 << 20;
        let Ok(file) = files.load(shard as usize) else {
            self.damaged_shards.push(shard);
            return Ok(());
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
                    ChunkKind::Events => {
                        self.processes[owner].chunks.push(SeenChunk::new(&header, shard, bytes.start, is_sound))
                    }
                    ChunkKind::Definitions if is_sound => {
                        is_sound = self.add_definitions(owner, header.sequence, &file[bytes.clone()]).is_ok();
                    }
                    ChunkKind::Totals if is_sound => {
                        let ChunkHeader { thread, first_tick, last_tick, events_before: events, sequence, .. } = header;
                        let offset = bytes.start as u64;
                        let found = TotalsHead::decode(&file[bytes.clone()]).map(|head| {
                            (thread, Summarised { shard, offset, first_tick, last_tick, events, sequence, head })
                        });
                        is_sound = found.is_ok();
                        self.processes[owner].totals.extend(found);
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
        if self.processes.last().is_some_and(|last| last.key() == (header.run, header.process)) {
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
                totals: Vec::new(),
                streams: Vec::new(),
                definitions: Vec::new(),
                first_sample: header.clock,
                last_sample: header.clock,
                last_damage: None,
            });
            self.processes.len() - 1
        })
    }

    fn add_definitions(&mut self, owner: usize, sequence: u32, chunk: &[u8]) -> Result<(), Undecodable> {
        const DECODED_FOR_EACH: [u64; 9] = [
            ProcessDefinition::KIND,
            RankDefinition::KIND,
            ThreadDefinition::KIND,
            StreamDefinition::KIND,
            NoticeDefinition::KIND,
            EndingDefinition::KIND,
            PropertyDefinition::KIND,
            CommunicatorDefinition::KIND,
            WindowDefinition::KIND,
        ];
        let process = &mut self.processes[owner];
        if process.definitions.iter().rev().take(64).any(|batch| batch.sequence == sequence) {
            return Ok(());
        }
        let decode = |bytes: &[u8]| Definition::decode_all(bytes).ok_or(Undecodable::Malformed);
        let (mut raw, mut decoded) = (Vec::new(), Vec::new());
        let records = split_definitions(chunk, &mut raw)?;
        let mut rest = Vec::with_capacity(records.iter().map(|(_, bytes)| bytes.len()).sum());
        for (kind, bytes) in records {
            match if DECODED_FOR_EACH.contains(&kind) { decode(bytes)?.pop() } else { None } {
                Some(Definition::Property(property))
                    if !property_names::PER_PROCESS.contains(&property.name.as_str()) =>
                {
                    rest.extend_from_slice(bytes)
                }
                Some(definition) => decoded.push(definition),
                None => rest.extend_from_slice(bytes),
            }
        }
        let common = (!rest.is_empty()).then(|| xxhash_rust::xxh3::xxh3_128(&rest));
        if let Some(Entry::Vacant(unknown)) = common.map(|id| self.lists.entry(id)) {
            unknown.insert(decode(&rest)?);
        }

        let mut own = Vec::with_capacity(decoded.len());
        for definition in decoded {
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
                _ => own.push(definition),
            }
        }
        own.shrink_to_fit();
        process.definitions.reserve_exact(usize::from(process.definitions.len() < 4));
        process.definitions.push(DefinitionBatch { sequence, own, common });
        Ok(())
    }

    /// Adds what later shards hold of processes, known or not.
    pub fn absorb(&mut self, found: impl Iterator<Item = SeenProcess>) {
        let mut positions: FxHashMap<_, usize> = self.processes.iter().map(SeenProcess::key).zip(0..).collect();
        positions.reserve(self.processes.capacity() - self.processes.len());
        for process in found {
            match positions.entry(process.key()) {
                Entry::Occupied(known) => self.processes[*known.get()].absorb(process),
                Entry::Vacant(unknown) => {
                    unknown.insert(self.processes.len());
                    self.processes.push(process);
                }
            }
        }
    }

    /// Adds a survey of later shards, which has none of this one's processes.
    pub fn append(mut self, later: Self) -> Self {
        self.processes.extend(later.processes);
        self.lists.extend(later.lists);
        for (key, communicator) in later.communicators {
            self.communicators.entry(key).or_default().learn(communicator);
        }
        self.windows.extend(later.windows);
        self.locations.extend(later.locations);
        self.damaged_chunks += later.damaged_chunks;
        self.damaged_shards.extend(later.damaged_shards);
        self
    }
}
