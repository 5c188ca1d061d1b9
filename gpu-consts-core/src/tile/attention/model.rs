//! The time of attention. docs/tiles.md gives it as equations.

use crate::math::max;
use crate::tile::Tile;
use crate::tile::kernel::Problem;
use crate::tile::layout::GROUP_WARPS;
use crate::tile::machine::{Machine, SM_PORT_BYTES_PER_CYCLE};
use crate::tile::waves::{BlockCost, Waves, overlap};

/// One tile serves with and without a mask, so it is planned for equal work of each kind. A causal
/// pass does half the work of a plain one.
pub(in crate::tile) const CAUSAL_SHARE_OF_PASSES: f64 = 2.0 / 3.0;

pub(in crate::tile) const fn cycles(
    machine: &Machine,
    problem: &Problem,
    tile: &Tile,
    tiles: u64,
) -> f64 {
    let seq = problem.shape[1];
    let block = block_over_all_keys(machine, seq, tile);
    let plain = block.cycles(&Waves::new(machine.sms, tiles, tile.blocks_per_sm));
    let causal = causal_cycles(machine, seq, tile, tiles, &block);
    plain + machine.causal_share * (causal - plain)
}

/// A causal block stops at the diagonal, so a head's blocks grow from one step to the `longest`.
/// The kernel's last block is such a one, and the kernel ends with it.
const fn causal_cycles(
    machine: &Machine,
    seq: usize,
    tile: &Tile,
    tiles: u64,
    longest: &BlockCost,
) -> f64 {
    let (blocks, resident) = (tiles as f64 / machine.sms as f64, tile.blocks_per_sm as f64);
    let mean_steps = (seq as f64 + max(tile.m, tile.n) as f64) / 2.0 / tile.n as f64;
    let mean_wave = BlockCost { steps: mean_steps, ..*longest }.wave_cycles(resident);
    // The last block starts when this many waves of others have ended. Lengths are spread evenly,
    // so at first a wave's worth ends in two mean lengths, and in the long run a third of one late
    // (the renewal function of a uniform distribution).
    let earlier_waves = (blocks / resident - 1.0).max(0.0);
    let start = (2.0 * earlier_waves).min(earlier_waves + 1.0 / 3.0) * mean_wave;
    let neighbours = (blocks.clamp(1.0, resident) - 1.0) * machine.fitted.neighbour_share;
    start + longest.wave_cycles(1.0 + neighbours)
}

const fn block_over_all_keys(machine: &Machine, seq: usize, tile: &Tile) -> BlockCost {
    let (m, n, k) = (tile.m as f64, tile.n as f64, tile.k as f64);
    let (fitted, bytes) = (&machine.fitted, machine.element_bytes as f64);
    let score_rows = (tile.warp_m * tile.warps) as f64;

    let products = (score_rows + m) * n * k / machine.multiply_adds_per_cycle;
    let rows_per_read = machine.rows_per_read(tile);
    let shared_elements = score_rows * k + n * k * (score_rows + m) / rows_per_read + 2.0 * n * k;
    let shared = shared_elements * bytes / machine.shared_bytes_per_cycle;
    let compute = overlap(products, shared, fitted.attention_interference);
    let row_operations = n * fitted.score_operations
        + tile.warp_n as f64 * fitted.rescale_operations
        + fitted.row_operations;
    let softmax = score_rows * row_operations / machine.fp32_per_cycle;
    let l2_share = machine.delivered_l2_bytes_per_cycle() / machine.sms as f64;
    let transfer = 2.0 * n * k * bytes / l2_share.min(SM_PORT_BYTES_PER_CYCLE);

    let serial_share = if tile.warps > GROUP_WARPS && tile.warp_m * tile.warps == tile.m {
        fitted.two_group_share
    } else {
        1.0
    };
    let exposed_loads = match tile.triton_stages {
        1 => fitted.one_stage_exposure,
        2 => fitted.two_stage_exposure,
        _ => 0.0,
    };
    let latency = machine.latency_cycles(if machine.is_cold { 1.0 } else { 0.0 });
    BlockCost {
        steps: seq.div_ceil(tile.n) as f64,
        step_throughput_cycles: overlap(
            overlap(compute, softmax, fitted.attention_interference),
            transfer,
            fitted.attention_interference,
        ),
        step_latency_cycles: serial_share * (compute + softmax)
            + fitted.attention_step_cycles
            + exposed_loads * (latency + transfer),
        edge_throughput_cycles: 2.0 * m * k * bytes / SM_PORT_BYTES_PER_CYCLE,
        edge_latency_cycles: fitted.attention_block_cycles,
        fill_cycles: (tile.stages - 1) as f64 * fitted.attention_fill_cycles,
        interference: fitted.block_interference,
    }
}
