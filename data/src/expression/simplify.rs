//! Works out as much of an expression as the spans of its sizes decide.

use super::{Expression, Operator, Span};

impl Expression {
    /// It has the same value wherever `self` has one and the sizes lie in their spans. Where `self`
    /// divides by zero it may have any, so join [`Expression::divisors_are_not_zero`] first.
    pub fn simplified(&self, parameters: &[i64], sizes: &[Span]) -> Self {
        self.with_span(parameters, sizes).0
    }

    /// [`Expression::simplified`], and a span that holds all its values.
    pub fn with_span(&self, parameters: &[i64], sizes: &[Span]) -> (Self, Span) {
        let (expression, span) = match self {
            Self::Number(number) => (self.clone(), Span::exactly(*number)),
            Self::Parameter(place) => (self.clone(), Span::exactly(parameters[*place])),
            Self::Size(place) => (self.clone(), sizes[*place]),
            Self::Binary(operator, sides) => {
                let (left, a) = sides[0].with_span(parameters, sizes);
                let (right, b) = sides[1].with_span(parameters, sizes);
                let (left, right) = match operator {
                    Operator::And | Operator::Or => (left.decided(a), right.decided(b)),
                    _ => (left, right),
                };
                (shortest(left, *operator, right), a.join(*operator, b))
            }
        };
        (span.value().map_or(expression, Self::Number), span)
    }

    /// As a side of `&&` or `||`, of which only the truth counts.
    fn decided(self, span: Span) -> Self {
        span.truth().map_or(self, |truth| Self::Number(truth.into()))
    }
}

/// `left operator right`, without a step that changes nothing.
fn shortest(left: Expression, operator: Operator, right: Expression) -> Expression {
    use Expression::Number;
    match (left, operator, right) {
        (left, Operator::And, right) => left.and(right),
        (left, Operator::Or, right) => left.or(right),
        (Number(0), Operator::Equal, only) => only.negated(),
        (Number(0), Operator::Add, only)
        | (only, Operator::Add | Operator::Subtract, Number(0))
        | (Number(1), Operator::Multiply, only)
        | (only, Operator::Multiply | Operator::Divide | Operator::CeilDiv, Number(1)) => only,
        (left, operator, right) => left.join(operator, right),
    }
}
