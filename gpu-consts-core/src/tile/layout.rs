//! A tile before and after a planner has laid it out.

use super::machine::Units;
use crate::Math;
use crate::occupancy::WARP_THREADS;

/// The widest load of one thread.
pub(super) const VECTOR_BYTES: usize = 16;
pub(super) const REGISTER_BYTES: usize = 4;
/// Warps that issue one warp-group instruction together.
pub(super) const GROUP_WARPS: usize = 4;
// One warp's tensor instruction (`mma`), which is 16 x 8 x 16 on 16-bit data.
pub(super) const MMA_ROWS: usize = 16;
pub(super) const MMA_COLUMNS: usize = 8;
pub(super) const MMA_DEPTH_BYTES: usize = 32;
/// The lanes of a warp that share one row of that instruction's result.
const MMA_LANES_PER_ROW: usize = 4;

/// The whole layout of a tile that launches. docs/tiles.md gives each kernel's reading of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tile {
    /// Rows that a block produces.
    pub m: usize,
    /// Columns that a block produces; for attention, keys in one step.
    pub n: usize,
    /// Depth of one step; for attention, the head size rounded up to a power of two.
    pub k: usize,
    /// Buffers in shared memory.
    pub stages: usize,
    /// Triton's `num_stages` for that many buffers.
    pub triton_stages: usize,
    /// Threads of a block.
    pub threads: usize,
    /// Warps of a block, Triton's `num_warps`.
    pub warps: usize,
    /// Shared memory of the tile, with padding and without the kernel's extra bytes.
    pub shared_bytes: usize,
    /// Whether tile and extra bytes together exceed the static limit.
    pub needs_opt_in: bool,
    /// Elements added to each row in shared memory against bank conflicts.
    pub padding: usize,
    /// Elements around the tile on each side.
    pub halo: usize,
    /// Rows of a warp's share.
    pub warp_m: usize,
    /// Columns of a warp's share.
    pub warp_n: usize,
    /// Rows of a thread's share.
    pub thread_m: usize,
    /// Columns of a thread's share.
    pub thread_n: usize,
    /// Elements in a thread's share.
    pub items_per_thread: usize,
    /// Elements in one load from global memory.
    pub vector_width: usize,
    /// Registers that a thread is expected to use. `blocks_per_sm` holds up to this many.
    pub registers: usize,
    /// Blocks resident on an SM; the second argument of `__launch_bounds__`.
    pub blocks_per_sm: usize,
    /// Parts of k, each with a block of its own. It is 1 unless [`Request::splits`](super::Request::splits)
    /// allows more.
    pub splits: usize,
    /// Blocks to launch for the shape, in all parts. `None` for a stream on an unknown number of SMs.
    pub grid_blocks: Option<usize>,
    /// The units that it was planned for.
    pub math: Math,
    /// The model's time for the whole shape. It ranks tiles and is no prediction.
    pub estimated_cycles: u64,
}

impl Tile {
    /// For the macro, which assigns the fields as it cannot write this struct's literal.
    #[doc(hidden)]
    pub const BLANK: Self = Candidate::new(0, 0, 0, 0, WARP_THREADS).tile(Math::Simt);

    /// Sets a warp's share, and a thread's as the units lay it out. False if it has no such share.
    pub(super) const fn set_shares(&mut self, warp_m: usize, warp_n: usize) -> bool {
        let share = match self.math {
            Math::Simt => split([warp_m, warp_n], [1, 1], WARP_THREADS),
            Math::Tensor => {
                let is_whole =
                    warp_m.is_multiple_of(MMA_ROWS) && warp_n.is_multiple_of(MMA_COLUMNS);
                let lanes_down = WARP_THREADS / MMA_LANES_PER_ROW;
                if is_whole {
                    Some([warp_m / lanes_down, warp_n / MMA_LANES_PER_ROW])
                } else {
                    None
                }
            }
        };
        let Some([thread_m, thread_n]) = share else { return false };
        (self.warp_m, self.warp_n, self.thread_m, self.thread_n) =
            (warp_m, warp_n, thread_m, thread_n);
        self.items_per_thread = thread_m * thread_n;
        true
    }
}

/// A tile that a kernel supports, for [`rank`](super::rank) and [`evaluate`](super::evaluate).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub(super) m: usize,
    pub(super) n: usize,
    pub(super) k: usize,
    pub(super) stages: usize,
    /// Whether Triton compiles it, which decides what `stages` counts and what lies beside them.
    pub(super) is_tritons: bool,
    pub(super) threads: usize,
    pub(super) own_shared_bytes: Option<usize>,
    pub(super) own_registers: Option<usize>,
    /// `None` leaves the choice to the planner.
    pub(super) splits: Option<usize>,
}

impl Candidate {
    /// The numbers mean what they do in [`Tile`]. `k` counts for a matrix product alone, and
    /// `stages` for that and attention.
    pub const fn new(m: usize, n: usize, k: usize, stages: usize, threads: usize) -> Self {
        let (own_shared_bytes, own_registers, splits) = (None, None, None);
        Self {
            m,
            n,
            k,
            stages,
            is_tritons: false,
            threads,
            own_shared_bytes,
            own_registers,
            splits,
        }
    }

    /// The same in the terms of a `triton.Config`. On tensor cores it gets the shared memory that
    /// Triton's compiler takes, as the planner's own tiles do.
    pub const fn triton(m: usize, n: usize, k: usize, num_stages: usize, num_warps: usize) -> Self {
        let threads = num_warps.saturating_mul(WARP_THREADS);
        Self { is_tritons: true, ..Self::new(m, n, k, num_stages, threads) }
    }

    /// The shared memory that your kernel takes with this tile, in place of the planner's layout.
    /// The request's extra bytes still come on top.
    #[must_use]
    pub const fn shared_bytes(self, bytes: usize) -> Self {
        Self { own_shared_bytes: Some(bytes), ..self }
    }

    /// The registers that a thread of your kernel takes with this tile, as `ptxas -v` prints them.
    #[must_use]
    pub const fn registers(self, registers: usize) -> Self {
        Self { own_registers: Some(registers), ..self }
    }

    /// For the other crates of gpu-consts: exactly this many parts of k, from 1 up.
    #[doc(hidden)]
    #[must_use]
    pub const fn with_splits(self, splits: usize) -> Self {
        Self { splits: Some(splits), ..self }
    }

    /// Buffers, then Triton's `num_stages`. They are equal where the tensor cores read a buffer
    /// directly; otherwise Triton holds one stage in registers.
    pub(super) const fn stage_counts(&self, units: Units) -> (usize, usize) {
        match (units.reads_shared_memory(), self.is_tritons) {
            (true, _) => (self.stages, self.stages),
            (false, true) => (crate::math::max(self.stages - 1, 1), self.stages),
            (false, false) => (self.stages, self.stages + 1),
        }
    }

    /// The start of its layout: one buffer, and nothing yet of shares or resources.
    pub(super) const fn tile(&self, math: Math) -> Tile {
        Tile {
            m: self.m,
            n: self.n,
            k: 1,
            stages: 1,
            triton_stages: 1,
            threads: self.threads,
            warps: self.threads / WARP_THREADS,
            shared_bytes: 0,
            needs_opt_in: false,
            padding: 0,
            halo: 0,
            warp_m: 0,
            warp_n: 0,
            thread_m: 0,
            thread_n: 0,
            items_per_thread: self.m * self.n / self.threads,
            vector_width: 1,
            registers: 0,
            blocks_per_sm: 0,
            splits: 1,
            grid_blocks: None,
            math,
            estimated_cycles: 0,
        }
    }
}

/// A planner's layout, before it is held against the GPU's limits.
#[derive(Clone, Copy)]
pub(super) struct Draft {
    /// `registers` is what the kernel would take if it could.
    pub tile: Tile,
    /// Registers without which a thread cannot hold its share.
    pub essential_registers: usize,
    /// Shared memory of one stage.
    pub stage_bytes: usize,
    /// Columns of tensor memory that a block allocates.
    pub tensor_memory_columns: usize,
    /// Tiles that cover the problem.
    pub tiles: u64,
    /// Whether one wave of blocks loops over all tiles, in place of a block for each.
    pub is_grid_stride: bool,
}

/// Every combination of these values.
#[derive(Clone, Copy)]
pub(super) struct Space {
    pub m: &'static [usize],
    pub n: &'static [usize],
    /// In bytes, so that one list serves every element.
    pub k_bytes: &'static [usize],
    pub triton_stages: &'static [usize],
    pub warps: &'static [usize],
}

impl Space {
    pub(super) const fn candidate(&self, index: usize, element_bytes: usize) -> Option<Candidate> {
        let (warps, rest) = (self.warps[index % self.warps.len()], index / self.warps.len());
        let stages = self.triton_stages[rest % self.triton_stages.len()];
        let rest = rest / self.triton_stages.len();
        let (k_bytes, rest) = (self.k_bytes[rest % self.k_bytes.len()], rest / self.k_bytes.len());
        let (n, rest) = (self.n[rest % self.n.len()], rest / self.n.len());
        if rest >= self.m.len() {
            return None;
        }
        Some(Candidate::triton(self.m[rest], n, k_bytes.div_ceil(element_bytes), stages, warps))
    }
}

/// Cuts rows and columns into `parts` equal shares of whole `units`, as square as halving makes them.
pub(super) const fn split(size: [usize; 2], units: [usize; 2], parts: usize) -> Option<[usize; 2]> {
    let [rows, columns] = size;
    let ways = if parts % 2 == 1 { parts } else { 2 };
    let (cuts_rows, cuts_columns) =
        (rows % (ways * units[0]) == 0, columns % (ways * units[1]) == 0);
    if parts == 1 {
        Some(size)
    } else if cuts_rows && (rows >= columns || !cuts_columns || ways > 2) {
        split([rows / ways, columns], units, parts / ways)
    } else if cuts_columns {
        split([rows, columns / ways], units, parts / ways)
    } else {
        None
    }
}
