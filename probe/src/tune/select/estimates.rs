//! How slow each configuration is on each workload. Few are timed on all, and the times of the others
//! are estimated by inverse distance weighting from the nearest workloads.

use crate::tune::evaluator::Evaluator;
use crate::tune::rules::Coverage;
use crate::tune::timings::{Column, DEFAULT, Row};

/// By size, a loss grows with this power of how much slower a configuration is than the best, so that
/// one bad size weighs more than many that are slightly slow.
const LOSS_POWER: f64 = 3.0;
/// A timed workload counts for an estimate by one over its distance to this power.
const DISTANCE_POWER: f64 = 3.0;
const LEAST_DISTANCE: f64 = 0.01;
/// An estimate is taken as this much slower, so that of two alike the timed one is preferred.
const ESTIMATE_PENALTY: f64 = 0.02;

/// A slowness is the logarithm of a time over its row's baseline.
pub struct Estimates<'e, 'a> {
    pub evaluator: &'e Evaluator<'a>,
    /// For each row, the best time of a configuration that is valid everywhere. That of any
    /// configuration would jump between neighbouring sizes.
    baseline_micros: Vec<f64>,
    /// The rows that estimates are taken from. They cover the sizes evenly.
    pub known: &'e [Row],
}

impl<'e, 'a> Estimates<'e, 'a> {
    /// None of `candidates` has failed.
    pub fn new(evaluator: &'e Evaluator<'a>, candidates: &[Column], known: &'e [Row]) -> Self {
        let best_in = |row: Row| {
            let covering =
                candidates.iter().filter(|&&column| evaluator.coverage(column) == Coverage::Full);
            let micros = covering.filter_map(|&column| evaluator.timings.micros(column, row));
            micros.fold(f64::MAX, f64::min)
        };
        let baseline_micros = evaluator.timings.rows().into_iter().map(best_in).collect();
        Self { evaluator, baseline_micros, known }
    }

    /// Of each of `columns` in `row`, even where it is not valid.
    pub fn slowness(&self, row: Row, columns: &[Column]) -> Vec<f64> {
        let sizes = |row: Row| &self.evaluator.timings.workload(row).sizes;
        let weight = |&other: &Row| {
            let squared = self.evaluator.space.domain.squared_distance(sizes(row), sizes(other));
            squared.sqrt().max(LEAST_DISTANCE).powf(-DISTANCE_POWER)
        };
        let weights: Vec<f64> = self.known.iter().map(weight).collect();
        let estimate = |column: Column| {
            let (mut sum, mut total_weight) = (0.0, f64::MIN_POSITIVE);
            for (&other, weight) in self.known.iter().zip(&weights) {
                if let Some(slowness) = self.timed(column, other) {
                    sum += weight * slowness;
                    total_weight += weight;
                }
            }
            sum / total_weight + ESTIMATE_PENALTY
        };
        let of = |&column: &Column| self.timed(column, row).unwrap_or_else(|| estimate(column));
        columns.iter().map(of).collect()
    }

    /// For each of `rows`, what it costs to serve it with each of `columns`, which is infinite where
    /// that is not valid. The default counts as faster by the share `default_margin`.
    pub fn losses(&self, rows: &[Row], columns: &[Column], default_margin: f64) -> Vec<Vec<f64>> {
        let default = self.evaluator.identity(DEFAULT);
        let in_row = |&row: &Row| {
            let mut slowness = self.slowness(row, columns);
            for (slowness, &column) in slowness.iter_mut().zip(columns) {
                if !self.evaluator.is_valid(column, row) {
                    *slowness = f64::INFINITY;
                }
            }
            let best = slowness.iter().copied().fold(0.0, f64::min);
            let loss = |(slowness, &column): (f64, &Column)| {
                let is_default = self.evaluator.identity(column) == default;
                self.loss(slowness - best - if is_default { default_margin } else { 0.0 })
            };
            slowness.into_iter().zip(columns).map(loss).collect()
        };
        rows.iter().map(in_row).collect()
    }

    /// A small loss is about the share that is lost.
    pub fn loss(&self, slowness: f64) -> f64 {
        if self.evaluator.space.is_by_size() {
            (LOSS_POWER * slowness).exp_m1() / LOSS_POWER
        } else {
            // One winner for a list of sizes has the least geometric mean.
            slowness
        }
    }

    fn timed(&self, column: Column, row: Row) -> Option<f64> {
        Some((self.evaluator.timings.micros(column, row)? / self.baseline_micros[row]).ln())
    }
}
