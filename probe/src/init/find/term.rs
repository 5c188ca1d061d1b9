//! An integer expression with its names resolved, down to the numbers in the sources.

use super::outline::Kind;
use std::ops::Range;

/// Of an expression with many alternatives, only these are looked at.
const MAX_READINGS: usize = 64;

/// A number as it is written somewhere, which a patch can replace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Number {
    pub file: usize,
    pub bytes: Range<usize>,
    pub value: i64,
    /// What must stay to keep its type, such as `u` or `.0f`.
    pub suffix: String,
    /// The definition whose whole value it is.
    pub owner: Option<(String, Kind)>,
}

#[derive(Clone, Debug)]
pub enum Term {
    Number(Number),
    Binary(Operator, Box<Term>, Box<Term>),
    /// One of these: the branches of `?:`, `#if` or `min`, or the arguments of several calls.
    Either(Vec<Term>),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// A division inside `ceil`, or by a function such as `ceil_div`.
    DivideUp,
    Remainder,
    ShiftLeft,
    /// One whose value does not matter here, such as a comparison.
    Other,
}

impl Number {
    pub fn name(&self) -> Option<&str> {
        self.owner.as_ref().map(|(name, _)| name.as_str())
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.owner, Some((_, Kind::Macro | Kind::Constant)))
    }

    pub fn is_at(&self, other: &Self) -> bool {
        self.file == other.file && self.bytes == other.bytes
    }
}

impl Operator {
    pub fn sign(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide | Self::DivideUp => "/",
            Self::Remainder => "%",
            Self::ShiftLeft => "<<",
            Self::Other => "?",
        }
    }
}

impl Term {
    pub fn binary(operator: Operator, left: Self, right: Self) -> Self {
        Self::Binary(operator, Box::new(left), Box::new(right))
    }

    pub fn either(mut terms: Vec<Self>) -> Self {
        if terms.len() == 1 { terms.remove(0) } else { Self::Either(terms) }
    }

    /// Itself and all that it is made of.
    pub fn parts(&self) -> Vec<&Self> {
        let children = match self {
            Self::Binary(_, left, right) => vec![&**left, &**right],
            Self::Either(terms) => terms.iter().collect(),
            Self::Number(_) | Self::Unknown => Vec::new(),
        };
        [self].into_iter().chain(children.into_iter().flat_map(Self::parts)).collect()
    }

    pub fn numbers(&self) -> Vec<&Number> {
        self.parts().into_iter().filter_map(Self::number).collect()
    }

    pub fn number(&self) -> Option<&Number> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    /// The numbers that it joins with these operators alone, such as the factors of a product.
    pub fn operands(&self, operators: &[Operator]) -> Vec<&Number> {
        match self {
            Self::Number(number) => vec![number],
            Self::Binary(operator, left, right) if operators.contains(operator) => {
                [left.operands(operators), right.operands(operators)].concat()
            }
            Self::Either(terms) => terms.iter().flat_map(|term| term.operands(operators)).collect(),
            Self::Binary(..) | Self::Unknown => Vec::new(),
        }
    }

    /// The terms without alternatives that it may stand for.
    pub fn readings(&self) -> Vec<Self> {
        match self {
            Self::Number(_) => vec![self.clone()],
            Self::Binary(operator, left, right) => {
                let (lefts, rights) = (left.readings(), right.readings());
                let pairs =
                    lefts.iter().flat_map(|left| rights.iter().map(move |right| (left, right)));
                let join = |(left, right): (&Self, &Self)| {
                    Self::binary(*operator, left.clone(), right.clone())
                };
                pairs.take(MAX_READINGS).map(join).collect()
            }
            Self::Either(terms) => {
                terms.iter().flat_map(Self::readings).take(MAX_READINGS).collect()
            }
            Self::Unknown => Vec::new(),
        }
    }

    /// The power with which it grows in the numbers that are `chosen`.
    pub fn degree(&self, chosen: &dyn Fn(&Number) -> bool) -> i32 {
        match self {
            Self::Number(number) => chosen(number).into(),
            Self::Binary(Operator::Multiply, left, right) => {
                left.degree(chosen) + right.degree(chosen)
            }
            Self::Binary(Operator::Divide | Operator::DivideUp, left, right) => {
                left.degree(chosen) - right.degree(chosen)
            }
            Self::Binary(Operator::Remainder | Operator::Other, ..) | Self::Unknown => 0,
            Self::Binary(_, left, right) => left.degree(chosen).max(right.degree(chosen)),
            Self::Either(terms) => terms.iter().map(|term| term.degree(chosen)).max().unwrap_or(0),
        }
    }

    pub fn value(&self) -> Option<i64> {
        self.value_with(&|number| number.value)
    }

    pub fn value_with(&self, value_of: &dyn Fn(&Number) -> i64) -> Option<i64> {
        match self {
            Self::Number(number) => Some(value_of(number)),
            Self::Binary(operator, left, right) => {
                let (left, right) = (left.value_with(value_of)?, right.value_with(value_of)?);
                match operator {
                    Operator::Add => left.checked_add(right),
                    Operator::Subtract => left.checked_sub(right),
                    Operator::Multiply => left.checked_mul(right),
                    Operator::Divide => left.checked_div(right),
                    Operator::DivideUp => {
                        left.checked_add(right)?.checked_sub(1)?.checked_div(right)
                    }
                    Operator::Remainder => left.checked_rem(right),
                    Operator::ShiftLeft => {
                        left.checked_mul(2i64.checked_pow(right.try_into().ok()?)?)
                    }
                    Operator::Other => None,
                }
            }
            Self::Either(_) | Self::Unknown => None,
        }
    }
}

/// The value and the suffix of a literal that is a whole number, such as `0x100u` or `256.0f`.
pub fn literal(word: &str) -> Option<(i64, &str)> {
    let (radix, rest) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &word[2..]),
        [b'0', b'0'..=b'9', ..] => (8, word),
        [b'0'..=b'9', ..] => (10, word),
        _ => return None,
    };
    let is_digit = |character: char| character.is_digit(radix) || character == '\'';
    let (digits, suffix) =
        rest.split_at(rest.find(|character| !is_digit(character)).unwrap_or(rest.len()));
    let allowed = if radix == 10 && suffix.starts_with('.') { ".0fF" } else { "uUlL" };
    let value = i64::from_str_radix(&digits.replace('\'', ""), radix).ok()?;
    suffix.chars().all(|character| allowed.contains(character)).then_some((value, suffix))
}
