//! The driver calls that timing kernels needs. Each exists in CUDA 10.2.
//! See <https://docs.nvidia.com/cuda/cuda-driver-api/>.
//!
//! A handle borrows what it lives in, and frees itself. The driver checks the range of a copy, so
//! copies are safe; nothing checks what a kernel touches, so a launch is not.

mod memory;
mod module;
mod stopwatch;

pub use memory::{Address, Buffer, Mapped, Pinned, Texture};
pub use module::{Function, FunctionAttribute, Geometry, Module};
pub use stopwatch::Stopwatch;

use gpu_consts::__private::{Driver, call};
use gpu_consts::Error;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::fmt;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

/// The oldest architecture that the embedded PTX runs on.
pub const OLDEST_MAJOR: usize = 5;
pub const ERROR_OUT_OF_MEMORY: i32 = 2;
/// The errors after which, by cuda.h, every call fails: a contained error of the hardware, a kernel's
/// illegal address, timeout and assertion, the exceptions from 714 to 719, and leaked tensor memory.
const FAULTS: [i32; 11] = [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721];

type Result<T> = std::result::Result<T, Error>;
type Handle = *mut c_void;

/// A CUDA context, current on this thread until it is dropped.
pub struct Context {
    driver: &'static Driver,
    handle: Handle,
    longest_wait: Cell<Duration>,
}

/// A release of CUDA.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

/// The release that the driver supports.
pub fn driver_version() -> Result<Version> {
    let (driver, mut number) = (Driver::get()?, 0);
    // SAFETY: the signature is that of cuda.h, and `number` outlives the call.
    unsafe { call!(driver, "cuDriverGetVersion", &mut number => *mut u32) }?;
    Ok(Version { major: number / 1000, minor: number % 1000 / 10 })
}

/// Whether a kernel did something after which its context is of no more use.
pub fn is_fault(error: &Error) -> bool {
    matches!(error, Error::Call { code, .. } if FAULTS.contains(code))
}

/// In the driver's own words.
pub fn describe(error: &Error) -> String {
    let (&Error::Call { code, .. }, Ok(driver)) = (error, Driver::get()) else {
        return error.to_string();
    };
    let mut text = null();
    // SAFETY: the signature is that of cuda.h. On success the text is static and ends in a NUL.
    let words = unsafe {
        call!(driver, "cuGetErrorString", code => i32, &mut text => *mut *const c_char)
            .map(|()| CStr::from_ptr(text))
    };
    format!(
        "CUDA error {code}{}",
        words.map(|words| format!(": {}", words.to_string_lossy())).unwrap_or_default()
    )
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}

impl Context {
    pub fn new(ordinal: usize) -> Result<Self> {
        let driver = Driver::get()?;
        let device = driver.device(ordinal)?;
        let mut context = Self { driver, handle: null_mut(), longest_wait: Cell::default() };
        // SAFETY: the signature is that of cuda.h, and the handle outlives the call.
        unsafe {
            call!(driver, "cuCtxCreate_v2", &mut context.handle => *mut Handle, 0 => u32, device => i32)
        }?;
        Ok(context)
    }

    /// The longest that a call has waited for the GPU, which bounds the longest kernel.
    pub fn longest_wait(&self) -> Duration {
        self.longest_wait.get()
    }

    fn waiting<T>(&self, wait: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = wait();
        self.longest_wait.set(self.longest_wait.get().max(start.elapsed()));
        outcome
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the signature is that of cuda.h, and all that borrowed the context is gone.
            let _ = unsafe { call!(self.driver, "cuCtxDestroy_v2", self.handle => Handle) };
        }
    }
}
