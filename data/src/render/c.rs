//! C and CUDA macros. An unknown constant is left undefined.

use super::{BANNER, asked_prefix, c_winners, known, literal, row_tiles, winners};
use crate::{Constant, InC, RowTiles, Scalar, Winners};

/// A header. It needs no guard, as C allows a macro to be defined twice alike.
pub fn header(constants: &[Constant], prefix: &str) -> String {
    let lines =
        known(constants, prefix).map(|(constant, name, value)| match (&constant.in_c, value) {
            (InC::ScopedTokens(_), Scalar::Text(tokens)) => format!("#define {name} {tokens}\n"),
            _ => format!("#define {name} {}\n", c_literal(value)),
        });
    let rows = row_tiles(constants).map(|rows| row_macros(rows, prefix));
    let winners = winners(constants).map(|winners| winner_macros(winners, prefix));
    format!("/* {BANNER} */\n{}", lines.chain(rows).chain(winners).collect::<String>())
}

/// Whether `text` is the start of a file that was generated from a profile.
#[cfg(feature = "probe")]
pub fn is_generated(text: &str) -> bool {
    text.lines().next().is_some_and(|line| line.contains(BANNER))
}

/// An initialiser with every winner's value for each parameter, and the index for given sizes.
fn winner_macros(winners: &Winners, prefix: &str) -> String {
    let start = format!("{}{}", asked_prefix(prefix), winners.scope);
    let mut text = format!("#define {start}WINNER_COUNT {}\n", winners.configurations.len());
    for (index, constant) in winners.configurations[0].iter().enumerate() {
        let values = winners
            .configurations
            .iter()
            .filter_map(|configuration| configuration[index].value.as_ref());
        let values: Vec<String> = values.map(c_literal).collect();
        // The instances of a template need not have one type, so they make no array.
        if constant.value.is_some() && !matches!(constant.in_c, InC::ScopedTokens(_)) {
            text += &format!(
                "#define {start}WINNERS_{} {{{}}}\n",
                constant.name.to_uppercase(),
                values.join(", ")
            );
        }
    }
    text + &format!("#define {start}WINNER_FOR{}\n", c_winners::winner_for(winners))
}

/// An initialiser with every tile's value for each part of the layout, and the index for `m` rows.
fn row_macros(rows: &RowTiles, prefix: &str) -> String {
    let layouts = rows.layouts();
    let mut text = format!("#define {prefix}TILE_COUNT {}\n", layouts.len());
    for (index, (key, _)) in layouts[0].iter().enumerate() {
        let values: Vec<String> =
            layouts.iter().map(|layout| c_literal(&layout[index].1)).collect();
        text +=
            &format!("#define {prefix}TILES_{} {{{}}}\n", key.to_uppercase(), values.join(", "));
    }
    let (steps, last) = rows.steps();
    let tests = steps.iter().map(|span| format!("(m) <= {} ? {} : ", span.most_rows, span.tile));
    text + &format!("#define {prefix}TILE_FOR(m) ({}{last})\n", tests.collect::<String>())
}

/// Names and values for a command line.
pub fn pairs(constants: &[Constant], prefix: &str) -> Vec<(String, String)> {
    let defines = known(constants, prefix).filter(|(constant, ..)| constant.in_c == InC::Define);
    defines.map(|(_, name, value)| (name, c_literal(value))).collect()
}

/// [`pairs`] as `-D` options.
pub fn defines(constants: &[Constant], prefix: &str) -> Vec<String> {
    pairs(constants, prefix).iter().map(|(name, value)| format!("-D{name}={value}")).collect()
}

/// [`defines`], one a line. Builds split these at spaces, and most names of a GPU have one, so only
/// the user's own texts keep theirs.
#[cfg(feature = "probe")]
pub fn define_lines(constants: &[Constant], prefix: &str) -> String {
    let mut lines = String::new();
    for constant in constants {
        for define in defines(std::slice::from_ref(constant), prefix) {
            let is_users = matches!(constant.owner, crate::Owner::User | crate::Owner::Spec);
            lines += &if is_users { define } else { define.replace(' ', "\\040") };
            lines.push('\n');
        }
    }
    lines
}

/// The first character of `text` that gets an escape. nvcc strips the backslash from an option, so
/// only a header brings such a text to it.
pub fn needs_escape(text: &str) -> Option<char> {
    text.char_indices()
        .find(|&(place, character)| !is_plain(text, place, character))
        .map(|found| found.1)
}

/// Whether the `character` at this `place` of `text` stands for itself between double quotes, in C and
/// in a shell.
fn is_plain(text: &str, place: usize, character: char) -> bool {
    match character {
        '"' | '\\' | '$' | '`' => false,
        // Two start a trigraph.
        '?' => !text[..place].ends_with('?'),
        _ => character == ' ' || character.is_ascii_punctuation() || character.is_alphanumeric(),
    }
}

fn c_string(text: &str) -> String {
    let mut quoted = String::from('"');
    for (place, character) in text.char_indices() {
        if is_plain(text, place, character) {
            quoted.push(character);
            continue;
        }
        // An octal escape ends after three digits, where a hexadecimal one would swallow the next.
        for byte in character.to_string().bytes() {
            quoted += &format!("\\{byte:03o}");
        }
    }
    quoted + "\""
}

fn c_literal(value: &Scalar) -> String {
    let text = literal(value, ["0", "1"], c_string);
    match value {
        // C has no literal for this one.
        Scalar::Negative(i64::MIN) => format!("({}-1)", i64::MIN + 1),
        _ if text.starts_with('-') => format!("({text})"),
        _ => text,
    }
}
