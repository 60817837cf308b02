//! What is worth fixing, ranked by the run time that fixing it would save.

mod balance;
mod costs;
mod deadlock;
mod devices;
mod evidence;
mod failure;
mod files;
mod finding;
mod machine;
mod messages;
mod misuse;
mod threads;
mod window_waits;

use std::cmp::Reverse;

pub use self::costs::ACCEPTABLE_EFFICIENCY;
pub(super) use self::evidence::Evidence;
pub use self::finding::*;
use super::check::Misuse;
use super::experiments::Saving;
use super::replay::Change;
use super::waits::WaitKind;
use crate::error::Result;
use crate::query;

/// The finding that a change stands for, without its cost.
fn explain(evidence: &Evidence, change: Change) -> Result<Option<Finding>> {
    Ok(match change {
        Change::NoStalls | Change::FreeEvents => Some(machine::tracer_overhead(evidence)),
        Change::OwnCores => machine::oversubscription(evidence),
        Change::FreeIo => Some(files::slow_io(evidence)),
        Change::FreeDevices => devices::waiting(evidence),
        Change::FreeCopies => devices::copies(evidence),
        Change::EvenDevices => devices::imbalance(evidence),
        Change::UsualHosts => Some(machine::slow_host(evidence)),
        Change::FreePolls => messages::polling(evidence),
        Change::FreeSmallMessages => messages::small_messages(evidence),
        Change::FreeTransfer => messages::transfer(evidence),
        Change::Progress => messages::progress(evidence),
        Change::FreeOpenMp => Some(threads::overhead(evidence)?),
        Change::NoLocks => threads::locks(evidence),
        Change::EvenTeams => threads::barriers(evidence),
        Change::AllThreads => Some(threads::serial(evidence)),
        Change::EvenRanks => Some(balance::load_imbalance(evidence)),
        Change::EarlySends => balance::late_partner(evidence, WaitKind::LateSender),
        Change::EarlyReceives => balance::late_partner(evidence, WaitKind::LateReceiver),
        Change::NoTurns => Some(balance::serialisation(evidence)),
        Change::IdealNetwork => None,
    })
}

/// The findings that cost time, the worst first.
pub(super) fn causes(evidence: &Evidence, savings: &[Saving]) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (change, cost, is_hidden) in costs::worth_naming(evidence, savings) {
        findings.extend(explain(evidence, change)?.map(|finding| Finding { cost, is_hidden, ..finding }));
    }
    findings.extend(devices::idle(evidence, &findings));
    // Stable, so that at equal cost a cause stays before its symptom.
    findings.sort_by_key(|finding| Reverse(finding.cost));
    Ok(findings)
}

pub(super) fn find(evidence: &Evidence, savings: &[Saving], checked: Vec<Misuse>) -> Result<Vec<Finding>> {
    let stops = query::stops(evidence.trace)?;
    let standstill = deadlock::find(evidence, &stops)?;
    let is_deadlock = standstill.as_ref().is_some_and(|finding| matches!(finding.details, Details::Deadlock { .. }));
    let failure = failure::find(evidence, is_deadlock)?;
    // Those who wait for a hung rank for ever would show up as every kind of imbalance.
    let findings = if standstill.is_none() { causes(evidence, savings)? } else { Vec::new() };
    let others = misuse::find(evidence, &stops, &checked)?;
    let checked = checked.into_iter().map(|misuse| misuse::finding(evidence, misuse));
    Ok(failure.into_iter().chain(standstill).chain(checked).chain(findings).chain(others).collect())
}
