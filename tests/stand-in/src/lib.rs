//! A `libcuda` for tests. Unless it is given `kernels`, it has only the functions of CUDA 10.2, and
//! runs no kernel.
//!
//! `STAND_IN_CUDA` holds its answers as lines of `key=value`, where a later line wins and `---`
//! starts a further device. A key is an attribute's number, `name`, `total_bytes`, `free_bytes`,
//! `driver_version`, `kernel_result`, one of the allocation units' keys, the name of a
//! function that is to fail with that code, or `edit`: a profile that is edited when a context starts.
//!
//! For tuning, `timed` makes a kernel from a cubin take less time the more threads it has, and
//! `faults_at`, `hangs_at` and `dies_at` name the threads at which it does that, with the code `fault`.
//! `largest_bytes` limits an allocation, and `lost_ns` is what the watch sees.
//! `turn_ns` is what it sees on a GPU that never preempts: another process takes this long between
//! any two kernels of one thread, and no time within one. `rival` names a file, after whose creation
//! the watch sees another process once.
//!
//! `kernels` names a library of kernels that were compiled for the CPU with `fixtures/on_cpu/driver.h`.
//! `kernels=rust` has a few of its own. Memory is then real, and those kernels run. `step_ns` is then
//! the step of the stopwatch. Without `kernels`, any kernel's output passes the checks.
#![allow(
    non_snake_case,
    clippy::missing_safety_doc,
    reason = "the names and contracts are those of cuda.h"
)]

mod in_rust;
mod nvrtc;
mod on_cpu;
mod pretended;

use gpu_consts_core::{
    ComputeCapability, Field, Launch, Profile, max_threads_per_block, occupancy,
};
use on_cpu::Kernels;
use std::ffi::{CStr, CString, c_char};
use std::fs;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

const INVALID_VALUE: i32 = 1;
const OUT_OF_MEMORY: i32 = 2;
const ORDINARY_REGISTERS: usize = 32;
const NOT_FOUND: i32 = 500;
const ILLEGAL_ADDRESS: i32 = 700;
const NOT_SUPPORTED: i32 = 801;
/// In the handle of a module that came from a cubin, and of its function.
const CUBIN_MARK: usize = 1 << 16;

/// Above this, a function's handle has the number of its symbol.
const SYMBOL_SHIFT: u32 = 20;

static KERNELS: LazyLock<Option<Kernels>> =
    LazyLock::new(|| Some(Kernels::load(&text(0, "kernels")?, number(0, "step_ns").unwrap_or(1))));

static SYMBOLS: Mutex<Vec<CString>> = Mutex::new(Vec::new());

/// Of the last launch of a kernel from a cubin.
static LAST_THREADS: AtomicU32 = AtomicU32::new(0);

/// Launches of one thread since the last read of a result.
static QUEUED_WATCHES: AtomicU32 = AtomicU32::new(0);

fn number_of(symbol: &CStr) -> usize {
    let mut symbols = SYMBOLS.lock().unwrap();
    symbols.iter().position(|known| **known == *symbol).unwrap_or_else(|| {
        symbols.push(symbol.to_owned());
        symbols.len() - 1
    })
}

fn symbol_of(function: usize) -> CString {
    SYMBOLS.lock().unwrap()[function >> SYMBOL_SHIFT].clone()
}

fn last_launch_is(key: &str) -> bool {
    number(0, key) == Some(LAST_THREADS.load(Relaxed).into())
}

/// The rival leaves after one long watch.
fn has_rival(turns: u32) -> bool {
    const MOST_TURNS_OF_A_SHORT_WATCH: u32 = 10;
    text(0, "rival").is_some_and(|file| {
        if turns > MOST_TURNS_OF_A_SHORT_WATCH {
            fs::remove_file(file).is_ok()
        } else {
            fs::metadata(file).is_ok()
        }
    })
}

fn devices() -> Vec<String> {
    std::env::var("STAND_IN_CUDA").unwrap_or_default().split("---").map(str::to_owned).collect()
}

fn text(device: i32, key: &str) -> Option<String> {
    let lines = devices().into_iter().nth(device as usize)?;
    lines
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
        .map(str::to_owned)
}

fn number(device: i32, key: &str) -> Option<i64> {
    text(device, key)?.parse().ok()
}

fn profile() -> Profile {
    let value = |field: Field| {
        number(0, &field.attribute().map_or(field.key().to_owned(), |id| id.to_string()))
    };
    let bare =
        Profile::new("", "", ComputeCapability::new(5, 0)).with(Field::MaxRegistersPerThread, 255);
    let known = Field::LIMITS.iter().filter_map(|&field| Some((field, value(field)? as u64)));
    known.fold(bare, |profile, (field, value)| profile.with(field, value))
}

/// A module's or function's handle is the number of its registers.
fn registers_of(ptx: &str) -> usize {
    match ptx.split_once(".maxnreg ") {
        Some((_, rest)) => rest.split(' ').next().and_then(|cap| cap.parse().ok()).unwrap_or(0),
        None if ptx.starts_with("\x7fELF") => ORDINARY_REGISTERS | CUBIN_MARK,
        None if ptx.contains(".entry hold") && KERNELS.is_none() => {
            profile().get(Field::MaxRegistersPerThread).unwrap_or(0) as usize
        }
        None => ORDINARY_REGISTERS,
    }
}

unsafe fn copy(to: *mut u8, from: *const u8, bytes: usize) {
    if KERNELS.is_some() {
        // SAFETY: memory is real, and the caller passes valid pointers.
        unsafe { to.copy_from(from, bytes) }
    }
}

macro_rules! driver {
    ($($name:ident($($argument:tt: $kind:ty),*) $body:block)+) => {$(
        #[unsafe(no_mangle)]
        #[doc = concat!("`", stringify!($name), "`")]
        #[allow(unused_unsafe, clippy::unused_unit)]
        pub unsafe extern "C" fn $name($($argument: $kind),*) -> i32 {
            if let Some(code) = number(0, stringify!($name)) {
                return code as i32;
            }
            // SAFETY: the caller passes valid pointers, as it must to the real driver.
            unsafe { $body };
            0
        }
    )+};
}

driver! {
    cuInit() {}
    cuDriverGetVersion(version: *mut i32) { *version = number(0, "driver_version").unwrap_or(0) as i32 }
    cuDeviceGetCount(count: *mut i32) { *count = devices().iter().filter(|lines| lines.contains("name=")).count() as i32 }
    cuDeviceGet(device: *mut i32, ordinal: i32) { *device = ordinal }
    cuDeviceGetName(name: *mut u8, room: i32, device: i32) {
        let text = text(device, "name").unwrap_or_default() + "\0";
        name.copy_from(text.as_ptr(), text.len().min(room as usize))
    }
    cuDeviceTotalMem_v2(bytes: *mut usize, device: i32) { *bytes = number(device, "total_bytes").unwrap_or(0) as usize }
    cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32) {
        let Some(answer) = number(device, &attribute.to_string()) else { return INVALID_VALUE };
        *value = answer as i32
    }
    cuCtxCreate_v2(context: *mut usize) {
        if let Some(path) = text(0, "edit") {
            let edited = fs::read_to_string(&path).unwrap_or_default() + "[constants]\nsaved_meanwhile = true\n";
            let _ = fs::write(path, edited);
        }
        *context = 1
    }
    cuCtxDestroy_v2() {}
    cuModuleLoadData(module: *mut usize, ptx: *const c_char) { *module = registers_of(&CStr::from_ptr(ptx).to_string_lossy()) }
    cuModuleGetFunction(function: *mut usize, module: usize, symbol: *const c_char) {
        *function = module | number_of(CStr::from_ptr(symbol)) << SYMBOL_SHIFT
    }
    cuModuleGetGlobal_v2(address: *mut u64, bytes: *mut usize, _: usize, symbol: *const c_char) {
        *address = KERNELS.as_ref().map_or(1 << 20, |kernels| (kernels.variable)(symbol, bytes));
        if *address == 0 {
            return NOT_FOUND;
        }
    }
    cuFuncGetParamInfo(function: usize, index: usize, _: usize, bytes: *mut usize) {
        let Some(kernels) = &*KERNELS else { return NOT_SUPPORTED };
        *bytes = kernels.parameter_bytes(&symbol_of(function), index);
        if *bytes == 0 {
            return INVALID_VALUE;
        }
    }
    cuFuncGetAttribute(value: *mut i32, attribute: i32, function: usize) {
        let registers = function & (CUBIN_MARK - 1);
        *value = match attribute {
            0 => max_threads_per_block(&profile(), registers, 1),
            4 => registers,
            _ => 0,
        } as i32
    }
    cuFuncSetAttribute() {}
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, function: usize, threads: i32, bytes: usize) {
        let launch = Launch::new(threads as usize).registers(function & (CUBIN_MARK - 1)).shared_bytes(bytes);
        *blocks = occupancy(&profile(), &launch).blocks_per_sm as i32
    }
    cuMemGetInfo_v2(free: *mut usize) { *free = number(0, "free_bytes").unwrap_or(1 << 30) as usize }
    cuMemAlloc_v2(address: *mut u64, bytes: usize) {
        if number(0, "largest_bytes").is_some_and(|largest| bytes as i64 > largest) {
            return OUT_OF_MEMORY;
        }
        *address = if KERNELS.is_some() { vec![0u128; bytes.div_ceil(16)].leak().as_ptr() as u64 } else { 1 << 40 }
    }
    cuMemAllocHost_v2(pointer: *mut usize) { *pointer = 1 }
    cuMemHostGetDevicePointer_v2(address: *mut u64) { *address = 1 << 44 }
    cuTexObjectCreate(texture: *mut u64) { *texture = 1 }
    cuMemsetD32_v2(to: *mut u32, word: u32, count: usize) {
        if KERNELS.is_some() {
            std::slice::from_raw_parts_mut(to, count).fill(word)
        }
    }
    cuMemcpyDtoD_v2(to: *mut u8, from: *const u8, bytes: usize) { copy(to, from, bytes) }
    cuMemcpyDtoH_v2(to: *mut u8, from: *const u8, bytes: usize) {
        let turns = QUEUED_WATCHES.swap(0, Relaxed).saturating_sub(1);
        if turns > 0 && has_rival(turns) {
            to.write_bytes(u8::MAX, bytes);
            return 0;
        }
        if KERNELS.is_some() {
            copy(to, from, bytes);
            return 0;
        }
        let between_kernels = number(0, "turn_ns").map(|turn_ns| turn_ns * i64::from(turns));
        let result = number(0, "lost_ns").or(between_kernels).filter(|_| bytes == 4).or(number(0, "kernel_result"));
        let word = pretended::result_word().unwrap_or(result.unwrap_or(0) as u32).to_le_bytes();
        std::slice::from_raw_parts_mut(to, bytes).chunks_mut(4).for_each(|piece| piece.copy_from_slice(&word[..piece.len()]))
    }
    cuMemcpyHtoD_v2(to: *mut u8, from: *const u8, bytes: usize) { copy(to, from, bytes) }
    cuMemcpyHtoDAsync_v2() {}
    cuMemcpyDtoHAsync_v2() {}
    cuLaunchKernelEx(config: *const [usize; 7], function: usize, parameters: usize) {
        let Some(kernels) = &*KERNELS else { return NOT_SUPPORTED };
        // The grid's x is the first number of the config and the block's the fourth. The cluster's
        // is the third of the attribute that its sixth word points to.
        let (numbers, attribute) = (*config.cast::<[u32; 4]>(), *((*config)[5] as *const [u32; 3]));
        kernels.launch(&symbol_of(function), [numbers[0], numbers[3], attribute[2]], parameters, 0)
    }
    cuLaunchKernel(function: usize, blocks: u32, _: u32, _: u32, threads: u32, _: u32, _: u32, _: u32, _: usize, parameters: usize, extra: *const [usize; 2]) {
        if let Some(kernels) = &*KERNELS {
            kernels.launch(&symbol_of(function), [blocks, threads, 1], parameters, extra.as_ref().map_or(0, |extra| extra[1]))
        }
        pretended::launch((function & CUBIN_MARK == 0).then_some(symbol_of(function).as_bytes()));
        QUEUED_WATCHES.fetch_add(u32::from(threads == 1), Relaxed);
        if function & CUBIN_MARK != 0 {
            LAST_THREADS.store(threads, Relaxed)
        }
    }
    cuEventCreate(event: *mut usize) { *event = 1 }
    cuEventRecord() { KERNELS.iter().for_each(Kernels::record) }
    cuEventSynchronize() {
        if last_launch_is("hangs_at") {
            std::thread::sleep(std::time::Duration::from_secs(60))
        }
        if last_launch_is("dies_at") {
            eprintln!("the stand-in gives up");
            std::process::exit(3)
        }
        if last_launch_is("faults_at") {
            return number(0, "fault").map_or(ILLEGAL_ADDRESS, |code| code as i32);
        }
    }
    cuEventElapsedTime(milliseconds: *mut f32) {
        let by_threads = number(0, "timed").map_or(0.0, |_| 10.0 / LAST_THREADS.load(Relaxed).max(1) as f32);
        *milliseconds = KERNELS.as_ref().map_or(by_threads, Kernels::elapsed_milliseconds)
    }
}
