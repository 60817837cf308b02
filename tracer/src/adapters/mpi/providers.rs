//! The objects that define MPI's functions: MPI libraries, profiling tools in front of them, and serial stand-ins.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankline_loader::{LoadedObject, Symbols};
use rankline_mpi_abi::Library;
use rankline_setup::progress::Progress;

use super::{errors, functions};
use crate::binding::{Arguments, Definer, Outcome};
use crate::core::notices::SingleNotice;
use crate::core::{current, recording, system, warnings};

pub static FURTHER_LIBRARY: SingleNotice = SingleNotice::new(
    "the program used more than one MPI library; calls of all are recorded, but only the first one's messages",
);

/// The library whose ranks and messages the trace has, by an address in it.
static FIRST: OnceLock<Option<usize>> = OnceLock::new();

pub struct Provider {
    /// Those of the object whose code serves the calls in the end.
    symbols: Symbols,
    path: String,
    standing: OnceLock<Standing>,
}

pub enum Standing {
    /// The first library that the program has called.
    First(Library),
    /// Another one has ranks and handles of its own, which must not be taken for the first one's.
    Further(Library),
    /// Its arguments cannot be read.
    Unknown,
}

pub fn intercept(definer: &mut Definer) {
    let (object, symbols) = (definer.object, definer.symbols);
    if definer.is_c_library() {
        definer.intercept(&(), errors::IN_C_LIBRARY);
    } else if Library::is_in(symbols) {
        recording::note_mpi_library();
        definer.intercept(Provider::new(object, symbols), functions::all().flatten().chain(errors::IN_MPI));
    } else if let Some((library, its_symbols)) = library_behind_tool(definer) {
        // What the tool then asks of the library is its own business, and not the program's.
        definer.intercept(Provider::new(library, its_symbols), functions::all().flatten());
    } else if functions::INITIALISERS.iter().any(|name| symbols.defines(name)) {
        definer.intercept(Provider::new(object, symbols), functions::initialisers().flatten());
    }
}

/// A profiling tool calls `PMPI_` functions that it does not have. Its calls go to the next object that has them.
fn library_behind_tool<'a>(definer: &Definer<'a>) -> Option<(&'a LoadedObject<'a>, Symbols)> {
    let is_tool = |symbols: Symbols| {
        symbols.references().any(|it| it.name().to_bytes().starts_with(b"PMPI_") && !symbols.defines(it.name()))
    };
    // The executable's calls of its own wrappers do not go through the loader.
    if definer.object.path.is_empty() {
        return None;
    }
    let is_end = |it: Symbols| Library::is_in(it) || it.defines(c"PMPI_Init") && !is_tool(it);
    let &(ref object, symbols) = definer.searched_next.iter().find(|&&(_, symbols)| is_end(symbols))?;
    // Asked first, as reading all references of a large library takes milliseconds.
    let wraps = || functions::all().flatten().any(|function| definer.symbols.defines(function.name));
    (Library::is_in(symbols) && wraps() && (is_tool(definer.symbols) || is_tool_by_look_up(definer)))
        .then_some((object, symbols))
}

/// EZTrace finds the functions that it wraps with `dlsym`. Serial stand-ins may use that too, but are not preloaded.
fn is_tool_by_look_up(definer: &Definer) -> bool {
    let name = Path::new(OsStr::from_bytes(definer.object.path.to_bytes())).file_name();
    let preloaded = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    let mut libraries = preloaded.as_bytes().split(|byte| b": ".contains(byte));
    libraries.any(|library| Path::new(OsStr::from_bytes(library)).file_name() == name)
        && definer.symbols.references().any(|reference| reference.name() == c"dlsym")
}

impl Provider {
    fn new(object: &LoadedObject, symbols: Symbols) -> &'static Self {
        let path = object.path.to_string_lossy().into_owned();
        Box::leak(Box::new(Self { symbols, path, standing: OnceLock::new() }))
    }

    #[inline(always)]
    pub fn known_standing(&self) -> Option<&Standing> {
        self.standing.get()
    }

    /// Decided at the first call, when the library can be asked what it is.
    #[inline(always)]
    pub fn standing(&self) -> &Standing {
        self.standing.get_or_init(|| {
            let Some(library) = system::keeping_errno(|| current::unrecorded(|| Library::of(self.symbols))) else {
                return Standing::Unknown;
            };
            let landmark = self.symbols.address_of(c"PMPI_Comm_test_inter");
            if *FIRST.get_or_init(|| landmark) == landmark {
                Standing::First(library)
            } else {
                Standing::Further(library)
            }
        })
    }

    /// An unknown library may hand its calls on to a known one, as MPItrampoline does. If not, the user is told.
    #[cold]
    pub fn run_untraced(&self, name: &str, call: Arguments, definition: usize) -> Outcome {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if !functions::INITIALISERS.iter().any(|initialiser| initialiser.to_bytes() == name.as_bytes()) {
            return Outcome::passing_on_to(definition);
        }
        let result = call.call(definition);
        if FIRST.get().is_none() && !HAS_WARNED.load(Relaxed) {
            system::keeping_errno(|| {
                // Stand-ins are no news, unless nothing else is recorded.
                if !self.symbols.defines(c"PMPI_Init") {
                    return warnings::report(Progress::StandIns, self.path.as_bytes());
                }
                HAS_WARNED.store(true, Relaxed);
                warnings::warn_for_all_ranks(format_args!(
                    "{} is not an MPI library that Rankline knows (Open MPI, the MPICH family or the standard ABI), so \
                     its calls run untraced",
                    self.path
                ));
                warnings::report(Progress::Explained, b"");
            });
        }
        Outcome::returning(result)
    }
}
