//! Turns a survey into the catalog: rows, gaps, endings, clocks and merged definitions.

use std::collections::BTreeMap;
use std::sync::Arc;

use rankline_trace_format::*;
use rustc_hash::FxHashMap;

use super::chunk_table::{ChunkRef, ChunkTable};
use super::roster::roster;
use super::sites::SiteResolver;
use super::survey::{CORE_WAIT, CORES, SeenChunk, SeenProcess, Survey};
use super::tables::{Communicator, Interner, TableBuilder};
use super::{Catalog, IdMaps, Losses, Process, Row};
use crate::clock::ClockEvidence;
use crate::time::Nanos;

const DAMAGED_FILES_NAMED: usize = 5;

/// The catalog, and each row's chunks.
pub(crate) fn assemble(survey: Survey, files: &TraceFiles) -> (Catalog, Vec<ChunkTable>) {
    let named = survey.damaged_shards.iter().take(DAMAGED_FILES_NAMED);
    let mut losses = Losses {
        damaged_chunks: survey.damaged_chunks,
        damaged_files: named.map(|&shard| files.shard_path(shard as usize).display().to_string()).collect(),
        damaged_file_count: survey.damaged_shards.len() as u64,
        ..Losses::default()
    };
    let roster = roster(survey.processes, files, &mut losses);
    let mut assembler = Assembler::new(SiteResolver::new(files, survey.locations));
    for (rank, process) in roster.ranks {
        assembler.add(rank, process);
    }
    losses.lost_events = assembler.lost_events;
    losses.damaged_ranks = assembler.damaged_ranks.into_iter().collect();

    let mut tables = assembler.tables.finish();
    tables.hosts = assembler.hosts.into_values();
    tables.bindings = assembler.bindings.into_values();
    tables.commands = assembler.commands.into_values();
    tables.communicators = of_run(roster.run, survey.communicators);
    tables.windows = of_run(roster.run, survey.windows);
    let predefined =
        |name: &str, size, members| Communicator { name: name.into(), size, members, ..Default::default() };
    let world = predefined("MPI_COMM_WORLD", roster.world_size, Members::all(roster.world_size));
    tables.communicators.entry(CommId::WORLD).or_default().learn(world);
    tables.communicators.insert(CommId::SELF, predefined("MPI_COMM_SELF", 1, Members::default()));

    let catalog = Catalog {
        run: roster.run,
        world_size: roster.world_size,
        processes: assembler.processes,
        rows: assembler.rows,
        tables,
        id_maps: assembler.id_maps,
        clocks: ClockEvidence::into_clocks(assembler.clocks),
        losses,
        notices: assembler.notices.into_iter().map(|(text, ranks)| (text, ranks.into_iter().collect())).collect(),
    };
    (catalog, assembler.chunk_tables)
}

fn of_run<K: Ord, V>(run: RunId, of_all_runs: BTreeMap<(RunId, K), V>) -> BTreeMap<K, V> {
    of_all_runs.into_iter().filter(|((owner, _), _)| *owner == run).map(|((_, key), value)| (key, value)).collect()
}

type SharedLists = Vec<Arc<[Definition]>>;

struct Assembler {
    processes: Vec<Process>,
    rows: Vec<Row>,
    chunk_tables: Vec<ChunkTable>,
    tables: TableBuilder,
    id_maps: Vec<IdMaps>,
    /// Processes with the very same shared definitions have the same maps. The lists are kept so that their
    /// addresses stay unique.
    id_map_numbers: FxHashMap<Vec<*const Definition>, (u32, SharedLists)>,
    hosts: Interner<String>,
    bindings: Interner<String>,
    commands: Interner<Vec<String>>,
    clock_numbers: Interner<(String, u64)>,
    clocks: Vec<ClockEvidence>,
    notices: BTreeMap<String, Vec<Rank>>,
    lost_events: u64,
    damaged_ranks: Vec<Rank>,
}

/// One thread's chunks, put in order.
#[derive(Default)]
struct Stream {
    thread: ThreadId,
    chunks: Vec<ChunkRef>,
    /// How many events the thread had written by its last chunk that left a header.
    events_written: u64,
    events_dropped: u64,
    ends_damaged: bool,
}

impl Stream {
    /// `seen` is sorted by sequence number, sound chunks first.
    fn new(seen: &[SeenChunk]) -> Self {
        let mut stream = Self { thread: seen[0].thread, ..Self::default() };
        let mut expected = 0;
        for chunk in seen.chunk_by(|a, b| a.sequence == b.sequence).map(|copies| copies[0]) {
            stream.events_written = chunk.events_before.saturating_add(chunk.place.events.into());
            stream.events_dropped += u64::from(chunk.lost_events);
            stream.ends_damaged =
                !chunk.is_sound || stream.chunks.last().is_some_and(|last| last.last_tick > chunk.place.first_tick);
            if !stream.ends_damaged {
                let after_gap = chunk.sequence != expected || chunk.lost_events > 0;
                stream.chunks.push(ChunkRef { after_gap, ..chunk.place });
                expected = chunk.sequence.wrapping_add(1);
            }
        }
        stream
    }

    fn events(&self) -> u64 {
        self.chunks.iter().map(|chunk| u64::from(chunk.events)).sum()
    }
}

impl Assembler {
    fn new(sites: SiteResolver) -> Self {
        Self {
            bindings: Interner::default(),
            processes: Vec::new(),
            rows: Vec::new(),
            chunk_tables: Vec::new(),
            tables: TableBuilder::new(sites),
            id_maps: Vec::new(),
            id_map_numbers: FxHashMap::default(),
            hosts: Interner::default(),
            commands: Interner::default(),
            clock_numbers: Interner::default(),
            clocks: Vec::new(),
            notices: BTreeMap::new(),
            lost_events: 0,
            damaged_ranks: Vec::new(),
        }
    }

    fn add(&mut self, rank: Rank, mut seen: SeenProcess) {
        seen.chunks.sort_by_key(|chunk| (chunk.thread, chunk.sequence, !chunk.is_sound));
        let mut streams: Vec<Stream> = seen.chunks.chunk_by(|a, b| a.thread == b.thread).map(Stream::new).collect();
        if streams.is_empty() {
            streams.push(Stream::default());
        }
        let sum = |of: fn(&Stream) -> u64| streams.iter().map(of).fold(0, u64::saturating_add);
        let (written, present) = (sum(|stream| stream.events_written), sum(Stream::events));
        let first_event = seen.chunks.iter().map(|chunk| chunk.place.first_tick).min();
        let last_event = seen.chunks.iter().map(|chunk| chunk.place.last_tick).max().unwrap_or_default();

        let stated_ending = seen
            .own_definitions()
            .find_map(|found| if let Definition::Ending(ending) = found { Some(ending) } else { None });
        let promised = stated_ending.map_or(0, |ending| ending.events);
        // What follows MPI_Finalize may be cut off by the launcher with no harm done; any other ending is the last word.
        let ending = stated_ending.filter(|ending| ending.events >= written || ending.kind == EndingKind::Finalized);
        let lost = promised.max(written).saturating_sub(present).saturating_add(sum(|stream| stream.events_dropped));
        self.lost_events = self.lost_events.saturating_add(lost);
        if lost > 0 || (ending.is_none() && seen.last_damage.is_some()) {
            self.damaged_ranks.push(rank);
        }

        let unknown =
            ProcessDefinition { host: "(unknown host)".into(), clock: seen.id.to_string(), ..Default::default() };
        let identity = seen.identity().unwrap_or(&unknown);
        let last_tick = ending.map_or(seen.last_sample.ticks, |ending| ending.at).max(last_event);
        let head_lost = streams.iter().any(|stream| stream.chunks.first().is_some_and(|chunk| chunk.after_gap));
        let start_up = Some(seen.first_sample.ticks).filter(|_| head_lost && identity.ticks_per_second == 0);
        let first_tick = first_event.into_iter().chain(start_up).min().unwrap_or(last_tick);

        let first_row = self.rows.len() as u32;
        let threads: FxHashMap<ThreadId, &ThreadDefinition> = (seen.definitions.iter().flat_map(|batch| &batch.own))
            .filter_map(|found| if let Definition::Thread(thread) = found { Some((thread.id, thread)) } else { None })
            .collect();
        for stream in &streams {
            let last_place = stream.chunks.last().map(|chunk| (chunk.shard, chunk.offset));
            let damage_follows = seen.last_damage > last_place;
            // An ending that promises more than was seen does not say which thread lacks it; the damage may.
            let tail_unaccounted = match ending {
                Some(_) => promised > written && (damage_follows || seen.last_damage.is_none()),
                None => damage_follows,
            };
            let definition = threads.get(&stream.thread);
            self.rows.push(Row {
                rank,
                process: self.processes.len() as u32,
                thread: stream.thread,
                kind: definition.map(|thread| thread.kind).unwrap_or_default(),
                events: stream.events(),
                given_name: definition.map(|thread| thread.name.clone()).unwrap_or_default(),
                tail_lost: stream.ends_damaged || tail_unaccounted,
            });
            self.chunk_tables.push(ChunkTable::encode(&stream.chunks));
        }

        for definition in seen.own_definitions() {
            if let Definition::Notice(notice) = definition {
                self.notices.entry(notice.text.clone()).or_default().push(rank);
            }
        }
        let clock = self.clock_numbers.number((identity.clock.clone(), identity.ticks_per_second));
        let evidence =
            ClockEvidence::new(identity.ticks_per_second, first_tick, last_tick, seen.first_sample, seen.last_sample);
        match self.clocks.get_mut(clock as usize) {
            Some(known) => known.absorb(evidence),
            None => self.clocks.push(evidence),
        }
        let process = Process {
            rank,
            host: self.hosts.number(identity.host.clone()),
            pid: identity.pid,
            binding: self.bindings.number(seen.property(CORES).unwrap_or_default().into()),
            core_wait: seen.property(CORE_WAIT).and_then(|value| value.parse().ok()).map(Nanos),
            command: self.commands.number(identity.command.clone()),
            rows: first_row..self.rows.len() as u32,
            ending: ending.map(|ending| (ending.kind, ending.code)),
            clock,
            id_maps: self.id_maps_of(&seen),
            first_tick,
            last_tick,
        };
        self.processes.push(process);
    }

    fn id_maps_of(&mut self, seen: &SeenProcess) -> u32 {
        let lists = || seen.definitions.iter().map(|batch| &batch.common).filter(|list| !list.is_empty());
        let addresses = lists().map(|list| list.as_ptr()).collect();
        let (number, _) = self.id_map_numbers.entry(addresses).or_insert_with(|| {
            self.id_maps.push(self.tables.add(lists().flat_map(|list| list.iter())));
            (self.id_maps.len() as u32 - 1, lists().cloned().collect())
        });
        *number
    }
}
