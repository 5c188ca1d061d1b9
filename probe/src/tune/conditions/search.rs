//! Proves that one condition holds throughout a box of sizes, or finds where it does not.
//!
//! The spans of the sizes decide a part of the claim. While a part is left, one size is split: by its
//! remainders where a `%` is open, and else into a lower and a higher half.

use gpu_consts_data::expression::{Bindings, Division, Expression, Operator, Span};

/// A proof gives up after this many boxes, which takes some milliseconds.
const MOST_BOXES: usize = 10_000;
/// A size is split into the remainders of no larger prime.
const LARGEST_PRIME: i64 = 1 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Holds,
    FailsAt(Vec<i64>),
    Unknown,
}

/// Whether `goal` holds at all `sizes` where each of `premises` does.
pub fn follows(goal: &Expression, premises: &[Expression], sizes: &[Span]) -> Finding {
    if premises.contains(goal) || follows_by_shared_part(goal, premises, sizes) {
        return Finding::Holds;
    }
    // A premise about other sizes would only multiply the boxes.
    let shares_a_size = |premise: &&Expression| {
        (0..sizes.len()).any(|place| premise.reads_size(place) && goal.reads_size(place))
    };
    let claim = |premises: Vec<Expression>| {
        premises.into_iter().fold(Expression::TRUE, Expression::and).implies(goal.clone())
    };
    let related: Vec<Expression> = premises.iter().filter(shares_a_size).cloned().collect();
    let has_all = related.len() == premises.len();
    match search(claim(related), sizes) {
        Finding::FailsAt(_) | Finding::Unknown if !has_all => {
            search(claim(premises.to_vec()), sizes)
        }
        finding => finding,
    }
}

/// Where the sizes stand in only one part, as in `m * n % 64 == 0`, that part counts as a single size.
/// A premise that holds has computed it, so it has 64 bits.
fn follows_by_shared_part(goal: &Expression, premises: &[Expression], sizes: &[Span]) -> bool {
    let part = part_with_sizes(goal);
    let as_size = |expression: &Expression| {
        expression.replaced(&|own| (own == part).then_some(Expression::Size(0)))
    };
    let alike = premises.iter().filter(|premise| part_with_sizes(premise) == part);
    let premise = alike.map(as_size).fold(Expression::TRUE, Expression::and);
    if premise == Expression::TRUE || matches!(part, Expression::Size(_)) {
        return false;
    }
    let (first, last, _) = part.with_span(&[], sizes).1.steps();
    search(premise.implies(as_size(goal)), &[Span::stepping(first, last, 1)]) == Finding::Holds
}

/// The smallest part that holds every mention of a size.
fn part_with_sizes(expression: &Expression) -> &Expression {
    let Expression::Binary(_, sides) = expression else { return expression };
    match sides.each_ref().map(Expression::reads_sizes) {
        [true, false] => part_with_sizes(&sides[0]),
        [false, true] => part_with_sizes(&sides[1]),
        _ => expression,
    }
}

fn search(claim: Expression, sizes: &[Span]) -> Finding {
    let mut open = vec![(claim, sizes.to_vec())];
    for _ in 0..MOST_BOXES {
        let Some((claim, sizes)) = open.pop() else { return Finding::Holds };
        let rest = claim.simplified(&[], &sizes);
        if rest == Expression::TRUE {
            continue;
        }
        let sample: Vec<i64> = sizes.iter().map(|&span| nearest_to_zero(span)).collect();
        if claim.evaluate(Bindings { parameters: &[], sizes: &sample }, Division::Truncates)
            == Ok(0)
        {
            return Finding::FailsAt(sample);
        }
        let Some((place, parts)) =
            by_remainders(&rest, 1, &sizes).or_else(|| in_halves(&rest, &sizes))
        else {
            return Finding::Unknown;
        };
        for part in parts.into_iter().rev() {
            let mut sizes = sizes.clone();
            sizes[place] = part;
            open.push((rest.clone(), sizes));
        }
    }
    Finding::Unknown
}

fn nearest_to_zero(span: Span) -> i64 {
    match span.steps() {
        (first, 0.., step) if first < 0 => first.rem_euclid(step),
        (_, last @ ..0, _) => last,
        (first, ..) => first,
    }
}

/// A size to split and its parts, so that `expression` comes nearer to one remainder of `modulus`.
fn by_remainders(
    expression: &Expression,
    modulus: i64,
    sizes: &[Span],
) -> Option<(usize, Vec<Span>)> {
    let (operator, [left, right]) = match expression {
        Expression::Size(place) => return Some((*place, remainders(sizes[*place], modulus)?)),
        Expression::Binary(operator, sides) => (*operator, &**sides),
        _ => return None,
    };
    let of_sides = match (operator, right) {
        (Operator::Remainder, Expression::Number(divisor)) => divisor.checked_abs()?,
        (Operator::Divide | Operator::CeilDiv, Expression::Number(divisor)) if modulus > 1 => {
            modulus.checked_mul(divisor.checked_abs()?)?
        }
        (Operator::Add | Operator::Subtract | Operator::Multiply, _) => modulus,
        _ => 1,
    };
    by_remainders(left, of_sides, sizes).or_else(|| by_remainders(right, of_sides, sizes))
}

/// `span` by the least prime that its step lacks of being a multiple of `modulus`.
fn remainders(span: Span, modulus: i64) -> Option<Vec<Span>> {
    let (first, last, step) = span.steps();
    let lacking = modulus / gcd(modulus, step).max(1);
    let prime = (2..=LARGEST_PRIME.min(lacking)).find(|prime| lacking % prime == 0)?;
    let longer_step = step.checked_mul(prime)?;
    let firsts = (0..prime).filter_map(|index| first.checked_add(index * step));
    let parts = firsts.filter(|&own| own <= last).map(|own| Span::stepping(own, last, longer_step));
    Some(parts.collect())
}

/// The size of `expression` that is the widest by the ratio of its ends, and its halves. The half
/// that is nearer to 0 comes first.
fn in_halves(expression: &Expression, sizes: &[Span]) -> Option<(usize, Vec<Span>)> {
    let width = |place: &usize| {
        let (first, last, _) = sizes[*place].steps();
        first.abs_diff(last) as f64 / (nearest_to_zero(sizes[*place]).unsigned_abs() as f64 + 1.0)
    };
    let read = (0..sizes.len()).filter(|&place| expression.reads_size(place));
    let place = read.max_by(|a, b| width(a).total_cmp(&width(b)))?;
    let (first, last, step) = sizes[place].steps();
    let middle = match (first, last) {
        (..0, 0..) => -1,
        // Sizes are spread on a log scale.
        (0.., _) if first.max(1) < last / 4 => first.max(1).isqrt() * last.isqrt(),
        _ => first + (last - first - 1) / 2,
    };
    let end_of_lower = middle - (middle.abs_diff(first) % step.unsigned_abs()) as i64;
    let mut halves = vec![
        Span::stepping(first, end_of_lower, step),
        Span::stepping(end_of_lower + step, last, step),
    ];
    if first < 0 {
        halves.reverse();
    }
    Some((place, halves))
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
