//! The names of copies, and what the calls that drive a device do.

use crate::kinds::{CopyDirection, Role};

impl CopyDirection {
    pub const ALL: [Self; 7] = {
        use CopyDirection::*;
        [Unknown, HostToDevice, DeviceToHost, WithinDevice, BetweenDevices, HostToHost, Fill]
    };

    /// The region of such a copy on a stream.
    pub fn region_name(self) -> &'static str {
        match self {
            Self::Unknown => "Copy",
            Self::HostToDevice => "Copy to device",
            Self::DeviceToHost => "Copy to host",
            Self::WithinDevice => "Copy within device",
            Self::BetweenDevices => "Copy between devices",
            Self::HostToHost => "Copy within host",
            Self::Fill => "Fill device memory",
        }
    }
}

/// Whether it is spelt like a call of CUDA, HIP or OpenCL.
pub fn is_device_call(name: &str) -> bool {
    ["cuda", "cu", "hip", "cl"]
        .iter()
        .any(|api| name.strip_prefix(api).is_some_and(|rest| rest.starts_with(char::is_uppercase)))
}

impl Role {
    /// That of a call of CUDA, HIP, OpenCL or OpenACC, or of one of OpenMP's constructs.
    pub fn of_device_call(name: &str) -> Self {
        let has = |part| name.contains(part);
        match name {
            "clFinish" | "clWaitForEvents" | "acc_wait" | "acc_wait_all" => Self::DeviceWait,
            "clEnqueueNDRangeKernel" | "clEnqueueTask" => Self::Launch,
            _ if name.starts_with("!$omp target") => Self::Offload,
            _ if !is_device_call(name) => Self::Function,
            // These build a graph, or ask about a launch.
            _ if has("Node") || has("Get") || has("Attribute") || has("HostFunc") => Self::Function,
            _ if has("Synchronize") || has("Memcpy") && !has("Async") => Self::DeviceWait,
            _ if has("Launch") || has("Memcpy") || has("Memset") => Self::Launch,
            _ if has("StreamQuery") || has("EventQuery") => Self::Poll,
            _ => Self::Function,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_known_by_its_name() {
        for (role, names) in [
            (Role::Launch, "cudaLaunchKernel cuGraphLaunch hipModuleLaunchKernel cudaMemcpy2DAsync cudaMemset"),
            (Role::DeviceWait, "cuCtxSynchronize hipEventSynchronize cuMemcpyDtoH_v2 cudaMemcpyToSymbol clFinish"),
            (Role::Poll, "cudaEventQuery hipStreamQuery"),
            (Role::Function, "cudaMalloc cudaGraphAddMemcpyNode cudaLaunchHostFunc cubeLaunch cudaStreamWaitEvent"),
        ] {
            names.split(' ').for_each(|name| assert_eq!(Role::of_device_call(name), role, "{name}"));
        }
    }
}
