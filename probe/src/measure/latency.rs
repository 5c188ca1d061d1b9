//! The latency experiments on a real GPU.

use super::kernels::{
    Chase, ChaseShared, LinkRing, PlacedRing, TIMED_STEPS, TimeAddresses, TimeSteps, WORD_BYTES,
    WritePrefixes, Zero,
};
use super::rig::{MIB, Rig, WARP_THREADS};
use super::ring::{Memory, POINTER_BYTES, Path, Ring};
use super::sweep::rounded;
use crate::cuda::{Address, FunctionAttribute};
use crate::curves::{Curve, Intrusion, Pass};
use crate::interpret::tlb;
use crate::statistics::mean;
use anyhow::Result;

// As in kernels/latency.cuh and kernels/shared.cuh.
const LOADS_PER_ROUND: u32 = 16;
const SHARED_LOADS_PER_ROUND: u32 = 32;

/// Enough to average over addresses, which differ in their distance from the SM.
const TIMED_LOADS: u32 = 2048;
/// No line or fetch is longer, so elements this far apart have nothing in common.
const APART_BYTES: u32 = 512;
/// A page and a line, so that consecutive addresses differ in both low and high bits.
pub const SCATTER_BYTES: u32 = 4096 + 128;
const FIRST_MAJOR_WITH_CARVEOUTS: usize = 7;
const LINKING_THREADS: u32 = 256;
/// L1 protects lines that were hit, so an intruder must come back to push others out.
const INTRUDER_LAPS: u32 = 3;
/// An odd multiple of the longest write, so that all sets are used.
const WRITE_STRIDE_BYTES: u32 = 3 * 256;
/// Reading this many times L2 leaves nothing of what was in it.
const EVICTING_FACTOR: u64 = 4;
/// A ring that must stay in the near L2 takes one part in this many of L2, up to these bytes.
const NEAR_RING_PARTS: u64 = 8;
const NEAR_RING_BYTES: u64 = 2 * MIB;
/// A ring in DRAM stays within the reach of Hopper's first TLB.
const DRAM_RING_BYTES: u64 = 64 * MIB;
const DRAM_LOADS_PER_SM: u32 = 512;
/// Even the smallest mapped memory holds this ring.
const MAPPED_RING_BYTES: u64 = MIB;
const TIMED_ADDRESSES: u32 = 512;
const REPEATS_OF_ADDRESS: u32 = 8;
/// A discrete GPU maps a large buffer with large pages from Pascal on. An integrated one takes the
/// host's memory, which may come in the host's pages.
const FIRST_MAJOR_WITH_LARGE_PAGES: usize = 6;
const LARGE_PAGE_BYTES: u64 = 2 * MIB;
const SMALL_PAGE_BYTES: u64 = 4096;
/// Four rows of 32 banks, by which all lanes have long met on one bank.
const WIDEST_SHARED_STRIDE_BYTES: u32 = 512;
/// A little over two rows of 32 banks, so that collisions are seen to recur.
const SHARED_DISTANCES: u32 = 68;

/// What happens around the timed loads of a chase.
#[derive(Clone, Copy)]
struct Run {
    blocks: u32,
    /// The second lap brings into the near L2 segment what the first brought into the far one.
    warm_laps: u32,
    loads: u32,
    intruder: Option<Path>,
}

impl Run {
    const WARM: Run = Run { blocks: 1, warm_laps: 2, loads: TIMED_LOADS, intruder: None };
}

impl Memory for Rig<'_> {
    fn l2_bytes(&self) -> u64 {
        self.l2_cache_bytes()
    }

    fn room_bytes(&self) -> u64 {
        self.arena_bytes
    }

    fn least_page_bytes(&self) -> u64 {
        let is_old = self.device.compute_capability().major < FIRST_MAJOR_WITH_LARGE_PAGES;
        if is_old || self.is_integrated() { SMALL_PAGE_BYTES } else { LARGE_PAGE_BYTES }
    }

    fn lap(&self, ring: Ring) -> Result<f64> {
        self.link(ring)?;
        // The first round is not timed.
        Ok(self.follow(ring, Run { loads: ring.count + LOADS_PER_ROUND, ..Run::WARM })?[0])
    }

    fn chase(&self, ring: Ring) -> Result<f64> {
        self.link(ring)?;
        Ok(self.follow(ring, Run::WARM)?[0])
    }

    fn cold_steps(&self, path: Path) -> Result<Curve> {
        if path == Path::L1 {
            // This fills L2. L1 keeps nothing from one kernel to the next.
            self.time_steps(Path::L2, POINTER_BYTES)?;
        } else if !self.evict()? {
            return Ok(Curve::new());
        }
        Ok((0..)
            .step_by(POINTER_BYTES as usize)
            .zip(self.time_steps(path, POINTER_BYTES)?)
            .collect())
    }

    fn load_after_writing(&self, bytes: u32) -> Result<f64> {
        if !self.evict()? {
            return Ok(0.0);
        }
        // All writes fit half of L2.
        let bytes = bytes.min((self.l2_cache_bytes() / 2 / u64::from(TIMED_STEPS)) as u32);
        if bytes >= POINTER_BYTES {
            let kernel = WritePrefixes { step_bytes: WRITE_STRIDE_BYTES, base: self.arena };
            self.launch(TIMED_STEPS, bytes / POINTER_BYTES, &kernel)?;
        }
        Ok(mean(self.time_steps(Path::L2, WRITE_STRIDE_BYTES)?))
    }
}

impl Rig<'_> {
    fn link(&self, ring: Ring) -> Result<()> {
        self.link_at(self.arena, ring)
    }

    fn link_at(&self, room: Address<'_>, ring: Ring) -> Result<()> {
        let kernel = LinkRing { path: ring.path, ring: PlacedRing::new(room, ring) };
        self.launch(ring.count.div_ceil(LINKING_THREADS), LINKING_THREADS, &kernel)?;
        if ring.path == Path::Constant {
            let (bank, _) = self.module.global(c"constant_bank")?;
            self.context.copy(bank, room, ring.footprint_bytes())?;
        }
        Ok(())
    }

    /// Each block's cycles for a load of a linked ring.
    fn follow(&self, ring: Ring, run: Run) -> Result<Vec<f64>> {
        self.follow_at(self.arena, ring, run)
    }

    fn follow_at(&self, room: Address<'_>, ring: Ring, run: Run) -> Result<Vec<f64>> {
        if self.device.compute_capability().major >= FIRST_MAJOR_WITH_CARVEOUTS {
            let carveout = FunctionAttribute::PreferredCarveoutPercent;
            self.function(c"chase")?.set_attribute(carveout, ring.carveout_percent)?;
        }
        // One more round goes first, untimed.
        let rounds = (run.loads / LOADS_PER_ROUND).max(2) - 1;
        let kernel = Chase {
            ring: PlacedRing::new(room, ring),
            path: ring.path,
            texture: self.texture.handle(),
            warm_laps: run.warm_laps,
            rounds,
            intruder_path: run.intruder.unwrap_or(ring.path),
            intruder_laps: if run.intruder.is_some() { INTRUDER_LAPS } else { 0 },
            cycles: self.results_start(),
        };
        // The driver enlarges the carve-out until the SM can fill up with blocks, each of which
        // has a reserve. So the largest blocks get closest to the carve-out that they ask for.
        self.launch(run.blocks, self.most_threads(c"chase")?, &kernel)?;
        let loads = f64::from(rounds * LOADS_PER_ROUND);
        Ok(self.results(run.blocks)?.into_iter().map(|cycles| rounded(cycles / loads)).collect())
    }

    fn time_steps(&self, path: Path, step_bytes: u32) -> Result<Vec<f64>> {
        let (base, cycles) = (self.arena, self.results_start());
        self.launch(1, 1, &TimeSteps { base, step_bytes, path, zero: Zero::default(), cycles })?;
        self.results(TIMED_STEPS)
    }

    /// Pushes the first third of the arena out of L2, if the arena is large enough for that.
    pub fn evict(&self) -> Result<bool> {
        if self.reaches_dram() {
            let bytes = EVICTING_FACTOR * self.l2_cache_bytes();
            self.read_once(self.arena + (self.arena_bytes - bytes), bytes)?;
        }
        Ok(self.reaches_dram())
    }
}

/// L2 and DRAM as each SM sees them, and L2 by address. `pass` already has its TLB curve.
pub fn spreads(rig: &Rig, pass: &mut Pass) -> Result<()> {
    let indexed = |latencies: Vec<f64>| (0..).zip(latencies).collect();
    let every_sm = Run { blocks: rig.sms(), ..Run::WARM };
    let near_bytes = (rig.l2_cache_bytes() / NEAR_RING_PARTS).min(NEAR_RING_BYTES);
    let ring_bytes = tlb::first_reach_bytes(pass).map_or(near_bytes, |reach| reach.min(near_bytes));
    let ring = Ring::new(Path::L2, ring_bytes, APART_BYTES).jittered();
    rig.link(ring)?;
    pass.l2_by_sm = indexed(rig.follow(ring, every_sm)?);

    let kernel = TimeAddresses {
        base: rig.arena,
        stride_bytes: SCATTER_BYTES,
        count: TIMED_ADDRESSES,
        repeats: REPEATS_OF_ADDRESS,
        zero: Zero::default(),
        cycles: rig.results_start(),
    };
    rig.launch(1, 1, &kernel)?;
    let each_load = |cycles: f64| rounded(cycles / f64::from(REPEATS_OF_ADDRESS));
    pass.l2_by_address =
        indexed(rig.results(TIMED_ADDRESSES)?.into_iter().map(each_load).collect());

    let ring =
        Ring::new(Path::L2, (rig.arena_bytes / 3).min(DRAM_RING_BYTES), APART_BYTES).jittered();
    rig.link(ring)?;
    if rig.evict()? {
        // No SM may run into what the next one has loaded.
        let loads = (ring.count / rig.sms()).min(DRAM_LOADS_PER_SM);
        pass.dram_by_sm = indexed(rig.follow(ring, Run { warm_laps: 0, loads, ..every_sm })?);
    }
    Ok(())
}

/// One thread's first lap of a ring in `mapped` memory, of which no cache holds anything.
pub fn cold_cycles(rig: &Rig, mapped: Address<'_>) -> Result<f64> {
    let ring = Ring::new(Path::L2, MAPPED_RING_BYTES, APART_BYTES).jittered();
    rig.link_at(mapped, ring)?;
    rig.evict()?;
    Ok(rig.follow_at(mapped, ring, Run { warm_laps: 0, loads: ring.count, ..Run::WARM })?[0])
}

/// Whether reading through another path pushes a ring out of an L1 of `l1_bytes`.
pub fn intrusion(rig: &Rig, l1_bytes: u64, line_bytes: u32) -> Result<Intrusion> {
    let ring = Ring::new(Path::L1, l1_bytes / 4 * 3, line_bytes);
    rig.link(ring)?;
    let after = |intruder: Option<Path>| {
        let run = Run { blocks: 1, warm_laps: 1, loads: ring.count, intruder };
        rig.follow(ring, run).map(|latencies| latencies[0])
    };
    Ok(Intrusion {
        by_nothing: after(None)?,
        by_l1: after(Some(Path::L1))?,
        by_texture: after(Some(Path::Texture))?,
        by_read_only: after(Some(Path::ReadOnly))?,
    })
}

/// Shared memory, with a warp at rising strides and with two lanes at rising distances.
pub fn banks(rig: &Rig, pass: &mut Pass) -> Result<()> {
    const ROUNDS: u32 = 32;
    let point = |lanes: u32, stride_bytes: u32| {
        rig.launch(
            1,
            lanes,
            &ChaseShared { stride_bytes, rounds: ROUNDS, cycles: rig.results_start() },
        )?;
        let cycles = rig.results(1)?[0] / f64::from(ROUNDS * SHARED_LOADS_PER_ROUND);
        Ok((u64::from(stride_bytes), rounded(cycles)))
    };
    let powers = WORD_BYTES.ilog2()..=WIDEST_SHARED_STRIDE_BYTES.ilog2();
    pass.shared_by_stride =
        powers.map(|power| point(WARP_THREADS, 1 << power)).collect::<Result<_>>()?;
    pass.shared_by_distance = (1..=SHARED_DISTANCES)
        .map(|words| point(2, WORD_BYTES as u32 * words))
        .collect::<Result<_>>()?;
    Ok(())
}
