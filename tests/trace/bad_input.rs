use std::fs;
use std::os::unix::fs::PermissionsExt;

use rankline_benches::{Shape, generate};
use rankline_test_support::{Run, Scratch, project_path};

const READERS: [&str; 4] = ["info", "dump", "index", "report"];

#[test]
fn what_is_no_trace_is_refused_with_the_reason() {
    let scratch = Scratch::default();
    fs::create_dir(scratch.path("empty")).unwrap();
    fs::write(scratch.path("notes.txt"), "not a trace\n").unwrap();
    // The first twelve bytes of a header mean the same in every version.
    let mut newer = b"\x89RLN\x03\x01\x01\x0c".to_vec();
    newer.extend(crc32fast::hash(&newer).to_le_bytes());
    fs::write(scratch.path("newer.rankline"), newer).unwrap();
    for (path, reason) in [
        ("missing.rankline", "does not exist"),
        ("empty", "is not a Rankline trace"),
        ("notes.txt", "is not a Rankline trace"),
        ("/dev/null", "is not a Rankline trace"),
        ("newer.rankline", "has trace format 3, which is newer"),
    ] {
        for command in READERS {
            let message = scratch.rankline([command, path]).fail();
            assert!(message.contains(&format!("{path} {reason}")), "{command}: {message}");
        }
    }
    assert_eq!(fs::read_dir(scratch.path("empty")).unwrap().count(), 0);
}

#[test]
fn ranges_ranks_and_regions_that_the_trace_lacks_are_refused() {
    let (scratch, sample) = (Scratch::default(), project_path("sample-traces/format-1.rankline"));
    for (arguments, reason) in [
        (&["dump", "--start", "1h"][..], "past the end of the trace"),
        (&["dump", "--start", "2ms", "--end", "1ms"], "must be later"),
        (&["dump", "--start", "5"], "write a number and a unit"),
        (&["dump", "--ranks", "70-80"], "holds ranks 0-1"),
        (&["report", "--region", "nothing"], "has no call of `nothing`"),
        (&["report", "--html", "no/such/folder.html"], "cannot write no/such/folder.html"),
    ] {
        let message = scratch.rankline(arguments).arg(&sample).fail();
        assert!(message.contains(reason), "{arguments:?}: {message}");
    }
}

#[test]
fn damage_gives_a_warning_and_status_zero() {
    let scratch = Scratch::default();
    generate(&scratch.path("run.rankline"), &Shape { has_own_files: true, ..Shape::new(4, 200_000) }).unwrap();
    let shard = scratch.path("run.rankline/rank-1.shard");
    let mut bytes = fs::read(&shard).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(&shard, bytes).unwrap();
    fs::remove_file(scratch.path("run.rankline/rank-3.shard")).unwrap();
    for command in READERS {
        let warnings = scratch.rankline([command, "run.rankline"]).succeed().stderr;
        assert!(warnings.contains("lacks rank 3 of 4") && warnings.contains("rank-1.shard"), "{command}: {warnings}");
    }
    let info = scratch.json("info", "run.rankline");
    assert!(
        info["complete"] == false && info["damaged_chunks"] == 1 && info["lost_events"].as_u64() > Some(0),
        "{info:#}"
    );
    let gaps =
        scratch.dump("run.rankline").into_iter().filter(|event| event["event"].as_str().unwrap().starts_with("gap_"));
    assert_eq!(gaps.map(|event| event["rank"].as_u64().unwrap()).collect::<Vec<_>>(), [1, 1]);
}

#[test]
fn a_read_only_trace_is_indexed_in_the_cache() {
    let scratch = Scratch::default();
    let trace = scratch.path("run.rankline");
    generate(&trace, &Shape { has_own_files: true, ..Shape::new(2, 1000) }).unwrap();
    fs::set_permissions(&trace, fs::Permissions::from_mode(0o555)).unwrap();
    assert!(scratch.rankline(["index", "run.rankline"]).succeed().stdout.contains("/cache/indexes/"));
    assert!(scratch.rankline(["index", "run.rankline"]).succeed().stdout.starts_with("Already indexed"));
    scratch.json("report", "run.rankline");
    assert_eq!(fs::read_dir(&trace).unwrap().count(), 2);
    fs::set_permissions(&trace, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn no_result_replaces_the_trace_that_it_is_made_from() {
    let scratch = Scratch::default();
    let sample = project_path("sample-traces/halo.rankline");
    fs::create_dir(scratch.path("folder.rankline")).unwrap();
    for copy in ["packed.svg", "folder.rankline/rank-0.shard"] {
        fs::copy(&sample, scratch.path(copy)).unwrap();
    }
    for line in [
        "report packed.svg --html ./packed.svg",
        "render packed.svg -o packed.svg",
        "compare folder.rankline packed.svg --html packed.svg",
        "report folder.rankline --html folder.rankline/rank-0.shard",
    ] {
        assert!(scratch.rankline(line.split(' ')).arg("--force").fail().contains("is the trace"), "{line}");
    }
    for _ in 0..2 {
        scratch.rankline(["report", "folder.rankline", "--html", "folder.rankline/report.html", "--force"]).succeed();
    }
}

#[test]
fn a_shard_that_is_emptied_after_indexing_is_noticed_among_many() {
    let scratch = Scratch::default();
    generate(&scratch.path("run.rankline"), &Shape { has_own_files: true, ..Shape::new(17_500, 17_500 * 20) }).unwrap();
    assert_eq!(scratch.json("info", "run.rankline")["complete"], true);
    let shard = rankline_trace_format::rank_shard_path(rankline_trace_format::Rank(17_000));
    fs::write(scratch.path("run.rankline").join(shard), "").unwrap();
    assert_eq!(scratch.json("info", "run.rankline")["complete"], false);
}

#[test]
fn a_shard_that_shrinks_under_a_reader_gives_a_message() {
    use std::io::Read;
    use std::process::Stdio;
    let scratch = Scratch::default();
    generate(&scratch.path("run.rankline"), &Shape { has_own_files: true, ..Shape::new(1, 3_000_000) }).unwrap();
    let mut dump =
        scratch.rankline(["dump", "run.rankline"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The full pipe holds the reader up near the start.
    dump.stdout.as_mut().unwrap().read_exact(&mut [0; 10_000]).unwrap();
    fs::write(scratch.path("run.rankline/rank-0.shard"), "").unwrap();
    let outcome = dump.wait_with_output().unwrap();
    let message = String::from_utf8_lossy(&outcome.stderr);
    assert!(
        outcome.status.code() == Some(1) && message.contains("rank-0.shard was cut short"),
        "{:?} {message}",
        outcome.status
    );
}

#[test]
fn a_reader_under_any_limit_answers_or_says_why_not() {
    let scratch = Scratch::default();
    generate(&scratch.path("run.rankline"), &Shape::new(8, 500_000)).unwrap();
    let limited = |limit: &str, arguments: &str| {
        let _ = fs::remove_file(scratch.path("run.rankline/index"));
        let script = format!("ulimit {limit}; exec \"$0\" {arguments}");
        scratch.command("sh").args(["-c", &script]).arg(rankline_test_support::rankline_path()).outcome()
    };
    let memory = (1..=40).map(|step| limited(&format!("-v {}", step * 8000), "report run.rankline"));
    // Under the lowest limits the loader cannot start the command.
    let memory: Vec<_> =
        memory.skip_while(|outcome| !outcome.stderr.starts_with("rankline") && outcome.status != 0).collect();
    assert!(memory.iter().any(|outcome| outcome.stderr.contains("ulimit -v")), "{memory:?}");
    let sizes =
        ["report run.rankline --html out.html", "convert run.rankline out --to csv", "render run.rankline -o out.svg"];
    for outcome in memory.into_iter().chain(sizes.map(|arguments| limited("-f 1", arguments))) {
        assert!(
            outcome.status == 0 || outcome.status == 1 && outcome.stderr.contains("rankline: error"),
            "{outcome:?}"
        );
    }
}
