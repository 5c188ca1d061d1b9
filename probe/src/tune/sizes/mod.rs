//! Which sizes of a spec's ranges are timed, and where between two of them a border can lie.

mod axis;
mod checked;

use axis::{Axis, roundest};
use gpu_consts_data::spec::{Size, Spec};
use std::collections::BTreeSet;

/// A value for each of the spec's sizes.
pub type Sizes = Vec<i64>;

/// With one, two, or more sizes that vary: the sets of sizes at which the whole space is searched.
const SEARCHED_SETS: [usize; 3] = [4, 10, 16];
/// Each size that varies has one for its Halton sequence. With 3 first, the first four sets of a
/// single range are evenly spaced. There are at most four ranges and six lists.
const HALTON_BASES: [usize; 10] = [3, 2, 5, 7, 11, 13, 17, 19, 23, 29];
/// One set in three lies just above a round one, where a tile or a wave is nearly empty. It does so by
/// these steps, so that each width of a vector load is the widest somewhere.
const NUDGES: [i64; 12] = [1, 2, 1, 4, 0, 0, 0, 0, 0, 0, 0, 0];
/// Its multiples choose among those. Any period would keep step with a Halton sequence.
const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
/// This many sets, which are not rounded, are in the large sample beside those of the spread.
const SAMPLED_SETS: usize = 512;
/// A border is not narrowed further once its sides differ by less than this factor.
const NARROW_FACTOR: f64 = 1.04;
/// Along each size, for a plot.
const SETS_OF_A_LINE: usize = 15;
/// The third set of a spread lies just below a round one, where a tile or a wave is nearly full.
const NEARLY_FULL_INDEX: usize = 2;

pub struct Domain<'s> {
    sizes: &'s [Size],
    /// The places of the sizes that vary, ranges first.
    axes: Vec<usize>,
}

impl<'s> Domain<'s> {
    pub fn new(spec: &'s Spec) -> Self {
        let mut axes: Vec<usize> =
            (0..spec.sizes.len()).filter(|&place| spec.sizes[place].values.len() > 1).collect();
        axes.sort_by_key(|&place| spec.sizes[place].step.is_none());
        Self { sizes: &spec.sizes, axes }
    }

    pub fn first_range(&self) -> Option<&'s Size> {
        self.axes.first().map(|&place| &self.sizes[place]).filter(|size| size.step.is_some())
    }

    /// The places of the sizes that vary.
    pub fn axes(&self) -> &[usize] {
        &self.axes
    }

    /// Of three `counts`, the one for this many sizes that vary.
    pub fn scaled(&self, counts: [usize; 3]) -> usize {
        counts[self.axes.len().clamp(1, counts.len()) - 1]
    }

    /// Where the whole space is searched: without a range, at every combination.
    pub fn searched(&self) -> Vec<Sizes> {
        if self.first_range().is_some() {
            return self.spread(self.scaled(SEARCHED_SETS));
        }
        self.combinations(|size| size.values.clone())
    }

    /// Up to `count` distinct sets, of which any first few cover the domain evenly. The smallest and the
    /// largest come first, and the fourth has a remainder in every range.
    pub fn spread(&self, count: usize) -> Vec<Sizes> {
        let nudge = |index: usize| match index {
            NEARLY_FULL_INDEX => -1,
            _ => NUDGES[((index as f64 * GOLDEN_RATIO).fract() * NUDGES.len() as f64) as usize],
        };
        let inner = (1..=SAMPLED_SETS)
            .map(|index| self.at(|axis, order| axis.round(halton(index, order), nudge(index))));
        let ends = [0.0, 1.0].map(|share| self.at(|axis, _| axis.near(share)));
        let mut all: Vec<Sizes> = ends.into_iter().chain(inner).collect();
        let searched = self.scaled(SEARCHED_SETS);
        all.splice(searched..searched, self.corners());
        distinct(all).into_iter().take(count).collect()
    }

    /// A large sample, which is too large to time.
    pub fn sample(&self) -> Vec<Sizes> {
        if self.first_range().is_none() {
            return self.searched();
        }
        let unrounded =
            (1..=SAMPLED_SETS).map(|index| self.at(|axis, order| axis.near(halton(index, order))));
        distinct(self.spread(SAMPLED_SETS).into_iter().chain(unrounded).collect())
    }

    /// For each size that varies, some sets along it, with the others in their middle.
    pub fn lines(&self) -> Vec<Sizes> {
        let count = SETS_OF_A_LINE;
        let point = |(along, index): (usize, usize)| {
            self.at(|axis, order| {
                axis.round(if order == along { index as f64 / (count - 1) as f64 } else { 0.5 }, 0)
            })
        };
        distinct(
            (0..self.axes.len())
                .flat_map(|along| (0..count).map(move |index| (along, index)))
                .map(point)
                .collect(),
        )
    }

    pub fn middle(&self) -> Sizes {
        self.at(|axis, _| axis.round(0.5, 0))
    }

    /// The square of the distance, with each size from 0 to 1.
    pub fn squared_distance(&self, a: &[i64], b: &[i64]) -> f64 {
        let along = |&place: &usize| {
            let axis = Axis(&self.sizes[place]);
            (axis.share_of(a[place]) - axis.share_of(b[place])).powi(2)
        };
        self.axes.iter().map(along).sum()
    }

    /// The value of the size at `place` to time next, if a border lies between `below` and `above`.
    pub fn between(&self, place: usize, below: i64, above: i64) -> Option<i64> {
        let axis = Axis(&self.sizes[place]);
        let (low, high) = (axis.rank_of(below), axis.rank_of(above));
        if high - low < 2 {
            return None;
        }
        let middle = roundest(low + 1, high - 1);
        // Times jump just after a round size, where a further tile or wave starts.
        if low.trailing_zeros() > middle.trailing_zeros() {
            return Some(axis.value_at(low + 1));
        }
        (above as f64 >= NARROW_FACTOR * below as f64).then(|| axis.value_at(middle))
    }

    /// The largest value of the size at `place` that goes with `below`, if `above` has another winner.
    pub fn border(&self, place: usize, below: i64, above: i64) -> i64 {
        let axis = Axis(&self.sizes[place]);
        let last = roundest(axis.rank_of(below), axis.rank_of(above) - 1);
        match axis.0.step {
            Some(_) => axis.value_at(last),
            // A value that is not in the list counts as the nearest.
            None => axis.value_at(last).midpoint(axis.value_at(last + 1)),
        }
    }

    /// `value` gets each axis with its order among those that vary.
    fn at(&self, value: impl Fn(&Axis<'_>, usize) -> i64) -> Sizes {
        let of_size = |(place, size): (usize, &Size)| match self
            .axes
            .iter()
            .position(|&axis| axis == place)
        {
            Some(order) => value(&Axis(size), order),
            None => size.values[0],
        };
        self.sizes.iter().enumerate().map(of_size).collect()
    }

    /// Each end of each range, with the lists at their largest.
    fn corners(&self) -> Vec<Sizes> {
        self.combinations(|size| {
            if size.step.is_some() { size.values.clone() } else { vec![Axis(size).near(1.0)] }
        })
    }

    fn combinations(&self, values: impl Fn(&Size) -> Vec<i64>) -> Vec<Sizes> {
        self.sizes.iter().map(values).fold(vec![Vec::new()], |sets, values| {
            sets.iter()
                .flat_map(|set| values.iter().map(move |&value| [&set[..], &[value]].concat()))
                .collect()
        })
    }
}

/// The digits of `index` in the base of the axis with this `order`, mirrored behind the point.
fn halton(index: usize, order: usize) -> f64 {
    let (base, mut rest) = (HALTON_BASES[order], index);
    let (mut share, mut unit) = (0.0, 1.0);
    while rest > 0 {
        unit /= base as f64;
        share += unit * (rest % base) as f64;
        rest /= base;
    }
    share
}

fn distinct(mut sets: Vec<Sizes>) -> Vec<Sizes> {
    let mut seen = BTreeSet::new();
    sets.retain(|set| seen.insert(set.clone()));
    sets
}
