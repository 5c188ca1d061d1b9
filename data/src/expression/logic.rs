//! Expressions as conditions.

use super::write::COMPARISON;
use super::{Expression, Operator};

impl Expression {
    /// It always holds.
    pub const TRUE: Self = Self::Number(1);
    /// It never does.
    pub const FALSE: Self = Self::Number(0);

    /// Whether `operator` is its outermost.
    pub fn is_of(&self, operator: Operator) -> bool {
        matches!(self, Self::Binary(own, _) if *own == operator)
    }

    /// Whether it is a comparison, an `&&` or an `||`.
    pub fn is_truth(&self) -> bool {
        self.precedence() <= COMPARISON
    }

    /// 1 where it is not 0.
    pub(super) fn into_truth(self) -> Self {
        match self {
            Self::Number(number) => Self::Number((number != 0).into()),
            _ if self.is_truth() => self,
            _ => self.join(Operator::NotEqual, Self::FALSE),
        }
    }

    /// `self && other`, without a side that is always true.
    pub fn and(self, other: Self) -> Self {
        match (self.into_truth(), other.into_truth()) {
            (Self::Number(1), only) | (only, Self::Number(1)) => only,
            (left, right) => left.join(Operator::And, right),
        }
    }

    /// `self || other`, without a side that is never true.
    pub fn or(self, other: Self) -> Self {
        match (self.into_truth(), other.into_truth()) {
            (Self::Number(0), only) | (only, Self::Number(0)) => only,
            (left, right) => left.join(Operator::Or, right),
        }
    }

    /// `!self || other`
    pub fn implies(self, other: Self) -> Self {
        if other == Self::TRUE { other } else { self.negated().or(other) }
    }

    /// `!self`, as in `a > b` for `a <= b`.
    pub fn negated(self) -> Self {
        let (operator, [left, right]) = match self.into_truth() {
            Self::Binary(operator, sides) => (operator, *sides),
            number => return Self::Number((number == Self::FALSE).into()),
        };
        let opposite = match operator {
            Operator::And => return left.negated().or(right.negated()),
            Operator::Or => return left.negated().and(right.negated()),
            Operator::Equal => Operator::NotEqual,
            Operator::Less => Operator::GreaterOrEqual,
            Operator::LessOrEqual => Operator::Greater,
            Operator::Greater => Operator::LessOrEqual,
            Operator::GreaterOrEqual => Operator::Less,
            _ => Operator::Equal,
        };
        left.join(opposite, right)
    }

    /// Adds each side of its outermost `&&`s to `list`, unless that has it or it is always true.
    pub fn add_conjuncts_to(self, list: &mut Vec<Self>) {
        match self.into_truth() {
            Self::Binary(Operator::And, sides) => {
                let [left, right] = *sides;
                left.add_conjuncts_to(list);
                right.add_conjuncts_to(list);
            }
            other if other == Self::TRUE || list.contains(&other) => {}
            other => list.push(other),
        }
    }

    /// The condition that it divides by no zero. That itself never does.
    pub fn divisors_are_not_zero(&self) -> Self {
        self.at_each_step(&|operator, [_, divisor]| {
            if operator.divides() { divisor.clone().into_truth() } else { Self::TRUE }
        })
    }

    /// The condition that no `/` leaves a remainder.
    pub fn divisions_are_exact(&self) -> Self {
        self.at_each_step(&|operator, sides| match operator {
            Operator::Divide => {
                Self::Binary(Operator::Remainder, Box::new(sides.clone())).negated()
            }
            _ => Self::TRUE,
        })
    }

    /// The condition that each operation which an evaluation reaches gets what it `needs`.
    fn at_each_step(&self, needs: &dyn Fn(Operator, &[Self; 2]) -> Self) -> Self {
        let Self::Binary(operator, sides) = self else { return Self::TRUE };
        let (of_left, of_right) = (sides[0].at_each_step(needs), sides[1].at_each_step(needs));
        let of_right = match operator {
            Operator::And => sides[0].clone().implies(of_right),
            Operator::Or => sides[0].clone().negated().implies(of_right),
            _ => of_right,
        };
        of_left.and(of_right).and(needs(*operator, sides))
    }
}
