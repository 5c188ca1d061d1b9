//! `TILES` and `tile_for` in Rust.

pub use crate::rows::TILES_MEANING;

use crate::RowTiles;
use crate::rows::TILE_FOR_MEANING;

/// `tile_for`, documented and public.
pub fn tile_for(rows: &RowTiles) -> String {
    let (steps, last) = rows.steps();
    let (mut arms, mut least) = (String::new(), 0);
    for span in steps {
        let most = span.most_rows;
        let pattern = if least == most { most.to_string() } else { format!("{least}..={most}") };
        arms += &format!("        {pattern} => {},\n", span.tile);
        least = most + 1;
    }
    let (parameter, body) = match steps {
        [] => ("_m", last.to_string()),
        _ => ("m", format!("match m {{\n{arms}        _ => {last},\n    }}")),
    };
    format!(
        "#[doc = {TILE_FOR_MEANING:?}]\npub const fn tile_for({parameter}: usize) -> usize {{\n    {body}\n}}\n"
    )
}

/// Both with a `Tile` of their own, for a file that needs no dependency.
#[cfg(feature = "probe")]
pub(super) fn standalone(rows: &RowTiles) -> String {
    use super::rust_item::expression;
    use crate::Scalar;

    let layouts = rows.layouts();
    let field = |(key, value): &(&str, Scalar)| {
        let rust_type = value.rust_type().replace('&', "&'static ");
        format!("    /// As `TILE_{}`.\n    pub {key}: {rust_type},\n", key.to_uppercase())
    };
    let tile = |layout: &Vec<(&str, Scalar)>| {
        let parts = layout.iter().map(|(key, value)| format!("{key}: {}", expression(value)));
        format!("    Tile {{ {} }},\n", parts.collect::<Vec<_>>().join(", "))
    };
    let fields: String = layouts[0].iter().map(field).collect();
    let tiles: String = layouts.iter().map(tile).collect();
    let items = [
        format!(
            "/// One of `TILES`.\n#[derive(Clone, Copy, Debug, PartialEq, Eq)]\npub struct Tile {{\n{fields}}}\n"
        ),
        format!("#[doc = {TILES_MEANING:?}]\npub const TILES: &[Tile] = &[\n{tiles}];\n"),
        tile_for(rows),
    ];
    items.map(|item| format!("\n#[allow(dead_code)]\n{item}")).concat()
}
