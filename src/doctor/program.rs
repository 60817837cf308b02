//! What the tracer will see of a program, judged by its symbols and by the libraries that the loader gives it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use elf::ElfStream;
use elf::endian::AnyEndian;
use rankline_mpi_abi::Library;

use super::Answer::{self, Maybe, No, Unused, Yes};
use super::{Lines, library_with, load};
use crate::record::programs;

const SYMBOLS: [&str; 7] = [
    "MPI_Init",
    "PMPI_Init",
    "omp_get_thread_num",
    "GOMP_parallel",
    "__kmpc_fork_call",
    "__cyg_profile_func_enter",
    "Py_BytesMain",
];

/// An executable or a library.
struct Object {
    path: PathBuf,
    machine: u16,
    has_lines: bool,
    /// Its debug information has been moved to a file of its own.
    has_debug_link: bool,
    is_stripped: bool,
    /// Those of `SYMBOLS` that it has, and whether it defines them.
    symbols: Vec<(&'static str, bool)>,
}

impl Object {
    fn read(path: &Path) -> Option<Self> {
        let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(path).ok()?).ok()?;
        let mut symbols = Vec::new();
        for is_dynamic in [true, false] {
            let table = if is_dynamic { file.dynamic_symbol_table() } else { file.symbol_table() };
            let Ok(Some((table, names))) = table else { continue };
            symbols.extend(table.iter().filter_map(|symbol| {
                let name = names.get(symbol.st_name as usize).ok()?;
                Some((SYMBOLS.into_iter().find(|&known| known == name)?, !symbol.is_undefined()))
            }));
        }
        let [has_lines, has_debug_link, has_symbols] = [".debug_line", ".gnu_debuglink", ".symtab"]
            .map(|name| matches!(file.section_header_by_name(name), Ok(Some(_))));
        let (path, machine) = (path.into(), file.ehdr.e_machine);
        Some(Self { path, machine, has_lines, has_debug_link, is_stripped: !has_symbols, symbols })
    }

    fn defines(&self, name: &str) -> bool {
        self.symbols.contains(&(name, true))
    }

    fn uses(&self, name: &str) -> bool {
        self.symbols.contains(&(name, false))
    }
}

pub fn examine(path: &Path) -> Lines {
    let name = path.display();
    let Some(program) = Object::read(path) else {
        let text = format!("{name} is a script or cannot be read; ask about the program that it starts");
        return std::iter::once(("Program", Maybe(text))).chain(examine_default_libraries()).collect();
    };
    if Object::read("/proc/self/exe".as_ref()).is_some_and(|own| own.machine != program.machine) {
        return vec![("Program", No(format!("{name} is built for another processor than this rankline")))];
    }
    if let Some(obstacle) = programs::inspect(path) {
        return vec![("Program", No(format!("{name} {obstacle}")))];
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
    let is_python = program.defines("Py_BytesMain") || defining("Py_BytesMain").is_some();
    let not_linked = |what: &str| match is_python {
        true => Maybe(format!("Python loads {what} with a module; a known one is traced")),
        false if program.is_stripped => {
            Maybe(format!("not among its libraries; {what} that is linked in statically is not traced"))
        }
        false => Unused(format!("not linked; {what} that is loaded later is traced too")),
    };

    // A profiling library defines MPI_Init too.
    let library = defining("PMPI_Init").or_else(|| defining("MPI_Init"));
    let mpi = library.map_or_else(|| not_linked("an MPI library"), |library| mpi(&library.path));
    let openmp = match defining("omp_get_thread_num") {
        _ if program.defines("GOMP_parallel") && !program.defines("__kmpc_fork_call") => {
            No("GCC's runtime is linked in statically; link the shared libgomp".into())
        }
        _ if program.defines("__kmpc_fork_call") => openmp(&program),
        Some(runtime) => openmp(runtime),
        None => not_linked("a runtime"),
    };
    let mut lines = vec![("Program", Yes(name.to_string())), ("MPI", mpi), ("OpenMP", openmp)];
    if !is_python {
        let functions = match program.uses("__cyg_profile_func_enter") {
            true => Yes("built with -finstrument-functions, so each call is a region".into()),
            false => Unused("not instrumented; name regions, or record with --sample".into()),
        };
        let source = match program.has_lines {
            true => Yes("call sites will have their file and line".into()),
            false if program.has_debug_link => Maybe("call sites will have lines if its debug file is found".into()),
            false => No("call sites will have no line; build with -g, which does not slow the program".into()),
        };
        lines.extend([("Functions", functions), ("Source", source)]);
    }
    lines
}

/// For when there is no program to look at.
pub fn examine_default_libraries() -> Lines {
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
    vec![("MPI", mpi), ("OpenMP", openmp)]
}

/// Asks the library as the tracer will.
fn mpi(path: &Path) -> Answer {
    if let Err(error) = load(path) {
        return Maybe(format!("cannot load it apart from the program: {error}"));
    }
    let path = library_with(c"PMPI_Init").unwrap_or_else(|| path.display().to_string());
    match Library::loaded() {
        // Open MPI goes on to describe its packaging.
        Some(library) => Yes(format!("{} ({path})", library.version().split(", package").next().unwrap_or_default())),
        None => No(format!("{path} is not Open MPI, of the MPICH family or the standard ABI, so it runs untraced")),
    }
}

fn openmp(runtime: &Object) -> Answer {
    let path = runtime.path.display();
    let is_known = ["libomp", "libiomp"].iter().any(|name| path.to_string().contains(name));
    match (runtime.defines("__kmpc_fork_call"), runtime.defines("GOMP_parallel")) {
        (true, _) if programs::are_openmp_tools_off() => {
            No(format!("OMP_TOOL=disabled keeps {path} from reporting; unset it"))
        }
        (true, _) if is_known => Yes(format!("LLVM's or Intel's runtime ({path})")),
        (false, true) => Yes(format!("GCC's runtime ({path})")),
        _ => Maybe(format!("the runtime in {path} is traced only if it offers OMPT")),
    }
}
