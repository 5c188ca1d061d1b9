//! Fits the rule: a small decision tree that splits the sizes among some options.

use crate::tune::sizes::Sizes;

/// More lines could not be read in a diff.
const MOST_LEAVES: usize = 24;
/// A further leaf must save this much loss, which is 4% at one set of sizes or 1% at four.
pub const LEAF_PRICE: f64 = 0.04;
/// It must also save this many times what noise alone would on its smaller side.
pub const NOISE_FACTOR: f64 = 3.0;
/// Of the splits that save most by themselves, this many are tried with a further split on each side.
/// A band of one winner between two of another shows only so.
const LOOKAHEAD_SPLITS: usize = 16;

/// One set of sizes, with each option's loss there.
pub struct Sample<'a> {
    pub sizes: &'a Sizes,
    pub losses: Vec<f64>,
}

pub enum Tree {
    /// With the index of its option.
    Leaf(usize),
    /// With the trees below and above it.
    Split(Border, Box<[Tree; 2]>),
}

/// The size at `place` changes winner between the sample `below` and the value `above`.
pub struct Border {
    pub place: usize,
    pub below: Sizes,
    pub above: i64,
}

struct Fit<'a> {
    /// The places of the sizes that vary.
    axes: &'a [usize],
    /// Of one timing, as a share.
    noise: f64,
    leaf_price: f64,
}

/// The first `count` samples go below, when they are sorted along `place`.
#[derive(Clone, Copy)]
struct Split {
    place: usize,
    count: usize,
    /// With one winner on each side, and the split's price.
    loss: f64,
}

impl Tree {
    pub fn fit(samples: &[Sample<'_>], axes: &[usize], noise: f64) -> Self {
        let mut fit = Fit { axes, noise, leaf_price: LEAF_PRICE };
        loop {
            let (tree, _) = fit.grow(&Vec::from_iter(samples));
            if tree.borders().len() < MOST_LEAVES {
                return tree;
            }
            fit.leaf_price *= 2.0;
        }
    }

    pub fn borders(&self) -> Vec<&Border> {
        match self {
            Tree::Leaf(_) => Vec::new(),
            Tree::Split(border, sides) => {
                sides.iter().flat_map(Tree::borders).chain([border]).collect()
            }
        }
    }

    /// Each leaf from the lowest on, with the borders that it lies below. The first leaf whose borders
    /// a set of sizes lies below is its own, so the borders that it lies above need no mention.
    pub fn leaves(&self) -> Vec<(Vec<&Border>, usize)> {
        match self {
            Tree::Leaf(winner) => vec![(Vec::new(), *winner)],
            Tree::Split(border, sides) => {
                let mut leaves = sides[0].leaves();
                for (borders, _) in &mut leaves {
                    // A nearer border along the same size says more.
                    if borders.iter().all(|nearer| nearer.place != border.place) {
                        borders.push(border);
                    }
                }
                leaves.extend(sides[1].leaves());
                leaves
            }
        }
    }
}

impl Fit<'_> {
    /// With its loss and the price of its splits.
    fn grow(&self, samples: &[&Sample<'_>]) -> (Tree, f64) {
        let (index, loss) = least(&totals(samples));
        let leaf = (Tree::Leaf(index), loss);
        let unavoidable: f64 = samples.iter().map(|sample| least(&sample.losses).1).sum();
        if loss - unavoidable < self.leaf_price {
            return leaf;
        }
        let mut splits = self.splits(samples);
        splits.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        let with_further_splits = |split: Split| {
            let sorted = sorted_along(samples, split.place);
            let (below, above) = sorted.split_at(split.count);
            (
                split,
                self.with_one_split(below)
                    + self.with_one_split(above)
                    + self.price(split.count, samples.len()),
            )
        };
        let tried = splits.into_iter().take(LOOKAHEAD_SPLITS).map(with_further_splits);
        let Some((Split { place, count, .. }, _)) = tried.min_by(|a, b| a.1.total_cmp(&b.1)) else {
            return leaf;
        };

        let sorted = sorted_along(samples, place);
        let ((below, below_loss), (above, above_loss)) =
            (self.grow(&sorted[..count]), self.grow(&sorted[count..]));
        let split_loss = below_loss + above_loss + self.price(count, samples.len());
        if split_loss >= loss {
            return leaf;
        }
        let border = Border {
            place,
            below: sorted[count - 1].sizes.clone(),
            above: sorted[count].sizes[place],
        };
        (Tree::Split(border, Box::new([below, above])), split_loss)
    }

    fn with_one_split(&self, samples: &[&Sample<'_>]) -> f64 {
        self.splits(samples)
            .iter()
            .map(|split| split.loss)
            .fold(least(&totals(samples)).1, f64::min)
    }

    fn splits(&self, samples: &[&Sample<'_>]) -> Vec<Split> {
        let mut splits = Vec::new();
        for &place in self.axes {
            let (mut below, mut above) = (vec![0.0; samples[0].losses.len()], totals(samples));
            for (pair, count) in sorted_along(samples, place).windows(2).zip(1..) {
                for (index, loss) in pair[0].losses.iter().enumerate() {
                    below[index] += loss;
                    above[index] -= loss;
                }
                if pair[0].sizes[place] < pair[1].sizes[place] {
                    let loss = least(&below).1 + least(&above).1 + self.price(count, samples.len());
                    splits.push(Split { place, count, loss });
                }
            }
        }
        splits
    }

    /// Of splitting `total` samples after the first `count`.
    fn price(&self, count: usize, total: usize) -> f64 {
        self.leaf_price + NOISE_FACTOR * self.noise * (count.min(total - count) as f64).sqrt()
    }
}

/// Of each option.
fn totals(samples: &[&Sample<'_>]) -> Vec<f64> {
    let total = |index: usize| samples.iter().map(|sample| sample.losses[index]).sum();
    (0..samples[0].losses.len()).map(total).collect()
}

fn sorted_along<'s, 'a>(samples: &[&'s Sample<'a>], place: usize) -> Vec<&'s Sample<'a>> {
    let mut sorted = samples.to_vec();
    sorted.sort_by_key(|sample| sample.sizes[place]);
    sorted
}

/// With its index.
fn least(losses: &[f64]) -> (usize, f64) {
    losses.iter().copied().enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
}
