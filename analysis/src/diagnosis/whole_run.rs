//! What a summary's totals say about the whole run: where the time went, the balance, the calls and slow hosts.
//!
//! A row's remaining events are added up as the tracer has added up the others. Totals cannot tell waiting from the rest.

use std::collections::BTreeMap;

use rankline_trace_format::summary::{Subject, Sum, Tally};
use rankline_trace_format::{Event, FileId, Nanos, Paradigm, RegionId, Role, ThreadKind, Ticks, TimeRange};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::account::{ThreadTime, Use};
use super::blame::Blame;
use super::reader::{CallUsage, Usage};
use super::run_sums::{self, FileUse, FileUses, RunSums, Transfers};
use super::selection::Selection;
use super::thread_times::{self, ProcessTime, Thread};
use super::totals::Totals;
use crate::catalog::{Process, Region, RowId, TimeClass, classify, states};
use crate::error::Result;
use crate::events::RowTotals;
use crate::progress::Progress;
use crate::query::{self, each_step};
use crate::trace::Trace;

type Sums = FxHashMap<Subject, Sum>;

/// A collective file call holds the wait for the other ranks too.
fn is_independent_io(region: &Region) -> bool {
    let has = |part| region.name.contains(part);
    region.role == Role::FileIo && (has("read") || has("write")) && !has("_all") && !has("_ordered")
}

fn uses(trace: &Trace) -> Vec<Use> {
    let of = |(class, region): (TimeClass, &Region)| match class {
        TimeClass::Useful | TimeClass::DeviceCall => Use::Computing,
        TimeClass::Io => Use::Io,
        TimeClass::Mpi if is_independent_io(region) => Use::Io,
        TimeClass::Mpi => Use::Undecided,
        TimeClass::Barrier | TimeClass::TaskWait | TimeClass::Lock | TimeClass::Ordered => Use::OpenMpWaiting,
        TimeClass::TaskCreation => Use::OpenMp,
        TimeClass::DeviceWait | TimeClass::Offload => Use::Device,
        TimeClass::Copy => Use::Copies,
        TimeClass::Tracer => Use::Tracer,
        TimeClass::Unknown => Use::Unrecorded,
    };
    classify(trace.tables()).into_iter().zip(&trace.tables().regions).map(of).collect()
}

/// What is known of one process.
#[derive(Default)]
struct Read {
    threads: Vec<Thread>,
    time: ProcessTime,
    usage: Usage,
    files: BTreeMap<FileId, FileUses>,
    /// By region.
    computing: BTreeMap<RegionId, u64>,
}

struct Reader<'a> {
    trace: &'a Trace,
    window: TimeRange,
    uses: &'a [Use],
    first_files: &'a [FileId],
    progress: &'a Progress,
}

impl Reader<'_> {
    /// The time of the totals counts as paused here.
    fn events(&self, row: RowId) -> Result<Sums> {
        let (window, thread) = (self.window, self.trace.row(row).thread);
        let paradigm = |region| self.trace.tables().region(region).paradigm;
        // The window holds its end too, though a call that begins there has no part in it.
        let range = TimeRange::new(window.start, window.end + Nanos(1));
        let mut cursor = self.trace.events(row, range)?;
        // Only its entry says where a call was made.
        if let Some(open) =
            cursor.stack().iter().find(|open| matches!(paradigm(open.region), Paradigm::Mpi | Paradigm::Io))
        {
            cursor.seek(TimeRange::new(open.entered, range.end));
        }
        let mut tally = cursor.state().map(|state| {
            let mut tally = Tally::new(thread, Ticks(window.start.0));
            let entries = cursor.stack().iter().map(|open| Event::Enter { region: open.region, site: None });
            entries
                .chain([Event::Recording { on: !states::is_gap(state) }])
                .for_each(|event| tally.add(Ticks(0), &event, paradigm));
            tally
        });
        let mut last = window.start;
        let mut unresumed = self.trace.row(row).summarised.as_ref().zip(self.trace.source().summarised(row));
        each_step(&mut cursor, self.progress, |step, _| {
            last = step.time.max(window.start);
            let counts = match step.event {
                Event::Enter { .. } => step.time < window.end,
                Event::Leave { .. } | Event::Recording { .. } => true,
                _ => step.time >= window.start,
            };
            if counts {
                let tally = tally.get_or_insert_with(|| Tally::new(thread, Ticks(last.0)));
                tally.add(Ticks(last.0), &step.event, paradigm);
                if let Some((totals, _)) = unresumed
                    .take_if(|(_, own)| matches!(step.event, Event::Recording { on: true }) && step.time == own.end)
                {
                    tally.resume(&totals.head);
                }
            }
        })?;
        cursor.finish()?;
        let end = if cursor.state().is_some() { window.end } else { last };
        Ok(tally.into_iter().flat_map(|tally| tally.finish(Ticks(end.0))).collect())
    }

    /// The default window begins and ends while most ranks are inside `MPI_Init` and `MPI_Finalize`, in a bin that it cuts.
    fn add_edges(&self, row: RowId, totals: &RowTotals, sums: &mut Sums) {
        let (trace, window) = (self.trace, self.window);
        let (Some(own), Some(covered)) = (trace.source().summarised(row), totals.covered(window)) else { return };
        let own = own.intersection(window);
        let tail = if trace.failure().is_none() && trace.process_of(row).finished() {
            own.end - covered.end
        } else {
            Nanos(0)
        };
        for (prefix, time) in [("MPI_Init", covered.start - own.start), ("MPI_Finalize", tail)] {
            let is_it = |&(subject, _): &(Subject, Sum)| matches!(subject, Subject::Call { region, .. } if trace.tables().region(region).name.starts_with(prefix));
            let paused = sums.entry(Subject::Paused {}).or_default();
            match totals.sums(TimeRange::ALL).find(is_it) {
                Some((call @ Subject::Call { region, .. }, _)) if time.0 > 0 => {
                    paused.time = paused.time.saturating_sub(time.0);
                    // One that is open when the totals end has been counted with the events. The end of `MPI_Init` is in a bin.
                    sums.entry(call).or_insert(Sum {
                        count: (prefix == "MPI_Finalize").into(),
                        time: time.0,
                        ..Sum::default()
                    });
                    sums.entry(Subject::Region { region }).or_default().time += time.0;
                }
                _ if trace.row(row).kind != ThreadKind::Application => paused.time = paused.time.saturating_sub(time.0),
                _ => {}
            }
        }
    }

    fn sums(&self, row: RowId) -> Result<Sums> {
        let (totals, mut sums) = (self.trace.source().totals(row, self.window)?, self.events(row)?);
        let paused = sums.entry(Subject::Paused {}).or_default();
        paused.time = paused.time.saturating_sub(totals.covered(self.window).unwrap_or_default().duration().0);
        if self.window == self.trace.default_window() {
            self.add_edges(row, &totals, &mut sums);
        }
        totals.sums(self.window).for_each(|(subject, sum)| *sums.entry(subject).or_default() += sum);
        Ok(sums)
    }

    /// Also gives its time in MPI, with or without a core.
    fn thread_time(&self, row: RowId, sums: &Sums) -> (ThreadTime, Nanos) {
        let has_workers =
            self.trace.process_of(row).row_ids().any(|row| self.trace.row(row).kind == ThreadKind::OpenMpWorker);
        let (mut time, row) = (ThreadTime::default(), self.trace.row(row));
        let use_of = |state: RegionId| match self.uses[state.0 as usize] {
            Use::OpenMpWaiting if !has_workers => Use::OpenMp,
            other => other,
        };
        let use_in = |region: Option<RegionId>| region.or(row.state_of(Subject::Outside {})).map(use_of);
        for (&subject, sum) in sums {
            if let Some(state) = row.state_of(subject) {
                time[use_of(state)] += Nanos(sum.time).min(self.window.duration());
            }
        }
        let of = |subject| sums.get(&subject).copied().unwrap_or_default();
        time.reassign(Use::Computing, Use::OpenMp, &mut Nanos(of(Subject::Teams {}).time));
        time.reassign(Use::Computing, Use::Undecided, &mut Nanos(of(Subject::Excluded {}).amount));
        let is_worker = row.kind == ThreadKind::OpenMpWorker;
        time[if is_worker { Use::OpenMpIdle } else { Use::Absent }] = self.window.duration() - time.total();

        // A thread sleeps where it waits, if it can, so only the rest is sure to be the program's.
        let elsewhere = time.total() - time.of(&[Use::Computing, Use::Unrecorded, Use::Absent]);
        let in_work = sums.iter().filter_map(|(&subject, sum)| match subject {
            Subject::AsleepIn { region } if use_in(region) == Some(Use::Computing) => Some(sum.amount),
            _ => None,
        });
        let in_work = Nanos(in_work.fold(0, u64::saturating_add));
        time.reassign(Use::Computing, Use::Asleep, &mut in_work.max(Nanos(of(Subject::Asleep {}).amount) - elsewhere));
        let in_mpi = time[Use::Undecided];
        time.reassign(Use::OpenMp, Use::NoCore, &mut Nanos(of(Subject::Teams {}).amount));
        for (&subject, sum) in sums {
            let Subject::NoCore { region } = subject else { continue };
            match use_in(region) {
                None | Some(Use::Tracer | Use::Unrecorded) => {}
                Some(work @ (Use::Computing | Use::Io)) => {
                    time.reassign(work, Use::NoCoreWorking, &mut Nanos(sum.amount))
                }
                Some(other) => time.reassign(other, Use::NoCore, &mut Nanos(sum.amount)),
            }
        }
        // What is left of the time on a core shares the rest.
        const ON_A_CORE: [Use; 4] = [Use::Computing, Use::Undecided, Use::OpenMpWaiting, Use::OpenMp];
        let share = of(Subject::NoCoreAnywhere {}).amount as f64
            / (time.of(&ON_A_CORE) + time[Use::OpenMpIdle]).0.max(1) as f64;
        for used in ON_A_CORE {
            let mut part = Nanos((time[used].0 as f64 * share) as u64);
            time.reassign(used, if used == Use::Computing { Use::NoCoreWorking } else { Use::NoCore }, &mut part);
        }
        (time, in_mpi)
    }

    fn add_usage(&self, row: RowId, sums: &Sums, read: &mut Read, calls: &mut Vec<CallUsage>) {
        let (usage, row) = (&mut read.usage, self.trace.row(row));
        let is_computing =
            |state: &RegionId| row.kind != ThreadKind::Ranges && self.uses[state.0 as usize] == Use::Computing;
        for (&subject, sum) in sums {
            let transfers = Transfers { count: sum.count, bytes: sum.amount };
            match subject {
                // The first rank to leave `MPI_Init` has no time in it.
                Subject::Call { region, .. }
                    if sum.time == 0 && self.trace.tables().region(region).name.starts_with("MPI_Init") => {}
                Subject::Call { region, site } => {
                    calls.push(CallUsage { region, site, calls: sum.count, time: Nanos(sum.time), bytes: sum.amount });
                }
                Subject::Sent { .. } => usage.sent = usage.sent.plus(transfers),
                Subject::Teams {} => usage.forks = usage.forks.saturating_add(sum.count),
                Subject::Samples { stack, region } => {
                    let counted = region.or(row.state_of(Subject::Outside {})).filter(is_computing).zip(Some(stack));
                    let tally = usage.code.get_or_insert_default().samples.entry(counted).or_default();
                    *tally += query::Tally { samples: sum.count, time_ns: sum.amount.into() };
                }
                Subject::Blocked { site: Some(site), region } => {
                    if let Some(region) = region.or(row.state_of(Subject::Outside {})).filter(is_computing) {
                        let tally = usage.code.get_or_insert_default().blocked.entry((region, site)).or_default();
                        *tally += query::Tally { samples: sum.count, time_ns: sum.amount.into() };
                    }
                }
                _ => {
                    if let Some(state) = row.state_of(subject).filter(is_computing) {
                        let time = read.computing.entry(state).or_default();
                        *time = time.saturating_add(sum.time);
                    }
                }
            }
        }
    }

    fn add_files(&self, sums: &Sums, read: &mut Read, part: fn(&mut FileUses) -> &mut FileUse) {
        for (&subject, sum) in sums {
            let (transfers, time_ns) = (Transfers { count: sum.count, bytes: sum.amount }, sum.time.into());
            let (file, more) = match subject {
                Subject::Read { file } => (file, FileUse { read: transfers, ..FileUse::default() }),
                Subject::Written { file } => (file, FileUse { written: transfers, ..FileUse::default() }),
                Subject::Opened { file } => {
                    (file, FileUse { opens: sum.count, metadata_ns: time_ns, ..FileUse::default() })
                }
                _ => continue,
            };
            let file = part(read.files.entry(self.first_files[file.0 as usize]).or_default());
            file.add(FileUse { time_ns, ..more });
            file.ranks = 1;
        }
    }

    fn process(&self, process: &Process) -> Result<Read> {
        let (mut read, mut calls, mut in_mpi) = (Read::default(), Vec::new(), Nanos(0));
        for row in process.row_ids() {
            let sums = self.sums(row)?;
            let in_regions = sums.iter().filter_map(|(subject, sum)| match subject {
                Subject::Region { region } if self.uses[region.0 as usize] == Use::Computing => Some(sum.time),
                _ => None,
            });
            let (kind, is_first) = (self.trace.row(row).kind, row.0 == process.rows.start);
            let in_regions = Nanos(in_regions.fold(0, u64::saturating_add));
            let (time, own_in_mpi) = self.thread_time(row, &sums);
            let thread = thread_times::judge(kind, is_first, time, in_regions);
            if thread.counts {
                in_mpi = in_mpi.max(own_in_mpi);
            }
            read.threads.push(thread);
            self.add_usage(row, &sums, &mut read, &mut calls);
            if !self.first_files.is_empty() {
                let whole = Self { window: TimeRange::new(Nanos(0), self.trace.duration()), ..*self };
                self.add_files(&sums, &mut read, |uses| &mut uses.judged);
                self.add_files(&whole.sums(row)?, &mut read, |uses| &mut uses.whole_trace);
            }
        }
        read.usage.calls = calls.into();
        let first = &read.threads[0].time;
        let known = self.window.duration() - first[Use::Unrecorded];
        read.time = ProcessTime {
            is_selected: true,
            known,
            outside_mpi: known - in_mpi - first.of(&[Use::Tracer, Use::Absent]),
            serial: Nanos(0),
        };
        self.progress.advance(1)?;
        Ok(read)
    }
}

/// Each process is blamed for the time that it computes in a region beyond the mean.
fn blame(processes: &[Read]) -> Blame {
    let mut sums = BTreeMap::<RegionId, u128>::new();
    processes
        .iter()
        .flat_map(|read| &read.computing)
        .for_each(|(&region, &time)| *sums.entry(region).or_default() += u128::from(time));
    let (mut causes, ranks) = (Vec::new(), processes.iter().filter(|read| read.time.is_selected).count());
    for (read, position) in processes.iter().zip(0..) {
        let excess = |(&region, &time): (&RegionId, &u64)| {
            Some(((position, region), u128::from(time).checked_sub(sums[&region] / ranks as u128)?))
        };
        causes.extend(read.computing.iter().filter_map(excess));
    }
    Blame { causes, ..Blame::default() }
}

pub(super) fn measure(trace: &Trace, window: TimeRange, selection: &Selection, progress: &Progress) -> Result<Totals> {
    progress.begin("Adding up totals", trace.processes().len() as u64);
    let (uses, first_files) = (uses(trace), run_sums::first_ids(&trace.tables().files));
    let reader = Reader { trace, window, uses: &uses, first_files: &first_files, progress };
    let read = |process: &Process| match selection.has_rank(process.rank) {
        true => reader.process(process),
        false => Ok(Read { threads: vec![Thread::default(); process.rows.len()], ..Read::default() }),
    };
    let processes: Vec<Read> = trace.processes().par_iter().map(read).collect::<Result<_>>()?;
    let mut totals = Totals { window, blame: blame(&processes), ..Totals::default() };
    for read in processes {
        totals.threads.extend(read.threads);
        totals.processes.push(read.time);
        totals.usage.push(read.usage);
        totals.sums.add(RunSums { files: read.files, ..RunSums::default() });
    }
    Ok(totals)
}
