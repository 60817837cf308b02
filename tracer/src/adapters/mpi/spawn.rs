//! Has spawned ranks recorded too. The launcher starts them, so they inherit nothing from a `record` inside it.
//!
//! Their commands are run through `env`, as no MPI has a standard way to give them variables.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rankline_mpi_abi::Library;
use rankline_setup::settings;

use super::call::Call;
use super::communicators::{Create, Origin};
use super::handler::Handler;
use super::parameters::{NamedArguments, Parameter};
use crate::core::origin::ORIGIN;
use crate::core::{current, system, warnings};

const ENV: &CStr = c"/usr/bin/env";

pub enum Spawn {
    One,
    Multiple,
}

impl Spawn {
    /// The other ranks' commands mean nothing, and may be wild pointers.
    fn is_root(&self, mpi: &Library, call: NamedArguments) -> bool {
        let comm = mpi.abi.handle(call.word(Parameter::Comm));
        // SAFETY: the program passes a live communicator, and the groups are freed after their last use.
        comm != mpi.abi.comm_null
            && unsafe {
                let (local, remote) = mpi.groups_of(comm);
                let (rank, _) = mpi.place_in(local);
                [Some(local), remote].into_iter().flatten().for_each(|group| mpi.free_group(group));
                rank as i32 == call.int(Parameter::Root)
            }
    }

    fn pass_on_tracer(&self, call: NamedArguments) {
        if let Self::One = self {
            let (command, arguments) = with_tracer(call.word(Parameter::Command), call.word(Parameter::Argv));
            call.replace(Parameter::Command, command);
            call.replace(Parameter::Argv, arguments);
        } else {
            let each =
                |index| with_tracer(call.element(Parameter::Command, index), call.element(Parameter::Argv, index));
            let (commands, arguments): (Vec<_>, Vec<_>) =
                (0..call.int(Parameter::Count).max(0) as usize).map(each).unzip();
            call.replace(Parameter::Command, commands.leak().as_ptr() as usize);
            call.replace(Parameter::Argv, arguments.leak().as_ptr() as usize);
        }
    }
}

impl Handler for Spawn {
    type State = <Create as Handler>::State;

    fn amend(&self, mpi: &Library, arguments: NamedArguments) {
        if ORIGIN.settings.task_record_id.is_some() {
            let amend = || self.is_root(mpi, arguments).then(|| self.pass_on_tracer(arguments));
            system::keeping_errno(|| system::uncancelled(|| current::unrecorded(amend)));
        }
    }

    fn before(&self, call: &mut Call) -> Self::State {
        Create(Origin::TwoSides).before(call)
    }

    fn after(&self, call: &mut Call, state: Self::State) {
        Create(Origin::TwoSides).after(call, state);
    }
}

/// The addresses of a command and of its arguments, changed to run with the tracer. The new ones are never freed.
fn with_tracer(command: usize, arguments: usize) -> (usize, usize) {
    // SAFETY: a string, and a list of them that is null or ends with a null pointer.
    let (name, words) = unsafe {
        let word = |index| (arguments != 0).then(|| *(arguments as *const usize).add(index)).filter(|&word| word != 0);
        (if command == 0 { c"" } else { CStr::from_ptr(command as *const _) }, (0..).map_while(word))
    };
    let Some(program) = find(name).filter(|_| find(ENV).is_some()) else {
        // MPI is to report the failure, or to find the program by its own means.
        warnings::warn(format_args!(
            "spawned ranks of {name:?} may run untraced; put `rankline record` around the launcher to record them"
        ));
        return (command, arguments);
    };
    let is_passed_on = |name: &OsStr| {
        name.as_bytes().starts_with(b"RANKLINE_") && name != settings::LISTENER
            || name == "LD_PRELOAD"
            || name == "ASAN_OPTIONS"
    };
    let variables = std::env::vars_os().filter(|(name, _)| is_passed_on(name));
    let assignments = variables.map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
    let leaked = |text: Vec<u8>| CString::new(text).unwrap_or_default().into_raw() as usize;
    let added = assignments.chain([program.into_os_string().into_vec()]).map(leaked);
    (ENV.as_ptr() as usize, added.chain(words).chain([0]).collect::<Vec<_>>().leak().as_ptr() as usize)
}

/// The word by which `env` finds what a launcher would: on the path, or else in the current folder.
fn find(command: &CStr) -> Option<PathBuf> {
    let command = Path::new(OsStr::from_bytes(command.to_bytes()));
    let is_program = |path: &Path| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let found = if command.as_os_str().as_bytes().contains(&b'/') {
        is_program(command).then(|| command.into())
    } else {
        let folders = std::env::split_paths(&std::env::var_os("PATH")?).chain([".".into()]).collect::<Vec<_>>();
        folders.into_iter().map(|folder| folder.join(command)).find(|path| is_program(path))
    };
    // `env` would take it for an assignment.
    found.filter(|path: &PathBuf| !path.as_os_str().as_bytes().contains(&b'='))
}
