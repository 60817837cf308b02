//! How the tracer becomes the tool of NVTX, Kokkos and the CUDA driver. Each reads a variable, loads the library that it
//! names, and looks up functions there.
//!
//! The tracer answers for a variable that is not set, and for those look-ups. So it changes no environment and exports
//! no name, and a tool that the user has chosen wins, even one that a script or the program sets later.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankline_loader::{object_at, own_addresses};
use rankline_setup::cupti;

use super::annotations::{kokkos, nvtx};
use super::gpu;
use crate::binding::{Arguments, Binding, Definer, Interception, Outcome};
use crate::core::origin::ORIGIN;
use crate::core::{current, recording, system};

/// What `dlopen` gives for the tracer; 0 until somebody has been told its path.
static OWN_HANDLE: AtomicUsize = AtomicUsize::new(0);

pub fn intercept(definer: &mut Definer) {
    if definer.is_c_library() {
        definer.intercept(
            &(),
            &[Interception::new(c"getenv", read_variable), Interception::new(c"secure_getenv", read_variable)],
        );
    }
}

extern "C-unwind" fn read_variable(call: Arguments, binding: &'static Binding) -> Outcome {
    let name = call.c_str(0);
    let (is_kokkos, is_cuda) =
        ([kokkos::TOOLS, kokkos::OLDER_TOOLS].contains(&name), name.to_bytes() == cupti::INJECTION.as_bytes());
    if !(is_kokkos || name.to_bytes() == nvtx::INJECTION || is_cuda && ORIGIN.settings.gpu) || recording::is_over() {
        return binding.pass_on();
    }
    let is_taken = || {
        if is_kokkos {
            let takes_tool = || object_at(call.return_address(), |caller| kokkos::takes_tool(caller, name));
            return is_set(kokkos::TOOLS) || is_set(kokkos::OLDER_TOOLS) || takes_tool() != Some(true);
        }
        if is_cuda && is_set(name) {
            gpu::explain_absence(format_args!("{} names another tool; unset it", cupti::INJECTION));
        }
        is_set(name)
    };
    if system::keeping_errno(|| current::unrecorded(is_taken)) {
        return binding.pass_on();
    }
    OWN_HANDLE.store(own_handle(), Relaxed);
    Outcome::returning(ORIGIN.tracer_path.as_ptr() as usize)
}

fn is_set(variable: &CStr) -> bool {
    // SAFETY: the name is a C string, and so is the value.
    unsafe { libc::getenv(variable.as_ptr()).as_ref() }.is_some_and(|&first| first != 0)
}

/// A handle is the address of the object's link map.
fn own_handle() -> usize {
    const LINK_MAP: libc::c_int = 2;
    let mut map = std::ptr::null_mut();
    // SAFETY: any address may be asked about, and all zeros are a valid answer.
    unsafe { libc::dladdr1(own_addresses().start as _, &mut std::mem::zeroed(), &mut map, LINK_MAP) };
    map as usize
}

/// The answer to `dlsym`, where that asks the tracer for a tool's function.
pub fn entry(handle: usize, name: &CStr) -> Option<usize> {
    let function = match name.to_bytes() {
        _ if handle != OWN_HANDLE.load(Relaxed) => return None,
        b"InitializeInjection" => gpu::initialize as *const (),
        b"InitializeInjectionNvtx2" => nvtx::initialize as _,
        name => kokkos::entry(name)?,
    };
    Some(function as usize)
}
