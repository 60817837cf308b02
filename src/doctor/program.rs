//! What the tracer will see of a program, judged by its symbols and by the libraries that the loader gives it.

use std::path::Path;
use std::process::Command;

use rankline_mpi_abi::Library;

use super::Answer::{Maybe, No, Unused, Yes};
use super::libraries::{Object, mpi, openmp};
use super::{Lines, gpu, load, python};
use crate::record::programs;

pub fn examine(path: &Path) -> Lines {
    let name = path.display();
    let Some(program) = Object::read(path) else {
        if let Some(interpreter) = python::interpreter_of(path) {
            let line = ("Program", Yes(format!("{name}, run by {}", interpreter.display())));
            return std::iter::once(line).chain(examine_python(&interpreter)).collect();
        }
        let text = format!("{name} is a script or cannot be read; ask about the program that it starts");
        return std::iter::once(("Program", Maybe(text))).chain(examine_default_libraries()).collect();
    };
    if Object::read("/proc/self/exe".as_ref()).is_some_and(|own| own.machine != program.machine) {
        return vec![("Program", No(format!("{name} is built for another processor than this rankline")))];
    }
    if let Some(obstacle) = programs::inspect(path) {
        return vec![("Program", No(format!("{name} {}", obstacle.words())))];
    }
    let listing = match Command::new("ldd").arg(path).env("LC_ALL", "C").output() {
        Ok(output) => String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
        Err(error) => return vec![("Program", Maybe(format!("cannot run ldd on {name}: {error}")))],
    };
    // A library that is too old gives ``PATH: version `NAME' not found (required by …)``.
    let version = |line| Some(str::split_once(line, ": version `")?.1.split_once("' not found")?.0);
    let missing =
        listing.lines().filter_map(|line| line.trim().strip_suffix(" => not found").or_else(|| version(line)));
    let missing: Vec<&str> = missing.collect();
    if !missing.is_empty() {
        let text = format!("{name} cannot start without {}; load its modules and ask again", missing.join(", "));
        return vec![("Program", No(text))];
    }
    // A line is `NAME => PATH (ADDRESS)`, or `PATH (ADDRESS)` for a library that was linked by its path.
    let paths = listing.lines().filter_map(|line| line.trim().rsplit_once(" (")?.0.rsplit(" => ").next());
    let libraries: Vec<Object> = paths.filter_map(|path| Object::read(path.as_ref())).collect();
    let defining = |symbol| libraries.iter().find(|library| library.defines(symbol));
    // A program that embeds Python is judged like any other.
    let is_python = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"));
    if is_python && (program.defines("Py_BytesMain") || defining("Py_BytesMain").is_some()) {
        return std::iter::once(("Program", Yes(name.to_string()))).chain(examine_python(path)).collect();
    }
    let not_linked = |what: &str| match program.is_stripped {
        true => Maybe(format!("not among its libraries; {what} that is linked in statically is not traced")),
        false => Unused(format!("not linked; {what} that is loaded later is traced too")),
    };

    // A profiling library defines MPI_Init too.
    let library = ["PMPI_Comm_test_inter", "PMPI_Init", "MPI_Init"].into_iter().find_map(defining);
    let mpi = library.map_or_else(|| not_linked("an MPI library"), |library| mpi(&library.path));
    let openmp = match defining("omp_get_thread_num") {
        _ if program.defines("GOMP_parallel") && !program.defines("__kmpc_fork_call") => {
            No("GCC's runtime is linked in statically; link the shared libgomp".into())
        }
        _ if program.defines("__kmpc_fork_call") => openmp(&program),
        Some(runtime) => openmp(runtime),
        None => not_linked("a runtime"),
    };
    let functions = match program.uses("__cyg_profile_func_enter") {
        true => Yes("built with -finstrument-functions, so each call is a region".into()),
        false => Unused("not instrumented; name regions, or record with --sample".into()),
    };
    let source = match program.has_lines {
        true => Yes("call sites will have their file and line".into()),
        false if program.has_debug_link => Maybe("call sites will have lines if its debug file is found".into()),
        false => No("call sites will have no line; build with -g, which does not slow the program".into()),
    };
    let program = Yes(name.to_string());
    let gpu = gpu::examine(None, libraries.iter().map(|library| &*library.path).find(|path| gpu::is_runtime(path)));
    vec![
        ("Program", program),
        ("MPI", mpi),
        ("OpenMP", openmp),
        ("GPU", gpu),
        ("Functions", functions),
        ("Source", source),
    ]
}

fn examine_python(interpreter: &Path) -> impl Iterator<Item = (&'static str, super::Answer)> {
    python::examine(interpreter).into_iter().chain([("GPU", gpu::examine(Some(interpreter), None))])
}

/// For when there is no program to look at.
pub fn examine_default_libraries() -> Lines {
    // Before another MPI library is loaded for all to see.
    let mut of_python = Lines::new();
    if let Some(interpreter) = python::active_interpreter() {
        of_python.push(("Python", Yes(format!("the active environment, {}", interpreter.display()))));
        of_python.extend(python::examine(&interpreter));
    }
    let mpi = match Library::load() {
        Ok((_, path)) => mpi(&path),
        Err(cause) => Maybe(format!("{cause}; or name your program")),
    };
    let runtimes = [("libgomp.so.1", "GCC"), ("libomp.so", "LLVM"), ("libomp.so.5", "LLVM"), ("libiomp5.so", "Intel")];
    let mut found: Vec<&str> = runtimes.into_iter().filter(|(name, _)| load(name).is_ok()).map(|(_, by)| by).collect();
    found.dedup();
    let openmp = match found.is_empty() {
        true => Maybe("the loader finds no runtime by itself; name your program".into()),
        false => Yes(format!("runtimes of {}", found.join(", "))),
    };
    let gpu = gpu::examine(python::active_interpreter().as_deref(), None);
    [("MPI", mpi), ("OpenMP", openmp), ("GPU", gpu)].into_iter().chain(of_python).collect()
}
