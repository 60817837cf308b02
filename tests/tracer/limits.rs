//! The job's limits, and its sanitizers, cost the trace at worst.

use rankline_test_support::{Outcome, Run, Scratch, require};

use crate::tools::*;

/// The outer form and the inner.
const FORMS: [&str; 2] = ["", "PMIX_RANK=0"];

fn compiled(flags: &[&str]) -> Scratch {
    let scratch = Scratch::default();
    compile(&scratch, "cc", "limits.c", flags);
    scratch
}

#[track_caller]
fn under(scratch: &Scratch, limits: &str, form: &str, argument: &str) -> Outcome {
    let script = format!("rm -rf {TRACE}; ulimit {limits}; {form} exec $0 record -o {TRACE} ./program {argument}");
    let outcome = bash(scratch, &script).outcome();
    assert!(outcome.status == 7 && !outcome.stderr.contains("panicked"), "{limits} {form}: {outcome:?}");
    outcome
}

#[test]
fn the_writers_stack_does_not_follow_the_limit_and_has_room_for_thread_local_variables() {
    for flags in [&[][..], &["-DTHREAD_LOCAL"]] {
        let scratch = compiled(flags);
        under(&scratch, "-s 2000000 -v 4000000", "", "2500MB");
        assert_eq!(calls(&scratch)["work"], 1);
    }
}

#[test]
fn tight_limits_leave_the_status_and_the_trace() {
    let scratch = compiled(&[]);
    tracer_library(&scratch);
    for limits in ["-v 80000", "-d 20000", "-s 256", "-n 10", "-f 100", "-i 0", "-l 0", "-t 5"] {
        for form in FORMS {
            under(&scratch, limits, form, "");
            assert_eq!(calls(&scratch)["work"], 1, "{limits} {form}");
        }
    }
}

#[test]
fn a_limit_on_files_costs_the_trace_or_its_end_and_says_so() {
    let scratch = compiled(&[]);
    for form in FORMS {
        let stderr = under(&scratch, "-f 100", form, "").stderr;
        assert!(matches!(warnings(&stderr)[..], [line] if line.contains("ulimit -f")), "{stderr}");
    }
    tracer_library(&scratch);
    assert!(under(&scratch, "-f 100", FORMS[1], "many-events").stderr.contains("File too large"));
    assert_eq!(scratch.json("info", TRACE)["complete"], false);
    // Not even the warning fits.
    for form in FORMS {
        under(&scratch, "-f 0", form, "many-events 2> log");
    }
}

#[test]
fn the_program_still_dies_of_its_own_file_that_is_too_large() {
    let scratch = Scratch::default();
    tracer_library(&scratch);
    for form in FORMS {
        let script = format!("ulimit -f 1; {form} $0 record head -c 9999 /dev/zero > file; exit $?");
        assert_eq!(bash(&scratch, &script).outcome().status, 128 + libc::SIGXFSZ);
    }
}

#[test]
fn a_program_that_takes_all_memory_ends_the_recording_and_not_itself() {
    let scratch = compiled(&[]);
    let stderr = under(&scratch, "-v 500000", FORMS[1], "all-memory").stderr;
    assert!(matches!(warnings(&stderr)[..], [line] if line.contains("no memory left")), "{stderr}");
    assert_eq!((calls(&scratch)["work"], &scratch.json("info", TRACE)["complete"]), (1, &false.into()));
}

/// The limit does not hold for root, and counts all of a user's processes, so it is tried as a user who has none.
#[test]
fn a_limit_on_processes_costs_the_summary_or_the_trace() {
    require!("setpriv", "prlimit");
    if !rankline_test_support::may_act_as_root() {
        return;
    }
    let scratch = compiled(&[]);
    bash(&scratch, "cp $0 rankline; chmod 777 .").succeed();
    for (limit, form) in (1..8).flat_map(|limit| FORMS.map(|form| (limit, form))) {
        let user = 3_000_000 + std::process::id() * 16 + limit * 2 + u32::from(form.is_empty());
        let as_user = format!("setpriv --reuid={user} --regid={user} --clear-groups prlimit --nproc={limit}");
        let script = format!("rm -rf {TRACE} cache; {form} {as_user} ./rankline record -o {TRACE} ./program");
        let outcome = bash(&scratch, &script).outcome();
        assert!(outcome.status == 7 && !outcome.stderr.contains("panicked"), "{limit} {form}: {outcome:?}");
        if limit >= 4 || warnings(&outcome.stderr).is_empty() {
            assert_eq!(calls(&scratch)["work"], 1, "{limit} {form}");
        }
    }
}

#[test]
fn sampling_is_clean_under_thread_sanitizer() {
    require!("gcc");
    let scratch = Scratch::default();
    let program = compile(&scratch, "gcc", "limits.c", &["-fsanitize=thread"]);
    let outcome = record(&scratch, &["--sample"]).arg(program).arg("busy").outcome();
    assert!(outcome.status == 7 && !outcome.stderr.contains("ThreadSanitizer"), "{outcome:?}");
    assert!(scratch.dump(TRACE).iter().any(|event| event["event"] == "sample"));
}

#[test]
fn deep_tasks_and_small_stacks_have_the_room_that_they_have_untraced() {
    require!("gcc");
    let scratch = Scratch::default();
    compile(&scratch, "gcc", "stacks.c", &["-fopenmp"]);
    assert_eq!(under(&scratch, "-s 8192", "", "12000").stdout, "12000\n");
    assert!(scratch.json("info", TRACE).to_string().contains("nested too deeply"));
    under(&scratch, "-s 8192", "", "300");
    assert_eq!(calls(&scratch).iter().find(|(name, _)| name.starts_with("!$omp taskwait")).map(|it| *it.1), Some(300));
    for settings in ["OMP_STACKSIZE=20k", "OMP_STACKSIZE=24k RANKLINE_SAMPLE=1"] {
        assert_eq!(under(&scratch, "-s 8192", settings, "2").stdout, "2\n");
    }
}
