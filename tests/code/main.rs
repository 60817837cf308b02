//! From the timeline to the source line: call sites, samples and counters, as the commands show them.

mod call_sites;
mod counters;
mod hot_spots;
mod sampled;
#[path = "../convert/synthetic.rs"]
#[allow(dead_code)]
mod synthetic;

use serde_json::{Value, json};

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
