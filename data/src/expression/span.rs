//! What an expression can come to over many sizes at once: an interval with a congruence.
//!
//! The arithmetic is that of whole numbers without a limit. What divides by zero has no value, so
//! any span holds it.

use super::Operator;

/// As an end, it stands for no end. Its quotient by any finite end is still beyond 64 bits.
const ENDLESS: i128 = i128::MAX;
/// No finite end, modulus or residue is larger, so that the product of two fits.
const LARGEST: i128 = 1 << 63;

/// The numbers from `low` to `high` that leave `residue` when they are divided by `modulus`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    low: i128,
    high: i128,
    /// 0 for a single number, which is then the residue.
    modulus: i128,
    residue: i128,
}

impl Span {
    /// Every number of 64 bits.
    pub const ANY: Self =
        Self { low: i64::MIN as i128, high: i64::MAX as i128, modulus: 1, residue: 0 };
    /// Those from 0 up.
    pub const NOT_NEGATIVE: Self = Self { low: 0, ..Self::ANY };
    const EITHER: Self = Self { high: 1, ..Self::NOT_NEGATIVE };

    /// That one number.
    pub fn exactly(value: i64) -> Self {
        Self::stepping(value, value, 1)
    }

    /// `first`, and each `step` from it up to `last`.
    pub fn stepping(first: i64, last: i64, step: i64) -> Self {
        Self::new([first.into(), last.into()], step.into(), first.into())
    }

    /// Its first and last number within 64 bits, and the step, which is 0 if it has only one.
    pub fn steps(self) -> (i64, i64, i64) {
        let fitted = |number: i128| number.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        (fitted(self.low), fitted(self.high), fitted(self.modulus))
    }

    /// Its number, if it has only one.
    pub fn value(self) -> Option<i64> {
        i64::try_from(self.residue).ok().filter(|_| self.modulus == 0)
    }

    /// Whether all its numbers are true, or none. `None` if it has both.
    pub(super) fn truth(self) -> Option<bool> {
        if self.low > 0 || self.high < 0 || self.residue != 0 {
            return Some(true);
        }
        (self.modulus == 0).then_some(false)
    }

    /// It holds `a operator b` for every `a` of `self` and `b` of `other`.
    pub fn join(self, operator: Operator, other: Self) -> Self {
        let (a, b) = (self, other);
        let shared = || gcd(a.modulus, b.modulus);
        let truth = match operator {
            Operator::Add => {
                return Self::new(
                    corners(a, b, i128::saturating_add),
                    shared(),
                    a.residue + b.residue,
                );
            }
            Operator::Subtract => {
                return Self::new(
                    corners(a, b, i128::saturating_sub),
                    shared(),
                    a.residue - b.residue,
                );
            }
            Operator::Multiply => {
                let modulus = gcd(a.modulus * gcd(b.modulus, b.residue), b.modulus * a.residue);
                return Self::new(
                    corners(a, b, i128::saturating_mul),
                    modulus,
                    a.residue * b.residue,
                );
            }
            Operator::Divide => return a.quotient(b, |a, b| a / b),
            Operator::CeilDiv => return a.quotient(b, ceil_div),
            Operator::Remainder => return a.remainder(b),
            Operator::Min | Operator::Max => {
                let ends =
                    corners(a, b, if operator == Operator::Min { i128::min } else { i128::max });
                return Self::new(ends, gcd(shared(), a.residue - b.residue), a.residue);
            }
            Operator::And | Operator::Or => {
                let deciding = Some(operator == Operator::Or);
                match (a.truth(), b.truth()) {
                    (left, right) if left == deciding || right == deciding => deciding,
                    (left, right) => left.and(right),
                }
            }
            Operator::Equal => a.join(Operator::Subtract, b).truth().map(|differs| !differs),
            Operator::NotEqual => a.join(Operator::Subtract, b).truth(),
            Operator::Less => a.is_less(b),
            Operator::Greater => b.is_less(a),
            Operator::LessOrEqual => b.is_less(a).map(|is_greater| !is_greater),
            Operator::GreaterOrEqual => a.is_less(b).map(|is_less| !is_less),
        };
        truth.map_or(Self::EITHER, |truth| Self::exactly(truth.into()))
    }

    fn is_less(self, other: Self) -> Option<bool> {
        if self.high < other.low { Some(true) } else { (self.low >= other.high).then_some(false) }
    }

    fn quotient(self, divisor: Self, divide: fn(i128, i128) -> i128) -> Self {
        let ends = match (divisor.low, divisor.high) {
            (0, 0) => [0, 0],
            (0, _) => corners(self, Self { low: 1, ..divisor }, divide),
            (..0, 0..) => [-self.magnitude(), self.magnitude()],
            _ => corners(self, divisor, divide),
        };
        // Below 0 a quotient is rounded the other way, unless it is exact.
        match divisor.value().map(i128::from) {
            Some(by @ 1..)
                if self.modulus % by == 0 && (self.low >= 0 || self.residue % by == 0) =>
            {
                Self::new(ends, self.modulus / by, divide(self.residue, by))
            }
            _ => Self::new(ends, 1, 0),
        }
    }

    fn remainder(self, divisor: Self) -> Self {
        if divisor.value() == Some(0) {
            return divisor;
        }
        let quotient = self.join(Operator::Divide, divisor);
        if quotient.value() == Some(0) || quotient.value().and(divisor.value()).is_some() {
            return self.join(Operator::Subtract, quotient.join(Operator::Multiply, divisor));
        }
        let most = divisor.magnitude() - 1;
        let modulus = gcd(self.modulus, gcd(divisor.modulus, divisor.residue));
        Self::new([self.low.clamp(-most, 0), self.high.clamp(0, most)], modulus, self.residue)
    }

    fn magnitude(self) -> i128 {
        self.low.abs().max(self.high.abs())
    }

    /// What is too large to keep is weakened, and the ends move in to the nearest numbers that it has.
    fn new([low, high]: [i128; 2], modulus: i128, residue: i128) -> Self {
        let mut low = if low < -LARGEST { -ENDLESS } else { low.min(LARGEST) };
        let mut high = if high > LARGEST { ENDLESS } else { high.max(-LARGEST) };
        let (modulus, residue) = if (1..=LARGEST).contains(&modulus) {
            (modulus, residue.rem_euclid(modulus))
        } else {
            (1, 0)
        };
        if low > -LARGEST && low < LARGEST {
            low = (low + (residue - low).rem_euclid(modulus)).min(high).min(LARGEST);
        }
        if high > -LARGEST && high < LARGEST {
            high = (high - (high - residue).rem_euclid(modulus)).max(low).max(-LARGEST);
        }
        if low == high {
            return Self { low, high, modulus: 0, residue: low };
        }
        Self { low, high, modulus, residue }
    }
}

/// The least and the greatest result of an `operation` that only rises or only falls with each side.
fn corners(a: Span, b: Span, operation: fn(i128, i128) -> i128) -> [i128; 2] {
    let mut ends = [ENDLESS, -ENDLESS];
    for (a, b) in [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)] {
        let result = operation(a, b);
        ends = [ends[0].min(result), ends[1].max(result)];
    }
    ends
}

fn ceil_div(a: i128, b: i128) -> i128 {
    a / b + i128::from(a % b != 0 && (a < 0) == (b < 0))
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}
