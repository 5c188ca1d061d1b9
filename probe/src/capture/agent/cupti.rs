//! CUPTI's callbacks. The numbers and layouts are those of cupti_callbacks.h.

use crate::driver::{Handle, Result};
use crate::link::{self, is_forked};
use crate::loader::{Library, text};
use crate::protocol::{Event, Task};
use crate::{activity, check, reporter};
use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::slice;
use std::sync::OnceLock;

const ERROR_INSUFFICIENT_PRIVILEGES: i32 = 35;
const ERROR_MULTIPLE_SUBSCRIBERS: i32 = 39;
const DOMAIN_DRIVER: u32 = 1;
const DOMAIN_RUNTIME: u32 = 2;
const DOMAIN_RESOURCE: u32 = 3;
const CONTEXT_CREATED: u32 = 1;
const CONTEXT_DESTROY_STARTING: u32 = 2;
const MODULE_LOADED: u32 = 6;
const SITE_ENTER: u32 = 0;
/// The driver's calls have about 850 numbers in CUDA 13.3.
const MOST_CALLS: u32 = 2048;
/// A call's name ends in one of these if each thread has a default stream of its own.
const PER_THREAD_SUFFIXES: [&str; 2] = ["_ptsz", "_ptds"];
const STREAM_PER_THREAD: usize = 2;

struct Subscription {
    library: Library,
    task: Task,
    /// By their numbers. One that CUPTI does not know is empty.
    driver_calls: Vec<String>,
}

static SUBSCRIPTION: OnceLock<Subscription> = OnceLock::new();

thread_local! {
    /// Whether the agent itself is calling the driver.
    static IS_UNWATCHED: Cell<bool> = const { Cell::new(false) };
}

#[repr(C)]
struct ApiData {
    site: u32,
    function_name: *const c_char,
    parameters: *const u64,
    result: *const i32,
    symbol: *const c_char,
    context: Handle,
}

#[repr(C)]
struct ResourceData {
    context: Handle,
    stream: Handle,
    module: *const ModuleData,
}

#[repr(C)]
struct ModuleData {
    id: u32,
    bytes: usize,
    cubin: *const u8,
}

/// A call of the program that has not returned yet.
pub struct ApiCall<'a> {
    /// With any `_v2`, and without a suffix for a default stream of each thread.
    pub name: &'a str,
    is_per_thread: bool,
    data: &'a ApiData,
}

type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const c_void);

pub fn library() -> Result<&'static Library> {
    SUBSCRIPTION.get().map(|known| &known.library).ok_or_else(|| "CUPTI is not open".to_owned())
}

/// The error of a `function` of CUPTI, with the fix.
pub fn explain(function: &str, status: i32) -> Result<()> {
    match status {
        0 => Ok(()),
        ERROR_MULTIPLE_SUBSCRIBERS => Err("a profiler in the program has it; turn that off".into()),
        ERROR_INSUFFICIENT_PRIVILEGES => {
            Err("only root may use it here; run probe with sudo".into())
        }
        _ => Err(format!(
            "{function} gave error {status}; use a CUPTI that knows this GPU, and is no newer than the driver"
        )),
    }
}

/// Runs `work` without seeing its calls as the program's.
pub fn unwatched(work: impl FnOnce()) {
    let before = IS_UNWATCHED.replace(true);
    work();
    IS_UNWATCHED.set(before);
}

pub fn subscribe(path: &Path, task: Task) -> Result<()> {
    let library = Library::open(path)?;
    let mut subscriber = null_mut();
    // SAFETY: the signature is that of cupti_callbacks.h, and the output outlives the call.
    let status = unsafe {
        status!(library, c"cuptiSubscribe", &mut subscriber => *mut Handle, on_callback => Callback, null_mut() => Handle)
    }?;
    explain("cuptiSubscribe", status)?;
    let driver_calls = (0..MOST_CALLS).map(|id| driver_call(&library, id)).collect();
    let Subscription { library, driver_calls, .. } =
        SUBSCRIPTION.get_or_init(|| Subscription { library, task, driver_calls });
    if driver_calls.iter().all(String::is_empty) {
        return Err("it names none of the driver's calls".to_owned());
    }

    let enable = |domain, id| {
        // SAFETY: the signature is that of cupti_callbacks.h.
        let status = unsafe {
            status!(library, c"cuptiEnableCallback", 1 => u32, subscriber => Handle, domain => u32, id => u32)
        };
        explain("cuptiEnableCallback", status?)
    };
    let enable_all = |domain| {
        // SAFETY: the signature is that of cupti_callbacks.h.
        let status = unsafe {
            status!(library, c"cuptiEnableDomain", 1 => u32, subscriber => Handle, domain => u32)
        };
        explain("cuptiEnableDomain", status?)
    };
    enable(DOMAIN_RESOURCE, CONTEXT_CREATED)?;
    enable(DOMAIN_RESOURCE, CONTEXT_DESTROY_STARTING)?;
    if matches!(task, Task::Save | Task::Check { .. }) {
        enable(DOMAIN_RESOURCE, MODULE_LOADED)?;
    }
    match task {
        Task::Time { .. } => Ok(()),
        Task::Check { .. } => enable_all(DOMAIN_DRIVER).and_then(|()| enable_all(DOMAIN_RUNTIME)),
        Task::List | Task::Save => (0..)
            .zip(driver_calls)
            .filter(|(_, name)| reporter::watches(without_suffix(name)))
            .try_for_each(|(id, _)| enable(DOMAIN_DRIVER, id)),
    }
}

fn driver_call(library: &Library, id: u32) -> String {
    let mut name = null();
    // SAFETY: the signature is that of cupti_callbacks.h. It leaves null, or gives a static text.
    unsafe {
        let _ = call!(library, c"cuptiGetCallbackName", DOMAIN_DRIVER => u32, id => u32, &mut name => *mut *const c_char);
        text(name)
    }
}

fn without_suffix(name: &str) -> &str {
    PER_THREAD_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

unsafe extern "C" fn on_callback(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    let Some(subscription) = SUBSCRIPTION.get() else { return };
    // SAFETY: the domain tells the type of `data`, which lasts until this returns.
    unsafe {
        match domain {
            DOMAIN_RESOURCE => on_resource(id, &*data.cast()),
            _ if IS_UNWATCHED.get() || is_forked() => {}
            DOMAIN_DRIVER => unwatched(|| on_driver_call(subscription, id, &*data.cast())),
            _ => unwatched(|| on_runtime_call(&*data.cast())),
        }
    }
}

/// # Safety
/// `data` must be CUPTI's for the event `id`.
unsafe fn on_resource(id: u32, data: &ResourceData) {
    match id {
        CONTEXT_CREATED => {
            link::report(&Event::ContextCreated);
            activity::add_context(data.context);
        }
        CONTEXT_DESTROY_STARTING => {
            activity::remove_context(data.context);
            check::remove_context(data.context);
        }
        // Also in the agent's own calls, which may be the first to need the program's kernel.
        MODULE_LOADED => {
            // SAFETY: this event has a module, whose cubin has that length.
            unsafe {
                if let Some(module) = data.module.as_ref().filter(|known| !known.cubin.is_null()) {
                    reporter::module(slice::from_raw_parts(module.cubin, module.bytes));
                }
            }
        }
        _ => {}
    }
}

/// # Safety
/// `data` must be CUPTI's for the driver's call `id`.
unsafe fn on_driver_call(subscription: &Subscription, id: u32, data: &ApiData) {
    let Some(whole_name) = subscription.driver_calls.get(id as usize) else { return };
    let name = without_suffix(whole_name);
    let api = ApiCall { name, is_per_thread: name != whole_name, data };
    // SAFETY: at the exit there is a result, and each of the driver's is a status.
    let status = (data.site != SITE_ENTER).then(|| unsafe { *data.result });
    match (subscription.task, status) {
        (Task::Check { .. }, None) => check::on_entry(&api),
        (Task::Check { .. }, Some(status)) => check::on_exit(&api, status),
        (_, None) => reporter::on_entry(&api),
        (_, Some(status)) => reporter::on_exit(&api, status),
    }
}

/// The runtime refuses some calls without asking the driver.
///
/// # Safety
/// `data` must be CUPTI's for a call of the runtime.
unsafe fn on_runtime_call(data: &ApiData) {
    /// These give no status, or that of an earlier call.
    const NO_STATUS: [&str; 2] = ["Error", "CreateChannelDesc"];
    if data.site == SITE_ENTER || data.result.is_null() {
        return;
    }
    // SAFETY: the name ends in a NUL.
    let whole_name = unsafe { text(data.function_name) };
    let name = whole_name.split('_').next().unwrap_or_default();
    if name.starts_with("cuda") && !NO_STATUS.iter().any(|part| name.contains(part)) {
        // SAFETY: all the others give a status.
        let status = unsafe { *data.result };
        check::on_runtime_exit(&ApiCall { name, is_per_thread: false, data }, status);
    }
}

impl ApiCall<'_> {
    pub fn parameters(&self) -> *const u64 {
        self.data.parameters
    }

    /// # Safety
    /// The call's struct in generated_cuda_meta.h must have a `T` at this word of 8 bytes.
    pub unsafe fn parameter<T>(&self, word: usize) -> T {
        // SAFETY: the caller vouches for it.
        unsafe { self.data.parameters.add(word).cast::<T>().read() }
    }

    pub fn context(&self) -> Handle {
        self.data.context
    }

    /// The kernel's, if this is a launch.
    pub fn symbol(&self) -> Option<String> {
        let has_kernel = self.name.contains("Launch") && self.name.contains("Kernel");
        // SAFETY: for a kernel's launch it is null, or ends in a NUL.
        has_kernel.then(|| unsafe { text(self.data.symbol) }).filter(|symbol| !symbol.is_empty())
    }

    /// The handle by which the agent's own calls reach the stream that this one was given.
    pub fn stream(&self, given: Handle) -> Handle {
        if given.is_null() && self.is_per_thread { STREAM_PER_THREAD as Handle } else { given }
    }
}
