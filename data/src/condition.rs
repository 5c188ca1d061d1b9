//! What one of a profile's winners needs of the sizes, and the form in which generated code tests it.

use crate::expression::{Bindings, Expression, Operator, Span};
use crate::is_identifier;
use std::fmt;

/// Compilers limit the depth of brackets, and Python 3.6 the most.
const MOST_LEVELS: usize = 40;
/// Of operators, names and numbers in C, whose macro repeats the sides of each function.
const MOST_TERMS: usize = 1000;
const COPIES_IN_A_FUNCTION: usize = 3;
/// No argument above 2 to this power is tested, so that each is a positive `i64`.
const ARGUMENT_BITS: i32 = 62;

/// An expression of sizes alone, such as `k % 32 == 0 && k <= 1024`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// The name of each [`Expression::Size`].
    pub(crate) sizes: Vec<String>,
    pub(crate) expression: Expression,
}

impl Condition {
    /// Any identifier is taken for a size. An error names the fix.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut sizes: Vec<String> = Vec::new();
        let expression = Expression::parse(text, &mut |name| {
            if !is_identifier(name) {
                return Err(format!("`{name}` is no name of a size"));
            }
            let place = sizes.iter().position(|known| known == name).unwrap_or(sizes.len());
            if place == sizes.len() {
                sizes.push(name.to_owned());
            }
            Ok(Expression::Size(place))
        })?;
        let is_short = |expression: &Expression| {
            expression.levels() <= MOST_LEVELS && terms(expression) <= MOST_TERMS
        };
        let condition = Self { sizes, expression };
        if is_short(&condition.expression) && is_short(&condition.guarded()) {
            Ok(condition)
        } else {
            Err("the condition is too long for `winner_for`".to_owned())
        }
    }

    /// Whether it holds at the sizes that `value_of` tells. It does not where one is unknown, or
    /// where it overflows or divides by zero.
    pub fn holds(&self, value_of: impl Fn(&str) -> Option<i64>) -> bool {
        let sizes: Option<Vec<i64>> = self.sizes.iter().map(|name| value_of(name)).collect();
        sizes
            .is_some_and(|sizes| self.expression.holds(Bindings { parameters: &[], sizes: &sizes }))
    }

    /// Its tree.
    pub fn expression(&self) -> &Expression {
        &self.expression
    }

    /// The same condition on these `arguments`, which are all its sizes or more. It divides by no zero.
    pub(crate) fn on_arguments(&self, arguments: &[String]) -> Self {
        let expression = self.guarded().replaced(&|part| {
            let Expression::Size(place) = part else { return None };
            arguments.iter().position(|name| *name == self.sizes[*place]).map(Expression::Size)
        });
        Self { sizes: arguments.to_vec(), expression }
    }

    /// For each size, a limit up to which nothing overflows. The limits are the `usual` sizes times
    /// a common power of two. `None` if it overflows at any size.
    pub(crate) fn safe_limits(&self, usual: &[i64]) -> Option<Vec<i64>> {
        let scaled = |size: i64, shift: i32| {
            let bits = (size.max(1) as u64).next_power_of_two().ilog2() as i32;
            1 << (bits + shift).clamp(0, ARGUMENT_BITS)
        };
        (-ARGUMENT_BITS..=ARGUMENT_BITS)
            .rev()
            .map(|shift| usual.iter().map(|&size| scaled(size, shift)).collect::<Vec<i64>>())
            .find(|limits| magnitude(&self.expression, limits).is_some())
    }

    /// Whether a part of it can be below 0, where the languages divide differently.
    pub(crate) fn is_signed(&self) -> bool {
        self.expression.contains(&|part| {
            part.is_of(Operator::Subtract) || matches!(part, Expression::Number(..0))
        })
    }

    /// Each divisor is tested before it is used.
    fn guarded(&self) -> Expression {
        let whole = self.expression.divisors_are_not_zero().and(self.expression.clone());
        let mut conjuncts = Vec::new();
        whole
            .simplified(&[], &vec![Span::NOT_NEGATIVE; self.sizes.len()])
            .add_conjuncts_to(&mut conjuncts);
        conjuncts.into_iter().fold(Expression::TRUE, Expression::and)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.expression.text(&self.sizes))
    }
}

fn terms(expression: &Expression) -> usize {
    let Expression::Binary(operator, sides) = expression else { return 1 };
    let copies = if operator.is_function() { COPIES_IN_A_FUNCTION } else { 1 };
    terms(&sides[0]).saturating_add(terms(&sides[1])).saturating_mul(copies).saturating_add(1)
}

/// No value is further from 0 while the sizes are within `limits`. `None` if a part may overflow.
fn magnitude(expression: &Expression, limits: &[i64]) -> Option<i64> {
    let (operator, sides) = match expression {
        Expression::Number(number) => return number.checked_abs(),
        Expression::Size(place) => return Some(limits[*place]),
        Expression::Parameter(_) => return None,
        Expression::Binary(operator, sides) => (operator, sides),
    };
    let (a, b) = (magnitude(&sides[0], limits)?, magnitude(&sides[1], limits)?);
    match operator {
        Operator::Add | Operator::Subtract => a.checked_add(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::Divide | Operator::CeilDiv => Some(a),
        Operator::Remainder => Some(a.min(b)),
        Operator::Min | Operator::Max => Some(a.max(b)),
        _ => Some(1),
    }
}
