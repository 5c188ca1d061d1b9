//! The typical magnitude of an output, which masks, sentinels, zeros and outliers do not move.
//!
//! A float may differ from its reference by `tolerance` x (its magnitude + this scale). A sum that
//! cancels has the rounding error of its neighbours, so its own magnitude alone would be too strict.
//!
//! The magnitudes are split into clusters at wide gaps. Masks and sentinels lie above what was
//! computed, however many they are, so the lowest cluster gives the scale.

use crate::statistics::mean;

/// Neighbours that are nearer than this factor are always in one cluster.
const LEAST_GAP: f64 = 4.0;
/// Sums are spread evenly near zero, so above the smallest k of them a gap of g has a chance of g^-k.
/// A gap that is less likely than this is no accident.
const CHANCE_OF_A_TRUE_GAP: f64 = 1e-6;
/// Nor is a gap this wide below one value that fills more than the outliers' share.
const LEAST_GAP_BELOW_A_CONSTANT: f64 = 32.0;
/// Values within this factor count as one, as a mask does to which a score was added.
const SAME_VALUE_FACTOR: f64 = 1.01;
/// A cluster with fewer different values may be nothing but sentinels.
const LEAST_COMPUTED_VALUES: usize = 8;
/// A cluster this far below another may be what rounding left of zero: about 100 steps of an `f32`.
const RESIDUE_SHARE: f64 = 1e-5;
/// An outlier is in the largest tenth of its cluster, and this many times any value below that tenth.
const OUTLIER_SHARE: f64 = 0.1;
const OUTLIER_FACTOR: f64 = 8.0;
/// The magnitude of random inputs, and about that of most real data.
pub const UNIT: f64 = 1.0;

/// Of an output with these `values`, or a fair sample of them. 0 if all are zero or not finite.
pub fn robust_scale(values: impl IntoIterator<Item = f64>) -> f64 {
    let sorted = sorted_magnitudes(values);
    let (zeros, magnitudes) = sorted.split_at(sorted.partition_point(|&value| value == 0.0));
    let clusters = clusters(magnitudes);
    let Some((lowest, higher)) = clusters.split_first() else { return 0.0 };

    let mut scale = trimmed_mean(lowest);
    if !zeros.is_empty() && !looks_computed(lowest) {
        // The zeros may be the results, and these their mask.
        scale = scale.min(UNIT);
    }
    for cluster in higher.iter().filter(|cluster| looks_computed(cluster)) {
        // Residue below results looks like results below a mask, but for which of them is near 1.
        let next = trimmed_mean(cluster);
        let is_nearer_the_unit = next / UNIT < UNIT / scale;
        if scale < RESIDUE_SHARE * next && is_nearer_the_unit {
            scale = next;
        }
    }
    scale
}

/// Of an output that a run changes only in part, since its other elements may be anything. If it
/// writes no more than a mask, `all` of them count.
pub fn robust_scale_of_changes(changed: Vec<f64>, all: Vec<f64>) -> f64 {
    let is_computed = looks_computed(&sorted_magnitudes(changed.iter().copied()));
    let (of_changed, of_all) = (robust_scale(changed), robust_scale(all));
    if is_computed || (0.0 < of_changed && of_changed < of_all) { of_changed } else { of_all }
}

fn sorted_magnitudes(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut sorted: Vec<f64> =
        values.into_iter().filter(|value| value.is_finite()).map(f64::abs).collect();
    sorted.sort_by(f64::total_cmp);
    sorted
}

fn clusters(mut sorted: &[f64]) -> Vec<&[f64]> {
    let mut clusters = Vec::new();
    while !sorted.is_empty() {
        let cluster;
        (cluster, sorted) = sorted.split_at(first_cluster_length(sorted));
        clusters.push(cluster);
    }
    clusters
}

fn first_cluster_length(sorted: &[f64]) -> usize {
    let mut different_below = 0;
    for index in 1..sorted.len() {
        let gap = sorted[index] / sorted[index - 1];
        different_below += i32::from(gap > 1.0);
        if gap < LEAST_GAP {
            continue;
        }
        let is_no_accident = gap.powi(-different_below) < CHANCE_OF_A_TRUE_GAP;
        let repeats = sorted[index..].partition_point(|&value| is_same(sorted[index], value));
        let is_constant = repeats > 1 && repeats as f64 > OUTLIER_SHARE * sorted.len() as f64;
        if is_no_accident || (is_constant && gap >= LEAST_GAP_BELOW_A_CONSTANT) {
            return index;
        }
    }
    sorted.len()
}

fn is_same(smaller: f64, larger: f64) -> bool {
    larger / smaller < SAME_VALUE_FACTOR
}

fn looks_computed(cluster: &[f64]) -> bool {
    let mut different = cluster.to_vec();
    different.dedup_by(|larger, smaller| is_same(*smaller, *larger));
    different.len() >= LEAST_COMPUTED_VALUES
}

fn trimmed_mean(cluster: &[f64]) -> f64 {
    let largest_usual = cluster[((cluster.len() - 1) as f64 * (1.0 - OUTLIER_SHARE)) as usize];
    // In units of that value, so that the sum of the largest doubles stays finite.
    let shares = cluster.iter().map(|value| value / largest_usual);
    mean(shares.filter(|&share| share <= OUTLIER_FACTOR)) * largest_usual
}

#[cfg(test)]
mod tests {
    use super::*;

    /// About normal, with a mean magnitude of 0.8 x `deviation`.
    fn sums(count: usize, deviation: f64, seed: u64) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..count).map(|_| deviation * ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0)).collect()
    }

    #[track_caller]
    fn assert_near(values: Vec<f64>, expected: f64) {
        let scale = robust_scale(values);
        assert!((0.5..2.0).contains(&(scale / expected)), "{scale} is not near {expected}");
    }

    #[test]
    fn masks_and_sentinels_do_not_move_it_however_many_they_are() {
        let masks: [fn(usize, f64) -> f64; 10] = [
            |_, _| -1e9,
            |_, _| f64::NEG_INFINITY,
            |_, _| f32::MAX.into(),
            |_, _| f64::MAX,
            |_, _| 0.0,
            |_, _| 1e-30,
            |_, score| score - 1e4,
            |_, score| score - 100.0,
            |index, _| [-1e4, 65504.0, -1e9, 1e30][index % 4],
            |index, _| -1e9 * (1 + index) as f64,
        ];
        for mask in masks {
            for (masked, deviation) in [(1, 2.0), (100, 1e-3), (10_000, 2.0), (10_000, 1e-6)] {
                let scores = sums(masked, deviation, 1).into_iter().enumerate();
                let masked = scores.map(|(index, score)| mask(index, score));
                assert_near(masked.chain(sums(100, deviation, 2)).collect(), 0.8 * deviation);
            }
        }
    }

    #[test]
    fn a_lone_result_or_zeros_are_not_judged_by_their_mask() {
        assert_near([vec![2.0], vec![-1e4; 100]].concat(), 2.0);
        assert_near(vec![2.0, 1e4], 2.0);
        assert_near([vec![0.0; 100], vec![-1e9; 100]].concat(), UNIT);
        assert_near([sums(100, 1e-6, 1), vec![-1.0; 1000], vec![-2.0; 1000]].concat(), 0.8e-6);
        assert_eq!(robust_scale([0.0, f64::NAN]), 0.0);
    }

    #[test]
    fn of_a_buffer_that_is_changed_in_part_neither_a_mask_nor_the_rest_counts() {
        let (scores, mask, padding) = (sums(100, 2.0, 1), vec![-1e9; 1000], vec![1e-3; 1000]);
        let scale = |changed: &[f64], rest: &[f64]| {
            robust_scale_of_changes(changed.to_vec(), [changed, rest].concat())
        };
        assert_eq!(scale(&mask, &scores), robust_scale(scores.clone()));
        assert_eq!(scale(&scores, &padding), robust_scale(scores.clone()));
    }

    #[test]
    fn a_heavy_tail_does_not_move_it() {
        let reciprocals = sums(10_000, 1.0, 1).into_iter().map(|sum| 1.0 / sum);
        assert_near(reciprocals.collect(), 3.0);
    }

    #[test]
    fn sums_keep_their_mean_so_that_another_order_of_their_terms_passes() {
        for seed in 0..200 {
            assert_near(sums(1000, 300.0, seed), 240.0);
            assert_near(sums(100, 300.0, seed).repeat(16), 240.0);
            let silu = |sum: f64| sum / (1.0 + (-sum).exp());
            assert_near(sums(1000, 20.0, seed).into_iter().map(silu).collect(), 8.0);
        }
        assert_near(sums(1000, 1.0, 1).into_iter().map(|sum| sum + 2048.0).collect(), 2048.0);
    }

    #[test]
    fn what_rounding_left_of_zero_does_not_move_it() {
        let distances = sums(100, 5.0, 1).into_iter().map(|sum| sum + 30.0);
        assert_near(distances.chain(sums(1000, 1e-6, 2)).collect(), 30.0);
    }
}
