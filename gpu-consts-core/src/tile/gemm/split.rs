//! A split of k: each part gets a block of its own, which stores its sums in a workspace. The last
//! block of a tile to arrive adds the parts in their order.
//!
//! With s parts, the product's model has s times the blocks, each with one s-th of the steps, and:
//!
//! ```text
//! SM   += the busiest SM's blocks · arrival
//! DRAM += the workspace · its cost / DRAM's bandwidth
//! time += last arrival + s · (a part's wait + m · n · a sum's bytes / the rate of adding)
//! ```
//!
//! Each wait is a multiple of L2's latency.

use crate::math::{max, min};
use crate::tile::Tile;
use crate::tile::kernel::Problem;
use crate::tile::machine::Machine;

/// No split makes more blocks than this for each SM. The last wave then wastes too little to pay for
/// one, and the workspace stays small.
const MOST_BLOCKS_PER_SM: u64 = 4;

/// The numbers of parts that are tried are 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on.
pub const fn next_splits(splits: usize) -> usize {
    splits + max((1 << splits.ilog2()) / 2, 1)
}

/// The most parts that are worth trying for `tile`, of which `tiles` cover the problem.
pub(in crate::tile) const fn most_splits(
    machine: &Machine,
    problem: &Problem,
    tile: &Tile,
    tiles: u64,
) -> usize {
    let steps = problem.shape[2].div_ceil(tile.k);
    let by_blocks = MOST_BLOCKS_PER_SM * machine.sms / tiles;
    min(min(machine.most_splits, steps), by_blocks as usize)
}

/// The sums of all `splits` parts of a product of this shape, each of `sum_bytes`.
pub(in crate::tile) const fn workspace_bytes(
    [rows, columns, _]: [usize; 3],
    splits: usize,
    sum_bytes: usize,
) -> u64 {
    if splits == 1 { 0 } else { rows as u64 * columns as u64 * splits as u64 * sum_bytes as u64 }
}

/// What a split adds to the times of the product's model, in cycles.
pub(super) struct SplitCost {
    pub sm_cycles: f64,
    pub dram_cycles: f64,
    /// After all else.
    pub adding_cycles: f64,
}

impl SplitCost {
    pub const fn new(machine: &Machine, problem: &Problem, tile: &Tile, blocks: u64) -> Self {
        if tile.splits == 1 {
            return Self { sm_cycles: 0.0, dram_cycles: 0.0, adding_cycles: 0.0 };
        }
        let (fitted, latency) = (&machine.fitted, machine.l2_latency_cycles);
        let workspace = workspace_bytes(problem.shape, tile.splits, machine.sum_bytes) as f64;
        let part_bytes = (tile.m * tile.n * machine.sum_bytes) as f64;
        let part_cycles =
            fitted.part_latencies * latency + part_bytes / fitted.added_bytes_per_cycle;
        Self {
            sm_cycles: blocks.div_ceil(machine.sms) as f64 * fitted.arrival_latencies * latency,
            dram_cycles: fitted.workspace_cost * workspace / machine.dram_bytes_per_cycle,
            adding_cycles: fitted.last_arrival_latencies * latency
                + tile.splits as f64 * part_cycles,
        }
    }
}
