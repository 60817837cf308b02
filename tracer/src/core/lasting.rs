//! Memory that outlives the process: pieces of one nameless file, which the keeper holds open.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{LazyLock, Mutex, OnceLock};

use memmap2::{MmapMut, MmapOptions};

use super::{lock, system};

/// The file has this length from the start, as pages that are never touched cost nothing.
const FILE_BYTES: u64 = 1 << 36;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
pub enum Kind {
    Incomplete = 1,
    Journal,
    Row,
    Team,
    Ledger,
    Checkpoints,
}

/// # Safety
/// The type must be valid as all zeros, hold no pointer that the keeper follows, and be the only one of its kind.
pub unsafe trait Piece: Sync + 'static {
    const KIND: Kind;
}

#[repr(C)]
struct Headed<T> {
    /// The kind, the length in the file, and the value's address in the process.
    head: [u64; 3],
    value: T,
}

/// Set once the pieces no longer tell the whole story, as when one has had to lie in ordinary memory.
struct Incomplete(AtomicBool);

// SAFETY: a flag.
unsafe impl Piece for Incomplete {
    const KIND: Kind = Kind::Incomplete;
}

struct Store {
    /// Never closed, because the number may have become the program's.
    file: ManuallyDrop<File>,
    inode: (u64, u64),
    len: u64,
    used: u64,
    /// With strict overcommit, a first touch that finds no memory would be a SIGBUS.
    must_reserve: bool,
}

static STORE: LazyLock<Option<(Mutex<Store>, &Incomplete)>> = LazyLock::new(|| {
    let mut store = Store::new().ok()?;
    let incomplete = store.add::<Incomplete>()?;
    // SAFETY: see `Piece`.
    Some((Mutex::new(store), unsafe { &*incomplete }))
});

fn inode(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|file| (file.dev(), file.ino()))
}

fn leak<T>(mapping: MmapMut) -> *mut Headed<T> {
    ManuallyDrop::new(mapping).as_mut_ptr().cast()
}

impl Store {
    fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::syscall(libc::SYS_memfd_create, c"rankline".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new and ours.
        let file = system::out_of_the_way(unsafe { File::from_raw_fd(descriptor as RawFd) });
        let len = FILE_BYTES.min(system::limit(libc::RLIMIT_FSIZE));
        file.set_len(len)?;
        let must_reserve = std::fs::read("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.starts_with(b"2"));
        Ok(Self { inode: inode(&file)?, file, len, used: 0, must_reserve })
    }

    fn descriptor(&self) -> Option<RawFd> {
        (inode(&self.file).ok()? == self.inode).then(|| self.file.as_raw_fd())
    }

    fn add<T: Piece>(&mut self) -> Option<*mut T> {
        // SAFETY: the call has no pointers.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let len = size_of::<Headed<T>>().next_multiple_of(page);
        let descriptor = self.descriptor().filter(|_| self.used + len as u64 <= self.len)?;
        // SAFETY: the range is within the file, and no other piece has it.
        unsafe {
            if self.must_reserve && libc::fallocate(descriptor, 0, self.used as _, len as _) != 0 {
                return None;
            }
            let piece = leak::<T>(MmapOptions::new().offset(self.used).len(len).map_mut(descriptor).ok()?);
            let value = &raw mut (*piece).value;
            (*piece).head = [T::KIND as u64, len as u64, value as u64];
            self.used += len as u64;
            Some(value)
        }
    }
}

/// A piece that starts as zeros, costs no memory until it is written, and is never freed.
pub fn allocate<T: Piece>() -> io::Result<&'static mut T> {
    let lasting = STORE.as_ref().and_then(|(store, incomplete)| {
        let piece = lock(store).add::<T>();
        incomplete.0.fetch_or(piece.is_none(), SeqCst);
        piece
    });
    // SAFETY: the memory is new, and see `Piece`.
    unsafe {
        Ok(match lasting {
            Some(piece) => &mut *piece,
            None => &mut (*leak::<T>(MmapMut::map_anon(size_of::<Headed<T>>())?)).value,
        })
    }
}

/// Tells the keeper to write nothing, as the writer is about to end in a process that lives on.
pub fn abandon() {
    LazyLock::get(&STORE).into_iter().flatten().for_each(|(_, incomplete)| incomplete.0.store(true, SeqCst));
}

/// For the keeper to inherit. `None` if it would lack a piece.
pub fn descriptor() -> Option<RawFd> {
    STORE.as_ref().filter(|(_, incomplete)| !incomplete.0.load(SeqCst)).and_then(|(store, _)| lock(store).descriptor())
}

/// The keeper's view of another process's pieces: the kind of each, its address there, and the piece here.
pub struct Remains(Vec<(u64, u64, usize)>);

static REMAINS: OnceLock<Remains> = OnceLock::new();

impl Remains {
    /// Maps the pieces that `file` has so far, or those of one kind.
    pub fn map(file: &File, only: Option<Kind>) -> io::Result<Self> {
        let (mut pieces, mut offset, mut head) = (Vec::new(), 0, [[0; 8]; 3]);
        while file.read_exact_at(head.as_flattened_mut(), offset).is_ok()
            && let [kind, len, address] = head.map(u64::from_ne_bytes)
            && len > 0
        {
            if only.is_none_or(|only| only as u64 == kind) {
                // SAFETY: the pieces are made to be shared.
                let mapping = unsafe { MmapOptions::new().offset(offset).len(len as usize).map_mut(file) }?;
                pieces.push((kind, address, leak::<()>(mapping) as usize));
            }
            offset += len;
        }
        Ok(Self(pieces))
    }

    /// From now on [`at`] follows the addresses of the process that has died.
    pub fn adopt(self) -> &'static Self {
        REMAINS.get_or_init(|| self)
    }

    pub fn is_whole(&self) -> bool {
        self.all::<Incomplete>().all(|incomplete| !incomplete.0.load(SeqCst))
    }

    pub fn all<T: Piece>(&self) -> impl Iterator<Item = &'static T> {
        self.with_addresses().map(|(_, piece)| piece)
    }

    fn with_addresses<T: Piece>(&self) -> impl Iterator<Item = (u64, &'static T)> {
        let of_kind = self.0.iter().filter(|(kind, ..)| *kind == T::KIND as u64);
        // SAFETY: the kind gives the type, and the mapping stays.
        of_kind.map(|&(_, address, piece)| (address, unsafe { &(*(piece as *const Headed<T>)).value }))
    }
}

/// # Safety
/// `address` must be that of a piece of this type in the recording process.
#[inline]
pub unsafe fn at<T: Piece>(address: u64) -> &'static T {
    match REMAINS.get() {
        // SAFETY: the caller's promise.
        None => unsafe { &*(address as *const T) },
        Some(remains) => remains.with_addresses().find(|piece| piece.0 == address).expect("a piece").1,
    }
}
