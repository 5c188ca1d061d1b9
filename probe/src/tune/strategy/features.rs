//! Describes configurations by the traits that tend to decide a kernel's speed.

use super::{Axis, Point};

// Two points' covariance is exp(-weight) if they differ wholly in one feature. These are the weights
// before any timing. In replayed searches, halving or doubling them changed little.

/// Another text, or the other of two values: often another code path.
const CHOICE_WEIGHT: f32 = 0.3;
/// The least number against the greatest.
const SIZE_WEIGHT: f32 = 0.5;
/// What sets a number apart from its neighbours: being itself, a power of two, or whole warps.
const QUIRK_WEIGHT: f32 = 0.08;

const WARP_LANES: f64 = 32.0;

/// For each feature, its level at each of some points. Levels 1 or more apart are wholly unlike.
pub type Columns = Vec<Vec<f32>>;

/// One trait of one parameter.
struct Feature {
    axis: usize,
    /// The level of each of the parameter's values.
    levels: Vec<f32>,
    usual_weight: f32,
}

/// The traits of all parameters.
pub struct Features(Vec<Feature>);

impl Features {
    pub fn new(axes: &[Axis]) -> Self {
        let mut features = Vec::new();
        for (axis, values) in axes.iter().enumerate() {
            let mut add = |levels: Vec<f32>, usual_weight: f32| {
                if levels.iter().any(|level| *level != levels[0]) {
                    features.push(Feature { axis, levels, usual_weight });
                }
            };
            let identities = (0..values.count()).map(|index| index as f32).collect();
            match values {
                Axis::Numbers(numbers) if numbers.len() > 2 => {
                    add(sizes(numbers), SIZE_WEIGHT);
                    add(identities, QUIRK_WEIGHT);
                    add(flags(numbers, |number| number.log2().fract() == 0.0), QUIRK_WEIGHT);
                    add(flags(numbers, |number| number % WARP_LANES == 0.0), QUIRK_WEIGHT);
                }
                _ => add(identities, CHOICE_WEIGHT),
            }
        }
        Self(features)
    }

    pub fn usual_weights(&self) -> Vec<f32> {
        self.0.iter().map(|feature| feature.usual_weight).collect()
    }

    pub fn columns(&self, points: &[Point]) -> Columns {
        let column = |feature: &Feature| {
            points.iter().map(|point| feature.levels[point[feature.axis]]).collect()
        };
        self.0.iter().map(column).collect()
    }
}

fn flags(numbers: &[f64], test: fn(f64) -> bool) -> Vec<f32> {
    numbers.iter().map(|number| f32::from(test(*number))).collect()
}

/// Places numbers from 0 to 1 on a log scale, shifted if some are not positive.
fn sizes(numbers: &[f64]) -> Vec<f32> {
    let least = numbers.iter().copied().fold(f64::INFINITY, f64::min);
    let shift = if least > 0.0 { 0.0 } else { 1.0 - least };
    let log = |number: f64| ((number + shift) / (least + shift)).ln();
    let span = numbers.iter().copied().map(log).fold(0.0, f64::max);
    let size = |number: &f64| (log(*number) / span) as f32;
    numbers.iter().map(size).map(|size| if size.is_finite() { size } else { 0.0 }).collect()
}
