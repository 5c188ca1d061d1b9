//! The arithmetic of a spec and of a winner's conditions, on 64-bit integers.
//!
//! The evaluators that there are compute in floats, evaluate both sides of `&&`, or cannot tell an
//! inexact division, and every kernel crate would build them.

mod logic;
mod parse;
mod simplify;
mod span;
mod write;

pub use gpu_consts_core::internal::Operator;
pub use span::Span;
pub(crate) use write::Notation;

/// A tree. `-a` is `0 - a`, and `!a` is `0 == a`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expression {
    /// A literal, or one of the GPU's constants.
    Number(i64),
    /// By its place in the spec.
    Parameter(usize),
    /// By its place among the sizes.
    Size(usize),
    /// With its left and its right side.
    Binary(Operator, Box<[Expression; 2]>),
}

/// The values of the names in one evaluation.
#[derive(Clone, Copy)]
pub struct Bindings<'a> {
    /// In the spec's order.
    pub parameters: &'a [i64],
    /// Likewise.
    pub sizes: &'a [i64],
}

/// What `/` does with a remainder.
#[derive(Clone, Copy, PartialEq)]
pub enum Division {
    /// As in C.
    Truncates,
    /// With what a remainder would mean, and the fix.
    MustBeExact(&'static str),
}

impl Expression {
    /// `self operator right`
    pub fn join(self, operator: Operator, right: Self) -> Self {
        Self::Binary(operator, Box::new([self, right]))
    }

    /// Whether `test` holds for it, or for a part of it.
    pub fn contains(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        match self {
            _ if test(self) => true,
            Self::Binary(_, sides) => sides[0].contains(test) || sides[1].contains(test),
            _ => false,
        }
    }

    /// Whether it reads the parameter at `place`, or with `None`, any.
    pub fn reads(&self, place: Option<usize>) -> bool {
        self.contains(
            &|part| matches!(part, Self::Parameter(own) if place.is_none_or(|place| place == *own)),
        )
    }

    /// Whether it reads any size.
    pub fn reads_sizes(&self) -> bool {
        self.contains(&|part| matches!(part, Self::Size(_)))
    }

    /// Whether it reads the size at `place`.
    pub fn reads_size(&self, place: usize) -> bool {
        self.contains(&|part| *part == Self::Size(place))
    }

    /// With what `replacement` gives for a part in the place of that part.
    pub fn replaced(&self, replacement: &dyn Fn(&Self) -> Option<Self>) -> Self {
        match (replacement(self), self) {
            (Some(new), _) => new,
            (None, Self::Binary(operator, sides)) => {
                sides[0].replaced(replacement).join(*operator, sides[1].replaced(replacement))
            }
            (None, leaf) => leaf.clone(),
        }
    }

    pub(crate) fn levels(&self) -> usize {
        let Self::Binary(_, sides) = self else { return 0 };
        1 + sides[0].levels().max(sides[1].levels())
    }

    /// Its value, or why it has none, with the fix.
    #[inline]
    pub fn evaluate(&self, bindings: Bindings<'_>, division: Division) -> Result<i64, String> {
        let (operator, [left, right]) = match self {
            Self::Number(number) => return Ok(*number),
            Self::Parameter(place) => return Ok(bindings.parameters[*place]),
            Self::Size(place) => return Ok(bindings.sizes[*place]),
            Self::Binary(operator, sides) => (*operator, &**sides),
        };
        let a = left.evaluate(bindings, division)?;
        if let Some(result) = operator.short_circuit(a) {
            return Ok(result);
        }
        let b = right.evaluate(bindings, division)?;
        match (operator.apply(a, b), division) {
            (None, _) if b == 0 => Err("it divides by zero; rule that out with `require`".into()),
            (None, _) => Err("it exceeds 64 bits; use smaller numbers".into()),
            (_, Division::MustBeExact(reason)) if operator == Operator::Divide && a % b != 0 => {
                Err(format!("{a} / {b} is inexact, so {reason}"))
            }
            (Some(result), _) => Ok(result),
        }
    }

    /// Whether it has a value, and that is not 0.
    pub fn holds(&self, bindings: Bindings<'_>) -> bool {
        self.evaluate(bindings, Division::Truncates).is_ok_and(|value| value != 0)
    }
}
