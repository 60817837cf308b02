use std::fs;

use rankline_benches::{Shape, generate};
use rankline_test_support::{Mpi, Run, Scratch, own_host, project_path, rankline_path, require};
use rankline_trace_format::*;
use serde_json::{Value, json};

fn region<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["regions"].as_array().unwrap().iter().find(|region| region["name"] == name).unwrap()
}

#[test]
fn the_report_fits_a_screen_and_its_json_has_every_promised_key() {
    let (scratch, sample) = (Scratch::default(), project_path("sample-traces/halo.rankline"));
    let text = scratch.rankline(["report"]).arg(&sample).succeed().stdout;
    assert!(text.lines().count() <= 60 && text.contains("1. load_imbalance") && text.contains("MPI_Waitall"), "{text}");
    let report = scratch.json("report", &sample);
    let has_keys = |pointer: &str, keys: &str| {
        keys.split(' ')
            .for_each(|key| assert!(report.pointer(&format!("{pointer}/{key}")).is_some(), "{pointer}/{key}"))
    };
    has_keys("", "hot_spots");
    has_keys("/regions/0", "name calls inclusive_ns exclusive_ns");
    has_keys("/efficiency", "parallel load_balance communication serialisation transfer");
    ["/efficiency/mpi", "/efficiency/openmp"]
        .into_iter()
        .for_each(|level| has_keys(level, "parallel load_balance communication"));
    has_keys(
        "/waits",
        "late_sender_ns late_receiver_ns barrier_ns all_to_all_ns late_broadcast_ns early_reduce_ns openmp_barrier_ns lock_ns",
    );
    has_keys("/call_sites/0", "name file line calls inclusive_ns");
    has_keys("/findings/0", "kind message cost_ns ranks hosts from_ns to_ns");
    assert_eq!(scratch.json("report", &sample), report, "the kept report is the same");
}

#[test]
fn a_region_or_a_range_chooses_the_window() {
    let scratch = Scratch::default();
    generate(&scratch.path("run.rankline"), &Shape { steps: 10, ..Shape::new(4, 1) }).unwrap();
    let report =
        |arguments: &[&str]| scratch.rankline(["report", "--json", "run.rankline"]).args(arguments).succeed().json();
    let events = scratch.dump("run.rankline");
    let times =
        || events.iter().filter(|event| event["region"] == "halo exchange").map(|event| event["time_ns"].as_u64());
    let of_region = report(&["--region", "halo exchange"]);
    assert_eq!(of_region["window"], json!({"from_ns": times().min(), "to_ns": times().max()}));
    assert_eq!(region(&of_region, "MPI_Waitall")["calls"], 40);
    let of_range = report(&["--start", "5ms", "--end", "6ms"]);
    assert_eq!(
        (&region(&of_range, "MPI_Init")["exclusive_ns"], &of_range["efficiency"]["parallel"]),
        (&json!(4_000_000), &json!(0.0))
    );
}

#[test]
fn names_from_a_trace_stay_text() {
    const NAME: &str = "<script>alert(1)</script>\u{1b}[31m\n\"x";
    let scratch = Scratch::default();
    let (mut shard, mut stream) =
        (ShardWriter::new(Vec::new(), RunId(1), ProcessId(1)), StreamEncoder::new(ThreadId(0)));
    shard
        .define(ProcessDefinition {
            host: NAME.into(),
            command: vec![NAME.into()],
            ticks_per_second: 1000,
            ..Default::default()
        })
        .unwrap();
    shard.define(RegionDefinition { name: NAME.into(), paradigm: Paradigm::Mpi, ..Default::default() }).unwrap();
    shard.define(NoticeDefinition { text: NAME.into() }).unwrap();
    shard.record(&mut stream, Ticks(1), &Event::Enter { region: RegionId(0), site: None }).unwrap();
    shard.record(&mut stream, Ticks(9), &Event::Join {}).unwrap();
    shard.write_events(&mut stream).unwrap();
    fs::write(scratch.path("odd"), shard.into_output()).unwrap();
    for arguments in [&["info", "odd"][..], &["dump", "odd"], &["report", "odd"], &["compare", "odd", "odd"]] {
        let outcome = scratch.rankline(arguments).succeed();
        let printed = outcome.stdout + &outcome.stderr;
        assert!(printed.contains("<script>") && !printed.contains('\u{1b}') && !printed.contains("\n\"x"), "{printed}");
    }
    scratch.rankline(["report", "odd", "--html", "page.html"]).succeed();
    let page = fs::read_to_string(scratch.path("page.html")).unwrap();
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    assert!(scratch.rankline(["report", "odd", "--html", "page.html"]).fail().contains("add --force"));
    assert_eq!(region(&scratch.json("report", "odd"), NAME)["inclusive_ns"], 8_000_000);
}

#[test]
fn compare_finds_a_regression_and_the_host_that_is_slow_again() {
    let scratch = Scratch::default();
    let shape = Shape { ranks_per_host: 2, ..Shape::new(8, 20_000) };
    for (name, slow_hosts) in [("good", &[][..]), ("bad", &[1]), ("worse", &[1, 2])] {
        generate(&scratch.path(name), &shape.clone().with_slow_hosts(slow_hosts)).unwrap();
    }
    let comparison = scratch.rankline(["compare", "--json", "good", "bad", "worse"]).succeed().json();
    assert!((0.33..0.37).contains(&comparison["runs"][1]["speed_up"].as_f64().unwrap()), "{comparison:#}");
    assert_eq!(
        (&comparison["slow_hosts"], &comparison["spread"][0]["runs"]),
        (&json!([{"host": "node0001", "runs": 2}]), &json!(3))
    );
    let status = |threshold| scratch.rankline(["compare", "good", "bad", "--threshold", threshold]).outcome().status;
    assert_eq!([status("10%"), status("300"), status("much")], [3, 0, 2]);
    scratch.rankline(["compare", "good", "bad", "--html", "page.html"]).succeed();
    assert_eq!(fs::read_to_string(scratch.path("page.html")).unwrap().matches("<svg").count(), 4);
}

#[test]
fn source_lines_stay_with_the_trace_and_a_changed_program_is_not_trusted() {
    require!("mpicc.openmpi");
    let (scratch, mpi, source) =
        (Scratch::default(), Mpi::OpenMpi, project_path("sample-traces/programs/load_imbalance.c"));
    let program = mpi.compile(&scratch, &source, &[]);
    ["read.rankline", "unread.rankline"]
        .into_iter()
        .for_each(|trace| _ = mpi.record(&scratch, 2, trace).arg(&program).succeed());
    let barrier = |trace| {
        let sites = scratch.json("report", trace)["call_sites"].as_array().unwrap().clone();
        sites.into_iter().find(|site| site["name"] == "MPI_Barrier").unwrap()
    };
    let site = barrier("read.rankline");
    assert_eq!(
        (&site["file"], &site["line"], &site["function"], &site["calls"]),
        (&json!(source), &json!(13), &json!("main"), &json!(20))
    );

    mpi.compile(&scratch, &source, &["-O0"]);
    scratch.rankline(["index", "--force", "read.rankline"]).succeed();
    scratch.rankline(["convert", "read.rankline", "packed.rankline", "--to", "rankline"]).succeed();
    assert_eq!([barrier("read.rankline"), barrier("packed.rankline")], [site.clone(), site]);
    let unread = barrier("unread.rankline");
    assert!(unread["line"] == 0 && unread["place"].as_str().unwrap().starts_with("load_imbalance+0x"), "{unread:#}");
}

#[test]
fn a_full_disk_does_not_change_the_report() {
    require!("unshare");
    let scratch = Scratch::default();
    generate(&scratch.path("run.rankline"), &Shape::new(4, 20_000)).unwrap();
    let script = r#"set -e; mkdir small; mount -t tmpfs -o size=1m tmpfs small; cp -r run.rankline small; cd small
        "$0" index run.rankline > /dev/null; if cat /dev/zero > filler; then exit 1; fi; "$0" report --json run.rankline"#;
    let mut command = scratch.command(own_host()[0]);
    command.args(&own_host()[1..]).args(["--mount", "sh", "-c", script]).arg(rankline_path());
    assert_eq!(command.succeed().json(), scratch.json("report", "run.rankline"));
}
