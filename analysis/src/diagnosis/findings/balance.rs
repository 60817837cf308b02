//! Why ranks wait for each other: uneven work, work done in turns, or a send or receive that comes late.

use std::collections::BTreeMap;

use rankline_trace_format::{Paradigm, RankList, RegionId};

use super::evidence::time;
use super::{Details, Evidence, Finding};
use crate::catalog::states;
use crate::diagnosis::account::Use;
use crate::diagnosis::efficiency::mean;
use crate::diagnosis::sampled::SampledRanks;
use crate::diagnosis::waits::WaitKind;

/// The region of the program's own in which `ranks` caused the most waiting.
fn blamed_region(evidence: &Evidence, ranks: &RankList) -> Option<RegionId> {
    let (trace, mut by_region) = (evidence.trace, BTreeMap::<RegionId, u128>::new());
    for &((process, region), time) in &evidence.totals.blame.causes {
        let is_own_code =
            !matches!(trace.tables().region(region).paradigm, Paradigm::Mpi | Paradigm::Tracer | Paradigm::Io);
        if is_own_code && ranks.contains(trace.processes()[process as usize].rank) {
            *by_region.entry(region).or_default() += time;
        }
    }
    by_region
        .into_iter()
        .max_by_key(|&(_, time)| time)
        .map(|(region, _)| region)
        .filter(|&region| !states::is_implied(region))
}

pub(super) fn load_imbalance(evidence: &Evidence) -> Finding {
    let processes = evidence.trace.processes().iter().zip(&evidence.totals.processes).zip(0..);
    let is_on_slow_host = |position| evidence.slow_hosts.processes.binary_search(&position).is_ok();
    let work: Vec<_> = (processes.filter(|&((_, time), position)| time.known.0 > 0 && !is_on_slow_host(position)))
        .map(|((process, time), _)| {
            let elsewhere =
                evidence.diagnosis.threads[process.rows.start as usize].time.of(&[Use::Io, Use::NoCoreWorking]);
            let recorded = evidence.diagnosis.recorded.0 as f64 / time.known.0 as f64;
            (process.rank, (time.outside_mpi - elsewhere).0 as f64 * recorded)
        })
        .collect();
    let (most, usual) = (work.iter().map(|rank| rank.1).fold(0.0, f64::max), mean(work.iter().map(|rank| rank.1)));
    let heavy: RankList = work.iter().filter(|rank| rank.1 >= (most + usual) / 2.0).map(|rank| rank.0).collect();
    let asleep =
        |process: &crate::Process| evidence.diagnosis.threads[process.rows.start as usize].time[Use::Asleep].0 as f64;
    let ranks =
        || evidence.trace.processes().iter().filter(|it| evidence.diagnosis.threads[it.rows.start as usize].counts);
    let more_asleep = ranks().filter(|process| heavy.contains(process.rank)).map(asleep).fold(0.0, f64::max)
        - mean(ranks().map(asleep));
    // Where calls are excluded, the waits that are left may be beside the point.
    let are_waits_seen = evidence.diagnosis.waits.total() as f64 >= (most - usual) * work.len() as f64 / 4.0;
    let details = Details::LoadImbalance {
        asleep: (more_asleep > (most - usual) / 2.0).then(|| time(more_asleep.min(most - usual))),
        most: time(most),
        mean: time(usual),
        region: blamed_region(evidence, &heavy),
        function: SampledRanks::new(evidence.trace, evidence.totals).most_uneven(&heavy, most - usual),
        others_wait_in: evidence.waiting_place(WaitKind::is_mpi).map(|(call, _)| call).filter(|_| are_waits_seen),
        hosts: evidence.slow_hosts.verdict,
    };
    let range = evidence.range_of_longest(|call| {
        call.kind.is_some_and(WaitKind::is_mpi) && heavy.contains(evidence.rank_of(call.cause))
    });
    evidence.finding(details, heavy, range)
}

pub(super) fn serialisation(evidence: &Evidence) -> Finding {
    let mut caused = vec![0.0; evidence.totals.usage.len()];
    evidence.totals.blame.causes.iter().for_each(|&((process, _), time)| caused[process as usize] += time as f64);
    let details =
        Details::Serialisation { call: evidence.waiting_place(|kind| kind.is_mpi() && kind != WaitKind::Finalize) };
    let range = evidence.range_of_longest(|call| call.kind.is_some_and(WaitKind::is_mpi));
    evidence.finding(details, evidence.leading_ranks(caused.into_iter()), range)
}

pub(super) fn late_partner(evidence: &Evidence, wait: WaitKind) -> Option<Finding> {
    let caused =
        |process| evidence.totals.tally.caused_by((process, Some(wait))).map_or(0, |caused| caused.one_way) as f64;
    let late = evidence.leading_ranks((0..evidence.totals.usage.len() as u32).map(caused));
    let waiting_ns = evidence.diagnosis.waits.of(wait) as f64 / evidence.ranks() as f64;
    let (call, _) = evidence.waiting_place(|kind| kind == wait)?;
    let details = match wait {
        WaitKind::LateSender => Details::LateSender { waiting_ns, call },
        _ => Details::LateReceiver { waiting_ns, call },
    };
    Some(evidence.finding(details, late, evidence.range_of_longest(|call| call.kind == Some(wait))))
}
