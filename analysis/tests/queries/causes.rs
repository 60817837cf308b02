//! Findings are causes, and their costs are what a replay saves.

use rankline_analysis::format::*;
use rankline_analysis::{Details, Manner};

use crate::paper::*;

/// Each step has every rank's work, and ends in a barrier.
fn steps(work: &[&[u64]]) -> Run {
    let (mut run, mut now) = (Run::new(work[0].len() as u32, 1), 0);
    for step in work {
        let end = now + step.iter().max().unwrap();
        run.collective(CollectiveOp::Barrier, None, &Vec::from_iter(step.iter().map(|work| [now + work, end])));
        now = end;
    }
    run
}

#[test]
fn uneven_work_is_told_from_taking_turns() {
    assert_findings(&steps(&[&[60, 20, 10], &[60, 20, 10]]).diagnose(121, None).1, &[("LoadImbalance", 60)]);
    assert_findings(&steps(&[&[60, 20], &[20, 60]]).diagnose(120, None).1, &[("Serialisation", 40)]);
}

#[test]
fn extra_work_in_one_step_is_evened_out_there() {
    let mut work: Vec<&[u64]> = vec![&[10, 10]; 20];
    work[7] = &[210, 10];
    assert_findings(&steps(&work).diagnose(400, None).1, &[("LoadImbalance", 100)]);
}

#[test]
fn waiting_for_a_heavy_rank_s_receive_is_no_late_receiver() {
    let mut run = Run::new(2, 1);
    for start in [0, 50] {
        run.send(1, 0, [start + 10, start + 50]);
        run.receive(0, 1, [start + 50, start + 50]);
    }
    assert_findings(&run.diagnose(100, None).1, &[("LoadImbalance", 40)]);
}

#[test]
fn only_threads_that_are_confined_to_some_cores_crowd_them() {
    for (bindings, expected) in [
        (["0", "0", "0-1"], Some((2, "0"))),
        (["0-1", "0", "0-1"], Some((3, "0-1"))),
        (["0", "0-1", "0-1"], Some((3, "0-1"))),
        (["0", "0-3", "0-3"], None),
    ] {
        let mut run = Run::new(3, 1);
        for (rank, cores) in bindings.into_iter().enumerate() {
            run.0[rank].define(PropertyDefinition { name: property_names::CORES.into(), value: cores.into() });
            let no_core = if rank == 0 { 60 * MS } else { 50 * MS };
            run.at(rank, 0, 100, &[Event::Elapsed { span: 100 * MS, asleep: 0, no_core, excluded: 0, yielded: 0 }]);
        }
        let (_, diagnosis, _folder) = run.diagnose(100, None);
        let Details::Oversubscription { crowd, .. } = &diagnosis.findings[0].details else { panic!("{bindings:?}") };
        assert_eq!(*crowd, expected.map(|(threads, cores)| (threads, cores.parse().unwrap())), "{bindings:?}");
    }
}

#[test]
fn a_cause_that_another_hides_is_named_too() {
    let mut run = Run::new(2, 1);
    run.work(0, "file", [0, 60]);
    run.collective(CollectiveOp::Barrier, None, &[[60, 60], [58, 60]]);
    let (_, diagnosis, _) = run.diagnose(60, None);
    // Either alone saves next to nothing. Without the file, rank 0 can take half of rank 1's work.
    assert_findings(&diagnosis, &[("SlowIo", 31), ("LoadImbalance", 29)]);
    assert!(diagnosis.findings.iter().all(|finding| finding.is_hidden));
}

#[test]
fn a_send_that_needs_its_receiver_inside_mpi_is_no_transfer() {
    let mut run = Run::new(2, 1);
    run.call(0, "MPI_Irecv", [0, 0], &[post(1, Some(1))], &[]);
    run.call(0, "MPI_Waitall", [90, 91], &[], &[arrival(1, Some(1))]);
    run.send(1, 0, [10, 91]);
    let (_, diagnosis, _) = run.diagnose(92, None);
    assert_eq!(waits(&diagnosis), []);
    assert_findings(&diagnosis, &[("LoadImbalance", 40)]);
}

/// Rank 1 ends in its second step, and rank 0 waits for it until `others_end`.
fn dying(ending: Option<EndingKind>, others_end: u64, others_ending: Option<EndingKind>) -> Found {
    let mut run = steps(&[&[100, 100]]);
    run.at(0, 0, 200, &[enter("MPI_Recv"), post(1, None)]);
    run.diagnose_ending(&[(others_end, others_ending), (200, ending)], None)
}

#[test]
fn a_run_is_judged_up_to_its_first_failure() {
    for (ending, manner) in [
        (Some(EndingKind::Signalled), Manner::Signal(11)),
        (Some(EndingKind::Aborted), Manner::Abort(0)),
        (None, Manner::Vanished),
        (Some(EndingKind::Killed), Manner::Killed),
    ] {
        let (_, diagnosis, _) = dying(ending, 3000, None);
        assert_eq!((diagnosis.window.end, diagnosis.efficiency.overall.unwrap().parallel), (Nanos(200 * MS), 1.0));
        assert_findings(&diagnosis, &[("RankFailed", 0)]);
        assert!(matches!(diagnosis.findings[0].details, Details::RankFailed { manner: found, .. } if found == manner));
        assert_eq!(diagnosis.findings[0].ranks.to_string(), "1");
    }
}

#[test]
fn of_ranks_that_are_killed_together_none_is_accused() {
    assert_findings(&dying(None, 700, None).1, &[]);
}

#[test]
fn a_killed_rank_went_first_only_if_the_launcher_had_time_to_react() {
    let killed = Some(EndingKind::Killed);
    assert_findings(&dying(killed, 201, killed).1, &[]);
    assert_findings(&dying(killed, 206, killed).1, &[("RankFailed", 0)]);
    // The other's keeper died with it.
    assert_findings(&dying(killed, 200, None).1, &[]);
}
