//! What the user lets a tuning spend.

use std::time::{Duration, Instant};

/// Whatever the budget, the finals have this many rounds, which a median needs.
pub const LEAST_ROUNDS: usize = 3;

pub struct Limits {
    pub start: Instant,
    pub budget: Option<Duration>,
    pub evaluations: Option<usize>,
    pub seed: u64,
}

impl Limits {
    /// When this `share` of the budget is used up.
    pub fn after(&self, share: f64) -> Option<Instant> {
        self.start.checked_add(self.budget?.mul_f64(share))
    }

    pub fn is_past(&self, share: f64) -> bool {
        self.after(share).is_some_and(|deadline| Instant::now() >= deadline)
    }
}
