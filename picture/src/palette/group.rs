//! The kinds of region that share a range of colours.

use rankline_analysis::format::{Paradigm, RegionId, Role, is_device_call};
use rankline_analysis::{Region, states};

use crate::colour::Rgb;

/// In the order in which time shares are stacked, from the bottom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group {
    MpiCollective,
    MpiWait,
    MpiPointToPoint,
    MpiOther,
    Tracer,
    Io,
    Synchronisation,
    OpenMp,
    /// These three are the calls that drive a device, its copies and its kernels.
    Launch,
    Copy,
    Kernel,
    Computation,
    /// Computation that samples give a function's name to.
    Sampled,
    Unrecorded,
}

impl Group {
    pub fn of(id: RegionId, region: &Region) -> Self {
        use Role::*;
        match (region.paradigm, region.role) {
            _ if states::is_gap(id) => Self::Unrecorded,
            (Paradigm::Tracer, _) => Self::Tracer,
            (Paradigm::Io, _) | (_, FileIo) => Self::Io,
            (Paradigm::Mpi, Barrier | OneToAll | AllToOne | AllToAll | OtherCollective) => Self::MpiCollective,
            (Paradigm::Mpi, Wait | Poll) => Self::MpiWait,
            (Paradigm::Mpi, PointToPoint | Rma | Atomic) => Self::MpiPointToPoint,
            (Paradigm::Mpi, _) => Self::MpiOther,
            (Paradigm::OpenMp, Barrier | ImplicitBarrier | Critical | Lock | TaskWait | Ordered | Atomic)
            | (Paradigm::Pthread, _) => Self::Synchronisation,
            (Paradigm::Accelerator, DeviceWait | Poll | Offload) => Self::Synchronisation,
            (Paradigm::OpenMp, _) => Self::OpenMp,
            (Paradigm::Accelerator, Role::Copy) => Self::Copy,
            (Paradigm::Accelerator, role) if role != Role::Kernel && is_device_call(&region.name) => Self::Launch,
            (Paradigm::Accelerator, _) => Self::Kernel,
            _ => Self::Computation,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::MpiCollective => "MPI collective",
            Self::MpiWait => "MPI wait",
            Self::MpiPointToPoint => "MPI point-to-point",
            Self::MpiOther => "MPI other",
            Self::Tracer => "Tracer",
            Self::Io => "File I/O",
            Self::Synchronisation => "Synchronisation",
            Self::OpenMp => "OpenMP",
            Self::Launch => "GPU launch and set-up",
            Self::Copy => "GPU copy",
            Self::Kernel => "GPU kernel",
            Self::Computation => "Computation",
            Self::Sampled => "Sampled function",
            Self::Unrecorded => "Not recorded",
        }
    }

    /// Work is blue to turquoise and never a plain green, which colour-blind readers could take for MPI's reds.
    pub(super) fn shades(self) -> &'static [u32] {
        match self {
            Self::MpiCollective => &[0xa12542, 0x771a33, 0xb2365a, 0x8c2530],
            Self::MpiWait => &[0xc62434, 0xd32f35, 0xdb4350],
            Self::MpiPointToPoint => &[0xec6547, 0xf17e5e, 0xe05238, 0xf49877],
            Self::MpiOther => &[0xdd937c, 0xe8a586, 0xcf7f6a],
            Self::Tracer => &[0xe018d8],
            Self::Io => &[0x6b3fa0, 0x7a4bb0, 0x5c348c],
            Self::Synchronisation => &[0xf3cd49, 0xf7db70, 0xeec233],
            Self::OpenMp => &[0x35b4c2, 0x55c8d2, 0x22a0b2, 0x74d8e0, 0x2fbcd0],
            Self::Launch => &[0x666688, 0x556688, 0x5e6688],
            Self::Copy => &[0xb070d0, 0xcf94ea, 0xbe84da, 0xc488e4],
            Self::Kernel => &[0x2748b0, 0x3558c8, 0x1d3a94, 0x4668d8],
            Self::Computation => &[
                0xa9c8e6, 0x5b9bd5, 0x7fb2e5, 0x3f83c4, 0x6cc0e5, 0x8d9fe0, 0x4aa3cf, 0x93d0e8, 0x6f8fd0, 0x3573a8,
                0xaab6ec, 0x5aaef0,
            ],
            Self::Sampled => &[
                0x5b9bd5, 0x2f66b3, 0x55c8d2, 0x8d9fe0, 0x1b8ea8, 0x7a78dc, 0x86dcf0, 0x24509a, 0x5aaef0, 0xb9b4f4,
                0x2fb0c0, 0x5560c8, 0x3f83c4, 0x9ae6e6, 0x17709c, 0x9b8cf0, 0x38a8e8,
            ],
            Self::Unrecorded => &[0x9aa1ab],
        }
    }

    pub fn is_work(self) -> bool {
        matches!(self, Self::Computation | Self::Sampled | Self::OpenMp | Self::Kernel)
    }

    /// Whether its calls may hold a wait for another rank or thread, or for a device.
    pub fn can_wait(self) -> bool {
        self <= Self::MpiOther || self == Self::Synchronisation
    }

    pub fn colour(self) -> Rgb {
        Rgb::hex(self.shades()[0])
    }

    pub(super) fn shade_for(self, name: &str) -> Rgb {
        // The calls that most often lie side by side must not come out alike by chance.
        const COMMON: [&[&str]; 3] = [
            &["MPI_Send", "MPI_Allreduce", "MPI_Wait", "MPI_Init", "Copy to host"],
            &["MPI_Isend", "MPI_Barrier", "MPI_Waitall", "MPI_Finalize", "Copy to device"],
            &["MPI_Recv", "MPI_Bcast", "MPI_Test"],
        ];
        let common = COMMON.iter().position(|names| names.contains(&name)).or((name == "MPI_Irecv").then_some(3));
        if let Some(&shade) = common.and_then(|position| self.shades().get(position)) {
            return Rgb::hex(shade);
        }
        // FNV-1a: a library's hash may change between releases, and the colours with it.
        let hash = name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        // The first shade of computation is kept for time outside every region.
        let shades = &self.shades()[usize::from(self == Self::Computation)..];
        Rgb::hex(shades[(hash >> 8) as usize % shades.len()])
    }
}
