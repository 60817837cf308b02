//! Time that devices lose: idle, unevenly loaded, or copying.

use rankline_trace_format::{RankList, RegionId};

use super::evidence::time;
use super::{Details, Evidence, Finding, costs};
use crate::catalog::{TimeClass, classify};
use crate::diagnosis::account::Use;
use crate::diagnosis::devices::DeviceLoad;

pub(super) fn waiting(evidence: &Evidence) -> Option<Finding> {
    let regions = classify(evidence.trace.tables()).into_iter().zip(&evidence.totals.tally.region_times).zip(0..);
    let waits = regions.filter(|&((class, _), _)| matches!(class, TimeClass::DeviceWait | TimeClass::Offload));
    let (_, call) = waits.max_by_key(|&((_, time), _)| time)?;
    Some(evidence.finding_about(Details::GpuWaiting { call: RegionId(call) }, &[Use::Device]))
}

/// The ranks that use the devices that `is_wanted`.
fn ranks_of(evidence: &Evidence, is_wanted: impl Fn(&DeviceLoad) -> bool) -> RankList {
    let (trace, loads) = (evidence.trace, evidence.diagnosis.devices.loads.iter().filter(|load| is_wanted(load)));
    let users = loads.flat_map(|load| &trace.tables().devices[load.device as usize].processes);
    users.map(|&process| trace.processes()[process as usize].rank).collect()
}

pub(super) fn imbalance(evidence: &Evidence) -> Option<Finding> {
    let factors = evidence.diagnosis.devices.factors?;
    let most = factors.orchestration * factors.copies;
    let heavy = ranks_of(evidence, |load| load.kernel_share() >= factors.parallel.midpoint(most));
    let lightest =
        evidence.diagnosis.devices.loads.iter().min_by(|a, b| a.kernel_share().total_cmp(&b.kernel_share()))?;
    Some(evidence.finding(Details::GpuImbalance, heavy, lightest.longest_idle))
}

pub(super) fn copies(evidence: &Evidence) -> Option<Finding> {
    let devices = &evidence.diagnosis.devices;
    devices.copies.first()?;
    let copying = |load: &DeviceLoad| load.busy - load.kernels;
    Some(match devices.loads.iter().map(copying).max() {
        Some(most) => {
            let ranks = ranks_of(evidence, |load| 2 * copying(load).0 >= most.0);
            evidence.finding(Details::GpuCopies, ranks, evidence.diagnosis.window)
        }
        None => evidence.finding_about(Details::GpuCopies, &[Use::Copies]),
    })
}

/// A host that never kept its devices waiting would end with the busiest of them. What evening them out and free copies
/// would save then is named too, unless it is among the findings that are `known`.
pub(super) fn idle(evidence: &Evidence, known: &[Finding]) -> Vec<Finding> {
    let devices = &evidence.diagnosis.devices;
    let busiest = devices.loads.iter().max_by(|a, b| a.busy_share().total_cmp(&b.busy_share()));
    let Some((factors, busiest)) = devices.factors.zip(busiest) else { return Vec::new() };
    let cost =
        |share: f64| Some(time(share * busiest.known.0 as f64)).filter(|&cost| cost >= costs::threshold(evidence));
    let (busy, kernels) = (factors.orchestration, factors.orchestration * factors.copies);
    let Some(lost) = cost(1.0 - busy) else { return Vec::new() };
    let idle = Finding {
        cost: lost,
        ..evidence.finding(Details::GpuIdle, ranks_of(evidence, |_| true), busiest.longest_idle)
    };
    let hidden = [(imbalance(evidence), kernels - factors.parallel), (copies(evidence), busy - kernels)];
    let hidden = hidden
        .into_iter()
        .filter_map(|(finding, share)| Some(Finding { cost: cost(share)?, is_hidden: true, ..finding? }));
    hidden.filter(|finding| known.iter().all(|other| other.details != finding.details)).chain([idle]).collect()
}
