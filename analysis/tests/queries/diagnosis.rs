//! Traces whose waits, efficiency, critical path and blame are worked out on paper. Times are in milliseconds.

use rankline_analysis::format::*;
use rankline_analysis::{pipeline, *};

use crate::naive::CASES;
use crate::paper::*;

fn causes((trace, diagnosis, _): &Found) -> Vec<(u32, &str, u128)> {
    diagnosis
        .causes
        .iter()
        .map(|cause| (cause.rank.0, &*trace.tables().region(cause.region).name, (cause.time_ns + 10) / u128::from(MS)))
        .collect()
}

fn path(diagnosis: &Diagnosis) -> Vec<(u32, u64, u64)> {
    diagnosis
        .critical_path
        .iter()
        .map(|stretch| (stretch.row.0, stretch.range.start.0 / MS, stretch.range.end.0 / MS))
        .collect()
}

#[track_caller]
fn assert_near<const N: usize>(found: [f64; N], expected: [f64; N]) {
    assert!(
        found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-9),
        "{found:?} against {expected:?}"
    );
}

fn factors(efficiency: Efficiency) -> [f64; 5] {
    let Factors { parallel, load_balance, communication } = efficiency.overall.unwrap();
    [parallel, load_balance, communication, efficiency.serialisation.unwrap(), efficiency.transfer.unwrap()]
}

/// Rank 0 works for 40 and sends; the message takes 10; rank 1, which had worked for 10, works for 40 more.
fn relay() -> Run {
    let mut run = Run::new(2, 1);
    run.work(0, "MPI_Init", [0, 10]);
    run.work(1, "MPI_Init", [0, 10]);
    run.work(0, "solve", [10, 50]);
    run.send(0, 1, [50, 51]);
    run.work(0, "MPI_Finalize", [51, 110]);
    run.work(1, "solve", [10, 20]);
    run.receive(1, 0, [20, 60]);
    run.work(1, "mesh", [60, 100]);
    run.work(1, "MPI_Finalize", [100, 110]);
    run
}

#[test]
fn efficiency_follows_the_formulas() {
    let found = relay().diagnose(110, None);
    let (trace, diagnosis, _) = &found;
    assert_eq!(diagnosis.window, TimeRange::new(Nanos(10 * MS), Nanos(100 * MS)));
    // T = 90, u = 40 and 50, and without the message's 10, Ti = 80.
    assert_near(factors(diagnosis.efficiency), [45.0 / 90.0, 45.0 / 50.0, 50.0 / 90.0, 50.0 / 80.0, 80.0 / 90.0]);
    assert_eq!(diagnosis.efficiency.openmp, None);
    assert_eq!(waits(diagnosis), [(WaitKind::LateSender, 30), (WaitKind::Finalize, 49)]);
    assert_eq!(causes(&found), [(1, "mesh", 39), (0, "solve", 30), (1, "MPI_Recv", 9)]);
    assert_eq!(path(diagnosis), [(0, 10, 50), (1, 50, 100)]);
    let critical = diagnosis
        .critical_regions
        .iter()
        .map(|entry| (&*trace.tables().region(entry.region).name, entry.on_path.0 / MS, entry.imbalance.0 / MS));
    assert_eq!(critical.collect::<Vec<_>>(), [("solve", 40, 15), ("mesh", 40, 20), ("MPI_Recv", 10, 0)]);
    // Without its wait rank 1 ends 30 sooner. The message's 10 are a cause of their own.
    assert_findings(diagnosis, &[("LateSender", 30), ("Transfer", 10)]);
}

#[test]
fn a_window_cuts_waits_and_work() {
    let (_, diagnosis, _) = relay().diagnose(110, Some([30, 70]));
    assert_eq!(waits(&diagnosis), [(WaitKind::LateSender, 20), (WaitKind::Finalize, 19)]);
    assert_near(factors(diagnosis.efficiency), [15.0 / 40.0, 15.0 / 20.0, 20.0 / 40.0, 20.0 / 30.0, 30.0 / 40.0]);
}

#[test]
fn waitall_takes_its_longest_wait_and_a_test_none() {
    let mut run = Run::new(3, 1);
    for (request, from) in [(0, 1), (1, 2), (2, 1)] {
        run.call(0, "MPI_Irecv", [request, request + 1], &[post(from, Some(request))], &[]);
    }
    run.call(0, "MPI_Waitall", [10, 52], &[], &[arrival(1, Some(0)), arrival(2, Some(1))]);
    run.call(0, "MPI_Test", [60, 82], &[], &[arrival(1, Some(2))]);
    run.send(1, 0, [30, 31]);
    run.send(2, 0, [50, 51]);
    run.send(1, 0, [80, 81]);
    let found = run.diagnose(90, None);
    assert_eq!((waits(&found.1), causes(&found)[0].0), (vec![(WaitKind::LateSender, 40)], 2));
}

#[test]
fn a_send_waits_only_if_it_is_still_running_when_the_receive_is_posted() {
    let mut run = Run::new(2, 1);
    run.send(0, 1, [0, 1]);
    run.receive(1, 0, [20, 21]);
    run.send(0, 1, [25, 62]);
    run.receive(1, 0, [60, 62]);
    run.work(0, "solve", [62, 100]);
    let (_, diagnosis, _) = run.diagnose(100, None);
    assert_eq!(waits(&diagnosis), [(WaitKind::LateReceiver, 35)]);
    // Ideally rank 1 posts at 59, and rank 0 then works for 38.
    assert_near([diagnosis.efficiency.transfer.unwrap()], [0.97]);
}

#[test]
fn each_collective_has_its_own_kind_of_wait() {
    let mut run = Run::new(3, 1);
    run.collective(CollectiveOp::Barrier, None, &[[1, 11], [4, 11], [10, 11]]);
    run.collective(CollectiveOp::Allreduce, None, &[[30, 31], [12, 31], [20, 31]]);
    run.collective(CollectiveOp::Bcast, Some(1), &[[33, 41], [40, 41], [45, 46]]);
    run.collective(CollectiveOp::Reduce, Some(0), &[[50, 71], [54, 55], [70, 71]]);
    let (_, diagnosis, _) = run.diagnose(80, None);
    let expected =
        [(WaitKind::Barrier, 15), (WaitKind::AllToAll, 28), (WaitKind::LateBroadcast, 7), (WaitKind::EarlyReduce, 4)];
    assert_eq!(waits(&diagnosis), expected);
    let by_rank: Vec<u128> = diagnosis.waits_by_rank.iter().map(|waits| waits.total() / u128::from(MS)).collect();
    assert_eq!((by_rank, diagnosis.waits_by_region.len()), (vec![20, 24, 10], 1));
}

#[test]
fn blame_passes_through_a_rank_that_was_itself_waiting() {
    let mut run = Run::new(3, 1);
    run.work(0, "mesh", [0, 40]);
    run.work(0, "solve", [40, 50]);
    run.send(0, 1, [50, 50]);
    run.work(1, "solve", [0, 10]);
    run.receive(1, 0, [10, 50]);
    run.work(1, "solve", [50, 70]);
    run.send(1, 2, [70, 70]);
    run.work(2, "solve", [0, 10]);
    run.receive(2, 1, [10, 70]);
    let found = run.diagnose(80, None);
    // Rank 2 waits 60: 20 for rank 1's extra solving, and 40 for rank 1's own wait of 40.
    assert_eq!(causes(&found), [(0, "mesh", 80), (1, "solve", 20)]);
}

#[test]
fn threads_wait_at_locks_and_barriers_and_idle_workers_are_not_useful() {
    let mut run = Run::new(1, 2);
    let (begin, end) = (
        |index| Event::TeamBegin { master: ThreadId(0), level: 1, size: 2, index },
        Event::TeamEnd { master: ThreadId(0), level: 1 },
    );
    let (acquired, released) = (Event::LockAcquired { lock: LockId(1) }, Event::LockReleased { lock: LockId(1) });
    run.at(0, 0, 20, &[Event::Fork { threads: 2 }]);
    for (thread, [asked, got, gave, arrived]) in [[20, 20, 40, 50], [25, 40, 45, 90]].into_iter().enumerate() {
        run.at(0, thread, 20, &[begin(thread as u32), enter("parallel")]);
        run.at(0, thread, asked, &[enter("critical")]);
        run.at(0, thread, got, &[acquired, enter("body")]);
        run.at(0, thread, gave, &[leave("body"), released, leave("critical")]);
        run.at(0, thread, arrived, &[enter("barrier")]);
        run.at(0, thread, 91, &[leave("barrier"), leave("parallel"), end]);
    }
    run.at(0, 0, 91, &[Event::Join {}]);
    let (_, diagnosis, _) = run.diagnose(100, None);
    assert_eq!(waits(&diagnosis), [(WaitKind::OpenMpBarrier, 40), (WaitKind::Lock, 15)]);
    // The main thread is useful for 20 + 30 + 9, the worker for 5 + 50.
    assert_near(factors(diagnosis.efficiency), [0.57, 57.0 / 59.0, 0.59, 1.0, 1.0]);
    assert_eq!(
        (diagnosis.efficiency.mpi.unwrap().parallel, diagnosis.efficiency.openmp),
        (1.0, diagnosis.efficiency.overall)
    );
    assert_eq!(path(&diagnosis), [(0, 0, 40), (1, 40, 90), (0, 90, 100)]);
}

#[test]
fn scaling_and_overhead_are_measured_against_the_first_run() {
    let mut alone = Run::new(1, 1);
    alone.work(0, "solve", [0, 100]);
    let mut pair = Run::new(2, 1);
    pair.work(0, "solve", [0, 70]);
    pair.work(1, "solve", [0, 50]);
    pair.collective(CollectiveOp::Allreduce, None, &[[70, 80], [50, 80]]);
    let profile = |(trace, diagnosis, _folder): Found| {
        RunProfile::new(String::new(), &trace, &diagnosis, &Progress::default()).unwrap()
    };
    let runs = vec![profile(alone.diagnose(100, None)), profile(pair.diagnose(80, None))];
    let strong = Comparison::new(runs.clone(), Scaling::Strong);
    let run = &strong.runs[1];
    assert_near(
        [run.speed_up.unwrap(), run.computation_scaling.unwrap(), run.global_efficiency.unwrap()],
        [100.0 / 80.0, 100.0 / 120.0, 100.0 / 160.0],
    );
    let Overhead { communication, synchronisation, control_of_parallelism, lost_parallelism, extra_computation } =
        run.overhead;
    let parts = [
        communication.unwrap(),
        synchronisation.unwrap(),
        control_of_parallelism.unwrap(),
        lost_parallelism.unwrap(),
        extra_computation.unwrap(),
    ];
    assert_near(parts.map(|part| part / MS as f64), [20.0, 20.0, 0.0, 0.0, 20.0]);
    assert_eq!((&*strong.regions[0].name, strong.regions[0].change_ns), ("collective", 40e6));
    let run = &Comparison::new(runs, Scaling::Weak).runs[1];
    assert_near([run.speed_up.unwrap(), run.computation_scaling.unwrap()], [2.5, 200.0 / 120.0]);
}

#[test]
fn any_trace_is_diagnosed_and_its_sums_agree() {
    for case in CASES.iter() {
        let diagnosis = pipeline::diagnose(&case.trace, None, &Progress::default()).unwrap();
        let on_path: u64 = diagnosis.critical_path.iter().map(|stretch| stretch.range.duration().0).sum();
        assert_eq!(on_path, diagnosis.window.duration().0, "{}", case.name);
        let Efficiency { overall, serialisation, transfer, .. } = diagnosis.efficiency;
        let overall =
            overall.into_iter().flat_map(|factors| [factors.parallel, factors.load_balance, factors.communication]);
        assert!(
            overall.chain(serialisation).chain(transfer).all(|factor| (0.0..=1.0 + 1e-9).contains(&factor)),
            "{:?}",
            diagnosis.efficiency
        );
        for (thread, row) in diagnosis.threads.iter().zip(case.trace.rows()) {
            let is_helper = row.kind == ThreadKind::Application && case.trace.process(row.rank).unwrap().rows.len() > 1;
            let (total, window) = (thread.time.total(), diagnosis.window.duration());
            assert!(total == window || is_helper && total < window, "{}: {thread:?} in {window}", case.name);
        }
        assert!(diagnosis.findings.iter().all(|finding| finding.cost <= case.trace.duration()), "{}", case.name);
    }
}
