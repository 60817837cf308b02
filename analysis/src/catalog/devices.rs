//! The devices of a run, and which of them each stream belongs to.

use rankline_trace_format::StreamDefinition;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    /// A position in [`super::Tables::hosts`].
    pub host: u32,
    /// Both are empty when unknown. Only its id can show that two processes share a device.
    pub id: String,
    pub model: String,
    /// The positions of those that use it.
    pub processes: Vec<u32>,
}

/// What the row of a stream shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceStream {
    /// A position in [`super::Tables::devices`].
    pub device: u32,
    /// The device as the process counts them.
    pub ordinal: u32,
    pub number: Option<u64>,
}

#[derive(Default)]
pub(super) struct DeviceList {
    pub devices: Vec<Device>,
    by_id: FxHashMap<(u32, String), u32>,
    /// By process and ordinal.
    unidentified: FxHashMap<(u32, u32), u32>,
}

/// Score-P calls a stream `CUDA[0:7]`, with its device first.
fn numbers_in(name: &str) -> Option<(u32, Option<u64>)> {
    let (_, numbers) = name.strip_suffix(']')?.rsplit_once('[')?;
    let (device, stream) = numbers.split_once(':').unwrap_or((numbers, ""));
    Some((device.parse().ok()?, stream.parse().ok()))
}

impl DeviceList {
    pub fn add(&mut self, process: u32, host: u32, name: &str, definition: Option<&StreamDefinition>) -> DeviceStream {
        let StreamDefinition { device: ordinal, number, device_id: id, model, .. } =
            definition.cloned().unwrap_or_default();
        let (ordinal, number) = numbers_in(name).unwrap_or((ordinal, number));
        let next = self.devices.len() as u32;
        let device = match id.is_empty() {
            true => *self.unidentified.entry((process, ordinal)).or_insert(next),
            false => *self.by_id.entry((host, id.clone())).or_insert(next),
        };
        if device == next {
            self.devices.push(Device { host, id, model, processes: Vec::new() });
        }
        let users = &mut self.devices[device as usize].processes;
        users.extend((users.last() != Some(&process)).then_some(process));
        DeviceStream { device, ordinal, number }
    }
}
