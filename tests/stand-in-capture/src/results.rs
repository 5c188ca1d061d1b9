//! The ways by which a program gets its results, and the functions of include/stand_in.h.

use crate::activity::Kernel;
use crate::cupti::{self, call};
use crate::driver::start;
use crate::gpu::{gpu, later, wait};
use crate::graph::{Executable, flat_copy};
use crate::launch::{launch, usual};
use std::ffi::{CStr, c_char};
use std::{process, slice};

const HOST: u64 = 1;
const DEVICE: u64 = 2;
const FLAG_DEVICE_MAP: u64 = 2;
/// Each row of a copy with rows has one float, and they lie this far apart.
const PITCH_BYTES: u64 = 12;

#[unsafe(no_mangle)]
unsafe extern "C" fn stand_in_launch(
    name: *const c_char,
    blocks: u32,
    threads: u32,
    micros: f64,
) -> i32 {
    start();
    // SAFETY: the name ends in a NUL.
    let kernel = usual(unsafe { CStr::from_ptr(name) }, blocks.into());
    launch(Kernel { threads: threads.into(), micros, ..kernel }, &[], || {})
}

#[unsafe(no_mangle)]
unsafe extern "C" fn stand_in_copy_back(results: *const u8, bytes: usize) {
    start();
    // SAFETY: the caller has that many bytes.
    bring_back("copy", unsafe { slice::from_raw_parts(results, bytes) });
}

#[unsafe(no_mangle)]
pub extern "C" fn stand_in_shared_word() -> u32 {
    gpu().found_shared_word
}

#[unsafe(no_mangle)]
pub extern "C" fn stand_in_new_word() -> u32 {
    start();
    let address = gpu().allocate(vec![0; 4]).address;
    call("cuMemAlloc_v2", &[&raw const address as u64, 4], || {});
    u32::from_le_bytes(gpu().memory(address, 4).unwrap().try_into().unwrap())
}

#[unsafe(no_mangle)]
pub extern "C" fn stand_in_allocate_managed() {
    start();
    call("cuMemAllocManaged", &[], || {});
}

/// Brings `results` to the host in this `way`, and says whether there is such a way.
pub fn bring_back(way: &str, results: &[u8]) -> bool {
    let (bytes, rows) = (results.len() as u64, results.len() as u64 / 4);
    let from = gpu().allocate(Vec::new()).address;
    gpu().allocations.last_mut().unwrap().bytes = bytes;
    // It differs in each run, as what a copy leaves alone may.
    let mut host: Vec<u8> = process::id().to_le_bytes().repeat(if way.contains("rows") {
        3 * rows as usize + 3
    } else {
        0
    });
    host.resize(host.len().max(results.len()), 0);
    let to = host.as_mut_ptr() as u64;
    let write = writer(to, results, 4);
    let write_rows = |first_row: u64| writer(to + first_row * PITCH_BYTES, results, PITCH_BYTES);
    let [to_list, from_list, bytes_list] =
        [&to, &from, &bytes].map(|word| std::ptr::from_ref(word) as u64);
    match way {
        "copy" => call("cuMemcpyDtoH_v2", &[to, from, bytes], write),
        "async" => call("cuMemcpyDtoHAsync_v2_ptsz", &[to, from, bytes, 0], || later(write)),
        "unified" => call("cuMemcpy", &[to, from, bytes], write),
        "array" => call("cuMemcpyAtoH_v2", &[to, 0, 0, bytes], write),
        "attributes" => {
            call("cuMemcpyWithAttributesAsync", &[to, from, bytes, 1, 0], || later(write))
        }
        "batch" => {
            call("cuMemcpyBatchAsync_v2", &[to_list, from_list, bytes_list, 1, 1, 1, 1, 0], || {
                later(write)
            })
        }
        "old_batch" => {
            call("cuMemcpyBatchAsync", &[to_list, from_list, bytes_list, 1, 1, 1, 1, 1, 0], || {
                later(write)
            })
        }
        "rows" => {
            let copy = [0, 0, DEVICE, 0, from, 0, 4, 0, 1, HOST, to, 0, 0, PITCH_BYTES, 4, rows];
            call("cuMemcpy2D_v2", &[copy.as_ptr() as u64], write_rows(1));
        }
        "layers_of_rows" => {
            let mut copy = flat_copy(to, from, 4);
            (copy[13], copy[20], copy[21], copy[24]) = (1, PITCH_BYTES, 1, rows);
            call("cuMemcpy3DAsync_v2", &[copy.as_ptr() as u64, 0], || later(write_rows(1)));
        }
        "batch_of_rows" => {
            let operation = [1, from, 0, 0, 0, 1, to, PITCH_BYTES, 0, 0, 4, rows, 1, 0];
            call("cuMemcpy3DBatchAsync_v2", &[1, operation.as_ptr() as u64, 0, 0], || {
                later(write_rows(0))
            });
        }
        "unknown" => call("cuMemcpyOfALaterRelease", &[], write),
        "in_graph" => {
            Executable::new(flat_copy(to, from, bytes)).launch(usual(c"node", 1), |_| write())
        }
        "in_changed_graph" => {
            let graph = Executable::new(flat_copy(from, from, bytes));
            graph.set_copy(flat_copy(to, from, bytes));
            graph.launch(usual(c"node", 1), |_| write());
        }
        "disabled" => {
            let graph = Executable::new(flat_copy(to, from, bytes));
            graph.disable_copy();
            graph.launch(usual(c"node", 1), |_| write());
        }
        "graph_finds" => {
            let add = move |found: u32| writer(to, &found.to_le_bytes(), 4)();
            Executable::new(flat_copy(to, from, 4)).launch(usual(c"node", 1), add);
        }
        "mapped" | "freed" | "reset" | "staged" | "staged_for_kernel" => pinned(way, results, from),
        _ => return false,
    }
    wait();
    true
}

fn pinned(way: &str, results: &[u8], on_gpu: u64) {
    let bytes = results.len() as u64;
    let address = vec![0u32; results.len()].leak().as_mut_ptr() as u64;
    let is_staged = way.starts_with("staged");
    let flags = if is_staged { 0 } else { FLAG_DEVICE_MAP };
    call("cuMemHostAlloc", &[&raw const address as u64, bytes, flags], || {
        gpu().pin(address, bytes)
    });
    writer(address, results, 4)();
    if is_staged {
        call("cuMemcpyHtoD_v2", &[on_gpu, address, bytes], || {});
    }
    let forget = writer(address, &vec![0; results.len()], 4);
    match way {
        "staged_for_kernel" => _ = launch(usual(c"writes_to_host", 1), &[&[address]], || {}),
        "freed" => call("cuMemFreeHost", &[address], forget),
        "reset" => {
            cupti::context_destroyed();
            forget();
        }
        _ => {}
    }
}

/// What writes each 4 bytes of `results`, a pitch apart.
fn writer(address: u64, results: &[u8], pitch_bytes: u64) -> impl FnOnce() + Send + use<> {
    let results = results.to_vec();
    let row_bytes = if pitch_bytes == 4 { results.len().max(1) } else { 4 };
    move || {
        for (row, bytes) in (0..).zip(results.chunks(row_bytes)) {
            // SAFETY: each caller has the room, and keeps it until it has waited.
            unsafe {
                ((address + row * pitch_bytes) as *mut u8).copy_from(bytes.as_ptr(), bytes.len())
            };
        }
    }
}
