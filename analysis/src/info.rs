//! The facts of a trace as a whole, and what its reader should be warned of.

use rankline_trace_format::{EndingKind, Rank, Role};

use crate::catalog::{Losses, Process};
use crate::error::Result;
use crate::matching::{CollectiveCounts, MessageCounts, Operation, Pending, Stop};
use crate::rank_list::RankList;
use crate::time::Nanos;
use crate::trace::Trace;
use crate::units::counted;

#[derive(Clone, Debug)]
pub struct Info {
    /// The ranks that are in the trace.
    pub ranks: u32,
    pub threads: u32,
    pub hosts: u32,
    pub events: u64,
    pub duration: Nanos,
    /// No rank is missing, cut short or damaged, and no event is lost.
    pub complete: bool,
    pub losses: Losses,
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

impl Process {
    /// How its recording ended, to follow "it" or "they".
    pub fn fate(&self) -> String {
        match self.ending {
            None => "stopped without a last word (killed, cut short or still running)".into(),
            Some((EndingKind::Signalled, signal)) => format!("ended on signal {signal}"),
            Some((EndingKind::Aborted, code)) => format!("called MPI_Abort with code {}", code as i32),
            Some((EndingKind::BudgetSpent, _)) => "used up the size budget, and ran on unrecorded".into(),
            Some((EndingKind::Failed, _)) => "could not be recorded to the end".into(),
            Some((EndingKind::Exited | EndingKind::Finalized, _)) => "finished".into(),
        }
    }
}

impl Trace {
    pub fn info(&self) -> Info {
        let (catalog, alignment, matches) = (self.catalog(), &self.manifest.alignment, &self.manifest.matches);
        let losses = &catalog.losses;
        let cut_short: RankList =
            self.processes().iter().filter(|process| !process.finished()).map(|process| process.rank).collect();
        let is_damaged = losses.damaged_chunks > 0 || losses.lost_events > 0 || losses.damaged_file_count > 0;
        Info {
            ranks: catalog.processes.len() as u32,
            threads: catalog.rows.len() as u32,
            hosts: catalog.tables.hosts.len() as u32,
            events: catalog.events(),
            duration: alignment.duration,
            complete: losses.missing_ranks.is_empty() && cut_short.is_empty() && !is_damaged,
            losses: losses.clone(),
            cut_short,
            clocks: catalog.clocks.len() as u32,
            clock_error: alignment.error,
            start_wall_ns: alignment.start_wall_ns,
            is_imported: catalog.clocks.iter().any(|clock| clock.is_imported()),
            messages: matches.messages,
            collectives: matches.collectives,
            bytes: self.shards.files.shards().iter().map(|shard| shard.len).sum(),
        }
    }

    /// Where each thread of an unfinished rank stopped, and the threads that left requests open.
    pub fn stops(&self) -> Result<Vec<Stop>> {
        let stops: Vec<Stop> = self.index.value(self.manifest.matches.stops)?;
        let is_sound = |stop: &Stop| {
            stop.row.index() < self.rows().len()
                && stop.call.is_none_or(|(region, _)| (region.0 as usize) < self.tables().regions.len())
        };
        if stops.iter().all(is_sound) { Ok(stops) } else { Err(self.index.damaged()) }
    }

    /// What a thread was doing when it stopped, such as `in MPI_Recv, receiving from rank 1 with tag 7`.
    pub fn describe_stop(&self, stop: &Stop) -> String {
        const MOST_NAMED: usize = 3;
        let Some((region, entered)) = stop.call else { return "outside every recorded call".into() };
        let region = self.tables().region(region);
        let last_seen = self.source().time_of(self.process_of(stop.row), self.process_of(stop.row).last_tick);
        let mut text = format!("in {} for {}", region.name, last_seen - entered);
        let awaited: Vec<_> = self.awaited(stop).collect();
        text.extend(awaited.iter().take(MOST_NAMED).map(|pending| format!(", {}", self.describe_pending(pending))));
        if awaited.len() > MOST_NAMED {
            text += " and more";
        }
        text
    }

    /// The operations that the call at `stop` may be waiting for.
    pub(crate) fn awaited<'a>(&self, stop: &'a Stop) -> impl Iterator<Item = &'a Pending> + use<'a> {
        let is_in_wait = stop.call.is_some_and(|(region, _)| self.tables().region(region).role == Role::Wait);
        stop.pending.iter().filter(move |pending| pending.is_blocking || is_in_wait)
    }

    pub(crate) fn describe_pending(&self, pending: &Pending) -> String {
        let rank = |peer: Option<Rank>| peer.map_or("any rank".into(), |peer| format!("rank {peer}"));
        let tagged = |tag: Option<u32>| tag.map_or("any tag".into(), |tag| format!("tag {tag}"));
        let operation = match pending.operation {
            Operation::Send { peer, tag, .. } => format!("sending to rank {peer} with tag {tag}"),
            Operation::Receive { peer, tag } => format!("receiving from {} with {}", rank(peer), tagged(tag)),
            Operation::Probe { peer, tag } => format!("probing for {} with {}", rank(peer), tagged(tag)),
            Operation::Collective { op, .. } => op.label().into(),
        };
        format!("{operation} on {}", self.tables().communicator_name(pending.comm))
    }

    /// One sentence for each way in which the trace falls short of the run.
    pub fn warnings(&self) -> Vec<String> {
        const MOST_NOTICES: usize = 20;
        let (catalog, messages) = (self.catalog(), self.manifest.matches.messages);
        let losses = &catalog.losses;
        let mut warnings = Vec::new();
        if !losses.missing_ranks.is_empty() {
            warnings.push(format!("the trace lacks {} of {}", losses.missing_ranks.describe(), catalog.world_size));
        }
        if losses.damaged_chunks > 0 || losses.lost_events > 0 || losses.damaged_file_count > 0 {
            let mut warning = format!(
                "{} damaged and at least {} lost",
                counted(losses.damaged_chunks, "chunk"),
                counted(losses.lost_events, "event")
            );
            if !losses.damaged_ranks.is_empty() {
                warning += &format!(", on {}", losses.damaged_ranks.describe());
            }
            if !losses.damaged_files.is_empty() {
                let more = losses.damaged_file_count.saturating_sub(losses.damaged_files.len() as u64);
                let more = if more > 0 { format!(" and {more} more") } else { String::new() };
                warning += &format!("; damaged, empty or unreadable: {}{more}", losses.damaged_files.join(", "));
            }
            warnings.push(warning);
        }
        let mut unfinished: Vec<&Process> = self.processes().iter().filter(|process| !process.finished()).collect();
        unfinished.sort_by_key(|process| process.ending);
        for alike in unfinished.chunk_by(|a, b| a.ending == b.ending).take(MOST_NOTICES) {
            let ranks: RankList = alike.iter().map(|process| process.rank).collect();
            warnings.push(format!("{} {}", ranks.describe(), alike[0].fate()));
        }
        for (count, reason) in [
            (losses.foreign_processes, "of other runs in the same folder"),
            (losses.unidentified_processes, "whose rank is lost"),
            (losses.stray_processes, "that belong to no rank"),
        ] {
            warnings.extend((count > 0).then(|| format!("left out: {} {reason}", counted(count, "process"))));
        }
        if messages.doubtful > 0 {
            warnings.push(format!(
                "marked as doubtful: {} whose order a gap or an unfinished receive leaves open",
                counted(messages.doubtful, "message")
            ));
        }
        if messages.backward > 0 && !self.options.raw_times {
            warnings.push(format!("received before being sent: {}", counted(messages.backward, "message")));
        }
        if self.manifest.alignment.error.is_none() && !self.options.raw_times {
            warnings.push(
                "the trace does not show how all hosts' clocks stand to each other; times may differ between hosts"
                    .into(),
            );
        }
        for (text, ranks) in catalog.notices.iter().take(MOST_NOTICES) {
            let is_everyone = ranks.len() == catalog.processes.len() as u64;
            warnings.push(if is_everyone { text.clone() } else { format!("{}: {text}", ranks.describe()) });
        }
        if catalog.notices.len() > MOST_NOTICES {
            warnings.push(format!("{} more notices", catalog.notices.len() - MOST_NOTICES));
        }
        warnings
    }
}
