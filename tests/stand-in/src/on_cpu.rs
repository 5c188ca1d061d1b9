//! Runs kernels that were compiled for the CPU, and keeps the time that they claim to take.

use crate::in_rust;
use libloading::Library;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;

/// The functions of `fixtures/on_cpu/driver.h`.
pub struct Kernels {
    launch: unsafe extern "C" fn(*const c_char, *const [u32; 3], usize, usize) -> i64,
    parameter_bytes: unsafe extern "C" fn(*const c_char, usize) -> usize,
    pub variable: unsafe extern "C" fn(*const c_char, *mut usize) -> u64,
    step_ns: i64,
    /// Now, and the last two readings of the stopwatch.
    clock_ns: Mutex<(i64, [i64; 2])>,
}

impl Kernels {
    /// `path` is that of a library, or `rust`.
    pub fn load(path: &str, step_ns: i64) -> Self {
        let in_rust = Self {
            launch: in_rust::launch,
            parameter_bytes: in_rust::parameter_bytes,
            variable: in_rust::variable,
            step_ns,
            clock_ns: Mutex::default(),
        };
        if path == "rust" {
            return in_rust;
        }
        // SAFETY: the tests build the library from driver.h, which has these signatures, and it is
        // never unloaded.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path).unwrap()));
            Self {
                launch: *library.get("launch").unwrap(),
                parameter_bytes: *library.get("parameter_bytes").unwrap(),
                variable: *library.get("variable").unwrap(),
                ..in_rust
            }
        }
    }

    /// 0 past the last.
    pub fn parameter_bytes(&self, symbol: &CStr, index: usize) -> usize {
        // SAFETY: the symbol ends in a NUL.
        unsafe { (self.parameter_bytes)(symbol.as_ptr(), index) }
    }

    /// `shape` is the x of the grid, the block and the cluster. The arguments are either `each` on
    /// its own or `packed`, as the driver takes them.
    pub unsafe fn launch(&self, symbol: &CStr, shape: [u32; 3], each: usize, packed: usize) {
        // SAFETY: the caller vouches for the arguments.
        let took_ns = unsafe { (self.launch)(symbol.as_ptr(), &shape, each, packed) };
        self.clock_ns.lock().unwrap().0 += took_ns;
    }

    pub fn record(&self) {
        let (now_ns, readings) = &mut *self.clock_ns.lock().unwrap();
        *readings = [readings[1], *now_ns / self.step_ns * self.step_ns];
    }

    pub fn elapsed_milliseconds(&self) -> f32 {
        // The next timing starts anywhere between two ticks.
        const GOLDEN_PERMILLE: i64 = 618;
        let (now_ns, [start_ns, end_ns]) = &mut *self.clock_ns.lock().unwrap();
        *now_ns += self.step_ns * GOLDEN_PERMILLE / 1000;
        (*end_ns - *start_ns) as f32 / 1e6
    }
}
