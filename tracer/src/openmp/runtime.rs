//! Finds the OpenMP runtime that a call was meant for. A Python process may hold several private copies of libgomp,
//! and a region forked by one would be unknown to another.

use std::cell::Cell;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock, RwLock};

use rankline_mpi_abi::loader::{Scope, object_at, own_addresses};
use rustc_hash::FxHashMap;

use crate::export::{Export, NextDefinition, Outcome};
use crate::process;
use crate::system;

const LANDMARK: &CStr = c"omp_get_thread_num";

static OURS: LazyLock<Range<usize>> = LazyLock::new(own_addresses);
/// The runtime that the whole process sees, which then serves every caller.
static GLOBAL: LazyLock<Option<&Runtime>> = LazyLock::new(|| system::keeping_errno(|| Runtime::in_scope(Scope::NEXT)));
static FIRST: OnceLock<Range<usize>> = OnceLock::new();

thread_local! {
    static LAST_USED: Cell<Option<&'static Runtime>> = const { Cell::new(None) };
}

pub struct Runtime {
    scope: Scope,
    /// It reports through OMPT, even for code that GCC compiled.
    pub has_ompt: bool,
    pub thread_number: extern "C" fn() -> u32,
    pub team_size: extern "C" fn() -> u32,
    pub default_team_size: extern "C" fn() -> u32,
    pub thread_limit: extern "C" fn() -> u32,
    pub level: extern "C" fn() -> u32,
    pub is_dynamic: extern "C" fn() -> u32,
    /// For a runtime that is not the global one, by the address of the export.
    functions: RwLock<FxHashMap<usize, usize>>,
}

/// A replaced function of the runtime.
pub struct Function<T> {
    pub details: T,
    in_global_runtime: AtomicUsize,
}

impl<T> Function<T> {
    pub const fn new(details: T) -> Self {
        Self { details, in_global_runtime: AtomicUsize::new(0) }
    }
}

/// Exports functions that are handled alike.
macro_rules! export_from_runtime {
    ($handler:ident: $type:ty { $($($name:literal)+ => $details:expr;)* }) => {$($(
        const _: () = {
            static FUNCTION: Function<$type> = Function::new($details);
            $crate::export::export!($name, $handler, Function<$type>, &FUNCTION);
        };
    )+)*};
}
pub(super) use export_from_runtime;

impl Runtime {
    fn in_scope(scope: Scope) -> Option<&'static Self> {
        let landmark = scope.symbol(LANDMARK)?;
        note_runtime_at(landmark);
        // SAFETY: these functions of the OpenMP API take nothing and return an `int`.
        let question =
            |name| Some(unsafe { std::mem::transmute::<usize, extern "C" fn() -> u32>(scope.symbol(name)?) });
        Some(Box::leak(Box::new(Self {
            scope,
            has_ompt: Scope::around(landmark).is_some_and(|own| own.symbol(c"__kmpc_fork_call").is_some()),
            thread_number: question(LANDMARK)?,
            team_size: question(c"omp_get_num_threads")?,
            default_team_size: question(c"omp_get_max_threads")?,
            thread_limit: question(c"omp_get_thread_limit")?,
            level: question(c"omp_get_level")?,
            is_dynamic: question(c"omp_get_dynamic")?,
            functions: RwLock::default(),
        })))
    }

    /// The runtime that the code at `caller` is linked to, and its function that `export` hides.
    #[inline(always)]
    pub fn resolve<T>(export: &'static Export<Function<T>>, caller: usize) -> Option<(&'static Self, usize)> {
        let Some(runtime) = *GLOBAL else { return Self::resolve_privately(export.next.name, caller) };
        let known = &export.details.in_global_runtime;
        if known.load(Relaxed) == 0 {
            known.store(runtime.look_up(export.next.name)?, Relaxed);
        }
        Some((runtime, known.load(Relaxed)))
    }

    #[cold]
    fn look_up(&self, name: &CStr) -> Option<usize> {
        // libgomp also keeps the locks of OpenMP 2.5, which are laid out differently.
        system::keeping_errno(|| self.scope.versioned_symbol(name, c"OMP_3.0").or_else(|| self.scope.symbol(name)))
    }

    #[inline(never)]
    fn resolve_privately(name: &'static CStr, caller: usize) -> Option<(&'static Self, usize)> {
        static CALLERS: RwLock<Vec<(Range<usize>, Option<&Runtime>)>> = RwLock::new(Vec::new());
        let known = CALLERS.read().ok()?.iter().find(|(code, _)| code.contains(&caller)).map(|&(_, runtime)| runtime);
        let linked = known.unwrap_or_else(|| {
            let code = object_at(caller, |object| object.addresses())?;
            let runtime = system::keeping_errno(|| Self::in_scope(Scope::around(caller)?));
            CALLERS.write().ok()?.push((code, runtime));
            runtime
        });
        // A tail call, or one from generated code, tells nothing about the caller.
        let any = || system::keeping_errno(|| Self::in_scope(Scope::defining(LANDMARK)?));
        let runtime = linked.or(LAST_USED.get()).or_else(any)?;
        runtime.note_use();
        let known = runtime.functions.read().ok()?.get(&name.as_ptr().addr()).copied();
        let function = known.or_else(|| {
            let function = runtime.look_up(name)?;
            runtime.functions.write().ok()?.insert(name.as_ptr().addr(), function);
            Some(function)
        });
        Some((runtime, function?))
    }

    /// This thread is about to run code of the program for this runtime.
    #[inline(always)]
    pub fn note_use(&'static self) {
        if self.scope != Scope::NEXT {
            LAST_USED.set(Some(self));
        }
    }
}

/// For a call that no whole runtime serves. A stand-in may have the function; if not, the loader would have ended the
/// program at this call too.
#[cold]
pub fn missing(next: &NextDefinition) -> Outcome {
    next.address().map(Outcome::passing_on_to).unwrap_or_else(|| {
        process::warn(format_args!("the program called {:?}, which its OpenMP runtime lacks", next.name));
        std::process::abort()
    })
}

pub fn note_runtime_at(address: usize) {
    if let Some(code) = object_at(address, |object| object.addresses()).filter(|code| !is_executable(code)) {
        FIRST.get_or_init(|| code);
    }
}

/// A runtime that is linked statically cannot be told from the program.
fn is_executable(code: &Range<usize>) -> bool {
    object_at(code.start, |object| object.path.is_empty()) == Some(true)
}

pub fn is_ours_or_a_runtime(address: usize) -> bool {
    OURS.contains(&address) || FIRST.get().is_some_and(|code| code.contains(&address))
}
