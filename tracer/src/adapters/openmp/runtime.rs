//! The OpenMP runtimes of the process. A Python process may hold several private copies, each with teams of its own.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankline_loader::{Symbols, object_at, own_addresses};

static OURS: LazyLock<Range<usize>> = LazyLock::new(own_addresses);
/// The start and the end of each runtime's addresses. Calls from any further runtime get a site inside it.
static CODE: [[AtomicUsize; 2]; 16] = [const { [const { AtomicUsize::new(0) }; 2] }; 16];
static CODE_LEN: AtomicUsize = AtomicUsize::new(0);

/// A runtime with libgomp's entry points, and the questions that can be put to it.
pub struct Runtime {
    pub thread_number: extern "C" fn() -> u32,
    pub team_size: extern "C" fn() -> u32,
    pub default_team_size: extern "C" fn() -> u32,
    pub thread_limit: extern "C" fn() -> u32,
    pub level: extern "C" fn() -> u32,
    pub is_dynamic: extern "C" fn() -> u32,
}

/// A table of functions that are handled alike, with the details of each.
macro_rules! handled_by {
    ($handler:ident: $type:ty { $($($name:literal)+ => $details:expr;)* }) => {
        &[$($({
            static DETAILS: $type = $details;
            Interception::with_details($crate::binding::symbol!($name), $handler, &DETAILS)
        },)+)*]
    };
}
pub(super) use handled_by;

/// It reports through OMPT, even for code that GCC compiled.
pub fn has_ompt(symbols: Symbols) -> bool {
    symbols.defines(c"__kmpc_fork_call")
}

impl Runtime {
    /// `None` for a tool in front of a runtime, and for the stand-ins that serial builds link.
    pub fn of(symbols: Symbols) -> Option<Self> {
        // SAFETY: these functions of the OpenMP API take nothing and return an `int`.
        let question =
            |name| Some(unsafe { std::mem::transmute::<usize, extern "C" fn() -> u32>(symbols.address_of(name)?) });
        symbols.defines(c"GOMP_barrier").then_some(())?;
        Some(Self {
            thread_number: question(c"omp_get_thread_num")?,
            team_size: question(c"omp_get_num_threads")?,
            default_team_size: question(c"omp_get_max_threads")?,
            thread_limit: question(c"omp_get_thread_limit")?,
            level: question(c"omp_get_level")?,
            is_dynamic: question(c"omp_get_dynamic")?,
        })
    }
}

fn known_code() -> impl Iterator<Item = &'static [AtomicUsize; 2]> {
    CODE.iter().take(CODE_LEN.load(Relaxed))
}

pub fn note_runtime_at(address: usize) {
    // A runtime that is linked statically cannot be told from the program.
    let library = object_at(address, |object| (!object.path.is_empty()).then(|| object.addresses())).flatten();
    if let Some(code) = library.filter(|_| !is_ours_or_a_runtime(address))
        && let Some([start, end]) = CODE.get(CODE_LEN.fetch_add(1, Relaxed))
    {
        start.store(code.start, Relaxed);
        end.store(code.end, Relaxed);
    }
}

pub fn forget_runtime(code: &Range<usize>) {
    known_code().filter(|[start, _]| start.load(Relaxed) == code.start).for_each(|[_, end]| end.store(0, Relaxed));
}

pub fn is_a_runtime(address: usize) -> bool {
    known_code().any(|[start, end]| (start.load(Relaxed)..end.load(Relaxed)).contains(&address))
}

pub fn is_ours_or_a_runtime(address: usize) -> bool {
    OURS.contains(&address) || is_a_runtime(address)
}
