//! The sizes at which a kernel is most often wrong, so that its winners are checked there.

use super::axis::Axis;
use super::{Domain, Sizes};
use std::collections::{BTreeSet, VecDeque};

/// A winner is checked at each remainder of this, the most elements of the widest load.
const CHECKED_REMAINDERS: i64 = 16;
/// It is also checked around this many of its parameters and their products, and at this many random sets.
const CHECKED_PRODUCTS: usize = 24;
const RANDOM_SETS: usize = 16;

impl Domain<'_> {
    /// Sets that are neither round nor evenly spaced.
    pub fn random(&self, seed: u64) -> Vec<Sizes> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let draw = |_| {
            let shares: Vec<f64> = self.axes.iter().map(|_| rng.f64()).collect();
            self.at(|axis, order| axis.near(shares[order]))
        };
        (0..RANDOM_SETS).map(draw).collect()
    }

    /// Consecutive values of each range from `anchor` on, so that every remainder comes up. The same from
    /// its start, since a kernel often has another path for small sizes.
    pub fn remainders(&self, anchor: &[i64]) -> Vec<Sizes> {
        self.along_ranges(anchor, |axis, own| {
            let (first, last) = axis.ranks();
            let starts = [first, axis.rank_of(own).min(last - (CHECKED_REMAINDERS - 1))];
            starts.into_iter().flat_map(|start| start..start + CHECKED_REMAINDERS).collect()
        })
    }

    /// For each range, the values at, just below and just above each of `parameters` and their products.
    pub fn around(&self, parameters: &[i64], anchor: &[i64]) -> Vec<Sizes> {
        self.along_ranges(anchor, |axis, _| {
            let products = products(parameters, axis.value_at(axis.ranks().1));
            let ranks = products.into_iter().map(|product| axis.rank_of(product));
            ranks.flat_map(|rank| [rank - 1, rank, rank.saturating_add(1)]).collect()
        })
    }

    /// `anchor`, with one range at a time at each of its `ranks` that it has. Those get the anchor's value.
    fn along_ranges(
        &self,
        anchor: &[i64],
        ranks: impl Fn(&Axis<'_>, i64) -> Vec<i64>,
    ) -> Vec<Sizes> {
        let mut sets = Vec::new();
        for &place in self.axes.iter().filter(|&&place| self.sizes[place].step.is_some()) {
            let axis = Axis(&self.sizes[place]);
            let (first, last) = axis.ranks();
            for rank in ranks(&axis, anchor[place]) {
                if (first..=last).contains(&rank) {
                    let mut sizes = anchor.to_vec();
                    sizes[place] = axis.value_at(rank);
                    sets.push(sizes);
                }
            }
        }
        sets
    }
}

/// The distinct products of some of `factors` up to `most`, those of the fewest factors first.
fn products(factors: &[i64], most: i64) -> Vec<i64> {
    // Each with the index of its last factor, so that none is taken twice.
    let mut queue = VecDeque::from([(1, 0)]);
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    while let Some((product, next)) = queue.pop_front().filter(|_| found.len() < CHECKED_PRODUCTS) {
        for (index, &factor) in
            factors.iter().enumerate().skip(next).filter(|(_, factor)| **factor > 1)
        {
            let Some(product) = factor.checked_mul(product).filter(|&product| product <= most)
            else {
                continue;
            };
            if seen.insert((product, index)) {
                queue.push_back((product, index + 1));
            }
            if !found.contains(&product) {
                found.push(product);
            }
        }
    }
    found
}
