//! Rust constants as a file of their own, for `probe emit`.

use super::rust::{Item, items, kernel_items};
use super::{BANNER, row_tiles, rust_rows, rust_winners, winners};
use crate::Constant;

/// A file of constants that needs no dependency, for `mod` or `include!`.
pub fn file(constants: &[Constant]) -> String {
    let rows = row_tiles(constants).map(rust_rows::standalone).unwrap_or_default();
    format!("// {BANNER}\n{}{rows}{}", standalone(items(constants)), by_size(constants))
}

/// For such a file, the module of the spec `name`, with its `parameters`.
pub fn kernel_module(name: &str, constants: &[Constant], parameters: &[Constant]) -> String {
    let items = standalone(kernel_items(constants, parameters))
        + &by_size(&[constants, parameters].concat());
    format!(
        "\n/// The parameters of `{name}`, beside the profile's constants.\npub mod r#{} {{\n#[allow(unused_imports)]\npub use super::*;\n{items}}}\n",
        name.replace('-', "_")
    )
}

fn by_size(table: &[Constant]) -> String {
    let items = winners(table).flat_map(|winners| rust_winners::items(winners, table));
    items.map(|item| format!("\n#[allow(dead_code)]\n{item}")).collect()
}

fn standalone(items: Vec<Item>) -> String {
    let declaration = |mut item: Item| {
        item.rust_type = item.rust_type.replace("'static ", "");
        format!("\n#[allow(dead_code)]\n{}", item.declaration())
    };
    items.into_iter().map(declaration).collect()
}
