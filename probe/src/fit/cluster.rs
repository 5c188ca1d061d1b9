//! Whether a GPU launches a cluster of so many blocks.

use super::demands::Clusters;
use gpu_consts::{Architecture, Field, Profile};

/// A cluster runs within one GPC. A whole GH100 has this many, and its SMs come in pairs.
const GPCS: usize = 8;
const SMS_PER_TPC: usize = 2;

/// Why the cluster does not launch.
pub fn failure(blocks: usize, profile: &Profile, allowed: Clusters) -> Option<String> {
    let (portable, opt_in) = limits(profile);
    let cluster = format_args!("its cluster has {blocks} blocks");
    if blocks <= 1 {
        None
    } else if portable == 0 {
        Some(format!("{cluster}, and there are no clusters before sm_90"))
    } else if let Some(sms) = profile.get(Field::SmCount).filter(|&sms| sms < blocks as u64) {
        // By the Programming Guide, even the portable size shrinks on so small a GPU or slice.
        Some(format!("{cluster}, each of which needs an SM, and this GPU has {sms}"))
    } else if blocks <= portable {
        None
    } else if blocks > opt_in {
        Some(format!("{cluster}, and this GPU launches at most {opt_in}"))
    } else if allowed == Clusters::Portable {
        Some(format!(
            "{cluster}, and the portable size is {portable}; pass `--clusters opt-in` if the host \
             sets cudaFuncAttributeNonPortableClusterSizeAllowed"
        ))
    } else {
        None
    }
}

/// Beyond the portable size it takes a GPC with that many SMs, which a small product or a slice may
/// lack. A profile does not tell how its SMs are spread, so the most even spread counts.
pub fn doubt(blocks: usize, profile: &Profile) -> Option<String> {
    let (portable, _) = limits(profile);
    let sms = profile.get(Field::SmCount)? as usize;
    let sure_sms = (sms / SMS_PER_TPC).div_ceil(GPCS) * SMS_PER_TPC;
    (blocks > portable.max(sure_sms).max(1)).then(|| {
        format!(
            "its cluster has {blocks} blocks, and a GPU with {sms} SMs may have no GPC that large; \
             try it there, or keep to {portable}"
        )
    })
}

fn limits(profile: &Profile) -> (usize, usize) {
    Architecture::at_or_before(profile.compute_capability()).cluster_blocks()
}
