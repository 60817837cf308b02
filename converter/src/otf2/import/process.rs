//! Writes a process's definitions and its ending.

use std::collections::BTreeSet;
use std::io;

use rankline_trace_format::*;
use rustc_hash::FxHashSet;

use super::ArchiveInput;
use super::layout::Location;
use super::location::Summary;
use super::translate::Used;
use crate::NANOS_PER_SECOND;

/// The chunks that follow the events of `rank`. `idle_at` is a moment of the trace, for a process that has no events.
pub(super) fn describe(
    source: &ArchiveInput,
    rank: Rank,
    summaries: &[Summary],
    notices: &[String],
    idle_at: Ticks,
) -> io::Result<Vec<u8>> {
    let process = &source.layout.processes[rank.0 as usize];
    let threads: Vec<&Summary> = process.locations.iter().map(|&position| &summaries[position]).collect();
    let program = threads.iter().map(|thread| &thread.used).find(|used| !used.command.is_empty());
    let mut writer = source.writer(rank);
    writer.define(ProcessDefinition {
        host: process.host.clone(),
        pid: 0,
        clock: format!("rank {rank}"),
        ticks_per_second: NANOS_PER_SECOND,
        command: program.map(|used| used.command.clone()).unwrap_or_default(),
    })?;
    writer.define(RankDefinition { rank, world_size: source.layout.processes.len() as u32, provisional: false })?;
    let streams = || source.layout.of_rank(rank).filter(|(_, location)| location.kind == ThreadKind::Accelerator);
    let devices = device_groups(source, streams(), summaries);
    for (position, location) in source.layout.of_rank(rank) {
        let mut thread = thread_definition(source, position, &summaries[position].used);
        if thread.kind == ThreadKind::Accelerator {
            match devices.binary_search(&location.group).ok().or((devices.len() <= 1).then_some(0)) {
                Some(device) => writer.define(StreamDefinition {
                    thread: thread.id,
                    device: device as u32,
                    device_id: location.device_node.map(|node| format!("node {node}")).unwrap_or_default(),
                    ..Default::default()
                })?,
                // Nothing tells which device these copies have kept busy.
                None => thread.kind = ThreadKind::Ranges,
            }
        }
        writer.define(thread)?;
    }
    let on_streams = union(&Vec::from_iter(streams().map(|(position, _)| &summaries[position])), |used| &used.regions);
    for region in union(&threads, |used| &used.regions) {
        let mut definition = source.regions.definition(region).clone();
        if on_streams.contains(&region) && !matches!(definition.role, Role::Copy | Role::Artificial) {
            (definition.paradigm, definition.role) = (Paradigm::Accelerator, Role::Kernel);
        }
        writer.define(definition)?;
    }
    for counter in union(&threads, |used| &used.counters) {
        writer.define(source.metrics.definition(counter))?;
    }
    for id in union(&threads, |used| &used.texts) {
        writer.define(TextDefinition { id, text: source.marker_texts[id.0 as usize].clone() })?;
    }
    for group in union(&threads, |used| &used.groups) {
        writer.define(GroupDefinition { id: GroupId(group), members: source.communicators.groups[&group].clone() })?;
    }
    for handle in union(&threads, |used| &used.files) {
        writer.define(source.files[&handle].clone())?;
    }
    if rank == Rank(0) {
        shared_definitions(source, summaries).try_for_each(|definition| writer.define(definition))?;
    }
    notices.iter().try_for_each(|text| writer.define(NoticeDefinition { text: text.clone() }))?;

    let is_whole = threads.iter().all(|thread| thread.is_whole);
    let with_events = threads.iter().filter(|thread| thread.events > 0);
    writer.define(EndingDefinition {
        kind: if is_whole { EndingKind::Exited } else { EndingKind::Failed },
        code: program.filter(|_| is_whole).map_or(0, |used| used.exit_status),
        at: with_events.map(|thread| thread.last_tick).max().unwrap_or(idle_at),
        events: threads.iter().map(|thread| thread.events).sum(),
    })?;
    writer.write_heartbeat()?;
    Ok(writer.into_output())
}

/// The sorted location groups that stand for devices. rocprofv3 puts a copy to the host into a group for the CPU.
fn device_groups<'a>(
    source: &ArchiveInput,
    streams: impl Iterator<Item = (usize, &'a Location)>,
    summaries: &[Summary],
) -> Vec<u32> {
    let is_kernel = |&region| !matches!(source.regions.definition(region).role, Role::Copy | Role::Artificial);
    let of_devices = streams.filter(|&(position, location)| {
        location.device_node.is_some() || summaries[position].used.regions.iter().any(is_kernel)
    });
    Vec::from_iter(BTreeSet::from_iter(of_devices.map(|(_, location)| location.group)))
}

fn union<T: Ord + Copy>(threads: &[&Summary], of: impl Fn(&Used) -> &FxHashSet<T>) -> BTreeSet<T> {
    threads.iter().flat_map(|thread| of(&thread.used)).copied().collect()
}

fn thread_definition(source: &ArchiveInput, position: usize, used: &Used) -> ThreadDefinition {
    let location = &source.layout.locations[position];
    let kind = match location.kind {
        ThreadKind::Application if used.is_worker && location.thread != ThreadId::MAIN => ThreadKind::OpenMpWorker,
        kind => kind,
    };
    // Score-P leaves the locations of metric plugins unnamed.
    let name = match used.counters.iter().min() {
        Some(&first) if location.name.is_empty() && kind == ThreadKind::Metric => source.metrics.definition(first).name,
        _ => location.name.clone(),
    };
    ThreadDefinition { id: location.thread, kind, name }
}

/// What one process says for all: the producer, and the communicators and windows that something refers to.
fn shared_definitions<'a>(
    source: &'a ArchiveInput,
    summaries: &[Summary],
) -> impl Iterator<Item = Definition> + use<'a> {
    let all = &source.communicators;
    let by_events = summaries.iter().flat_map(|summary| &summary.used.communicators).copied();
    let by_windows = all.windows.values().map(|(window, _)| window.comm);
    let used: FxHashSet<CommId> =
        by_events.chain(by_windows).chain(source.files.values().map(|file| file.comm)).collect();
    let communicators = all
        .by_id
        .values()
        .filter(move |found| found.id() != CommId::SELF && (found.is_mpi || used.contains(&found.id())));
    let origin = if source.creator.is_empty() { "OTF2".into() } else { format!("OTF2 by {}", source.creator) };
    std::iter::once(PropertyDefinition { name: "imported from".into(), value: origin }.into())
        .chain(communicators.map(|communicator| communicator.definition.clone().into()))
        .chain(all.windows.values().map(|(window, _)| window.clone().into()))
}
