//! The numbers that a profile can hold. A row gives a profile key and a constant, and all that
//! loading, comparing, measuring and showing need to know of the field.

use super::row::Role::{Basic, Identity};
use super::row::Safe::{Higher, Lower};
use super::row::Unit::*;
use super::row::{Row, of};
use super::sizes::{KIB, MAX_32_BITS, MIB};
use super::tolerance::*;
use super::usual::*;

macro_rules! fields {
    ($($variant:ident $key:literal $meaning:literal $row:expr,)+) => {
        /// A number that a profile can hold. A yes-or-no field holds 1 or 0.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Field {
            $(#[doc = $meaning] $variant,)+
        }

        impl Field {
            /// Every field, in the order of a profile file.
            pub const ALL: &[Field] = &[$(Field::$variant),+];
        }

        pub(super) const ROWS: &[Row] = &[$(Row { key: $key, meaning: $meaning, ..$row }),+];
    };
}

const L1_AT_A_CARVEOUT: Row = of(Bytes).usually(SMALL_CACHE).measured(
    SIZE,
    "Shared memory comes out of L1, so a larger tile leaves this much for all other loads.",
);

fields! {
    // Limits: every profile has these.
    WarpSize "warp_size"
        "Threads in a warp."
        of(Count).limit(Lower).attribute(10).range(32, 32),
    MaxThreadsPerBlock "max_threads_per_block"
        "Most threads in one block."
        of(Count).limit(Lower).attribute(1).range(32, 16_384),
    MaxThreadsPerSm "max_threads_per_sm"
        "Most threads resident on one SM."
        of(Count).limit(Lower).attribute(39).range(32, 16_384),
    MaxBlocksPerSm "max_blocks_per_sm"
        "Most blocks resident on one SM."
        of(Count).limit(Lower).attribute(106).range(1, 1024),
    RegistersPerSm "registers_per_sm"
        "32-bit registers of one SM."
        of(Count).limit(Lower).attribute(82).range(1024, 1 << 22),
    RegistersPerBlock "registers_per_block"
        "Most 32-bit registers that one block can use."
        of(Count).limit(Lower).attribute(12).range(1024, 1 << 22),
    MaxRegistersPerThread "max_registers_per_thread"
        "Most 32-bit registers that one thread can use."
        of(Count).limit(Lower).range(1, 1024),
    RegisterAllocationUnit "register_allocation_unit"
        "Registers go to a warp (on 1.x, to a block) in multiples of this."
        of(Count).limit(Higher).range(1, 4096).power_of_two(),
    WarpAllocationUnit "warp_allocation_unit"
        "Warps get their registers in groups of this many."
        of(Count).limit(Higher).range(1, 64),
    SharedStaticBytes "shared_static_bytes"
        "Shared memory of one block without opting in, in bytes."
        of(Bytes).limit(Lower).attribute(8).range(KIB, 16 * MIB),
    SharedOptInBytes "shared_opt_in_bytes"
        "Shared memory of one block after opting in, in bytes; the reserve is already taken off."
        of(Bytes).limit(Lower).attribute(97).range(KIB, 16 * MIB),
    SharedPerSmBytes "shared_per_sm_bytes"
        "Shared memory of one SM, in bytes."
        of(Bytes).limit(Lower).attribute(81).range(KIB, 16 * MIB),
    SharedReservedBytes "shared_reserved_bytes"
        "Shared memory that the driver takes for each block, in bytes."
        of(Bytes).limit(Higher).attribute(111).range(0, 64 * KIB),
    SharedAllocationUnitBytes "shared_allocation_unit_bytes"
        "Shared memory goes to a block in multiples of this many bytes."
        of(Bytes).limit(Higher).range(1, 4096).power_of_two(),

    // The device.
    SmCount "sm_count"
        "Streaming multiprocessors (SMs)."
        of(Count).role(Identity).attribute(16).range(1, 4096),
    L2CacheBytes "l2_cache_bytes"
        "L2 data cache in bytes; 0 where there is none."
        of(Bytes).role(Identity).attribute(38).range(0, MAX_32_BITS).usually(L2_SIZE),
    CacheLineBytes "cache_line_bytes"
        "Cache line in bytes; on 1.x, which caches no data, the largest transaction."
        of(Bytes).role(Basic).range(8, 4096).power_of_two()
            .measured(EXACT, "Align rows and buffers to this, and let a warp read whole lines."),
    SectorBytes "sector_bytes"
        "Part of a line that a miss fills, in bytes; on 1.x the smallest transaction."
        of(Bytes).role(Basic).range(8, 4096).power_of_two()
            .measured(EXACT, "A load of any size moves at least this much, so scattered 4-byte reads waste most of it."),
    SharedBanks "shared_banks"
        "Banks of shared memory."
        of(Count).role(Basic).range(1, 1024).power_of_two()
            .measured(EXACT, "Pad rows to an odd number of banks, so that a column spans all of them."),
    ConstantMemoryBytes "constant_memory_bytes"
        "Constant memory, in bytes."
        of(Bytes).attribute(9).range(KIB, 16 * MIB),
    Fp32CoresPerSm "fp32_cores_per_sm"
        "FP32 multiply-adds that one SM starts in a cycle."
        of(Count),
    ClockKhz "clock_khz"
        "Highest SM clock that is reported, in kHz."
        of(Khz).attribute(13).range(10_000, 100_000_000).usually(CLOCK),
    Integrated "integrated"
        "Whether the GPU's memory is the host's."
        of(Flag).attribute(18),

    // DRAM.
    MemoryBytes "memory_bytes"
        "Memory that the GPU can use, in bytes."
        of(Bytes).range(MIB, 1 << 44).usually(MEMORY_SIZE),
    MemoryClockKhz "memory_clock_khz"
        "Memory clock in kHz; an integrated GPU's driver often reports another clock."
        of(Khz).attribute(36).range(10_000, 100_000_000).usually(CLOCK),
    MemoryBusBits "memory_bus_bits"
        "Memory bus in bits; an integrated GPU's driver often reports half or double."
        of(Bits).attribute(37).range(8, 1 << 17),
    MemoryDataRateMtPerS "memory_data_rate_mt_per_s"
        "Transfers on each pin of the memory bus, in millions a second."
        of(MtPerS).range(1, 200_000).usually(PIN_RATE),
    MemoryTransfersPerClock "memory_transfers_per_clock"
        "Transfers on each pin of the memory bus in one reported memory clock."
        of(Count).range(1, 64),
    PeakBandwidthMbPerS "peak_bandwidth_mb_per_s"
        "Theoretical DRAM bandwidth, in 10^6 bytes a second."
        of(MbPerS).usually(DRAM_RATE),
    DramReadMbPerS "dram_read_mb_per_s"
        "DRAM bandwidth of reads, in 10^6 bytes a second."
        of(MbPerS).usually(DRAM_RATE)
            .measured(RATE, "The bytes that a streaming kernel moves, divided by this, are its least time."),
    DramWriteMbPerS "dram_write_mb_per_s"
        "DRAM bandwidth of writes, in 10^6 bytes a second."
        of(MbPerS).usually(DRAM_RATE)
            .measured(RATE, "The bytes that a streaming kernel moves, divided by this, are its least time."),
    DramCopyMbPerS "dram_copy_mb_per_s"
        "DRAM bandwidth of a copy, read plus written, in 10^6 bytes a second."
        of(MbPerS).usually(DRAM_RATE)
            .measured(RATE, "The bytes that a streaming kernel moves, divided by this, are its least time."),
    DramFetchBytes "dram_fetch_bytes"
        "Bytes that an L2 miss fetches from DRAM."
        of(Bytes).range(8, 4096).power_of_two()
            .measured(EXACT, "A random access to DRAM costs this much, however little of it is used."),
    DramLatencyCycles "dram_latency_cycles"
        "Cycles of a load that misses every cache."
        of(Cycles)
            .measured(LATENCY, "Start a load this long before its use, or have other warps to run meanwhile."),
    InFlightPerSmBytes "in_flight_per_sm_bytes"
        "Bytes that each SM must have in flight to reach 95% of DRAM's read bandwidth; a loose figure, which differs by a fifth between boards."
        of(Bytes).usually(SMALL_CACHE)
            .measured(IN_FLIGHT, "Resident threads times the bytes that each loads before it waits must reach this."),

    // Shared memory.
    SharedBankWidthBytes "shared_bank_width_bytes"
        "Width of a bank of shared memory, in bytes."
        of(Bytes).range(1, 64).power_of_two()
            .measured(EXACT, "Pad rows to an odd number of banks, so that a column spans all of them."),
    SharedLatencyCycles "shared_latency_cycles"
        "Cycles of a load from shared memory."
        of(Cycles)
            .measured(LATENCY, "Each dependent load from shared memory stalls its warp this long."),
    SharedConflictCycles "shared_conflict_cycles"
        "Cycles that each further access to the same bank adds."
        of(Cycles)
            .measured(LATENCY, "A 32-way conflict adds 31 times this to a load."),
    SharedReadMbPerS "shared_read_mb_per_s"
        "Shared-memory bandwidth of all SMs, in 10^6 bytes a second."
        of(MbPerS).usually(CACHE_RATE)
            .measured(RATE, "Keep reused values in registers once a kernel nears this rate."),

    // L1.
    L1CachesGlobalLoads "l1_caches_global_loads"
        "Whether L1 keeps what global loads read when they ask for it, as from 7.0 on all do."
        of(Flag)
            .measured(EXACT, "Where it does not, stage reused data in shared memory or read it with __ldg."),
    L1CacheBytes "l1_cache_bytes"
        "Bytes that stay in L1 at the smallest shared-memory carve-out."
        of(Bytes).usually(SMALL_CACHE)
            .measured(SIZE, "What an SM's blocks read again and again stays close up to this size."),
    L1LatencyCycles "l1_latency_cycles"
        "Cycles of a load that hits L1."
        of(Cycles)
            .measured(LATENCY, "The least that a dependent load on this path takes."),
    L1ReadMbPerS "l1_read_mb_per_s"
        "L1 bandwidth of all SMs, in 10^6 bytes a second."
        of(MbPerS).usually(CACHE_RATE)
            .measured(RATE, "Keep reused values in registers once a kernel nears this rate."),
    L1AtCarveout0KibBytes "l1_at_carveout_0_kib_bytes"
        "Bytes that stay in L1 when a kernel asks for a carve-out of 0 KiB."
        L1_AT_A_CARVEOUT,
    L1AtCarveout8KibBytes "l1_at_carveout_8_kib_bytes"
        "Bytes that stay in L1 when a kernel asks for a carve-out of 8 KiB."
        L1_AT_A_CARVEOUT,
    L1AtCarveout16KibBytes "l1_at_carveout_16_kib_bytes"
        "Bytes that stay in L1 when a kernel asks for a carve-out of 16 KiB."
        L1_AT_A_CARVEOUT,
    L1AtCarveout32KibBytes "l1_at_carveout_32_kib_bytes"
        "Bytes that stay in L1 when a kernel asks for a carve-out of 32 KiB."
        L1_AT_A_CARVEOUT,
    L1AtCarveout64KibBytes "l1_at_carveout_64_kib_bytes"
        "Bytes that stay in L1 when a kernel asks for a carve-out of 64 KiB."
        L1_AT_A_CARVEOUT,
    L1AtCarveout96KibBytes "l1_at_carveout_96_kib_bytes"
        "Bytes that stay in L1 when a kernel asks for a carve-out of 96 KiB."
        L1_AT_A_CARVEOUT,
    L1AtCarveout100KibBytes "l1_at_carveout_100_kib_bytes"
        "Bytes that stay in L1 when a kernel asks for a carve-out of 100 KiB."
        L1_AT_A_CARVEOUT,
    L1AtCarveout132KibBytes "l1_at_carveout_132_kib_bytes"
        "Bytes that stay in L1 when a kernel asks for a carve-out of 132 KiB."
        L1_AT_A_CARVEOUT,
    L1AtCarveout164KibBytes "l1_at_carveout_164_kib_bytes"
        "Bytes that stay in L1 when a kernel asks for a carve-out of 164 KiB."
        L1_AT_A_CARVEOUT,
    L1AtCarveout196KibBytes "l1_at_carveout_196_kib_bytes"
        "Bytes that stay in L1 when a kernel asks for a carve-out of 196 KiB."
        L1_AT_A_CARVEOUT,
    L1AtCarveout228KibBytes "l1_at_carveout_228_kib_bytes"
        "Bytes that stay in L1 when a kernel asks for a carve-out of 228 KiB."
        L1_AT_A_CARVEOUT,

    // L2.
    L2LineBytes "l2_line_bytes"
        "L2's own line, in bytes."
        of(Bytes).range(8, 4096).power_of_two()
            .measured(EXACT, "Align rows and buffers to this, and let a warp read whole lines."),
    L2SectorBytes "l2_sector_bytes"
        "Smallest write that L2 completes without reading DRAM, in bytes."
        of(Bytes).range(8, 4096).power_of_two()
            .measured(EXACT, "Write whole, aligned sectors; a partial one has to be completed from DRAM."),
    L2Segments "l2_segments"
        "Segments of L2; an SM is near to one of them."
        of(Count)
            .measured(EXACT, "Data that all SMs read is held in each segment, so size reused chunks for one."),
    L2SegmentBytes "l2_segment_bytes"
        "Bytes of L2 that one SM reaches at near latency."
        of(Bytes).usually(L2_SIZE)
            .measured(SIZE, "Data that all SMs read is held in each segment, so size reused chunks for one."),
    L2LatencyCycles "l2_latency_cycles"
        "Cycles of a load that hits the near L2 segment."
        of(Cycles)
            .measured(LATENCY, "A pipeline that feeds from L2 needs stages to cover this."),
    L2FarLatencyCycles "l2_far_latency_cycles"
        "Mean cycles of a load when the data outgrows the near segment but fits L2."
        of(Cycles)
            .measured(LATENCY, "A pipeline that feeds from L2 needs stages to cover this."),
    L2ReadMbPerS "l2_read_mb_per_s"
        "L2 bandwidth of reads, in 10^6 bytes a second."
        of(MbPerS).usually(CACHE_RATE)
            .measured(RATE, "Small tiles reread their inputs from L2, and this is their ceiling."),
    L2WriteMbPerS "l2_write_mb_per_s"
        "L2 bandwidth of writes, in 10^6 bytes a second."
        of(MbPerS).usually(CACHE_RATE)
            .measured(RATE, "Small tiles reread their inputs from L2, and this is their ceiling."),
    L2Banked "l2_banked"
        "Whether different addresses are served by different parts of L2."
        of(Flag)
            .measured(EXACT, "Atomics on one line queue at one slice; spread counters over many lines."),
    L2Slices "l2_slices"
        "Parts of L2 that serve requests independently."
        of(Count)
            .measured(EXACT, "Atomics on one line queue at one slice; spread counters over many lines."),
    L2AddressSpreadCycles "l2_address_spread_cycles"
        "Spread of one SM's L2 latency over addresses, 5th to 95th percentile, in cycles."
        of(Cycles).range(0, MAX_32_BITS)
            .measured(DIFFERENCE, "Timings of single loads vary this much by place alone, so average them."),
    L2SmSpreadCycles "l2_sm_spread_cycles"
        "Spread of mean L2 latency over SMs, fastest to slowest, in cycles."
        of(Cycles).range(0, MAX_32_BITS)
            .measured(DIFFERENCE, "Timings of single loads vary this much by place alone, so average them."),

    // Texture, read-only and constant paths.
    TextureL1Bytes "texture_l1_bytes"
        "First-level texture cache, in bytes."
        of(Bytes).usually(SMALL_CACHE)
            .measured(SIZE, "A lookup table up to this size stays close on this path."),
    TextureL1LineBytes "texture_l1_line_bytes"
        "Line of the first-level texture cache, in bytes."
        of(Bytes).power_of_two()
            .measured(EXACT, "A sparse table takes a whole line for each entry that is used."),
    TextureL1LatencyCycles "texture_l1_latency_cycles"
        "Cycles of a texture fetch that hits the first level."
        of(Cycles)
            .measured(LATENCY, "The least that a dependent load on this path takes."),
    TextureSharesL1 "texture_shares_l1"
        "Whether texture fetches and global loads compete for one store."
        of(Flag)
            .measured(EXACT, "Where it does, moving loads to this path gains no room."),
    TextureL2Bytes "texture_l2_bytes"
        "L2 that serves textures alone, in bytes."
        of(Bytes).usually(SMALL_CACHE),
    TextureL2LineBytes "texture_l2_line_bytes"
        "Line of the L2 that serves textures alone, in bytes."
        of(Bytes).power_of_two(),
    TextureL2LatencyCycles "texture_l2_latency_cycles"
        "Cycles of a fetch that hits the L2 that serves textures alone."
        of(Cycles),
    ReadOnlyL1Bytes "read_only_l1_bytes"
        "First-level cache of read-only loads (`__ldg`), in bytes."
        of(Bytes).usually(SMALL_CACHE)
            .measured(SIZE, "A lookup table up to this size stays close on this path."),
    ReadOnlyLineBytes "read_only_line_bytes"
        "Line of the read-only cache, in bytes."
        of(Bytes).power_of_two()
            .measured(EXACT, "A sparse table takes a whole line for each entry that is used."),
    ReadOnlyLatencyCycles "read_only_latency_cycles"
        "Cycles of a read-only load that hits the first level."
        of(Cycles)
            .measured(LATENCY, "The least that a dependent load on this path takes."),
    ReadOnlySharesL1 "read_only_shares_l1"
        "Whether read-only and ordinary global loads compete for one store."
        of(Flag)
            .measured(EXACT, "Where it does, moving loads to this path gains no room."),
    ConstantL1Bytes "constant_l1_bytes"
        "First-level constant cache, in bytes."
        of(Bytes).usually(SMALL_CACHE)
            .measured(SIZE, "Keep the constants that a loop indexes within this."),
    ConstantL1LineBytes "constant_l1_line_bytes"
        "Line of the first-level constant cache, in bytes."
        of(Bytes).power_of_two()
            .measured(EXACT, "A sparse table takes a whole line for each entry that is used."),
    ConstantL1LatencyCycles "constant_l1_latency_cycles"
        "Cycles of a constant load that hits the first level."
        of(Cycles)
            .measured(LATENCY, "An indexed constant costs this for each distinct address in a warp."),
    ConstantL2Bytes "constant_l2_bytes"
        "Second-level constant cache, in bytes."
        of(Bytes).usually(SMALL_CACHE)
            .measured(SIZE, "Keep the constants that a loop indexes within this."),
    ConstantL2LatencyCycles "constant_l2_latency_cycles"
        "Cycles of a constant load that hits the second level."
        of(Cycles)
            .measured(LATENCY, "An indexed constant costs this for each distinct address in a warp."),
    ConstantL3Bytes "constant_l3_bytes"
        "Third-level constant cache, in bytes."
        of(Bytes).usually(SMALL_CACHE),

    // Address translation. MiB keeps a reach within a 32-bit `usize`.
    TlbL1ReachMib "tlb_l1_reach_mib"
        "Memory that the first TLB level to show in latency covers, in MiB."
        of(Mib).usually(TLB_REACH)
            .measured(EXACT, "Random access over more memory than this misses a TLB; a bound means that no step showed."),
    TlbL1MissCycles "tlb_l1_miss_cycles"
        "Cycles that a miss in that first TLB level adds."
        of(Cycles)
            .measured(DIFFERENCE, "Sort or bucket random accesses if this is large beside L2's latency."),
    TlbL2ReachMib "tlb_l2_reach_mib"
        "Memory that the second TLB level to show in latency covers, in MiB."
        of(Mib).usually(TLB_REACH)
            .measured(EXACT, "Random access over more memory than this misses a TLB; a bound means that no step showed."),
    TlbL2MissCycles "tlb_l2_miss_cycles"
        "Cycles that a miss in that second TLB level adds."
        of(Cycles)
            .measured(DIFFERENCE, "Sort or bucket random accesses if this is large beside L2's latency."),

    // Arithmetic and the host link.
    Fp32GflopPerS "fp32_gflop_per_s"
        "FP32 operations of all SMs, in 10^9 a second; a multiply-add counts as two."
        of(GflopPerS).usually(FP32_RATE)
            .measured(RATE, "Divided by DRAM's rate, this is the work a byte must carry for a kernel to be compute-bound."),
    ReachedClockKhz "reached_clock_khz"
        "SM clock under load, in kHz."
        of(Khz).range(10_000, 100_000_000).usually(CLOCK)
            .measured(CLOCK_REACHED, "Divide cycles by this for time; power limits can hold it below the reported clock."),
    HostToDeviceMbPerS "host_to_device_mb_per_s"
        "Copy from pinned host memory, in 10^6 bytes a second."
        of(MbPerS).usually(LINK_RATE)
            .measured(HOST_LINK, "Far below DRAM's rate, so keep data on the GPU between kernels."),
    DeviceToHostMbPerS "device_to_host_mb_per_s"
        "Copy to pinned host memory, in 10^6 bytes a second."
        of(MbPerS).usually(LINK_RATE)
            .measured(HOST_LINK, "Far below DRAM's rate, so keep data on the GPU between kernels."),

    // Other memories.
    MappedReadMbPerS "mapped_read_mb_per_s"
        "A kernel's reads of pinned host memory (zero-copy), in 10^6 bytes a second."
        of(MbPerS).usually(LINK_RATE).since_format(4)
            .measured(HOST_LINK, "Near a copy's rate or above it, read data in place that a kernel reads once."),
    MappedWriteMbPerS "mapped_write_mb_per_s"
        "A kernel's writes to pinned host memory (zero-copy), in 10^6 bytes a second."
        of(MbPerS).usually(LINK_RATE).since_format(4)
            .measured(HOST_LINK, "Near a copy's rate or above it, write results in place that only the host reads."),
    MappedLatencyCycles "mapped_latency_cycles"
        "Cycles of a load from pinned host memory (zero-copy)."
        of(Cycles).since_format(4)
            .measured(HOST_LINK, "Far above DRAM's latency, copy data that a kernel reads in dependent steps."),
    ClusterSharedLatencyCycles "cluster_shared_latency_cycles"
        "Cycles of a load from the shared memory of another block of the cluster."
        of(Cycles).since_format(4)
            .measured(LATENCY, "Below L2's latency, the blocks of a cluster gain by exchanging data this way."),
    L2PersistingBytes "l2_persisting_bytes"
        "Most bytes of L2 that can be set aside for persisting accesses; 0 where none can."
        of(Bytes).attribute(108).range(0, MAX_32_BITS).since_format(4),
}
