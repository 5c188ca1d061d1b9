//! The Gaussian process's covariance: how alike two configurations' scores should be. It learns
//! from the timings how much each feature matters.

use super::features::Columns;

/// The share of a score's variance that no feature explains. It also keeps `f32` stable.
pub const NOISE: f32 = 0.02;
/// The standard deviation of a weight's logarithm around that of its usual value.
const WEIGHT_SPREAD: f32 = 1.0;
/// Each fit goes on from the last one, so a few steps are enough.
const FIT_STEPS: usize = 2;
/// The change of a weight's logarithm for each unit of derivative.
const FIT_RATE: f32 = 0.2;
/// The most that a step changes a weight's logarithm, so that a steep slope cannot overshoot.
const MAX_FIT_STEP: f32 = 0.3;

/// A weight for each feature.
#[derive(Clone)]
pub struct Covariance {
    usual_weights: Vec<f32>,
    weights: Vec<f32>,
}

impl Covariance {
    pub fn new(usual_weights: Vec<f32>) -> Self {
        Self { weights: usual_weights.clone(), usual_weights }
    }

    /// The covariance of point `index` with each of the `count` points, from 1 down to 0.
    pub fn row(&self, columns: &Columns, index: usize, count: usize) -> Vec<f32> {
        let mut distances = vec![0.0; count];
        for (column, weight) in columns.iter().zip(&self.weights) {
            let own = column[index];
            for (distance, level) in distances.iter_mut().zip(column) {
                *distance += weight * difference(own, *level);
            }
        }
        distances.into_iter().map(|distance: f32| (-distance).exp()).collect()
    }

    /// Moves the weights towards the most probable ones for these scores, by gradient ascent on
    /// the marginal likelihood with a log-normal prior.
    pub fn fit(&mut self, columns: &Columns, scores: &[f32]) {
        for _ in 0..FIT_STEPS {
            let gradient = self.gradient(columns, scores);
            for ((weight, usual), derivative) in
                self.weights.iter_mut().zip(&self.usual_weights).zip(gradient)
            {
                let derivative =
                    derivative * *weight - (*weight / usual).ln() / WEIGHT_SPREAD.powi(2);
                *weight *= (FIT_RATE * derivative).clamp(-MAX_FIT_STEP, MAX_FIT_STEP).exp();
            }
        }
    }

    /// The derivative of the log likelihood by each weight.
    fn gradient(&self, columns: &Columns, scores: &[f32]) -> Vec<f32> {
        let count = scores.len();
        let covariance: Vec<Vec<f32>> = (0..count).map(|i| self.row(columns, i, count)).collect();
        let inverse = noisy_inverse(covariance.clone());
        let solved: Vec<f32> = inverse.iter().map(|row| dot(row, scores)).collect();
        let variance = (dot(&solved, scores) / count as f32).max(f32::EPSILON);
        let mut gradient = vec![0.0; columns.len()];
        for i in 0..count {
            // The derivative by the distance of each pair, to which every feature adds its part.
            let by_distance: Vec<f32> = (0..i)
                .map(|j| (inverse[i][j] - solved[i] * solved[j] / variance) * covariance[i][j])
                .collect();
            for (derivative, column) in gradient.iter_mut().zip(columns) {
                let pairs = by_distance.iter().zip(column);
                *derivative +=
                    pairs.map(|(by, level)| by * difference(column[i], *level)).sum::<f32>();
            }
        }
        gradient
    }
}

fn difference(a: f32, b: f32) -> f32 {
    (a - b).abs().min(1.0)
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Subtracts `factor` times `other` from `row`.
pub fn subtract_scaled(row: &mut [f32], factor: f32, other: &[f32]) {
    for (entry, other) in row.iter_mut().zip(other) {
        *entry -= factor * other;
    }
}

/// Inverts a covariance plus `NOISE` on its diagonal, by Gauss-Jordan elimination in place. Such
/// a matrix is positive definite, so no rows need swapping.
fn noisy_inverse(mut matrix: Vec<Vec<f32>>) -> Vec<Vec<f32>> {
    for index in 0..matrix.len() {
        let mut pivot_row = std::mem::take(&mut matrix[index]);
        let pivot = std::mem::replace(&mut pivot_row[index], 1.0) + NOISE;
        pivot_row.iter_mut().for_each(|entry| *entry /= pivot);
        for row in matrix.iter_mut().filter(|row| !row.is_empty()) {
            let factor = std::mem::take(&mut row[index]);
            subtract_scaled(row, factor, &pivot_row);
        }
        matrix[index] = pivot_row;
    }
    matrix
}
