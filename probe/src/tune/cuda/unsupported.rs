//! What a kernel can need, and a spec cannot give it.

pub const COOPERATIVE_LAUNCHES: &str = "cooperative launches";
/// Each with the words, in lower case, that show it in a source or as the type of an argument.
const FEATURES: [(&str, &[&str]); 3] = [
    ("textures and surfaces", &["texture", "surface", "tex1d", "tex2d", "tex3d"]),
    ("tensor maps", &["tensormap", "tensor_map"]),
    (COOPERATIVE_LAUNCHES, &["this_grid", "grid_group"]),
];

/// A sentence for each feature that `text` mentions.
pub fn mentioned_in(text: &str) -> impl Iterator<Item = String> + use<> {
    let text = text.to_lowercase();
    let mentioned =
        FEATURES.into_iter().filter(move |(_, signs)| signs.iter().any(|sign| text.contains(sign)));
    mentioned.map(|(name, _)| refusal(name))
}

pub fn refusal(feature: &str) -> String {
    format!("{feature} are not supported for a kernel alone, so tune it through `program`")
}
