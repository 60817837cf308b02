//! From the timeline to the source line: call sites and paths, files, samples, phases, steps and counters, as the commands show them.

mod call_sites;
mod counters;
mod files;
mod hot_spots;
mod paths;
mod phases;
mod python;
mod sampled;
mod steps;
#[path = "../convert/synthetic.rs"]
#[allow(dead_code)]
mod synthetic;

use std::path::PathBuf;

use rankline_test_support::{Mpi, Run, Scratch, project_path};
use serde_json::{Value, json};

const TRACE: &str = "run.rankline";

fn source(name: &str) -> PathBuf {
    project_path("tests/code/programs").join(name)
}

/// Builds a program, records it on two ranks, and gives its report.
#[track_caller]
fn report_on(scratch: &Scratch, name: &str, flags: &[&str], settings: &[(&str, &str)], arguments: &[&str]) -> Value {
    let program = Mpi::OpenMpi.compile(scratch, &source(name), flags);
    Mpi::OpenMpi.record(scratch, 2, TRACE).envs(settings.iter().copied()).arg(program).args(arguments).succeed();
    scratch.json("report", TRACE)
}

/// The first entry of a list that has this value for `key`.
#[track_caller]
fn entry<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|entry| entry[key] == value)
        .unwrap_or_else(|| panic!("no {value} in {list:#}"))
}

/// The values of `keys` in each entry of a list.
#[track_caller]
fn columns(list: &Value, keys: &str) -> Value {
    let entry = |entry: &Value| json!(keys.split(' ').map(|key| &entry[key]).collect::<Vec<_>>());
    list.as_array().unwrap_or_else(|| panic!("{list} is no list")).iter().map(entry).collect()
}

/// Any run of blanks counts as one.
#[track_caller]
fn assert_says(text: &str, expected: &str) {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains(expected), "expected {expected:?} in:\n{text}");
}
