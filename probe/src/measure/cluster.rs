//! The latency of a load from the shared memory of another block of the cluster.

use super::kernels::ChaseNeighbour;
use super::rig::Rig;
use super::timing::note;
use crate::curves::Pass;
use crate::statistics::mean;
use anyhow::Result;
use gpu_consts::Field;

/// As in kernels/sm_90/cluster.ptx.
const CLUSTER_BLOCKS: u32 = 2;
/// Enough that the first, which waits for its instructions, hardly counts.
const TIMED_LOADS: u32 = 2048;

/// The mean over a block on each SM. A GPU without clusters notes nothing.
pub fn latency(rig: &Rig, pass: &mut Pass) -> Result<()> {
    let Some(module) = &rig.cluster_module else { return Ok(()) };
    let blocks = rig.sms().next_multiple_of(CLUSTER_BLOCKS);
    let kernel = ChaseNeighbour { loads: TIMED_LOADS, cycles: rig.results_start() };
    rig.launch_from(module, blocks, 1, &kernel)?;
    let cycles = mean(rig.results(blocks)?) / f64::from(TIMED_LOADS);
    note(pass, Field::ClusterSharedLatencyCycles, cycles);
    Ok(())
}
