//! The nearest change to a kernel that makes room for one more block on an SM.

use super::kernels::Figures;
use super::residency::{
    Residency, blocks_by_barriers, blocks_by_tensor_memory, sm_barriers, sm_tensor_memory_columns,
};
use gpu_consts::{
    Field, Profile, max_registers_per_thread, max_threads_per_block, shared_budget_bytes,
};

/// The most of each resource that is in the way, such as `64 registers`. `None` if the SM has all
/// the threads or blocks that it can hold, or the launch itself is wrong.
pub fn next_block(figures: &Figures, now: &Residency, profile: &Profile) -> Option<String> {
    let blocks = now.blocks_per_sm + 1;
    let most_registers = max_registers_per_thread(profile, now.threads, blocks);
    let mut changes = Vec::new();
    if most_registers == 0 {
        // No count of registers helps, so only smaller blocks can.
        let sm_threads = profile.get(Field::MaxThreadsPerSm)? as usize;
        let most_threads = max_threads_per_block(profile, figures.registers, blocks);
        if most_threads == 0 || now.threads.saturating_mul(now.blocks_per_sm) >= sm_threads {
            return None;
        }
        changes.push(format!("{most_threads} threads"));
    } else if figures.registers > most_registers {
        changes.push(format!("{most_registers} registers"));
    }
    let budget_bytes = shared_budget_bytes(profile, now.shared, blocks);
    if figures.shared_bytes.saturating_add(now.dynamic_shared_bytes) > budget_bytes {
        changes.push(format!("{budget_bytes} B shared"));
    }
    if blocks_by_barriers(profile, figures.barriers.unwrap_or(0)) < blocks {
        changes.push(format!("{} barriers", sm_barriers(profile)? / blocks));
    }
    if blocks_by_tensor_memory(profile, figures) < blocks {
        // A cubin alone counts the same for any number of columns.
        figures.tensor_memory_columns?;
        // It is allocated in powers of two.
        let columns = 1 << (sm_tensor_memory_columns(profile)? / blocks).checked_ilog2()?;
        changes.push(format!("{columns} columns of tensor memory"));
    }
    (!changes.is_empty()).then(|| changes.join(", "))
}
