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
use crate::store::memory::{grow_heaps_in_long_steps, long_list};

/// So many hosts have thousands of ranks, and each of those many small lists.
const MANY_SHARDS: usize = 100;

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
    /// As its headers have it.
    pub rank: Option<Rank>,
    /// See [`Retraction::All`].
    pub has_moved: bool,
    pub first_shard: u32,
    last_shard: Option<u32>,
    pub chunks: Vec<SeenChunk>,
    pub totals: Vec<(ThreadId, Summarised)>,
    /// What its chunks become once all are found.
    pub streams: Vec<Stream>,
    pub definitions: Vec<DefinitionBatch>,
    pub first_sample: ClockSample,
    pub last_sample: ClockSample,
    /// The last stretch of damage that may have held its chunks.
    pub last_damage: Option<Place>,
}

/// A shard, and an offset in it.
type Place = (u32, u64);

/// That of one shard. Processes are by position.
#[derive(Default)]
struct Damage {
    of_anyone: Vec<Place>,
    of_owners: Vec<(usize, Place)>,
    /// A keeper may yet take these back.
    torn: FxHashMap<usize, Place>,
}

impl SeenProcess {
    pub fn key(&self) -> (RunId, ProcessId) {
        (self.run, self.id)
    }

    fn note_sample(&mut self, sample: ClockSample) {
        self.first_sample = std::cmp::min_by_key(self.first_sample, sample, |sample| sample.ticks);
        self.last_sample = std::cmp::max_by_key(self.last_sample, sample, |sample| sample.ticks);
    }

    fn retract(&mut self, retraction: Retraction) {
        let Retraction::From { definitions, threads } = retraction else { return self.has_moved = true };
        let next: FxHashMap<ThreadId, u32> = threads.into_iter().collect();
        self.definitions.retain(|batch| batch.sequence < definitions);
        self.chunks.retain(|chunk| next.get(&chunk.thread).is_some_and(|&next| chunk.sequence < next));
    }

    fn absorb(&mut self, other: Self) {
        (self.rank, self.has_moved) = (self.rank.or(other.rank), self.has_moved | other.has_moved);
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
    /// Those that have chunks in the shard that is being read.
    #[serde(skip)]
    owners: Vec<usize>,
    pub lists: FxHashMap<ListId, Vec<Definition>>,
    pub communicators: BTreeMap<(RunId, CommId), Communicator>,
    pub windows: BTreeMap<(RunId, WindowId), WindowDefinition>,
    pub locations: Vec<LocationDefinition>,
    pub damaged_chunks: u64,
    pub damaged_shards: Vec<u32>,
}

pub(super) fn survey(files: &TraceFiles, shards: Range<usize>, progress: &Progress) -> Result<Survey> {
    progress.begin("Reading chunks", files.shards()[shards.clone()].iter().map(|shard| shard.len).sum());
    if shards.len() > MANY_SHARDS {
        grow_heaps_in_long_steps();
    }
    let add_shard = |mut survey: Survey, shard: usize| survey.add_shard(files, shard as u32, progress).map(|()| survey);
    let parts: Vec<Survey> = shards.into_par_iter().try_fold(Survey::default, add_shard).collect::<Result<_>>()?;
    let (mut whole, mut processes) = (Survey::default(), Vec::new());
    for mut part in parts {
        processes.push(std::mem::take(&mut part.processes));
        whole = whole.append(part);
    }
    whole.processes = long_list(processes.iter().map(Vec::len).sum());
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
        let (mut damage, mut reported) = (Damage::default(), 0);
        for piece in scan(&file) {
            let end = match piece {
                Piece::Chunk { bytes, header } if header.process == ProcessId::NONE => {
                    self.locations.extend(locations_in(&file[bytes.clone()]));
                    bytes.end
                }
                Piece::Chunk { bytes, header } => {
                    let (owner, place) =
                        (self.note_header(&header, shard, bytes.start, true), (shard, bytes.start as u64));
                    if self.add_payload(owner, &header, place, &file[bytes.clone()], &mut damage).is_err() {
                        damage.of_owners.push((owner, place));
                    }
                    bytes.end
                }
                Piece::Damaged { bytes, header, is_confined } => {
                    let (header, place) =
                        (header.filter(|it| it.process != ProcessId::NONE), (shard, bytes.start as u64));
                    match header.map(|header| self.note_header(&header, shard, bytes.start, false)) {
                        Some(owner) if is_confined => damage.of_owners.push((owner, place)),
                        _ => damage.of_anyone.push(place),
                    }
                    bytes.end
                }
                Piece::Torn { bytes, header } => {
                    if let Some(header) = header.filter(|header| header.process != ProcessId::NONE) {
                        let (owner, place) =
                            (self.note_header(&header, shard, bytes.start, false), (shard, bytes.start as u64));
                        damage.of_owners.extend(damage.torn.insert(owner, place).map(|earlier| (owner, earlier)));
                    }
                    bytes.end
                }
                Piece::Newer { version } => {
                    return Err(ReadError::NewerFormat { path: files.path().into(), version }.into());
                }
            };
            if end - reported >= PROGRESS_STEP {
                progress.advance((end - std::mem::replace(&mut reported, end)) as u64)?;
            }
        }
        let Damage { of_anyone, mut of_owners, torn } = damage;
        of_owners.extend(torn);
        self.damaged_chunks += (of_anyone.len() + of_owners.len()) as u64;
        self.damaged_shards.extend((of_anyone.len() + of_owners.len() > 0 || file.is_empty()).then_some(shard));
        for owner in self.owners.drain(..) {
            self.processes[owner].chunks.shrink_to_fit();
            of_owners.extend(of_anyone.last().map(|&place| (owner, place)));
        }
        for (owner, place) in of_owners {
            self.processes[owner].last_damage = self.processes[owner].last_damage.max(Some(place));
        }
        Ok(progress.advance((file.len() - reported) as u64)?)
    }

    /// Gives the position of the chunk's process.
    fn note_header(&mut self, header: &ChunkHeader, shard: u32, offset: usize, is_sound: bool) -> usize {
        let owner = self.position_of(header, shard);
        let process = &mut self.processes[owner];
        if process.last_shard.replace(shard) != Some(shard) {
            self.owners.push(owner);
        }
        process.note_sample(header.clock);
        process.rank = process.rank.or(header.rank);
        if header.kind == ChunkKind::Events {
            process.chunks.push(SeenChunk::new(header, shard, offset, is_sound));
        }
        owner
    }

    fn add_payload(
        &mut self,
        owner: usize,
        header: &ChunkHeader,
        (shard, offset): Place,
        chunk: &[u8],
        damage: &mut Damage,
    ) -> Result<(), Undecodable> {
        let process = &mut self.processes[owner];
        match header.kind {
            ChunkKind::Definitions => self.add_definitions(owner, header.sequence, chunk)?,
            ChunkKind::Totals => {
                let &ChunkHeader { thread, first_tick, last_tick, events_before: events, sequence, .. } = header;
                let head = TotalsHead::decode(chunk)?;
                process
                    .totals
                    .push((thread, Summarised { shard, offset, first_tick, last_tick, events, sequence, head }));
            }
            ChunkKind::Retraction => {
                process.retract(Retraction::decode(chunk)?);
                damage.torn.remove(&owner);
            }
            ChunkKind::Events | ChunkKind::Heartbeat | ChunkKind::Unknown => {}
        }
        Ok(())
    }

    fn position_of(&mut self, header: &ChunkHeader, shard: u32) -> usize {
        if self.processes.last().is_some_and(|last| last.key() == (header.run, header.process)) {
            return self.processes.len() - 1;
        }
        *self.positions.entry((header.run, header.process)).or_insert_with(|| {
            self.processes.push(SeenProcess {
                run: header.run,
                id: header.process,
                rank: None,
                has_moved: false,
                first_shard: shard,
                last_shard: None,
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
