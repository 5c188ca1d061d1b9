//! A checked run: reports failed calls and all that the host gets from the GPU, and poisons memory.

mod copies;
mod graphs;
mod pinned;
mod poison;
mod rows;

use crate::cupti::ApiCall;
use crate::driver::{Handle, Pointer};
use crate::launch;
use crate::link::report;
use crate::loader::{self, text};
use crate::protocol::{Checks, Event};
use std::ffi::c_char;
use std::ptr::null;
use std::sync::OnceLock;

/// The answer to a query, and no failure.
const ERROR_NOT_READY: i32 = 600;
/// Only the runtime has it. Its other errors have the driver's numbers.
const ERROR_INVALID_CONFIGURATION: i32 = 9;
const CAPTURE_MODE_RELAXED: i32 = 2;
const LOCATION_DEVICE: u32 = 1;
/// How the names start of the calls that share memory with another API, such as OpenGL or Vulkan.
const INTEROP: [&str; 4] =
    ["cuGraphicsMapResources", "cuGraphicsEGL", "cuEGLStreamProducer", "cuImportExternalMemory"];
const MANAGED: &str = "it uses managed memory";

static CHECKS: OnceLock<Checks> = OnceLock::new();

/// The start of `CUmemAllocationProp`.
#[repr(C)]
struct AllocationProperties {
    kind: u32,
    handle_kinds: u32,
    location_kind: u32,
}

pub fn start(checks: Checks) {
    CHECKS.get_or_init(|| checks);
}

pub fn on_entry(api: &ApiCall) {
    let Some(checks) = CHECKS.get() else { return };
    if checks.reads_results {
        pinned::on_entry(api);
    }
    let Some(word) = checks.shared_poison else { return };
    if let Some((_, call)) = launch::decode(api) {
        poison::before_launch(api.context(), &call, word as u32);
    } else if let Some(graph) = graphs::graph_to_compile(api) {
        poison::add_nodes(api.context(), graph, word as u32);
    }
}

pub fn on_exit(api: &ApiCall, status: i32) {
    let Some(checks) = CHECKS.get() else { return };
    poison::remove_nodes();
    if status != 0 {
        return report_failure(api.name, api.symbol(), status);
    }
    if let Some(word) = checks.allocation_poison {
        poison::after_allocation(api, word as u32);
    }
    if checks.reads_results {
        notice_unseen_memory(api);
        pinned::on_exit(api);
        copies::on_exit(api);
        graphs::on_exit(api);
    }
}

pub fn on_runtime_exit(api: &ApiCall, status: i32) {
    if status != 0 {
        report_failure(api.name, api.symbol(), status);
    } else if api.name == "cudaMallocManaged" {
        report_unseen(MANAGED);
    }
}

pub fn remove_context(context: Handle) {
    pinned::report_where(|owner| owner == context);
    poison::forget(context);
}

/// Call it once no kernel runs.
pub fn finish() {
    pinned::report_where(|_| true);
}

fn report_unseen(reason: &str) {
    report(&Event::Unseen { reason: reason.to_owned() });
}

fn notice_unseen_memory(api: &ApiCall) {
    // SAFETY: these are the parameters of each call, which has succeeded.
    unsafe {
        match api.name {
            "cuMemAllocManaged" => report_unseen(MANAGED),
            "cuMemAllocAsync" | "cuMemAllocFromPoolAsync" => {
                match Pointer::at(*api.parameter::<*const u64>(0)) {
                    Some(pointer) if pointer.is_managed => report_unseen(MANAGED),
                    Some(pointer) if pointer.is_pinned => {
                        report_unseen("it has a pool of the host's memory")
                    }
                    _ => {}
                }
            }
            "cuMemCreate" => {
                let properties: *const AllocationProperties = api.parameter(2);
                if (*properties).location_kind != LOCATION_DEVICE {
                    report_unseen("it maps the host's memory with cuMemCreate");
                }
            }
            name if INTEROP.iter().any(|start| name.starts_with(start)) => {
                report_unseen(&format!("it shares memory with another API, by {name}"));
            }
            _ => {}
        }
    }
}

fn report_failure(function: &str, symbol: Option<String>, status: i32) {
    if status == ERROR_NOT_READY {
        return;
    }
    let mut name = null();
    // SAFETY: the signature is that of cuda.h. It leaves null, or gives a static text.
    let error = unsafe {
        match cuda!(c"cuGetErrorName", status => i32, &mut name => *mut *const c_char) {
            _ if status == ERROR_INVALID_CONFIGURATION => "cudaErrorInvalidConfiguration".into(),
            Ok(()) => text(name),
            Err(_) => format!("error {status}"),
        }
    };
    report(&Event::Failed { function: function.to_owned(), error, symbol });
}

/// Whether what is given to `stream` goes into a graph, and does not run now.
fn is_capturing(stream: Handle) -> bool {
    let mut status = 0;
    // SAFETY: the driver checks the handle, and the output outlives the call.
    let outcome =
        unsafe { cuda!(c"cuStreamIsCapturing", stream => Handle, &mut status => *mut i32) };
    outcome.is_err() || status != 0
}

/// Runs `work`, whose calls would else spoil a graph that any thread is recording.
fn beside_captures<T>(work: impl FnOnce() -> T) -> T {
    let mut mode = CAPTURE_MODE_RELAXED;
    // SAFETY: the signature is that of cuda.h, and `mode` outlives the call.
    let mut exchange =
        || unsafe { cuda!(c"cuThreadExchangeStreamCaptureMode", &mut mode => *mut i32) };
    let _ = exchange();
    let outcome = work();
    let _ = exchange();
    outcome
}

/// Whether all that `stream` was given has ended well. A fault is reported.
fn wait_for(stream: Handle) -> bool {
    let Ok(driver) = loader::driver() else { return false };
    // SAFETY: the driver checks the handle.
    let status =
        beside_captures(|| unsafe { status!(driver, c"cuStreamSynchronize", stream => Handle) });
    if let Ok(status @ 1..) = status {
        report_failure("cuStreamSynchronize", None, status);
    }
    status == Ok(0)
}
