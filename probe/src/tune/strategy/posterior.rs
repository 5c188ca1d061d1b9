//! The Gaussian process's prediction for a fixed set of points, and the choice among them.

use super::Point;
use super::covariance::{Covariance, NOISE, subtract_scaled};
use super::features::Columns;

/// The logistic curve with this slope is within 0.01 of the normal distribution function.
const LOGISTIC_SLOPE: f32 = 1.702;

/// The predicted score of each point, with its uncertainty.
pub struct Posterior {
    covariance: Covariance,
    points: Vec<Point>,
    columns: Columns,
    /// The points still to choose from, as indices.
    open: Vec<usize>,
    taken: usize,
    /// The Cholesky factor: a row for each point that counts as measured, over all points.
    factor: Vec<Vec<f32>>,
    means: Vec<f32>,
    /// As shares of `signal_variance`.
    variances: Vec<f32>,
    signal_variance: f32,
    best_score: f32,
}

impl Posterior {
    /// `points` holds one for each of `scores`, then the `outstanding` ones, then the pool.
    pub fn new(
        covariance: Covariance,
        points: Vec<Point>,
        columns: Columns,
        scores: &[f32],
        outstanding: usize,
    ) -> Self {
        let pool_start = scores.len() + outstanding;
        let mut posterior = Self {
            open: (pool_start..points.len()).collect(),
            taken: 0,
            factor: Vec::new(),
            means: vec![0.0; points.len()],
            variances: vec![1.0; points.len()],
            signal_variance: 0.0,
            best_score: f32::MIN,
            covariance,
            points,
            columns,
        };
        for (index, score) in scores.iter().enumerate() {
            let residual = posterior.observe(index, *score);
            posterior.signal_variance += residual.powi(2) / scores.len() as f32;
        }
        for index in scores.len()..pool_start {
            posterior.observe(index, posterior.means[index]);
        }
        posterior
    }

    /// The number of points that `take_best` gave.
    pub fn taken(&self) -> usize {
        self.taken
    }

    /// Takes the most promising point. It then counts as measured at its predicted score, which
    /// leaves less to gain near it, so the next one differs.
    pub fn take_best(&mut self, is_used: impl Fn(&Point) -> bool) -> Option<Point> {
        loop {
            let gains = self.open.iter().map(|index| self.expected_improvement(*index));
            let (place, _) = gains.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
            let index = self.open.swap_remove(place);
            if !is_used(&self.points[index]) {
                self.observe(index, self.means[index]);
                self.taken += 1;
                return Some(self.points[index].clone());
            }
        }
    }

    /// By how much the point should beat the best score, with a logistic curve for the normal one.
    fn expected_improvement(&self, index: usize) -> f32 {
        let variance = (self.variances[index] * self.signal_variance).max(f32::EPSILON);
        let scale = variance.sqrt() / LOGISTIC_SLOPE;
        scale * ((self.means[index] - self.best_score) / scale).exp().ln_1p()
    }

    /// Updates all predictions with one score. Returns its error in standard deviations.
    fn observe(&mut self, index: usize, score: f32) -> f32 {
        let mut row = self.covariance.row(&self.columns, index, self.points.len());
        for earlier in &self.factor {
            subtract_scaled(&mut row, earlier[index], earlier);
        }
        let deviation = (self.variances[index].max(0.0) + NOISE).sqrt();
        let residual = (score - self.means[index]) / deviation;
        for ((entry, mean), variance) in
            row.iter_mut().zip(&mut self.means).zip(&mut self.variances)
        {
            *entry /= deviation;
            *mean += *entry * residual;
            *variance -= *entry * *entry;
        }
        self.factor.push(row);
        self.best_score = self.best_score.max(score);
        residual
    }
}
