//! The calls that `probe` and its agent make. A function's handle is the sizes of its parameters.

use crate::cupti;
use crate::gpu::{gpu, later, wait};
use std::ffi::{CStr, c_char};
use std::sync::Once;

const INVALID_VALUE: i32 = 1;
const NOT_FOUND: i32 = 500;
const STREAM_PER_THREAD: usize = 2;
pub const WEIGHTS_BYTES: usize = 32;

pub struct Function {
    pub parameter_bytes: Vec<usize>,
    /// Whether it stands for a `CUkernel`, and then its function.
    pub resolved: Option<Box<Function>>,
}

/// What a program does before its first call.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        cuInit(0);
        cupti::context_created();
    });
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_: u32) -> i32 {
    if let Some(path) = std::env::var_os("CUDA_INJECTION64_PATH") {
        // SAFETY: this is how the driver loads that library, which stays loaded.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(path).unwrap()));
            library.get::<extern "C" fn() -> i32>("InitializeInjection").unwrap()();
        }
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: &mut i32) -> i32 {
    *version = crate::setting("STAND_IN_DRIVER_VERSION").unwrap_or(13000);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(device: &mut i32) -> i32 {
    *device = 0;
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> i32 {
    wait()
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(_: usize) -> i32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(_: &mut usize, _: u32) -> i32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(_: usize) -> i32 {
    0
}

/// No program here has a stream of its own, so any but the default ones is a misread parameter.
#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: usize) -> i32 {
    if [0, STREAM_PER_THREAD].contains(&stream) { wait() } else { INVALID_VALUE }
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamIsCapturing(_: usize, status: &mut i32) -> i32 {
    *status = gpu().is_capturing.into();
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetAttribute(_: usize, _: i32, window: &mut [u64; 2]) -> i32 {
    window[1] = gpu().has_access_policy.into();
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetAttribute(percent: &mut i32, _: i32, _: usize) -> i32 {
    *percent = if gpu().has_carve_out { 50 } else { -1 };
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(error: i32, name: &mut *const c_char) -> i32 {
    if error != INVALID_VALUE {
        return INVALID_VALUE;
    }
    *name = c"CUDA_ERROR_INVALID_VALUE".as_ptr();
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD32Async(address: u64, word: u32, count: usize, _: usize) -> i32 {
    let words = word.to_le_bytes().repeat(count);
    later(move || gpu().memory(address, words.len()).unwrap().copy_from_slice(&words));
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetName(name: &mut [u8; 14], _: i32, _: i32) -> i32 {
    *name = *b"Stand-in\n[GPU]";
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: &mut i32, number: i32, _: i32) -> i32 {
    const INTEGRATED: i32 = 18;
    const COMPUTE_CAPABILITY_MAJOR: i32 = 75;
    *value = match number {
        INTEGRATED => crate::setting("STAND_IN_INTEGRATED").unwrap_or(0),
        COMPUTE_CAPABILITY_MAJOR => 8,
        _ => 7,
    };
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuKernelGetFunction<'a>(
    function: &mut Option<&'a Function>,
    kernel: &'a Function,
) -> i32 {
    *function = kernel.resolved.as_deref();
    if function.is_some() { 0 } else { INVALID_VALUE }
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetParamInfo(
    function: &Function,
    index: usize,
    offset: &mut usize,
    bytes: &mut usize,
) -> i32 {
    let Some(&size) = function.parameter_bytes.get(index) else { return INVALID_VALUE };
    (*offset, *bytes) = (function.parameter_bytes[..index].iter().sum(), size);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetModule(_: &mut usize, _: &Function) -> i32 {
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetGlobal_v2(
    address: &mut u64,
    bytes: &mut usize,
    _: usize,
    name: *const c_char,
) -> i32 {
    // SAFETY: the name ends in a NUL.
    let is_weights = unsafe { CStr::from_ptr(name) }.to_string_lossy().contains("weights");
    let Some(weights) = gpu().weights.filter(|_| is_weights) else { return NOT_FOUND };
    (*address, *bytes) = (weights, WEIGHTS_BYTES);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuPointerGetAttributes(
    count: u32,
    numbers: *const i32,
    outputs: *const *mut u64,
    address: u64,
) -> i32 {
    let mut gpu = gpu();
    let pinned = gpu.pinned.iter().find(|range| range.contains(&address));
    let pinned = pinned.map(|range| (true, 0, range.start, range.end - range.start));
    let found =
        gpu.find(address).map(|known| (known.is_host, known.device, known.address, known.bytes));
    let Some((is_host, device, start, bytes)) = pinned.or(found) else { return 0 };
    for index in 0..count as usize {
        // SAFETY: both arrays have `count` items, and each output has its attribute's type.
        unsafe {
            let output = *outputs.add(index);
            match *numbers.add(index) {
                2 => *output.cast::<u32>() = if is_host { 1 } else { 2 },
                8 => *output.cast::<u32>() = 0,
                9 => *output.cast::<u32>() = device,
                11 => *output = start,
                12 => *output = bytes,
                _ => return INVALID_VALUE,
            }
        }
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetAddressRange_v2(start: &mut u64, bytes: &mut u64, address: u64) -> i32 {
    let mut gpu = gpu();
    let Some(allocation) = gpu.find(address) else { return NOT_FOUND };
    *start = address - (address - allocation.address) % allocation.piece_bytes;
    *bytes = allocation.piece_bytes.min(allocation.address + allocation.bytes - *start);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoH_v2(host: *mut u8, address: u64, bytes: usize) -> i32 {
    let mut gpu = gpu();
    let Some(memory) = gpu.memory(address, bytes) else { return INVALID_VALUE };
    // SAFETY: the caller has room for `bytes`.
    unsafe { host.copy_from(memory.as_ptr(), bytes) };
    0
}
