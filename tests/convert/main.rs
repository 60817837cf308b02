//! `rankline convert`, and OTF2 archives as the input of other commands.

mod bad_input;
mod cuts;
mod export;
mod foreign;
mod import;
mod other_formats;
mod printed;
mod recordings;
mod round_trip;
#[path = "../code/sampled.rs"]
mod sampled;
mod samples;
mod synthetic;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rankline_test_support::{Run, Scratch, project_path};
use serde_json::Value;

fn shared_archives() -> PathBuf {
    project_path("../shared/otf2-archives")
}

fn python() -> PathBuf {
    project_path("target/venv/bin/python")
}

/// What a script in `readers/` prints as JSON.
#[track_caller]
fn read_with(scratch: &Scratch, script: &str, path: impl AsRef<OsStr>) -> Value {
    scratch.command(python()).arg(project_path("tests/convert/readers").join(script)).arg(path).succeed().json()
}

/// Runs `rankline convert INPUT ARGUMENTS`, and returns its standard error.
#[track_caller]
fn convert(scratch: &Scratch, input: impl AsRef<OsStr>, arguments: &str) -> String {
    let outcome = scratch.rankline(["convert"]).arg(input).args(arguments.split(' ')).succeed();
    assert_eq!(outcome.stdout, "");
    outcome.stderr
}

/// The same where it has to fail.
#[track_caller]
fn refusal(scratch: &Scratch, input: impl AsRef<OsStr>, arguments: &str) -> String {
    scratch.rankline(["convert"]).arg(input).args(arguments.split(' ')).fail()
}

#[track_caller]
fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}

/// The sorted names in a folder.
fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// A region's calls and inclusive time in a report.
#[track_caller]
fn region(report: &Value, name: &str) -> (u64, u64) {
    let found = report["regions"].as_array().unwrap().iter().find(|region| region["name"] == name);
    let found = found.unwrap_or_else(|| panic!("no region {name} in {report:#}"));
    (found["calls"].as_u64().unwrap(), found["inclusive_ns"].as_u64().unwrap())
}

/// Matched messages, unmatched sends and unmatched receives.
fn message_counts(info: &Value) -> [u64; 3] {
    ["matched", "unmatched_sends", "unmatched_receives"].map(|key| info["messages"][key].as_u64().unwrap())
}
