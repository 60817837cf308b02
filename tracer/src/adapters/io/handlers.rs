//! Reads the arguments of each family of file functions.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rankline_trace_format::FileId;

use super::descriptors::{self, Descriptor};
use super::files;
use super::wrapper::{Begun, Function, Moved, aside, is_watching};
use crate::adapters::sampling;
use crate::binding::{Arguments, Binding, Outcome};
use crate::core::memory::{self, Memory, Probed};
use crate::core::signal_masks::with_signals_blocked;
use crate::core::system::keeping_errno;

/// Of `_fileno` among the `int`s of glibc's `FILE`, which is part of its ABI.
const DESCRIPTOR_IN_STREAM: usize = 28;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handle {
    Descriptor,
    Stream,
}

impl Handle {
    #[inline(always)]
    fn in_first_argument(self, call: Arguments) -> Descriptor {
        Descriptor(if self == Self::Stream { call.element(0, DESCRIPTOR_IN_STREAM) } else { call.int(0) })
    }

    /// For a stream that need not have one.
    fn descriptor(self, word: usize) -> Descriptor {
        Descriptor(match self {
            Self::Descriptor => word as i32,
            Self::Stream if word == 0 => -1,
            // SAFETY: the program has passed the stream, or is being given it.
            Self::Stream => keeping_errno(|| unsafe { libc::fileno(word as *mut libc::FILE) }),
        })
    }
}

#[inline(always)]
fn file_of(descriptor: Descriptor) -> Option<FileId> {
    match descriptor.known_file() {
        Some(None) => None,
        _ if !is_watching() => None,
        Some(file) => file,
        None => aside(|| descriptor.look_up()),
    }
}

fn bytes_moved(result: usize) -> u64 {
    (result as isize).max(0) as u64
}

/// (handle, buffer, count, offset)
pub struct Transfer {
    pub function: &'static Function,
    pub handle: Handle,
    pub is_vector: bool,
    pub has_offset: bool,
}

fn vector_bytes(call: Arguments) -> Option<u64> {
    let count = usize::try_from(call.int(2)).ok().filter(|&count| count <= libc::UIO_MAXIOV as usize)?;
    let mut memory = Probed::default();
    let len = |part| memory.word(call.word(1).wrapping_add(part * size_of::<libc::iovec>() + 8)).map(|len| len as u64);
    keeping_errno(|| (0..count).map(len).try_fold(0u64, |sum, len| sum.checked_add(len?)))
}

pub extern "C-unwind" fn transfer(call: Arguments, binding: &'static Binding<Transfer>) -> Outcome {
    let &Transfer { function, handle, is_vector, has_offset } = binding.details;
    let descriptor = handle.in_first_argument(call);
    // `preadv2` and `pwritev2` take -1 for the descriptor's own.
    let offset = Some(call.word(3) as u64).filter(|&offset| has_offset && offset != u64::MAX);
    let asked = || if is_vector { vector_bytes(call).unwrap_or(0) } else { call.word(2) as u64 };
    let Some(begun) = file_of(descriptor).and_then(|file| Begun::new(call, function, file, asked())) else {
        if offset.is_none() {
            descriptor.lose_offset();
        }
        return sampling::time_blocking(call, binding.definition);
    };
    let result = call.call(binding.definition);
    let bytes = bytes_moved(result);
    begun.end(|| Moved { bytes, offset: offset.or_else(|| descriptor.advance(bytes)) });
    Outcome::returning(result)
}

/// With the positions of the two descriptors. It is recorded as a read within a write.
pub struct Copy {
    pub from: (&'static Function, usize),
    pub to: (&'static Function, usize),
}

pub extern "C-unwind" fn copy(call: Arguments, binding: &'static Binding<Copy>) -> Outcome {
    let [writing, reading] = [binding.details.to, binding.details.from].map(|(function, position)| {
        let descriptor = Descriptor(call.int(position));
        descriptor.lose_offset();
        Begun::new(call, function, file_of(descriptor)?, 0)
    });
    let result = call.call(binding.definition);
    for begun in [reading, writing].into_iter().flatten() {
        begun.end(|| Moved { bytes: bytes_moved(result), offset: None });
    }
    Outcome::returning(result)
}

/// `aio_return`, which is the first to know how much was moved. With the functions for a read and for a write.
pub extern "C-unwind" fn asynchronous_result(call: Arguments, binding: &'static Binding<[&Function; 2]>) -> Outcome {
    // SAFETY: the function reads the same request.
    let request = unsafe { &*(call.word(0) as *const libc::aiocb) };
    // The C library notes the operation there, with a high bit for the 64-bit names.
    let function = binding.details.get(request.aio_lio_opcode as usize & 0x7f);
    let file = file_of(Descriptor(request.aio_fildes));
    let begun =
        function.zip(file).and_then(|(function, file)| Begun::new(call, function, file, request.aio_nbytes as u64));
    let result = call.call(binding.definition);
    begun.inspect(|begun| begun.end(|| Moved { bytes: bytes_moved(result), offset: Some(request.aio_offset as u64) }));
    Outcome::returning(result)
}

fn without_bytes(call: Arguments, definition: usize, function: &'static Function, file: Option<FileId>) -> Outcome {
    let Some(begun) = file.and_then(|file| Begun::new(call, function, file, 0)) else {
        return Outcome::passing_on_to(definition);
    };
    let result = call.call(definition);
    begun.end(Moved::default);
    Outcome::returning(result)
}

/// (descriptor, ...)
pub extern "C-unwind" fn on_descriptor(call: Arguments, binding: &'static Binding<Function>) -> Outcome {
    without_bytes(call, binding.definition, binding.details, file_of(Descriptor(call.int(0))))
}

/// The position of a name, and whether the argument before it is the descriptor of its folder.
#[derive(Clone, Copy)]
pub struct Name(pub usize, pub bool);

impl Name {
    fn path(self, call: Arguments) -> Option<PathBuf> {
        let Self(position, has_folder) = self;
        memory::is_readable(call.word(position) & !7).then_some(())?;
        let name = Some(call.c_str(position)).filter(|name| !name.is_empty())?;
        let folder = || match has_folder.then(|| call.int(position - 1)) {
            None | Some(libc::AT_FDCWD) => std::env::current_dir().ok(),
            Some(folder) => Descriptor(folder).path(),
        };
        files::absolute(Path::new(OsStr::from_bytes(name.to_bytes())), folder)
    }
}

/// It allocates often, and each time would block signals anew.
fn naming<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    aside(|| with_signals_blocked(work))
}

pub extern "C-unwind" fn on_name(call: Arguments, binding: &'static Binding<(&Function, Name)>) -> Outcome {
    let &(function, name) = binding.details;
    let file =
        (is_watching() && descriptors::are_ours()).then(|| naming(|| files::at(&name.path(call)?, false))).flatten();
    without_bytes(call, binding.definition, function, file)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    /// Flags follow the name.
    Flags,
    Create,
    /// These three have a mode after the name.
    Stream,
    Reopen,
    Command,
}

pub extern "C-unwind" fn open(call: Arguments, binding: &'static Binding<(&Function, Name, Opening)>) -> Outcome {
    let &(function, name, opening) = binding.details;
    let reopened = (opening == Opening::Reopen).then(|| Handle::Stream.descriptor(call.word(2)));
    if !is_watching() || !descriptors::are_ours() {
        reopened.inspect(|descriptor| descriptor.forget());
        return binding.pass_on();
    }
    let is_written = match opening {
        Opening::Flags => call.int(name.0 + 1) & libc::O_ACCMODE != libc::O_RDONLY,
        Opening::Create => true,
        _ => call.element::<u8>(1, 0) != b'r',
    };
    let file = naming(|| match opening {
        Opening::Command => Some(Some(files::named(&format!("| {}", call.text(0))))),
        // `/dev/stdout` may be a file, so it is looked up later.
        _ => name.path(call).filter(|path| !path.starts_with("/dev")).map(|path| files::at(&path, is_written)),
    });
    let begun = file.flatten().and_then(|file| Begun::new(call, function, file, 0));
    let result = call.call(binding.definition);
    let (handle, appends) = match opening {
        Opening::Flags => (Handle::Descriptor, call.int(name.0 + 1) & libc::O_APPEND != 0),
        Opening::Create => (Handle::Descriptor, false),
        _ => (Handle::Stream, call.element::<u8>(1, 0) == b'a'),
    };
    reopened.inspect(|descriptor| descriptor.forget());
    match file {
        Some(file) => handle.descriptor(result).set(file, (!appends).then_some(0)),
        None => handle.descriptor(result).forget(),
    }
    begun.inspect(|begun| begun.end(Moved::default));
    Outcome::returning(result)
}

/// A stream writes its last bytes first, and then comes to [`close_unseen`].
pub extern "C-unwind" fn close(call: Arguments, binding: &'static Binding<(&Function, Handle)>) -> Outcome {
    let &(function, handle) = binding.details;
    let descriptor = handle.descriptor(call.word(0));
    let file = descriptor.known_file().flatten().filter(|_| is_watching() && descriptors::are_ours());
    if handle == Handle::Descriptor {
        descriptor.forget();
    }
    without_bytes(call, binding.definition, function, file)
}

pub extern "C-unwind" fn close_unseen(call: Arguments, binding: &'static Binding) -> Outcome {
    Handle::Stream.in_first_argument(call).forget();
    binding.pass_on()
}

pub extern "C-unwind" fn close_folder(call: Arguments, binding: &'static Binding) -> Outcome {
    if call.word(0) != 0 {
        // SAFETY: the function reads the same descriptor.
        Descriptor(unsafe { libc::dirfd(call.word(0) as *mut libc::DIR) }).forget();
    }
    binding.pass_on()
}

/// (first, last), and whether it has the second.
pub extern "C-unwind" fn close_range(call: Arguments, binding: &'static Binding<bool>) -> Outcome {
    descriptors::forget_all(call.int(0).max(0) as u32..=if *binding.details { call.int(1) as u32 } else { u32::MAX });
    binding.pass_on()
}

pub extern "C-unwind" fn seek(call: Arguments, binding: &'static Binding<Handle>) -> Outcome {
    let descriptor = binding.details.in_first_argument(call);
    if descriptor.known_file().flatten().is_none() {
        return binding.pass_on();
    }
    let result = call.call(binding.definition);
    u64::try_from(result as isize).into_iter().for_each(|offset| descriptor.seek(offset));
    Outcome::returning(result)
}

/// (old, ...). The two share an offset.
pub extern "C-unwind" fn duplicate(call: Arguments, binding: &'static Binding) -> Outcome {
    let (old, result) = (Descriptor(call.int(0)), call.call(binding.definition));
    let new = Descriptor(result as i32);
    old.lose_offset();
    match old.known_file() {
        Some(file) if descriptors::are_ours() => new.set(file, None),
        _ => new.forget(),
    }
    Outcome::returning(result)
}

/// (descriptor, command, argument)
pub extern "C-unwind" fn control(call: Arguments, binding: &'static Binding) -> Outcome {
    match call.int(1) {
        libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => return duplicate(call, binding),
        libc::F_SETFL if call.int(2) & libc::O_APPEND != 0 => Descriptor(call.int(0)).lose_offset(),
        _ => {}
    }
    binding.pass_on()
}
