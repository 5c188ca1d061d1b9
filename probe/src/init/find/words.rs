//! What a constant's name says about it.

/// Tiles, blocks and the work of a thread are called so.
const OF_A_CHOICE: [&str; 33] = [
    "BLOCK",
    "BLK",
    "BLOCKSIZE",
    "BLOCKDIM",
    "BS",
    "TPB",
    "THREAD",
    "THREADS",
    "NTHREADS",
    "WARPS",
    "WG",
    "GROUP",
    "WORKGROUP",
    "TILE",
    "TILES",
    "TILESIZE",
    "CHUNK",
    "ITEMS",
    "WORKITEM",
    "WPT",
    "ILP",
    "UNROLL",
    "COARSE",
    "COARSEN",
    "COARSENING",
    "VEC",
    "VECTOR",
    "STAGES",
    "BM",
    "BN",
    "BK",
    "TM",
    "TN",
];
/// These follow from another number, or from the problem or the hardware.
const OF_NO_CHOICE: [&str; 15] = [
    "LOG", "LOG2", "SHIFT", "BITS", "MASK", "HALO", "RADIUS", "PAD", "PADDING", "BANKS", "BYTES",
    "BLOCKS", "GRID", "MAX", "MIN",
];
const WARP_SIZES: [&str; 8] = [
    "WARPSIZE",
    "WARPSZ",
    "WARPWIDTH",
    "WARPTHREADS",
    "THREADSPERWARP",
    "WAVESIZE",
    "WAVEFRONTSIZE",
    "LANES",
];
const BLOCK_SIZES: [&str; 5] = ["BLOCKSIZE", "BLOCKDIM", "THREADS", "THREADSPERBLOCK", "TPB"];

/// In capitals, and without the `k` of `kBlockSize`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in name.chars() {
        if character.is_ascii_uppercase()
            && spaced.ends_with(|last: char| last.is_ascii_lowercase())
        {
            spaced.push(' ');
        }
        spaced.push(if character.is_ascii_alphanumeric() { character } else { ' ' });
    }
    let spaced = spaced.strip_prefix("k ").unwrap_or(&spaced);
    spaced.split_whitespace().map(str::to_uppercase).collect()
}

pub fn is_warp_size(name: &str) -> bool {
    let joined = words(name).concat();
    WARP_SIZES.iter().any(|ending| joined.ends_with(ending)) || joined == "WARP"
}

pub fn is_block_size(name: &str) -> bool {
    let joined = words(name).concat();
    BLOCK_SIZES.iter().any(|ending| joined.ends_with(ending))
}

pub fn suggests_choice(name: &str) -> bool {
    let is_of_a_choice =
        |word: &String| OF_A_CHOICE.contains(&word.trim_end_matches(char::is_numeric));
    words(name).iter().any(is_of_a_choice) || words(name).ends_with(&["PER".into(), "WARP".into()])
}

pub fn denies_choice(name: &str) -> bool {
    is_warp_size(name) || words(name).iter().any(|word| OF_NO_CHOICE.contains(&word.as_str()))
}
