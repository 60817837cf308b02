//! From a wait to the line that caused it.

use egui::Key;
use rankline_analysis::{Nanos, OpenOptions, Progress, TimeRange, pipeline, query};
use rankline_test_support::{Mpi, Run, Scratch, require};

use crate::synthetic::{self, Process};
use crate::traces::{self, MS, US};
use crate::user::User;

#[test]
fn the_computation_between_two_calls_has_its_times_its_functions_and_its_neighbours() {
    let scratch = Scratch::default();
    let mut user = User::opens(&scratch, &[crate::sampled::sampled(&scratch)]);
    user.click_at(user.place("Rank 1", 23 * MS));
    user.expect(&["Computation between calls", "8.000 ms", "20.000000 ms", "28.000000 ms", "8 samples"]);
    user.expect(&["50%  heavy  solver.c:5", "25%  square  solver.c:1", "25%  light  solver.c:12", "step  solver.c:22"]);
    user.click("MPI_Allreduce");
    user.expect(&["28.000000 ms", "30.000000 ms"]);

    let mut user = User::at_solver(&scratch);
    user.click_at(user.place("Rank 0", 2500 * US));
    user.expect(&["Computation in main", "300.0 µs", "2.400000 ms", "2.700000 ms"]);
}

#[test]
fn a_hung_call_shows_its_peer_its_tag_and_its_communicator() {
    let scratch = Scratch::default();
    for rank in 0..2 {
        let mut process = Process::new(&scratch, "hung.rankline", rank, 2);
        process.enter(0, "main").enter(MS, "MPI_Recv").at(MS, [synthetic::post(1 - rank, None)]);
        process.kill();
    }
    let mut user = User::opens(&scratch, &[scratch.path("hung.rankline")]);
    // The call has no length yet, so there is only its sign to click.
    user.click_at(user.place("Rank 1", MS) - egui::vec2(6.0, 0.0));
    user.expect(&["it never returned", "receiving from rank 0 with tag 7 on MPI_COMM_WORLD"]);
}

#[test]
fn a_finding_leads_to_a_wait_and_that_to_what_its_cause_was_doing() {
    let scratch = Scratch::default();
    let mut user = User::opens(&scratch, &[traces::uneven(&scratch)]);
    user.click("Follow a wait");
    user.expect(&["7.500 ms for Rank 1 (all-to-all)", "computing in solve for 100% of that"]);
    user.press(Key::Home);
    user.click_at(user.place("Rank 0", 37 * MS));
    user.click("computing in solve");
    user.expect(&["Rank 1 on node0", "30.000030 ms"]);
}

const LATE_RANK: &str = r#"#include <mpi.h>
#include <omp.h>
static volatile double sink;
__attribute__((noinline)) static void guilty(long count) {
    for (long i = 1; i < count; i++) sink += 1.0 / i;
}
int main(int argc, char **argv) {
    int rank, token = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 4; step++) {
        #pragma omp parallel num_threads(2)
        { guilty(200000 * (1 + omp_get_thread_num()));
          _Pragma("omp barrier") guilty(1000); }
        if (rank == 1) guilty(40000000);
        if (rank == 1) MPI_Send(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        else MPI_Recv(&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 0) guilty(200000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
"#;

/// Leaves `late.rankline`.
pub fn record_late_rank(scratch: &Scratch) {
    std::fs::write(scratch.path("late.c"), LATE_RANK).unwrap();
    scratch.command("mpicc.openmpi").args(["-g", "-O1", "-fopenmp", "late.c", "-o", "late"]).succeed();
    let mut record = Mpi::OpenMpi.record(scratch, 2, "late.rankline");
    record.arg("./late").env("RANKLINE_SAMPLE", "1").env("OMP_WAIT_POLICY", "passive").succeed();
}

#[test]
fn two_clicks_lead_from_a_real_wait_to_its_line() {
    require!("mpicc.openmpi", "mpirun.openmpi");
    let scratch = Scratch::default();
    record_late_rank(&scratch);
    let progress = Progress::default();
    let trace = pipeline::open(&scratch.path("late.rankline"), OpenOptions::default(), &progress).unwrap();
    let waits = pipeline::diagnose(&trace, None, &progress).unwrap().longest_waits;

    // What the window does until the whole run has been diagnosed.
    assert!(waits.iter().any(|wait| !wait.kind.is_mpi()));
    for wait in &waits {
        let call = query::stack_at(&trace, wait.row, wait.range.start).unwrap().calls.pop().unwrap();
        let around = TimeRange::new(call.entered - Nanos(1), call.left + Nanos(1));
        let alone = pipeline::diagnose(&trace, Some(around), &progress).unwrap().longest_waits;
        assert!(alone.contains(wait), "{wait:?} is not among {alone:?}");
    }

    let longest = waits.iter().max_by_key(|wait| wait.range.duration()).unwrap().range;
    let mut user = User::opens(&scratch, &[scratch.path("late.rankline")]);
    user.click_at(user.place("Rank 0 Master thread", longest.start.0.midpoint(longest.end.0)));
    user.expect(&["for Rank 1, Master thread (late sender)", "guilty  late.c:5"]);
    user.expect(&["Until it called", "main  late.c:16"]);
    user.click("computing for");
    user.expect(&["Computation between calls", "main  late.c:16", "sink += 1.0 / i;"]);
}

const WRONG_TYPE: &str = r#"#include <mpi.h>
int main(void) {
    int rank, numbers[2] = {0};
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) MPI_Send(numbers, 2, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(numbers, 2, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}"#;

#[test]
fn an_error_leads_to_each_of_its_calls() {
    require!("mpicc.openmpi");
    let scratch = Scratch::default();
    std::fs::write(scratch.path("wrong.c"), WRONG_TYPE).unwrap();
    let program = Mpi::OpenMpi.compile(&scratch, &scratch.path("wrong.c"), &[]);
    Mpi::OpenMpi.record(&scratch, 2, "wrong.rankline").arg(program).env("RANKLINE_CHECK", "1").succeed();
    for (link, rank, line) in
        [("Type mismatch", "Rank 0 on ", "wrong.c:6"), ("MPI_Recv on rank 1", "Rank 1 on ", "wrong.c:7")]
    {
        let mut user = User::opens(&scratch, &[scratch.path("wrong.rankline")]);
        user.expect(&["sends 2 x MPI_INT"]);
        user.click(link);
        user.expect(&[rank, line]);
        // The finding's own text has both lines.
        assert!(!user.sees("sends 2 x MPI_INT"));
    }
}
