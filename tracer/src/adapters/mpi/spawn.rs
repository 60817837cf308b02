//! Has spawned ranks recorded too. The launcher starts them, so they inherit nothing from a `record` inside it.
//!
//! Their commands are run through `env`, as no MPI has a standard way to give them variables.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rankline_mpi_abi::Library;
use rankline_setup::settings;

use super::communicators::{Create, Origin};
use super::{Call, Handler};
use crate::binding::Arguments;
use crate::core::origin::ORIGIN;
use crate::core::{current, system, warnings};

const ENV: &CStr = c"/usr/bin/env";

pub enum Spawn {
    /// (command, arguments, count, info, root, communicator, new communicator)
    One,
    /// (how many, commands, arguments, counts, infos, root, communicator, new communicator)
    Multiple,
}

impl Spawn {
    fn root(&self) -> usize {
        if matches!(self, Self::One) { 4 } else { 5 }
    }

    fn create(&self) -> Create {
        Create(Origin::TwoSides(self.root() + 1), self.root() + 2)
    }

    /// The other ranks' commands mean nothing, and may be wild pointers.
    fn is_root(&self, mpi: &Library, call: Arguments) -> bool {
        let comm = mpi.abi.handle(call.word(self.root() + 1));
        // SAFETY: the program passes a live communicator, and the groups are freed after their last use.
        comm != mpi.abi.comm_null
            && unsafe {
                let (local, remote) = mpi.groups_of(comm);
                let (rank, _) = mpi.place_in(local);
                [Some(local), remote].into_iter().flatten().for_each(|group| mpi.free_group(group));
                rank as i32 == call.int(self.root())
            }
    }

    fn pass_on_tracer(&self, call: Arguments) {
        if let Self::One = self {
            let (command, arguments) = with_tracer(call.word(0), call.word(1));
            call.replace(0, command);
            call.replace(1, arguments);
        } else {
            let each = |index| with_tracer(call.element(1, index), call.element(2, index));
            let (commands, arguments): (Vec<_>, Vec<_>) = (0..call.int(0).max(0) as usize).map(each).unzip();
            call.replace(1, commands.leak().as_ptr() as usize);
            call.replace(2, arguments.leak().as_ptr() as usize);
        }
    }
}

impl Handler for Spawn {
    type State = <Create as Handler>::State;

    fn amend(&self, mpi: &Library, arguments: Arguments) {
        if ORIGIN.settings.task_record_id.is_some() {
            let amend = || self.is_root(mpi, arguments).then(|| self.pass_on_tracer(arguments));
            system::keeping_errno(|| system::uncancelled(|| current::unrecorded(amend)));
        }
    }

    fn before(&self, call: &mut Call) -> Self::State {
        self.create().before(call)
    }

    fn after(&self, call: &mut Call, state: Self::State) {
        self.create().after(call, state);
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
