//! The bandwidths of DRAM, the caches and shared memory.

use super::kernels::{
    CopyOne, Read, ReadShared, ReadThroughL1, Stream, VECTOR_BYTES, WriteFour, WriteOne,
};
use super::rig::{MIB, Rig, WARP_THREADS};
use super::timing::{TARGET_SECONDS, note, units_per_second};
use crate::cuda::Address;
use crate::curves::{Curve, Pass};
use anyhow::Result;
use gpu_consts::Field;

/// One launch over the whole arena is the most accurate, where it is over in this time.
const DRAM_TARGET_SECONDS: f64 = 0.008;
/// Blocks for each SM in a launch that loops, so that the last wave matters little.
const BLOCKS_PER_SM: u32 = 64;
/// A unit of a stream is this many times L2, so that no launch stays within it.
const STREAM_UNIT_FACTOR: u64 = 3;
/// Filling the arena in pieces keeps each kernel short.
const FILL_PIECE_BYTES: u64 = 256 * MIB;
const IN_FLIGHT_WARPS_PER_SM: [u32; 11] = [1, 2, 4, 8, 12, 16, 20, 24, 32, 48, 64];
const IN_FLIGHT_WARPS_PER_BLOCK: u32 = 16;
/// The footprints of the plotted curve, in twelfths of L2.
const FOOTPRINT_TWELFTHS: [u64; 11] = [2, 3, 4, 6, 8, 12, 18, 24, 48, 96, 384];

#[derive(Clone, Copy, PartialEq)]
enum Traffic {
    Read,
    ReadThroughL1,
    WriteOne,
    WriteFour,
    Copy,
}

/// A kernel of kernels/bandwidth.cuh, with its block size.
#[derive(Clone, Copy)]
struct Mover {
    traffic: Traffic,
    threads: u32,
}

const READ: Mover = Mover { traffic: Traffic::Read, threads: 256 };
const READ_L1: Mover = Mover { traffic: Traffic::ReadThroughL1, threads: 128 };
const WRITE_L2: Mover = Mover { traffic: Traffic::WriteFour, threads: 256 };
const WRITE_DRAM: Mover = Mover { traffic: Traffic::WriteOne, threads: 1024 };
/// Which block size copies faster differs from GPU to GPU, by up to 4%.
const COPY_THREADS: [u32; 2] = [256, 1024];

impl Mover {
    fn chunk_bytes(self) -> u64 {
        let vectors = match self.traffic {
            Traffic::Read | Traffic::ReadThroughL1 | Traffic::WriteFour => 4,
            Traffic::WriteOne | Traffic::Copy => 1,
        };
        u64::from(self.threads) * vectors * VECTOR_BYTES
    }

    fn launch(
        self,
        rig: &Rig,
        [source, destination]: [Address<'_>; 2],
        chunks: u64,
        blocks: u32,
        rounds: u32,
    ) -> Result<()> {
        let stream = Stream { source, destination, chunks: chunks as u32, rounds };
        match self.traffic {
            Traffic::Read => rig.launch(blocks, self.threads, &Read { stream }),
            Traffic::ReadThroughL1 => rig.launch(blocks, self.threads, &ReadThroughL1 { stream }),
            Traffic::WriteOne => rig.launch(blocks, self.threads, &WriteOne { stream }),
            Traffic::WriteFour => rig.launch(blocks, self.threads, &WriteFour { stream }),
            Traffic::Copy => rig.launch(blocks, self.threads, &CopyOne { stream }),
        }
    }

    fn at_most(self, threads: u32) -> Self {
        Self { threads: self.threads.min(threads), ..self }
    }

    /// Reads go to the arena and keep their result apart; writes go to the arena.
    fn ends<'a>(self, rig: &'a Rig<'_>) -> [Address<'a>; 2] {
        let reads = matches!(self.traffic, Traffic::Read | Traffic::ReadThroughL1);
        [rig.arena, if reads { rig.results_start() } else { rig.arena }]
    }

    /// The rate of going over `footprint_bytes` again and again.
    fn looping_mb_per_s(self, rig: &Rig, footprint_bytes: u64, blocks: u32) -> Result<f64> {
        // Rounded down to an odd number, so that a block does not come back to the same few.
        let chunks = (footprint_bytes / self.chunk_bytes()).saturating_sub(1) | 1;
        let launch = |rounds: u32| self.launch(rig, self.ends(rig), chunks, blocks, rounds);
        let rounds_per_s = units_per_second(rig, TARGET_SECONDS, u32::MAX, launch)?;
        Ok(rounds_per_s * f64::from(blocks) * self.chunk_bytes() as f64 / 1e6)
    }

    /// The rate of going once over up to `bytes`, with a block for each chunk.
    fn streaming_mb_per_s(self, rig: &Rig, ends: [Address<'_>; 2], bytes: u64) -> Result<f64> {
        let unit_chunks =
            (STREAM_UNIT_FACTOR * rig.l2_cache_bytes()).clamp(MIB, bytes) / self.chunk_bytes();
        let most_units = (bytes / self.chunk_bytes() / unit_chunks) as u32;
        let launch = |units: u32| {
            let chunks = unit_chunks * u64::from(units);
            self.launch(rig, ends, chunks, chunks as u32, 1)
        };
        let units_per_s = units_per_second(rig, DRAM_TARGET_SECONDS, most_units, launch)?;
        Ok(units_per_s * (unit_chunks * self.chunk_bytes()) as f64 / 1e6)
    }
}

impl Rig<'_> {
    /// Streams `bytes` from `source` through L2.
    pub fn read_once(&self, source: Address<'_>, bytes: u64) -> Result<()> {
        let chunks = (bytes / READ.chunk_bytes()).max(1);
        READ.launch(self, [source, self.results_start()], chunks, chunks as u32, 1)
    }

    /// Fills `bytes` at `destination` with noise.
    pub fn write_once(&self, destination: Address<'_>, bytes: u64) -> Result<()> {
        let chunks = bytes / WRITE_L2.chunk_bytes();
        WRITE_L2.launch(self, [destination; 2], chunks, chunks as u32, 1)
    }
}

pub fn fill_with_noise(rig: &Rig) -> Result<()> {
    for offset in (0..rig.arena_bytes).step_by(FILL_PIECE_BYTES as usize) {
        rig.write_once(rig.arena + offset, FILL_PIECE_BYTES.min(rig.arena_bytes - offset))?;
    }
    Ok(())
}

pub fn dram(rig: &Rig, pass: &mut Pass) -> Result<()> {
    if !rig.reaches_dram() {
        return Ok(());
    }
    let (write, half_bytes) =
        (WRITE_DRAM.at_most(rig.most_threads(c"write_1")?), rig.arena_bytes / 2);
    // Writing first replaces the rings with noise.
    let written = write.streaming_mb_per_s(rig, write.ends(rig), rig.arena_bytes)?;
    let read = READ.streaming_mb_per_s(rig, READ.ends(rig), rig.arena_bytes)?;
    let (halves, mut copied) = ([rig.arena, rig.arena + half_bytes], 0.0f64);
    for threads in COPY_THREADS {
        let copy = Mover { traffic: Traffic::Copy, threads }.at_most(rig.most_threads(c"copy_1")?);
        copied = copied.max(copy.streaming_mb_per_s(rig, halves, half_bytes)?);
    }
    note(pass, Field::DramWriteMbPerS, written);
    note(pass, Field::DramReadMbPerS, read);
    note(pass, Field::DramCopyMbPerS, 2.0 * copied);
    Ok(())
}

/// One wave of blocks that loop, with more and more threads.
pub fn in_flight(rig: &Rig, pass: &mut Pass) -> Result<()> {
    if !rig.loops_in_dram() {
        return Ok(());
    }
    let most_threads = rig.most_threads(c"read_4")?;
    let kernel = rig.function(c"read_4")?;
    for warps_per_sm in IN_FLIGHT_WARPS_PER_SM {
        let blocks_per_sm = warps_per_sm.div_ceil(IN_FLIGHT_WARPS_PER_BLOCK).next_power_of_two();
        let mover = Mover { threads: WARP_THREADS * warps_per_sm / blocks_per_sm, ..READ };
        if mover.threads <= most_threads && kernel.blocks_per_sm(mover.threads, 0)? >= blocks_per_sm
        {
            let rate = mover.looping_mb_per_s(rig, rig.arena_bytes, blocks_per_sm * rig.sms())?;
            pass.read_by_in_flight
                .push((u64::from(blocks_per_sm) * mover.chunk_bytes(), rate.round()));
        }
    }
    Ok(())
}

/// The read rate from L2's down to DRAM's. It is only plotted, so once is enough.
pub fn by_footprint(rig: &Rig) -> Result<Curve> {
    let point = |bytes: u64| {
        Ok((bytes, READ.looping_mb_per_s(rig, bytes, BLOCKS_PER_SM * rig.sms())?.round()))
    };
    let footprints = FOOTPRINT_TWELFTHS.map(|twelfths| rig.l2_cache_bytes() * twelfths / 12);
    footprints
        .into_iter()
        .filter(|bytes| (1..=rig.arena_bytes).contains(bytes))
        .map(point)
        .collect()
}

pub fn caches(rig: &Rig, pass: &mut Pass) -> Result<()> {
    let blocks = BLOCKS_PER_SM * rig.sms();
    // A third of L2 fits the near segment. With much less, SMs that ask for one line together are
    // served together, which flatters the rate.
    let within_l2_bytes = rig.l2_cache_bytes() / 3;
    if (1..=rig.arena_bytes).contains(&within_l2_bytes) {
        note(pass, Field::L2WriteMbPerS, WRITE_L2.looping_mb_per_s(rig, within_l2_bytes, blocks)?);
        note(pass, Field::L2ReadMbPerS, READ.looping_mb_per_s(rig, within_l2_bytes, blocks)?);
    }
    note(pass, Field::L1ReadMbPerS, READ_L1.looping_mb_per_s(rig, READ_L1.chunk_bytes(), blocks)?);

    let (threads, bytes_per_round) = (256, 8 * VECTOR_BYTES);
    let read_shared = |rounds: u32| {
        rig.launch(blocks, threads, &ReadShared { rounds, sink: rig.results_start() })
    };
    let rounds_per_s = units_per_second(rig, TARGET_SECONDS, u32::MAX, read_shared)?;
    note(
        pass,
        Field::SharedReadMbPerS,
        rounds_per_s * f64::from(blocks * threads) * bytes_per_round as f64 / 1e6,
    );
    Ok(())
}
