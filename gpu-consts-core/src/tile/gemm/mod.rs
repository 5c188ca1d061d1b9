//! The matrix product: each step copies an m x k and a k x n tile into a buffer in shared memory.

mod model;
pub(crate) mod split;

use super::kernel::{DEFAULT_DIMENSION, Kind, Problem};
use super::layout::{
    Draft, GROUP_WARPS, MMA_COLUMNS, MMA_DEPTH_BYTES, MMA_ROWS, REGISTER_BYTES, Space,
    VECTOR_BYTES, split,
};
use super::machine::{Machine, Units};
use super::{Candidate, Kernel, Tile, triton};
use crate::Math;
use crate::math::min;
use crate::occupancy::WARP_THREADS;

pub(super) use model::cycles;

pub(super) const KIND: &Kind = &Kind {
    name: "gemm",
    new: |_| Kernel::Gemm,
    parameter: None,
    sizes: (3, 3),
    sizes_text: "m, n, k",
    default_shape: [DEFAULT_DIMENSION; 3],
    uses_tensor_cores: true,
};

/// Registers for addresses and the loop, which no kernel can do without.
const BASE_REGISTERS: usize = 14;
// What the compiler takes beyond that, from its counts for Triton's kernel and for matmul.cu.
/// A tensor kernel's registers for each 100 accumulators; the rest hold fragments.
const TENSOR_REGISTERS_PERCENT: usize = 120;
const TENSOR_REGISTERS_PER_COPY: usize = 3;
/// Beside the accumulators, when TMA works out the addresses.
const TMA_REGISTERS: usize = 26;
/// As `TENSOR_REGISTERS_PERCENT`, for single warps beside TMA.
const TMA_FRAGMENT_REGISTERS_PERCENT: usize = 155;
const PLAIN_BASE_REGISTERS: usize = 24;
/// For an asynchronous copy. Another kind passes its data through registers.
const PLAIN_REGISTERS_PER_COPY: usize = 3;
/// With one buffer no copy is under way beside the arithmetic, so the two share registers.
const PLAIN_REGISTERS_PER_LONE_COPY: usize = 1;
/// Elements of A that a plain kernel keeps for each of a thread's rows, beside one for each column.
const PLAIN_ELEMENTS_PER_ROW: usize = 3;

/// Half of a thread's 255 registers. With more accumulators, the operands spill.
const MOST_ACCUMULATOR_REGISTERS: usize = 128;
/// With fewer outputs, a second warp group has too little to do.
const LEAST_OUTPUTS_OF_TWO_GROUPS: usize = 64 * 128;
/// With fewer, a plain kernel loads more often than it multiplies.
const LEAST_PLAIN_ACCUMULATORS: usize = 8;
/// With more, matmul.cu takes every register that a thread can have, and was never the fastest.
const MOST_PLAIN_ACCUMULATORS: usize = 64;
/// The longest side of a tensor descriptor's box (`cuTensorMapEncodeTiled`).
const MOST_TMA_SIDE: usize = 256;

const NARROW_N: usize = 16;
/// A narrow tile with more rows was never the fastest.
const MOST_NARROW_ROWS: usize = 64;

const TIGHT: Space = Space {
    m: &[8, 16, 32, 64],
    n: &[16, 32, 64],
    k_bytes: &[32, 64],
    triton_stages: &[1, 3],
    warps: &[1, 2, 4],
};

pub(super) const fn largest_array_elements([m, n, k]: [usize; 3]) -> u128 {
    m as u128 * n as u128 * k as u128 / min(min(m, n), k) as u128
}

pub(super) const fn spaces(machine: &Machine) -> [Space; 2] {
    // Without asynchronous copies, a third buffer hides nothing. With them, a plain kernel was never
    // the fastest on one. DRAM's latency takes the most.
    let triton_stages: &[usize] = match (machine.has_async_copy, machine.math) {
        (false, _) => &[2, 3],
        (true, Math::Simt) => &[3, 4],
        (true, Math::Tensor) if machine.is_cold => &[2, 3, 4, 5, 6, 8],
        (true, Math::Tensor) => &[2, 3, 4, 5],
    };
    let plain = Space {
        m: &[32, 64, 128, 256],
        n: &[32, 64, 128, 256],
        k_bytes: &[32, 64, 128],
        triton_stages,
        warps: &[4, 8],
    };
    // The parts of a narrow tile are quickly added, which only a split gains by.
    let n: &[usize] = if machine.most_splits > 1 { &[NARROW_N, 32, 64, 128, 256] } else { plain.n };
    match machine.math {
        Math::Simt => [plain, TIGHT],
        Math::Tensor => [
            Space { m: &[16, 32, 64, 128, 256], n, k_bytes: &[64, 128, 256], ..plain },
            Space { m: &[16, 32, 64], k_bytes: &[32, 64, 128], triton_stages: &[2, 3], ..TIGHT },
        ],
    }
}

pub(super) const fn is_usual(machine: &Machine, _: &Problem, candidate: &Candidate) -> bool {
    let (outputs, warps) = (candidate.m * candidate.n, candidate.threads / WARP_THREADS);
    let accumulators = outputs / candidate.threads;
    let has_registers = accumulators * machine.accumulator_registers <= MOST_ACCUMULATOR_REGISTERS;
    let has_work = warps == GROUP_WARPS || outputs >= LEAST_OUTPUTS_OF_TWO_GROUPS;
    if candidate.n == NARROW_N && candidate.m > MOST_NARROW_ROWS {
        return false;
    }
    match machine.units(candidate.m, warps) {
        Units::Plain => matches!(accumulators, LEAST_PLAIN_ACCUMULATORS..=MOST_PLAIN_ACCUMULATORS),
        Units::Warps | Units::WarpGroups => has_registers && has_work,
        // The sums pass through registers only at the end, where two groups share the largest tile.
        Units::TensorMemory => (has_registers || warps > GROUP_WARPS) && has_work,
    }
}

pub(super) const fn lay_out(
    machine: &Machine,
    problem: &Problem,
    candidate: &Candidate,
) -> Option<Draft> {
    let &Candidate { m, n, k, threads, .. } = candidate;
    let mut tile = candidate.tile(machine.math);
    let units = machine.units(m, tile.warps);
    (tile.stages, tile.triton_stages) = candidate.stage_counts(units);
    tile.k = k;
    tile.vector_width = VECTOR_BYTES / machine.element_bytes;

    let is_plain = matches!(units, Units::Plain);
    let Some([warp_m, warp_n]) = warp_share(&tile, units) else { return None };
    let has_whole_depth = is_plain || (k * machine.element_bytes).is_multiple_of(MMA_DEPTH_BYTES);
    if !has_whole_depth
        || !tile.set_shares(warp_m, warp_n)
        || tile.items_per_thread * threads != m * n
        || (machine.uses_tma && (m > MOST_TMA_SIDE || n > MOST_TMA_SIDE || k > MOST_TMA_SIDE))
    {
        return None;
    }

    // Tensor-core kernels swizzle. Plain ones pad A's rows, which neighbouring threads read.
    tile.padding = if is_plain { tile.vector_width } else { 0 };
    let stage_elements = m.saturating_mul(k + tile.padding).saturating_add(k.saturating_mul(n));
    let stage_bytes = stage_elements.saturating_mul(machine.element_bytes);
    tile.shared_bytes = stage_bytes.saturating_mul(tile.stages);
    tile.shared_bytes =
        tile.shared_bytes.saturating_add(triton::barrier_bytes(machine, &tile, units));
    if triton::decides_layout(machine, candidate) {
        if !triton::builds(machine, &tile, k) {
            return None;
        }
        tile.shared_bytes = triton::gemm_bytes(machine, &tile, units);
    }

    let (registers, essential_registers) = registers(machine, problem, &tile, units, stage_bytes);
    tile.registers = registers;
    Some(Draft {
        tile,
        essential_registers,
        stage_bytes,
        tensor_memory_columns: units.tensor_memory_columns(m, n),
        tiles: problem.tiles_of(&tile),
        is_grid_stride: false,
    })
}

/// Whether the sums of a part can leave `tile` through the shared memory that it has.
pub(super) const fn can_split(machine: &Machine, candidate: &Candidate, tile: &Tile) -> bool {
    let units = machine.units(tile.m, tile.warps);
    !triton::decides_layout(machine, candidate)
        || candidate.own_shared_bytes.is_some()
        || triton::exchanged_bytes(machine, tile, units, machine.sum_bytes) <= tile.shared_bytes
}

const fn warp_share(tile: &Tile, units: Units) -> Option<[usize; 2]> {
    match units {
        Units::Plain => split([tile.m, tile.n], [1, 1], tile.warps),
        Units::Warps => split([tile.m, tile.n], [MMA_ROWS, MMA_COLUMNS], tile.warps),
        // Groups divide the rows as far as each gets whole instructions, and then the columns.
        Units::WarpGroups | Units::TensorMemory => {
            let row_warps = min(tile.warps, tile.m / MMA_ROWS);
            Some([tile.m / row_warps, tile.n / (tile.warps / row_warps)])
        }
    }
}

/// What a thread takes if it can, and what it cannot do without.
const fn registers(
    machine: &Machine,
    problem: &Problem,
    tile: &Tile,
    units: Units,
    stage_bytes: usize,
) -> (usize, usize) {
    let accumulators = tile.items_per_thread * machine.accumulator_registers;
    let held = match units {
        // They leave tensor memory in parts.
        Units::TensorMemory => min(accumulators, MOST_ACCUMULATOR_REGISTERS),
        _ => accumulators,
    };
    // Each of a thread's copies keeps its address in registers.
    let copies = stage_bytes / VECTOR_BYTES / tile.threads;
    let wanted = if matches!(units, Units::Plain) {
        let operands = PLAIN_ELEMENTS_PER_ROW * tile.thread_m + tile.thread_n;
        let per_copy = match (tile.stages, machine.has_async_copy) {
            (1, _) => PLAIN_REGISTERS_PER_LONE_COPY,
            (_, true) => PLAIN_REGISTERS_PER_COPY,
            (_, false) => VECTOR_BYTES / REGISTER_BYTES,
        };
        // Two buffers alternate by a bit, and more need an index.
        let indices = tile.stages.saturating_sub(2);
        held + operands * machine.accumulator_registers
            + PLAIN_BASE_REGISTERS
            + per_copy * copies
            + indices
    } else if machine.uses_tma && units.reads_shared_memory() {
        held + TMA_REGISTERS
    } else if machine.uses_tma {
        held * TMA_FRAGMENT_REGISTERS_PERCENT / 100 + TMA_REGISTERS
    } else {
        // Rows of an odd length are copied element by element, each through a register.
        let is_aligned = problem.shape[2].is_multiple_of(tile.vector_width);
        let loose_elements =
            if is_aligned { 0 } else { tile.m.saturating_mul(tile.k) / tile.threads };
        held * TENSOR_REGISTERS_PERCENT / 100
            + BASE_REGISTERS
            + TENSOR_REGISTERS_PER_COPY * copies
            + loose_elements
    };
    (wanted, held + BASE_REGISTERS)
}
