//! The planners' own models under other coefficients, for benchmarks/fit.py.

use super::coefficients::Coefficients;
use super::placement::{Placed, Planner};
use super::{Candidate, Request, TileError};
use crate::Profile;

/// One request on one GPU, with room for `N` candidates that are laid out once.
pub struct Trials<'a, const N: usize> {
    planner: Planner<'a>,
    placed: [Option<Placed>; N],
    count: usize,
}

impl<'a, const N: usize> Trials<'a, N> {
    /// Takes the first `N` of `candidates`. The estimates for attention are of one kind of pass,
    /// as a timing is.
    ///
    /// # Errors
    /// If an argument is impossible.
    pub fn new(
        profile: &'a Profile,
        request: &'a Request,
        is_causal: bool,
        candidates: &[Candidate],
    ) -> Result<Self, TileError> {
        let mut planner = Planner::new(profile, request)?;
        planner.machine.causal_share = if is_causal { 1.0 } else { 0.0 };
        let placed = core::array::from_fn(|index| planner.place(candidates.get(index)?));
        Ok(Self { planner, placed, count: candidates.len().min(N) })
    }

    /// Each candidate's cycles, and infinity for one that does not launch. `None` unless `values`
    /// has one for each coefficient.
    pub fn cycles(&mut self, values: &[f64]) -> Option<impl Iterator<Item = f64>> {
        self.planner.machine.fitted = Coefficients::from_values(values)?;
        let Planner { machine, problem, .. } = &self.planner;
        let cycles = |placed: &Option<Placed>| {
            placed.as_ref().map_or(f64::INFINITY, |placed| placed.cycles(machine, problem))
        };
        Some(self.placed[..self.count].iter().map(cycles))
    }
}
