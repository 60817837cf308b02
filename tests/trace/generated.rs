//! Generated runs, whose waits are known, on hosts whose clocks are seconds apart.

use rankline_benches::{Shape, generate};
use rankline_test_support::{Run, Scratch};
use serde_json::{Value, json};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn waits_are_within_three_percent_whatever_the_clocks_say() {
    let scratch = Scratch::default();
    let shape = Shape {
        ranks_per_host: 4,
        work_ns: 5_000_000,
        clock_offset_ns: 5_000_000_000,
        clock_drift: 100e-6,
        ..Shape::new(32, 600_000)
    };
    let truth = generate(&scratch.path("run.rankline"), &shape).unwrap();
    let info = scratch.json("info", "run.rankline");
    assert_eq!((&info["events"], &info["hosts"], &info["complete"]), (&json!(truth.events), &json!(8), &json!(true)));
    let messages =
        json!({"matched": truth.messages, "unmatched_sends": 0, "unmatched_receives": 0, "backward": 0, "doubtful": 0});
    assert_eq!(info["messages"], messages);
    assert!((1.0..20_000.0).contains(&number(&info["clock_error_ns"])), "{info:#}");
    let report = scratch.json("report", "run.rankline");
    for (kind, true_wait) in [("late_sender_ns", truth.late_sender_ns), ("all_to_all_ns", truth.all_to_all_ns)] {
        assert!(
            (number(&report["waits"][kind]) / true_wait as f64 - 1.0).abs() < 0.03,
            "{kind}: {} against {true_wait}",
            report["waits"][kind]
        );
    }
    assert_eq!(report["findings"], json!([]));

    let raw = scratch.rankline(["info", "--json", "--raw-times", "run.rankline"]).succeed().json();
    assert!(
        number(&raw["messages"]["backward"]) > 0.0 && number(&raw["duration_ns"]) > number(&info["duration_ns"]) + 1e9
    );
    assert_eq!(scratch.json("info", "run.rankline"), info);
}

#[test]
fn slow_hosts_are_told_from_uneven_work() {
    let scratch = Scratch::default();
    let shape = Shape::new(4800, 1_000_000);
    let first_finding = |name: &str, shape: Shape| {
        generate(&scratch.path(name), &shape).unwrap();
        scratch.json("report", name)["findings"][0].clone()
    };
    let finding = first_finding("hosts", shape.clone().with_slow_hosts(&[3, 40, 77]));
    assert_eq!(
        (&finding["kind"], &finding["hosts"]),
        (&json!("slow_host"), &json!(["node0003", "node0040", "node0077"]))
    );

    // Healthy hosts wait long in every collective, which says nothing against their clocks.
    assert!(number(&scratch.json("info", "hosts")["clock_error_ns"]) < 100_000.0);

    let finding = first_finding("block", Shape { slow_ranks: vec![100..200, 4000..4001], ..shape.clone() });
    assert_eq!((&finding["kind"], finding["ranks"].as_array().unwrap().len()), (&json!("load_imbalance"), 101));

    let finding = first_finding("alone", Shape { ranks_per_host: 1, ..Shape::new(8, 10_000) }.with_slow_hosts(&[5]));
    assert!(
        finding["kind"] == "load_imbalance" && finding["message"].as_str().unwrap().contains("cannot tell"),
        "{finding:#}"
    );
}

#[test]
fn a_finished_trace_of_many_folders_is_indexed_anew_when_a_shard_goes() {
    let scratch = Scratch::default();
    generate(&scratch.path("run.rankline"), &Shape { has_own_files: true, ..Shape::new(18_000, 1) }).unwrap();
    let index = || scratch.rankline(["index", "run.rankline"]).succeed().stdout;
    assert!(index().starts_with("Indexed") && index().starts_with("Already indexed"));
    let last = scratch.rankline(["dump", "run.rankline", "--ranks", "17999"]).succeed().stdout;
    assert_eq!(last.lines().count(), 68);
    std::fs::remove_file(scratch.path("run.rankline/ranks-9216/rank-9999.shard")).unwrap();
    assert_eq!(scratch.json("info", "run.rankline")["missing_ranks"], "9999");
}

#[test]
fn one_collective_and_few_messages_align_many_hosts() {
    let scratch = Scratch::default();
    let shape = Shape { ranks_per_host: 8, ..Shape::new(12_000, 1) }.with_slow_hosts(&[17, 1234]);
    generate(&scratch.path("run.rankline"), &shape).unwrap();
    let info = scratch.json("info", "run.rankline");
    assert!(info["messages"]["backward"] == 0 && info["clock_error_ns"].is_u64(), "{info:#}");
}

#[test]
fn a_report_is_the_same_from_a_fresh_trace_as_from_its_index_and_in_any_files() {
    let (scratch, shape) = (Scratch::default(), Shape::new(200, 400_000).with_slow_hosts(&[2]));
    let report = |name: &str, has_own_files: bool, is_indexed: bool| {
        std::fs::create_dir(scratch.path(name)).unwrap();
        let trace = format!("{name}/run.rankline");
        generate(&scratch.path(&trace), &Shape { has_own_files, ..shape.clone() }).unwrap();
        if is_indexed {
            scratch.rankline(["index", &trace]).succeed();
        }
        let mut report = scratch.json("report", &trace);
        report["trace"].take();
        report
    };
    let fresh = report("fresh", false, false);
    assert_eq!(fresh["findings"][0]["hosts"], json!(["node0002"]));
    assert!(fresh == report("indexed", false, true) && fresh == report("apart", true, false));
}
