//! `record --counters`, and the readings that come unasked. Only the kernel's software counters are relied on.

use rankline_setup::counters;
use rankline_test_support::{Run, Scratch};
use rankline_trace_format::{ThreadId, counter_names};

use crate::shard::{Shard, defined};
use crate::tools::*;

fn has_perf_events() -> bool {
    let problem = counters::open("page-faults", None).err();
    // The test harness would swallow eprintln!.
    let say = |cause| std::io::Write::write_all(&mut std::io::stderr(), format!("SKIPPED: {cause}\n").as_bytes());
    assert!(problem.is_none() || std::env::var("CI").as_deref() != Ok("true"), "{problem:?}");
    problem.map(say).is_none()
}

fn run_case(case: &str, options: &[&str]) -> (Shard, rankline_test_support::Outcome) {
    let scratch = Scratch::default();
    let outcome = record(&scratch, options).arg(compile(&scratch, "gcc", "counted.c", &[])).arg(case).succeed();
    assert_whole(&scratch, TRACE, 1);
    (Shard::read(&scratch), outcome)
}

#[test]
fn regions_get_their_own_faults_and_time() {
    if !has_perf_events() {
        return;
    }
    let (shard, outcome) = run_case("regions", &["--counters", "Page-Faults, task-clock"]);
    assert_eq!(warnings(&outcome.stderr), [""; 0]);
    let faults = shard.growth("page-faults", "touch");
    let is_right =
        faults.iter().zip([5000, 1000, 1000, 1000]).all(|(faults, pages)| (pages..pages + 20).contains(faults));
    assert!(faults.len() == 4 && is_right, "{faults:?}");
    let [burn, sleep] = ["burn", "sleep"].map(|region| shard.growth("task-clock", region)[0] / 1_000_000);
    assert!(burn >= 99 && sleep < 50, "{burn} {sleep}");
    // Three threads share a row.
    assert!(shard.values(ThreadId(1), "page-faults").is_sorted());
}

#[test]
fn every_counter_counts_from_a_threads_first_region() {
    if !has_perf_events() {
        return;
    }
    let burns = run_case("at once", &["--counters", "page-faults,task-clock"]).0.growth("task-clock", "burn");
    assert!(burns.len() == 10 && burns.iter().all(|&nanos| nanos > 2_900_000), "{burns:?}");
}

#[test]
fn missing_counters_give_one_warning_for_all_ranks_and_the_rest_are_read() {
    if !has_perf_events() {
        return;
    }
    for library in Library::all() {
        let scratch = Scratch::default();
        let program = compile(&scratch, &library.c, "polled.c", &[]);
        let options = ["--counters", "PAPI_TOT_CYC,PAPI_FP_OPS,task-clock"];
        let stderr = library.record(&scratch, 2, &options).arg(program).succeed().stderr;
        let [warning] = warnings(&stderr)[..] else { panic!("{stderr}") };
        assert!(warning.contains("PAPI_FP_OPS (Rankline knows no such counter)"), "{warning}");
        assert_whole(&scratch, TRACE, 2);
        let shard = Shard::read(&scratch);
        assert_ne!(warning.contains("cycles ("), defined!(shard, Counter).any(|counter| counter.name == "cycles"));
        // The computation that follows the polls is not theirs.
        let polling: u64 = shard.growth("task-clock", "MPI_Iprobe").iter().sum();
        assert!((150..450).contains(&(polling / 1_000_000)), "{polling}");
    }
}

#[test]
fn a_program_that_reuses_the_descriptors_keeps_its_data() {
    if !has_perf_events() {
        return;
    }
    let (_, outcome) = run_case("closes", &["--counters", "page-faults"]);
    assert_eq!(outcome.stdout, "mine\n");
    assert!(matches!(warnings(&outcome.stderr)[..], [warning] if warning.contains("closed their")), "{outcome:?}");
}

#[test]
fn counters_leave_the_program_most_of_its_descriptors() {
    if !has_perf_events() {
        return;
    }
    let (_, outcome) = run_case("many threads", &["--counters", "page-faults,task-clock"]);
    assert!(matches!(warnings(&outcome.stderr)[..], [warning] if warning.contains("ulimit -n")), "{outcome:?}");
}

#[test]
fn memory_switches_and_the_core_come_unasked() {
    let (shard, outcome) = run_case("usage", &[]);
    let [memory, sleeps, preemptions, cores] = counter_names::PERIODIC.map(|name| shard.values(ThreadId::MAIN, name));
    let grown_mib = (memory.last().unwrap() - memory[0]) >> 20;
    assert!((63..68).contains(&grown_mib), "{memory:?}");
    assert!(sleeps.len() >= 2 && sleeps.is_sorted() && (100..200).contains(sleeps.last().unwrap()), "{sleeps:?}");
    assert!(!preemptions.is_empty() && preemptions.is_sorted());
    assert!(!cores.is_empty() && cores.iter().all(|core| core.to_string() == outcome.stdout.trim()), "{cores:?}");
}
