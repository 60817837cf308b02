//! What this host offers to any program.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use super::Answer::{self, Maybe, No, Yes};
use crate::record::file_systems;
use crate::record::library::{self, Reach};

fn here() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}

pub fn tracer() -> Answer {
    let path = match library::provide(&here().join("run.rankline"), Reach::ThisHost) {
        Ok(path) => path,
        Err(error) => return No(format!("{error:#}")),
    };
    // The loader only complains of a library that it cannot preload.
    match Command::new("true").env("LD_PRELOAD", &path).output() {
        Ok(output) if output.status.success() && output.stderr.is_empty() => Yes(path.display().to_string()),
        Ok(output) => No(format!("{}: {}", path.display(), String::from_utf8_lossy(&output.stderr).trim())),
        Err(error) => Maybe(format!("{} could not be tried on `true`: {error}", path.display())),
    }
}

pub fn folder() -> Answer {
    let here = here();
    match tempfile::tempfile_in(&here) {
        Err(error) => No(format!("cannot write in {}: {}; record elsewhere with -o", here.display(), error.kind())),
        Ok(_) if file_systems::is_local(&here) => {
            Yes(format!("{} is on a local disk; for several hosts, record on a shared one", here.display()))
        }
        Ok(_) => Yes(here.display().to_string()),
    }
}

pub fn clock() -> Answer {
    let source = std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    Yes(match source.as_deref().map_or("unknown", str::trim) {
        source @ ("tsc" | "arch_sys_counter") => format!("the processor's counter ({source})"),
        source => format!("the monotonic clock, which costs more: the kernel's clock source is {source}"),
    })
}

/// One answer for the counters that work, and one for each reason that others do not.
pub fn counters() -> impl Iterator<Item = Answer> {
    let mut by_outcome = BTreeMap::<_, Vec<_>>::new();
    for (name, outcome) in rankline_setup::counters::probe() {
        by_outcome.entry(outcome).or_default().push(name);
    }
    by_outcome.into_iter().map(|(outcome, names)| match outcome {
        Ok(()) => Yes(names.join(", ")),
        Err(cause) => No(format!("{cause}: {}", names.join(", "))),
    })
}

pub fn otf2() -> Answer {
    match otf2_sys::Library::get() {
        Ok(_) => Yes(super::library_with(c"OTF2_Reader_Open").unwrap_or_default()),
        Err(error) => No(error.to_string()),
    }
}
