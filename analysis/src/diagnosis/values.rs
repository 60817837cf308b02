//! What a diagnosis says. `book/src/report.md` defines each figure.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use rankline_trace_format::{CommId, FileId, Nanos, Paradigm, Rank, RegionId, SiteId, TimeRange};
use serde::{Deserialize, Serialize};

use super::account::{Account, Use};
use super::blame::Blame;
use super::code_usage::CodeUsage;
use super::devices::Devices;
use super::efficiency::Efficiency;
use super::findings::Finding;
use super::phases::{Phase, main_phases};
use super::reader::Usage;
use super::run_sums::{CommunicatorUse, FileUse, FileUses, Transfers};
use super::sampled::{self, OverRanks, SampledRanks};
use super::slow_steps::SlowStep;
use super::tally::Tally;
use super::thread_times::Thread;
use super::totals::Totals;
use super::waits::{WaitKind, Waits};
use crate::catalog::{FunctionId, RowId, Spot, Tables};
use crate::query::{CallSite, TimeSteps};
use crate::trace::Trace;

const MOST_CAUSES_KEPT: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Io {
    pub read: Transfers,
    pub written: Transfers,
    /// Summed over threads.
    pub time_ns: u128,
}

/// All ranks' calls to one MPI function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MpiCall {
    pub region: RegionId,
    pub calls: u64,
    pub bytes: u128,
    pub time_ns: u128,
    /// The least and the most that one rank spent in it.
    pub least: Nanos,
    pub most: (Nanos, Rank),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    pub row: RowId,
    pub range: TimeRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    pub row: RowId,
    pub range: TimeRange,
    pub kind: WaitKind,
    /// The row that it waited for; its own when that is unknown.
    pub cause: RowId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CriticalRegion {
    pub region: RegionId,
    pub on_path: Nanos,
    /// That, less the region's mean time over all threads, or devices; never below zero.
    pub imbalance: Nanos,
}

/// Others' waiting that a rank caused in a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    pub rank: Rank,
    pub region: RegionId,
    /// The function, at its line with the most time. `None` for what samples do not explain.
    pub spot: Option<Spot>,
    pub time_ns: u128,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub window: TimeRange,
    /// The part of it that is not paused or lost, on the rank with the most.
    pub recorded: Nanos,
    /// How many are judged.
    pub ranks: u32,
    pub efficiency: Efficiency,
    /// One for each row.
    pub threads: Vec<Thread>,
    pub waits: Waits,
    /// The regions with the most waiting first.
    pub waits_by_region: Vec<(RegionId, Waits)>,
    /// One for each process.
    pub waits_by_rank: Vec<Waits>,
    /// The longest waits, in order of time.
    pub longest_waits: Vec<Wait>,
    /// Whether there are shorter ones too.
    pub has_more_waits: bool,
    /// In order of time, end to end.
    pub critical_path: Vec<Stretch>,
    /// From here to `blocked`, the lists start with the entries that took the most time.
    pub critical_regions: Vec<CriticalRegion>,
    pub critical_functions: Vec<(Spot, u128)>,
    pub causes: Vec<Cause>,
    pub mpi_calls: Vec<MpiCall>,
    pub call_sites: Vec<CallSite>,
    pub phases: Vec<Phase>,
    pub blocked: Vec<(SiteId, crate::Tally)>,
    pub io: Io,
    pub devices: Devices,
    pub files: Vec<(FileId, FileUses)>,
    pub communicators: Vec<(CommId, CommunicatorUse)>,
    pub steps: Option<TimeSteps>,
    pub slow_steps: Vec<SlowStep>,
    /// Those taken while computing.
    pub samples: crate::SampleProfile,
    /// Sorted.
    pub function_spreads: Vec<(FunctionId, OverRanks)>,
    pub counters: crate::CounterTotals,
    /// Hosts on which every rank computes for longer than usual, whatever the reason.
    pub slow_hosts: Vec<String>,
    /// Worst first.
    pub findings: Vec<Finding>,
    /// `None` unless the run was recorded with `--check`.
    pub check: Option<super::check::Coverage>,
    /// Where the window reaches into a summary's totals, the diagnosis of its part that has events. Only that one has
    /// waits, a critical path, causes, phases, steps, devices, communicators and counters, and its findings are among the above.
    pub of_events: Option<Box<Self>>,
}

impl Diagnosis {
    /// All but the findings. It takes the long lists out of `totals`.
    pub(super) fn gather(trace: &Trace, totals: &mut Totals, efficiency: Efficiency) -> Self {
        let (recorded, ranks, sampled) = (totals.recorded(), totals.ranks(), SampledRanks::new(trace, totals));
        let (causes, blocked) = (causes(trace, &totals.blame, &sampled), sampled.blocked());
        let function_spreads = sampled.spreads();
        let Totals { window, threads, usage, tally, path, sums, .. } = totals;
        path.stretches.sort_by_key(|stretch| stretch.range.start);
        let mut files = FileUse::default();
        sums.files.values().for_each(|uses| files.add(uses.judged));
        let time_ns = threads.iter().map(|thread| u128::from(thread.time[Use::Io].0)).sum();
        let mut diagnosis = Self {
            window: *window,
            recorded,
            ranks,
            efficiency,
            critical_regions: critical_regions(trace.tables(), threads, tally, &path.regions),
            critical_functions: sampled::ranked(trace.tables(), tally.samples_on_path.iter().copied()),
            threads: std::mem::take(threads),
            critical_path: std::mem::take(&mut path.stretches),
            causes,
            blocked,
            function_spreads,
            phases: main_phases(&sums.phases, recorded),
            io: Io { read: files.read, written: files.written, time_ns },
            files: std::mem::take(&mut sums.files).into_iter().collect(),
            communicators: std::mem::take(&mut sums.communicators).into_iter().collect(),
            ..Self::default()
        };
        diagnosis.add_waits(tally);
        diagnosis.add_mpi_calls(trace, usage);
        (diagnosis.samples, diagnosis.counters) =
            CodeUsage::total(trace.tables(), usage.iter().map(|usage| usage.code.as_deref()));
        diagnosis
    }

    /// The one that has the waits and the critical path.
    pub fn detailed(&self) -> &Self {
        self.of_events.as_deref().unwrap_or(self)
    }

    /// The one that `finding` was made from.
    pub fn basis(&self, finding: &Finding) -> &Self {
        if self.detailed().findings.contains(finding) { self.detailed() } else { self }
    }

    /// The time of all threads that count.
    pub fn account(&self) -> Account {
        self.account_of(0..self.threads.len() as u32)
    }

    /// The same for some rows.
    pub fn account_of(&self, rows: Range<u32>) -> Account {
        let threads = self.threads[rows.start as usize..rows.end as usize].iter();
        threads.filter(|thread| thread.counts).map(|thread| &thread.time).collect()
    }

    fn add_waits(&mut self, tally: &mut Tally) {
        tally.trim();
        (self.longest_waits, self.has_more_waits) = (std::mem::take(&mut tally.longest), tally.has_more);
        self.longest_waits.sort_unstable_by_key(|wait| (wait.range.start, wait.row));
        self.waits_by_rank = std::mem::take(&mut tally.by_process);
        let mut by_region = BTreeMap::<RegionId, Waits>::new();
        for &((place, kind), time) in &tally.by_place {
            if let Some(kind) = kind {
                self.waits.add_time(kind, time);
                by_region.entry(place.region).or_default().add_time(kind, time);
            }
        }
        self.waits_by_region = by_region.into_iter().collect();
        self.waits_by_region.sort_by_key(|(_, waits)| Reverse(waits.total()));
    }

    fn add_mpi_calls(&mut self, trace: &Trace, usage: &[Usage]) {
        let mut calls: BTreeMap<RegionId, (MpiCall, usize)> = BTreeMap::new();
        let (mut sites, mut own) = (BTreeMap::new(), Vec::new());
        for (usage, process) in usage.iter().zip(trace.processes()) {
            own.clear();
            own.extend_from_slice(&usage.calls);
            own.sort_unstable_by_key(|call| call.region);
            for uses in own.chunk_by(|a, b| a.region == b.region) {
                let (region, time) = (uses[0].region, Nanos(uses.iter().map(|usage| usage.time.0).sum()));
                let (call, ranks) = calls
                    .entry(region)
                    .or_insert((MpiCall { region, least: time, most: (time, process.rank), ..MpiCall::default() }, 0));
                *ranks += 1;
                call.time_ns += u128::from(time.0);
                call.least = call.least.min(time);
                call.most = if time > call.most.0 { (time, process.rank) } else { call.most };
                for usage in uses {
                    call.calls = call.calls.saturating_add(usage.calls);
                    call.bytes += u128::from(usage.bytes);
                    let Some(site) = usage.site else { continue };
                    let site = sites.entry((region, site)).or_insert(CallSite { region, site, calls: 0, time_ns: 0 });
                    site.calls = site.calls.saturating_add(usage.calls);
                    site.time_ns += u128::from(usage.time.0);
                }
            }
        }
        let with_absentees = |(call, ranks): (MpiCall, usize)| {
            if ranks < self.ranks as usize { MpiCall { least: Nanos(0), ..call } } else { call }
        };
        let is_mpi = |(call, _): &(MpiCall, usize)| trace.tables().region(call.region).paradigm == Paradigm::Mpi;
        self.mpi_calls = calls.into_values().filter(is_mpi).map(with_absentees).collect();
        self.mpi_calls.sort_by_key(|call| Reverse(call.time_ns));
        self.call_sites = sites.into_values().collect();
        self.call_sites.sort_by_key(|site| Reverse(site.time_ns));
    }

    pub(crate) fn has_all_rows(&self, trace: &Trace) -> bool {
        (self.threads.len(), self.waits_by_rank.len()) == (trace.rows().len(), trace.processes().len())
    }

    /// Whether everything that it names is in `trace`, as it must be before one read from a file is used.
    pub(crate) fn is_consistent(&self, trace: &Trace) -> bool {
        let tables = trace.tables();
        let mut regions = (self.waits_by_region.iter().map(|entry| entry.0))
            .chain(self.critical_regions.iter().map(|entry| entry.region))
            .chain(self.causes.iter().map(|entry| entry.region))
            .chain(self.mpi_calls.iter().map(|entry| entry.region))
            .chain(self.devices.copies.iter().map(|entry| entry.0))
            .chain(self.phases.iter().map(|entry| entry.region))
            .chain(self.slow_steps.iter().filter_map(|step| Some(step.difference?.region)))
            .chain(self.steps.iter().map(|steps| steps.region))
            .chain(self.call_sites.iter().map(|entry| entry.region));
        let spots = (self.critical_functions.iter().map(|entry| entry.0))
            .chain(self.causes.iter().filter_map(|cause| cause.spot))
            .chain(self.slow_steps.iter().filter_map(|step| step.difference?.spot));
        let mut sites = (self.call_sites.iter().map(|entry| entry.site))
            .chain(self.blocked.iter().map(|entry| entry.0))
            .chain(self.steps.iter().filter_map(|steps| steps.site))
            .chain(spots.map(|spot| spot.site));
        let waiting = self.longest_waits.iter().flat_map(|wait| [wait.row, wait.cause]);
        let slow = self.slow_steps.iter().filter_map(|step| Some(step.difference?.row));
        let mut rows = waiting.chain(slow).chain(self.critical_path.iter().map(|stretch| stretch.row));
        self.samples.stacks.iter().all(|(stack, _)| (stack.0 as usize) < tables.frames.len())
            && self.findings.iter().all(|finding| finding.details.is_consistent(tables, trace.rows().len()))
            && self.devices.loads.iter().all(|load| (load.device as usize) < tables.devices.len())
            && self.counters.is_consistent(tables)
            && self.of_events.as_ref().is_none_or(|part| part.is_consistent(trace) && part.has_all_rows(trace))
            && regions.all(|region| (region.0 as usize) < tables.regions.len())
            && rows.all(|row| row.index() < trace.rows().len())
            && sites.all(|site| (site.0 as usize) < tables.sites.len())
            && self.files.iter().all(|(file, _)| (file.0 as usize) < tables.files.len())
    }
}

fn critical_regions(
    tables: &Tables,
    threads: &[Thread],
    tally: &Tally,
    parts: &[(RegionId, Nanos)],
) -> Vec<CriticalRegion> {
    let mut on_path: BTreeMap<RegionId, Nanos> = BTreeMap::new();
    parts.iter().for_each(|&(region, time)| *on_path.entry(region).or_default() += time);
    let counted = threads.iter().filter(|thread| thread.counts).count().max(1);
    let region = |(region, on_path): (RegionId, Nanos)| {
        let sharers = if tables.region(region).is_device_work() { tables.devices.len().max(1) } else { counted };
        let mean = tally.region_times[region.0 as usize] as f64 / sharers as f64;
        CriticalRegion { region, on_path, imbalance: on_path - Nanos(mean.round() as u64) }
    };
    let mut regions: Vec<_> = on_path.into_iter().map(region).collect();
    regions.sort_by_key(|region| Reverse(region.on_path));
    regions
}

fn causes(trace: &Trace, blame: &Blame, sampled: &SampledRanks) -> Vec<Cause> {
    let cause = |&((process, region), time_ns): &((u32, RegionId), u128)| Cause {
        rank: trace.processes()[process as usize].rank,
        region,
        spot: None,
        time_ns,
    };
    let (mut causes, order) =
        (Vec::new(), |cause: &Cause| (Reverse(cause.time_ns), cause.rank, cause.region, cause.spot));
    for more in blame.causes.chunks(64 * MOST_CAUSES_KEPT) {
        causes.extend(more.iter().map(cause));
        if causes.len() > MOST_CAUSES_KEPT {
            causes.select_nth_unstable_by_key(MOST_CAUSES_KEPT, order);
            causes.truncate(MOST_CAUSES_KEPT);
        }
    }
    causes.sort_unstable_by_key(|cause| cause.region);
    let mut named = Vec::new();
    for of_region in causes.chunk_by_mut(|a, b| a.region == b.region) {
        let waiting: Vec<_> = of_region.iter().map(|cause| (cause.rank, cause.time_ns)).collect();
        for (parts, cause) in sampled.explain(of_region[0].region, &waiting).into_iter().zip(of_region) {
            for (spot, time_ns) in parts {
                named.push(Cause { spot: Some(spot), time_ns, ..*cause });
                cause.time_ns = cause.time_ns.saturating_sub(time_ns);
            }
        }
    }
    causes.retain(|cause| cause.time_ns > 0);
    causes.extend(named);
    causes.sort_unstable_by_key(order);
    causes
}
