//! The kernels that measure, each as its parameters and the memory that they make it touch.

use super::ring::{POINTER_BYTES, Path, Ring};
use crate::cuda::Address;
use std::ffi::CStr;

pub const WORD_BYTES: u64 = 4;
// As in the kernels.
pub const VECTOR_BYTES: u64 = 16;
pub const TIMED_STEPS: u32 = 1024;
/// A word for each lane.
pub const CONTENDED_BYTES: u64 = 128;

/// Where a range of memory starts, and its bytes.
pub type Extent<'a> = (Address<'a>, u64);

/// The arguments of one launch.
///
/// # Safety
/// The type is laid out as the parameters of the kernel that `name` gives, and that kernel touches
/// no global memory outside `extents`.
pub unsafe trait Kernel {
    fn name(&self) -> &'static CStr;
    fn extents(&self, blocks: u64, threads: u64) -> Vec<Extent<'_>>;
}

/// Declares a kernel: its parameters in order, then its extents from them, its blocks and threads.
macro_rules! kernels {
    ($($(#[$doc:meta])* $kernel:ident $name:literal { $($parameter:ident: $kind:ty),+ }
        |$this:ident, $blocks:pat_param, $threads:pat_param| $extents:expr;)+) => {$(
        $(#[$doc])*
        #[repr(C)]
        pub struct $kernel<'a> { $(pub $parameter: $kind),+ }

        // SAFETY: each declaration below follows its kernel's source.
        unsafe impl Kernel for $kernel<'_> {
            fn name(&self) -> &'static CStr {
                $name
            }

            fn extents(&self, $blocks: u64, $threads: u64) -> Vec<Extent<'_>> {
                let $this = self;
                $extents.into()
            }
        }
    )+};
}

kernels! {
    LinkRing c"link_ring" { path: Path, ring: PlacedRing<'a> }
        |this, _, _| [this.ring.extent(1)];
    /// An intruder reads as much again behind the ring.
    Chase c"chase" {
        ring: PlacedRing<'a>, path: Path, texture: u64, warm_laps: u32, rounds: u32,
        intruder_path: Path, intruder_laps: u32, cycles: Address<'a>
    }
        |this, blocks, _| [
            this.ring.extent(if this.intruder_laps > 0 { 2 } else { 1 }),
            (this.cycles, blocks * WORD_BYTES),
        ];
    TimeSteps c"time_steps" { base: Address<'a>, step_bytes: u32, path: Path, zero: Zero, cycles: Address<'a> }
        |this, _, _| [
            (this.base, strided_bytes(TIMED_STEPS, this.step_bytes)),
            (this.cycles, u64::from(TIMED_STEPS) * WORD_BYTES),
        ];
    WritePrefixes c"write_prefixes" { step_bytes: u32, base: Address<'a> }
        |this, blocks, threads| [
            (this.base, blocks * u64::from(this.step_bytes) + threads * u64::from(POINTER_BYTES)),
        ];
    TimeAddresses c"time_addresses" {
        base: Address<'a>, stride_bytes: u32, count: u32, repeats: u32, zero: Zero, cycles: Address<'a>
    }
        |this, _, _| [
            (this.base, strided_bytes(this.count, this.stride_bytes)),
            (this.cycles, u64::from(this.count) * WORD_BYTES),
        ];
    ChaseShared c"chase_shared" { stride_bytes: u32, rounds: u32, cycles: Address<'a> }
        |this, _, threads| [(this.cycles, threads * WORD_BYTES)];
    ChaseNeighbour c"chase_neighbour" { loads: u32, cycles: Address<'a> }
        |this, blocks, _| [(this.cycles, blocks * WORD_BYTES)];
    ReadShared c"read_shared" { rounds: u32, sink: Address<'a> }
        |this, _, _| [(this.sink, WORD_BYTES)];
    MultiplyAdd c"multiply_add" { rounds: u32, factor: f32, cycles: Address<'a> }
        |this, _, _| [(this.cycles, WORD_BYTES)];
    Contend c"contend" { first: Address<'a>, second: Address<'a>, rounds: u32, slowest_cycles: Address<'a> }
        |this, _, _| [
            (this.first, CONTENDED_BYTES),
            (this.second, CONTENDED_BYTES),
            (this.slowest_cycles, WORD_BYTES),
        ];
    Read c"read_4" { stream: Stream<'a> }
        |this, _, threads| this.stream.reading(4 * threads);
    ReadThroughL1 c"read_through_l1_4" { stream: Stream<'a> }
        |this, _, threads| this.stream.reading(4 * threads);
    WriteOne c"write_1" { stream: Stream<'a> }
        |this, _, threads| [(this.stream.destination, this.stream.bytes(threads))];
    WriteFour c"write_4" { stream: Stream<'a> }
        |this, _, threads| [(this.stream.destination, this.stream.bytes(4 * threads))];
    CopyOne c"copy_1" { stream: Stream<'a> }
        |this, _, threads| [this.stream.source, this.stream.destination].map(|end| (end, this.stream.bytes(threads)));
}

/// A 0 that the compiler cannot see, with which a kernel chains its loads.
#[derive(Default)]
#[repr(transparent)]
pub struct Zero(u32);

/// `Ring` of kernels/latency.cuh.
#[repr(C)]
pub struct PlacedRing<'a> {
    base: Address<'a>,
    count: u32,
    step: u32,
    stride_bytes: u32,
    jitter_mask: u32,
}

/// `Stream` of kernels/bandwidth.cuh.
#[repr(C)]
pub struct Stream<'a> {
    pub source: Address<'a>,
    pub destination: Address<'a>,
    pub chunks: u32,
    pub rounds: u32,
}

impl<'a> PlacedRing<'a> {
    pub fn new(arena: Address<'a>, ring: Ring) -> Self {
        let Ring { count, stride_bytes, .. } = ring;
        let base = arena + ring.start_bytes;
        Self { base, count, step: ring.step(), stride_bytes, jitter_mask: ring.jitter_mask() }
    }

    fn extent(&self, copies: u64) -> Extent<'a> {
        (self.base, copies * strided_bytes(self.count, self.stride_bytes))
    }
}

impl<'a> Stream<'a> {
    fn bytes(&self, vectors_per_chunk: u64) -> u64 {
        u64::from(self.chunks.max(1)) * vectors_per_chunk * VECTOR_BYTES
    }

    fn reading(&self, vectors_per_chunk: u64) -> [Extent<'a>; 2] {
        [(self.source, self.bytes(vectors_per_chunk)), (self.destination, WORD_BYTES)]
    }
}

fn strided_bytes(count: u32, stride_bytes: u32) -> u64 {
    u64::from(count) * u64::from(stride_bytes.max(POINTER_BYTES))
}
