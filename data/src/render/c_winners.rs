//! `WINNER_FOR` in C. It is a macro, so that it serves as a constant, and in host and device code alike.

use crate::expression::{Notation, Operator};
use crate::{Branch, Condition, Winners};

/// The one keyword that the macro's text holds, which therefore cannot name an argument.
const KEYWORD: &str = "long";

/// The macro's arguments in brackets, and its text.
pub(super) fn winner_for(winners: &Winners) -> String {
    let test = |Branch { up_to, require, winner }: &Branch| {
        // Beside a condition, an argument below 0 must count as too large.
        let conversion = if require.is_some() { " + 0ULL" } else { "" };
        let mut tests = Vec::new();
        for (size, most) in up_to {
            tests.push(format!("({}){conversion} <= {most}", argument(winners, size)));
        }
        tests.extend(require.iter().map(|condition| format!("({})", holds(winners, condition))));
        format!("{} ? {winner} : ", tests.join(" && "))
    };
    let (branches, last) = winners.tests();
    let arguments: Vec<String> = winners.sizes.iter().map(|size| argument(winners, size)).collect();
    format!("({}) ({}{last})", arguments.join(", "), branches.iter().map(test).collect::<String>())
}

fn argument(winners: &Winners, size: &str) -> String {
    let mut name = size.to_owned();
    while size == KEYWORD && winners.sizes.contains(&name) {
        name.push('_');
    }
    name
}

/// It computes in 64 bits, whatever the types of the arguments. `#if` takes no cast, so there is one
/// only where a part can be below 0.
fn holds(winners: &Winners, condition: &Condition) -> String {
    let is_signed = condition.is_signed();
    let as_number = if is_signed { ["((long long)(", "))"] } else { ["((", ") + 0ULL)"] };
    let widened = |size: &String| as_number.join(&argument(winners, size));
    let sizes: Vec<String> = winners.sizes.iter().map(widened).collect();
    let call = |operator: Operator, a: &str, b: &str| match operator {
        Operator::Min => Some(format!("({a} < {b} ? {a} : {b})")),
        Operator::Max => Some(format!("({a} > {b} ? {a} : {b})")),
        Operator::CeilDiv if is_signed => {
            Some(format!("(({a}) / ({b}) + (({a}) % ({b}) != 0 && ({a} < 0) == ({b} < 0)))"))
        }
        Operator::CeilDiv => Some(format!("(({a}) / ({b}) + (({a}) % ({b}) != 0))")),
        _ => None,
    };
    condition.expression.written(&Notation { sizes: &sizes, signs: &[], call: &call, as_number })
}
