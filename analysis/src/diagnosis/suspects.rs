//! Chooses the changes that are worth a replay, from the sums of all workers.

use rankline_trace_format::{Nanos, Role};

use super::account::{ThreadTime, Use};
use super::efficiency::mean;
use super::experiments::SMALLEST_SHARE;
use super::replay::{Change, Changes, Plan};
use super::slow_hosts::SlowHosts;
use super::totals::Totals;
use super::waits::WaitKind;
use crate::catalog::Catalog;

/// A change that cannot save one part in this many is not tried.
const NEGLIGIBLE_PARTS: u64 = 100;
/// Fewer polls or small messages are no habit, however long they take.
const FEWEST_PER_RANK: u64 = 100;
/// A small message that costs more than this is slow for some other reason.
const LONGEST_SMALL_MESSAGE_NS: u128 = 100_000;
/// With more of their waiting passed on or returned than this, ranks are taking turns.
const CHAINED_SHARE: f64 = 0.25;

/// Whether waits of this kind run one way. An exchange in both directions only acts as a barrier.
fn is_one_way(totals: &Totals, kind: WaitKind) -> bool {
    let (mut all, mut returned) = (0, 0);
    for (waits, process) in totals.tally.by_process.iter().zip(0..) {
        let caused = totals.tally.caused_by((process, Some(kind))).map_or(0, |caused| caused.one_way);
        (all, returned) = (all + caused, returned + caused.min(waits.of(kind)));
    }
    let chained = if kind == WaitKind::LateSender { totals.blame.chained_late_senders } else { 0 };
    (chained.max(returned) as f64) < CHAINED_SHARE * all as f64
}

/// Whether failed polls are a cause of their own, and no part of the transfers.
pub(super) fn polls_often(catalog: &Catalog, totals: &Totals) -> bool {
    totals.usage.iter().any(|usage| {
        let polls = usage.calls.iter().filter(|call| catalog.tables.region(call.region).role == Role::Poll);
        polls.map(|call| call.calls).fold(0, u64::saturating_add) >= FEWEST_PER_RANK
    })
}

/// The plan, and the most that each of its changes can save.
pub(super) fn plan(catalog: &Catalog, totals: &Totals, slow_hosts: &SlowHosts) -> (Plan, Vec<Nanos>) {
    use Change::*;
    let counted = || totals.threads.iter().filter(|thread| thread.counts).map(|thread| &thread.time);
    // A change makes the critical path shorter, until the path runs along some other thread.
    let most = counted().fold(totals.tally.on_path, |most, time| most.max(time));
    let most_of = |uses: &[Use]| ThreadTime::of(&most, uses);
    let waited = |counts: &dyn Fn(WaitKind) -> bool| {
        Nanos(
            totals
                .tally
                .by_process
                .iter()
                .map(|waits| waits.of_kinds(counts))
                .sum::<u128>()
                .try_into()
                .unwrap_or(u64::MAX),
        )
    };
    let ranks = || catalog.processes.iter().zip(&totals.usage);

    let small_sends = totals.usage.iter().map(|usage| u128::from(usage.small_sends)).sum::<u128>();
    let in_small_messages = counted().map(|time| u128::from(time[Use::SmallMessages].0)).sum::<u128>();
    let has_small_messages = totals.usage.iter().any(|usage| usage.small_sends >= FEWEST_PER_RANK)
        && in_small_messages <= LONGEST_SMALL_MESSAGE_NS * small_sends;
    let habits = [(FreePolls, polls_often(catalog, totals)), (FreeSmallMessages, has_small_messages)];
    let habits: Changes = habits.into_iter().filter(|&(_, is_habit)| is_habit).map(|(change, _)| change).collect();

    let for_events =
        ranks().map(|(process, usage)| usage.events.saturating_mul(process.event_cost_ps.unwrap_or(0)) / 1000);
    let for_writer = catalog.processes.iter().map(|process| process.writer_cpu).max().unwrap_or_default();
    let no_core = most_of(&[Use::NoCore, Use::NoCoreWorking]);
    let between_ranks = if catalog.processes.len() > 1 {
        most_of(&Use::IN_MPI) + most_of(&[Use::NoCore, Use::Absent, Use::Unrecorded])
    } else {
        Nanos(0)
    };
    let devices = totals.sums.devices.loads();
    let (usual_load, top_load) = (
        mean(devices.iter().map(|load| load.kernel_share())),
        devices.iter().map(|load| load.kernel_share()).fold(0.0, f64::max),
    );
    let bound = |change: Change| match change {
        FreeDevices if !catalog.tables.devices.is_empty() => Nanos(0),
        EvenDevices => Nanos(((top_load - usual_load) * totals.recorded().0 as f64) as u64),
        OwnCores => no_core,
        FreePolls | FreeSmallMessages if !habits.has(change) => Nanos(0),
        FreeEvents => Nanos(for_events.clone().max().unwrap_or(0)) + for_writer.min(no_core),
        UsualHosts => slow_hosts.excess,
        NoLocks => waited(&WaitKind::is_for_lock),
        AllThreads => most_of(&[Use::OpenMpIdle]),
        EarlySends if is_one_way(totals, WaitKind::LateSender) => waited(&|kind| kind == WaitKind::LateSender),
        EarlyReceives if is_one_way(totals, WaitKind::LateReceiver) => waited(&|kind| kind == WaitKind::LateReceiver),
        Progress if catalog.processes.len() > 1 => most_of(&[Use::Mpi, Use::SmallMessages]),
        EvenRanks | NoTurns => between_ranks,
        _ => most_of(&change.removes(habits)),
    };
    let all = [
        NoStalls,
        OwnCores,
        FreeIo,
        FreePolls,
        FreeSmallMessages,
        FreeTransfer,
        FreeOpenMp,
        FreeCopies,
        FreeDevices,
        FreeEvents,
        UsualHosts,
        EvenDevices,
        NoLocks,
        EvenTeams,
        EvenRanks,
        AllThreads,
        EarlySends,
        EarlyReceives,
        Progress,
        NoTurns,
    ];
    let known = totals.recorded();
    let bounds = all.into_iter().map(|change| (change, bound(change)));
    let (tried, bounds) = bounds.filter(|&(_, bound)| bound.0 > known.0 / NEGLIGIBLE_PARTS).unzip();
    (
        Plan {
            tried,
            slow_processes: slow_hosts.processes.clone(),
            even_paces: (devices.iter().filter(|load| load.kernels.0 > 0))
                .map(|load| (load.device, usual_load / load.kernel_share()))
                .collect(),
            is_crowded: (no_core - for_writer).0 as f64 >= SMALLEST_SHARE * known.0 as f64,
            usual_pace: slow_hosts.usual_ns / slow_hosts.slow_ns.max(1.0),
        },
        bounds,
    )
}
