//! How the tracer becomes the OMPT tool of a runtime. A runtime takes one tool, and one that the user has chosen wins.
//!
//! A runtime calls the first `ompt_start_tool` in its scope. That is a tool's, or else its own, which asks `dlsym` for
//! the next. The tracer answers where that search would end with no tool.

use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankline_loader::{Symbols, first_object};
use rankline_setup::progress::Progress;

use super::{ompt, runtime};
use crate::binding::{Arguments, Binding, Definer, Interception, Outcome, sanitizer};
use crate::core::{system, warnings};

const START_TOOL: &CStr = c"ompt_start_tool";

pub fn intercept(definer: &mut Definer) {
    if is_tool(definer.symbols) {
        definer.intercept(&(), [&Interception::new(START_TOOL, start_other_tool)]);
    }
}

fn is_tool(symbols: Symbols) -> bool {
    symbols.defines(START_TOOL) && !runtime::has_ompt(symbols)
}

/// Whether a search with `RTLD_NEXT` is a runtime's, and would find no tool.
pub fn is_asking_for_tool(name: &CStr) -> bool {
    name == START_TOOL && first_object(|object| Symbols::of(object).filter(|&symbols| is_tool(symbols))).is_none()
}

/// The address of the tracer's `ompt_start_tool`.
pub fn tool_entry() -> usize {
    start_unless_another_follows as *const () as usize
}

extern "C" fn start_unless_another_follows() -> usize {
    system::keeping_errno(|| {
        // The runtime tries these next. Without Archer, ThreadSanitizer reports races that are none.
        if std::env::var_os("OMP_TOOL_LIBRARIES").is_some_and(|libraries| !libraries.is_empty()) {
            give_way("the tool in OMP_TOOL_LIBRARIES");
        } else if sanitizer::checks_threads() {
            give_way("ThreadSanitizer");
        } else {
            return ompt::start_tool();
        }
        0
    })
}

extern "C-unwind" fn start_other_tool(call: Arguments, binding: &'static Binding) -> Outcome {
    Outcome::returning(match call.call(binding.definition) {
        0 => start_unless_another_follows(),
        // It has asked the next tool, which declined.
        ours if ours == ompt::start_tool() => ours,
        theirs => {
            system::keeping_errno(|| give_way("another tool"));
            theirs
        }
    })
}

fn give_way(to: &str) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.swap(true, Relaxed) {
        warnings::warn_for_all_ranks(format_args!(
            "OpenMP constructs are not recorded, as the runtime reports to one tool only and {to} comes first"
        ));
        warnings::report(Progress::Explained, b"");
    }
}
