//! Real programs, recorded by us and by EZTrace.

use rankline_test_support::{Mpi, Run, Scratch, project_path, require};
use serde_json::json;

use crate::printed::Printed;
use crate::*;

const MELT: &str = "/usr/share/lammps/examples/melt/in.melt";

fn compile_hybrid(mpi: Mpi, scratch: &Scratch) -> PathBuf {
    mpi.compile(scratch, &project_path("tests/convert/programs/hybrid.c"), &["-fopenmp"])
}

/// Exports `run.rankline`, and has both readers and our own import agree with the trace.
#[track_caller]
fn exported(scratch: &Scratch) -> Printed {
    convert(scratch, "run.rankline", "out --to otf2");
    let printed = Printed::export(scratch, "out");
    assert_eq!(read_with(scratch, "otf2_counts.py", "out/traces.otf2"), json!(printed.counts()));
    let counts @ [matched, unmatched_sends, _] = message_counts(&scratch.json("info", "run.rankline"));
    assert_eq!((printed.sends().len() as u64, printed.receives().len() as u64), (matched + unmatched_sends, matched));
    assert_eq!(message_counts(&scratch.json("info", "out")), counts);
    printed
}

#[test]
fn lammps_melt_exports_with_every_message_matched() {
    require!("lmp", MELT, "mpirun.openmpi", "otf2-print", python());
    let scratch = Scratch::default();
    Mpi::OpenMpi.record(&scratch, 2, "run.rankline").args(["lmp", "-in", MELT]).succeed();
    let printed = exported(&scratch);
    assert!(printed.sends().len() > 1000);
    assert_eq!(printed.sends(), printed.receives());
    let report = scratch.json("report", "run.rankline");
    assert_eq!(scratch.json("report", "out")["regions"], report["regions"]);

    convert(&scratch, "run.rankline", "tables --to csv");
    let tables = read_with(&scratch, "tables.py", "tables");
    let waits = tables["calls"]["lines"].as_array().unwrap().iter().filter(|call| call["name"] == "MPI_Wait");
    assert_eq!(
        waits.fold((0, 0), |(calls, time), call| (calls + 1, time + call["duration_ns"].as_u64().unwrap())),
        region(&report, "MPI_Wait")
    );
    convert(&scratch, "run.rankline", "run.pftrace --to perfetto");
    assert_eq!(
        read_with(&scratch, "perfetto_trace.py", "run.pftrace")["flows"].as_array().unwrap().len(),
        printed.sends().len()
    );
}

#[test]
fn a_hybrid_program_exports_each_family_of_records() {
    require!("otf2-print", "otf2-marker", python());
    for mpi in Mpi::installed() {
        let scratch = Scratch::default();
        let program = compile_hybrid(mpi, &scratch);
        // Each library makes its own file calls for MPI-IO.
        mpi.record(&scratch, 2, "run.rankline").env("RANKLINE_NO_IO", "1").arg(&program).succeed();
        let printed = exported(&scratch);
        let from_first = [(0, 1, 1, 4), (0, 1, 2, 8), (0, 1, 2, 8), (0, 1, 3, 12)];
        assert_eq!((&printed.sends()[..4], printed.sends()), (&from_first[..], printed.receives()));
        assert_eq!(
            (printed.inside(0, "MPI_Mrecv"), printed.inside(1, "MPI_Imrecv")),
            (vec!["MPI_RECV".into()], vec!["MPI_IRECV_REQUEST".into()])
        );
        let broadcast = printed.on(1).find(|event| event.fields.contains("BCAST")).unwrap();
        assert_eq!(
            (broadcast.reference("Root"), ["Root", "Sent", "Received"].map(|field| broadcast.number(field))),
            (1, [0, 32, 16])
        );
        let counts = printed.counts();
        for (kind, count) in [
            ("MPI_ISEND_COMPLETE", 6),
            ("NON_BLOCKING_COLLECTIVE_COMPLETE", 2),
            ("RMA_PUT", 2),
            ("RMA_GET", 2),
            ("RMA_OP_COMPLETE_NON_BLOCKING", 4),
            ("RMA_OP_COMPLETE_REMOTE", 2),
            ("IO_CREATE_HANDLE", 2),
            ("IO_OPERATION_COMPLETE", 2),
            ("THREAD_FORK", 2),
            ("THREAD_TEAM_BEGIN", 4),
            ("THREAD_ACQUIRE_LOCK", 4),
            ("THREAD_TASK_CREATE", 4),
            ("THREAD_TASK_COMPLETE", 4),
        ] {
            assert_eq!(counts.get(kind), Some(&count), "{kind} on {mpi:?}");
        }
        let readings = |name| printed.all("METRIC").filter(|it| it.fields.contains(&format!("\"{name}\""))).count();
        assert!(readings("count") == 2 && readings("memory") >= 2, "{:?}", printed.all("METRIC").collect::<Vec<_>>());
        let markers = scratch.command("otf2-marker").arg("out/traces.otf2").succeed().stdout;
        assert_eq!(markers.matches("exchanged").count(), 2);

        convert(&scratch, "run.rankline", "scalasca --to otf2 --scalasca");
        let replayable = Printed::export(&scratch, "scalasca");
        assert_eq!((replayable.sends(), replayable.counts()["THREAD_TEAM_BEGIN"]), (printed.sends(), 4));
        assert!(replayable.all("MPI_COLLECTIVE_END").all(|end| end.field("Operation") == "BCAST"));

        // At home there is no binary to look the constructs' lines up in.
        let regions = scratch.json("report", "run.rankline")["regions"].clone();
        assert_says(&regions.to_string(), "!$omp parallel @hybrid.c:");
        convert(&scratch, "run.rankline", "home.rankline --to rankline");
        std::fs::remove_file(program).unwrap();
        assert_eq!(scratch.json("report", "home.rankline")["regions"], regions);
    }
}

#[test]
fn a_killed_run_exports_as_a_valid_archive() {
    require!("mpicc.openmpi", "otf2-print", python());
    let scratch = Scratch::default();
    let program = compile_hybrid(Mpi::OpenMpi, &scratch);
    assert_ne!(Mpi::OpenMpi.record(&scratch, 2, "run.rankline").arg(program).arg("hang").outcome().status, 0);
    assert_eq!(scratch.json("info", "run.rankline")["complete"], false);
    let printed = exported(&scratch);
    assert_eq!((printed.sends().len(), printed.receives().len()), (10, 8));
    assert_eq!((printed.inside(0, "MPI_Barrier").len(), printed.counts()["THREAD_FORK"]), (1, 3));
}

#[test]
fn an_eztrace_archive_keeps_its_visits_and_messages() {
    require!("eztrace", "lmp", MELT, "mpirun.openmpi", "otf2-print");
    let scratch = Scratch::default();
    Mpi::OpenMpi.launch(&scratch, 2).args(["eztrace", "-t", "openmpi", "lmp", "-in", MELT]).succeed();
    // Each rank counts from its own start, which aligning the clocks would correct.
    let warnings = round_trip::assert_round_trip(&scratch, &scratch.path("lmp_trace/eztrace_log.otf2"), " --raw-times");
    assert_says(&warnings, "posted and never completed");
    let printed = Printed::read(&scratch, "out/traces.otf2");
    let sends: Vec<_> = printed.defined("REGION").filter(|region| region.field("Name") == "MPI_Send").collect();
    assert_eq!(sends.iter().map(|region| region.field("Paradigm")).collect::<Vec<_>>(), ["MPI"]);
    assert!(printed.sends().len() > 1000);
}

#[test]
fn scalasca_is_not_asked_to_replay_what_it_would_fail_or_hang_on() {
    require!("mpicc.openmpi", "otf2-print");
    let (scratch, mpi) = (Scratch::default(), Mpi::OpenMpi);
    let program = mpi.compile(&scratch, &project_path("tests/convert/programs/uneven_ending.c"), &["-fopenmp"]);
    mpi.record(&scratch, 2, "run.rankline").arg(program).succeed();
    convert(&scratch, "run.rankline", "out --to otf2 --scalasca");
    let [definitions, events] = [&["-G"][..], &[]]
        .map(|options| scratch.command("otf2-print").args(options).arg("out/traces.otf2").succeed().stdout);
    // It knows an MPI call by the name of its file.
    let is_replayed = |name: &str| {
        let entry =
            events.lines().find(|line| line.starts_with("ENTER") && line.contains(&format!("\"{name}\""))).unwrap();
        let id = entry.trim_end().rsplit('<').next().unwrap().trim_end_matches('>');
        let definition = definitions.lines().find(|line| line.split_whitespace().take(2).eq(["REGION", id])).unwrap();
        definition.contains("File: \"MPI\"")
    };
    assert_eq!(["MPI_Init_thread", "MPI_Barrier", "MPI_Finalize"].map(is_replayed), [true, false, false]);
    let switches = |mode: &str| {
        events.lines().filter(|line| line.starts_with("MEASUREMENT_ON_OFF") && line.ends_with(mode)).count()
    };
    assert!(switches("OFF") > 0 && switches("OFF") == switches("ON"), "{events}");
}

#[test]
fn collectives_in_place_keep_their_bytes_through_otf2() {
    require!("otf2-print", python());
    for mpi in Mpi::installed() {
        let scratch = Scratch::default();
        let program = mpi.compile(&scratch, &project_path("tests/convert/programs/in_place.c"), &[]);
        mpi.record(&scratch, 3, "run.rankline").arg(&program).succeed();
        exported(&scratch);
        for trace in ["run.rankline", "out"] {
            let report = scratch.json("report", trace);
            for name in ["MPI_Allreduce", "MPI_Allgather", "MPI_Alltoall", "MPI_Scan", "MPI_Reduce", "MPI_Wait"] {
                let call = report["mpi_calls"].as_array().unwrap().iter().find(|call| call["name"] == name);
                assert_eq!(call.unwrap()["bytes"], 3 * 6000, "{name} in {trace}");
            }
        }
    }
}
