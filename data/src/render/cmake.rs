//! CMake variables. An unknown constant is left unset.

use super::{BANNER, known, literal};
use crate::Constant;

/// A script for `include()`.
pub fn script(constants: &[Constant], prefix: &str) -> String {
    let lines = known(constants, prefix)
        .map(|(_, name, value)| format!("set({name} {})\n", literal(value, ["0", "1"], quote)));
    format!("# {BANNER}\n{}", lines.collect::<String>())
}

/// For that script, the list `name` of a compiler's `options`.
pub fn list(name: &str, options: &[String]) -> String {
    let item = |option: &String| quote(option).replace(';', "\\;");
    format!("set({name} {})\n", options.iter().map(item).collect::<Vec<_>>().join(" "))
}

fn quote(text: &str) -> String {
    let escape = |character: char| match character {
        '\\' | '"' | '$' | '@' => format!("\\{character}"),
        '\n' | '\r' | '\t' => character.escape_default().to_string(),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
