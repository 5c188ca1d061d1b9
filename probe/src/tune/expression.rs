//! The names that a spec's expressions can read.

pub use gpu_consts_data::expression::{Bindings, Division, Expression, Operator};

use gpu_consts_data::did_you_mean;
use std::collections::BTreeMap;

/// What a name stands for.
#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    /// By its place in the spec.
    Parameter(usize),
    Size(usize),
    Number(i64),
    /// A parameter of floats or texts.
    NoInteger,
}

pub type Names = BTreeMap<String, Meaning>;

pub fn parse(text: &str, names: &Names) -> Result<Expression, String> {
    Expression::parse(text, &mut |name| match names.get(name) {
        Some(&Meaning::Parameter(place)) => Ok(Expression::Parameter(place)),
        Some(&Meaning::Size(place)) => Ok(Expression::Size(place)),
        Some(&Meaning::Number(number)) => Ok(Expression::Number(number)),
        Some(Meaning::NoInteger) => {
            Err(format!("`{name}` is no integer, so no expression can use it"))
        }
        None => match did_you_mean(name, names.keys()) {
            advice if advice.is_empty() => {
                Err(format!("`{name}` is unknown; add it to [space] or [sizes]"))
            }
            advice => Err(format!("`{name}` is unknown{advice}")),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Result<i64, String> {
        let names = [
            ("A", Meaning::Parameter(0)),
            ("rows", Meaning::Size(0)),
            ("TEXT", Meaning::NoInteger),
        ];
        let names = names.into_iter().map(|(name, meaning)| (name.to_owned(), meaning)).collect();
        let bindings = Bindings { parameters: &[0], sizes: &[10] };
        parse(text, &names)?.evaluate(bindings, Division::MustBeExact("use ceil_div"))
    }

    #[test]
    fn arithmetic_is_that_of_c_on_64_bits() {
        let cases = [
            ("1 + 2 * 3 - -rows % 4", 9),
            ("ceil_div(rows, 4) + ceil_div(-rows, 4) + min(3, 1, 2) * max(A, 5)", 6),
            ("A == 0 || rows / A > 1", 1),
            ("A && rows / A || !(A < rows && rows > 3)", 0),
            ("0x1F + 0o7 + 0b1_0 + 1_000 + true", 1041),
            ("min(rows /* all */, 3,) - --1 // a remark\n + 1", 3),
            ("4611686018427387904 + 1", (1 << 62) + 1),
        ];
        cases
            .into_iter()
            .for_each(|(text, expected)| assert_eq!(value(text), Ok(expected), "{text}"));
    }

    #[test]
    fn a_mistake_names_its_fix() {
        let cases = [
            ("rows / 4", "use ceil_div"),
            ("rows % A", "by zero"),
            ("4611686018427387904 * 2", "64 bits"),
            ("row", "did you mean `rows`"),
            ("TEXT + 1", "no integer"),
            ("A and rows", "&&"),
            ("1.5", "whole numbers"),
            ("[1, 2]", "this is no expression; use"),
            ("1 < rows < 3", "this is no expression"),
            ("(rows", "this is no expression"),
            ("4u32", "whole numbers"),
            ("9223372036854775808", "exceeds 64 bits"),
            ("pow(2, 3)", "no function"),
            ("min(1)", "two arguments"),
            (&format!("{}1{}", "(-".repeat(5000), ")".repeat(5000)), "too long"),
            (&("!".repeat(16000) + "1"), "too long"),
        ];
        cases
            .into_iter()
            .for_each(|(text, fix)| assert!(value(text).unwrap_err().contains(fix), "{text}"));
    }
}
