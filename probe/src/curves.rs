//! What the kernels saw, before any interpretation. `probe record` saves it beside the profile.

use anyhow::{Context, Result, ensure};
use gpu_consts::Field;
use gpu_consts_data::{ProfileFile, read_limited};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

/// Format 1 has `slices` in place of `slice_timings`.
pub const CURVES_FORMAT: u64 = 2;
const MAX_CURVES_BYTES: u64 = 16 << 20;

/// Points in rising order of x. An experiment that could not run leaves it empty.
pub type Curve = Vec<(u64, f64)>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Curves {
    pub format: u64,
    pub device_name: String,
    pub date: String,
    pub driver: String,
    /// As the driver reports it.
    pub l2_cache_bytes: u64,
    /// The memory that the experiments had.
    pub arena_bytes: u64,
    pub passes: Vec<Pass>,
    /// Taken once, as it is slow.
    #[serde(default)]
    pub slice_timings: Vec<SliceTimings>,
    /// Only format 1 fills this. It is still written, so that release 1 reads far enough to ask for
    /// an upgrade.
    pub slices: Slices,
    /// Wall time of each stage, over all passes.
    pub stage_seconds: BTreeMap<String, f64>,
    /// The longest wait for the GPU, which bounds the longest kernel.
    pub longest_wait_seconds: f64,
}

/// Every experiment, run once. Latencies are in cycles, and rates in 10^6 bytes a second.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pass {
    pub l1: Cache,
    pub l2: Cache,
    pub texture: Cache,
    pub read_only: Cache,
    pub constant: Cache,
    /// By carve-out in KiB, as [`Cache::by_footprint`].
    pub l1_at_carveout: BTreeMap<usize, Curve>,
    pub intrusion: Option<Intrusion>,
    /// By byte offset, the first loads of data that is in L2 but not in L1.
    pub cold_l1_steps: Curve,
    /// By byte offset, the first loads of data that is in no cache.
    pub cold_l2_steps: Curve,
    /// By the bytes of an uncached line that were written first.
    pub l2_after_write: Curve,
    pub l2_by_sm: Curve,
    pub l2_by_address: Curve,
    pub dram_by_sm: Curve,
    /// By the bytes over which a ring that fits L2 is spread.
    pub tlb_by_span: Curve,
    /// The widest span in which that ring is sure to touch every page. Format 1 lacks it.
    pub tlb_dense_bytes: Option<u64>,
    /// By the bytes from each lane's word to the next, for a whole warp.
    pub shared_by_stride: Curve,
    /// By the bytes between the words of two lanes.
    pub shared_by_distance: Curve,
    /// Rate of reads that bypass L1, by footprint. The last pass has it.
    pub read_by_footprint: Curve,
    /// Rate of reads from DRAM, by the bytes that each SM has in flight.
    pub read_by_in_flight: Curve,
    /// Rates and latencies that need no curve, by the key of their field.
    pub rates: BTreeMap<String, f64>,
}

/// Latency of one load path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cache {
    /// By the bytes of a ring.
    pub by_footprint: Curve,
    /// By the stride of a ring that is half again as large as the cache.
    pub by_stride: Curve,
}

/// Latency of a ring that fits L1, after another path has read as much again.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Intrusion {
    pub by_nothing: f64,
    pub by_l1: f64,
    pub by_texture: f64,
    pub by_read_only: f64,
}

/// Cycles of atomics on one address, the leader, and on each address that is in no group yet. Those
/// that compete with the leader make its group, and the next leader is one of the others.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SliceTimings {
    /// All blocks work on the leader.
    pub alone: Vec<u32>,
    /// Half of the blocks work on the other address.
    pub paired: Vec<u32>,
}

/// Addresses sorted into groups that compete with each other.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Slices {
    /// The size of each group.
    pub groups: Vec<u64>,
    /// Addresses that were left when time ran out.
    pub unsorted: u64,
    /// Pairs that neither clearly competed nor clearly did not.
    pub doubtful: u64,
}

impl Curves {
    /// `gpus/mine.toml` has its curves in `gpus/mine.curves.json`.
    pub fn path_beside(profile: &Path) -> PathBuf {
        profile.with_extension("curves.json")
    }

    /// Whether `file` still holds a record of the GPU that gave these curves.
    pub fn belong_to(&self, file: &ProfileFile) -> bool {
        let was_recorded = !file.measured.is_empty() || !file.inconclusive.is_empty();
        was_recorded
            && file.device_name == self.device_name
            && file.value(Field::L2CacheBytes).is_none_or(|bytes| bytes == self.l2_cache_bytes)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let origin = "`probe record -o FILE` writes the curves beside FILE";
        let bytes = File::open(path)
            .and_then(|file| read_limited(file, MAX_CURVES_BYTES))
            .with_context(|| format!("cannot read {} ({origin})", path.display()))?;
        let curves: Self = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
            .with_context(|| format!("{} holds no curves ({origin})", path.display()))?;
        ensure!(
            curves.format <= CURVES_FORMAT,
            "{} has format {}, which is newer than this release; upgrade probe",
            path.display(),
            curves.format
        );
        Ok(curves)
    }
}

/// The curves of a built-in profile.
#[cfg(test)]
pub fn recorded(name: &str) -> Curves {
    let path = format!("{}/testdata/{name}.curves.json", env!("CARGO_MANIFEST_DIR"));
    Curves::read(path.as_ref()).unwrap()
}
