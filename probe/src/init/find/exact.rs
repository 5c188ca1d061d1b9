//! Grids such as `n / BLOCK`, which are right only for sizes that are a multiple of the divisor.

use super::Constant;
use super::term::{Operator, Term};

/// The divisors in `grid` that have `constant`, and whose quotient is not seen to be rounded up.
pub fn exact_divisors<'t>(grid: &'t Term, constant: &Constant<'_>) -> Vec<&'t Term> {
    let parts = grid.parts();
    // As in `n % BLOCK ? n / BLOCK + 1 : n / BLOCK`.
    let is_remainder = |part: &&Term| matches!(part, Term::Binary(Operator::Remainder, _, by) if constant.is_in(by));
    if parts.iter().any(is_remainder) {
        return Vec::new();
    }
    // As in `(n - 1) / BLOCK + 1`.
    let has_spare_block = |quotient: &Term| {
        parts.iter().any(|part| match part {
            Term::Binary(Operator::Add, left, right) => [(left, right), (right, left)]
                .iter()
                .any(|(own, other)| std::ptr::eq(&***own, quotient) && other.value() == Some(1)),
            _ => false,
        })
    };
    let exact_divisor = |&part: &&'t Term| match part {
        Term::Binary(Operator::Divide, size, divisor)
            if constant.is_in(divisor) && !is_padded(size, constant) && !has_spare_block(part) =>
        {
            Some(&**divisor)
        }
        _ => None,
    };
    parts.iter().filter_map(exact_divisor).collect()
}

/// Whether `size` grows with `constant`, as `n + BLOCK - 1` and `blocks * BLOCK` do.
fn is_padded(size: &Term, constant: &Constant<'_>) -> bool {
    match size {
        Term::Number(number) => constant.has(number),
        Term::Binary(Operator::Add | Operator::Multiply, left, right) => {
            is_padded(left, constant) || is_padded(right, constant)
        }
        Term::Binary(Operator::Subtract, left, _) => is_padded(left, constant),
        Term::Either(terms) => terms.iter().any(|term| is_padded(term, constant)),
        Term::Binary(..) | Term::Unknown => false,
    }
}
