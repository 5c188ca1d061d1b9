//! What an expression can come to while some parameters are still open. This lets a listing skip
//! most of a huge space that `require` cuts to a few.

use super::expression::{Expression, Operator};

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    low: i64,
    high: i64,
}

const ANY: Bounds = Bounds { low: i64::MIN, high: i64::MAX };
const EITHER: Bounds = Bounds { low: 0, high: 1 };

impl Bounds {
    pub fn exactly(value: i64) -> Self {
        Self { low: value, high: value }
    }

    pub fn of(values: &[i64]) -> Self {
        let widen = |bounds: Self, &value: &i64| Self {
            low: bounds.low.min(value),
            high: bounds.high.max(value),
        };
        values.iter().fold(Self { low: i64::MAX, high: i64::MIN }, widen)
    }

    pub fn is_false(self) -> bool {
        self == Self::exactly(0)
    }

    fn is_true(self) -> bool {
        self.low > 0 || self.high < 0
    }

    /// Of an `operator` that only rises or only falls with each operand, so the corners are its extremes.
    fn by_corners(operator: Operator, a: Self, b: Self) -> Self {
        let mut results = [0; 4];
        let corners = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
        for (result, (a, b)) in results.iter_mut().zip(corners) {
            let Some(value) = operator.apply(a, b) else { return ANY };
            *result = value;
        }
        Self::of(&results)
    }

    /// Every value that `expression` can have without an error lies within these.
    pub fn around(expression: &Expression, parameters: &[Bounds], sizes: &[Bounds]) -> Self {
        let (operator, sides) = match expression {
            Expression::Number(number) => return Bounds::exactly(*number),
            Expression::Parameter(place) => return parameters[*place],
            Expression::Size(place) => return sizes[*place],
            Expression::Binary(operator, sides) => (*operator, sides),
        };
        let a = Self::around(&sides[0], parameters, sizes);
        let b = Self::around(&sides[1], parameters, sizes);
        // What may be an error must stay open, so that the error shows.
        let is_undefined = a == ANY || b == ANY;
        let are_apart = a.high < b.low || b.high < a.low;
        match operator {
            Operator::And if a.is_false() => a,
            Operator::Or if a.is_true() => Bounds::exactly(1),
            _ if is_undefined => ANY,
            _ if a.low == a.high && b.low == b.high => {
                operator.apply(a.low, b.low).map_or(ANY, Bounds::exactly)
            }
            Operator::And if b.is_false() => b,
            Operator::Equal if are_apart => Bounds::exactly(0),
            Operator::NotEqual if are_apart => Bounds::exactly(1),
            Operator::And | Operator::Or | Operator::Equal | Operator::NotEqual => EITHER,
            Operator::Divide | Operator::CeilDiv | Operator::Remainder if !b.is_true() => ANY,
            Operator::Remainder if a.low >= 0 && a.high < b.low => a,
            Operator::Remainder => {
                let most = b.low.saturating_abs().max(b.high.saturating_abs()) - 1;
                Bounds { low: if a.low < 0 { -most } else { 0 }, high: most }
            }
            _ => Bounds::by_corners(operator, a, b),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::expression::{Bindings, Division, Meaning, parse};
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn text() -> impl Strategy<Value = String> {
        let leaf = prop::sample::select(vec!["A", "B", "0", "1", "3", "7"]).prop_map(String::from);
        let signs = vec![
            "+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">=", "&&", "||", "min",
            "ceil_div",
        ];
        leaf.prop_recursive(4, 16, 2, move |inner| {
            (inner.clone(), prop::sample::select(signs.clone()), inner).prop_map(|(a, sign, b)| {
                match sign.len() {
                    ..=2 => format!("({a} {sign} {b})"),
                    _ => format!("{sign}({a}, {b})"),
                }
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 256, failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn every_value_lies_within_the_bounds(text in text(), lows in [-6i64..6, -6i64..6], widths in [0i64..5, 0i64..5]) {
            let names = [("A".to_owned(), Meaning::Parameter(0)), ("B".to_owned(), Meaning::Parameter(1))];
            let expression = parse(&text, &names.into()).unwrap();
            let [a, b] = [0, 1].map(|index| Bounds { low: lows[index], high: lows[index] + widths[index] });
            let bounds = Bounds::around(&expression, &[a, b], &[]);
            for parameters in (a.low..=a.high).flat_map(|a| (b.low..=b.high).map(move |b| [a, b])) {
                match expression.evaluate(Bindings { parameters: &parameters, sizes: &[] }, Division::Truncates) {
                    Ok(value) => prop_assert!((bounds.low..=bounds.high).contains(&value)),
                    Err(_) => prop_assert_eq!(bounds, ANY),
                }
            }
        }
    }
}
