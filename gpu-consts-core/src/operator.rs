//! The arithmetic of a spec's expressions, which `probe`, a build and `Tunings::winner_for` share.

/// What joins two 64-bit integers. As in C, a comparison gives 1 or 0, and any number but 0 is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
    Min,
    Max,
    CeilDiv,
}

impl Operator {
    /// Whether its right side must not be 0.
    #[inline]
    pub const fn divides(self) -> bool {
        matches!(self, Self::Divide | Self::Remainder | Self::CeilDiv)
    }

    /// Whether it is written as a call.
    pub const fn is_function(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::CeilDiv)
    }

    /// The result, if `left` alone decides it. The right side is then not evaluated.
    #[inline]
    pub const fn short_circuit(self, left: i64) -> Option<i64> {
        match self {
            Self::And if left == 0 => Some(0),
            Self::Or if left != 0 => Some(1),
            _ => None,
        }
    }

    /// `None` if it divides by zero or exceeds 64 bits.
    #[inline]
    pub const fn apply(self, a: i64, b: i64) -> Option<i64> {
        Some(match self {
            Self::Add => return a.checked_add(b),
            Self::Subtract => return a.checked_sub(b),
            Self::Multiply => return a.checked_mul(b),
            Self::Divide => return a.checked_div(b),
            Self::Remainder if b == 0 => return None,
            Self::Remainder => a.wrapping_rem(b),
            Self::CeilDiv => {
                let Some(quotient) = a.checked_div(b) else { return None };
                let was_rounded_down = a % b != 0 && (a < 0) == (b < 0);
                quotient + was_rounded_down as i64
            }
            Self::Min if a < b => a,
            Self::Max if a > b => a,
            Self::Min | Self::Max => b,
            Self::Equal => (a == b) as i64,
            Self::NotEqual => (a != b) as i64,
            Self::Less => (a < b) as i64,
            Self::LessOrEqual => (a <= b) as i64,
            Self::Greater => (a > b) as i64,
            Self::GreaterOrEqual => (a >= b) as i64,
            Self::And => (a != 0 && b != 0) as i64,
            Self::Or => (a != 0 || b != 0) as i64,
        })
    }
}
