//! Launches, as the runtime makes them, and the calls by which the agent poisons shared memory.

use crate::activity::{self, Kernel};
use crate::cupti;
use crate::driver::Function;
use crate::gpu::gpu;
use std::ffi::{CStr, c_char};
use std::{mem, ptr};

const INVALID_VALUE: i32 = 1;
const MOST_THREADS: u64 = 1024;
pub const THREADS: u64 = 256;
const USUAL_MICROS: f64 = 10.0;
/// The agent finds it in the PTX that it loads, with these parameters.
const POISON_ENTRY: &str = ".entry poison_shared( .param .u32 poison_shared_param_0, \
    .param .u32 poison_shared_param_1, .param .u32 poison_shared_param_2 )";

pub fn usual(symbol: &CStr, blocks: u64) -> Kernel<'_> {
    Kernel { symbol, blocks, threads: THREADS, micros: USUAL_MICROS, is_beside: false }
}

/// With a `CUkernel`, and a pointer to each argument. It gives the status.
pub fn launch(kernel: Kernel, arguments: &[&[u64]], work: impl FnOnce()) -> i32 {
    let parameter_bytes = arguments.iter().map(|words| size_of_val(*words)).collect();
    let resolved = Some(Box::new(Function { parameter_bytes, resolved: None }));
    let function = Function { parameter_bytes: Vec::new(), resolved };
    let pointers: Vec<_> = arguments.iter().map(|words| words.as_ptr()).collect();
    let [a, b, c, d] = shape(kernel, 0);
    let parameters = [ptr::from_ref(&function) as u64, a, b, c, d, 0, pointers.as_ptr() as u64, 0];
    let is_valid = kernel.blocks > 0 && (1..=MOST_THREADS).contains(&kernel.threads);
    let status = if is_valid { 0 } else { INVALID_VALUE };
    cupti::call_for("cuLaunchKernel", kernel.symbol, &parameters, status, || {
        if is_valid && !gpu().is_capturing {
            run(kernel);
            work();
        }
    });
    status
}

/// A grid, a block and the shared bytes, in pairs of 32 bits.
pub fn shape(kernel: Kernel, shared_bytes: u64) -> [u64; 4] {
    [kernel.blocks | 1 << 32, 1 | kernel.threads << 32, 1 | 1 << 32, shared_bytes]
}

/// It finds in shared memory what the last kernel left, and leaves zeros.
pub fn run(kernel: Kernel) {
    activity::record(kernel);
    let mut gpu = gpu();
    gpu.found_shared_word = mem::take(&mut gpu.shared_word);
}

pub fn run_poison(word: u32) {
    run(usual(c"poison_shared", 1));
    gpu().shared_word = word;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadData(_: &mut usize, ptx: *const c_char) -> i32 {
    // SAFETY: the text ends in a NUL.
    let ptx = unsafe { CStr::from_ptr(ptx) };
    let words: Vec<&str> = ptx.to_str().unwrap().split_whitespace().collect();
    if words.join(" ").contains(POISON_ENTRY) { 0 } else { INVALID_VALUE }
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleGetFunction(_: &mut usize, _: usize, _: *const c_char) -> i32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(_: usize, _: i32, _: i32) -> i32 {
    0
}

/// Only the agent calls it, and only with the poison, whose first argument is its word.
#[unsafe(no_mangle)]
extern "C" fn cuLaunchKernel(
    _: usize,
    _: u32,
    _: u32,
    _: u32,
    _: u32,
    _: u32,
    _: u32,
    _: u32,
    _: usize,
    word: &&u32,
) -> i32 {
    run_poison(**word);
    crate::setting("STAND_IN_POISON").unwrap_or(0)
}
