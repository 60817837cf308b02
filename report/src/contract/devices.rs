//! The part of `rankline report --json` that is about GPUs.

use rankline_analysis::{Devices, HostActivity};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Number;

use super::sum;

/// The four factors go from 0 to 1. They are null without streams, for a phase, or for the `reason`.
#[derive(Serialize, JsonSchema)]
pub struct Gpu {
    pub parallel: Option<f64>,
    pub load_balance: Option<f64>,
    pub copies: Option<f64>,
    pub orchestration: Option<f64>,
    pub reason: Option<String>,
    /// The most time first. Unless a window was chosen, they cover the whole trace.
    pub kernels: Vec<Kernel>,
    /// The copies by direction, the most time first.
    pub transfers: Vec<Transfer>,
    pub devices: Vec<Device>,
    pub idle: Idle,
}

#[derive(Serialize, JsonSchema)]
pub struct Kernel {
    pub name: String,
    pub calls: u64,
    pub time_ns: Number,
}

#[derive(Serialize, JsonSchema)]
pub struct Transfer {
    pub name: String,
    pub calls: u64,
    /// Null where the trace lacks the size of any.
    pub bytes: Option<Number>,
    pub time_ns: Number,
}

#[derive(Serialize, JsonSchema)]
pub struct Device {
    pub host: String,
    pub model: Option<String>,
    pub ranks: Vec<u32>,
    /// The time in which it runs any kernel, and any kernel or copy, of the part of the window that is recorded of it.
    pub kernels_ns: u64,
    pub busy_ns: u64,
    pub recorded_ns: u64,
}

/// What the hosts did while they gave a device no work, summed over ranks and devices.
#[derive(Serialize, JsonSchema)]
pub struct Idle {
    pub computing_ns: Number,
    pub mpi_ns: Number,
    pub io_ns: Number,
    pub asleep_ns: Number,
    pub launching_ns: Number,
    /// The host's own part of a copy, such as staging memory that is not pinned.
    pub copying_ns: Number,
    /// Allocating memory, loading kernels and the like.
    pub setting_up_ns: Number,
    /// For another device.
    pub waiting_ns: Number,
}

impl From<&Devices> for Idle {
    fn from(devices: &Devices) -> Self {
        let of = |activity| sum(devices.idle.iter().filter(|entry| entry.0 == activity).map(|entry| entry.1).sum());
        Self {
            computing_ns: of(HostActivity::Computing),
            mpi_ns: of(HostActivity::Mpi),
            io_ns: of(HostActivity::Io),
            asleep_ns: of(HostActivity::Asleep),
            launching_ns: of(HostActivity::Launching),
            copying_ns: of(HostActivity::Copying),
            setting_up_ns: of(HostActivity::SettingUp),
            waiting_ns: of(HostActivity::Waiting),
        }
    }
}
