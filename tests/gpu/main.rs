//! GPUs: CUDA programs on a stand-in for the device, annotations and offloading for real, and other tools' archives.

mod annotations;
mod archives;
mod exports;
mod findings;
#[path = "../convert/foreign.rs"]
#[allow(dead_code)]
mod foreign;
#[path = "../convert/printed.rs"]
#[allow(dead_code)]
mod printed;
mod recording;
mod stand_in;
mod trouble;

use std::collections::BTreeMap;
use std::path::PathBuf;

use rankline_test_support::project_path;
use serde_json::Value;

const TRACE: &str = "run.rankline";

fn source(name: &str) -> PathBuf {
    project_path("tests/gpu/programs").join(name)
}

/// The first line of a program that has this text, as `name:line`.
fn place_of(name: &str, text: &str) -> String {
    let program = std::fs::read_to_string(source(name)).unwrap();
    format!("{name}:{}", program.lines().position(|line| line.contains(text)).unwrap() + 1)
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

/// By `name`, the number that each entry of a list has for `key`.
#[track_caller]
fn by_name<'a>(entries: &'a Value, key: &str) -> BTreeMap<&'a str, u64> {
    list(entries).iter().map(|entry| (entry["name"].as_str().unwrap(), entry[key].as_u64().unwrap())).collect()
}

fn finding_kinds(report: &Value) -> Vec<&str> {
    list(&report["findings"]).iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    let is_near = value.as_f64().is_some_and(|value| (value - expected).abs() <= tolerance);
    assert!(is_near, "{value} is not within {tolerance} of {expected}");
}

#[track_caller]
fn assert_says(text: &str, expected: &str) {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains(expected), "expected {expected:?} in:\n{text}");
}

fn warnings(stderr: &str) -> Vec<&str> {
    stderr.lines().filter_map(|line| line.strip_prefix("rankline: warning: ")).collect()
}
