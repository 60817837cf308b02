//! Phases, chosen ranks and time steps, on traces whose every time is known.

use rankline_test_support::{Run, Scratch};
use rankline_trace_format::{CollectiveOp, CommId};
use serde_json::{Value, json};

use crate::synthetic::{Process, collective, parallel};
use crate::{TRACE, assert_says, columns, entry};

const MS: u64 = 1_000_000;

/// It ends as the last rank comes.
fn allreduce(process: &mut Process, time: u64, last: u64) {
    let [begin, end] = collective(CollectiveOp::Allreduce, CommId::WORLD, None, 8, None);
    process.enter(time, "MPI_Allreduce").at(time, [begin]).at(last, [end]).leave(last, "MPI_Allreduce");
}

/// Ten steps. `even` takes both ranks 40 ms; `skew` takes them 80 and 20, and `mirror` the reverse. The wait for `loose`,
/// which takes 10 and 30, comes after it.
fn record(scratch: &Scratch) {
    for rank in 0..2 {
        let (mut process, mut now) = (Process::new(scratch, TRACE, rank, 2), 0);
        for _ in 0..10 {
            process.enter(now, "step");
            for (name, work) in [("even", [40, 40]), ("skew", [80, 20]), ("mirror", [20, 80]), ("loose", [10, 30])] {
                let (own, last) = (now + work[rank as usize] * MS, now + work[0].max(work[1]) * MS);
                process.enter(now, name);
                if name == "loose" {
                    allreduce(process.leave(own, name), own, last);
                } else {
                    allreduce(&mut process, own, last);
                    process.leave(last, name);
                }
                now = last;
            }
            process.leave(now, "step");
        }
        process.exit();
    }
}

fn report(scratch: &Scratch, options: &[&str]) -> Value {
    scratch.rankline(["report", TRACE, "--json"]).args(options).succeed().json()
}

#[test]
fn each_phase_is_judged_visit_by_visit() {
    let scratch = Scratch::default();
    record(&scratch);
    let whole = report(&scratch, &[]);
    for (name, time, balance) in
        [("even", 400, 1.0), ("skew", 800, 0.625), ("mirror", 800, 0.625), ("loose", 300, 2.0 / 3.0)]
    {
        let phase = entry(&whole["phases"], "name", name);
        assert_eq!((&phase["visits"], &phase["time_ns"]), (&json!(10), &json!(time * MS)), "{name}");
        assert_eq!(phase["efficiency"], json!({"parallel": balance, "load_balance": balance, "communication": 1.0}));
        assert_eq!(report(&scratch, &["--phase", name])["efficiency"]["parallel"], balance, "{name}");
    }
    assert_eq!(columns(&json!([whole["steps"]]), "count median_ns slowest"), json!([[10, 230 * MS, []]]));
    assert_says(&scratch.rankline(["report", TRACE]).succeed().stdout, "skew 10 800.0 ms 62.5% 62.5% 100.0%");
}

#[test]
fn a_chosen_phase_has_its_own_account_waits_and_findings() {
    let scratch = Scratch::default();
    record(&scratch);
    let skew = report(&scratch, &["--phase", "skew"]);
    let time = columns(&json!([skew["time"]]), "computing_ns mpi_waiting_ns unknown_ns");
    assert_eq!(time, json!([[1000 * MS, 600 * MS, 0]]));
    assert_eq!(columns(&skew["mpi_calls"], "calls time_ns"), json!([[20, 600 * MS]]));
    assert_eq!(columns(&skew["blame"], "rank region time_ns"), json!([[0, "skew", 600 * MS]]));
    // A replay shares out work in single precision.
    let micros = |finding: &Value| (finding["cost_ns"].as_f64().unwrap() / 1e3).round() as u64;
    let brief = |finding: &Value| json!([finding["kind"], finding["ranks"], micros(finding)]);
    let findings = |report: &Value| Value::from_iter(report["findings"].as_array().unwrap().iter().map(brief));
    assert_eq!(findings(&skew), json!([["load_imbalance", [0], 300_000]]));
    assert_eq!(findings(&report(&scratch, &["--phase", "loose"])), json!([["load_imbalance", [1], 100_000]]));
    assert_eq!(findings(&report(&scratch, &["--phase", "even"])), json!([]));
    assert_says(&scratch.rankline(["report", TRACE, "--phase", "odd"]).outcome().stderr, "has no call of `odd`");
}

#[test]
fn ranks_that_take_turns_within_a_phase_get_its_finding() {
    let scratch = Scratch::default();
    for rank in 0..2 {
        let mut process = Process::new(&scratch, TRACE, rank, 2);
        for (step, start) in (0..10).map(|step| (step, u64::from(step) * 100 * MS)) {
            allreduce(process.enter(start, "even").leave(start + 40 * MS, "even"), start + 40 * MS, start + 40 * MS);
            let work = if step % 2 == rank { 60 } else { 20 };
            allreduce(process.enter(start + 40 * MS, "turns"), start + (40 + work) * MS, start + 100 * MS);
            process.leave(start + 100 * MS, "turns");
        }
        process.exit();
    }
    let findings = &report(&scratch, &["--phase", "turns"])["findings"];
    assert_eq!(columns(findings, "kind"), json!([["serialisation"]]));
    assert!(findings[0]["cost_ns"].as_u64().unwrap().abs_diff(200 * MS) < 1000, "{findings:#}");
}

#[test]
fn chosen_ranks_are_judged_alone_and_the_others_still_get_the_blame() {
    let scratch = Scratch::default();
    record(&scratch);
    let one = report(&scratch, &["--ranks", "1"]);
    assert_eq!(columns(&one["per_rank"], "rank useful_ns all_to_all_ns"), json!([[1, 1700 * MS, 600 * MS]]));
    assert_eq!((&one["efficiency"]["load_balance"], &one["waits"]["all_to_all_ns"]), (&json!(1.0), &json!(600 * MS)));
    assert_eq!(columns(&one["mpi_calls"], "least_ns most_ns"), json!([[600 * MS, 600 * MS]]));
    assert_eq!(columns(&one["blame"], "rank region"), json!([[0, "skew"]]));
    assert_eq!(entry(&one["regions"], "name", "skew")["calls"], 10);
    assert_eq!(report(&scratch, &["--ranks", "0-1"])["efficiency"], report(&scratch, &[])["efficiency"]);
    assert_says(&scratch.rankline(["report", TRACE, "--ranks", "7"]).outcome().stderr, "names no rank of the trace");
}

#[test]
fn workers_share_their_masters_visits_and_unequal_visits_give_no_factor() {
    let scratch = Scratch::default();
    for rank in 0..2 {
        let mut process = Process::new(&scratch, TRACE, rank, 2);
        process.enter(0, "team");
        parallel(&mut process, 0, 1, &[0, 1], |_, _| {});
        process.leave(100, "team").enter(100, "serial").leave(300, "serial");
        for visit in 0..=u64::from(rank) {
            process.enter(300 + 50 * visit, "task").leave(350 + 50 * visit, "task");
        }
        process.allreduce(400, 8).exit();
    }
    let phases = &report(&scratch, &[])["phases"];
    let parallel = |name| entry(phases, "name", name)["efficiency"]["parallel"].clone();
    assert_eq!([parallel("team"), parallel("serial"), parallel("task")], [json!(0.985), json!(0.5), json!(null)]);
    let serial = report(&scratch, &["--phase", "serial"]);
    assert_eq!(columns(&json!([serial["time"]]), "computing_ns openmp_idle_ns"), json!([[400, 400]]));
    assert_says(report(&scratch, &["--phase", "task"])["efficiency"]["reason"].as_str().unwrap(), "unequally often");
}

/// Each is the work before a call, in milliseconds, and its name.
fn steps_of(calls: impl IntoIterator<Item = (u64, &'static str)>) -> Value {
    let scratch = Scratch::default();
    let (mut process, mut now) = (Process::new(&scratch, TRACE, 0, 1), 0);
    for (work, name) in calls {
        now += work * MS + 100;
        process.call(now, name, &[], &[]);
    }
    process.exit();
    report(&scratch, &[])["steps"].take()
}

#[test]
fn steps_are_found_among_bursts_rare_calls_and_set_up() {
    let set_up = [(0, "MPI_Bcast"), (300, "MPI_Scatter"), (1, "MPI_Bcast")];
    let with = |step: &dyn Fn(u64) -> Vec<(u64, &'static str)>| {
        steps_of(set_up.into_iter().chain((1..=100).flat_map(step)).chain([(500, "MPI_Gather")]))
    };
    let burst = |name| [(10, name), (0, name), (0, name), (0, name)];
    let loops: [&dyn Fn(u64) -> Vec<_>; 5] = [
        &|_| vec![(10, "MPI_Barrier")],
        &|_| burst("MPI_Sendrecv").into(),
        &|_| [&burst("MPI_Isend")[..], &[(0, "MPI_Waitall")]].concat(),
        &|step| [(10, "MPI_Barrier")].into_iter().chain((step % 10 == 0).then_some((0, "MPI_Reduce"))).collect(),
        &|step| vec![(5, if step % 20 == 0 { "MPI_Alltoall" } else { "MPI_Sendrecv" }), (5, "MPI_Barrier")],
    ];
    for (number, step) in loops.into_iter().enumerate() {
        let steps = with(step);
        assert_eq!((&steps["count"], &steps["slowest"]), (&json!(100), &json!([])), "loop {number}");
        assert_eq!(steps["median_ns"].as_u64().unwrap() / MS, 10, "loop {number}");
    }
    let slow = with(&|step| vec![(if step == 37 { 2000 } else { 10 }, "MPI_Barrier")]);
    assert_eq!(columns(&slow["slowest"], "step reason"), json!([[37, "Rank 0 spends 1.990 s more computing"]]));
    assert_eq!(steps_of((0..30).map(|call| (1 << (call % 11), "MPI_Barrier"))), json!(null));
}

#[test]
fn uneven_waits_hide_no_step_and_a_rank_that_only_waits_has_the_same_steps() {
    let count = |work: u64, waits: &dyn Fn(u64, u64) -> u64| {
        let scratch = Scratch::default();
        let (mut process, mut now) = (Process::new(&scratch, TRACE, 0, 1), 0);
        for step in 1..=100 {
            now += work;
            let rare = (step % 20 == 0).then_some("MPI_Reduce");
            for (name, call) in ["MPI_Recv", "MPI_Send", "MPI_Recv", "MPI_Send"].into_iter().chain(rare).zip(0..) {
                process.enter(now + 100, name);
                now += 200 + waits(step, call);
                process.leave(now, name);
            }
        }
        process.exit();
        report(&scratch, &[])["steps"]["count"].take()
    };
    assert_eq!(count(0, &|_, call| if call == 0 { 10 * MS } else { 0 }), 100);
    assert_eq!(count(MS, &|step, call| if (step * step + call) % 13 == 0 { 30 * MS } else { 0 }), 100);
}

#[test]
fn very_many_calls_in_setting_up_are_not_taken_for_the_steps() {
    let set_up = std::iter::repeat_n((0, "MPI_Bcast"), 510_000);
    let steps = steps_of(set_up.chain(std::iter::repeat_n((10, "MPI_Barrier"), 100)));
    assert_eq!((&steps["count"], &steps["marked_by"]), (&json!(100), &json!("the visits of MPI_Barrier")));
}
