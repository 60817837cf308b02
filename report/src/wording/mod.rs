//! The words for what the analysis finds.

mod findings;
mod warnings;

pub use findings::FindingText;
use rankline_analysis::WaitKind;
pub use warnings::{describe_stop, warnings};

pub fn wait_label(kind: WaitKind) -> &'static str {
    match kind {
        WaitKind::LateSender => "late sender",
        WaitKind::LateReceiver => "late receiver",
        WaitKind::Barrier => "barrier",
        WaitKind::AllToAll => "all-to-all",
        WaitKind::LateBroadcast => "late broadcast",
        WaitKind::EarlyReduce => "early reduce",
        WaitKind::OpenMpBarrier => "OpenMP barrier",
        WaitKind::Lock => "lock",
    }
}

pub(crate) fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}
