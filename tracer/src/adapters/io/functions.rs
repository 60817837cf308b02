//! The file functions, under all the names that libraries import. The first name of each is that of its region.

use rankline_trace_format::IoOp;

use super::handlers::{self, Copy, Handle, Name, Opening, Transfer};
use super::wrapper::Function;
use crate::binding::Interception;

macro_rules! functions {
    ($($function:ident = $name:literal $op:ident,)*) => {
        $(static $function: Function = Function::new($name, IoOp::$op);)*
    };
}

functions! {
    READ = "read" Read,
    WRITE = "write" Write,
    PREAD = "pread" Read,
    PWRITE = "pwrite" Write,
    READV = "readv" Read,
    WRITEV = "writev" Write,
    PREADV = "preadv" Read,
    PWRITEV = "pwritev" Write,
    STREAM_READ = "read (stdio)" Read,
    STREAM_WRITE = "write (stdio)" Write,
    COPY_READ = "read (copy)" Read,
    COPY_WRITE = "write (copy)" Write,
    AIO_READ = "aio_read" Read,
    AIO_WRITE = "aio_write" Write,
    OPEN = "open" Open,
    FOPEN = "fopen" Open,
    POPEN = "popen" Open,
    CLOSE = "close" Close,
    FCLOSE = "fclose" Close,
    PCLOSE = "pclose" Close,
    FSYNC = "fsync" Flush,
    FDATASYNC = "fdatasync" Flush,
    FTRUNCATE = "ftruncate" Other,
    FALLOCATE = "fallocate" Other,
    FLOCK = "flock" Other,
    STAT = "stat" Other,
    ACCESS = "access" Other,
    UNLINK = "unlink" Other,
    RENAME = "rename" Other,
    MKDIR = "mkdir" Other,
}

macro_rules! table {
    ($($handler:ident($details:expr): $($name:literal),+;)*) => {
        &[$($(Interception::with_details($name, handlers::$handler, $details),)+)*]
    };
}

const fn plain(function: &'static Function) -> Transfer {
    Transfer { function, handle: Handle::Descriptor, is_vector: false, has_offset: false }
}

const FIRST: Name = Name(0, false);
const IN_FOLDER: Name = Name(1, true);
/// Before glibc 2.33, `stat` was a macro for a function that takes a version first.
const AFTER_VERSION: Name = Name(1, false);

pub static CALLED_BY_NAME: &[Interception] = table! {
    transfer(&plain(&READ)): c"read", c"__read", c"__read_chk";
    transfer(&plain(&WRITE)): c"write", c"__write";
    transfer(&Transfer { has_offset: true, ..plain(&PREAD) }): c"pread", c"pread64", c"__pread64", c"__pread_chk", c"__pread64_chk";
    transfer(&Transfer { has_offset: true, ..plain(&PWRITE) }): c"pwrite", c"pwrite64", c"__pwrite64";
    transfer(&Transfer { is_vector: true, ..plain(&READV) }): c"readv";
    transfer(&Transfer { is_vector: true, ..plain(&WRITEV) }): c"writev";
    transfer(&Transfer { is_vector: true, has_offset: true, ..plain(&PREADV) }): c"preadv", c"preadv64", c"preadv2", c"preadv64v2";
    transfer(&Transfer { is_vector: true, has_offset: true, ..plain(&PWRITEV) }): c"pwritev", c"pwritev64", c"pwritev2", c"pwritev64v2";
    copy(&Copy { from: (&COPY_READ, 1), to: (&COPY_WRITE, 0) }): c"sendfile", c"sendfile64";
    copy(&Copy { from: (&COPY_READ, 0), to: (&COPY_WRITE, 2) }): c"copy_file_range", c"splice";
    asynchronous_result(&[&AIO_READ, &AIO_WRITE]): c"aio_return", c"aio_return64";

    open(&(&OPEN, FIRST, Opening::Flags)): c"open", c"open64", c"__open", c"__open64", c"__open_2", c"__open64_2";
    open(&(&OPEN, IN_FOLDER, Opening::Flags)): c"openat", c"openat64", c"__openat_2", c"__openat64_2";
    open(&(&OPEN, FIRST, Opening::Create)): c"creat", c"creat64";
    open(&(&FOPEN, FIRST, Opening::Stream)): c"fopen", c"fopen64";
    open(&(&FOPEN, FIRST, Opening::Reopen)): c"freopen", c"freopen64";
    open(&(&POPEN, FIRST, Opening::Command)): c"popen";
    close(&(&CLOSE, Handle::Descriptor)): c"close", c"__close";
    close(&(&FCLOSE, Handle::Stream)): c"fclose";
    close(&(&PCLOSE, Handle::Stream)): c"pclose";

    on_descriptor(&FSYNC): c"fsync";
    on_descriptor(&FDATASYNC): c"fdatasync";
    on_descriptor(&FTRUNCATE): c"ftruncate", c"ftruncate64";
    on_descriptor(&FALLOCATE): c"fallocate", c"fallocate64", c"posix_fallocate", c"posix_fallocate64";
    on_descriptor(&FLOCK): c"flock";
    on_name(&(&STAT, FIRST)): c"stat", c"stat64", c"lstat", c"lstat64";
    on_name(&(&STAT, IN_FOLDER)): c"fstatat", c"fstatat64", c"statx";
    on_name(&(&STAT, AFTER_VERSION)): c"__xstat", c"__xstat64", c"__lxstat", c"__lxstat64";
    on_name(&(&STAT, Name(2, true))): c"__fxstatat", c"__fxstatat64";
    on_name(&(&ACCESS, FIRST)): c"access";
    on_name(&(&UNLINK, FIRST)): c"unlink", c"remove";
    on_name(&(&UNLINK, IN_FOLDER)): c"unlinkat";
    on_name(&(&RENAME, FIRST)): c"rename";
    on_name(&(&RENAME, IN_FOLDER)): c"renameat", c"renameat2";
    on_name(&(&MKDIR, FIRST)): c"mkdir";

    // These are followed and not recorded.
    seek(&Handle::Descriptor): c"lseek", c"lseek64", c"__lseek";
    duplicate(&()): c"dup", c"dup2", c"dup3", c"__dup2";
    control(&()): c"fcntl", c"fcntl64", c"__fcntl";
    close_folder(&()): c"closedir";
    close_range(&true): c"close_range";
    close_range(&false): c"closefrom";
};

/// Every stream has a table of the functions that reach the kernel.
pub static BEHIND_STDIO: &[Interception] = table! {
    transfer(&Transfer { handle: Handle::Stream, ..plain(&STREAM_READ) }): c"_IO_file_read";
    transfer(&Transfer { handle: Handle::Stream, ..plain(&STREAM_WRITE) }): c"_IO_file_write";
    seek(&Handle::Stream): c"_IO_file_seek";
    close_unseen(&()): c"_IO_file_close", c"_IO_proc_close";
};
