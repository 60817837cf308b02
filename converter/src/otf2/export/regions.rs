//! Numbers the trace's regions for OTF2, and describes them as Score-P does.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use otf2_sys::constants::{paradigm, role};
use rankline_analysis::{Region, Tables, states};
use rankline_trace_format::{CopyDirection, Paradigm, RegionId, Role, is_device_call};

use crate::otf2::kinds::{PARADIGMS, ROLES};

const FIRST_RECORDED: u32 = states::UNDEFINED.0 + 1;
/// The copies of which both ends are known.
const TRANSFERS: [CopyDirection; 3] =
    [CopyDirection::HostToDevice, CopyDirection::DeviceToHost, CopyDirection::WithinDevice];

/// The regions whose events are written in a way of their own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Call {
    MatchedProbe,
    MatchedReceive,
    StartMatchedReceive,
    /// On a stream it is a one-sided transfer.
    Copy,
    Other,
}

pub(super) struct Regions<'a> {
    tables: &'a Tables,
    calls: Vec<Call>,
    /// The MPI functions that have a second definition, which Scalasca does not take for MPI. Sorted.
    doubles: Vec<RegionId>,
    undefined_is_used: AtomicBool,
}

impl<'a> Regions<'a> {
    pub fn new(tables: &'a Tables, is_for_scalasca: bool) -> Self {
        let is_doubled = |&id: &RegionId| is_for_scalasca && tables.region(id).paradigm == Paradigm::Mpi;
        let doubles = (FIRST_RECORDED..tables.regions.len() as u32).map(RegionId).filter(is_doubled).collect();
        let call = |region: &Region| match region.name.trim_end_matches("_c") {
            "MPI_Mprobe" | "MPI_Improbe" => Call::MatchedProbe,
            "MPI_Mrecv" => Call::MatchedReceive,
            "MPI_Imrecv" => Call::StartMatchedReceive,
            name if region.role == Role::Copy && TRANSFERS.iter().any(|direction| direction.region_name() == name) => {
                Call::Copy
            }
            _ => Call::Other,
        };
        Self {
            tables,
            calls: tables.regions.iter().map(call).collect(),
            doubles,
            undefined_is_used: AtomicBool::new(false),
        }
    }

    #[inline(always)]
    pub fn call(&self, region: RegionId) -> Call {
        self.calls[region.0 as usize]
    }

    /// The undefined region comes last, so that it can be left out when no event has it.
    #[inline(always)]
    pub fn number(&self, region: RegionId) -> u32 {
        region.0.checked_sub(FIRST_RECORDED).unwrap_or_else(|| {
            self.undefined_is_used.store(true, Relaxed);
            (self.calls.len() + self.doubles.len()) as u32 - FIRST_RECORDED
        })
    }

    /// That of a call which Scalasca must not replay.
    pub fn unreplayed_number(&self, region: RegionId) -> u32 {
        self.doubles
            .binary_search(&region)
            .map_or_else(|_| self.number(region), |double| (self.calls.len() + double) as u32 - FIRST_RECORDED)
    }

    /// By number, each with what [`describe`] says of it.
    pub fn iter(&self) -> impl Iterator<Item = (&'a Region, (u8, u8, &'a str))> + '_ {
        let described = |region| (region, describe(region));
        let double = |&id: &RegionId| (self.tables.region(id), (role::FUNCTION, paradigm::MPI, "MPI, not replayed"));
        let undefined = self.undefined_is_used.load(Relaxed).then(|| self.tables.region(states::UNDEFINED));
        let recorded = self.tables.regions[FIRST_RECORDED as usize..].iter().map(described);
        recorded.chain(self.doubles.iter().map(double)).chain(undefined.map(described))
    }
}

/// The role, the paradigm and the source file. Scalasca knows library calls by that file's name.
fn describe(region: &Region) -> (u8, u8, &str) {
    let Region { name, file, .. } = region;
    let is_transfer = ["read", "write"].iter().any(|verb| name.contains(verb));
    let role = match (region.paradigm, region.role) {
        (Paradigm::Mpi, Role::Poll) if name.ends_with("probe") => role::POINT2POINT,
        (Paradigm::Mpi | Paradigm::Io, Role::FileIo) if !is_transfer => role::FILE_IO_METADATA,
        (Paradigm::Accelerator, Role::Function | Role::Poll) if is_device_call(name) => role::WRAPPER,
        // OTF2 has had a role for kernels only since 3.1.
        (_, Role::Kernel) => role::FUNCTION,
        (Paradigm::Tracer, _) => role::ARTIFICIAL,
        (_, role) => ROLES.theirs(role).unwrap_or(role::FUNCTION),
    };
    let file = match region.paradigm {
        Paradigm::Mpi => "MPI",
        Paradigm::OpenMp if name.starts_with("omp_") => "OMP",
        Paradigm::Pthread => "PTHREAD",
        Paradigm::Accelerator if file.is_empty() && region.role == Role::Kernel => "CUDA_KERNEL",
        Paradigm::Accelerator if file.is_empty() && name.starts_with("cuda") => "CUDART",
        Paradigm::Accelerator if file.is_empty() && name.starts_with("cu") => "CUDRV",
        _ => file,
    };
    // Score-P gives an accelerator's regions the name of their paradigm as their file.
    let paradigm = match (region.paradigm, file) {
        (Paradigm::Accelerator, _) if name.starts_with("!$omp") => paradigm::OPENMP_TARGET,
        (Paradigm::Accelerator, "HIP") => paradigm::HIP,
        (Paradigm::Accelerator, "OPENCL" | "OpenCL") => paradigm::OPENCL,
        (paradigm, _) => PARADIGMS.theirs(paradigm).unwrap_or(paradigm::UNKNOWN),
    };
    (role, paradigm, file)
}
