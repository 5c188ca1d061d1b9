//! A Python module, with `None` for the unknown.

mod by_size;
mod imports;

use super::{BANNER, DEFAULT_PREFIX, c, indented, json, literal, row_tiles, winners};
use crate::rows::TILE_FOR_MEANING;
use crate::spec::options;
use crate::{Constant, InC, RowTiles, Scalar};
use imports::Imports;

const TEXTS: &str = "&[&str]";
/// Up to the last arguments of its `dict`.
const TRITON_ARGUMENTS: &str = r#"def triton_arguments(m: int, names: Sequence[str] = ("BLOCK_M", "BLOCK_N", "BLOCK_K")) -> Dict[str, int]:
    """The keyword arguments of a launch for `m` rows. `names` are the kernel's for the tile's m, n and k."""
    tile = TILES[tile_for(m)]
    return dict(zip(names, (tile.m, tile.n, tile.k)), num_stages=tile.triton_stages, num_warps=tile.warps"#;

const KEYWORDS: [&str; 36] = [
    "False",
    "None",
    "True",
    "__debug__",
    "and",
    "as",
    "assert",
    "async",
    "await",
    "break",
    "class",
    "continue",
    "def",
    "del",
    "elif",
    "else",
    "except",
    "finally",
    "for",
    "from",
    "global",
    "if",
    "import",
    "in",
    "is",
    "lambda",
    "nonlocal",
    "not",
    "or",
    "pass",
    "raise",
    "return",
    "try",
    "while",
    "with",
    "yield",
];

/// The module, with annotated names. Each of `kernels`, the name and the parameters of a spec, gets a
/// class.
pub fn module(constants: &[Constant], kernels: &[(&str, &[Constant])]) -> String {
    let tables = || kernels.iter().map(|(_, parameters)| *parameters).chain([constants]);
    let imports = Imports::beside(tables(), kernels.iter().map(|(name, _)| class_name(name)));
    // `int | None` would need Python 3.10, and JetPack 4 has 3.6.
    let (of_bisect, of_typing): (_, &[&str]) = match row_tiles(constants) {
        Some(_) => {
            ("from bisect import bisect_left\n", &["Dict", "NamedTuple", "Optional", "Sequence"])
        }
        None if tables().any(|table| winners(table).next().is_some()) => {
            ("", &["NamedTuple", "Optional", "Sequence"])
        }
        None if kernels.is_empty() && options(constants).is_none() => ("", &["Optional"]),
        None => ("", &["Optional", "Sequence"]),
    };
    let rows = row_tiles(constants).map(row_items).unwrap_or_default();
    let classes: String = kernels
        .iter()
        .map(|(name, parameters)| kernel_class(name, constants, parameters, &imports))
        .collect();
    format!(
        "# {BANNER}\n{of_bisect}{}\n{}{rows}{}{classes}",
        imports.statements(of_typing),
        assignments(constants, &imports),
        by_size::items(constants, "", &imports)
    )
}

fn kernel_class(
    name: &str,
    constants: &[Constant],
    parameters: &[Constant],
    imports: &Imports,
) -> String {
    let table = [constants, parameters].concat();
    let defines = json::texts(&c::defines(&table, DEFAULT_PREFIX));
    let decorator = format!("@{}\n", imports.name("staticmethod"));
    let body = format!(
        "{}DEFINES: {} = {defines}\n{}",
        assignments(parameters, imports),
        imports.annotation(TEXTS),
        by_size::items(&table, &decorator, imports)
    );
    format!("\n\nclass {}:\n{}", class_name(name), indented(&body, "    "))
}

fn class_name(spec_name: &str) -> String {
    let name = spec_name.replace('-', "_");
    if KEYWORDS.contains(&&*name) { name + "_" } else { name }
}

fn assignments(constants: &[Constant], imports: &Imports) -> String {
    let line = |constant: &Constant| {
        let kind = imports.annotation(constant.rust_type);
        let value = value_of(constant);
        let may_be_none = constant.is_optional || value.is_none();
        let annotation =
            if may_be_none { format!("{}[{kind}]", imports.name("Optional")) } else { kind };
        let name = identifier(&constant.name, constants);
        format!("{name}: {annotation} = {}\n", value.as_deref().unwrap_or("None"))
    };
    constants
        .iter()
        .filter(|constant| constant.rows.is_none() && constant.winners.is_none())
        .map(line)
        .collect()
}

fn row_items(rows: &RowTiles) -> String {
    let layouts = rows.layouts();
    let field =
        |(key, value): &(&str, Scalar)| format!("    {key}: {}\n", python_type(value.rust_type()));
    let tile = |layout: &Vec<(&str, Scalar)>| {
        let parts = layout.iter().map(|(key, value)| format!("{key}={}", expression(value)));
        format!("    Tile({}),\n", parts.collect::<Vec<_>>().join(", "))
    };
    let fields: String = layouts[0].iter().map(field).collect();
    let tiles: String = layouts.iter().map(tile).collect();
    let ends: Vec<usize> = rows.steps().0.iter().map(|span| span.most_rows).collect();
    let splits = if rows.request.has_splits() { ", SPLITS=tile.splits" } else { "" };
    let indices: Vec<usize> = rows.spans.iter().map(|span| span.tile).collect();
    format!(
        r#"

class Tile(NamedTuple):
{fields}

TILES: Sequence[Tile] = (
{tiles})
_SPAN_ENDS: Sequence[int] = {ends:?}
_SPAN_TILES: Sequence[int] = {indices:?}


def tile_for(m: int) -> int:
    """{TILE_FOR_MEANING}"""
    return _SPAN_TILES[bisect_left(_SPAN_ENDS, m)]


{TRITON_ARGUMENTS}{splits})
"#
    )
}

/// A keyword gets as many `_` as make it a new name.
fn identifier(name: &str, constants: &[Constant]) -> String {
    let mut identifier = name.to_owned();
    while KEYWORDS.contains(&name) && constants.iter().any(|other| other.name == identifier) {
        identifier.push('_');
    }
    identifier
}

fn python_type(rust_type: &str) -> &'static str {
    match rust_type {
        "&str" => "str",
        TEXTS => "Sequence[str]",
        "f64" => "float",
        "bool" => "bool",
        _ => "int",
    }
}

fn value_of(constant: &Constant) -> Option<String> {
    if let Some(options) = &constant.options {
        return Some(json::texts(options));
    }
    Some(match (&constant.in_c, constant.value.as_ref()?) {
        // A kernel's name holds nothing that needs an escape, and JSON's for `<` would only obscure it.
        (InC::ScopedTokens(_), Scalar::Text(name)) => format!("\"{name}\""),
        (_, value) => expression(value),
    })
}

fn expression(value: &Scalar) -> String {
    literal(value, ["False", "True"], json::quote)
}
