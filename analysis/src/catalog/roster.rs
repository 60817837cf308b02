//! Decides which of the processes found are the ranks of the trace.

use std::collections::BTreeMap;

use rankline_trace_format::{RankList, *};
use rayon::prelude::*;

use super::Losses;
use super::survey::SeenProcess;

pub(super) struct Roster<'a> {
    pub run: RunId,
    pub world_size: u32,
    /// Sorted by rank.
    pub ranks: Vec<(Rank, &'a SeenProcess)>,
}

impl SeenProcess {
    /// The process's own definitions, latest first.
    pub fn own_definitions(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().flat_map(|batch| &batch.own).rev()
    }

    pub fn identity(&self) -> Option<&ProcessDefinition> {
        self.own_definitions()
            .find_map(|found| if let Definition::Process(identity) = found { Some(identity) } else { None })
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.own_definitions().find_map(|found| match found {
            Definition::Property(property) if property.name == name => Some(property.value.as_str()),
            _ => None,
        })
    }

    /// What it says of its rank; failing that, what its headers or the name of its shard say.
    fn claim(&self, files: &TraceFiles) -> Option<RankDefinition> {
        let stated =
            self.own_definitions().find_map(|found| if let Definition::Rank(rank) = found { Some(rank) } else { None });
        stated.cloned().or_else(|| {
            let rank = self.rank.or_else(|| rank_of_shard(&files.shards()[self.first_shard as usize].name))?;
            Some(RankDefinition { rank, world_size: 0, provisional: false })
        })
    }
}

/// `processes` must not be empty.
pub(super) fn roster<'a>(processes: &'a mut [SeenProcess], files: &TraceFiles, losses: &mut Losses) -> Roster<'a> {
    let (run, found) = (largest_run(processes), processes.len());
    let claimed = |process: &'a mut SeenProcess| {
        process.definitions.sort_by_key(|batch| batch.sequence);
        process.definitions.dedup_by_key(|batch| batch.sequence);
        (process.claim(files).filter(|claim| claim.rank.0 < Members::MAX_LEN), &*process)
    };
    let mut claims: Vec<_> = processes.par_iter_mut().filter(|process| process.run == run).map(claimed).collect();
    losses.foreign_processes = (found - claims.len()) as u64;
    // Among claims to one rank, MPI's word beats the launcher's, and then the earlier process wins. One that died
    // while it moved its chunks is there twice, and has gone further in one place.
    claims.sort_by_key(|(claim, process)| {
        let seat = claim.as_ref().map(|claim| (claim.rank, claim.provisional));
        (seat, process.first_sample.wall_ns, std::cmp::Reverse(process.last_sample.ticks), process.id)
    });
    let sizes = claims
        .iter()
        .filter_map(|(claim, _)| claim.as_ref())
        .map(|it| (!it.provisional && it.world_size > 0, it.world_size));
    let stated_size = sizes.max().map(|(_, size)| size);

    let mut ranks: Vec<(Rank, &SeenProcess)> = Vec::with_capacity(claims.len());
    for (claim, process) in claims {
        match claim {
            Some(claim) if ranks.last().is_none_or(|(rank, _)| *rank != claim.rank) => {
                ranks.push((claim.rank, process))
            }
            // Without MPI or a launcher, processes are numbered in the order they started.
            None if stated_size.is_none() => ranks.push((Rank(ranks.len() as u32), process)),
            None if process.identity().is_none() => losses.unidentified_processes += 1,
            _ => losses.stray_processes += 1,
        }
    }
    let world_size = ranks.last().map_or(0, |(rank, _)| rank.0 + 1).max(stated_size.unwrap_or(0).min(Members::MAX_LEN));
    let starts = std::iter::once(0).chain(ranks.iter().map(|(rank, _)| rank.0 + 1));
    let ends = ranks.iter().map(|(rank, _)| rank.0).chain([world_size]);
    losses.missing_ranks =
        RankList::from_ranges(starts.zip(ends).filter(|(start, end)| start < end).map(|(start, end)| start..=end - 1));
    Roster { run, world_size, ranks }
}

/// The run with the most processes, and of those the earliest. Two runs are never merged.
fn largest_run(processes: &[SeenProcess]) -> RunId {
    let mut runs = BTreeMap::new();
    for process in processes {
        let (count, start) = runs.entry(process.run).or_insert((0u64, u64::MAX));
        *count += 1;
        *start = process.first_sample.wall_ns.min(*start);
    }
    runs.into_iter()
        .max_by_key(|&(_, (count, start))| (count, std::cmp::Reverse(start)))
        .map(|(run, _)| run)
        .unwrap_or_default()
}
