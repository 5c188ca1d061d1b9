//! The planners' own models under other coefficients, for benchmarks/fit.py.

use super::coefficients::Coefficients;
use super::placement::{Placed, Planner};
use super::{Candidate, Request, TileError};
use crate::Profile;

/// One request on one GPU, with room for `N` candidates that are laid out once.
pub struct Trials<'a, const N: usize> {
    planner: Planner<'a>,
    timed_causal_share: Option<f64>,
    placed: [Option<Placed>; N],
    count: usize,
}

impl<'a, const N: usize> Trials<'a, N> {
    /// Takes the first `N` of `candidates`. Attention is ranked for passes with and without a mask
    /// together, but timed as one kind, so it has a `timed_causal_share` of 1 or 0.
    ///
    /// # Errors
    /// If an argument is impossible.
    pub fn new(
        profile: &'a Profile,
        request: &'a Request,
        timed_causal_share: Option<f64>,
        candidates: &[Candidate],
    ) -> Result<Self, TileError> {
        let mut planner = Planner::new(profile, request)?;
        let placed = core::array::from_fn(|index| planner.place(candidates.get(index)?));
        Ok(Self { planner, timed_causal_share, placed, count: candidates.len().min(N) })
    }

    /// For each candidate, the cycles that rank it and those of what was timed. They are infinite
    /// if it does not launch. `None` unless `values` has one for each coefficient.
    pub fn cycles(&self, values: &[f64]) -> Option<impl Iterator<Item = [f64; 2]>> {
        let mut ranking_machine = self.planner.machine;
        ranking_machine.fitted = Coefficients::from_values(values)?;
        let timed_machine = self.timed_causal_share.map(|causal_share| {
            let mut machine = ranking_machine;
            machine.causal_share = causal_share;
            machine
        });
        let problem = &self.planner.problem;
        let cycles = move |placed: &Option<Placed>| {
            let Some(placed) = placed else { return [f64::INFINITY; 2] };
            let ranking = placed.cycles(&ranking_machine, problem);
            let timed = timed_machine.as_ref().map(|machine| placed.cycles(machine, problem));
            [ranking, timed.unwrap_or(ranking)]
        };
        Some(self.placed[..self.count].iter().map(cycles))
    }
}
