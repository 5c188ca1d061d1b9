//! `Winner`, `WINNERS` and `winner_for` in Python.

use super::{Imports, KEYWORDS, TEXTS, value_of};
use crate::expression::{Notation, Operator};
use crate::render::{DEFAULT_PREFIX, c, json, winners};
use crate::spec::words::mentions;
use crate::winners::{WINNER_FOR_MEANING, lower_identifier};
use crate::{Branch, Condition, Constant, Winners};

/// Below 0, Python's `//` and `%` round down, and those of a spec towards 0. No size starts with `_`.
const HELPERS: [(&str, &str); 2] = [
    ("_divide", "a // b if (a < 0) == (b < 0) else -(-a // b)"),
    ("_remainder", "a % b if (a < 0) == (b < 0) else -(-a % b)"),
];
const SIGNS: [(Operator, &str); 3] =
    [(Operator::And, "and"), (Operator::Or, "or"), (Operator::Divide, "//")];

/// The three items, if `table` has winners by size. `winner_for` gets the `decorator`.
pub fn items(table: &[Constant], decorator: &str, imports: &Imports) -> String {
    let Some(winners) = winners(table).next() else { return String::new() };
    let first = &winners.configurations[0];
    let field_name = |constant: &Constant| {
        lower_identifier(&constant.name, &KEYWORDS, first.iter().map(|other| &other.name))
    };
    let field = |constant: &Constant| {
        format!("    {}: {}\n", field_name(constant), imports.annotation(constant.rust_type))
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
    let fields: String = first.iter().map(field).collect();
    let list: String = winners.configurations.iter().enumerate().map(winner).collect();
    let [named_tuple, sequence] = ["NamedTuple", "Sequence"].map(|name| imports.name(name));
    let (texts, function) = (imports.annotation(TEXTS), winner_for(winners, imports));
    format!(
        r#"

class Winner({named_tuple}):
{fields}    defines: {texts}


WINNERS: {sequence}[Winner] = (
{list})


{decorator}{function}"#
    )
}

fn winner_for(winners: &Winners, imports: &Imports) -> String {
    let early_return = |Branch { up_to, require, winner }: &Branch| {
        let from_zero = if require.is_some() { "0 <= " } else { "" };
        let at_most = |(size, most): &(String, i64)| {
            format!("{from_zero}{} <= {most}", size_name(winners, size))
        };
        let holds =
            require.iter().map(|condition| format!("({})", holds(winners, condition, imports)));
        let tests: Vec<String> = up_to.iter().map(at_most).chain(holds).collect();
        format!("    if {}:\n        return {winner}\n", tests.join(" and "))
    };
    let (branches, last) = winners.tests();
    let returns: String = branches.iter().map(early_return).collect();
    let int = imports.name("int");
    let helper = |(name, value): &(&str, &str)| {
        format!("    def {name}(a: {int}, b: {int}) -> {int}:\n        return {value}\n")
    };
    let helpers: String =
        HELPERS.iter().filter(|(name, _)| mentions(&returns, name)).map(helper).collect();
    let sizes = winners.sizes.iter().map(|size| format!("{}: {int}", size_name(winners, size)));
    let sizes = sizes.collect::<Vec<_>>().join(", ");
    format!(
        r#"def winner_for({sizes}) -> {int}:
    """{WINNER_FOR_MEANING}"""
{helpers}{returns}    return {last}
"#
    )
}

fn holds(winners: &Winners, condition: &Condition, imports: &Imports) -> String {
    let sizes: Vec<String> = winners.sizes.iter().map(|size| size_name(winners, size)).collect();
    let is_signed = condition.is_signed();
    let call = |operator: Operator, a: &str, b: &str| match operator {
        Operator::Min => Some(format!("{}({a}, {b})", imports.name("min"))),
        Operator::Max => Some(format!("{}({a}, {b})", imports.name("max"))),
        Operator::CeilDiv => Some(format!("(-(-({a}) // ({b})))")),
        Operator::Divide if is_signed => Some(format!("_divide({a}, {b})")),
        Operator::Remainder if is_signed => Some(format!("_remainder({a}, {b})")),
        _ => None,
    };
    condition.expression.written(&Notation {
        sizes: &sizes,
        signs: &SIGNS,
        call: &call,
        as_number: ["(", ")"],
    })
}

fn size_name(winners: &Winners, size: &str) -> String {
    lower_identifier(size, &KEYWORDS, winners.sizes.iter())
}
