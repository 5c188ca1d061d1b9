//! Grids and loops such as `n / BLOCK`, which are right only for sizes that are a multiple of the divisor.

use super::Constant;
use super::body::Body;
use super::outline::{AXES, parameter_name};
use super::sources::Sources;
use super::term::{Number, Operator, Term};
use super::tokens::Span;
use super::trace::trace;

/// Beside one of these, a size is held against an index, so that a last part may be short.
const GUARD_SIGNS: [&str; 6] = ["<", "<=", ">", ">=", "-", "%"];

/// One that is right only without a remainder.
pub struct Division {
    /// `None` unless the sources fix it, so that every run has this size.
    pub size: Option<i64>,
    pub divisor: Term,
}

/// Those in `grid` by `constant` whose quotient is not seen to be rounded up.
pub fn exact_divisions(grid: &Term, constant: &Constant<'_>) -> Vec<Division> {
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
    let exact_division = |&part: &&Term| match part {
        Term::Binary(Operator::Divide, size, divisor)
            if constant.is_in(divisor) && !is_padded(size, constant) && !has_spare_block(part) =>
        {
            Some(Division::of(size, (**divisor).clone()))
        }
        _ => None,
    };
    parts.iter().filter_map(exact_division).collect()
}

/// Those of the arguments of a kernel with this `block`: `n / TILE` and
/// `for (k = 0; k < n; k += TILE)`, unless it also guards against the rest.
pub fn divisions_within(sources: &Sources, body: &Body<'_>, block: &[Term; 3]) -> Vec<Division> {
    let tokens = body.tokens(sources);
    let term = |span: Span| {
        let axis = AXES.iter().position(|axis| tokens.are_at(span.start, &["blockDim", ".", axis]));
        axis.map_or_else(|| trace(sources, body.file, &span, 0), |axis| block[axis].clone())
    };
    // What steps the loop whose condition ends in the size at this token.
    let step = |size: usize| {
        let counter = tokens.word(size.checked_sub(2)?);
        let is_loop = tokens.are_at(size.checked_sub(5)?, &["=", "0", ";", counter, "<"])
            && tokens.are_at(size + 1, &[";", counter, "+="]);
        is_loop.then(|| tokens.expression(size + 4))
    };
    let is_guard = |size: usize| {
        let has_sign = [tokens.before(size), tokens.word(size + 1)]
            .iter()
            .any(|own| GUARD_SIGNS.contains(own));
        let is_in_minimum = tokens.parent(size).is_some_and(|open| tokens.before(open) == "min");
        (has_sign || is_in_minimum) && step(size).is_none()
    };
    let mut divisions = Vec::new();
    for parameter in &body.function.parameters {
        let name = tokens.word(parameter_name(tokens, parameter));
        let places = (parameter.end..body.function.span.end).filter(|&at| tokens.word(at) == name);
        let places = Vec::from_iter(places);
        for (index, &size) in places.iter().enumerate() {
            // A guard on the threads, such as `if (column >= n) return`, comes before and mends no loop.
            if places[index + 1..].iter().any(|&later| is_guard(later)) {
                continue;
            }
            let is_divided = tokens.word(size + 1) == "/";
            let divisor =
                if is_divided { Some(size + 2..tokens.skip(size + 2)) } else { step(size) };
            divisions.extend(divisor.map(|span| Division::of(&term(size..size + 1), term(span))));
        }
    }
    divisions
}

impl Division {
    fn of(size: &Term, divisor: Term) -> Self {
        // A variable's first value may be replaced unseen, as by `scanf`.
        let is_fixed = |number: &&Number| number.owner.is_none() || number.is_constant();
        Self { size: size.value().filter(|_| size.numbers().iter().all(is_fixed)), divisor }
    }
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
