//! Has spawned ranks recorded too. The launcher starts them, so they inherit nothing from a `record` inside it.
//!
//! Their commands are run through `env`, as no MPI has a standard way to give them variables.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rankline_mpi_abi::{Family, Handle, Library};
use rankline_setup::settings;

use super::call::Call;
use super::communicators::{Create, Origin};
use super::handler::Handler;
use super::parameters::{NamedArguments, Parameter};
use super::purpose::Purpose;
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

    fn pass_on_tracer(&self, mpi: &Library, call: NamedArguments) {
        use Parameter::{Argv, Command, Count, Info};
        if let Self::One = self {
            let (command, arguments) =
                with_tracer(mpi, call.word(Command), call.word(Argv), mpi.abi.handle(call.word(Info)));
            call.replace(Command, command);
            call.replace(Argv, arguments);
        } else {
            let each = |index| {
                // SAFETY: the root passes an info for each command.
                let info = unsafe { mpi.abi.handle_at(call.word(Info), index) };
                with_tracer(mpi, call.element(Command, index), call.element(Argv, index), info)
            };
            let (commands, arguments): (Vec<_>, Vec<_>) = (0..call.int(Count).max(0) as usize).map(each).unzip();
            call.replace(Command, commands.leak().as_ptr() as usize);
            call.replace(Argv, arguments.leak().as_ptr() as usize);
        }
    }
}

impl Handler for Spawn {
    type State = <Create as Handler>::State;

    fn purpose(&self) -> Purpose {
        Purpose::MakeCommunicator
    }

    fn amend(&self, mpi: &Library, arguments: NamedArguments) {
        if ORIGIN.settings.task_record_id.is_some() {
            let amend = || self.is_root(mpi, arguments).then(|| self.pass_on_tracer(mpi, arguments));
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
fn with_tracer(mpi: &Library, command: usize, arguments: usize, info: Handle) -> (usize, usize) {
    // SAFETY: a string, and a list of them that is null or ends with a null pointer.
    let (name, words) = unsafe {
        let word = |index| (arguments != 0).then(|| *(arguments as *const usize).add(index)).filter(|&word| word != 0);
        (if command == 0 { c"" } else { CStr::from_ptr(command as *const _) }, (0..).map_while(word))
    };
    let Some(program) = find(mpi, name, info).filter(|_| is_program(as_path(ENV))) else {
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

fn as_path(text: &CStr) -> &Path {
    OsStr::from_bytes(text.to_bytes()).as_ref()
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

/// The word by which `env` finds what the launcher would. `None` where that is not sure.
fn find(mpi: &Library, command: &CStr, info: Handle) -> Option<PathBuf> {
    // SAFETY: the call is about to read this info too.
    let [folder, search_path] = [c"wdir", c"path"].map(|key| unsafe { mpi.info_value(info, key) });
    // `env` would take the one for an assignment, and launchers disagree on the meaning of the other.
    if command.to_bytes().contains(&b'=') || search_path.is_some() {
        return None;
    }
    let (folder, path) = (as_path(folder.as_deref().unwrap_or(c".")), as_path(command));
    let is_found = |path: &Path| is_program(&folder.join(path));
    if command.to_bytes().contains(&b'/') {
        return is_found(path).then(|| path.into());
    }
    if std::env::split_paths(&std::env::var_os("PATH")?).any(|on_path| is_found(&on_path.join(path))) {
        return Some(path.into());
    }
    (mpi.abi.family == Family::OpenMpi && is_found(path)).then(|| Path::new(".").join(path))
}
