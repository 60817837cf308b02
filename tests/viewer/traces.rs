//! Traces whose every time is known.

use std::path::PathBuf;

use rankline_test_support::Scratch;
use rankline_trace_format::*;

use crate::synthetic::{self, Process};

pub const US: u64 = 1_000;
pub const MS: u64 = 1_000_000;

/// Four ranks on two hosts take ten steps of 1 ms inside `main`. In each, times in microseconds:
///
/// - `solve` from 0 to `solving`, but to 700 on rank 2
/// - `MPI_Send` to the next rank from 700 to 750, of 1 KiB times the step's number from 1
/// - `MPI_Recv` from 750 to 850
/// - `MPI_Allreduce` from 900 plus 10 for each rank, to 1000
///
/// Rank 0 sets the marker "halfway" at 5.2 ms, and as each step begins the counter "residual" to 10, 9, 8…
pub fn solver(scratch: &Scratch, name: &str, solving: u64) -> PathBuf {
    for rank in 0..4 {
        let mut process = Process::new(scratch, name, rank, 4);
        let (next, previous) = ((rank + 1) % 4, (rank + 3) % 4);
        process.define(TextDefinition { id: TextId(0), text: "halfway".into() });
        let (name, unit, value_type) = ("residual".into(), String::new(), CounterType::Unsigned);
        process.define(CounterDefinition { id: CounterId(0), name, unit, value_type, accumulated: false });
        process.enter(0, "main");
        for step in 0..10 {
            let (at, bytes) = (|micros: u64| step * MS + micros * US, 1024 * (step + 1));
            process.at(at(0), (rank == 0).then_some(Event::CounterValue { counter: CounterId(0), bits: 10 - step }));
            process.enter(at(0), "solve");
            process.at(at(200), (rank == 0 && step == 5).then_some(Event::Marker { text: TextId(0) }));
            process.leave(at(if rank == 2 { 700 } else { solving }), "solve");
            let mut call = |name, from, to, first: Event, last: Option<Event>| {
                process.enter(at(from), name).at(at(from), [first]).at(at(to), last).leave(at(to), name);
            };
            call("MPI_Send", 700, 750, synthetic::send(next, bytes, None), None);
            call(
                "MPI_Recv",
                750,
                850,
                synthetic::post(previous, None),
                Some(synthetic::receive(previous, bytes, None)),
            );
            let [begin, end] = synthetic::collective(CollectiveOp::Allreduce, CommId::WORLD, None, 8, None);
            call("MPI_Allreduce", 900 + 10 * u64::from(rank), 1000, begin, Some(end));
        }
        process.leave(10 * MS, "main").exit();
    }
    scratch.path(name)
}

/// In each of ten steps of 10 ms, rank 1 computes throughout; rank 0 for 2.5 ms, and then waits in a reduction.
pub fn uneven(scratch: &Scratch) -> PathBuf {
    let [begin, end] = synthetic::collective(CollectiveOp::Allreduce, CommId::WORLD, None, 8, None);
    for (rank, work) in [(0, 2500 * US), (1, 10 * MS)] {
        let mut process = Process::new(scratch, "uneven.rankline", rank, 2);
        for start in (0..10).map(|step| step * (10 * MS + 10)) {
            process.enter(start, "solve").leave(start + work, "solve").enter(start + work, "MPI_Allreduce");
            process
                .at(start + work, [begin])
                .at(start + 10 * MS + 10, [end])
                .leave(start + 10 * MS + 10, "MPI_Allreduce");
        }
        process.exit();
    }
    scratch.path("uneven.rankline")
}

/// `MPI_Init` takes 90 ms, and `solve` the 10 after it.
pub fn slow_start(scratch: &Scratch) -> PathBuf {
    single(scratch, "start.rankline", |process| {
        process.enter(0, "MPI_Init").leave(90 * MS, "MPI_Init").enter(90 * MS, "solve").leave(100 * MS, "solve");
        process.call(100 * MS, "MPI_Finalize", &[], &[]).exit();
    })
}

/// One rank of which `write` says all.
pub fn single(scratch: &Scratch, name: &str, write: impl FnOnce(&mut Process)) -> PathBuf {
    write(&mut Process::new(scratch, name, 0, 1));
    scratch.path(name)
}

/// Traces that are hardly traces, and must open all the same.
pub fn odd_ones(scratch: &Scratch) -> [PathBuf; 3] {
    let damaged = solver(scratch, "damaged.rankline", 400);
    let shard = damaged.join(rank_shard_path(Rank(1)));
    let bytes = std::fs::read(&shard).unwrap();
    std::fs::write(shard, &bytes[..bytes.len() / 2]).unwrap();
    [
        single(scratch, "empty.rankline", Process::exit),
        single(scratch, "one-event.rankline", |process| process.enter(5, "main").kill()),
        damaged,
    ]
}
