//! The README and the book: their commands run, their links lead somewhere, and they name every option.

mod commands;
mod layers;
mod questions;
mod references;

use std::fs;
use std::path::PathBuf;

use rankline_test_support::project_path;

/// Each page's path and text.
fn pages() -> Vec<(PathBuf, String)> {
    let book = fs::read_dir(project_path("book/src")).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = book.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect();
    paths.push(project_path("README.md"));
    paths.sort();
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The lines of a page's indented and `sh` code blocks, without a prompt.
fn code_lines(page: &str) -> impl Iterator<Item = &str> {
    let mut language = None;
    page.lines().filter_map(move |line| {
        if let Some(named) = line.trim_start().strip_prefix("```") {
            language = language.is_none().then_some(named);
            return None;
        }
        let is_code = language.map_or(line.starts_with("    "), |language| ["", "sh", "bash"].contains(&language));
        is_code.then(|| line.trim().trim_start_matches("$ "))
    })
}

fn is_synopsis(line: &str) -> bool {
    line.contains("TRACE") || line.contains(" [")
}
