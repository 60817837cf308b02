//! File calls, against what strace sees of the same run.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;

use rankline_test_support::{Mpi, Run, Scratch, project_path, rankline_path, require};
use serde_json::{Value, json};

use crate::{TRACE, assert_says, columns, entry, report_on, source};

/// By name, the bytes that were read and written.
type Bytes = BTreeMap<String, [u64; 2]>;

fn reported_bytes(report: &Value, folder: &str) -> Bytes {
    let moved = |file: &Value| {
        let path = file["path"].as_str().unwrap();
        assert!(!["/proc", "/etc", "/usr", "site-packages"].iter().any(|system| path.contains(system)), "{path}");
        Some((
            path.strip_prefix(folder)?.to_owned(),
            ["read_bytes", "written_bytes"].map(|key| file[key].as_u64().unwrap()),
        ))
    };
    report["files"].as_array().unwrap().iter().filter_map(moved).filter(|(_, bytes)| *bytes != [0, 0]).collect()
}

/// Runs `command` in the folder `work`, and checks each file there.
#[track_caller]
fn assert_bytes_are_straces(scratch: &Scratch, mpi: Mpi, ranks: u32, command: &[&OsStr], expected: &[&str]) -> Value {
    ["work", "logs"].into_iter().for_each(|folder| fs::create_dir(scratch.path(folder)).unwrap());
    let calls = "trace=read,write,pread64,pwrite64,readv,writev,preadv,pwritev,sendfile,copy_file_range";
    let mut launch = mpi.launch(scratch, ranks);
    launch.args(["strace", "-ff", "-y", "-s0", "-e", calls, "-o", "../logs/log"]).arg(rankline_path());
    launch.args(["record", "-o"]).arg(scratch.path(TRACE)).args(command).current_dir(scratch.path("work")).succeed();

    let (folder, mut seen) = (format!("{}/", scratch.path("work").canonicalize().unwrap().display()), Bytes::new());
    for log in fs::read_dir(scratch.path("logs")).unwrap() {
        for line in fs::read_to_string(log.unwrap().path()).unwrap().lines() {
            let Some(Ok(bytes)) = line.rsplit_once(" = ").map(|(_, result)| result.parse::<u64>()) else { continue };
            let writes_first = line.starts_with("sendfile") || line.split('(').next().unwrap().contains("write");
            for (position, rest) in line.split(&folder).skip(1).enumerate() {
                seen.entry(rest.split('>').next().unwrap().into()).or_default()
                    [usize::from(writes_first == (position == 0))] += bytes;
            }
        }
    }
    seen.retain(|name, bytes| *bytes != [0, 0] && !name.contains(".lock"));
    let report = scratch.json("report", TRACE);
    assert_eq!(reported_bytes(&report, &folder), seen);
    assert!(expected.iter().all(|name| seen.contains_key(*name)), "{seen:?}");
    report
}

#[test]
fn every_way_of_using_a_file_from_c_is_seen_once() {
    require!("strace");
    let fortified = ["-O2", "-pthread", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"];
    for (mpi, flags) in Mpi::installed().zip([&["-O0", "-pthread"][..], &fortified]) {
        let scratch = Scratch::default();
        let program = mpi.compile(&scratch, &source("files.c"), flags);
        let expected = ["early", "copy", "async", "wide", "reopened", "thread", "shared", "never closed", "replacing"];
        let report = assert_bytes_are_straces(&scratch, mpi, 1, &[program.as_ref()], &expected);
        let events = scratch.dump(TRACE);
        let ends = |name: &str| {
            let is_it = |event: &&Value| event["event"] == "io_end" && event["file"].as_str().unwrap().ends_with(name);
            events.iter().filter(is_it).filter(|event| event["bytes"] != 0).cloned().collect::<Value>()
        };
        let offsets = json!([[100, 0], [10, 5000], [50, 300], [7, 350], [50, 357], [3, 5010], [1, 0]]);
        assert_eq!(columns(&ends("/positions"), "bytes offset"), offsets);

        // MPI's own write lies within its call.
        assert_eq!(columns(&ends("/shared"), "bytes"), json!([[60000], [60000]]));
        assert_eq!(entry(&report["mpi_calls"], "name", "MPI_File_write_at")["bytes"], 60000);
        // The read that a handler has jumped out of is over.
        assert!(entry(&report["regions"], "name", "read")["inclusive_ns"].as_u64().unwrap() < 500_000_000);
        assert_eq!(scratch.json("info", TRACE)["complete"], true);
    }
}

#[test]
fn tiny_calls_fold_and_keep_their_count_and_no_io_leaves_them_out() {
    require!("mpicc.openmpi");
    let scratch = Scratch::default();
    let report = report_on(&scratch, "file_habits.c", &["-O2"], &[], &["small"]);
    assert_eq!(columns(&report["files"], "writes written_bytes"), json!([[240_000, 1_920_000], [240_000, 1_920_000]]));
    assert_eq!(entry(&report["regions"], "name", "write")["calls"], 480_000);
    assert_eq!(
        columns(&report["call_paths"], "name path calls")[0],
        json!(["write", ["main", "log_each_value"], 480_000])
    );
    assert!(scratch.json("info", TRACE)["events"].as_u64().unwrap() < 100_000);
    assert_says(entry(&report["findings"], "kind", "slow_io")["message"].as_str().unwrap(), "The accesses are small.");

    let summarised =
        report_on(&Scratch::default(), "file_habits.c", &["-O2"], &[("RANKLINE_KEEP_LAST", "1ms")], &["small"]);
    let figures = |report: &Value| columns(&report["files"], "writes written_bytes opens ranks");
    assert_eq!(figures(&summarised), figures(&report));
    let without = report_on(&Scratch::default(), "file_habits.c", &["-O2"], &[("RANKLINE_NO_IO", "1")], &["small"]);
    assert_eq!((&without["files"], &without["time"]["io_ns"]), (&json!([]), &json!(0)));
}

#[test]
fn the_streams_of_cpp_and_the_units_of_fortran_have_straces_bytes() {
    require!("strace", "mpicxx.openmpi", "mpif90.openmpi");
    for name in ["files.cpp", "files.f90"] {
        let scratch = Scratch::default();
        let program = Mpi::OpenMpi.compile(&scratch, &source(name), &["-O2"]);
        let report = assert_bytes_are_straces(&scratch, Mpi::OpenMpi, 1, &[program.as_ref()], &["text", "block"]);
        let file = entry(&report["call_sites"], "name", "write")["file"].as_str().unwrap().to_owned();
        assert!(file.ends_with(name), "{file}");
    }
}

#[test]
fn the_dumps_of_lammps_have_straces_bytes() {
    let melt = "/usr/share/lammps/examples/melt/in.melt";
    require!("strace", "lmp", melt);
    let scratch = Scratch::default();
    let dumps = "dump 1 all atom 50 atoms\ndump 2 all atom 50 part.%\nrestart 100 restart\nrun 100";
    let input = fs::read_to_string(melt).unwrap();
    let lines: Vec<_> = input.lines().map(|line| if line.starts_with("run") { dumps } else { line }).collect();
    fs::write(scratch.path("input"), lines.join("\n")).unwrap();
    let command = ["lmp", "-in", "../input"].map(OsStr::new);
    let report = assert_bytes_are_straces(&scratch, Mpi::OpenMpi, 2, &command, &["atoms", "part.1", "restart.100"]);
    assert!(report["io"]["written"]["bytes"].as_u64().unwrap() > 500_000);
}

#[test]
fn the_files_of_h5py_have_straces_bytes() {
    let (python, script) = (project_path("target/venv/bin/python"), source("files.py"));
    require!("strace", &python);
    let command = ["env".as_ref(), "MPI4PY_LIBMPI=libmpi.so.40".as_ref(), python.as_os_str(), script.as_os_str()];
    assert_bytes_are_straces(&Scratch::default(), Mpi::OpenMpi, 1, &command, &["text", "block"]);
}

#[test]
fn a_checkpoint_that_blocks_is_slow_io_in_its_function_and_not_computing() {
    require!("mpicc.openmpi");
    let scratch = Scratch::default();
    let report = report_on(&scratch, "file_habits.c", &["-O2"], &[("RANKLINE_SAMPLE", "1")], &["alone"]);
    let first = &report["findings"][0];
    assert_eq!((&first["kind"], &first["ranks"]), (&json!("slow_io"), &json!([0])), "{:#}", report["findings"]);
    assert_says(first["message"].as_str().unwrap(), "called from checkpoint at file_habits.c:12");
    assert_says(first["message"].as_str().unwrap(), "Rank 0 writes for all.");
    assert!(report["time"]["io_ns"].as_u64().unwrap() > 800_000_000, "{:#}", report["time"]);
    assert!(report["time"]["asleep_ns"].as_u64().unwrap() < 400_000_000, "{:#}", report["time"]);
    assert_eq!(columns(&report["blocked"], "function line calls"), json!([["main", 30, 24]]));
    let mut slow: Vec<_> = report["steps"]["slowest"].as_array().unwrap().iter().take(3).collect();
    slow.sort_by_key(|step| step["step"].as_u64());
    assert_eq!((&report["steps"]["count"], columns(&json!(slow), "step")), (&json!(12), json!([[4], [8], [12]])));
    assert_says(slow[0]["reason"].as_str().unwrap(), "more in write (stdio)");
}

#[test]
fn small_accesses_that_take_no_time_get_no_blame() {
    require!("mpicc.openmpi");
    let report = report_on(&Scratch::default(), "file_habits.c", &["-O2"], &[], &["mixed"]);
    let finding = entry(&report["findings"], "kind", "slow_io");
    assert_says(finding["message"].as_str().unwrap(), "The few large ones take most of the time.");
    assert_says(finding["advice"].as_str().unwrap(), "Write less or less often");
}

#[test]
fn samples_in_file_calls_are_no_hot_spots() {
    require!("mpicc.openmpi");
    let report = report_on(&Scratch::default(), "file_habits.c", &["-O2"], &[("RANKLINE_SAMPLE", "1")], &["small"]);
    let functions = report["hot_functions"].as_array().unwrap();
    assert!(
        !functions.iter().any(|function| function["function"].as_str().unwrap().contains("write")),
        "{functions:#?}"
    );
    assert!(report["sampling"]["left_out"].as_u64().unwrap() > 10, "{:#}", report["sampling"]);
}

#[test]
fn a_program_that_lives_in_a_library_has_its_own_function_named() {
    let melt = "/usr/share/lammps/examples/melt/in.melt";
    require!("lmp", melt, "mpirun.openmpi");
    let scratch = Scratch::default();
    scratch.command("mkfifo").arg("slow").succeed();
    let mut reader = scratch.command("sh").args(["-c", "exec < slow; sleep 2; cat > /dev/null"]).spawn().unwrap();
    fs::write(scratch.path("input"), format!("include {melt}\nwrite_restart slow\n")).unwrap();
    Mpi::OpenMpi.record(&scratch, 2, TRACE).args(["lmp", "-in", "input"]).succeed();
    reader.wait().unwrap();
    let report = scratch.json("report", TRACE);
    assert_says(
        entry(&report["findings"], "kind", "slow_io")["message"].as_str().unwrap(),
        "called from WriteRestart::",
    );
}

#[test]
fn results_count_whatever_their_names() {
    require!("/usr/bin/python3");
    let scratch = Scratch::default();
    let names = ["dist-packages/x", "ompi.n2/result", "ompi.out", "out.so", "params.py"];
    ["ompi.n2", "dist-packages"].into_iter().for_each(|folder| fs::create_dir(scratch.path(folder)).unwrap());
    let script =
        format!("import rankline\nrankline.marker('go')\nfor name in {names:?}: open(name, 'w').write('four')");
    let mut record = scratch.rankline(["record", "-o", TRACE, "/usr/bin/python3", "-B", "-c", &script]);
    record.env("PYTHONPATH", project_path("tracer/regions")).succeed();
    let written = reported_bytes(&scratch.json("report", TRACE), scratch.path("").to_str().unwrap());
    assert_eq!(Vec::from_iter(written.keys()), names);
}

#[test]
fn opening_again_and_again_is_told_from_writing() {
    require!("mpicc.openmpi");
    let report = report_on(&Scratch::default(), "file_habits.c", &["-O2"], &[], &["opens"]);
    let finding = entry(&report["findings"], "kind", "slow_io");
    assert_says(finding["message"].as_str().unwrap(), "Files are opened 120,002 times");
    assert_says(finding["advice"].as_str().unwrap(), "Keep files open");
    assert_eq!(columns(&report["files"], "opens ranks")[0], json!([120_000, 2]));
}

#[test]
fn otf2_has_the_accesses_with_their_offsets() {
    require!("mpicc.openmpi", "otf2-print");
    let scratch = Scratch::default();
    let program = Mpi::OpenMpi.compile(&scratch, &source("files.c"), &["-pthread"]);
    Mpi::OpenMpi.record(&scratch, 1, TRACE).arg(program).succeed();
    scratch.rankline(["convert", TRACE, "otf2", "--to", "otf2"]).succeed();
    let printed = scratch.command("otf2-print").arg("otf2/traces.otf2").succeed().stdout;
    let records: Vec<_> = printed.lines().filter(|line| line.contains("/positions\"")).collect();
    let kinds: Vec<_> = records.iter().filter_map(|line| line.split(' ').next()).collect();
    let [begin, end] = ["IO_OPERATION_BEGIN", "IO_OPERATION_COMPLETE"];
    assert_eq!(kinds[..6], ["IO_CREATE_HANDLE", begin, end, "IO_SEEK", begin, end], "{records:#?}");
    assert_says(records[3], "Offset Result: 5000");
    let bytes = |trace| {
        let mut files = columns(&scratch.json("report", trace)["files"], "path read_bytes written_bytes");
        files.as_array_mut().unwrap().retain(|file| file[1] != 0 || file[2] != 0);
        files.as_array_mut().unwrap().sort_by_key(Value::to_string);
        files
    };
    assert_eq!(bytes("otf2/traces.otf2"), bytes(TRACE));
}

#[test]
fn file_calls_alone_leave_no_trace() {
    require!("gcc");
    let scratch = Scratch::default();
    fs::write(scratch.path("tool.c"), "#include <stdio.h>\nint main() { fclose(fopen(\"out\", \"w\")); }").unwrap();
    scratch.command("gcc").args(["tool.c", "-Wl,--no-as-needed", "-lgomp"]).succeed();
    scratch.rankline(["record", "-o", TRACE, "sh", "-c", "echo a > a; cp a b; ./a.out"]).succeed();
    assert!(scratch.path("b").exists() && scratch.path("out").exists() && !scratch.path(TRACE).exists());
}
