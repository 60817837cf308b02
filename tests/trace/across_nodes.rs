//! `index --mpi` under real launchers.

use std::fs;

use rankline_benches::{Shape, generate};
use rankline_test_support::{Mpi, Run, Scratch, is_available, project_path, rankline_path};

fn index(mpi: Mpi, scratch: &Scratch, processes: u32, trace: &str) -> std::process::Command {
    let mut command = mpi.launch(scratch, processes);
    command.arg(rankline_path()).args(["index", "--mpi", trace]);
    command
}

#[test]
fn any_number_of_processes_give_the_results_of_one() {
    let scratch = Scratch::default();
    let shape = Shape { ranks_per_host: 7, clock_offset_ns: 3_000_000_000, ..Shape::new(2100, 1_500_000) };
    generate(&scratch.path("run.rankline"), &shape.with_slow_hosts(&[11])).unwrap();
    let results = || (scratch.json("info", "run.rankline"), scratch.json("report", "run.rankline"));
    let alone = results();
    assert_eq!(alone.1["findings"][0]["kind"], "slow_host");
    let kept = scratch.path("run.rankline/index.report");
    for (mpi, processes) in Mpi::installed().flat_map(|mpi| [1, 2, 3].map(|processes| (mpi, processes))) {
        fs::remove_file(&kept).unwrap();
        let said = index(mpi, &scratch, processes, "run.rankline").succeed().stdout;
        assert!(said.starts_with("Indexed 1,") && said.lines().count() == 1, "{said}");
        let written = fs::metadata(&kept).unwrap().modified().unwrap();
        assert!(results() == alone, "{mpi:?} with {processes}");
        assert!(index(mpi, &scratch, 2, "run.rankline").succeed().stdout.starts_with("Already indexed"));
        assert_eq!(fs::metadata(&kept).unwrap().modified().unwrap(), written, "the report was made again");
    }
}

#[test]
fn an_archive_is_imported_once_and_shared() {
    let archive = project_path("../shared/otf2-archives/tracer-stencil4d-64");
    let (Some(mpi), true) = (Mpi::installed().next(), is_available(&archive)) else { return };
    let (one, many, archive) = (Scratch::default(), Scratch::default(), archive.to_str().unwrap());
    index(mpi, &many, 3, archive).succeed();
    assert!(many.json("report", archive) == one.json("report", archive));
}

#[test]
fn failures_say_what_to_do() {
    let scratch = Scratch::default();
    generate(&scratch.path("run.rankline"), &Shape::new(4, 1000)).unwrap();
    for mpi in Mpi::installed() {
        let said = index(mpi, &scratch, 3, "missing.rankline").fail();
        assert_eq!(said.matches("error: ").count(), 1, "{said}");
        assert!(said.contains("missing.rankline"), "{said}");
    }
    let alone =
        |library| scratch.rankline(["index", "--mpi", "run.rankline"]).env("RANKLINE_MPI_LIBRARY", library).fail();
    assert!(alone("/no/libmpi.so").contains("cannot load /no/libmpi.so"));
    assert!(alone("libm.so.6").contains("libm.so.6 is no MPI"));
    if Mpi::installed().count() == 2 {
        let mut mismatched = index(Mpi::Mpich, &scratch, 2, "run.rankline");
        let said = mismatched.env("RANKLINE_MPI_LIBRARY", "libmpi.so.40").fail();
        assert!(said.contains("does not suit the launcher"), "{said}");
    }
    assert!(!scratch.path("run.rankline/index").exists());
}
