//! The waits beyond messages and the common collectives.

use rankline_analysis::format::*;
use rankline_analysis::{Class, WaitKind};

use crate::paper::*;

const WINDOW: WindowId = WindowId(5);

fn with_window(ranks: u32) -> Run {
    let mut run = Run::new(ranks, 1);
    run.define(WindowDefinition { id: WINDOW, comm: WORLD, name: String::new() });
    (0..ranks).for_each(|rank| {
        run.define(GroupDefinition { id: GroupId(rank), members: [Rank(rank)].into_iter().collect() })
    });
    run
}

impl Run {
    /// `other` is the target of a lock, and the only member of an epoch's group.
    fn synchronise(&mut self, rank: usize, op: RmaSyncOp, other: u32, times: [u64; 2]) {
        let target =
            matches!(op, RmaSyncOp::LockExclusive | RmaSyncOp::LockShared | RmaSyncOp::Unlock).then_some(Rank(other));
        let group = matches!(op, RmaSyncOp::Post | RmaSyncOp::Start).then_some(GroupId(other));
        self.call(rank, "window", times, &[], &[Event::RmaSync { op, window: WINDOW, target, group }]);
    }
}

#[test]
fn a_probe_waits_for_the_send_of_the_message_that_is_received_later() {
    let mut run = Run::new(2, 1);
    run.send(0, 1, [40, 40]);
    run.call(1, "MPI_Probe", [10, 41], &[Event::Probe { comm: WORLD, peer: None, tag: None }], &[]);
    run.receive(1, 0, [50, 51]);
    let (trace, diagnosis, _) = run.diagnose(60, None);
    assert_eq!(waits(&diagnosis), [(WaitKind::LateSender, 30)]);
    assert_eq!(trace.tables().region(diagnosis.waits_by_region[0].0).name, "MPI_Probe");
}

#[test]
fn a_run_of_polls_waits_unless_the_thread_works_between_them() {
    for (works, expected) in [(false, 30), (true, 9)] {
        let mut run = Run::new(2, 1);
        run.send(0, 1, [40, 40]);
        run.call(1, "MPI_Irecv", [0, 0], &[post(0, Some(1))], &[]);
        run.work(1, "MPI_Test", [10, 30]);
        if works {
            run.work(1, "solve", [30, 31]);
        }
        run.work(1, "MPI_Test", [31, 41]);
        run.call(1, "MPI_Test", [41, 42], &[], &[arrival(0, Some(1))]);
        assert_eq!(waits(&run.diagnose(60, None).1), [(WaitKind::LateSender, expected)]);
    }
}

#[test]
fn a_scan_waits_for_the_lower_ranks_alone() {
    let mut run = Run::new(4, 1);
    run.collective(CollectiveOp::Scan, None, &[[5, 6], [30, 31], [10, 31], [50, 51]]);
    assert_eq!(waits(&run.diagnose(60, None).1), [(WaitKind::Scan, 20)]);
}

#[test]
fn a_neighbourhood_collective_waits_for_its_sources_and_without_them_gives_no_figure() {
    let times = [[10, 21], [20, 51], [50, 51]];
    let mut run = with_window(3);
    (0..3)
        .for_each(|rank| run.at(rank, 0, 0, &[Event::Sources { comm: WORLD, group: GroupId((rank as u32 + 1) % 3) }]));
    run.collective(CollectiveOp::NeighborAlltoall, None, &times);
    assert_eq!(waits(&run.diagnose(60, None).1), [(WaitKind::Neighbourhood, 40)]);

    let mut run = Run::new(3, 1);
    run.collective(CollectiveOp::NeighborAlltoall, None, &times);
    let (_, diagnosis, _) = run.diagnose(60, None);
    assert_eq!((waits(&diagnosis), diagnosis.efficiency.transfer), (vec![], None));
}

#[test]
fn fences_and_the_making_of_things_wait_only_if_the_call_lasts_that_long() {
    let mut run = with_window(2);
    for (op, times) in [
        (RmaSyncOp::Create, [[1, 6], [5, 6]]),
        (RmaSyncOp::Fence, [[10, 11], [20, 21]]),
        (RmaSyncOp::Fence, [[22, 41], [40, 41]]),
    ] {
        (0..2).for_each(|rank| run.synchronise(rank, op, 0, times[rank]));
    }
    run.collective(CollectiveOp::CreateCommunicator, None, &[[50, 51], [43, 51]]);
    run.collective(CollectiveOp::FreeCommunicator, None, &[[52, 53], [58, 59]]);
    assert_eq!(waits(&run.diagnose(60, None).1), [(WaitKind::Fence, 18), (WaitKind::Management, 11)]);
}

#[test]
fn an_epoch_waits_for_the_post_and_for_the_complete() {
    let mut run = with_window(2);
    run.synchronise(0, RmaSyncOp::Start, 1, [0, 1]);
    run.synchronise(0, RmaSyncOp::Complete, 1, [2, 11]);
    run.synchronise(1, RmaSyncOp::Post, 0, [10, 10]);
    run.synchronise(1, RmaSyncOp::Wait, 0, [10, 11]);
    run.synchronise(1, RmaSyncOp::Post, 0, [12, 12]);
    run.synchronise(1, RmaSyncOp::Wait, 0, [13, 41]);
    run.synchronise(0, RmaSyncOp::Start, 1, [30, 31]);
    run.synchronise(0, RmaSyncOp::Complete, 1, [40, 41]);
    assert_eq!(waits(&run.diagnose(60, None).1), [(WaitKind::Epoch, 8 + 27)]);
}

#[test]
fn a_window_s_lock_waits_for_a_holder_that_it_conflicts_with() {
    for (op, expected) in
        [(RmaSyncOp::LockExclusive, vec![(WaitKind::WindowLock, 25)]), (RmaSyncOp::LockShared, vec![])]
    {
        let mut run = with_window(2);
        run.synchronise(0, op, 0, [0, 1]);
        run.synchronise(0, RmaSyncOp::Unlock, 0, [30, 31]);
        run.synchronise(1, RmaSyncOp::LockShared, 0, [5, 32]);
        run.synchronise(1, RmaSyncOp::Unlock, 0, [40, 41]);
        assert_eq!(waits(&run.diagnose(60, None).1), expected);
    }
}

#[test]
fn collective_io_is_waiting_until_the_last_comes_and_io_from_then_on() {
    let mut run = Run::new(2, 1);
    run.define(FileDefinition { id: FileId(0), path: "out".into(), comm: WORLD });
    let (op, file, bytes, request) = (IoOp::Write, FileId(0), 8, None);
    for (rank, times) in [[10, 50], [30, 50]].into_iter().enumerate() {
        run.call(
            rank,
            "file",
            times,
            &[Event::IoBegin { op, file, bytes, collective: true, request }],
            &[Event::IoEnd { op, file, bytes, request, offset: None, folded: 0 }],
        );
    }
    let (_, diagnosis, _) = run.diagnose(60, None);
    assert_eq!(waits(&diagnosis), [(WaitKind::CollectiveIo, 20)]);
    assert_eq!(account(&diagnosis), [(Class::Computing, 60), (Class::Io, 40), (Class::MpiWaiting, 20)]);
}

#[test]
fn a_sink_waits_for_its_source_and_a_free_lock_is_overhead() {
    let mut run = Run::new(1, 2);
    run.at(0, 0, 0, &[Event::Fork { threads: 2 }]);
    (0..2).for_each(|index| {
        run.at(
            0,
            index as usize,
            0,
            &[Event::TeamBegin { master: ThreadId(0), level: 1, size: 2, index }, enter("parallel")],
        )
    });
    run.at(0, 0, 30, &[enter("body"), leave("body")]);
    run.at(0, 1, 5, &[enter("sink")]);
    run.at(0, 1, 31, &[leave("sink"), enter("critical")]);
    run.at(0, 1, 35, &[Event::LockAcquired { lock: LockId(1) }, leave("critical")]);
    (0..2).for_each(|thread| {
        run.at(0, thread, 60, &[leave("parallel"), Event::TeamEnd { master: ThreadId(0), level: 1 }])
    });
    let (_, diagnosis, _) = run.diagnose(60, None);
    assert_eq!(waits(&diagnosis), [(WaitKind::Ordered, 26)]);
    assert_eq!(account(&diagnosis), [(Class::Computing, 90), (Class::OpenMpWaiting, 26), (Class::OpenMpOverhead, 4)]);
}

#[test]
fn a_host_waits_for_its_device_until_the_kernel_ends() {
    let mut run = Run::new(1, 2);
    run.define(ThreadDefinition { id: ThreadId(1), kind: ThreadKind::Accelerator, name: String::new() });
    run.work(0, "cudaDeviceSynchronize", [10, 52]);
    run.at(0, 1, 8, &[enter("kernel")]);
    run.at(0, 1, 50, &[leave("kernel")]);
    let (_, diagnosis, _) = run.diagnose(60, None);
    assert_eq!(waits(&diagnosis), [(WaitKind::Device, 40)]);
    assert_eq!(account(&diagnosis), [(Class::Computing, 18), (Class::GpuWaiting, 42)]);
    assert_eq!(diagnosis.efficiency.overall.unwrap().parallel, 0.3);
}

#[test]
fn one_sided_traffic_is_in_the_matrix_in_the_direction_of_its_data() {
    use rankline_analysis::{MessageFilter, Progress, query};
    let mut run = with_window(2);
    let transfer = |op, sent, received| {
        [Event::RmaTransfer { op, window: WINDOW, target: Rank(1), sent, received, request: None }]
    };
    run.call(0, "window", [1, 2], &transfer(RmaTransferOp::Put, 100, 0), &[]);
    run.call(0, "window", [3, 4], &transfer(RmaTransferOp::Get, 0, 7), &[]);
    let (trace, _, _folder) = run.diagnose(10, None);
    let (filter, rows, progress) = (MessageFilter::default(), trace.rows_of(None), Progress::default());
    let matrix = query::matrix(&trace, &filter, &rows, TimeRange::ALL, 2, &progress).unwrap();
    assert_eq!(
        Vec::from_iter(matrix.cells.iter().map(|cell| (cell.count, cell.bytes))),
        [(0, 0), (1, 100), (1, 7), (0, 0)]
    );
    let sizes = query::size_histogram(&trace, &filter, &rows, TimeRange::ALL, &progress).unwrap();
    assert_eq!(Vec::from_iter(sizes.buckets().map(|bucket| bucket.sum)), [7, 100]);
    assert_eq!(query::info(&trace).messages.matched, 0);
}
