//! Loops of several kinds of poll, and what failed polls are not.

use rankline_analysis::format::*;
use rankline_analysis::{Bottleneck, Details, WaitKind};

use crate::paper::*;

fn failures(name: &str, calls: u64) -> Event {
    Event::UnrecordedCalls { region: id(name), calls, reason: Omission::Polls }
}

/// Rank 1 takes a message, which was sent at `sent`, in an `MPI_Test` at 50. `polls` records what comes before.
fn receive_after(sent: u64, bytes: u64, polls: impl Fn(&mut Run)) -> Found {
    let (mut run, comm, tag) = (Run::new(2, 1), WORLD, 0);
    let send = Event::Send { comm, peer: Rank(1), tag, bytes, request: None, mode: SendMode::Standard };
    run.call(0, "MPI_Send", [sent, sent], &[send], &[]);
    run.call(1, "MPI_Irecv", [0, 0], &[post(0, Some(1))], &[]);
    polls(&mut run);
    let arrival = Event::Receive { comm, peer: Rank(0), tag, bytes, request: Some(RequestId(1)) };
    run.call(1, "MPI_Test", [50, 50], &[], &[arrival]);
    run.diagnose_ending(&[(sent, Some(EndingKind::Exited)), (60, Some(EndingKind::Exited))], None)
}

fn on_path((trace, diagnosis, _): &Found, name: &str) -> u64 {
    let region = trace.tables().region_named(name);
    diagnosis
        .critical_regions
        .iter()
        .filter(|part| Some(part.region) == region)
        .map(|part| (part.on_path.0 + MS / 2) / MS)
        .sum()
}

#[test]
fn a_poll_that_succeeds_at_its_first_try_has_not_waited() {
    let found =
        receive_after(30, 4096, |run| run.call(1, "MPI_Testany", [10, 50], &[], &[failures("MPI_Testany", 999)]));
    assert_eq!(waits(&found.1), []);
    assert_eq!([on_path(&found, "MPI_Testany"), on_path(&found, "MPI_Test")], [40, 0]);
    assert_eq!(findings(&found.1)[0].0, "Polling");
}

#[test]
fn one_that_has_failed_within_another_s_visit_has() {
    let counts = [failures("MPI_Testany", 499), failures("MPI_Test", 500)];
    let found = receive_after(30, 8, |run| run.call(1, "MPI_Testany", [10, 50], &[], &counts));
    assert_eq!(waits(&found.1), [(WaitKind::LateSender, 20)]);
}

#[test]
fn each_kind_keeps_its_share_of_the_critical_path() {
    let found = receive_after(1, 8, |run| {
        run.work(1, "MPI_Testany", [10, 40]);
        run.work(1, "MPI_Test", [40, 50]);
    });
    assert_eq!([on_path(&found, "MPI_Testany"), on_path(&found, "MPI_Test")], [30, 10]);
}

#[test]
fn a_large_message_is_not_divided_among_the_polls_that_awaited_it() {
    let found =
        receive_after(1, 1 << 28, |run| run.call(1, "MPI_Test", [10, 50], &[], &[failures("MPI_Test", 999_999)]));
    let Details::Transfer { bottleneck, calls_per_rank, bytes, time, .. } = found.1.findings[0].details else {
        panic!("{:?}", found.1.findings);
    };
    assert_eq!((bottleneck, calls_per_rank, bytes, time), (Bottleneck::Bandwidth, 1, 1 << 28, Nanos(40 * MS)));
}
