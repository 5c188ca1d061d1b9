//! Every kind of copy, decoded. The layouts are those of cuda.h and generated_cuda_meta.h.

use super::rows::Rows;
use super::{is_capturing, pinned, report_unseen, wait_for};
use crate::cupti::ApiCall;
use crate::driver::{Handle, MEMORY_TYPE_HOST, Pointer};
use crate::link::is_readable;
use crate::protocol::Origin;
use std::slice;

const MEMORY_TYPE_ARRAY: u32 = 3;
const OPERAND_POINTER: u32 = 1;
/// The values of `CUarray_format` for plain integers and floats, each with its bytes.
const ARRAY_FORMATS: [(u32, u64); 8] =
    [(0x01, 1), (0x02, 2), (0x03, 4), (0x08, 1), (0x09, 2), (0x0a, 4), (0x10, 2), (0x20, 4)];
/// How the names go on after `cuMemcpy`, of the copies that end on a GPU.
const TO_A_GPU: [&str; 5] = ["HtoA", "DtoA", "AtoA", "AtoD", "Peer"];

/// One side of `CUDA_MEMCPY2D`.
#[repr(C)]
struct Side2d {
    x_bytes: u64,
    y: u64,
    memory: Memory,
    pitch_bytes: u64,
}

#[repr(C)]
struct Copy2d {
    from: Side2d,
    to: Side2d,
    width_bytes: u64,
    height: u64,
}

/// One side of `CUDA_MEMCPY3D`, or of its twin for peers.
#[repr(C)]
struct Side3d {
    x_bytes: u64,
    y: u64,
    z: u64,
    level: u64,
    memory: Memory,
    context: Handle,
    pitch_bytes: u64,
    height: u64,
}

#[repr(C)]
pub struct Copy3d {
    from: Side3d,
    to: Side3d,
    width_bytes: u64,
    height: u64,
    depth: u64,
}

#[repr(C)]
struct Memory {
    kind: u32,
    host: u64,
    device: u64,
    array: Handle,
}

/// `CUmemcpy3DOperand`. Its lengths count elements, and are 0 where there are no gaps.
#[repr(C)]
struct Operand {
    kind: u32,
    address_or_array: u64,
    row_length: u64,
    layer_height: u64,
    location_hint: u64,
}

/// `CUDA_MEMCPY3D_BATCH_OP`
#[repr(C)]
struct Operation {
    from: Operand,
    to: Operand,
    extent: [u64; 3],
    order_and_flags: [u32; 2],
}

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[derive(Default)]
#[repr(C)]
struct ArrayDescriptor {
    extent: [u64; 3],
    format: u32,
    channels: u32,
    flags: u32,
}

/// Reports what a copy has brought to the host. One that is recorded into a graph brings nothing yet.
pub fn on_exit(api: &ApiCall) {
    let Some(kind) = api.name.strip_prefix("cuMemcpy") else { return };
    // SAFETY: the call has succeeded, and not returned.
    let Some((results, stream_word)) = (unsafe { decode(api, kind) }) else {
        return report_unseen(&format!(
            "it copies with {}, which this probe does not know",
            api.name
        ));
    };
    if results.is_empty() {
        return;
    }
    if kind.contains("Async") {
        // SAFETY: `decode` tells where the stream is.
        let stream = api.stream(unsafe { api.parameter(stream_word) });
        if is_capturing(stream) || !wait_for(stream) {
            return;
        }
    }
    // SAFETY: the driver has just written them.
    results.iter().for_each(|rows| unsafe { rows.report(Origin::Copy) });
}

/// The results of a copy, and the parameter that has its stream if it is asynchronous.
///
/// # Safety
/// `api` must be the copy `cuMemcpy{kind}`, which has succeeded.
unsafe fn decode(api: &ApiCall, kind: &str) -> Option<(Vec<Rows>, usize)> {
    // SAFETY: these are the parameters of each kind.
    unsafe {
        let word = |index| api.parameter::<u64>(index);
        let list =
            |index, count| slice::from_raw_parts(word(index) as *const u64, word(count) as usize);
        let one = |rows: Option<Rows>, stream_word| Some((Vec::from_iter(rows), stream_word));
        let last_of_batch = |word_in_v2| word_in_v2 + usize::from(!kind.ends_with("_v2"));
        match kind {
            "DtoH_v2" | "DtoHAsync_v2" => one(result(None, Some(Rows::flat(word(0), word(2)))), 3),
            "AtoH_v2" | "AtoHAsync_v2" => one(result(None, Some(Rows::flat(word(0), word(3)))), 4),
            "HtoD_v2" | "HtoDAsync_v2" => one(result(Some(word(1)), None), 3),
            "" | "Async" | "DtoD_v2" | "DtoDAsync_v2" => one(linear(word(0), word(1), word(2)), 3),
            "WithAttributesAsync" => one(linear(word(0), word(1), word(2)), 4),
            "2D_v2" | "2DUnaligned_v2" | "2DAsync_v2" => {
                one(api.parameter::<&Copy2d>(0).result(), 1)
            }
            "3D_v2" | "3DAsync_v2" | "3DPeer" | "3DPeerAsync" => {
                one(api.parameter::<&Copy3d>(0).result(), 1)
            }
            "3DWithAttributesAsync" => one(api.parameter::<&Operation>(0).result(), 2),
            "BatchAsync" | "BatchAsync_v2" => {
                let copies = list(0, 3).iter().zip(list(1, 3)).zip(list(2, 3));
                let results = copies.filter_map(|((&to, &from), &bytes)| linear(to, from, bytes));
                Some((results.collect(), last_of_batch(7)))
            }
            "3DBatchAsync" | "3DBatchAsync_v2" => {
                let operations = slice::from_raw_parts(api.parameter(1), word(0) as usize);
                Some((operations.iter().filter_map(Operation::result).collect(), last_of_batch(3)))
            }
            _ if TO_A_GPU.iter().any(|start| kind.starts_with(start)) => one(None, 0),
            _ => None,
        }
    }
}

/// What a copy brings from the GPU, given those of its two sides that are on the host.
fn result(from_host: Option<u64>, to_host: Option<Rows>) -> Option<Rows> {
    match (from_host, to_host) {
        (Some(address), None) => pinned::mark_as_staging(address),
        (None, Some(rows)) => pinned::mark_as_staging(rows.start),
        _ => {}
    }
    to_host.filter(|_| from_host.is_none())
}

fn linear(to: u64, from: u64, bytes: u64) -> Option<Rows> {
    result(on_host(from), on_host(to).map(|start| Rows::flat(start, bytes)))
}

/// The driver knows neither pageable memory, nor a graph's own before it runs.
fn on_host(address: u64) -> Option<u64> {
    let is_host =
        Pointer::at(address).map_or_else(|| is_readable(address), |known| known.is_pinned);
    is_host.then_some(address)
}

impl Memory {
    fn on_host(&self) -> Option<u64> {
        match self.kind {
            MEMORY_TYPE_HOST => Some(self.host),
            MEMORY_TYPE_ARRAY => None,
            _ => on_host(self.device),
        }
    }
}

impl Copy2d {
    fn result(&self) -> Option<Rows> {
        let Side2d { x_bytes, y, ref memory, pitch_bytes } = self.to;
        let rows = |base| Rows {
            rows: self.height,
            row_pitch_bytes: pitch_bytes,
            ..Rows::flat(base + y * pitch_bytes + x_bytes, self.width_bytes)
        };
        result(self.from.memory.on_host(), memory.on_host().map(rows))
    }
}

impl Copy3d {
    pub fn result(&self) -> Option<Rows> {
        let Side3d { x_bytes, y, z, ref memory, pitch_bytes, height, .. } = self.to;
        let rows = |base| Rows {
            start: base + (z * height + y) * pitch_bytes + x_bytes,
            row_bytes: self.width_bytes,
            rows: self.height,
            row_pitch_bytes: pitch_bytes,
            layers: self.depth,
            layer_pitch_bytes: height * pitch_bytes,
        };
        result(self.from.memory.on_host(), memory.on_host().map(rows))
    }
}

impl Operation {
    fn result(&self) -> Option<Rows> {
        let Some(start) = self.to.on_host() else { return result(self.from.on_host(), None) };
        let Some(element_bytes) = self.from.element_bytes() else {
            report_unseen("it copies from an array of a packed format in a batch");
            return None;
        };
        let [width, height, depth] = self.extent;
        let row_pitch_bytes = self.to.row_length.max(width) * element_bytes;
        let rows = Rows {
            start,
            row_bytes: width * element_bytes,
            rows: height,
            row_pitch_bytes,
            layers: depth,
            layer_pitch_bytes: self.to.layer_height.max(height) * row_pitch_bytes,
        };
        result(self.from.on_host(), Some(rows))
    }
}

impl Operand {
    fn on_host(&self) -> Option<u64> {
        if self.kind == OPERAND_POINTER { on_host(self.address_or_array) } else { None }
    }

    fn element_bytes(&self) -> Option<u64> {
        if self.kind == OPERAND_POINTER {
            return Some(1);
        }
        let mut array = ArrayDescriptor::default();
        // SAFETY: the driver checks the handle, and the output outlives the call.
        unsafe {
            cuda!(c"cuArray3DGetDescriptor_v2", &mut array => *mut ArrayDescriptor, self.address_or_array => u64)
        }
        .ok()?;
        let (_, bytes) = ARRAY_FORMATS.iter().find(|(format, _)| *format == array.format)?;
        Some(bytes * u64::from(array.channels))
    }
}
