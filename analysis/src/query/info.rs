//! The facts of a trace as a whole, and where its unfinished threads stopped.

use rankline_trace_format::{Nanos, RankList, Role, property_names};

use crate::catalog::Losses;
use crate::error::Result;
use crate::matching::{CollectiveCounts, MessageCounts, Pending, Stop};
use crate::trace::Trace;

#[derive(Clone, Debug)]
pub struct Info {
    /// The ranks that are in the trace.
    pub ranks: u32,
    pub threads: u32,
    pub hosts: u32,
    pub events: u64,
    /// Those that a summary has only in its totals.
    pub summarised_events: u64,
    pub duration: Nanos,
    /// No rank is missing, cut short or damaged, and no event is lost.
    pub complete: bool,
    pub losses: Losses,
    pub lacks_device_work: bool,
    /// Ranks that were not recorded to their end.
    pub cut_short: RankList,
    pub clocks: u32,
    /// How far two hosts' times may be apart; `None` when the trace does not say.
    pub clock_error: Option<Nanos>,
    pub start_wall_ns: Option<u64>,
    /// The trace came from another tool.
    pub is_imported: bool,
    pub messages: MessageCounts,
    pub collectives: CollectiveCounts,
    pub bytes: u64,
}

pub fn info(trace: &Trace) -> Info {
    let (catalog, alignment, matches) = (trace.catalog(), &trace.manifest.alignment, &trace.manifest.matches);
    let losses = &catalog.losses;
    let cut_short: RankList =
        trace.processes().iter().filter(|process| !process.finished()).map(|process| process.rank).collect();
    let is_damaged = losses.damaged_chunks > 0 || losses.lost_events > 0 || losses.damaged_file_count > 0;
    let lacks_device_work = catalog.tables.properties.contains_key(property_names::DROPPED_DEVICE_RECORDS);
    Info {
        ranks: catalog.processes.len() as u32,
        threads: catalog.rows.len() as u32,
        hosts: catalog.tables.hosts.len() as u32,
        events: catalog.events(),
        summarised_events: catalog
            .rows
            .iter()
            .filter_map(|row| Some(row.summarised.as_ref()?.events))
            .fold(0, u64::saturating_add),
        duration: alignment.duration,
        complete: losses.missing_ranks.is_empty() && cut_short.is_empty() && !is_damaged && !lacks_device_work,
        lacks_device_work,
        losses: losses.clone(),
        cut_short,
        clocks: catalog.clocks.len() as u32,
        clock_error: alignment.error,
        start_wall_ns: alignment.start_wall_ns,
        is_imported: catalog.clocks.iter().any(|clock| clock.is_imported()),
        messages: matches.messages,
        collectives: matches.collectives,
        bytes: trace.shards.files.shards().iter().map(|shard| shard.len).sum(),
    }
}

/// Where each thread of an unfinished rank stopped, and the threads that left requests open.
pub fn stops(trace: &Trace) -> Result<Vec<Stop>> {
    let stops: Vec<Stop> = trace.index.value(trace.manifest.matches.stops)?;
    let is_sound = |stop: &Stop| {
        stop.row.index() < trace.rows().len()
            && stop.call.is_none_or(|(region, _)| (region.0 as usize) < trace.tables().regions.len())
    };
    if stops.iter().all(is_sound) { Ok(stops) } else { Err(trace.index.damaged()) }
}

/// The operations that the call at `stop` may be waiting for.
pub fn awaited<'a>(trace: &Trace, stop: &'a Stop) -> impl Iterator<Item = &'a Pending> + use<'a> {
    let is_in_wait = stop.call.is_some_and(|(region, _)| trace.tables().region(region).role == Role::Wait);
    stop.pending.iter().filter(move |pending| pending.is_blocking || is_in_wait)
}
