//! Calls the subscriber. Its structs are written as the words that NVIDIA's headers give them.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char};
use std::sync::{Mutex, OnceLock};

type Callback = extern "C" fn(usize, u32, u32, *const u64);

const INVALID_PARAMETER: i32 = 1;
const DOMAIN_DRIVER: u32 = 1;
const DOMAIN_RUNTIME: u32 = 2;
const DOMAIN_RESOURCE: u32 = 3;
const CONTEXT_CREATED: u32 = 1;
const CONTEXT_DESTROY_STARTING: u32 = 2;
const MODULE_LOADED: u32 = 6;
const CONTEXT: u64 = 0xC0;
/// Stands for all ids of a domain.
const ALL: u32 = u32::MAX;
/// The driver's calls that a program here makes. Each one's place is its id.
const CALLS: [&CStr; 28] = [
    c"cuLaunchKernel",
    c"cuLaunchKernelEx",
    c"cuStreamBeginCapture_v2",
    c"cuStreamBeginRecaptureToGraph_ptsz",
    c"cuStreamEndCapture",
    c"cuStreamQuery",
    c"cuGraphInstantiateWithFlags",
    c"cuGraphLaunch",
    c"cuTexObjectCreate",
    c"cuFuncSetAttribute",
    c"cuMemAlloc_v2",
    c"cuMemAllocManaged",
    c"cuMemHostAlloc",
    c"cuMemFreeHost",
    c"cuMemcpy",
    c"cuMemcpyDtoH_v2",
    c"cuMemcpyDtoHAsync_v2_ptsz",
    c"cuMemcpyHtoD_v2",
    c"cuMemcpyAtoH_v2",
    c"cuMemcpy2D_v2",
    c"cuMemcpy3DAsync_v2",
    c"cuMemcpyBatchAsync",
    c"cuMemcpyBatchAsync_v2",
    c"cuMemcpy3DBatchAsync_v2",
    c"cuMemcpyWithAttributesAsync",
    c"cuMemcpyOfALaterRelease",
    c"cuGraphExecMemcpyNodeSetParams",
    c"cuGraphNodeSetEnabled",
];

static SUBSCRIBER: OnceLock<Callback> = OnceLock::new();
static ENABLED: Mutex<BTreeSet<(u32, u32)>> = Mutex::new(BTreeSet::new());

#[unsafe(no_mangle)]
extern "C" fn cuptiSubscribe(_: &mut usize, callback: Callback, _: usize) -> i32 {
    SUBSCRIBER.get_or_init(|| callback);
    crate::setting("STAND_IN_SUBSCRIBE").unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn cuptiGetCallbackName(_: u32, id: u32, name: &mut *const c_char) -> i32 {
    let Some(known) = CALLS.get(id as usize) else { return INVALID_PARAMETER };
    *name = known.as_ptr();
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiEnableCallback(_: u32, _: usize, domain: u32, id: u32) -> i32 {
    ENABLED.lock().unwrap().insert((domain, id));
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiEnableDomain(_: u32, _: usize, domain: u32) -> i32 {
    ENABLED.lock().unwrap().insert((domain, ALL));
    0
}

fn notify(domain: u32, id: u32, data: &[u64]) {
    let is_enabled = [id, ALL].iter().any(|&id| ENABLED.lock().unwrap().contains(&(domain, id)));
    if let Some(callback) = SUBSCRIBER.get().filter(|_| is_enabled) {
        callback(0, domain, id, data.as_ptr());
    }
}

pub fn context_created() {
    notify(DOMAIN_RESOURCE, CONTEXT_CREATED, &[CONTEXT, 0, 0]);
}

pub fn context_destroyed() {
    notify(DOMAIN_RESOURCE, CONTEXT_DESTROY_STARTING, &[CONTEXT, 0, 0]);
}

pub fn module_loaded(cubin: &[u8]) {
    let module = [1, cubin.len() as u64, cubin.as_ptr() as u64];
    notify(DOMAIN_RESOURCE, MODULE_LOADED, &[CONTEXT, 0, module.as_ptr() as u64]);
}

/// Does `work` between the entry and the exit of the call `name`, which succeeds.
pub fn call(name: &str, parameters: &[u64], work: impl FnOnce()) {
    call_for(name, c"", parameters, 0, work);
}

/// The same for the kernel `symbol`, and with this `status`.
pub fn call_for(name: &str, symbol: &CStr, parameters: &[u64], status: i32, work: impl FnOnce()) {
    let name = CString::new(name).unwrap();
    let (domain, id) = match CALLS.iter().position(|known| **known == *name) {
        Some(id) => (DOMAIN_DRIVER, id as u32),
        None if name.to_bytes().starts_with(b"cuda") => (DOMAIN_RUNTIME, 0),
        None => panic!("{name:?} has no id"),
    };
    let [name, symbol] = [&*name, symbol].map(|text| text.as_ptr() as u64);
    let data =
        |site| [site, name, parameters.as_ptr() as u64, &raw const status as u64, symbol, CONTEXT];
    notify(domain, id, &data(0));
    work();
    notify(domain, id, &data(1));
}
