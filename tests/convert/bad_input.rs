//! Damaged archives, wrong libraries, outputs that are taken, and conversions that do not finish.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rankline_test_support::{Run, Scratch, rankline_path, require};
use rankline_trace_format::{Event, Rank, rank_shard_path};

use crate::foreign::{Foreign, enter, leave};
use crate::synthetic::{Process, ring};
use crate::*;

/// Two locations, of several chunks each.
fn long_archive(scratch: &Scratch) {
    let events = || (0..30_000).flat_map(|call| [enter(10 * call, 1), leave(10 * call + 5, 1)]).collect();
    Foreign::default()
        .clock(1_000_000_000, 0)
        .region(1, "work")
        .thread(0, 0, events())
        .thread(1, 1, events())
        .write(scratch);
}

/// Runs `check` while the file has other contents, or none.
fn with_contents(path: &Path, change: impl FnOnce(&[u8]) -> Option<Vec<u8>>, check: impl FnOnce()) {
    let original = fs::read(path).unwrap();
    match change(&original) {
        Some(contents) => fs::write(path, contents).unwrap(),
        None => fs::remove_file(path).unwrap(),
    }
    check();
    fs::write(path, original).unwrap();
}

#[test]
fn bytes_after_the_end_of_any_file_are_ignored_as_the_reference_reader_does() {
    require!("otf2-print");
    let scratch = Scratch::default();
    long_archive(&scratch);
    for file in
        ["traces.otf2", "traces.def", "traces/1.def", "traces/1.evt"].map(|name| scratch.path("archive").join(name))
    {
        for tail in [&b"\n"[..], b"\r\n\r\n", &[0; 512]].into_iter().filter(|_| file.exists()) {
            with_contents(
                &file,
                |bytes| Some([bytes, tail].concat()),
                || {
                    scratch.command("otf2-print").args(["--silent", "archive/traces.otf2"]).succeed();
                    let info = scratch.json("info", "archive");
                    assert_eq!(
                        (info["events"].as_u64(), info["complete"].as_bool()),
                        (Some(120_000), Some(true)),
                        "{file:?}"
                    );
                },
            );
        }
    }
}

#[test]
fn a_truncated_event_file_gives_what_it_holds_and_a_warning() {
    require!("otf2-print");
    let scratch = Scratch::default();
    long_archive(&scratch);
    let file = scratch.path("archive/traces/1.evt");
    let (chunk, len) = (256 << 10, fs::metadata(&file).unwrap().len() as usize);
    // A record with its timestamp takes 12 bytes.
    for (kept, events) in
        [(0, 0), (7, 0), (18 + 12 * 10 + 11, 10), (chunk, 21_843), (chunk + 5, 21_843), (len - 2, 60_000)]
    {
        with_contents(
            &file,
            |bytes| Some(bytes[..kept].into()),
            || {
                let outcome = scratch.rankline(["info", "--json", "archive"]).succeed();
                assert_says(&outcome.stderr, "cut short, and were read up to the cut: archive/traces/1.evt");
                assert_eq!(
                    (outcome.json()["events"].as_u64(), outcome.json()["complete"].as_bool()),
                    (Some(60_000 + events), Some(false))
                );
            },
        );
    }
    with_contents(
        &file,
        |_| None,
        || {
            assert_says(&convert(&scratch, "archive", "out --to otf2"), "missing or unreadable: archive/traces/1.evt");
        },
    );
}

#[test]
fn without_its_definitions_or_anchor_an_archive_is_refused_by_name() {
    require!("otf2-print");
    let scratch = Scratch::default();
    long_archive(&scratch);
    for name in ["archive/traces.def", "archive/traces.otf2"] {
        let len = fs::metadata(scratch.path(name)).unwrap().len() as usize;
        for kept in [None, Some(0), Some(10), Some(50), Some(len - 4)] {
            with_contents(
                &scratch.path(name),
                |bytes| Some(bytes[..kept?].into()),
                || {
                    assert_says(&refusal(&scratch, "archive", "out.rankline --to rankline"), name);
                },
            );
        }
    }
    fs::remove_dir_all(scratch.path("archive/traces")).unwrap();
    assert_says(&refusal(&scratch, "archive", "out.rankline --to rankline"), "archive/traces holds no events");
    assert_eq!(names_in(scratch.root()), ["archive"]);
}

#[test]
fn a_location_whose_mapping_tables_are_lost_is_left_out() {
    require!("otf2-print", shared_archives());
    let scratch = Scratch::default();
    scratch
        .command("cp")
        .args(["-r", "--no-preserve=mode"])
        .arg(shared_archives().join("pipit-pingpong"))
        .arg("archive")
        .succeed();
    for kept in [None, Some(30)] {
        with_contents(
            &scratch.path("archive/traces/1.def"),
            |bytes| Some(bytes[..kept?].into()),
            || {
                let outcome = scratch.rankline(["info", "--json", "archive"]).succeed();
                assert_says(&outcome.stderr, "names and times would be wrong: archive/traces/1.def");
                assert_eq!(
                    (outcome.json()["events"].as_u64(), outcome.json()["complete"].as_bool()),
                    (Some(58), Some(false))
                );
            },
        );
    }
}

#[test]
fn damage_anywhere_gives_a_result_or_a_message() {
    require!("otf2-print", shared_archives());
    let scratch = Scratch::default();
    scratch
        .command("cp")
        .args(["-r", "--no-preserve=mode"])
        .arg(shared_archives().join("casita-cuda-simple"))
        .arg("archive")
        .succeed();
    let mut random = fastrand::Rng::with_seed(9);
    for round in 0..120 {
        let name = ["traces.otf2", "traces.def", "traces/0.def", "traces/0.evt"][round % 4];
        let damage = |bytes: &[u8]| {
            let mut bytes = bytes.to_vec();
            let start = random.usize(..bytes.len());
            bytes[start..].iter_mut().take(random.usize(1..24)).for_each(|byte| *byte = random.u8(..));
            Some(bytes)
        };
        with_contents(&scratch.path("archive").join(name), damage, || {
            let outcome = scratch.rankline(["convert", "archive", "out", "--to", "otf2", "--force"]).outcome();
            assert!(
                outcome.status == 0 || (outcome.status == 1 && outcome.stderr.contains("archive")),
                "round {round}: {outcome:?}"
            );
        });
    }
}

#[test]
fn a_missing_or_old_library_is_refused_with_the_reason() {
    require!("otf2-print", "cc");
    let scratch = Scratch::default();
    ring(&scratch, "run.rankline", 2, 1);
    // What tells 2.x apart is a function that it lacks.
    fs::write(scratch.path("old.c"), "void *OTF2_Reader_Open(const char *path) { return 0; }").unwrap();
    scratch.command("cc").args(["-shared", "-fPIC", "-o", "libotf2.so.7", "old.c"]).succeed();
    let with = |library: &str, format: &str| {
        let mut command = scratch.rankline(["convert", "run.rankline", "out", "--to", format]);
        command.env("RANKLINE_OTF2_LIBRARY", scratch.path(library));
        command
    };
    assert_says(
        &with("libotf2.so.7", "otf2").fail(),
        "is OTF2 2.x or older, whose definition records have other parameters",
    );
    assert_says(&with("absent.so", "otf2").fail(), "Install it");
    assert!(!scratch.path("out").exists());
    with("absent.so", "csv").succeed();
}

#[test]
fn nothing_is_replaced_without_force_and_then_only_an_earlier_output() {
    require!("otf2-print");
    let scratch = Scratch::default();
    ring(&scratch, "run.rankline", 3, 1);
    for format in ["otf2", "perfetto", "csv", "rankline"] {
        convert(&scratch, "run.rankline", &format!("{format} --to {format}"));
        assert_says(
            &refusal(&scratch, "run.rankline", &format!("{format} --to {format}")),
            "already exists; give another name, or --force",
        );
        assert_says(&refusal(&scratch, "run.rankline", &format!("run.rankline --to {format} --force")), "is the input");
        assert_says(
            &refusal(&scratch, "run.rankline", &format!("no/such --to {format}")),
            "folder that does not exist",
        );
    }
    fs::write(scratch.path("otf2/notes.txt"), "mine").unwrap();
    convert(&scratch, "run.rankline", "otf2 --to otf2 --force --ranks 0");
    assert_eq!(names_in(&scratch.path("otf2")), ["notes.txt", "traces", "traces.def", "traces.otf2"]);
    assert_eq!(names_in(&scratch.path("otf2/traces")), ["0.def", "0.evt"]);
    assert_says(&refusal(&scratch, "otf2", "otf2 --to otf2 --force"), "is the input");
    assert_says(&refusal(&scratch, "run.rankline", "otf2 --to perfetto --force"), "is not a plain file");
    assert_says(&refusal(&scratch, "absent", "new --to csv"), "absent does not exist");
    fs::create_dir(scratch.path("empty")).unwrap();
    convert(&scratch, "run.rankline", "empty --to csv");
    let tables = "calls collectives copies counters io messages samples sites steps transfers waits".split(' ');
    assert_eq!(names_in(&scratch.path("empty")), Vec::from_iter(tables.map(|table| format!("{table}.csv"))));
}

#[test]
fn force_spares_the_users_files_and_the_parts_of_the_input() {
    require!("otf2-print");
    let scratch = Scratch::default();
    ring(&scratch, "run.rankline", 2, 1);
    convert(&scratch, "run.rankline", "earlier --to otf2");
    for folder in ["project", "earlier"] {
        let notes = scratch.path(folder).join("traces/notes.txt");
        fs::create_dir_all(notes.parent().unwrap()).unwrap();
        fs::write(&notes, "mine").unwrap();
        assert_says(&refusal(&scratch, "run.rankline", &format!("{folder} --to otf2 --force")), "no earlier output");
        assert!(notes.exists());
    }
    let shard = Path::new("run.rankline").join(rank_shard_path(Rank(1)));
    let parts = [
        ("run.rankline", shard.to_str().unwrap()),
        ("earlier", "earlier/traces.def"),
        ("earlier", "earlier/traces/0.evt"),
    ];
    for (input, part) in parts {
        assert_says(&refusal(&scratch, input, &format!("{part} --to perfetto --force")), "is a part of the input");
    }
}

#[test]
fn mapping_tables_are_missed_however_many_are_lost() {
    require!("otf2-print", shared_archives());
    let scratch = Scratch::default();
    let original = shared_archives().join("sst-ember");
    scratch.command("cp").args(["-r", "--no-preserve=mode"]).arg(original).arg("archive").succeed();
    let lose = |location: u32| fs::remove_file(scratch.path(format!("archive/traces/{location}.def"))).unwrap();
    (1..4).for_each(lose);
    assert_eq!(scratch.json("info", "archive")["complete"], false);
    lose(0);
    assert_says(&scratch.rankline(["info", "archive"]).fail(), "names and times would be wrong");
}

#[test]
fn what_an_archive_or_a_format_lacks_is_told() {
    require!("otf2-print");
    let scratch = Scratch::default();
    let mut process = Process::new(&scratch, "run.rankline", 0, 1);
    let region = process.region("MPI_Test");
    process
        .enter(0, "main")
        .at(5, [Event::UnrecordedCalls { region, calls: 41, reason: Default::default() }])
        .leave(9, "main")
        .kill();
    for format in ["otf2", "csv", "perfetto"] {
        assert_says(
            &convert(&scratch, "run.rankline", &format!("{format} --to {format}")),
            "41 calls that the trace only counts",
        );
    }
    assert_says(&scratch.rankline(["info", "otf2"]).succeed().stderr, "may lack records of: MPI communication");
}

#[test]
fn a_failed_write_leaves_nothing_and_keeps_the_earlier_output() {
    require!("otf2-print");
    let scratch = Scratch::default();
    ring(&scratch, "run.rankline", 2, 40_000);
    convert(&scratch, "run.rankline", "earlier --to otf2");
    let before = fs::read(scratch.path("earlier/traces.otf2")).unwrap();
    for arguments in [
        "run.rankline out --to otf2",
        "run.rankline earlier --to otf2 --force",
        "run.rankline out --to otf2 --end 1ms",
        "run.rankline out --to csv",
        "run.rankline out --to perfetto",
        "run.rankline out --to rankline",
        "run.rankline out --to rankline --start 1us",
        "earlier out --to rankline",
    ] {
        let script = format!("ulimit -f 16 && exec \"$0\" convert {arguments}");
        let message = scratch.command("sh").args(["-c", &script]).arg(rankline_path()).fail();
        assert_says(&message, &format!("cannot write {}", arguments.split(' ').nth(1).unwrap()));
        assert_eq!(names_in(scratch.root()), ["earlier", "run.rankline"], "{arguments}");
    }
    assert_eq!(fs::read(scratch.path("earlier/traces.otf2")).unwrap(), before);
}

#[test]
fn an_interrupted_conversion_leaves_nothing_that_looks_finished() {
    let scratch = Scratch::default();
    ring(&scratch, "run.rankline", 2, 300_000);
    let is_writing = |name: &String| scratch.path(name).join("new/calls.csv").exists();
    for (signal, hidden_folders) in [("-TERM", 0), ("-KILL", 1)] {
        let mut child = scratch
            .unlimited_command(rankline_path())
            .args(["convert", "run.rankline", "out", "--to", "csv"])
            .spawn()
            .unwrap();
        let deadline = Instant::now() + Duration::from_secs(120);
        while !names_in(scratch.root()).iter().any(is_writing) {
            assert!(Instant::now() < deadline && child.try_wait().unwrap().is_none(), "it never began to write");
            std::thread::sleep(Duration::from_millis(1));
        }
        scratch.command("sh").args(["-c", &format!("kill {signal} {}", child.id())]).succeed();
        assert_eq!(child.wait().unwrap().code(), None);
        let names = names_in(scratch.root());
        assert_eq!(names[hidden_folders..], ["run.rankline"]);
        assert!(names[..hidden_folders].iter().all(|name| name.starts_with(".rankline-partial-")));
    }
}
