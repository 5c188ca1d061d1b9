//! The strategy that suits a spec.

use super::by_kernel::ByKernel;
use super::{Candidates, Point, Strategy};
use crate::tune::evaluator::Evaluator;
use crate::tune::timings::Column;

pub enum Proposer<'a> {
    /// It goes on until the space or the budget is used up.
    Surrogate(Box<Strategy<'a>>),
    /// For a whole program. It ends by itself.
    ByKernel(Box<ByKernel<'a>>),
}

impl<'a> Proposer<'a> {
    pub fn new<'e: 'a>(evaluator: &Evaluator<'e>, candidates: Candidates<'a>, seed: u64) -> Self {
        let (axes, rules) = (evaluator.space.axes(), evaluator.rules);
        if evaluator.space.is_searched_by_kernel() {
            Self::ByKernel(Box::new(ByKernel::new(&axes, |point| rules.may_propose(point))))
        } else {
            Self::Surrogate(Box::new(Strategy::new(&axes, candidates, seed)))
        }
    }

    pub fn propose(&mut self) -> Option<Point> {
        match self {
            Self::Surrogate(strategy) => strategy.propose(),
            Self::ByKernel(strategy) => strategy.propose(),
        }
    }

    /// What should still be timed when a limit ends the search: each kernel's best values together.
    pub fn last_proposal(&mut self) -> Option<Point> {
        match self {
            Self::Surrogate(_) => None,
            Self::ByKernel(strategy) => strategy.combined(),
        }
    }

    pub fn reserve(&mut self, point: &Point) {
        match self {
            Self::Surrogate(strategy) => strategy.reserve(point),
            Self::ByKernel(strategy) => strategy.reserve(point),
        }
    }

    pub fn report_time(&mut self, evaluator: &Evaluator<'_>, column: Column, micros: f64) {
        let point = evaluator.point(column);
        match self {
            Self::Surrogate(strategy) => strategy.report(point, Some(micros)),
            Self::ByKernel(strategy) => {
                strategy.report(point, Some(evaluator.kernel_micros(column)))
            }
        }
    }

    pub fn report_failure(&mut self, point: &Point) {
        match self {
            Self::Surrogate(strategy) => strategy.report(point, None),
            Self::ByKernel(strategy) => strategy.report(point, None),
        }
    }
}
