//! What an executable or a library defines, and whether the tracer knows an MPI library or an OpenMP runtime.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::endian::AnyEndian;
use rankline_loader::{Symbols, first_object};
use rankline_mpi_abi::Library;

use super::Answer::{self, Maybe, No, Yes};
use super::load;
use crate::record::programs;

const SYMBOLS: [&str; 8] = [
    "MPI_Init",
    "PMPI_Init",
    "PMPI_Comm_test_inter",
    "omp_get_thread_num",
    "GOMP_parallel",
    "__kmpc_fork_call",
    "__cyg_profile_func_enter",
    "Py_BytesMain",
];

/// An executable or a library.
pub struct Object {
    pub path: PathBuf,
    pub machine: u16,
    pub has_lines: bool,
    /// Its debug information has been moved to a file of its own.
    pub has_debug_link: bool,
    pub is_stripped: bool,
    /// Those of `SYMBOLS` that it has, and whether it defines them.
    symbols: Vec<(&'static str, bool)>,
}

impl Object {
    pub fn read(path: &Path) -> Option<Self> {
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

    pub fn defines(&self, name: &str) -> bool {
        self.symbols.contains(&(name, true))
    }

    pub fn uses(&self, name: &str) -> bool {
        self.symbols.contains(&(name, false))
    }
}

/// Asks the library as the tracer will.
pub fn mpi(path: &Path) -> Answer {
    if let Err(error) = load(path) {
        return Maybe(format!("cannot load it apart from the program: {error}"));
    }
    // The loader knows a file by the name under which it first met it, and finds a bare name by itself.
    let is_it = |loaded: &Path| {
        loaded.file_name() == Some(path.as_os_str())
            || loaded.canonicalize().is_ok_and(|it| path.canonicalize().ok() == Some(it))
    };
    let found = first_object(|object| {
        let loaded = Path::new(OsStr::from_bytes(object.path.to_bytes()));
        is_it(loaded).then(|| (loaded.to_owned(), Symbols::of(object)))
    });
    let (path, symbols) = found.unwrap_or((path.into(), None));
    let path = path.display();
    match symbols.and_then(Library::of) {
        // Open MPI goes on to describe its packaging.
        Some(library) => Yes(format!("{} ({path})", library.version().split(", package").next().unwrap_or_default())),
        None => No(format!("{path} is not Open MPI, of the MPICH family or the standard ABI, so it runs untraced")),
    }
}

pub fn openmp(runtime: &Object) -> Answer {
    let path = runtime.path.display();
    // Conda links `libgomp.so.1` to LLVM's runtime.
    let file = runtime.path.canonicalize().unwrap_or_default();
    let is_known = ["libomp", "libiomp"].iter().any(|name| file.to_string_lossy().contains(name));
    match (runtime.defines("__kmpc_fork_call"), runtime.defines("GOMP_parallel")) {
        (true, _) if programs::are_openmp_tools_off() => {
            No(format!("OMP_TOOL=disabled keeps {path} from reporting; unset it"))
        }
        (true, _) if is_known => Yes(format!("LLVM's or Intel's runtime ({path})")),
        (false, true) => Yes(format!("GCC's runtime ({path})")),
        _ => Maybe(format!("the runtime in {path} is traced only if it offers OMPT")),
    }
}
