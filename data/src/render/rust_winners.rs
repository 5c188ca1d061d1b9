//! `Winner`, `WINNERS` and `winner_for` in Rust.

use super::rust::{Item, value_of};
use super::{DEFAULT_PREFIX, c};
use crate::expression::{Expression, Notation, Operator};
use crate::spec::words::mentions;
use crate::winners::{WINNER_FOR_MEANING, WINNERS_MEANING, lower_identifier};
use crate::{Branch, Constant, Owner, Winners};

/// Those of every edition, and the reserved ones.
const KEYWORDS: [&str; 51] = [
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "crate",
    "do", "dyn", "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl",
    "in", "let", "loop", "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref",
    "return", "self", "static", "struct", "super", "trait", "true", "try", "type", "typeof",
    "unsafe", "unsized", "use", "virtual", "where", "while", "yield",
];

/// What a condition calls. The standard library has none of them as a `const fn` of `i64`, and no
/// argument's name starts with two `_`.
const HELPERS: [(&str, &str); 4] = [
    ("__min", "(a: i64, b: i64) -> i64 { if a < b { a } else { b } }"),
    ("__max", "(a: i64, b: i64) -> i64 { if a > b { a } else { b } }"),
    ("__ceil_div", "(a: i64, b: i64) -> i64 { a / b + (a % b != 0 && (a < 0) == (b < 0)) as i64 }"),
    ("__number", "(truth: bool) -> i64 { truth as i64 }"),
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
    let (branches, last) = winners.tests();
    let returns: String = branches.iter().map(|branch| early_return(winners, branch)).collect();
    let mut helpers = String::new();
    for (name, definition) in HELPERS {
        if mentions(&returns, name) {
            helpers += &format!("    const fn {name}{definition}\n");
        }
    }
    let parameter = |size: &String| {
        let is_asked =
            winners.rule.iter().flat_map(|branch| &branch.up_to).any(|(asked, _)| asked == size);
        format!("{}{}: usize", if is_asked { "" } else { "_" }, size_name(winners, size))
    };
    format!(
        "#[doc = {WINNER_FOR_MEANING:?}]\npub const fn winner_for({}) -> usize {{\n{helpers}{returns}    {last}\n}}\n",
        winners.sizes.iter().map(parameter).collect::<Vec<_>>().join(", "),
    )
}

fn early_return(winners: &Winners, Branch { up_to, require, winner }: &Branch) -> String {
    let at_most = |(size, most): &(String, i64)| match (size_name(winners, size), *most) {
        // Clippy denies `<= 0` for a usize.
        (name, 0) => format!("{name} == 0"),
        (name, most) if u32::try_from(most).is_ok() => format!("{name} <= {most}"),
        // A usize may have 32 bits.
        (name, most) => format!("{name} as u64 <= {most}"),
    };
    let is_within = up_to.iter().map(at_most).collect::<Vec<_>>().join(" && ");
    let Some(condition) = require.as_ref().map(|condition| &condition.expression) else {
        return format!("    if {is_within} {{\n        return {winner};\n    }}\n");
    };
    let sizes: Vec<String> = winners.sizes.iter().map(|size| size_name(winners, size)).collect();
    let mut casts = String::new();
    for (place, name) in sizes.iter().enumerate() {
        if condition.reads_size(place) {
            casts += &format!("        let {name} = {name} as i64;\n");
        }
    }
    let call = |operator: Operator, a: &str, b: &str| {
        operator.is_function().then(|| format!("__{}({a}, {b})", Expression::spelling(operator)))
    };
    let holds = condition.written(&Notation {
        sizes: &sizes,
        signs: &[],
        call: &call,
        as_number: ["__number(", ")"],
    });
    format!(
        "    if {is_within} {{\n{casts}        if {holds} {{\n            return {winner};\n        }}\n    }}\n"
    )
}

fn size_name(winners: &Winners, size: &str) -> String {
    lower_identifier(size, &KEYWORDS, winners.sizes.iter())
}
