//! Python's functions and lines in samples and call paths.

use std::fs;
use std::path::PathBuf;

use rankline_test_support::{Mpi, Run, Scratch, project_path, require};
use serde_json::{Value, json};

use crate::{TRACE, assert_says, columns, entry, source};

/// The system's, those of pyenv from 3.9 on, and those in `TEST_PYTHONS`.
fn interpreters() -> Vec<PathBuf> {
    let versions = std::env::home_dir().and_then(|home| fs::read_dir(home.join(".pyenv/versions")).ok());
    let minor = |path: &PathBuf| path.file_name()?.to_str()?.strip_prefix("3.")?.split('.').next()?.parse::<u32>().ok();
    let folders = versions.into_iter().flatten().map(|entry| entry.unwrap().path());
    let of_pyenv = folders.filter(|path| minor(path).is_some_and(|minor| (9..=14).contains(&minor)));
    let named: Vec<_> = std::env::var_os("TEST_PYTHONS").iter().flat_map(std::env::split_paths).collect();
    of_pyenv.map(|folder| folder.join("bin/python")).chain(named).chain(["/usr/bin/python3".into()]).collect()
}

fn line_marked(mark: &str) -> usize {
    fs::read_to_string(source("lines.py")).unwrap().lines().position(|line| line.ends_with(mark)).unwrap() + 1
}

#[test]
fn every_release_gives_its_functions_and_lines_among_the_native_frames() {
    require!("/usr/bin/python3");
    for python in interpreters() {
        eprintln!("{}", python.display());
        let scratch = Scratch::default();
        scratch.rankline(["record", "--sample", "-o", TRACE]).arg(&python).arg(source("lines.py")).succeed();
        let report = scratch.json("report", TRACE);
        let hottest = &report["hot_spots"][0];
        assert!(
            hottest["function"].as_str().unwrap().ends_with("glätten") && hottest["line"] == line_marked("# hot"),
            "{hottest}"
        );
        assert!(hottest["time_ns"].as_f64().unwrap() > 0.5e9, "{hottest}");

        let events = scratch.dump(TRACE);
        let hot = events.iter().filter(|event| event["event"] == "sample" && event["function"] == hottest["function"]);
        let callers = |sample: &Value| {
            let names = sample["callers"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
            let known =
                |name: &&str| ["values", "compare", "main", "<module>"].contains(name) || name.contains("qsort");
            let mut names: Vec<_> =
                names.filter(known).map(|name| if name.contains("qsort") { "qsort" } else { name }).collect();
            names.dedup();
            names.join(" ")
        };
        // A library that has just been loaded is not unwound at once.
        let stacks: Vec<_> = hot.map(callers).collect();
        let count = |expected: &str| stacks.iter().filter(|stack| *stack == expected).count();
        let [below_native, plain] = ["compare qsort main <module>", "values main <module>"].map(count);
        assert!(
            below_native > 20 && plain > 20 && below_native + plain + count("compare main <module>") == stacks.len(),
            "{stacks:?}"
        );

        let writes = entry(&report["call_sites"], "name", "write");
        assert_eq!(columns(&json!([writes]), "function line calls"), json!([["save", line_marked("# write"), 6]]));
        scratch.rankline(["convert", TRACE, "tables", "--to", "csv"]).succeed();
        let sites = fs::read_to_string(scratch.path("tables/sites.csv")).unwrap();
        for mark in ["# first", "# second", "# third", "# fourth", "# generator", "# callback"] {
            assert!(sites.contains(&format!("lines.py,{},", line_marked(mark))), "{mark} in {sites}");
        }
    }
}

#[test]
fn an_mpi4py_scripts_finding_names_its_slow_line() {
    let python = project_path("target/venv/bin/python");
    require!(&python, "mpirun.openmpi");
    let scratch = Scratch::default();
    let settings = [("RANKLINE_SAMPLE", "1"), ("MPI4PY_LIBMPI", "libmpi.so.40"), ("OMP_NUM_THREADS", "1")];
    Mpi::OpenMpi.record(&scratch, 2, TRACE).envs(settings).arg(python).arg(source("slow_line.py")).succeed();
    let report = scratch.json("report", TRACE);
    let message = entry(&report["findings"], "kind", "load_imbalance")["message"].as_str().unwrap();
    assert_says(message, "mostly in relax.");
    assert_says(message, "most of all at slow_line.py:7. The others wait in MPI_Barrier at slow_line.py:14.");
    assert_eq!(report["steps"]["count"], 10);
}

#[test]
fn an_interpreter_that_is_not_known_gives_native_frames_and_says_so() {
    require!("gcc");
    let scratch = Scratch::default();
    let program = "#include <time.h>\nconst unsigned long Py_Version = 0x036300f0;\nvolatile int turns;\n\
        void _PyEval_EvalFrameDefault(void) { while (clock() < 400000) for (turns = 0; turns < 99999; turns++); }\n\
        int main(void) { _PyEval_EvalFrameDefault(); }";
    fs::write(scratch.path("python.c"), program).unwrap();
    scratch.command("gcc").args(["-rdynamic", "python.c"]).succeed();
    scratch.rankline(["record", "--sample", "-o", TRACE, "./a.out"]).succeed();
    let report = scratch.rankline(["report", TRACE, "--json"]).succeed();
    assert_eq!(report.json()["hot_functions"][0]["function"], "_PyEval_EvalFrameDefault");
    assert_says(&report.stderr, "it is not CPython 3.9 to 3.14");
}
