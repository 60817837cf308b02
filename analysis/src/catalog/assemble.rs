//! Turns a survey into the catalog: rows, gaps, endings, clocks and merged definitions.

use std::collections::BTreeMap;

use rankline_trace_format::{Nanos, *};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::clock::ClockEvidence;
use super::devices::DeviceList;
use super::node_names::NodeNames;
use super::roster::roster;
use super::sites::SiteResolver;
use super::streams::{Stream, TableLocation};
use super::survey::{ListId, SeenProcess, Survey};
use super::tables::{Communicator, Interner, TableBuilder};
use super::{Catalog, IdMaps, Losses, Process, Row};

const DAMAGED_FILES_NAMED: usize = 5;

/// The catalog, and where each row's chunk table is.
pub(super) fn assemble(mut survey: Survey, files: &TraceFiles) -> (Catalog, Vec<TableLocation>) {
    let named = survey.damaged_shards.iter().take(DAMAGED_FILES_NAMED);
    let mut losses = Losses {
        damaged_chunks: survey.damaged_chunks,
        damaged_files: named.map(|&shard| files.shard_path(shard as usize).display().to_string()).collect(),
        damaged_file_count: survey.damaged_shards.len() as u64,
        ..Losses::default()
    };
    let roster = roster(&mut survey.processes, files, &mut losses);
    let sites = SiteResolver::new(files, survey.locations, survey.lists.values().flatten());
    let mut assembler = Assembler::new(sites, survey.lists, roster.ranks.len());
    let nodes = NodeNames::of(roster.ranks.iter().map(|&(_, process)| process));
    roster.ranks.iter().for_each(|(rank, process)| assembler.add(*rank, process, nodes.name_of(process)));
    losses.lost_events = assembler.lost_events;
    losses.damaged_ranks = assembler.damaged_ranks.into_iter().collect();

    let mut tables = assembler.tables.finish();
    tables.hosts = assembler.hosts.into_values();
    tables.devices = assembler.devices.devices;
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
    // Freeing their many small parts takes longer than reading them.
    survey.processes.into_par_iter().for_each(drop);
    (catalog, assembler.table_locations)
}

fn of_run<K: Ord, V>(run: RunId, of_all_runs: BTreeMap<(RunId, K), V>) -> BTreeMap<K, V> {
    of_all_runs.into_iter().filter(|((owner, _), _)| *owner == run).map(|((_, key), value)| (key, value)).collect()
}

struct Assembler {
    processes: Vec<Process>,
    rows: Vec<Row>,
    table_locations: Vec<TableLocation>,
    lists: FxHashMap<ListId, Vec<Definition>>,
    tables: TableBuilder,
    id_maps: Vec<IdMaps>,
    /// Processes with the same shared definitions have the same maps.
    id_map_numbers: FxHashMap<Vec<ListId>, u32>,
    hosts: Interner<String>,
    devices: DeviceList,
    bindings: Interner<String>,
    commands: Interner<Vec<String>>,
    clock_numbers: Interner<(String, u64)>,
    clocks: Vec<ClockEvidence>,
    notices: BTreeMap<String, Vec<Rank>>,
    lost_events: u64,
    damaged_ranks: Vec<Rank>,
}

impl Assembler {
    fn new(sites: SiteResolver, lists: FxHashMap<ListId, Vec<Definition>>, ranks: usize) -> Self {
        Self {
            bindings: Interner::default(),
            processes: Vec::with_capacity(ranks),
            rows: Vec::with_capacity(ranks),
            table_locations: Vec::new(),
            lists,
            tables: TableBuilder::new(sites),
            id_maps: Vec::new(),
            id_map_numbers: FxHashMap::default(),
            hosts: Interner::default(),
            devices: DeviceList::default(),
            commands: Interner::default(),
            clock_numbers: Interner::default(),
            clocks: Vec::new(),
            notices: BTreeMap::new(),
            lost_events: 0,
            damaged_ranks: Vec::new(),
        }
    }

    /// A host goes by the scheduler's name for it, `node`, as that is the one that users can act on.
    fn add(&mut self, rank: Rank, seen: &SeenProcess, node: Option<String>) {
        let streams = &seen.streams;
        let sum = |of: fn(&Stream) -> u64| streams.iter().map(of).fold(0, u64::saturating_add);
        let written = sum(|stream| stream.events_written);
        let present =
            sum(|stream| stream.events.saturating_add(stream.summarised.as_ref().map_or(0, |totals| totals.events)));
        let first_event = streams.iter().filter_map(|stream| stream.first_tick).min();
        let last_event = streams.iter().map(|stream| stream.last_tick).max().unwrap_or_default();

        let stated_ending = seen
            .own_definitions()
            .find_map(|found| if let Definition::Ending(ending) = found { Some(ending) } else { None });
        let promised = stated_ending.map_or(0, |ending| ending.events);
        // What follows MPI_Finalize may be cut off by the launcher with no harm done; any other ending is final.
        let ending = stated_ending.filter(|ending| ending.events >= written || ending.kind == EndingKind::Finalized);
        let ending = ending.filter(|ending| ending.kind != EndingKind::Withdrawn);
        let lost = promised.max(written).saturating_sub(present).saturating_add(sum(|stream| stream.events_dropped));
        self.lost_events = self.lost_events.saturating_add(lost);
        if lost > 0 || (ending.is_none() && seen.last_damage.is_some()) {
            self.damaged_ranks.push(rank);
        }

        let unknown =
            ProcessDefinition { host: "(unknown host)".into(), clock: seen.id.to_string(), ..Default::default() };
        let identity = seen.identity().unwrap_or(&unknown);
        let last_tick = ending.map_or(seen.last_sample.ticks, |ending| ending.at).max(last_event);
        let head_lost = streams.iter().any(|stream| stream.starts_after_gap);
        let start_up = Some(seen.first_sample.ticks).filter(|_| head_lost && identity.ticks_per_second == 0);
        let first_tick = first_event.into_iter().chain(start_up).min().unwrap_or(last_tick);

        let first_row = self.rows.len() as u32;
        let threads: FxHashMap<ThreadId, &ThreadDefinition> = (seen.definitions.iter().flat_map(|batch| &batch.own))
            .filter_map(|found| if let Definition::Thread(thread) = found { Some((thread.id, thread)) } else { None })
            .collect();
        let device_streams: FxHashMap<ThreadId, &StreamDefinition> = (seen.own_definitions())
            .filter_map(
                |found| if let Definition::Stream(stream) = found { Some((stream.thread, stream)) } else { None },
            )
            .collect();
        // All of its devices are known for as long as the stream that was heard from last.
        let cut_short = (streams.iter().filter(|stream| device_streams.contains_key(&stream.thread)))
            .max_by_key(|stream| stream.last_tick)
            .filter(|_| seen.property(property_names::DEVICE_RECORDS_PENDING) == Some("yes"))
            .map(|stream| stream.thread);
        let (position, host) =
            (self.processes.len() as u32, self.hosts.number(node.unwrap_or_else(|| identity.host.clone())));
        for stream in streams {
            let damage_follows = seen.last_damage > stream.last_place;
            // An ending that promises more than was seen does not say which thread lacks it; the damage may.
            let tail_unaccounted = match ending {
                Some(_) => promised > written && (damage_follows || seen.last_damage.is_none()),
                None => damage_follows,
            };
            let definition = threads.get(&stream.thread);
            let (kind, name) = definition.map(|thread| (thread.kind, thread.name.as_str())).unwrap_or_default();
            let on_device = (kind == ThreadKind::Accelerator)
                .then(|| self.devices.add(position, host, name, device_streams.get(&stream.thread).copied()).into());
            self.rows.push(Row {
                rank,
                process: position,
                thread: stream.thread,
                kind,
                events: stream.events,
                stream: on_device,
                given_name: name.into(),
                tail_lost: stream.ends_damaged || tail_unaccounted || cut_short == Some(stream.thread),
                summarised: stream.summarised.clone(),
            });
            self.table_locations.push(stream.table);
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
        let number = |name| seen.property(name).and_then(|value| value.parse::<u64>().ok());
        let process = Process {
            rank,
            host,
            pid: identity.pid,
            binding: self.bindings.number(seen.property(property_names::CORES).unwrap_or_default().into()),
            core_wait: number(property_names::CORE_WAIT_NS).map(Nanos),
            event_cost_ps: number(property_names::EVENT_COST_PS),
            writer_cpu: Nanos(number(property_names::WRITER_CPU_NS).unwrap_or(0)),
            unrecorded_threads: number(property_names::UNRECORDED_THREADS).map_or(0, |count| count.min(1 << 20) as u32),
            command: self.commands.number(identity.command.clone()),
            rows: first_row..self.rows.len() as u32,
            ending: ending.map(|ending| (ending.kind, ending.code)),
            mpi_error: seen.property(property_names::MPI_ERROR).map(Box::from),
            ending_thread: (seen.property(property_names::ENDING_THREAD))
                .map_or(Some(ThreadId::MAIN), |id| id.parse().ok().map(ThreadId)),
            clock,
            id_maps: self.id_maps_of(seen),
            first_tick,
            last_tick,
        };
        self.processes.push(process);
    }

    fn id_maps_of(&mut self, seen: &SeenProcess) -> u32 {
        let ids = seen.definitions.iter().filter_map(|batch| batch.common).collect();
        *self.id_map_numbers.entry(ids).or_insert_with_key(|ids| {
            self.id_maps.push(self.tables.add(ids.iter().flat_map(|id| &self.lists[id])));
            self.id_maps.len() as u32 - 1
        })
    }
}
