//! What Triton 3.6 makes of a tile on tensor cores. Every rule is read off its compiler's output,
//! and scripts/check-triton.sh holds them against it. Where no short rule is exact, it is a bound.

use super::layout::{GROUP_WARPS, MMA_COLUMNS, MMA_ROWS, REGISTER_BYTES};
use super::machine::{Machine, Units};
use super::{Candidate, Tile};
use crate::Math;
use crate::math::{max, min, round_up};

/// `tl.dot` refuses a shallower product.
pub(super) const LEAST_DEPTH: usize = 16;
/// From this many rows on, it tries tensor memory for f64 too, and fails.
const FAILING_F64_ROWS: usize = 64;
/// The results of 8-bit operands are taken to be stored in 16 bits.
const LEAST_RESULT_BYTES: usize = 2;
/// One `mbarrier`.
const BARRIER_BYTES: usize = 8;
/// Each array of barriers starts at a multiple of this.
const BARRIER_ALIGNMENT_BYTES: usize = 16;
/// Two barriers tell when a product has arrived in tensor memory.
const PRODUCT_BARRIER_BYTES: usize = 2 * BARRIER_BYTES;
/// The results that each thread passes through shared memory at once, to store whole rows.
const EXCHANGED_BYTES_PER_THREAD: usize = 128;
/// Tensor memory is emptied in at most this many rounds.
const MOST_EXCHANGE_ROUNDS: usize = 4;
/// What attention on tensor memory takes at most for its barriers and to reduce across warps,
/// which is more if it is causal. Without pipelining it is up to twice this.
const TENSOR_MEMORY_ATTENTION_BYTES: usize = 1024 + 4 * BARRIER_BYTES;

/// Whether `candidate` gets Triton's layout. Before asynchronous copies it uses no tensor cores.
pub(super) const fn decides_layout(machine: &Machine, candidate: &Candidate) -> bool {
    candidate.is_tritons && machine.has_async_copy && matches!(machine.math, Math::Tensor)
}

/// Whether it compiles `tile`, whose shallowest product has `depth`.
pub(super) const fn builds(machine: &Machine, tile: &Tile, depth: usize) -> bool {
    let is_f64 = machine.accumulator_registers > 1;
    let fails = is_f64 && machine.tensor_memory_columns > 0 && tile.m >= FAILING_F64_ROWS;
    tile.m.is_power_of_two()
        && tile.n.is_power_of_two()
        && tile.k.is_power_of_two()
        && tile.warps.is_power_of_two()
        && depth >= LEAST_DEPTH
        && !fails
}

/// The barriers of a matrix product: one for each buffer that TMA fills, and those of tensor memory.
pub(super) const fn barrier_bytes(machine: &Machine, tile: &Tile, units: Units) -> usize {
    let arrivals = if machine.uses_tma { tile.stages * BARRIER_BYTES } else { 0 };
    let waits_for_each_operand = tile.triton_stages == 1 || machine.widens_operands(units);
    let second_operand =
        if waits_for_each_operand { round_up(arrivals, BARRIER_ALIGNMENT_BYTES) } else { 0 };
    match units {
        Units::TensorMemory => {
            second_operand + round_up(arrivals, BARRIER_ALIGNMENT_BYTES) + PRODUCT_BARRIER_BYTES
        }
        _ => second_operand + arrivals,
    }
}

/// One row of a matrix product's result, as it is stored.
pub(super) const fn result_row_bytes(machine: &Machine, tile: &Tile) -> usize {
    tile.n * max(machine.element_bytes, LEAST_RESULT_BYTES)
}

/// All of a matrix product's shared memory, from that of its loop in `tile`. The result leaves
/// through shared memory too, mostly in the place of the buffers.
pub(super) const fn gemm_bytes(machine: &Machine, tile: &Tile, units: Units) -> usize {
    let result_bytes = tile.m * result_row_bytes(machine, tile);
    // Sums that need no conversion are put down for TMA while the buffers are still held.
    let stores_sums = machine.element_bytes >= REGISTER_BYTES;
    if machine.uses_tma && stores_sums && !matches!(units, Units::TensorMemory) {
        return tile.shared_bytes.saturating_add(result_bytes);
    }
    max(tile.shared_bytes, exchanged_bytes(machine, tile, units, machine.element_bytes))
}

/// What values of `value_bytes` take on their way from a tile's sums to global memory.
pub(super) const fn exchanged_bytes(
    machine: &Machine,
    tile: &Tile,
    units: Units,
    value_bytes: usize,
) -> usize {
    let result_bytes = tile.m * tile.n * max(value_bytes, LEAST_RESULT_BYTES);
    let stores_sums = value_bytes >= REGISTER_BYTES;
    let usual = tile.threads * EXCHANGED_BYTES_PER_THREAD;
    let exchanged = match units {
        _ if machine.uses_tma || tile.warps > 2 * GROUP_WARPS => result_bytes,
        Units::WarpGroups if stores_sums => {
            let rows = tile.warps * MMA_ROWS;
            rows * max(tile.n, rows) * value_bytes
        }
        Units::TensorMemory => max(usual, result_bytes / MOST_EXCHANGE_ROUNDS),
        Units::Warps if !stores_sums && tile.warps > GROUP_WARPS && tile.m > tile.n => result_bytes,
        _ => usual * machine.accumulator_registers,
    };
    min(exchanged, result_bytes)
}

/// Attention's queries, and what else lies beside its keys and values. `keeps_weights` is whether
/// the planner's own layout has the weights in registers.
pub(super) const fn attention_bytes_beside_stages(
    machine: &Machine,
    tile: &Tile,
    units: Units,
    keeps_weights: bool,
) -> usize {
    let (queries, weights, bytes) = (tile.m * tile.k, tile.m * tile.n, machine.element_bytes);
    let is_pipelined = tile.triton_stages > 1;
    let beside = match units {
        Units::TensorMemory => {
            let shared_weights = if bytes == 1 { weights } else { 0 };
            let small = TENSOR_MEMORY_ATTENTION_BYTES * if is_pipelined { 1 } else { 2 };
            (queries + shared_weights) * bytes + small
        }
        Units::WarpGroups => queries * bytes,
        _ if machine.warps_widen => (queries + weights) * LEAST_RESULT_BYTES,
        // With fewer queries than the head size its warps divide the columns, and share weights.
        _ if keeps_weights && tile.m >= tile.k => queries * bytes,
        _ => {
            let has_own_place_for_sums = is_pipelined && bytes >= REGISTER_BYTES;
            let row_sums = tile.m * min(tile.warps, tile.n / MMA_COLUMNS);
            (queries + weights + if has_own_place_for_sums { row_sums } else { 0 }) * bytes
        }
    };
    // The outputs leave in the place of everything else, which is less only for 8-bit operands.
    let stages = tile.n * tile.k * bytes * if is_pipelined { 2 * tile.stages } else { 1 };
    max(beside, (queries * LEAST_RESULT_BYTES).saturating_sub(stages))
}
