//! What the tracer will see of a Python environment. Its modules load MPI and OpenMP, so the interpreter is asked.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::Answer::{self, Maybe, No, Unused, Yes};
use super::Lines;
use super::libraries::{Object, mpi, openmp};
use crate::record::programs;

const PROBE: &str = include_str!("python_probe.py");

/// The Python that would run a script: the one in its first line, or else the one on the path.
pub fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut line = String::new();
    BufReader::new(File::open(script).ok()?.take(4096)).read_line(&mut line).ok()?;
    let is_python = |word: &&str| word.rsplit('/').next().is_some_and(|name| name.starts_with("python"));
    let named = line.strip_prefix("#!").and_then(|words| words.split_whitespace().find(is_python));
    let by_extension =
        || script.extension().filter(|extension| extension.eq_ignore_ascii_case("py")).map(|_| "python3");
    programs::find(named.or_else(by_extension)?.as_ref())
}

/// That of an environment which the shell has activated.
pub fn active_interpreter() -> Option<PathBuf> {
    let prefix = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().find_map(std::env::var_os)?;
    Some(Path::new(&prefix).join("bin/python")).filter(|python| python.exists())
}

pub fn examine(interpreter: &Path) -> Lines {
    let printed = match Command::new(interpreter).args(["-B", "-c", PROBE]).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout).into_owned(),
        failed => {
            let last_words =
                |stderr: &[u8]| String::from_utf8_lossy(stderr).lines().last().unwrap_or_default().to_owned();
            let cause =
                failed.map_or_else(|error| error.to_string(), |it| format!("{} {}", it.status, last_words(&it.stderr)));
            let text = format!("cannot ask {} about its modules: {}", interpreter.display(), cause.trim());
            return vec![("MPI", Maybe(text.clone())), ("OpenMP", Maybe(text))];
        }
    };
    let values = |key: &'static str| printed.lines().filter_map(move |line| line.strip_prefix(key)?.strip_prefix(' '));
    let objects = |key| values(key).filter_map(|path| Object::read(path.as_ref()));
    let mpi = match (values("mpi4py").next(), values("error").next()) {
        (None, _) => Unused("it has no mpi4py; an MPI library that another module loads is traced too".into()),
        (Some(version), Some(error)) => No(format!("mpi4py {version} does not load: {error}; load your MPI's module")),
        (Some(version), None) => under_mpi4py(version, objects("mapped")),
    };
    let mut runtimes: Lines = objects("runtime").map(|runtime| ("OpenMP", openmp(&runtime))).collect();
    if runtimes.is_empty() {
        runtimes.push(("OpenMP", Unused("no module brings a runtime; one of the system's is traced too".into())));
    }
    std::iter::once(("MPI", mpi)).chain(runtimes).collect()
}

fn under_mpi4py(version: &str, mut mapped: impl Iterator<Item = Object>) -> Answer {
    match mapped.find(|object| object.defines("PMPI_Comm_test_inter")).map(|library| mpi(&library.path)) {
        Some(Yes(library)) => Yes(format!("mpi4py {version} on {library}")),
        Some(other) => other,
        None => No(format!("mpi4py {version} has no shared MPI library under it, so its calls run untraced")),
    }
}
