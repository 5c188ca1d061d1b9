//! What all planners share: holding a candidate's layout against the GPU's limits.

use super::gemm::can_split;
use super::gemm::split::{most_splits, next_splits};
use super::kernel::{Problem, planner};
use super::layout::Draft;
use super::machine::Machine;
use super::request::MAX_DIMENSION;
use super::{Candidate, Cause, Kernel, Request, Tile, TileError};
use crate::math::{how_many, min};
use crate::occupancy::{WARP_THREADS, blocks_by_registers};
use crate::text::message;
use crate::{Field, Launch, Math, Profile, fit, max_registers_per_thread, occupancy};

/// A candidate's sides, within which its arithmetic fits 32 bits.
const MAX_CANDIDATE_SIDE: usize = 1 << 16;
const MAX_CANDIDATE_AREA: u64 = 1 << 21;
const MAX_CANDIDATE_STAGES: usize = 32;
/// No block has more.
const MAX_WARPS: usize = 32;
/// A plain product keeps one register spare for this many accumulators. With 64 of them and up to
/// 5 spare, matmul.cu spills under CUDA 12.9 or 13.0 on some architecture.
const ACCUMULATORS_PER_SPARE_REGISTER: usize = 8;

/// A tile that launches, before its time is estimated.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub tile: Tile,
    /// Tiles that cover the problem.
    pub tiles: u64,
    /// Registers that a thread would take if it could.
    wanted_registers: usize,
    /// Further blocks can be resident, but wait for their tensor memory.
    most_working_blocks: usize,
    /// `None` if it cannot split k, or if its candidate has settled how.
    when_split: Option<SplitResources>,
}

/// What a tile takes if it splits k.
#[derive(Clone, Copy)]
struct SplitResources {
    registers: usize,
    blocks_per_sm: usize,
}

impl Placed {
    pub const fn cycles(&self, machine: &Machine, problem: &Problem) -> f64 {
        let blocks_per_sm = min(self.tile.blocks_per_sm, self.most_working_blocks);
        let working = Tile { blocks_per_sm, ..self.tile };
        let cycles = planner!(problem.kernel, cycles(machine, problem, &working, self.tiles));
        let needed = self.wanted_registers as f64 * (1.0 - machine.fitted.spare_register_share);
        let spilled = (needed - self.tile.registers as f64).max(0.0);
        cycles * (1.0 + machine.fitted.spill_cost_per_register * spilled)
    }

    /// The most parts of k that are worth trying.
    pub const fn most_splits(&self, machine: &Machine, problem: &Problem) -> usize {
        match self.when_split {
            Some(_) => most_splits(machine, problem, &self.tile, self.tiles),
            None => 1,
        }
    }

    /// This tile in `splits` parts, from 2 to [`Self::most_splits`].
    pub const fn split(&self, splits: usize) -> Self {
        let SplitResources { registers, blocks_per_sm } =
            self.when_split.expect("only a tile that can split is asked to");
        let grid_blocks = Some(self.tiles as usize * splits);
        let tile = Tile { splits, registers, blocks_per_sm, grid_blocks, ..self.tile };
        Self { tile, when_split: None, ..*self }
    }

    /// This tile with its fastest split, and its time. That is in whole cycles, and fewer parts win a tie.
    pub const fn fastest(&self, machine: &Machine, problem: &Problem) -> (Self, u64) {
        let (mut best, mut least_cycles) = (*self, self.cycles(machine, problem) as u64);
        let (mut splits, most_splits) = (2, self.most_splits(machine, problem));
        while splits <= most_splits {
            let split = self.split(splits);
            let cycles = split.cycles(machine, problem) as u64;
            if cycles < least_cycles {
                (best, least_cycles) = (split, cycles);
            }
            splits = next_splits(splits);
        }
        (best, least_cycles)
    }
}

/// One request on one GPU.
pub(super) struct Planner<'a> {
    profile: &'a Profile,
    request: &'a Request,
    pub problem: Problem,
    pub machine: Machine,
    /// What the budget leaves for a tile. Comparing with it is far cheaper than `occupancy`.
    room_bytes: usize,
    /// The most registers a thread, by the warps of a block. Working this out for each candidate
    /// would double the time of a macro, which runs unoptimised.
    register_limits: [Option<usize>; MAX_WARPS + 1],
    /// Of the drafts that did not fit, the one that came closest, to explain the failure.
    smallest_misfit: Option<Draft>,
}

impl<'a> Planner<'a> {
    pub const fn new(profile: &'a Profile, request: &'a Request) -> Result<Self, TileError> {
        let problem = match request.problem() {
            Ok(problem) => problem,
            Err(error) => return Err(error),
        };
        if let Err(error) = request.check_against(profile) {
            return Err(error);
        }
        let budget_bytes = request.shared_budget_bytes(profile);
        Ok(Self {
            profile,
            request,
            problem,
            machine: Machine::new(profile, request),
            room_bytes: budget_bytes.saturating_sub(request.extra_shared_bytes),
            register_limits: [None; MAX_WARPS + 1],
            smallest_misfit: None,
        })
    }

    /// `candidate` with its resources, if it launches as the request asks.
    pub const fn place(&mut self, candidate: &Candidate) -> Option<Placed> {
        let Some(mut draft) = self.lay_out(candidate) else { return None };
        if let Some(bytes) = candidate.own_shared_bytes {
            (draft.tile.shared_bytes, draft.stage_bytes) = (bytes, 0);
        }
        if let Some(registers) = candidate.own_registers {
            (draft.tile.registers, draft.essential_registers) = (registers, registers);
        }
        let Some(tile) = self.fitted(&draft) else {
            self.note_misfit(&draft);
            return None;
        };
        let placed = Placed {
            tile,
            tiles: draft.tiles,
            wanted_registers: draft.tile.registers,
            most_working_blocks: self.blocks_by_tensor_memory(&draft),
            when_split: self.split_resources(candidate, &tile),
        };
        match candidate.splits {
            None => Some(placed),
            Some(1) => Some(Placed { when_split: None, ..placed }),
            Some(splits) if placed.when_split.is_some() => Some(placed.split(splits)),
            Some(_) => None,
        }
    }

    const fn split_resources(
        &mut self,
        candidate: &Candidate,
        tile: &Tile,
    ) -> Option<SplitResources> {
        if self.machine.most_splits == 1 || !can_split(&self.machine, candidate, tile) {
            return None;
        }
        // While it adds the parts, a thread holds a second set of sums if it can.
        let second_sums = match candidate.own_registers {
            Some(_) => 0,
            None => tile.items_per_thread * self.machine.accumulator_registers,
        };
        let registers = min(tile.registers + second_sums, self.register_limit(tile.warps));
        let by_registers = blocks_by_registers(self.profile, tile.threads, registers);
        Some(SplitResources { registers, blocks_per_sm: min(tile.blocks_per_sm, by_registers) })
    }

    /// False for a plain product whose `__launch_bounds__` would leave the compiler no margin.
    pub const fn has_register_margin(&self, placed: &Placed) -> bool {
        if !matches!((self.problem.kernel, self.machine.math), (Kernel::Gemm, Math::Simt)) {
            return true;
        }
        let Tile { items_per_thread, threads, blocks_per_sm, .. } = placed.tile;
        let registers =
            placed.wanted_registers + items_per_thread / ACCUMULATORS_PER_SPARE_REGISTER;
        blocks_by_registers(self.profile, threads, registers) >= blocks_per_sm
    }

    const fn note_misfit(&mut self, draft: &Draft) {
        let Tile { shared_bytes, threads, .. } = draft.tile;
        let is_smallest = match &self.smallest_misfit {
            Some(held) if held.tile.shared_bytes == shared_bytes => threads < held.tile.threads,
            Some(held) => shared_bytes < held.tile.shared_bytes,
            None => true,
        };
        if is_smallest {
            self.smallest_misfit = Some(*draft);
        }
    }

    const fn lay_out(&self, candidate: &Candidate) -> Option<Draft> {
        let &Candidate { m, n, k, stages, threads, .. } = candidate;
        let is_sound = is_side(m)
            && is_side(n)
            && is_side(k)
            && is_side(threads)
            && threads % WARP_THREADS == 0
            && matches!(stages, 1..=MAX_CANDIDATE_STAGES)
            && m as u64 * n as u64 <= MAX_CANDIDATE_AREA;
        if !is_sound {
            return None;
        }
        planner!(self.problem.kernel, lay_out(&self.machine, &self.problem, candidate))
    }

    const fn fitted(&mut self, draft: &Draft) -> Option<Tile> {
        if draft.tile.shared_bytes > self.room_bytes {
            return None;
        }
        let (profile, request, mut tile) = (self.profile, self.request, draft.tile);
        let register_limit = self.register_limit(tile.warps);
        tile.registers = min(tile.registers, register_limit);
        let launch = self.launch(draft, tile.registers);
        tile.blocks_per_sm = occupancy(profile, &launch).blocks_per_sm;
        let working_blocks = min(tile.blocks_per_sm, self.blocks_by_tensor_memory(draft));
        if draft.essential_registers > register_limit || working_blocks < request.blocks_per_sm {
            return None;
        }
        tile.needs_opt_in = launch.total_shared_bytes() > profile.limit(Field::SharedStaticBytes);

        let resident = self.machine.sms * tile.blocks_per_sm as u64;
        tile.grid_blocks = if draft.is_grid_stride && !profile.is_device() {
            None
        } else if draft.is_grid_stride && resident < draft.tiles {
            Some(resident as usize)
        } else if draft.tiles <= MAX_DIMENSION as u64 {
            Some(draft.tiles as usize)
        } else {
            return None;
        };
        Some(tile)
    }

    const fn blocks_by_tensor_memory(&self, draft: &Draft) -> usize {
        how_many(self.machine.tensor_memory_columns, draft.tensor_memory_columns)
    }

    const fn register_limit(&mut self, warps: usize) -> usize {
        let is_kept = warps < self.register_limits.len();
        if is_kept && let Some(limit) = self.register_limits[warps] {
            return limit;
        }
        let limit = max_registers_per_thread(
            self.profile,
            warps * WARP_THREADS,
            self.request.blocks_per_sm,
        );
        if is_kept {
            self.register_limits[warps] = Some(limit);
        }
        limit
    }

    const fn launch(&self, draft: &Draft, registers: usize) -> Launch {
        let (tile, request) = (&draft.tile, self.request);
        let unstaged_bytes =
            tile.shared_bytes.saturating_sub(draft.stage_bytes.saturating_mul(tile.stages));
        Launch::new(tile.threads)
            .registers(registers)
            .buffers(tile.stages, draft.stage_bytes)
            .shared_bytes(unstaged_bytes.saturating_add(request.extra_shared_bytes))
            .shared(request.shared)
            .blocks_per_sm(request.blocks_per_sm)
    }

    pub const fn why_nothing_fits(&self) -> TileError {
        let kernel = self.problem.kernel.name();
        let Some(draft) = &self.smallest_misfit else {
            let rule = match self.machine.math {
                Math::Simt => "whole warps, and an equal share of m x n for each thread",
                Math::Tensor => {
                    "an equal share of whole instructions for each warp, which are 16 x 8 and 32 \
                     bytes deep; Triton also needs powers of two, and a depth of 16"
                }
            };
            let message = message!("that is no ", kernel, " tile: it needs ", rule);
            return TileError::new(Cause::Candidate, message);
        };
        let tile = &draft.tile;
        let mut message = message!("no ", kernel, " tile fits: for the smallest, ");
        message.push(message!([tile.m], "x", [tile.n], "x", [tile.k], ", ").as_str());
        if self.request.extra_shared_bytes > 0 {
            message.push(
                message!("with ", [self.request.extra_shared_bytes], " extra bytes ").as_str(),
            );
        }
        match fit(self.profile, &self.launch(draft, draft.essential_registers)) {
            Err(misfit) => message.push(misfit.message()),
            Ok(_) if self.blocks_by_tensor_memory(draft) < self.request.blocks_per_sm => {
                let needed = draft.tensor_memory_columns * self.request.blocks_per_sm;
                let limit = self.machine.tensor_memory_columns;
                let lack = message!([needed], " columns of tensor memory, and has ", [limit]);
                message.push(message!("an SM needs ", (lack.as_str())).as_str());
            }
            Ok(_) => message.push("the grid has over 2^31 blocks"),
        }
        TileError::new(Cause::NoFit, message)
    }
}

const fn is_side(size: usize) -> bool {
    matches!(size, 1..=MAX_CANDIDATE_SIDE)
}
