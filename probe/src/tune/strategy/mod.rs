//! Chooses the configuration to time next. After a few random ones, a Gaussian process predicts
//! the speed of a pool of untried configurations, and the most promising of them is proposed.
//! A whole program is searched `by_kernel` instead.

mod by_kernel;
mod covariance;
mod features;
mod posterior;
mod proposer;
mod scores;
mod space;
#[cfg(test)]
mod tests;

pub use by_kernel::{Model, builds_for_values};
pub use proposer::Proposer;

use covariance::Covariance;
use fastrand::Rng;
use features::Features;
use posterior::Posterior;
use scores::scores;
use space::Space;
use std::collections::BTreeSet;

/// The search starts with this many random points, so that the model sees more than one region.
const RANDOM_START: usize = 10;
/// The model sees at most this many reports, since its cost grows with their cube.
const MAX_MODELLED: usize = 128;
/// The most outstanding proposals that the model keeps away from: twice what is compiled at once.
const MAX_OUTSTANDING: usize = 64;
/// A posterior is kept until there is a new best, or the reports grow by one part in this many.
const REFRESH_PARTS: usize = 40;
/// A posterior serves at most this many proposals, as each makes the next one dearer.
const MAX_PROPOSALS_PER_POSTERIOR: usize = 32;

/// A configuration: for each parameter, the index of its value in that parameter's list.
pub type Point = Vec<usize>;

/// One parameter's values, in the user's order.
pub enum Axis {
    /// Numbers, which need not be sorted.
    Numbers(Vec<f64>),
    /// Texts or booleans, by count.
    Choices(usize),
}

/// The configurations that may be proposed.
pub enum Candidates<'a> {
    /// Every allowed configuration.
    Listed(Vec<Point>),
    /// Too many to list: says whether one is allowed.
    Sampled(&'a dyn Fn(&Point) -> bool),
}

/// The state of one search. The same seed and calls give the same proposals.
pub struct Strategy<'a> {
    space: Space<'a>,
    features: Features,
    covariance: Covariance,
    rng: Rng,
    /// Points with their microseconds, fastest first. A failure takes infinitely long.
    reports: Vec<(Point, f64)>,
    /// Proposed and not yet reported, oldest first.
    outstanding: Vec<Point>,
    posterior: Option<Posterior>,
    /// The number of reports at which `posterior` is out of date.
    refresh_at: usize,
}

impl<'a> Strategy<'a> {
    /// Starts a search.
    pub fn new(axes: &[Axis], candidates: Candidates<'a>, seed: u64) -> Self {
        let features = Features::new(axes);
        Self {
            space: Space::new(axes, candidates),
            covariance: Covariance::new(features.usual_weights()),
            features,
            rng: Rng::with_seed(seed),
            reports: Vec::new(),
            outstanding: Vec::new(),
            posterior: None,
            refresh_at: 0,
        }
    }

    /// The next configuration, never one that was proposed or reported before. `None` once all
    /// listed ones are used, or when a bounded effort samples no new allowed one.
    pub fn propose(&mut self) -> Option<Point> {
        let point = if self.can_model() {
            self.most_promising()?
        } else {
            self.space.random(&mut self.rng)?
        };
        self.reserve(&point);
        Some(point)
    }

    /// Takes note of a point that is being timed, so that it is not proposed meanwhile.
    pub fn reserve(&mut self, point: &Point) {
        self.space.mark_used(point);
        if self.outstanding.len() == MAX_OUTSTANDING {
            self.outstanding.remove(0);
        }
        self.outstanding.push(point.clone());
    }

    /// Takes a time in microseconds, or `None` for a failure. The point need not have been
    /// proposed. A time that is not a positive number counts as a failure, and a point that is not
    /// on the axes is ignored.
    pub fn report(&mut self, point: &Point, micros: Option<f64>) {
        if !self.space.is_on_axes(point) {
            return;
        }
        self.space.mark_used(point);
        self.outstanding.retain(|other| other != point);
        let micros = micros.filter(|micros| *micros > 0.0).unwrap_or(f64::INFINITY);
        let rank = self.reports.partition_point(|(_, other)| *other <= micros);
        self.reports.insert(rank, (point.clone(), micros));
        if rank == 0 || self.reports.len() >= self.refresh_at {
            self.posterior = None;
        }
    }

    /// Whether the random start is over, and the reports differ enough to teach something.
    fn can_model(&self) -> bool {
        let micros = |report: &(Point, f64)| report.1;
        self.reports.len() + self.outstanding.len() >= RANDOM_START
            && self.reports.first().map(micros) != self.reports.last().map(micros)
    }

    fn most_promising(&mut self) -> Option<Point> {
        if let Some(posterior) = &mut self.posterior
            && posterior.taken() < MAX_PROPOSALS_PER_POSTERIOR
            && let Some(point) = posterior.take_best(|point| self.space.is_used(point))
        {
            return Some(point);
        }
        let posterior = self.new_posterior();
        self.refresh_at = self.reports.len() + self.reports.len() / REFRESH_PARTS;
        self.posterior.insert(posterior).take_best(|_| false)
    }

    fn new_posterior(&mut self) -> Posterior {
        let (mut points, micros): (Vec<Point>, Vec<f64>) = self.modelled().into_iter().unzip();
        let scores = scores(&micros);
        self.covariance.fit(&self.features.columns(&points), &scores);
        let pool = self.space.pool(&points, &mut self.rng);
        points.extend(self.outstanding.iter().cloned());
        points.extend(pool);
        let columns = self.features.columns(&points);
        Posterior::new(self.covariance.clone(), points, columns, &scores, self.outstanding.len())
    }

    /// The reports that the model sees, fastest first: all, or the fastest and a random sample.
    fn modelled(&mut self) -> Vec<(Point, f64)> {
        let count = self.reports.len();
        let mut ranks: BTreeSet<usize> = (0..count.min(MAX_MODELLED / 2)).collect();
        while ranks.len() < count.min(MAX_MODELLED) {
            ranks.insert(self.rng.usize(..count));
        }
        ranks.into_iter().map(|rank| self.reports[rank].clone()).collect()
    }
}
