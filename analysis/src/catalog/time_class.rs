//! What the time in each region counts as.

use rankline_trace_format::{Paradigm, RegionId, Role};

use super::{RegionSet, Tables, states};

/// What time directly inside a region counts as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TimeClass {
    Useful,
    Io,
    Mpi,
    Barrier,
    Lock,
    Ordered,
    TaskWait,
    TaskCreation,
    /// A call of the host that returns once a device has done its work.
    DeviceWait,
    Tracer,
    Unknown,
}

impl TimeClass {
    pub fn is_computing(self) -> bool {
        matches!(self, Self::Useful | Self::Io)
    }
}

impl crate::Region {
    /// By the names of CUDA, HIP, OpenCL and OpenACC. A kernel's name is the program's own, and has none of the prefixes.
    pub fn waits_for_device(&self) -> bool {
        let name = self.name.as_str();
        let is_cuda_or_hip = ["cu", "hip"].iter().any(|prefix| name.starts_with(prefix));
        let is_blocking_copy = name.contains("Memcpy") && !name.contains("Async");
        self.paradigm == Paradigm::Accelerator
            && (is_cuda_or_hip && (name.contains("Synchronize") || is_blocking_copy)
                || ["clFinish", "clWaitForEvents", "acc_wait", "acc_wait_all"].contains(&name))
    }
}

pub(crate) fn classify(tables: &Tables) -> Vec<TimeClass> {
    let class = |(region, id): (&crate::Region, u32)| match (region.paradigm, region.role) {
        _ if states::is_gap(RegionId(id)) => TimeClass::Unknown,
        (Paradigm::Mpi, _) => TimeClass::Mpi,
        (Paradigm::Tracer, _) => TimeClass::Tracer,
        (Paradigm::Io, _) => TimeClass::Io,
        (Paradigm::OpenMp, Role::Barrier | Role::ImplicitBarrier) => TimeClass::Barrier,
        (Paradigm::OpenMp | Paradigm::Pthread, Role::Critical | Role::Lock) => TimeClass::Lock,
        (Paradigm::OpenMp, Role::Ordered) => TimeClass::Ordered,
        (Paradigm::OpenMp | Paradigm::Pthread, Role::TaskWait) => TimeClass::TaskWait,
        (Paradigm::OpenMp, Role::TaskCreate) => TimeClass::TaskCreation,
        _ if region.waits_for_device() => TimeClass::DeviceWait,
        _ => TimeClass::Useful,
    };
    tables.regions.iter().zip(0..).map(class).collect()
}

impl Tables {
    /// The regions and states in which a thread does the program's own work, and neither communicates nor waits.
    pub fn computing_regions(&self) -> RegionSet {
        let classes = classify(self).into_iter().zip((0..).map(RegionId));
        RegionSet::only(classes.filter(|(class, _)| class.is_computing()).map(|(_, id)| id))
    }
}
