//! A Python module, with `None` for the unknown.

use super::{BANNER, DEFAULT_PREFIX, c, indented, json, literal, row_tiles, winners};
use crate::rows::TILE_FOR_MEANING;
use crate::spec::options;
use crate::winners::{WINNER_FOR_MEANING, lower_identifier};
use crate::{Constant, InC, RowTiles, Scalar};

const TRITON_ARGUMENTS: &str = r#"def triton_arguments(m: int, names: Sequence[str] = ("BLOCK_M", "BLOCK_N", "BLOCK_K")) -> Dict[str, int]:
    """The keyword arguments of a launch for `m` rows. `names` are the kernel's for the tile's m, n and k."""
    tile = TILES[tile_for(m)]
    return dict(zip(names, (tile.m, tile.n, tile.k)), num_stages=tile.triton_stages, num_warps=tile.warps)
"#;

const KEYWORDS: [&str; 35] = [
    "False", "None", "True", "and", "as", "assert", "async", "await", "break", "class", "continue",
    "def", "del", "elif", "else", "except", "finally", "for", "from", "global", "if", "import",
    "in", "is", "lambda", "nonlocal", "not", "or", "pass", "raise", "return", "try", "while",
    "with", "yield",
];

/// The module, with annotated names. Each of `kernels`, the name and the parameters of a spec, gets a
/// class.
pub fn module(constants: &[Constant], kernels: &[(&str, &[Constant])]) -> String {
    let mut tables = kernels.iter().map(|(_, parameters)| *parameters).chain([constants]);
    // `int | None` would need Python 3.10, and JetPack 4 has 3.6.
    let imports = match row_tiles(constants) {
        Some(_) => {
            "from bisect import bisect_left\nfrom typing import Dict, NamedTuple, Optional, Sequence"
        }
        None if tables.any(|table| winners(table).next().is_some()) => {
            "from typing import NamedTuple, Optional, Sequence"
        }
        None if kernels.is_empty() && options(constants).is_none() => "from typing import Optional",
        None => "from typing import Optional, Sequence",
    };
    let rows = row_tiles(constants).map(row_items).unwrap_or_default();
    let classes: String = kernels
        .iter()
        .map(|(name, parameters)| kernel_class(name, constants, parameters))
        .collect();
    format!(
        "# {BANNER}\n{imports}\n\n{}{rows}{}{classes}",
        assignments(constants),
        winner_items(constants, "")
    )
}

fn kernel_class(name: &str, constants: &[Constant], parameters: &[Constant]) -> String {
    let table = [constants, parameters].concat();
    let defines = json::texts(&c::defines(&table, DEFAULT_PREFIX));
    let body = format!(
        "{}DEFINES: Sequence[str] = {defines}\n{}",
        assignments(parameters),
        winner_items(&table, "@staticmethod\n")
    );
    let name = name.replace('-', "_");
    let suffix = if KEYWORDS.contains(&&*name) { "_" } else { "" };
    format!("\n\nclass {name}{suffix}:\n{}", indented(&body, "    "))
}

/// `Winner`, `WINNERS` and `winner_for`, which gets the `decorator`, if `table` has winners by size.
fn winner_items(table: &[Constant], decorator: &str) -> String {
    let Some(winners) = winners(table).next() else { return String::new() };
    let first = &winners.configurations[0];
    let field_name = |constant: &Constant| {
        lower_identifier(&constant.name, &KEYWORDS, first.iter().map(|other| &other.name))
    };
    let field = |constant: &Constant| {
        format!("    {}: {}\n", field_name(constant), python_type(constant.rust_type))
    };
    let winner = |(index, configuration): (usize, &Vec<Constant>)| {
        let field = |constant: &Constant| {
            Some(format!("{}={}, ", field_name(constant), value_of(constant)?))
        };
        let defines = json::texts(&c::defines(&winners.constants(index, table), DEFAULT_PREFIX));
        format!(
            "    Winner({}defines={defines}),\n",
            configuration.iter().filter_map(field).collect::<String>()
        )
    };
    let size_name = |size: &str| lower_identifier(size, &KEYWORDS, winners.sizes.iter());
    let (conditions, last) =
        winners.conditions(" and ", |size, most| format!("{} <= {most}", size_name(size)));
    let fields: String = first.iter().map(field).collect();
    let list: String = winners.configurations.iter().enumerate().map(winner).collect();
    let sizes = winners
        .sizes
        .iter()
        .map(|size| format!("{}: int", size_name(size)))
        .collect::<Vec<_>>()
        .join(", ");
    let returns: String = conditions
        .iter()
        .map(|(condition, winner)| format!("    if {condition}:\n        return {winner}\n"))
        .collect();
    format!(
        r#"

class Winner(NamedTuple):
{fields}    defines: Sequence[str]


WINNERS: Sequence[Winner] = (
{list})


{decorator}def winner_for({sizes}) -> int:
    """{WINNER_FOR_MEANING}"""
{returns}    return {last}
"#
    )
}

fn assignments(constants: &[Constant]) -> String {
    let line = |constant: &Constant| {
        let kind = python_type(constant.rust_type);
        let value = value_of(constant);
        let may_be_none = constant.is_optional || value.is_none();
        let annotation = if may_be_none { format!("Optional[{kind}]") } else { kind.to_owned() };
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


{TRITON_ARGUMENTS}"#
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
        "&[&str]" => "Sequence[str]",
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
