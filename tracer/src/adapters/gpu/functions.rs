//! Chooses the calls of CUDA's driver and runtime that are followed, by the names that CUPTI gives them.

use std::ffi::CStr;
use std::sync::OnceLock;

use rankline_trace_format::{Paradigm, RegionId, Role};

use super::cupti::{Cupti, SUCCESS, Subscriber};
use crate::core::definitions;
use crate::core::shared::MPI_POLL_FUNCTIONS;

/// CUPTI's domains of callbacks.
const DRIVER: u32 = 1;
const RUNTIME: u32 = 2;
/// The domain and the id by which CUPTI, from 12 on, tells that it has given up.
pub const FATAL_ERROR: (u32, u32) = (6, 1);
/// Neither has half as many calls.
const MOST_IDS: u32 = 2048;

/// Besides launches and waits, the calls that take long. The many that only ask or set something would cost more than they do.
const SLOW_CALLS: [&str; 13] = [
    "Malloc",
    "MemAlloc",
    "HostAlloc",
    "Free",
    "HostRegister",
    "HostUnregister",
    "MemCreate",
    "CtxCreate",
    "CtxRetain",
    "DeviceReset",
    "ModuleLoad",
    "LibraryLoad",
    "GraphInstantiate",
];
const POLLS: [&str; 4] = ["cudaStreamQuery", "cudaEventQuery", "cuStreamQuery", "cuEventQuery"];

/// What the first arguments of a call say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arguments {
    Nothing,
    AwaitedStream,
    AwaitedEvent,
    /// An event, and the stream that it is put into. The call itself is not recorded.
    RecordedEvent,
}

pub struct Function {
    name: String,
    role: Role,
    region: OnceLock<RegionId>,
    pub arguments: Arguments,
    /// Its number among the functions that poll.
    pub poll: Option<usize>,
    pub may_launch: bool,
    pub launches_many: bool,
    /// It destroys what CUPTI needs to finish its records.
    pub resets: bool,
    /// A null stream is the calling thread's own.
    pub is_per_thread: bool,
}

impl Function {
    /// `symbol` is like `cudaMemcpyAsync_ptsz_v7000`. From CUDA 13 on, `<<<>>>` calls `__cudaLaunchKernel_v13000`.
    fn named(symbol: &str) -> Option<Self> {
        let name = symbol.trim_start_matches('_').split('_').next()?;
        let (role, has) = (Role::of_device_call(name), |part| name.contains(part));
        let arguments = match () {
            _ if has("StreamSynchronize") || has("StreamQuery") => Arguments::AwaitedStream,
            _ if has("EventSynchronize") || has("EventQuery") => Arguments::AwaitedEvent,
            _ if name.starts_with("cuEventRecord") || name.starts_with("cudaEventRecord") => Arguments::RecordedEvent,
            _ => Arguments::Nothing,
        };
        let is_slow = SLOW_CALLS.into_iter().any(has) && !has("Node") && !has("Get");
        (role != Role::Function || is_slow || arguments == Arguments::RecordedEvent).then(|| Self {
            name: name.into(),
            role,
            region: OnceLock::new(),
            arguments,
            poll: POLLS.iter().position(|&poll| poll == name).map(|position| MPI_POLL_FUNCTIONS + position),
            may_launch: role == Role::Launch || has("Memcpy"),
            launches_many: !has("LaunchKernel"),
            resets: name == "cudaDeviceReset",
            is_per_thread: symbol.contains("_ptsz"),
        })
    }

    /// No pattern excludes one, as its waiting would count as computing.
    pub fn region(&self) -> RegionId {
        *self.region.get_or_init(|| definitions::new_region(&self.name, Paradigm::Accelerator, self.role, None))
    }
}

/// By id.
type Domain = Vec<Option<Box<Function>>>;

static FOLLOWED: OnceLock<(&Cupti, [Domain; 2])> = OnceLock::new();

#[inline]
pub fn find(domain: u32, id: u32) -> Option<(&'static Cupti, &'static Function)> {
    let (cupti, domains) = FOLLOWED.get()?;
    Some((cupti, domains.get(domain.wrapping_sub(DRIVER) as usize)?.get(id as usize)?.as_ref()?))
}

pub fn enable(cupti: &'static Cupti, subscriber: Subscriber) {
    let follow = |domain, id| {
        let mut name = std::ptr::null();
        // SAFETY: on success the name is a C string, and the subscription is ours.
        unsafe {
            ((cupti.callback_name)(domain, id, &mut name) == SUCCESS && !name.is_null()).then_some(())?;
            let function = Function::named(CStr::from_ptr(name).to_str().ok()?)?;
            ((cupti.enable_callback)(1, subscriber, domain, id) == SUCCESS).then(|| Box::new(function))
        }
    };
    // SAFETY: the subscription is ours.
    unsafe { (cupti.enable_callback)(1, subscriber, FATAL_ERROR.0, FATAL_ERROR.1) };
    FOLLOWED
        .get_or_init(|| (cupti, [DRIVER, RUNTIME].map(|domain| (0..MOST_IDS).map(|id| follow(domain, id)).collect())));
}
