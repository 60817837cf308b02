//! The account of time, and the factors that a trace cannot give.

use rankline_analysis::format::*;
use rankline_analysis::{Class, Doubt};

use crate::paper::*;

fn elapsed([span, asleep, no_core, excluded]: [u64; 4]) -> Event {
    Event::Elapsed { span: span * MS, asleep: asleep * MS, no_core: no_core * MS, excluded: excluded * MS, yielded: 0 }
}

#[test]
fn time_off_the_cpu_is_taken_from_where_it_fell() {
    let mut run = Run::new(2, 1);
    run.call(0, "solve", [0, 60], &[], &[elapsed([60, 30, 10, 0])]);
    run.send(0, 1, [60, 60]);
    // Asleep in MPI is waiting all the same.
    run.call(1, "MPI_Recv", [0, 60], &[post(0, None)], &[arrival(0, None), elapsed([60, 20, 15, 0])]);
    let (_, diagnosis, _) = run.diagnose(60, None);
    assert_eq!(
        account(&diagnosis),
        [(Class::Computing, 20), (Class::Asleep, 30), (Class::NoCore, 25), (Class::MpiWaiting, 45)]
    );
    assert_eq!(diagnosis.efficiency.overall.unwrap().parallel, 0.5);
}

#[test]
fn a_window_gets_its_share_of_a_long_sleep() {
    let mut run = Run::new(1, 1);
    run.call(0, "solve", [0, 100], &[], &[elapsed([100, 80, 0, 0])]);
    assert_eq!(account(&run.diagnose(100, Some([20, 70])).1), [(Class::Computing, 10), (Class::Asleep, 40)]);
}

#[test]
fn another_thread_counts_only_while_it_lives_and_works() {
    let mut run = Run::new(1, 3);
    (1..3).for_each(|id| {
        run.define(ThreadDefinition { id: ThreadId(id), kind: ThreadKind::Application, name: String::new() })
    });
    run.at(0, 1, 10, &[enter("solve")]);
    run.at(0, 1, 30, &[leave("solve")]);
    run.at(0, 2, 0, &[enter("MPI_Recv"), post(0, None)]);
    run.send(0, 0, [99, 99]);
    run.at(0, 2, 100, &[arrival(0, None), leave("MPI_Recv")]);
    let (_, diagnosis, _) = run.diagnose(100, None);
    assert_eq!((account(&diagnosis), waits(&diagnosis)), (vec![(Class::Computing, 120)], vec![]));
    assert_eq!((diagnosis.efficiency.overall.unwrap().parallel, diagnosis.efficiency.openmp), (1.0, None));
}

#[test]
fn excluded_calls_are_unknown_and_leave_the_transfer_open() {
    let mut run = Run::new(2, 1);
    run.define(PropertyDefinition { name: property_names::EXCLUDED_MPI_CALLS.into(), value: "yes".into() });
    run.at(1, 0, 100, &[elapsed([100, 0, 0, 80])]);
    let (_, diagnosis, _) = run.diagnose(100, None);
    assert_eq!(account(&diagnosis), [(Class::Computing, 120), (Class::Unknown, 80)]);
    let efficiency = diagnosis.efficiency;
    assert_eq!(
        (efficiency.overall.unwrap().parallel, efficiency.transfer, efficiency.doubt),
        (0.6, None, Some(Doubt::UndecidedCalls(0.8)))
    );
    assert_findings(&diagnosis, &[("LoadImbalance", 40)]);
}

#[test]
fn missing_ranks_long_stalls_and_a_pause_throughout_leave_no_factor() {
    let doubt = |run: Run| {
        let efficiency = run.diagnose(100, None).1.efficiency;
        assert_eq!((efficiency.overall, efficiency.mpi, efficiency.transfer), (None, None, None));
        efficiency.doubt.unwrap()
    };
    let mut chosen = Run::new(2, 1);
    chosen.0.pop();
    assert_eq!(doubt(chosen), Doubt::RanksMissing);
    let mut stalled = Run::new(2, 1);
    stalled.work(0, "stall", [10, 60]);
    assert_eq!(doubt(stalled), Doubt::Stalls(0.5));
    let mut paused = Run::new(2, 1);
    (0..2).for_each(|rank| paused.at(rank, 0, 0, &[Event::Recording { on: false }]));
    assert_eq!(doubt(paused), Doubt::NothingRecorded);
}

#[test]
fn a_pause_is_no_part_of_a_cost() {
    let mut run = Run::new(2, 1);
    run.collective(CollectiveOp::Barrier, None, &[[40, 40], [10, 40]]);
    (0..2).for_each(|rank| run.at(rank, 0, 40, &[Event::Recording { on: false }]));
    let (_, diagnosis, _) = run.diagnose(1000, None);
    assert_eq!(diagnosis.efficiency.overall.unwrap().parallel, 0.625);
    assert_findings(&diagnosis, &[("LoadImbalance", 15)]);
}
