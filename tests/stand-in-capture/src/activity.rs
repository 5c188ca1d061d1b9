//! CUPTI's records of the kernels that ran. Their times are made up, and nobody waits for them.

use std::ffi::CStr;
use std::sync::{Mutex, OnceLock};
use std::{mem, process, ptr};

/// `CUpti_ActivityKernel6`, as words.
type Record = [u64; 20];
type Lend = extern "C" fn(&mut *mut Record, &mut usize, &mut usize);
type Take = extern "C" fn(usize, u32, *mut Record, usize, usize);

const KIND_KERNEL: u64 = 3;
const KIND_CONCURRENT_KERNEL: u64 = 10;
const MAX_LIMIT_REACHED: i32 = 12;
const REGISTERS: u64 = 32;
/// Each process has a part of the clock to itself, of about 18 minutes.
const PROCESS_NANOS: u64 = 1 << 40;

struct Clock {
    records: Vec<Record>,
    last_start_nanos: u64,
    end_nanos: u64,
}

static BUFFERS: OnceLock<(Lend, Take)> = OnceLock::new();
static KIND: OnceLock<u64> = OnceLock::new();
static CLOCK: Mutex<Clock> =
    Mutex::new(Clock { records: Vec::new(), last_start_nanos: 0, end_nanos: 0 });

#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    pub symbol: &'a CStr,
    pub blocks: u64,
    pub threads: u64,
    pub micros: f64,
    /// Whether it starts with the last one, as in another stream.
    pub is_beside: bool,
}

pub fn record(kernel: Kernel) {
    let Some(&kind) = KIND.get() else { return };
    let is_concurrent = kind == KIND_CONCURRENT_KERNEL;
    let block_nanos =
        if is_concurrent { crate::setting("STAND_IN_BLOCK_NANOS").unwrap_or(0) } else { 0 };
    let mut clock = CLOCK.lock().unwrap();
    let start_nanos =
        if kernel.is_beside && is_concurrent { clock.last_start_nanos } else { clock.end_nanos };
    let end_nanos =
        start_nanos + (kernel.micros * 1e3).round() as u64 + kernel.blocks * block_nanos as u64;
    (clock.last_start_nanos, clock.end_nanos) = (start_nanos, clock.end_nanos.max(end_nanos));
    let origin = u64::from(process::id()) * PROCESS_NANOS;
    let mut record = [0; 20];
    record[0] = kind | REGISTERS << 48;
    record[2..4].copy_from_slice(&[origin + start_nanos, origin + end_nanos]);
    let stream = u64::from(kernel.is_beside);
    record[6..10].copy_from_slice(&[
        stream | kernel.blocks << 32,
        1 | 1 << 32,
        kernel.threads | 1 << 32,
        1,
    ]);
    record[13] = kernel.symbol.to_owned().into_raw() as u64;
    clock.records.push(record);
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityRegisterCallbacks(lend: Lend, take: Take) -> i32 {
    BUFFERS.get_or_init(|| (lend, take));
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityEnable(kind: u32) -> i32 {
    let status = crate::setting("STAND_IN_ACTIVITY").unwrap_or(0);
    assert!([KIND_KERNEL, KIND_CONCURRENT_KERNEL].contains(&kind.into()));
    if status == 0 {
        KIND.get_or_init(|| kind.into());
    }
    status
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityFlushAll(_: u32) -> i32 {
    let records = mem::take(&mut CLOCK.lock().unwrap().records);
    let mut rest = &records[..];
    while let Some((lend, take)) = BUFFERS.get().filter(|_| !rest.is_empty()) {
        let (mut buffer, mut bytes) = (ptr::null_mut(), 0);
        lend(&mut buffer, &mut bytes, &mut 0);
        let some;
        (some, rest) = rest.split_at(rest.len().min(bytes / size_of::<Record>()));
        // SAFETY: the buffer has room for them.
        unsafe { buffer.copy_from(some.as_ptr(), some.len()) };
        take(0, 0, buffer, bytes, size_of_val(some));
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityGetNextRecord(
    buffer: *const Record,
    bytes: usize,
    record: &mut *const Record,
) -> i32 {
    *record = if record.is_null() { buffer } else { record.wrapping_add(1) };
    if *record < buffer.wrapping_byte_add(bytes) { 0 } else { MAX_LIMIT_REACHED }
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityGetNumDroppedRecords(_: usize, _: u32, count: &mut usize) -> i32 {
    *count = crate::setting("STAND_IN_DROPPED").unwrap_or(0) as usize;
    0
}
