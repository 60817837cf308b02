//! What the time in each region counts as.

use rankline_trace_format::{Paradigm, RegionId, Role, is_device_call};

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
    /// Any other call of a device's driver or runtime.
    DeviceCall,
    Offload,
    Copy,
    Tracer,
    Unknown,
}

impl TimeClass {
    pub fn is_computing(self) -> bool {
        matches!(self, Self::Useful | Self::Io)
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
        (Paradigm::Accelerator, Role::DeviceWait) => TimeClass::DeviceWait,
        (Paradigm::Accelerator, Role::Offload) => TimeClass::Offload,
        (Paradigm::Accelerator, Role::Copy) => TimeClass::Copy,
        (Paradigm::Accelerator, role) if role != Role::Kernel && is_device_call(&region.name) => TimeClass::DeviceCall,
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
