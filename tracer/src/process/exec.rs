//! The calls that start another program. The trace is saved first, and the tracer follows into the new program.
//!
//! They are often made after `vfork`, so nothing here allocates or changes the caller's memory.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::io::Write;

use rankline_setup::progress::Progress;
use rankline_trace_format::EndingKind;

use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::origin::ORIGIN;
use crate::core::{flush, recording, system, warnings};

const PRELOAD: &[u8] = b"LD_PRELOAD=";
/// A copy of the environment lies on the stack.
const MOST_VARIABLES: usize = 2048;
const LONGEST_PRELOAD: usize = 4096;

type Strings = *const *const c_char;

#[derive(Clone, Copy)]
enum Form {
    /// With the position of the environment.
    Given(usize),
    /// (path, arguments)
    Vector { searches: bool },
    /// (path, argument, ..., null), and then the environment if it takes one.
    List { searches: bool, takes_environment: bool },
}

struct Start {
    form: Form,
    /// The position of the program's path.
    path: Option<usize>,
    replaces_process: bool,
}

const fn exec(form: Form) -> Start {
    Start { form, path: Some(0), replaces_process: true }
}

const SPAWN: Start = Start { form: Form::Given(5), path: Some(1), replaces_process: false };

pub static INTERCEPTED: &[Interception] = &[
    Interception::with_details(c"execl", start, &exec(Form::List { searches: false, takes_environment: false })),
    Interception::with_details(c"execle", start, &exec(Form::List { searches: false, takes_environment: true })),
    Interception::with_details(c"execlp", start, &exec(Form::List { searches: true, takes_environment: false })),
    Interception::with_details(c"execv", start, &exec(Form::Vector { searches: false })),
    Interception::with_details(c"execvp", start, &exec(Form::Vector { searches: true })),
    Interception::with_details(c"execve", start, &exec(Form::Given(2))),
    Interception::with_details(c"execvpe", start, &exec(Form::Given(2))),
    Interception::with_details(c"fexecve", start, &Start { path: None, ..exec(Form::Given(2)) }),
    Interception::with_details(c"posix_spawn", start, &SPAWN),
    Interception::with_details(c"posix_spawnp", start, &SPAWN),
];

impl Form {
    fn environment(self, call: Arguments) -> Strings {
        match self {
            Self::Given(position) => call.word(position) as Strings,
            Self::List { takes_environment: true, .. } => {
                call.word((1..).find(|&position| call.word(position) == 0).unwrap_or(0) + 1) as Strings
            }
            _ => system::environment(),
        }
    }
}

/// The strings of an environment, which the call is about to read too.
fn variables<'a>(environment: Strings) -> impl Iterator<Item = &'a CStr> {
    (0..).map_while(move |index| {
        // SAFETY: the array is null or ends with a null pointer, and holds strings before that.
        unsafe {
            environment.as_ref().and_then(|_| (*environment.add(index)).as_ref()).map(|text| CStr::from_ptr(text))
        }
    })
}

extern "C-unwind" fn start(call: Arguments, binding: &'static Binding<Start>) -> Outcome {
    if !binding.details.replaces_process || !recording::has_writer() {
        return follow(call, binding).map_or(binding.pass_on(), Outcome::returning);
    }
    flush::write_ending(EndingKind::Exited, 0);
    let failure = follow(call, binding).unwrap_or_else(|| make(call, binding, binding.details.form.environment(call)));
    flush::write_ending(EndingKind::Withdrawn, 0);
    Outcome::returning(failure)
}

/// Makes the call if that is needed to keep the tracer in the environment, and then gives its result.
fn follow(call: Arguments, binding: &Binding<Start>) -> Option<usize> {
    let Start { form, path, .. } = *binding.details;
    // Without `record`, `LD_PRELOAD` is the user's own business.
    ORIGIN.settings.record_id.or(ORIGIN.settings.task_record_id)?;
    let environment = form.environment(call);
    // The loader takes the last.
    let preloaded = variables(environment).filter_map(|variable| variable.to_bytes().strip_prefix(PRELOAD)).last();
    let preloaded = preloaded.unwrap_or_default();
    let libraries = || preloaded.split(|byte| b": ".contains(byte)).filter(|library| !library.is_empty());
    let has_tracer = libraries().any(|library| library.ends_with(b"/librankline.so"));
    let has_settings = variables(environment).any(|variable| variable.to_bytes().starts_with(b"RANKLINE_OUTPUT="));
    // SAFETY: the path is a string.
    let is_hidden = || system::keeping_errno(|| unsafe { libc::access(ORIGIN.tracer_path.as_ptr(), libc::R_OK) } != 0);
    let obstacle = match () {
        () if is_hidden() => Progress::TracerHidden,
        () if has_tracer => return None,
        // A script that sets the variable wants its own library. One that clears it wants none, and gets none.
        () if has_settings && libraries().next().is_some() => match start_with_tracer(call, binding, preloaded) {
            Some(result) => return Some(result),
            None => Progress::PreloadDropped,
        },
        () => Progress::PreloadDropped,
    };
    system::keeping_errno(|| warnings::report(obstacle, path.map_or(c"a program", |path| call.c_str(path)).to_bytes()));
    None
}

/// Makes the call with the tracer behind the `preloaded` libraries. `None` if the environment is too large for that.
#[cold]
#[inline(never)]
fn start_with_tracer(call: Arguments, binding: &Binding<Start>, preloaded: &[u8]) -> Option<usize> {
    let (mut assignment, mut copy) = ([0; LONGEST_PRELOAD], [std::ptr::null(); MOST_VARIABLES + 1]);
    let mut unwritten = &mut assignment[..];
    for part in [PRELOAD, preloaded, b":", ORIGIN.tracer_path.to_bytes_with_nul()] {
        unwritten.write_all(part).ok()?;
    }
    let form = binding.details.form;
    for (index, variable) in variables(form.environment(call)).enumerate() {
        let is_preload = variable.to_bytes().starts_with(PRELOAD);
        *copy[..MOST_VARIABLES].get_mut(index)? =
            if is_preload { assignment.as_ptr().cast() } else { variable.as_ptr() };
    }
    Some(make(call, binding, copy.as_ptr()))
}

/// Makes the call, with this environment.
fn make(call: Arguments, binding: &Binding<Start>, environment: Strings) -> usize {
    let (arguments, searches) = match binding.details.form {
        Form::Given(position) => {
            call.replace(position, environment as usize);
            return call.call(binding.definition);
        }
        Form::Vector { searches } => (call.word(1), searches),
        // The stub has laid the list out as an array.
        Form::List { searches, .. } => (call.stack_address() + size_of::<usize>(), searches),
    };
    let exec = if searches { libc::execvpe } else { libc::execve };
    // SAFETY: the program's own path and arguments, and its environment or a copy.
    unsafe { exec(call.word(0) as *const c_char, arguments as Strings, environment) as usize }
}
