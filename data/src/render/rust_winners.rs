//! `Winner`, `WINNERS` and `winner_for` in Rust.

use super::rust::{Item, value_of};
use super::{DEFAULT_PREFIX, c};
use crate::winners::{WINNER_FOR_MEANING, WINNERS_MEANING, lower_identifier};
use crate::{Constant, Owner, Winners};

/// Those of every edition, and the reserved ones.
const KEYWORDS: [&str; 51] = [
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "crate",
    "do", "dyn", "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl",
    "in", "let", "loop", "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref",
    "return", "self", "static", "struct", "super", "trait", "true", "try", "type", "typeof",
    "unsafe", "unsized", "use", "virtual", "where", "while", "yield",
];

/// The three items, documented and public. `table` has the profile's constants.
pub fn items(winners: &Winners, table: &[Constant]) -> [String; 3] {
    [winner_type(winners), list(winners, table).declaration(), winner_for(winners)]
}

fn field_name(constant: &Constant, configuration: &[Constant]) -> String {
    lower_identifier(&constant.name, &KEYWORDS, configuration.iter().map(|other| &other.name))
}

fn winner_type(winners: &Winners) -> String {
    let first = &winners.configurations[0];
    let field = |constant: &Constant| {
        let (name, rust_type) =
            (field_name(constant, first), constant.rust_type.replace('&', "&'static "));
        format!("    /// As `{}`.\n    pub {name}: {rust_type},\n", constant.name.to_uppercase())
    };
    format!(
        "/// One of `WINNERS`.\n#[derive(Clone, Copy, Debug, PartialEq)]\npub struct Winner {{\n{}    /// As `DEFINES`.\n    \
         pub defines: &'static [&'static str],\n}}\n",
        first.iter().map(field).collect::<String>()
    )
}

fn list(winners: &Winners, table: &[Constant]) -> Item {
    let winner = |(index, configuration): (usize, &Vec<Constant>)| {
        let field = |constant: &Constant| {
            Some(format!("{}: {}, ", field_name(constant, configuration), value_of(constant)?))
        };
        let defines = c::defines(&winners.constants(index, table), DEFAULT_PREFIX);
        format!(
            "    Winner {{ {}defines: &{defines:?} }},\n",
            configuration.iter().filter_map(field).collect::<String>()
        )
    };
    Item {
        name: "WINNERS".to_owned(),
        rust_type: "&[Winner]".to_owned(),
        value: format!(
            "&[\n{}]",
            winners.configurations.iter().enumerate().map(winner).collect::<String>()
        ),
        doc: WINNERS_MEANING.to_owned(),
        owner: Owner::Spec,
    }
}

fn winner_for(winners: &Winners) -> String {
    let name = |size: &str| lower_identifier(size, &KEYWORDS, winners.sizes.iter());
    // Clippy denies `<= 0` for a usize.
    let at_most = |size: &str, most: i64| {
        format!("{} {} {most}", name(size), if most == 0 { "==" } else { "<=" })
    };
    let (conditions, last) = winners.conditions(" && ", at_most);
    let returns = conditions.iter().map(|(condition, winner)| {
        format!("    if {condition} {{\n        return {winner};\n    }}\n")
    });
    let parameter = |size: &String| {
        let is_asked =
            winners.rule.iter().flat_map(|branch| &branch.up_to).any(|(asked, _)| asked == size);
        format!("{}{}: usize", if is_asked { "" } else { "_" }, name(size))
    };
    format!(
        "#[doc = {WINNER_FOR_MEANING:?}]\npub const fn winner_for({}) -> usize {{\n{}    {last}\n}}\n",
        winners.sizes.iter().map(parameter).collect::<Vec<_>>().join(", "),
        returns.collect::<String>()
    )
}
