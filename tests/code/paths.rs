//! Call paths, and the functions that samples put into each answer.

use rankline_test_support::{Mpi, Run, Scratch, require};
use serde_json::{Value, json};

use crate::{TRACE, assert_says, columns, entry, report_on, source};

const SAMPLED: &[(&str, &str)] = &[("RANKLINE_SAMPLE", "1")];

fn paths_of_allreduce(report: &Value) -> Vec<(String, u64)> {
    let all = report["call_paths"].as_array().unwrap().iter().filter(|path| path["name"] == "MPI_Allreduce");
    let names =
        |path: &Value| path.as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect::<Vec<_>>().join(" ");
    let mut paths: Vec<_> = all.map(|path| (names(&path["path"]), path["calls"].as_u64().unwrap())).collect();
    paths.sort();
    paths
}

#[test]
fn calls_through_one_wrapper_have_their_own_paths() {
    require!("mpicc.openmpi");
    for optimisation in ["-O0", "-O2"] {
        let scratch = Scratch::default();
        let report =
            report_on(&scratch, "wrappers.c", &[optimisation, "-fopenmp"], &[("OMP_WAIT_POLICY", "passive")], &[]);
        let deepest = format!("{}sum", "descend ".repeat(63));
        let expected = [
            (deepest.as_str(), 2),
            ("main descend descend descend sum", 2),
            ("main first energy sum", 40),
            ("main first forces sum", 20),
            ("main second energy sum", 40),
            ("main second forces sum", 20),
            ("main with_room sum", 120),
        ];
        assert_eq!(paths_of_allreduce(&report), expected.map(|(path, calls)| (path.to_owned(), calls)));
        assert_eq!(entry(&report["call_sites"], "name", "MPI_Allreduce")["calls"], 244);
        let line = if optimisation == "-O0" { 32 } else { 33 };
        assert_eq!(
            entry(&report["regions"], "name", &format!("!$omp parallel @wrappers.c:{line}"))["function"],
            "threads"
        );
        assert_eq!(
            entry(&report["communicators"], "name", "rows")["collectives"],
            json!({"count": 244, "bytes": 1952})
        );
        assert_says(&scratch.rankline(["report", TRACE]).succeed().stdout, "with_room > sum > MPI_Allreduce 120");

        scratch.rankline(["convert", TRACE, "cut.rankline", "--to", "rankline", "--start", "1us"]).succeed();
        assert_eq!(paths_of_allreduce(&scratch.json("report", "cut.rankline")), paths_of_allreduce(&report));
    }
}

/// On a busy machine, more may be due to time without a core, which has no function.
fn most_blamed_function(report: &Value) -> &Value {
    report["blame"].as_array().unwrap().iter().find(|cause| !cause["function"].is_null()).unwrap()
}

#[test]
fn blame_the_critical_path_findings_and_comparisons_name_the_function() {
    require!("mpicc.openmpi");
    let scratch = Scratch::default();
    let report = report_on(&scratch, "uneven.c", &["-O2", "-lm"], SAMPLED, &["10", "0.08"]);
    assert_eq!(columns(&json!([most_blamed_function(&report)]), "rank function line"), json!([[1, "pair_forces", 24]]));
    assert_eq!(columns(&report["critical_functions"], "function line")[0], json!(["pair_forces", 24]));
    let message = entry(&report["findings"], "kind", "load_imbalance")["message"].as_str().unwrap();
    assert_says(message, "mostly in pair_forces. By its samples, pair_forces takes ");
    assert_says(message, "on rank 0, most of all at uneven.c:24.");

    let even = entry(&report["hot_functions"], "function", "neighbours");
    assert!(
        ["least_ns", "mean_ns", "most_ns"].iter().all(|key| (14e7..28e7).contains(&even[key].as_f64().unwrap())),
        "{even}"
    );
    // The loops take 1.21 s of processor time.
    let functions = report["hot_functions"].as_array().unwrap();
    let sampled: f64 = functions.iter().map(|function| function["time_ns"].as_f64().unwrap()).sum();
    assert!((1.1e9..1.35e9).contains(&sampled), "{sampled}");
    assert!(!functions.iter().any(|function| function["module"].as_str().unwrap().contains("librankline")));

    Mpi::OpenMpi.record(&scratch, 2, "after").envs(SAMPLED.iter().copied()).args(["./uneven", "20", "0.001"]).succeed();
    let comparison = scratch.rankline(["compare", TRACE, "after", "--json"]).succeed().json();
    assert!(entry(&comparison["functions"], "name", "neighbours")["change_ns"].as_f64().unwrap() > 2e8);
    let steps = json!([comparison["runs"][0]["steps"], comparison["runs"][1]["steps"]]);
    assert_eq!(columns(&steps, "count"), json!([[10], [20]]));
    assert_says(&scratch.rankline(["compare", TRACE, "after"]).succeed().stdout, "different numbers of steps");
}

#[test]
fn stripped_code_is_split_into_its_functions() {
    require!("mpicc.openmpi", "nm", "strip");
    let scratch = Scratch::default();
    let program = Mpi::OpenMpi.compile(&scratch, &source("uneven.c"), &["-O2", "-lm"]);
    let symbols = scratch.command("nm").arg(&program).succeed().stdout;
    scratch.command("strip").arg(&program).succeed();
    Mpi::OpenMpi.record(&scratch, 2, TRACE).envs(SAMPLED.iter().copied()).arg(program).args(["5", "0.08"]).succeed();
    let name_of = |function| {
        let address = symbols.lines().find(|line| line.ends_with(function)).unwrap().split(' ').next().unwrap();
        format!("uneven+0x{}", address.trim_start_matches('0'))
    };
    let report = scratch.json("report", TRACE);
    assert_eq!(most_blamed_function(&report)["function"], name_of("pair_forces"));
    assert!(entry(&report["hot_functions"], "function", &name_of("neighbours"))["samples"].as_u64().unwrap() > 10);
}
