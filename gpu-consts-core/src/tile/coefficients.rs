//! The numbers of the models that come from timings. `benchmarks/fit.py` sets the first value of
//! each line, and its search starts from the second. None depends on a shape or a device's name.

macro_rules! coefficients {
    ($($(#[$doc:meta])+ $name:ident: $fitted:literal from $start:literal,)+) => {
        #[derive(Clone, Copy)]
        pub(super) struct Coefficients {
            $($(#[$doc])+ pub $name: f64,)+
        }

        pub(super) const FITTED: Coefficients = Coefficients { $($name: $fitted,)+ };

        impl Coefficients {
            /// From one value for each, in the order of this file.
            pub(super) const fn from_values(values: &[f64]) -> Option<Self> {
                match *values {
                    [$($name),+] => Some(Self { $($name),+ }),
                    _ => None,
                }
            }
        }
    };
}

coefficients! {
    // The matrix product.
    /// How much two units of an SM that are equally busy slow each other.
    unit_interference: 0.0819 from 0.1,
    /// The same where warps both fetch their operands and multiply them.
    warp_interference: 0.192 from 0.2,
    /// The same with plain arithmetic.
    plain_interference: 0.137 from 0.1,
    /// The same for the SMs and L2.
    l2_interference: 0.136 from 0.1,
    /// The same for the SMs and DRAM.
    dram_interference: 0.32 from 0.3,
    /// A step's barrier.
    barrier_cycles: 40.9 from 30.0,
    /// Issuing one of a thread's 16-byte copies.
    copy_issue_cycles: 2.11 from 3.0,
    /// Waiting at a step's barrier for TMA.
    tma_step_cycles: 37.2 from 100.0,
    /// Issuing one box of each operand to TMA.
    tma_issue_cycles: 33.4 from 100.0,
    /// What a step's copies take beyond one load's latency.
    copy_latency_cycles: 325.0 from 200.0,
    /// The same through TMA.
    tma_latency_cycles: 658.0 from 300.0,
    /// Waiting for fragments from shared memory, for each 16 of k, without warp-group instructions.
    fragment_cycles: 9.56 from 20.0,
    /// The share of a warp-group GPU's tensor rate that single warps reach.
    single_warp_rate: 0.53 from 0.5,
    /// The share of a step for which warp-group instructions keep the previous buffer busy.
    buffer_hold_steps: 0.107 from 0.2,
    /// What the unused part of a cache line costs a request, as a share of a used part.
    partial_line_cost: 0.558 from 0.5,
    /// With one buffer, the share of the wait for L2 that other blocks do not hide.
    single_buffer_exposure: 0.305 from 0.2,
    /// What a warp-group instruction loses if ptxas does not let it overlap the one before.
    serial_instruction_cycles: 98.4 from 50.0,
    /// How fast an SM widens 8-bit operands, where its single warps multiply only wider ones.
    widened_elements_per_cycle: 116.0 from 128.0,
    /// What a row beyond the matrix costs an SM's port, as a share of a real one.
    spare_row_cost: 0.378 from 0.3,
    /// TMA fills such rows with zeros. Each line of them takes this much of L2's time.
    tma_spare_line_cycles: 0.116 from 0.1,
    /// Kernels often wrap spare rows around to real ones, so that all SMs queue for a few lines of
    /// L2. This is what such a request takes of the whole GPU's time, if there is one real row.
    crowded_request_cycles: 0.113 from 0.1,
    /// Neighbouring SMs ask for the same lines together, and L2 serves them once.
    l2_sharing: 1.35 from 1.5,
    /// Time that DRAM loses when each run of addresses is one line, as a share.
    short_run_cost: 0.205 from 0.1,
    /// Time that DRAM loses, as a share, for each further time that the bytes in flight exceed
    /// those that saturate it.
    excess_flight_cost: 0.0277 from 0.02,
    /// The share of each further buffer's transfer that delays a block's first step.
    fill_share: 0.173 from 0.2,
    /// The share of idle SMs' time that comes back to the busy ones as power and bandwidth.
    idle_relief: 0.115 from 0.2,
    /// Starting a block and draining its accumulators.
    block_cycles: 887.0 from 1500.0,
    /// How fast an SM stores results.
    store_bytes_per_cycle: 26.0 from 30.0,
    /// Starting and ending a kernel. Attention takes it too.
    launch_cycles: 1460.0 from 2000.0,
    /// Issue slots that one 16-byte load from shared memory takes from plain multiply-adds.
    shared_load_slots: 0.427 from 0.5,
    /// Issue slots that a plain kernel spends on one 16-byte copy, with its address and bounds.
    copy_slots: 2.76 from 3.0,
    /// Issue slots of its loop and barrier in each step.
    step_slots: 101.0 from 100.0,
    /// Threads of a warp that one 16-byte load from shared memory serves.
    threads_per_load: 1.32 from 1.5,
    /// Resident warps at which a plain kernel's stalls cost as much as its arithmetic.
    stalling_warps: 2.67 from 2.0,

    // Every kernel.
    /// The share of a kernel's registers that the compiler can save, if it must, without spilling.
    spare_register_share: 0.0429 from 0.05,
    /// Time that each register beyond that adds, by spilling.
    spill_cost_per_register: 0.00858 from 0.01,

    // Attention.
    /// How much two units of an SM that are equally busy slow each other.
    attention_interference: 0.0872 from 0.5,
    /// The same for the products and the softmax, which share the warps' issue slots.
    softmax_interference: 0.558 from 0.5,
    /// How much of a block's waiting the other blocks fail to hide, if they are equally long.
    block_interference: 0.594 from 0.5,
    /// The share of the last causal block's time for which each other resident block stays.
    neighbour_share: 0.593 from 0.5,
    /// FP32 operations for each score: scale, maximum, exponential, sum and conversion.
    score_operations: 8.87 from 10.0,
    /// FP32 operations for each score on the diagonal, to mask it.
    mask_operations: 2.65 from 3.0,
    /// FP32 operations for each accumulator in a step, to rescale it.
    rescale_operations: 1.76 from 1.5,
    /// FP32 operations for each query in a step, to reduce across lanes.
    row_operations: 132.0 from 200.0,
    /// A step's barriers and waits for the tensor cores.
    attention_step_cycles: 404.0 from 500.0,
    /// Of two warp groups with queries of their own, one's softmax hides part of the other's
    /// products. This share of their time remains.
    two_group_share: 0.827 from 0.8,
    /// The share of a load's time that two stages leave exposed.
    two_stage_exposure: 0.59 from 0.8,
    /// Waiting for a step's keys or values with a single stage, in times of one load.
    one_stage_exposure: 1.81 from 2.0,
    /// The share of each further buffer's transfer that delays a loop's first step.
    attention_fill_share: 0.844 from 0.5,
    /// Starting a block and writing its result.
    attention_block_cycles: 1700.0 from 5000.0,

    // A split of k.
    /// A block's wait for its sums to reach L2 and for its place in the count, in latencies of L2.
    arrival_latencies: 4.48 from 3.0,
    /// What the last block to arrive loses before it adds, in latencies of L2.
    last_arrival_latencies: 1.31 from 2.0,
    /// Its wait for each part, in latencies of L2. Loads of small parts overlap.
    part_latencies: 0.71 from 0.5,
    /// How fast that block reads and adds the parts.
    added_bytes_per_cycle: 22.7 from 30.0,
    /// What a byte of the workspace costs DRAM, as a multiple of a byte of the operands.
    workspace_cost: 3.78 from 2.0,
}
