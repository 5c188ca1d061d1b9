//! How far two measurements of a field may differ. probe/src/measure/README.md gives the spreads that these
//! come from: a margin is at least twice the largest that was seen.

use core::fmt;

/// The margins of one kind of value.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// Between passes and records on one board.
    pub on_one_board: Margin,
    /// Between healthy boards of one model. Beyond it, a value has drifted.
    pub between_boards: Margin,
    /// What else than the GPU can change the value.
    pub follows: Follows,
}

/// Two values agree if they are within `percent` of the first, or within `slack`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Margin {
    percent: u64,
    slack: u64,
}

/// What can change a value on a healthy GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Follows {
    /// It is the chip's geometry.
    Nothing,
    /// The clock and the driver.
    Conditions,
    /// The host's other work, however idle the GPU is.
    Host,
}

const fn within(percent: u64, slack: u64) -> Margin {
    Margin { percent, slack }
}

const fn tolerance(on_one_board: Margin, between_boards: Margin, follows: Follows) -> Tolerance {
    Tolerance { on_one_board, between_boards, follows }
}

pub(super) const EXACT: Tolerance = tolerance(within(0, 0), within(0, 0), Follows::Nothing);
/// L2's edge depends on the pages that the driver hands out.
pub(super) const SIZE: Tolerance = tolerance(within(5, 0), within(15, 0), Follows::Nothing);
pub(super) const LATENCY: Tolerance = tolerance(within(3, 1), within(10, 1), Follows::Conditions);
pub(super) const RATE: Tolerance = tolerance(within(3, 0), within(10, 0), Follows::Conditions);
pub(super) const HOST_LINK: Tolerance = tolerance(within(30, 0), within(30, 0), Follows::Host);
/// Boards of one model run at one clock, and another clock explains other speeds.
pub(super) const CLOCK_REACHED: Tolerance =
    tolerance(within(3, 0), within(3, 0), Follows::Conditions);
/// A small difference of two large latencies, which depends on the SMs that a board has enabled.
pub(super) const DIFFERENCE: Tolerance =
    tolerance(within(15, 3), within(50, 8), Follows::Conditions);
/// The curve is nearly flat where it is read: 1% of the rate moves the answer by 7%.
pub(super) const IN_FLIGHT: Tolerance =
    tolerance(within(10, 0), within(50, 0), Follows::Conditions);

impl Margin {
    /// Whether `new` confirms `old`.
    pub fn confirms(self, old: u64, new: u64) -> bool {
        old.abs_diff(new) <= self.slack.max(old.saturating_mul(self.percent) / 100)
    }
}

impl fmt::Display for Margin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.percent, self.slack) {
            (0, _) => formatter.write_str("exact"),
            (percent, 0) => write!(formatter, "{percent}%"),
            (percent, slack) => write!(formatter, "{percent}% or {slack}"),
        }
    }
}
