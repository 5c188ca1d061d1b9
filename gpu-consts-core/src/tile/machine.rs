//! A GPU as the planners' models see it: rates in bytes a cycle, latencies in cycles.

use super::coefficients::{Coefficients, FITTED};
use super::layout::{GROUP_WARPS, REGISTER_BYTES};
use super::{Loads, Request, Tile};
use crate::balance::{clock_mhz, dram_mb_per_s};
use crate::element::multiply_adds_per_cycle;
use crate::math::{max, min, or};
use crate::{Element, Field, Math, Profile};

// Stand-ins for what a profile lacks. They steer the ranking and never reach a constant.
const TYPICAL_SMS: usize = 64;
const TYPICAL_INTEGRATED_SMS: usize = 8;
const TYPICAL_CLOCK_MHZ: f64 = 1500.0;
const TYPICAL_DRAM_BYTES_PER_SM_CYCLE: f64 = 8.0;
/// For each segment of L2. The H100, which has two, reads 32. MT4G finds 8 to 13 on GPUs with one,
/// and 19 on the H100. This is why the cards with 99 KiB get large tiles with several buffers: small
/// ones would wait for L2. They still get 64 x 128 where 128 x 128 would leave SMs idle at the end.
const TYPICAL_L2_BYTES_PER_SM_CYCLE: f64 = 16.0;
const TYPICAL_L2_BYTES_PER_SM: usize = 128 * 1024;
const TYPICAL_L2_LATENCY_CYCLES: usize = 230;
const TYPICAL_DRAM_LATENCY_CYCLES: usize = 600;
const TYPICAL_MULTIPLY_ADDS_PER_CYCLE: usize = 128;
const TYPICAL_BANKS: usize = 32;
const TYPICAL_BANK_BYTES: usize = 4;
const TYPICAL_LINE_BYTES: usize = 128;
const TYPICAL_SECTOR_BYTES: usize = 32;
const TYPICAL_L2_SEGMENTS: usize = 2;
/// Queueing stretches latency under load, so saturation takes this many times the idle product.
const LOADED_LATENCY_FACTOR: f64 = 3.0;

/// The most that one SM draws from L2.
pub(super) const SM_PORT_BYTES_PER_CYCLE: f64 = 64.0;
/// Rows of tensor memory, and of the widest instruction that sums into it.
pub(super) const TENSOR_MEMORY_LANES: usize = 128;
/// The smallest allocation of tensor memory. Each is a power of two (`tcgen05.alloc`).
const LEAST_TENSOR_MEMORY_COLUMNS: usize = 32;
/// The most warps of a block for which Triton uses tensor memory.
const MOST_TENSOR_MEMORY_WARPS: usize = 8;

/// The instructions that multiply a tile.
#[derive(Clone, Copy)]
pub(super) enum Units {
    Plain,
    /// `mma`, from each warp's registers.
    Warps,
    /// `wgmma`, from shared memory into the registers of four warps.
    WarpGroups,
    /// `tcgen05`, from shared memory into tensor memory.
    TensorMemory,
}

impl Units {
    pub const fn reads_shared_memory(self) -> bool {
        matches!(self, Units::WarpGroups | Units::TensorMemory)
    }

    /// The columns of tensor memory that hold `rows` x `words` of 32 bits.
    pub const fn tensor_memory_columns(self, rows: usize, words: usize) -> usize {
        if !matches!(self, Units::TensorMemory) {
            return 0;
        }
        let columns = rows.div_ceil(TENSOR_MEMORY_LANES) * words;
        max(columns.next_power_of_two(), LEAST_TENSOR_MEMORY_COLUMNS)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Machine {
    pub fitted: Coefficients,
    pub is_causal: bool,
    pub is_cold: bool,
    pub uses_tma: bool,
    /// The most parts into which the kernel can split k.
    pub most_splits: usize,
    pub math: Math,
    pub element: Element,
    pub element_bytes: usize,
    /// Registers of one accumulator.
    pub accumulator_registers: usize,
    /// Bytes of one accumulator.
    pub sum_bytes: usize,
    pub sms: u64,
    pub multiply_adds_per_cycle: f64,
    pub fp32_per_cycle: f64,
    pub shared_bytes_per_cycle: f64,
    pub bank_bytes: usize,
    pub line_bytes: usize,
    pub sector_bytes: usize,
    /// Of all SMs together.
    l2_bytes_per_cycle: f64,
    /// Of all SMs together.
    pub dram_bytes_per_cycle: f64,
    /// Whether requests of neighbouring SMs for one line are served once, as with a divided L2.
    merges_l2_requests: bool,
    pub near_l2_bytes: f64,
    pub l2_latency_cycles: f64,
    pub dram_latency_cycles: f64,
    pub saturating_bytes_per_sm: f64,
    /// Rows of one warp-group instruction, if tiles of this element and math use them.
    pub warp_group_rows: Option<usize>,
    /// Whether only warp-group instructions reach the full rate.
    pub has_slow_warps: bool,
    /// Whether single warps multiply this element only after widening it to 16 bits.
    pub warps_widen: bool,
    pub tensor_memory_columns: usize,
    pub has_async_copy: bool,
}

impl Machine {
    pub const fn new(profile: &Profile, request: &Request) -> Self {
        let is_integrated = profile.limit(Field::Integrated) == 1;
        let typical_sms = if is_integrated { TYPICAL_INTEGRATED_SMS } else { TYPICAL_SMS };
        let sms = max(profile.value_or(Field::SmCount, typical_sms), 1);
        let mhz = known_or(clock_mhz(profile), TYPICAL_CLOCK_MHZ);
        let dram_bytes_per_cycle =
            known_or(dram_mb_per_s(profile) / mhz, TYPICAL_DRAM_BYTES_PER_SM_CYCLE * sms as f64);
        let l2_bytes =
            profile.value_or(Field::L2CacheBytes, sms.saturating_mul(TYPICAL_L2_BYTES_PER_SM));
        let dram_latency_cycles =
            profile.value_or(Field::DramLatencyCycles, TYPICAL_DRAM_LATENCY_CYCLES) as f64;
        let math = request.math_on(profile);
        let bank_bytes = max(profile.value_or(Field::SharedBankWidthBytes, TYPICAL_BANK_BYTES), 1);
        // What the table lacks is newer than the table.
        let (has_async_copy, l2_segments, tensor_memory_columns, shared_access_cycles) =
            match profile.architecture() {
                Some(row) => (
                    row.has_async_copy,
                    row.l2_segments,
                    row.tensor_memory_columns,
                    row.shared_access_cycles,
                ),
                None => (true, TYPICAL_L2_SEGMENTS, 0, 1),
            };
        let typical_l2_rate = TYPICAL_L2_BYTES_PER_SM_CYCLE * l2_segments as f64 * sms as f64;
        // No warp-group instruction takes f64, and Triton sums no integers in tensor memory.
        let is_for_single_warps = match request.element {
            Element::I8 | Element::U8 => tensor_memory_columns > 0,
            element => matches!(element, Element::F64),
        };
        let (warp_group_rows, has_slow_warps, warps_widen) = match (math, profile.tensor_cores()) {
            (Math::Tensor, Some(cores)) => (
                if cores.triton_uses_groups && !is_for_single_warps {
                    cores.warp_group_rows
                } else {
                    None
                },
                cores.warp_group_rows.is_some() && !matches!(request.element, Element::F64),
                cores.warps_widen_f8 && matches!(request.element, Element::F8),
            ),
            _ => (None, false, false),
        };
        Self {
            fitted: FITTED,
            is_causal: request.is_causal,
            is_cold: request.is_cold,
            uses_tma: matches!(request.loads, Loads::Tma),
            most_splits: or(request.most_splits, 1),
            math,
            element: request.element,
            element_bytes: request.element.bytes(),
            accumulator_registers: request.sum_bytes() / REGISTER_BYTES,
            sum_bytes: request.sum_bytes(),
            sms: sms as u64,
            multiply_adds_per_cycle: or(
                multiply_adds_per_cycle(profile, request.element, math),
                TYPICAL_MULTIPLY_ADDS_PER_CYCLE,
            ) as f64,
            fp32_per_cycle: profile.value_or(Field::Fp32CoresPerSm, TYPICAL_MULTIPLY_ADDS_PER_CYCLE)
                as f64,
            shared_bytes_per_cycle: profile.value_or(Field::SharedBanks, TYPICAL_BANKS) as f64
                * bank_bytes as f64
                / shared_access_cycles as f64,
            bank_bytes,
            line_bytes: profile.value_or(Field::CacheLineBytes, TYPICAL_LINE_BYTES),
            sector_bytes: profile.value_or(Field::SectorBytes, TYPICAL_SECTOR_BYTES),
            l2_bytes_per_cycle: known_or(
                profile.limit(Field::L2ReadMbPerS) as f64 / mhz,
                if l2_bytes == 0 { dram_bytes_per_cycle } else { typical_l2_rate },
            ),
            dram_bytes_per_cycle,
            merges_l2_requests: l2_segments > 1,
            near_l2_bytes: profile.value_or(Field::L2SegmentBytes, l2_bytes / l2_segments) as f64,
            l2_latency_cycles: profile.value_or(Field::L2LatencyCycles, TYPICAL_L2_LATENCY_CYCLES)
                as f64,
            dram_latency_cycles,
            saturating_bytes_per_sm: known_or(
                profile.limit(Field::InFlightPerSmBytes) as f64,
                LOADED_LATENCY_FACTOR * dram_latency_cycles * dram_bytes_per_cycle / sms as f64,
            ),
            warp_group_rows,
            has_slow_warps,
            warps_widen,
            tensor_memory_columns,
            has_async_copy,
        }
    }

    /// The instructions for a tile of `rows` and `warps`.
    pub const fn units(&self, rows: usize, warps: usize) -> Units {
        let has_whole_groups = match self.warp_group_rows {
            Some(group_rows) => {
                rows.is_multiple_of(group_rows) && warps.is_multiple_of(GROUP_WARPS)
            }
            None => false,
        };
        match self.math {
            Math::Simt => Units::Plain,
            Math::Tensor if !has_whole_groups => Units::Warps,
            Math::Tensor if self.tensor_memory_columns == 0 => Units::WarpGroups,
            Math::Tensor if warps <= MOST_TENSOR_MEMORY_WARPS => Units::TensorMemory,
            Math::Tensor => Units::Warps,
        }
    }

    /// Whether `units` multiply this element only after widening it.
    pub const fn widens_operands(&self, units: Units) -> bool {
        self.warps_widen && matches!(units, Units::Warps)
    }

    /// The rows that share one read of the other operand from shared memory.
    pub const fn rows_per_read(&self, tile: &Tile) -> f64 {
        match (self.units(tile.m, tile.warps), self.warp_group_rows) {
            (Units::TensorMemory, _) => min(tile.m, TENSOR_MEMORY_LANES) as f64,
            (Units::WarpGroups, Some(group_rows)) => group_rows as f64,
            _ => tile.warp_m as f64,
        }
    }

    /// What L2 delivers to all SMs together, when neighbours ask for the same lines.
    pub const fn delivered_l2_bytes_per_cycle(&self) -> f64 {
        let sharing = if self.merges_l2_requests { self.fitted.l2_sharing } else { 1.0 };
        sharing * self.l2_bytes_per_cycle
    }

    /// The latency of a load, if `miss_share` of them go to DRAM.
    pub const fn latency_cycles(&self, miss_share: f64) -> f64 {
        self.l2_latency_cycles + (self.dram_latency_cycles - self.l2_latency_cycles) * miss_share
    }

    /// The share of loads that go to DRAM when a kernel is repeated over `footprint_bytes`.
    pub const fn miss_share(&self, footprint_bytes: f64) -> f64 {
        (footprint_bytes / self.near_l2_bytes.max(1.0) - 1.0).clamp(0.0, 1.0)
    }
}

const fn known_or(value: f64, typical: f64) -> f64 {
    if value > 0.0 { value } else { typical }
}
