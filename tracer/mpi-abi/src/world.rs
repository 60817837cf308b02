//! `MPI_COMM_WORLD` for Rankline's own use: every process swaps bytes with every other. MPI ends the job on an error.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::mem::transmute_copy;
use std::ptr::null_mut;

use crate::abi::Handle;
use crate::library::Library;
use crate::loader::Scope;

/// Most swaps are tiny and come by the million, so the first bytes of a parcel travel with its length.
const SLOT_LEN: usize = 256;
const INLINE_LEN: usize = SLOT_LEN - 16;
/// The rest goes in rounds of this much in all, which keeps counts within an `int`.
const BYTES_PER_ROUND: usize = 16 << 20;
const FEWEST_BYTES_PER_PEER: usize = 4 << 10;

type AllToAll = unsafe extern "C" fn(*const u8, i32, Handle, *mut u8, i32, Handle, Handle) -> i32;
type AllToAllV = unsafe extern "C" fn(
    *const u8,
    *const i32,
    *const i32,
    Handle,
    *mut u8,
    *const i32,
    *const i32,
    Handle,
    Handle,
) -> i32;

pub struct World {
    pub rank: usize,
    pub size: usize,
    comm: Handle,
    byte: Handle,
    all_to_all: AllToAll,
    all_to_all_v: AllToAllV,
    finalize: unsafe extern "C" fn() -> i32,
    /// Only the thread that started MPI may call it.
    on_one_thread: PhantomData<*const ()>,
}

/// # Safety
/// `F` must be the function's type.
unsafe fn function<F>(name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    Scope::GLOBAL.symbol(name).map(|address| unsafe { transmute_copy(&address) })
}

impl World {
    /// Starts MPI, which a process may do once. `None` if it does not start.
    pub fn start(library: &Library) -> Option<Self> {
        type InitThread = unsafe extern "C" fn(*mut c_void, *mut c_void, i32, &mut i32) -> i32;
        type Ask = unsafe extern "C" fn(Handle, &mut i32) -> i32;
        let level = library.abi.thread_funneled;
        let (comm, byte, mut rank, mut size) = (library.abi.comm_world, library.abi.byte, 0, 0);
        // SAFETY: the signatures are those of the MPI standard. An `int` handle travels like a pointer.
        unsafe {
            let (all_to_all, all_to_all_v) = (function(c"PMPI_Alltoall")?, function(c"PMPI_Alltoallv")?);
            let finalize = function(c"PMPI_Finalize")?;
            if function::<InitThread>(c"PMPI_Init_thread")?(null_mut(), null_mut(), level, &mut 0) != 0 {
                return None;
            }
            function::<Ask>(c"PMPI_Comm_rank")?(comm, &mut rank);
            function::<Ask>(c"PMPI_Comm_size")?(comm, &mut size);
            let (rank, size) = (rank as usize, size as usize);
            Some(Self { rank, size, comm, byte, all_to_all, all_to_all_v, finalize, on_one_thread: PhantomData })
        }
    }

    /// Gives each process its parcel, and returns the one from each.
    pub fn swap(&self, parcels: &[&[u8]]) -> Vec<Vec<u8>> {
        assert_eq!(parcels.len(), self.size);
        let own_longest = parcels.iter().map(|parcel| parcel.len()).max().unwrap_or(0);
        let (mut sent, mut came) = (vec![0; SLOT_LEN * self.size], vec![0; SLOT_LEN * self.size]);
        for (slot, parcel) in sent.chunks_mut(SLOT_LEN).zip(parcels) {
            let inline = &parcel[..parcel.len().min(INLINE_LEN)];
            slot[..8].copy_from_slice(&(parcel.len() as u64).to_le_bytes());
            slot[8..16].copy_from_slice(&(own_longest as u64).to_le_bytes());
            slot[16..][..inline.len()].copy_from_slice(inline);
        }
        let &Self { comm, byte, .. } = self;
        // SAFETY: both buffers have a slot for each process.
        unsafe {
            (self.all_to_all)(sent.as_ptr(), SLOT_LEN as i32, byte, came.as_mut_ptr(), SLOT_LEN as i32, byte, comm)
        };
        let number = |bytes: &[u8]| bytes.first_chunk().map_or(0, |&word| u64::from_le_bytes(word) as usize);
        let lens: Vec<usize> = came.chunks(SLOT_LEN).map(number).collect();
        let longest = came.chunks(SLOT_LEN).map(|slot| number(&slot[8..])).max().unwrap_or(0);
        let mut received: Vec<Vec<u8>> = lens.iter().map(|&len| Vec::with_capacity(len)).collect();
        for ((parcel, slot), len) in received.iter_mut().zip(came.chunks(SLOT_LEN)).zip(&lens) {
            parcel.extend_from_slice(&slot[16..][..INLINE_LEN.min(*len)]);
        }

        let step = (BYTES_PER_ROUND / self.size).max(FEWEST_BYTES_PER_PEER);
        for start in (INLINE_LEN..longest).step_by(step) {
            let count = |len: usize| len.saturating_sub(start).min(step);
            let (sent_counts, sent_starts, _) = layout(parcels.iter().map(|parcel| count(parcel.len())));
            let (counts, starts, total) = layout(lens.iter().map(|&len| count(len)));
            // MPICH refuses two buffers at one address, which empty ones would be.
            sent.clear();
            parcels.iter().for_each(|parcel| sent.extend(&parcel[start.min(parcel.len())..][..count(parcel.len())]));
            came.resize(total.max(1), 0);
            // SAFETY: each buffer holds what its layout describes.
            unsafe {
                let (out, into) = (sent.as_ptr(), came.as_mut_ptr());
                let (sent_counts, sent_starts) = (sent_counts.as_ptr(), sent_starts.as_ptr());
                (self.all_to_all_v)(
                    out,
                    sent_counts,
                    sent_starts,
                    byte,
                    into,
                    counts.as_ptr(),
                    starts.as_ptr(),
                    byte,
                    comm,
                )
            };
            for ((parcel, &start), &count) in received.iter_mut().zip(&starts).zip(&counts) {
                parcel.extend_from_slice(&came[start as usize..][..count as usize]);
            }
        }
        received
    }

    /// Not done on drop: after a panic it would wait for the others for ever, and they for this process.
    pub fn finish(self) {
        // SAFETY: MPI was started, and is not used again.
        unsafe { (self.finalize)() };
    }
}

/// The counts, where each starts when they lie end to end, and their sum.
fn layout(counts: impl Iterator<Item = usize>) -> (Vec<i32>, Vec<i32>, usize) {
    let mut total = 0;
    let place = |count: usize| {
        total += count;
        (count as i32, i32::try_from(total).expect("at most half a million processes") - count as i32)
    };
    let (counts, starts) = counts.map(place).unzip();
    (counts, starts, total)
}
