//! From an [`Expression`] to text, in a spec's notation or in that of a language.

use super::{Expression, Operator};

pub(super) const COMPARISON: u8 = 3;
/// Above that of every sign between two sides.
pub(super) const UNARY: u8 = 6;

/// With their precedences. A sign stands before any other that it starts with.
pub(super) const SIGNS: [(Operator, &str, u8); 13] = [
    (Operator::Or, "||", 1),
    (Operator::And, "&&", 2),
    (Operator::Equal, "==", COMPARISON),
    (Operator::NotEqual, "!=", COMPARISON),
    (Operator::LessOrEqual, "<=", COMPARISON),
    (Operator::Less, "<", COMPARISON),
    (Operator::GreaterOrEqual, ">=", COMPARISON),
    (Operator::Greater, ">", COMPARISON),
    (Operator::Add, "+", 4),
    (Operator::Subtract, "-", 4),
    (Operator::Multiply, "*", 5),
    (Operator::Divide, "/", 5),
    (Operator::Remainder, "%", 5),
];
pub(super) const FUNCTIONS: [(Operator, &str); 3] =
    [(Operator::Min, "min"), (Operator::Max, "max"), (Operator::CeilDiv, "ceil_div")];

/// Where a language differs from a spec.
pub(crate) struct Notation<'a> {
    /// By their places.
    pub sizes: &'a [String],
    /// The signs that it spells otherwise.
    pub signs: &'a [(Operator, &'a str)],
    /// An operation on two sides as a text that needs no brackets around it, if it has its own.
    pub call: &'a dyn Fn(Operator, &str, &str) -> Option<String>,
    /// What stands before and after a truth that is used as a number.
    pub as_number: [&'a str; 2],
}

impl Expression {
    /// As a spec would have it, with these names of the `sizes`. The parameters must be filled in.
    pub fn text(&self, sizes: &[String]) -> String {
        self.written(&Notation { sizes, signs: &[], call: &|_, _, _| None, as_number: ["(", ")"] })
    }

    /// The sign or the function's name of `operator` in a spec.
    pub(crate) fn spelling(operator: Operator) -> &'static str {
        let signs = SIGNS.iter().map(|&(operator, sign, _)| (operator, sign));
        signs.chain(FUNCTIONS).find(|(own, _)| *own == operator).map_or("", |(_, name)| name)
    }

    pub(crate) fn written(&self, notation: &Notation<'_>) -> String {
        let (operator, [left, right]) = match self {
            Self::Number(number) => return number.to_string(),
            Self::Size(place) => return notation.sizes[*place].clone(),
            Self::Parameter(_) => unreachable!("only filled-in expressions are written"),
            Self::Binary(operator, sides) => (*operator, &**sides),
        };
        let is_logical = matches!(operator, Operator::And | Operator::Or);
        let side = |side: &Self, least_precedence: u8| {
            let (text, [before, after]) = (side.written(notation), notation.as_number);
            // C compilers warn of an `&&` within an `||` unless it has brackets.
            let is_mixed = side.is_of(Operator::And) && operator == Operator::Or;
            if side.is_truth() && !is_logical {
                format!("{before}{text}{after}")
            } else if side.precedence() < least_precedence || is_mixed {
                format!("({text})")
            } else {
                text
            }
        };
        let (a, b) = match self.precedence() {
            UNARY => (side(left, 0), side(right, 0)),
            own => (side(left, own), side(right, own + 1)),
        };
        let own_sign = notation.signs.iter().find(|(own, _)| *own == operator);
        let sign = own_sign.map_or(Self::spelling(operator), |(_, sign)| sign);
        match (notation.call)(operator, &a, &b) {
            Some(call) => call,
            None if self.precedence() == UNARY => format!("{sign}({a}, {b})"),
            None => format!("{a} {sign} {b}"),
        }
    }

    pub(super) fn precedence(&self) -> u8 {
        let sign = SIGNS.iter().find(|(operator, ..)| self.is_of(*operator));
        sign.map_or(UNARY, |&(.., precedence)| precedence)
    }
}
