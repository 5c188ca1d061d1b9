//! The time of each kernel, from CUPTI's activity records. The numbers are those of cupti_activity.h.

use crate::cupti::{self, explain};
use crate::driver::{self, Handle, Result};
use crate::link::{locked, report};
use crate::loader::text;
use crate::protocol::{Event, Executed, Task};
use std::collections::BTreeMap;
use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::ptr::{self, null, null_mut};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

/// The first runs one kernel at a time. The second adds code to each block.
const KIND_KERNEL: u32 = 3;
const KIND_CONCURRENT_KERNEL: u32 = 10;
const FLUSH_FINISHED: u32 = 0;
const FLUSH_FORCED: u32 = 1;
/// Room for about 5,000 records, which must be aligned to 8 bytes.
const BUFFER_WORDS: usize = 1 << 17;
/// A server that a signal ends loses the times of only this last span.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

static CONTEXTS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
/// Nothing is flushed after that, as CUPTI is taken down.
static HAS_FINISHED: Mutex<bool> = Mutex::new(false);

/// The start of `CUpti_ActivityKernel6` of CUDA 11.2, which is that of each later one.
#[repr(C)]
struct KernelRecord {
    kind: u32,
    cache_configuration: [u8; 2],
    registers: u16,
    partitioned_cache: [u32; 2],
    start_nanos: u64,
    end_nanos: u64,
    completed_nanos: u64,
    device: u32,
    context: u32,
    stream: u32,
    sizes: Sizes,
    local_memory: [u32; 2],
    correlation_id: u32,
    grid_id: u64,
    symbol: *const c_char,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
struct Sizes {
    grid: [u32; 3],
    block: [u32; 3],
    static_shared_bytes: u32,
    dynamic_shared_bytes: u32,
}

type Buffer = MaybeUninit<[u64; BUFFER_WORDS]>;
type Lend = extern "C" fn(&mut *mut Buffer, &mut usize, &mut usize);
type Take = unsafe extern "C" fn(Handle, u32, *mut Buffer, usize, usize);

pub fn start(task: Task) -> Result<()> {
    let cupti = cupti::library()?;
    let is_serial = task == Task::Time { is_serial: true };
    let kind = if is_serial { KIND_KERNEL } else { KIND_CONCURRENT_KERNEL };
    // SAFETY: the signatures are those of cupti_activity.h.
    unsafe {
        let status = status!(cupti, c"cuptiActivityRegisterCallbacks", lend => Lend, take => Take)?;
        explain("cuptiActivityRegisterCallbacks", status)?;
        let status = status!(cupti, c"cuptiActivityEnable", kind => u32)?;
        explain("cuptiActivityEnable", status)?;
    }
    if matches!(task, Task::List | Task::Save) {
        let _ = thread::Builder::new().spawn(|| cupti::unwatched(flush_now_and_then));
    }
    Ok(())
}

pub fn add_context(context: Handle) {
    locked(&CONTEXTS).push(context as usize);
}

pub fn remove_context(context: Handle) {
    locked(&CONTEXTS).retain(|&known| known != context as usize);
}

/// Waits for the kernels that still run, and reports all that are left.
pub fn finish() {
    let contexts = locked(&CONTEXTS).clone();
    for context in contexts {
        // SAFETY: the context exists, and the signatures are those of cuda.h.
        unsafe {
            if cuda!(c"cuCtxPushCurrent_v2", context => usize).is_ok() {
                // After a fault, some records have no time, which `take` reports.
                let _ = driver::wait();
                let _ = cuda!(c"cuCtxPopCurrent_v2", &mut null_mut() => *mut Handle);
            }
        }
    }
    *locked(&HAS_FINISHED) = true;
    if let Err(reason) = flush(FLUSH_FORCED) {
        report(&Event::Untimed { reason });
    }
}

fn flush_now_and_then() {
    loop {
        thread::sleep(FLUSH_INTERVAL);
        let has_finished = locked(&HAS_FINISHED);
        if *has_finished {
            return;
        }
        if !locked(&CONTEXTS).is_empty() {
            let _ = flush(FLUSH_FINISHED);
        }
    }
}

fn flush(flag: u32) -> Result<()> {
    // SAFETY: the signature is that of cupti_activity.h.
    unsafe { call!(cupti::library()?, c"cuptiActivityFlushAll", flag => u32) }
}

extern "C" fn lend(buffer: &mut *mut Buffer, bytes: &mut usize, most_records: &mut usize) {
    (*buffer, *bytes, *most_records) = (Box::into_raw(Box::new_uninit()), size_of::<Buffer>(), 0);
}

/// # Safety
/// `buffer` must be from `lend`, with `valid_bytes` of records.
unsafe extern "C" fn take(
    context: Handle,
    stream: u32,
    buffer: *mut Buffer,
    _: usize,
    valid_bytes: usize,
) {
    let Ok(cupti) = cupti::library() else { return };
    let (mut launches, mut lost) = (BTreeMap::<_, Vec<u64>>::new(), 0);
    let mut next: *const KernelRecord = null();
    // SAFETY: the signatures are those of cupti_activity.h. A record is read as far as its kind
    // allows, a symbol lasts as long as CUPTI, and the buffer is ours again.
    unsafe {
        let _ = call!(cupti, c"cuptiActivityGetNumDroppedRecords", context => Handle, stream => u32, &mut lost => *mut usize);
        while call!(cupti, c"cuptiActivityGetNextRecord", buffer => *mut Buffer, valid_bytes => usize, &mut next => *mut *const KernelRecord).is_ok() {
            if ![KIND_KERNEL, KIND_CONCURRENT_KERNEL].contains(&(*next).kind) {
                continue;
            }
            let KernelRecord { symbol, sizes, registers, stream, start_nanos, end_nanos, .. } = ptr::read(next);
            if start_nanos == 0 || end_nanos < start_nanos {
                lost += 1;
            } else {
                launches.entry((symbol, sizes, registers, stream)).or_default().extend([start_nanos, end_nanos]);
            }
        }
        drop(Box::from_raw(buffer));
    }
    for ((symbol, sizes, registers, stream), nanos) in launches {
        let kernel = Executed {
            // SAFETY: it is null, or ends in a NUL.
            symbol: unsafe { text(symbol) },
            grid: sizes.grid.map(u64::from),
            block: sizes.block.map(u64::from),
            static_shared_bytes: sizes.static_shared_bytes.into(),
            dynamic_shared_bytes: sizes.dynamic_shared_bytes.into(),
            registers: registers.into(),
        };
        report(&Event::Ran { kernel, stream: stream.into(), nanos });
    }
    if lost > 0 {
        let reason =
            "CUPTI lost their records, as after a fault or when memory is short".to_owned();
        report(&Event::Untimed { reason });
    }
}
