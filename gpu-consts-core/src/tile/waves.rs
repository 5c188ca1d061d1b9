//! How blocks share an SM, and how their times add up.

/// `full` waves of `resident` blocks, then one of `last`.
pub(super) struct Waves {
    full: f64,
    pub resident: f64,
    last: f64,
    /// Of all SMs' block slots, those left empty.
    pub idle_share: f64,
}

impl Waves {
    /// How the busiest of `sms` works through its share of `tiles`.
    pub const fn new(sms: u64, tiles: u64, blocks_per_sm: usize) -> Self {
        let blocks = tiles.div_ceil(sms);
        let resident = if blocks < blocks_per_sm as u64 { blocks } else { blocks_per_sm as u64 };
        Self {
            full: (blocks / resident) as f64,
            resident: resident as f64,
            last: (blocks % resident) as f64,
            idle_share: 1.0 - tiles as f64 / (blocks * sms) as f64,
        }
    }
}

/// One block's cost. Resident blocks add up their throughput terms and hide each other's latency.
pub(super) struct BlockCost {
    pub steps: f64,
    /// Cycles for which one step occupies the SM's busiest unit.
    pub step_throughput_cycles: f64,
    /// Cycles of one step when the block runs alone.
    pub step_latency_cycles: f64,
    /// Cycles of moving what a block reads or writes once.
    pub edge_throughput_cycles: f64,
    /// Cycles of starting and ending a block that other blocks can hide.
    pub edge_latency_cycles: f64,
    /// Cycles of filling the pipeline, which all blocks of a wave spend together.
    pub fill_cycles: f64,
    /// See [`overlap`].
    pub interference: f64,
}

impl BlockCost {
    pub const fn cycles(&self, waves: &Waves) -> f64 {
        let last = if waves.last > 0.0 { self.wave_cycles(waves.last) } else { 0.0 };
        waves.full * self.wave_cycles(waves.resident) + last
    }

    /// Of `blocks` that are resident together.
    pub const fn wave_cycles(&self, blocks: f64) -> f64 {
        let edge = self.edge_throughput_cycles;
        let step = overlap(
            blocks * self.step_throughput_cycles,
            self.step_latency_cycles,
            self.interference,
        );
        let edges = overlap(blocks * edge, self.edge_latency_cycles + edge, self.interference);
        self.steps * step + edges + self.fill_cycles
    }
}

/// The time of two activities that run together: the longer, plus `interference` of it when they
/// are equal, and less the more they differ.
pub(super) const fn overlap(a: f64, b: f64, interference: f64) -> f64 {
    let (longer, shorter) = if a > b { (a, b) } else { (b, a) };
    if shorter > 0.0 { longer + interference * shorter * shorter / longer } else { longer }
}
