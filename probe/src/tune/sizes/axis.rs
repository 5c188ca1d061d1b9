//! The values of one size, and where they lie on its scale.

use gpu_consts_data::spec::Size;

/// A value is moved by up to this factor to make it round, since kernels mostly meet round sizes.
/// In a narrow range it moves by less, so that this many values stay apart.
const ROUNDING_FACTOR: f64 = 1.12;
const LEAST_DISTINCT_VALUES: f64 = 64.0;

/// One size's values in rising order. They are spread on a log scale, as sizes are in practice.
pub struct Axis<'s>(pub &'s Size);

impl Axis<'_> {
    /// A range's values are numbered by their multiple of its step, and a list's from 0 in rising order.
    pub fn rank_of(&self, value: i64) -> i64 {
        match self.0.step {
            Some(step) => value / step,
            None => self.0.values.iter().filter(|&&other| other < value).count() as i64,
        }
    }

    pub fn value_at(&self, rank: i64) -> i64 {
        match self.0.step {
            Some(step) => rank * step,
            None => {
                let mut sorted = self.0.values.clone();
                sorted.sort_unstable();
                sorted[rank as usize]
            }
        }
    }

    pub fn ranks(&self) -> (i64, i64) {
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

    pub fn share_of(&self, value: i64) -> f64 {
        let (rank, (low, high)) = (self.rank_of(value), self.logarithms());
        match self.0.step {
            Some(_) => (logarithm(rank) - low) / (high - low),
            None => rank as f64 / self.ranks().1 as f64,
        }
    }

    /// The value at this `share` of the way.
    pub fn near(&self, share: f64) -> i64 {
        let ((first, last), (low, high)) = (self.ranks(), self.logarithms());
        self.value_at(match self.0.step {
            Some(_) if share > 0.0 => {
                ((low + share * (high - low)).exp().round() as i64).clamp(first, last)
            }
            _ => (first + (share * (last + 1) as f64) as i64).min(last),
        })
    }

    /// A round value near that, and then `nudge` steps on. The ends stay as they are.
    pub fn round(&self, share: f64, nudge: i64) -> i64 {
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

fn logarithm(rank: i64) -> f64 {
    (rank as f64).max(0.5).ln()
}

/// From `least` to `most`, the number that the highest power of two divides.
pub fn roundest(least: i64, most: i64) -> i64 {
    (0..i64::BITS - 1)
        .rev()
        .map(|bits| most >> bits << bits)
        .find(|&number| number >= least)
        .unwrap_or(most)
}
