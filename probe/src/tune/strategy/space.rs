//! Finds configurations that are allowed and not yet used.

use super::{Axis, Candidates, Point};
use fastrand::Rng;
use std::collections::BTreeSet;

/// A pool's draws from all over the space. With the next, it sets the cost of a posterior.
const POOL_DRAWS: usize = 500;
/// A pool's tries near the fastest points. Many are forbidden or repeats.
const POOL_NEIGHBOUR_TRIES: usize = 1000;
/// The number of fastest points whose neighbours enter the pool.
const LEADERS: usize = 5;
/// The tries before a sampled space counts as used up. Where 1 in 10^5 is allowed, they all miss
/// once in 20,000 times.
const MAX_TRIES: usize = 1_000_000;
/// The steps of the walk between two random points, enough to change most parameters.
const WALK_STEPS: usize = 200;

impl Axis {
    pub(super) fn count(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Choices(count) => *count,
        }
    }
}

/// The allowed points, and which of them are used.
pub struct Space<'a> {
    /// The number of values of each parameter.
    counts: Vec<usize>,
    /// If listed, they are sorted.
    candidates: Candidates<'a>,
    used: BTreeSet<Point>,
    /// The indices of the listed points that may still be unused.
    unused: Vec<usize>,
    /// Where the random walk through a sampled space stands. It is always allowed.
    walker: Option<Point>,
}

impl<'a> Space<'a> {
    pub fn new(axes: &[Axis], mut candidates: Candidates<'a>) -> Self {
        let counts: Vec<usize> = axes.iter().map(Axis::count).collect();
        let mut unused = Vec::new();
        if let Candidates::Listed(points) = &mut candidates {
            points.retain(|point| is_within(&counts, point));
            points.sort_unstable();
            unused.extend(0..points.len());
        }
        Self { counts, candidates, used: BTreeSet::new(), unused, walker: None }
    }

    pub fn is_on_axes(&self, point: &Point) -> bool {
        is_within(&self.counts, point)
    }

    pub fn is_used(&self, point: &Point) -> bool {
        self.used.contains(point)
    }

    pub fn mark_used(&mut self, point: &Point) {
        self.used.insert(point.clone());
        if self.walker.is_none() && self.allows(point) {
            self.walker = Some(point.clone());
        }
    }

    /// An unused point from anywhere in the space.
    pub fn random(&mut self, rng: &mut Rng) -> Option<Point> {
        (0..MAX_TRIES / WALK_STEPS).find_map(|_| self.draw(WALK_STEPS, rng))
    }

    /// Unused points for the model to choose from. `timed` has the fastest first.
    pub fn pool(&mut self, timed: &[Point], rng: &mut Rng) -> BTreeSet<Point> {
        let leaders = timed.iter().take(LEADERS).cycle().take(POOL_NEIGHBOUR_TRIES);
        let mut pool: BTreeSet<Point> = leaders.map(|leader| self.neighbour(leader, rng)).collect();
        pool.retain(|point| self.is_open(point));
        pool.extend((0..POOL_DRAWS).filter_map(|_| self.draw(1, rng)));
        if pool.is_empty() {
            pool.extend(self.random(rng));
        }
        pool
    }

    /// An unused point. From a list it needs no `tries`.
    fn draw(&mut self, tries: usize, rng: &mut Rng) -> Option<Point> {
        let Candidates::Listed(points) = &self.candidates else {
            return self.sample(tries, rng);
        };
        loop {
            let place = rng.choice(0..self.unused.len())?;
            let point = &points[self.unused[place]];
            if !self.is_used(point) {
                return Some(point.clone());
            }
            self.unused.swap_remove(place);
        }
    }

    /// Guesses blindly, and after each miss walks a step among the allowed points. Where few are
    /// allowed, the walk finds them much sooner, since they lie next to each other.
    fn sample(&mut self, tries: usize, rng: &mut Rng) -> Option<Point> {
        for _ in 0..tries {
            let guess =
                self.counts.iter().map(|count| rng.choice(0..*count)).collect::<Option<Point>>()?;
            if self.is_open(&guess) {
                return Some(guess);
            }
            let step = self.walker.as_ref().map(|walker| self.neighbour(walker, rng));
            if step.as_ref().is_some_and(|step| self.allows(step)) {
                self.walker = step;
            }
        }
        self.walker.clone().filter(|walker| !self.is_used(walker))
    }

    /// Draws one parameter anew, and then each time with even odds another.
    fn neighbour(&self, point: &Point, rng: &mut Rng) -> Point {
        let mut neighbour = point.clone();
        while let Some(axis) = rng.choice(0..point.len()) {
            neighbour[axis] = rng.usize(..self.counts[axis]);
            if rng.bool() {
                break;
            }
        }
        neighbour
    }

    fn is_open(&self, point: &Point) -> bool {
        !self.is_used(point) && self.allows(point)
    }

    fn allows(&self, point: &Point) -> bool {
        match &self.candidates {
            Candidates::Listed(points) => points.binary_search(point).is_ok(),
            Candidates::Sampled(allows) => allows(point),
        }
    }
}

fn is_within(counts: &[usize], point: &Point) -> bool {
    point.len() == counts.len() && point.iter().zip(counts).all(|(index, count)| index < count)
}
