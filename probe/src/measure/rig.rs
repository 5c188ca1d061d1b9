//! The GPU, set up for measuring: kernels, one arena of memory, and timers.

use super::kernels::{Extent, Kernel, WORD_BYTES};
use crate::cuda::{
    Address, Buffer, Context, ERROR_OUT_OF_MEMORY, Function, FunctionAttribute, Geometry, Mapped,
    Module, Pinned, Stopwatch, Texture,
};
use anyhow::{Result, bail, ensure};
use gpu_consts::{Device, Error, Field};
use std::ffi::{CStr, CString};

pub const MIB: u64 = 1 << 20;
pub const WARP_THREADS: u32 = 32;

/// Launch gaps cost DRAM's bandwidth 1% over 1 GiB, and nothing that shows over this much.
const DISCRETE_ARENA_BYTES: u64 = 4096 * MIB;
/// An integrated GPU's memory is the host's.
const INTEGRATED_ARENA_BYTES: [u64; 2] = [64 * MIB, 192 * MIB];
/// Within those, it is this many times L2.
const INTEGRATED_ARENA_FACTOR: u64 = 32;
/// With less than one part in this many of the wanted arena, values are likely to be lost.
const CRAMPED_PARTS: u64 = 4;
const LEAST_ARENA_BYTES: u64 = 4 * MIB;
const PINNED_BYTES: u64 = 8 * MIB;
/// A kernel takes 0.3 ms for this at an Orin's rate, so that its launch hardly counts. With a small
/// arena it is half of that.
const MAPPED_BYTES: u64 = 64 * MIB;
const FIRST_MAJOR_WITH_CLUSTERS: usize = 9;
/// A stream this many times as large as L2 gains nothing from it.
const BEYOND_L2_FACTOR: u64 = 6;
/// L2 keeps a part of what is read in a loop, which flatters an arena below this many times L2.
const LOOPING_BEYOND_L2_FACTOR: u64 = 16;
/// Room for one result of each SM or address.
const RESULT_WORDS: u64 = 8192;

pub struct Rig<'a> {
    pub context: &'a Context,
    pub device: Device,
    pub module: Module<'a>,
    /// `None` on a GPU without clusters, whose driver could not load it.
    pub cluster_module: Option<Module<'a>>,
    pub stopwatch: Stopwatch<'a>,
    pub arena: Address<'a>,
    pub arena_bytes: u64,
    /// A texture over the start of the arena.
    pub texture: Texture<'a>,
    /// `None` if the host had no memory to pin.
    pub pinned: Option<Pinned<'a>>,
    /// Likewise, or if the GPU cannot map it.
    pub mapped: Option<Mapped<'a>>,
    arena_buffer: &'a Buffer<'a>,
    results: Buffer<'a>,
}

/// What a rig needs on the GPU beside its arena.
pub struct Tools<'a> {
    module: Module<'a>,
    results: Buffer<'a>,
}

impl<'a> Tools<'a> {
    pub fn load(context: &'a Context) -> Result<Self> {
        Ok(Self {
            module: context.load_ptx(&CString::new(include_str!("../../kernels/measure.ptx"))?)?,
            results: context.allocate(RESULT_WORDS * WORD_BYTES)?,
        })
    }
}

impl<'a> Rig<'a> {
    /// `arena` is that of [`allocate_arena`].
    pub fn new(
        context: &'a Context,
        device: Device,
        Tools { module, results }: Tools<'a>,
        arena: &'a Buffer<'a>,
    ) -> Result<Self> {
        let cluster_module = if device.compute_capability().major >= FIRST_MAJOR_WITH_CLUSTERS {
            Some(
                context
                    .load_ptx(&CString::new(include_str!("../../kernels/sm_90/cluster.ptx"))?)?,
            )
        } else {
            None
        };
        let mapped_bytes = MAPPED_BYTES.min(arena.bytes() / 2);
        Ok(Self {
            context,
            device,
            module,
            cluster_module,
            stopwatch: Stopwatch::new(context)?,
            arena: arena.start(),
            arena_bytes: arena.bytes(),
            texture: arena.texture(LEAST_ARENA_BYTES)?,
            pinned: context.allocate_pinned(PINNED_BYTES.min(arena.bytes()) as usize).ok(),
            mapped: context.allocate_mapped(mapped_bytes as usize).ok(),
            arena_buffer: arena,
            results,
        })
    }

    pub fn sms(&self) -> u32 {
        self.device.sm_count() as u32
    }

    pub fn l2_cache_bytes(&self) -> u64 {
        self.device.get(Field::L2CacheBytes).unwrap_or(0)
    }

    /// Whether the arena is large enough to get past L2.
    pub fn reaches_dram(&self) -> bool {
        self.arena_bytes >= BEYOND_L2_FACTOR * self.l2_cache_bytes()
    }

    /// Whether that also holds for a kernel that reads the arena again and again.
    pub fn loops_in_dram(&self) -> bool {
        self.arena_bytes >= LOOPING_BEYOND_L2_FACTOR * self.l2_cache_bytes()
    }

    pub fn is_integrated(&self) -> bool {
        self.device.get(Field::Integrated) == Some(1)
    }

    /// Whether a lack of free memory is likely to cost values.
    pub fn is_cramped(&self) -> bool {
        self.arena_bytes < wanted_arena_bytes(&self.device) / CRAMPED_PARTS || !self.reaches_dram()
    }

    pub fn function(&self, name: &CStr) -> Result<Function<'_>> {
        Ok(self.module.function(name)?)
    }

    /// The largest power of two that launches. A Jetson Nano has too few registers for 1024 threads
    /// of most kernels.
    pub fn most_threads(&self, name: &CStr) -> Result<u32> {
        let threads = self.function(name)?.attribute(FunctionAttribute::MaxThreadsPerBlock)?;
        Ok(1 << threads.max(WARP_THREADS).ilog2())
    }

    pub fn launch(&self, blocks: u32, threads: u32, kernel: &impl Kernel) -> Result<()> {
        self.launch_from(&self.module, blocks, threads, kernel)
    }

    pub fn launch_from(
        &self,
        module: &Module<'_>,
        blocks: u32,
        threads: u32,
        kernel: &impl Kernel,
    ) -> Result<()> {
        let is_ours = |(start, bytes): Extent<'_>| {
            self.arena_buffer.contains(start, bytes)
                || self.results.contains(start, bytes)
                || self.mapped.as_ref().is_some_and(|mapped| mapped.contains(start, bytes))
        };
        ensure!(
            kernel.extents(blocks.into(), threads.into()).into_iter().all(is_ours),
            "the kernel {:?} needs more than the {} MiB that there was room for; free some memory",
            kernel.name(),
            self.arena_bytes / MIB
        );
        // SAFETY: `Kernel` vouches for the layout and the extents, which lie in our buffers.
        Ok(unsafe {
            module.function(kernel.name())?.launch(Geometry::flat(blocks, threads), kernel)
        }?)
    }

    /// Where kernels write what they timed.
    pub fn results_start(&self) -> Address<'_> {
        self.results.start()
    }

    /// Waits for the kernels, and reads the first `count` results.
    pub fn results(&self, count: u32) -> Result<Vec<f64>> {
        let words = self.context.read_words(self.results.start(), count as usize)?;
        Ok(words.into_iter().map(f64::from).collect())
    }
}

fn wanted_arena_bytes(device: &Device) -> u64 {
    let is_integrated = device.get(Field::Integrated) == Some(1);
    let l2_bytes = device.get(Field::L2CacheBytes).unwrap_or(0);
    let [least, most] = INTEGRATED_ARENA_BYTES;
    let usual_bytes = if is_integrated {
        (INTEGRATED_ARENA_FACTOR * l2_bytes).clamp(least, most)
    } else {
        DISCRETE_ARENA_BYTES
    };
    // Thor and GB10 are integrated, and yet have an L2 of tens of MiB.
    usual_bytes.max(LOOPING_BEYOND_L2_FACTOR * l2_bytes)
}

/// Takes at most half of what is free, and less if even that fails.
pub fn allocate_arena<'c>(context: &'c Context, device: &Device) -> Result<Buffer<'c>> {
    let free_bytes = context.free_bytes()?;
    let mut bytes = wanted_arena_bytes(device).min(free_bytes / 2);
    while bytes >= LEAST_ARENA_BYTES {
        bytes -= bytes % MIB;
        match context.allocate(bytes) {
            Err(Error::Call { code: ERROR_OUT_OF_MEMORY, .. }) => bytes /= 2,
            arena => return Ok(arena?),
        }
    }
    bail!(
        "the GPU has {} MiB free, and measuring needs {}; free some memory, or pass --query-only",
        free_bytes / MIB,
        2 * LEAST_ARENA_BYTES / MIB
    )
}
