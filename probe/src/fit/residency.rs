//! How a kernel is launched, and how many of its blocks an SM then holds.

use super::demands::Demands;
use super::kernels::{Bound, Figures};
use gpu_consts::{
    Architecture, Field, Launch, Profile, Resource, Shared, max_threads_per_block, occupancy,
};
use gpu_consts_core::internal::features;

/// What can keep a block out, beside a `Resource`.
const BARRIERS: &str = "barriers";
pub const TENSOR_MEMORY: &str = "tensor_memory";

/// PTX numbers a block's barriers from 0 to 15.
const MOST_BARRIERS: usize = 16;
/// `cudaOccMaxVirtualResourceCountPerSM` of `cuda_occupancy.h`, from 10.0 on.
const SM_VIRTUAL_RESOURCES: usize = 128;

/// A launch of a kernel, and what it reaches.
pub struct Residency {
    pub threads: usize,
    pub dynamic_shared_bytes: usize,
    pub shared: Shared,
    pub max_threads: usize,
    pub blocks_per_sm: usize,
    pub limited_by: &'static str,
}

pub fn residency(figures: &Figures, profile: &Profile, demands: &Demands) -> Residency {
    let by_registers = max_threads_per_block(profile, figures.registers, 1);
    let (max_threads, own_threads) = match figures.bound {
        Some(Bound::Exactly(threads)) => (by_registers.min(threads), threads),
        Some(Bound::AtMost(threads)) => (by_registers.min(threads), by_registers.min(threads)),
        None => (by_registers, by_registers),
    };
    let (threads, dynamic_shared_bytes, shared) = match figures.triton_shared_bytes {
        // Triton launches its kernels itself, and opts in when it must.
        Some(bytes) => (own_threads, bytes, Shared::OptIn),
        None => (
            demands.threads.unwrap_or(own_threads.max(1)),
            demands.dynamic_shared_bytes.unwrap_or(0),
            demands.shared,
        ),
    };
    let resident = occupancy(profile, &launch(figures, threads, dynamic_shared_bytes, shared));
    let limits = [
        (resident.blocks_per_sm, resident.limited_by.name()),
        (blocks_by_barriers(profile, figures.barriers.unwrap_or(0)), BARRIERS),
        (blocks_by_tensor_memory(profile, figures), TENSOR_MEMORY),
    ];
    let (blocks_per_sm, limited_by) = match limits.into_iter().min_by_key(|&(blocks, _)| blocks) {
        Some(tightest) if broken_bound(figures, threads).is_none() => tightest,
        _ => (0, Resource::Threads.name()),
    };
    Residency { threads, dynamic_shared_bytes, shared, max_threads, blocks_per_sm, limited_by }
}

pub fn launch(
    figures: &Figures,
    threads: usize,
    dynamic_shared_bytes: usize,
    shared: Shared,
) -> Launch {
    let shared_bytes = figures.shared_bytes.saturating_add(dynamic_shared_bytes);
    Launch::new(threads).registers(figures.registers).shared_bytes(shared_bytes).shared(shared)
}

pub fn broken_bound(figures: &Figures, threads: usize) -> Option<String> {
    match figures.bound? {
        Bound::AtMost(most) if threads > most => {
            Some(format!("its launch bounds allow {most} threads a block, not {threads}"))
        }
        Bound::Exactly(required) if threads != required => {
            Some(format!("it requires exactly {required} threads a block, not {threads}"))
        }
        _ => None,
    }
}

/// The blocks that an SM has barriers for.
pub fn blocks_by_barriers(profile: &Profile, barriers: usize) -> usize {
    sm_barriers(profile).and_then(|total| total.checked_div(barriers)).unwrap_or(usize::MAX)
}

/// `None` before Hopper, where barriers do not count.
pub fn sm_barriers(profile: &Profile) -> Option<usize> {
    let for_each_block =
        Architecture::at_or_before(profile.compute_capability()).barriers_per_block()?;
    Some(profile.get(Field::MaxBlocksPerSm)? as usize * for_each_block)
}
/// Whether the input lacks the barriers, and enough of them would keep blocks out.
pub fn may_lack_barriers(figures: &Figures, residency: &Residency, profile: &Profile) -> bool {
    figures.barriers.is_none()
        && blocks_by_barriers(profile, MOST_BARRIERS) < residency.blocks_per_sm
}

/// The blocks that can hold their tensor memory at once. Further ones would only wait for it.
pub fn blocks_by_tensor_memory(profile: &Profile, figures: &Figures) -> usize {
    let blocks = match figures.tensor_memory_columns {
        // Triton tells them, and gives its virtual resources back once it has allocated.
        Some(needed) => sm_tensor_memory_columns(profile).and_then(|all| all.checked_div(needed)),
        None => {
            figures.virtual_resources.and_then(|needed| SM_VIRTUAL_RESOURCES.checked_div(needed))
        }
    };
    blocks.unwrap_or(usize::MAX)
}

/// `None` for an architecture that is newer than the table.
pub fn sm_tensor_memory_columns(profile: &Profile) -> Option<usize> {
    features(profile).map(|features| features.tensor_memory_columns)
}
