//! Which sizes of a spec's ranges are timed, and where between two of them a border can lie.

use gpu_consts_data::spec::{Size, Spec};
use std::collections::{BTreeSet, VecDeque};

/// A value for each of the spec's sizes.
pub type Sizes = Vec<i64>;

/// With one, two, or more sizes that vary: the sets of sizes at which the whole space is searched.
const SEARCHED_SETS: [usize; 3] = [4, 10, 16];
/// Each size that varies has one for its Halton sequence. With 3 first, the first four sets of a
/// single range are evenly spaced. There are at most four ranges and six lists.
const HALTON_BASES: [usize; 10] = [3, 2, 5, 7, 11, 13, 17, 19, 23, 29];
/// A value is moved by up to this factor to make it round, since kernels mostly meet round sizes.
/// In a narrow range it moves by less, so that this many values stay apart.
const ROUNDING_FACTOR: f64 = 1.12;
const LEAST_DISTINCT_VALUES: f64 = 64.0;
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
/// A winner is checked at each remainder of this, the most elements of the widest load.
const CHECKED_REMAINDERS: i64 = 16;
/// It is also checked around this many of its parameters and their products, and at this many random sets.
const CHECKED_PRODUCTS: usize = 24;
const RANDOM_SETS: usize = 16;

pub struct Domain<'s> {
    sizes: &'s [Size],
    /// The places of the sizes that vary, ranges first.
    axes: Vec<usize>,
}

/// One size's values in rising order. They are spread on a log scale, as sizes are in practice.
struct Axis<'s>(&'s Size);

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

    /// Sets that are neither round nor evenly spaced.
    pub fn random(&self, seed: u64) -> Vec<Sizes> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let draw = |_| {
            let shares: Vec<f64> = self.axes.iter().map(|_| rng.f64()).collect();
            self.at(|axis, order| axis.near(shares[order]))
        };
        (0..RANDOM_SETS).map(draw).collect()
    }

    /// Consecutive values of each range from `anchor` on, so that every remainder comes up.
    pub fn remainders(&self, anchor: &[i64]) -> Vec<Sizes> {
        self.along_ranges(anchor, |axis, own| {
            let start = axis.rank_of(own).min(axis.ranks().1 - (CHECKED_REMAINDERS - 1));
            (0..CHECKED_REMAINDERS).map(|offset| start + offset).collect()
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

impl Axis<'_> {
    /// A range's values are numbered by their multiple of its step, and a list's from 0 in rising order.
    fn rank_of(&self, value: i64) -> i64 {
        match self.0.step {
            Some(step) => value / step,
            None => self.0.values.iter().filter(|&&other| other < value).count() as i64,
        }
    }

    fn value_at(&self, rank: i64) -> i64 {
        match self.0.step {
            Some(step) => rank * step,
            None => {
                let mut sorted = self.0.values.clone();
                sorted.sort_unstable();
                sorted[rank as usize]
            }
        }
    }

    fn ranks(&self) -> (i64, i64) {
        match self.0.step {
            Some(step) => (self.0.values[0] / step, self.0.values[self.0.values.len() - 1] / step),
            None => (0, self.0.values.len() as i64 - 1),
        }
    }

    /// The logarithms of a range's first and last rank. Rank 0 lies as far below 1 as 1 does below 2.
    fn logarithms(&self) -> (f64, f64) {
        let (first, last) = self.ranks();
        (logarithm(first), logarithm(last))
    }

    fn share_of(&self, value: i64) -> f64 {
        let (rank, (low, high)) = (self.rank_of(value), self.logarithms());
        match self.0.step {
            Some(_) => (logarithm(rank) - low) / (high - low),
            None => rank as f64 / self.ranks().1 as f64,
        }
    }

    /// The value at this `share` of the way.
    fn near(&self, share: f64) -> i64 {
        let ((first, last), (low, high)) = (self.ranks(), self.logarithms());
        self.value_at(match self.0.step {
            Some(_) if share > 0.0 => {
                ((low + share * (high - low)).exp().round() as i64).clamp(first, last)
            }
            _ => (first + (share * (last + 1) as f64) as i64).min(last),
        })
    }

    /// A round value near that, and then `nudge` steps on. The ends stay as they are.
    fn round(&self, share: f64, nudge: i64) -> i64 {
        if self.0.step.is_none() || share <= 0.0 || share >= 1.0 {
            return self.near(share);
        }
        let ((first, last), (low, high)) = (self.ranks(), self.logarithms());
        let (exact, factor) = (
            (low + share * (high - low)).exp(),
            ROUNDING_FACTOR.min(((high - low) / LEAST_DISTINCT_VALUES).exp()),
        );
        let [least, most] =
            [exact / factor, exact * factor].map(|rank| (rank.round() as i64).clamp(first, last));
        self.value_at((roundest(least, most) + nudge).clamp(first, last))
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

fn logarithm(rank: i64) -> f64 {
    (rank as f64).max(0.5).ln()
}

/// From `least` to `most`, the number that the highest power of two divides.
fn roundest(least: i64, most: i64) -> i64 {
    (0..i64::BITS - 1)
        .rev()
        .map(|bits| most >> bits << bits)
        .find(|&number| number >= least)
        .unwrap_or(most)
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
