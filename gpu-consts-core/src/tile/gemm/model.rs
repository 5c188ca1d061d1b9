//! The time of a matrix product, in cycles. An element has e bytes, and `a ∥ b` is [`overlap`].
//!
//! ```text
//! requested = (m + n) · k · e, and more for runs shorter than a line
//! transfer  = requested / 64
//! compute   = (m · n · k / rate + widening 8-bit operands) ∥ shared bytes / their bandwidth
//! alone     = compute + barrier + issuing copies + waiting for fragments + serialised instructions
//! miss      = 1 if cold, else as far as the arrays exceed L2
//! latency   = L2's + miss · (DRAM's − L2's) + a copy's own
//! step(b)   = b · (compute ∥ transfer) ∥ (alone ∥ (latency + transfer + alone) / buffers in flight)
//! wave(b)   = ⌈K / k⌉ · step(b) + (b · store ∥ (start + store)) + filling the buffers
//! SM        = Σ wave(b) over the busiest SM's waves of b resident blocks
//! L2        = tiles · ⌈K / k⌉ · requested / (sharing · L2's bandwidth)
//! DRAM      = (miss · the arrays + what is read again) / DRAM's bandwidth
//!             · (1 + short runs + excess bytes in flight)
//! time      = (SM ∥ L2) ∥ DRAM + requests for rows beyond the matrix + launch
//! ```
//!
//! With one buffer, a share of the wait for L2 is added to each block's step. A plain kernel's rate
//! is lowered by the issue slots of its loads and copies, and by stalls where few warps are resident.
//! `split` has the terms of a split of k.

use super::split::SplitCost;
use crate::math::min;
use crate::tile::kernel::Problem;
use crate::tile::layout::{GROUP_WARPS, MMA_DEPTH_BYTES, MMA_ROWS, VECTOR_BYTES};
use crate::tile::machine::{Machine, SM_PORT_BYTES_PER_CYCLE, TENSOR_MEMORY_LANES, Units};
use crate::tile::waves::{BlockCost, Waves, overlap};
use crate::tile::{Tile, triton};
use crate::{Element, Math};

/// The depth of one `mma` on 16-bit data.
const FRAGMENT_DEPTH: f64 = 16.0;
/// An SM's four schedulers each issue one warp's instruction in a cycle.
const ISSUED_THREADS_PER_CYCLE: f64 = 128.0;
/// The widest swizzle. A deeper tile takes TMA several copies.
const TMA_BOX_BYTES: usize = 128;
/// The width of a tile's result at which ptxas serialises two warp groups, and through TMA the least.
const SERIALISED_ROW_BYTES: usize = 512;
const LEAST_SERIALISED_TMA_ROW_BYTES: usize = 256;
/// Rows of tiles that take one pass over B together, as in Triton's tutorial and most kernels.
const GROUPED_TILE_ROWS: f64 = 8.0;

pub(in crate::tile) const fn cycles(
    machine: &Machine,
    problem: &Problem,
    tile: &Tile,
    tiles: u64,
) -> f64 {
    let (fitted, shape) = (&machine.fitted, problem.shape);
    let (rows, columns, depth) = (shape[0] as f64, shape[1] as f64, shape[2] as f64);
    let bytes = machine.element_bytes as f64;
    let (real_m, n, k) = (min(tile.m, shape[0]) as f64, tile.n as f64, tile.k as f64);
    let spare_rows = tile.m as f64 - real_m;
    let blocks = tiles * tile.splits as u64;
    let waves = Waves::new(machine.sms, blocks, tile.blocks_per_sm);
    let split = SplitCost::new(machine, problem, tile, blocks);

    let footprint_bytes = (rows * depth + depth * columns + rows * columns) * bytes;
    let miss_share = if machine.is_cold { 1.0 } else { machine.miss_share(footprint_bytes) };

    let (b_runs, b_run_bytes) =
        if b_runs_along_k(machine) { (n, k * bytes) } else { (k, n * bytes) };
    let a_row_cost = row_cost(machine, k * bytes);
    let requested_bytes = real_m * a_row_cost + b_runs * row_cost(machine, b_run_bytes);
    let spare_bytes =
        if machine.uses_tma { 0.0 } else { fitted.spare_row_cost * spare_rows * a_row_cost };
    let transfer = (requested_bytes + spare_bytes) / SM_PORT_BYTES_PER_CYCLE;

    let latency = machine.latency_cycles(miss_share);
    let l2_step_cycles = requested_bytes / machine.delivered_l2_bytes_per_cycle();
    let mut block = step_cost(machine, tile, waves.resident, latency, transfer);
    let tile_steps = shape[2].div_ceil(tile.k);
    block.steps = tile_steps.div_ceil(tile.splits) as f64;
    let stored_bytes = if tile.splits > 1 { machine.sum_bytes as f64 } else { bytes };
    block.edge_throughput_cycles = real_m * n * stored_bytes / fitted.store_bytes_per_cycle;
    if tile.stages == 1 {
        // Blocks start together, so they also tend to wait for L2 together.
        block.step_throughput_cycles +=
            fitted.single_buffer_exposure * l2_step_cycles * machine.sms as f64;
    }
    let sm_cycles =
        (block.cycles(&waves) + split.sm_cycles) * (1.0 - fitted.idle_relief * waves.idle_share);

    let all_steps = tiles as f64 * tile_steps as f64;
    let mut l2_cycles = all_steps * l2_step_cycles;
    // Requests for the rows beyond the matrix, in the last row of tiles.
    let last_spare_rows = (shape[0].next_multiple_of(tile.m) - shape[0]) as f64;
    let spare_lines = last_spare_rows * a_row_cost / machine.line_bytes as f64
        * tile_steps as f64
        * shape[1].div_ceil(tile.n) as f64;
    let mut crowded_cycles = 0.0;
    if machine.uses_tma {
        l2_cycles += spare_lines * fitted.tma_spare_line_cycles;
    } else {
        crowded_cycles = spare_lines * fitted.crowded_request_cycles / rows;
    }

    let dram_bytes = miss_share * footprint_bytes + reread_bytes(machine, problem, tile, &waves);
    let run_loss = fitted.short_run_cost * machine.line_bytes as f64 / b_run_bytes;
    let flight_loss = fitted.excess_flight_cost * excess_flight(machine, problem, tile, blocks);
    let dram_cycles = dram_bytes * (1.0 + run_loss + flight_loss) / machine.dram_bytes_per_cycle
        + split.dram_cycles;

    let chip_cycles = overlap(sm_cycles, l2_cycles, fitted.l2_interference);
    overlap(chip_cycles, dram_cycles, fitted.dram_interference)
        + crowded_cycles
        + fitted.launch_cycles
        + split.adding_cycles
}

/// A model's weights are stored n x k, and so is whatever tensor cores take only that way.
const fn b_runs_along_k(machine: &Machine) -> bool {
    let takes_either_way = matches!(machine.math, Math::Simt) || machine.element_bytes == 2;
    machine.is_cold || machine.uses_tma || !takes_either_way
}

/// The warp-group instructions of a step that ptxas makes wait for the one before (its warning
/// C7515). It does so in Triton's linear layers, where two groups share a wide result.
const fn serialised_instructions(machine: &Machine, tile: &Tile, units: Units) -> f64 {
    let row_bytes = triton::result_row_bytes(machine, tile);
    let is_wide = if machine.uses_tma {
        row_bytes >= LEAST_SERIALISED_TMA_ROW_BYTES
    } else {
        row_bytes == SERIALISED_ROW_BYTES
    };
    let is_serialised = is_wide
        && tile.warps > GROUP_WARPS
        && matches!(units, Units::WarpGroups)
        && !matches!(machine.element, Element::I8 | Element::U8)
        && b_runs_along_k(machine);
    let instructions = tile.warp_m / MMA_ROWS * (tile.k * machine.element_bytes / MMA_DEPTH_BYTES);
    if is_serialised { instructions as f64 } else { 0.0 }
}

/// What comes from DRAM more than once. Each group of rows takes a pass over B, and each wave
/// within a group one over its rows of A. Each part of k does so on its own.
const fn reread_bytes(machine: &Machine, problem: &Problem, tile: &Tile, waves: &Waves) -> f64 {
    let [rows, columns, depth] = problem.shape;
    let splits = tile.splits as f64;
    let run_bytes = depth as f64 * machine.element_bytes as f64 / splits;
    let wave_tiles = machine.sms as f64 * waves.resident;
    let tiles_across = columns.div_ceil(tile.n) as f64;
    let tiles_down = rows.div_ceil(tile.m) as f64;
    // matmul.cu and its like take tiles in row order, so that a wave is their group.
    let grouped = if matches!(machine.math, Math::Simt) { 1.0 } else { GROUPED_TILE_ROWS };
    let group_rows = grouped.max(wave_tiles / tiles_across).min(tiles_down);
    let a_bytes = (group_rows * tile.m as f64).min(rows as f64) * run_bytes;
    let b_bytes = columns as f64 * run_bytes;
    let further_groups = tiles_down / group_rows - 1.0;
    let further_waves = (group_rows * tiles_across / wave_tiles - 1.0).max(0.0);
    let of_part = further_groups * b_bytes * machine.miss_share(b_bytes)
        + further_waves * rows as f64 * run_bytes * machine.miss_share(a_bytes);
    splits * of_part
}

/// By how many times the bytes of B in flight exceed those that saturate DRAM.
const fn excess_flight(machine: &Machine, problem: &Problem, tile: &Tile, blocks: u64) -> f64 {
    let sms = machine.sms as f64;
    let resident_blocks = (blocks as f64).min(sms * tile.blocks_per_sm as f64);
    // The blocks of a group's column share their part of B, so DRAM is asked for it once.
    let sharing_blocks = (problem.shape[0].div_ceil(tile.m) as f64).min(GROUPED_TILE_ROWS);
    let buffer_bytes = tile.n as f64 * tile.k as f64 * machine.element_bytes as f64;
    let flight_bytes = resident_blocks / sharing_blocks * tile.stages as f64 * buffer_bytes;
    (flight_bytes / (machine.saturating_bytes_per_sm * sms) - 1.0).max(0.0)
}

/// The cost of a block of one step that stores nothing, beside `blocks` - 1 others.
const fn step_cost(
    machine: &Machine,
    tile: &Tile,
    blocks: f64,
    latency: f64,
    transfer: f64,
) -> BlockCost {
    let (fitted, units) = (&machine.fitted, machine.units(tile.m, tile.warps));
    let stage_bytes = (tile.m + tile.n) as f64 * tile.k as f64 * machine.element_bytes as f64;
    let (issue, latency) = if machine.uses_tma {
        let boxes = (tile.k * machine.element_bytes).div_ceil(TMA_BOX_BYTES) as f64;
        (
            fitted.tma_step_cycles + fitted.tma_issue_cycles * boxes,
            latency + fitted.tma_latency_cycles,
        )
    } else {
        let copies = stage_bytes / (VECTOR_BYTES * tile.threads) as f64;
        (fitted.copy_issue_cycles * copies, latency + fitted.copy_latency_cycles)
    };
    // A buffer is filled, waited for and used in turn; the pipeline overlaps this many such turns.
    let (fragments, turns) = if units.reads_shared_memory() {
        (0.0, tile.stages as f64 - 1.0 - fitted.buffer_hold_steps)
    } else {
        (fitted.fragment_cycles * tile.k as f64 / FRAGMENT_DEPTH, tile.stages as f64)
    };
    let interference = match units {
        Units::Warps => fitted.warp_interference,
        Units::Plain => fitted.plain_interference,
        Units::WarpGroups | Units::TensorMemory => fitted.unit_interference,
    };
    let (arithmetic, read_bytes) = arithmetic_and_reads(machine, tile, stage_bytes, blocks);
    let shared = (read_bytes + stage_bytes) / machine.shared_bytes_per_cycle;
    let compute = overlap(arithmetic, shared, interference);
    let serial = fitted.serial_instruction_cycles * serialised_instructions(machine, tile, units);
    let alone = compute + fitted.barrier_cycles + issue + fragments + serial;
    let turn = (latency + transfer + alone) / turns.max(1.0);
    BlockCost {
        steps: 1.0,
        step_throughput_cycles: overlap(compute, transfer, interference),
        step_latency_cycles: overlap(alone, turn, interference),
        edge_throughput_cycles: 0.0,
        edge_latency_cycles: fitted.block_cycles,
        fill_cycles: latency
            + (tile.triton_stages - 1) as f64 * (issue + fitted.fill_share * transfer),
        interference,
    }
}

/// One step's cycles of arithmetic, and the bytes that it reads from shared memory.
const fn arithmetic_and_reads(
    machine: &Machine,
    tile: &Tile,
    stage_bytes: f64,
    blocks: f64,
) -> (f64, f64) {
    let fitted = &machine.fitted;
    let (m, n, k, warps) = (tile.m as f64, tile.n as f64, tile.k as f64, tile.warps as f64);
    let (warp_m, warp_n) = (tile.warp_m as f64, tile.warp_n as f64);
    let units = machine.units(tile.m, tile.warps);
    let (slowdown, elements_read) = match units {
        // Each instruction reads its rows of A and its columns of B once for four warps.
        Units::WarpGroups => (1.0, m * n / warp_n + n * m / machine.rows_per_read(tile)),
        // An instruction of half the lanes takes as long as a whole one.
        Units::TensorMemory => {
            let rows = machine.rows_per_read(tile);
            (TENSOR_MEMORY_LANES as f64 / rows, m + n * m / rows)
        }
        Units::Warps => {
            let rate = if machine.has_slow_warps { fitted.single_warp_rate } else { 1.0 };
            let widening = if machine.warps_widen { 2.0 } else { 1.0 };
            (widening / rate, warps * (warp_m + warp_n))
        }
        Units::Plain => {
            let (thread_m, thread_n) = (tile.thread_m as f64, tile.thread_n as f64);
            let loads = (thread_m + thread_n) * k / tile.vector_width as f64;
            let copies = stage_bytes / (VECTOR_BYTES * tile.threads) as f64;
            let other_slots =
                fitted.shared_load_slots * loads + fitted.copy_slots * copies + fitted.step_slots;
            let stalls = fitted.stalling_warps / (warps * blocks);
            let reads = tile.threads as f64 * (thread_m + thread_n) / fitted.threads_per_load;
            // With fewer lanes than issue slots, other instructions and stalls fall into the gaps.
            let busy_slots = (machine.fp32_per_cycle / ISSUED_THREADS_PER_CYCLE).min(1.0);
            (1.0 + busy_slots * (other_slots / (thread_m * thread_n * k) + stalls), reads)
        }
    };
    let widens = machine.widens_operands(units);
    let widening_cycles =
        if widens { elements_read * k / fitted.widened_elements_per_cycle } else { 0.0 };
    let arithmetic = slowdown * m * n * k / machine.multiply_adds_per_cycle + widening_cycles;
    (arithmetic, elements_read * k * machine.element_bytes as f64)
}

/// What requesting a row of `bytes` costs, in bytes of whole lines.
const fn row_cost(machine: &Machine, bytes: f64) -> f64 {
    bytes + machine.fitted.partial_line_cost * (machine.line_bytes as f64 - bytes).max(0.0)
}
