//! The words for what the analysis finds.

mod advice;
pub mod code;
pub mod devices;
mod efficiency;
mod findings;
mod misuse;
mod problems;
mod warnings;

pub use efficiency::{DEVICE_FACTORS, describe_doubt, device_factors, nothing_found};
pub(crate) use efficiency::{FACTORS, factor_cell, factors};
pub use findings::FindingText;
pub use misuse::describe_check;
use rankline_analysis::{Class, WaitKind};
pub use warnings::{describe_pending, describe_stop, lack_of_events, warnings};

pub(crate) fn class_label(class: Class) -> &'static str {
    match class {
        Class::Computing => "computing",
        Class::Io => "file I/O",
        Class::Asleep => "asleep",
        Class::NoCore => "without a core",
        Class::MpiWaiting => "waiting in MPI",
        Class::MpiOther => "other MPI",
        Class::OpenMpIdle => "idle workers",
        Class::OpenMpWaiting => "waiting in OpenMP",
        Class::OpenMpOverhead => "OpenMP overhead",
        Class::GpuWaiting => "waiting for a GPU",
        Class::Tracer => "stalled by the tracer",
        Class::Unknown => "unknown",
    }
}

pub fn wait_label(kind: WaitKind) -> &'static str {
    match kind {
        WaitKind::LateSender => "late sender",
        WaitKind::LateReceiver => "late receiver",
        WaitKind::Barrier => "barrier",
        WaitKind::AllToAll => "all-to-all",
        WaitKind::LateBroadcast => "late broadcast",
        WaitKind::EarlyReduce => "early reduce",
        WaitKind::Scan => "scan",
        WaitKind::Neighbourhood => "neighbourhood",
        WaitKind::Fence => "fence",
        WaitKind::Epoch => "epoch",
        WaitKind::WindowLock => "window lock",
        WaitKind::Management => "creating or freeing",
        WaitKind::CollectiveIo => "collective I/O",
        WaitKind::Finalize => "finalize",
        WaitKind::OpenMpBarrier => "OpenMP barrier",
        WaitKind::Lock => "lock",
        WaitKind::Ordered => "ordered",
        WaitKind::Device => "device",
    }
}
