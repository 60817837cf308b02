//! `MPI_COMM_WORLD` for Rankline's own use: every process swaps bytes with every other. MPI ends the job on an error.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::mem::transmute_copy;
use std::ptr::null_mut;

use crate::abi::{Abi, Handle};
use crate::library::Library;

/// Most swaps are tiny and come by the million, so the first bytes of a parcel travel with its length.
const SLOT_LEN: usize = 256;
const INLINE_LEN: usize = SLOT_LEN - size_of::<u64>();
/// The rest goes in pieces whose length fits an `int`.
const PIECE_LEN: usize = 16 << 20;

type AllToAll = unsafe extern "C" fn(*const u8, i32, Handle, *mut u8, i32, Handle, Handle) -> i32;
type SendReceive =
    unsafe extern "C" fn(*const u8, i32, Handle, i32, i32, *mut u8, i32, Handle, i32, i32, Handle, usize) -> i32;

pub struct World {
    pub rank: usize,
    pub size: usize,
    abi: Abi,
    all_to_all: AllToAll,
    send_receive: SendReceive,
    finalize: unsafe extern "C" fn() -> i32,
    /// Only the thread that started MPI may call it.
    on_one_thread: PhantomData<*const ()>,
}

/// # Safety
/// `F` must be the function's type.
unsafe fn function<F>(library: &Library, name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    library.function(name).map(|address| unsafe { transmute_copy(&address) })
}

impl World {
    /// Starts MPI, which a process may do once. `None` if it does not start.
    pub fn start(library: &Library) -> Option<Self> {
        type InitThread = unsafe extern "C" fn(*mut c_void, *mut c_void, i32, &mut i32) -> i32;
        type Ask = unsafe extern "C" fn(Handle, &mut i32) -> i32;
        let abi = library.abi.clone();
        let (level, comm, mut rank, mut size) = (abi.thread_funneled, abi.comm_world, 0, 0);
        // SAFETY: the signatures are those of the MPI standard. An `int` handle travels like a pointer.
        unsafe {
            let (all_to_all, send_receive) =
                (function(library, c"PMPI_Alltoall")?, function(library, c"PMPI_Sendrecv")?);
            let finalize = function(library, c"PMPI_Finalize")?;
            if function::<InitThread>(library, c"PMPI_Init_thread")?(null_mut(), null_mut(), level, &mut 0) != 0 {
                return None;
            }
            function::<Ask>(library, c"PMPI_Comm_rank")?(comm, &mut rank);
            function::<Ask>(library, c"PMPI_Comm_size")?(comm, &mut size);
            let (rank, size) = (rank as usize, size as usize);
            Some(Self { rank, size, abi, all_to_all, send_receive, finalize, on_one_thread: PhantomData })
        }
    }

    /// Gives each process its parcel, and returns the one from each.
    pub fn swap(&self, parcels: &[&[u8]]) -> Vec<Vec<u8>> {
        assert_eq!(parcels.len(), self.size);
        let mut slots = vec![0; 2 * SLOT_LEN * self.size];
        let (sent, came) = slots.split_at_mut(SLOT_LEN * self.size);
        for (slot, parcel) in sent.chunks_mut(SLOT_LEN).zip(parcels) {
            let inline = &parcel[..parcel.len().min(INLINE_LEN)];
            slot[..inline.len()].copy_from_slice(inline);
            slot[INLINE_LEN..].copy_from_slice(&(parcel.len() as u64).to_le_bytes());
        }
        let Abi { comm_world, byte, .. } = self.abi;
        // SAFETY: both buffers have a slot for each process.
        unsafe {
            (self.all_to_all)(
                sent.as_ptr(),
                SLOT_LEN as i32,
                byte,
                came.as_mut_ptr(),
                SLOT_LEN as i32,
                byte,
                comm_world,
            )
        };
        let begin = |slot: &[u8]| {
            let len = slot.last_chunk().map_or(0, |&word| u64::from_le_bytes(word) as usize);
            let mut parcel = vec![0; len];
            parcel[..len.min(INLINE_LEN)].copy_from_slice(&slot[..len.min(INLINE_LEN)]);
            parcel
        };
        let mut received: Vec<Vec<u8>> = came.chunks(SLOT_LEN).map(begin).collect();
        for distance in 0..self.size {
            let (to, from) = ((self.rank + distance) % self.size, (self.rank + self.size - distance) % self.size);
            let rest = received[from].get_mut(INLINE_LEN..).unwrap_or_default();
            self.pass(parcels[to].get(INLINE_LEN..).unwrap_or_default(), to, rest, from);
        }
        received
    }

    /// Sends `out` while it fills `into`, with no copy between. Each peer knows the length.
    fn pass(&self, out: &[u8], to: usize, into: &mut [u8], from: usize) {
        let Abi { comm_world, byte, proc_null, status_ignore, .. } = self.abi;
        let (mut outs, mut intos) = (out.chunks(PIECE_LEN), into.chunks_mut(PIECE_LEN));
        loop {
            let (out, into) = (outs.next().unwrap_or_default(), intos.next().unwrap_or_default());
            if out.is_empty() && into.is_empty() {
                return;
            }
            let peer = |rank: usize, piece: &[u8]| if piece.is_empty() { proc_null } else { rank as i32 };
            let (to, from, out_len, into_len) = (peer(to, out), peer(from, into), out.len() as i32, into.len() as i32);
            let (out, into) = (out.as_ptr(), into.as_mut_ptr());
            // SAFETY: each buffer has the length that is given for it.
            unsafe {
                (self.send_receive)(out, out_len, byte, to, 0, into, into_len, byte, from, 0, comm_world, status_ignore)
            };
        }
    }

    /// Not done on drop: after a panic it would wait for the others for ever, and they for this process.
    pub fn finish(self) {
        // SAFETY: MPI was started, and is not used again.
        unsafe { (self.finalize)() };
    }
}
