//! The search of a whole program, where builds are dear and each kernel's time is seen by itself.
//!
//! It is a coordinate descent from the default. First each parameter is changed alone, which shows
//! the kernels that it touches. From then on one build tries a move for every kernel at once, and
//! each move is judged by its own kernels. It ends when no move is left that could teach anything,
//! or after about as many builds as the parameters have values.

mod model;
#[cfg(test)]
mod tests;

pub use model::{KernelMicros, Model};

use super::{Axis, Point};
use model::differences;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// A move is kept if it makes its kernels faster by this share, which noise rarely does.
const MIN_GAIN: f64 = 0.005;
/// Two parameters move together if their kernel has at most this many, as pairs grow with the square.
const MAX_AXES_FOR_PAIRS: usize = 3;

/// Kernels change each other's times through L2, so that moves may never run out. A search gets a
/// build for each value, or this many, which two parameters of one kernel need.
const LEAST_BUILD_LIMIT: usize = 24;
/// Once the kernels that no parameter is known to touch have less of the time, probes can wait.
const MIN_SHARE_FOR_PROBES: f64 = 0.1;

/// Parameters, each with the index of its new value.
type Move = Vec<(usize, usize)>;

/// Moves are tried in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// A parameter's first, which shows its kernels.
    Probe,
    /// A value that was never tried.
    NewValue,
    /// A probe when the dearest kernels have their parameters.
    LateProbe,
    /// The same, of a parameter that has so far changed nothing, or only failed.
    Blind,
    /// The next value again, now that another parameter of the kernel has moved.
    Revisit,
    /// Two parameters of a kernel by a step each, as from 16 x 16 to 32 x 8.
    Pair,
}

pub struct ByKernel<'a> {
    /// For each parameter, each value's place in ascending order. Choices have no order.
    ranks: Vec<Option<Vec<usize>>>,
    counts: Vec<usize>,
    allows: Box<dyn Fn(&Point) -> bool + 'a>,
    model: Model,
    /// The best that is known for each kernel. It need not have been built as a whole.
    base: Point,
    outstanding: BTreeMap<Point, Vec<Move>>,
    /// Proposed or reported.
    used: BTreeSet<Point>,
    failed: BTreeSet<Point>,
    /// Each move that was the only one in a configuration that failed.
    failed_moves: Vec<(Move, Point)>,
    /// The halves of the moves of such a configuration with several.
    retries: VecDeque<Vec<Move>>,
}

/// The default's, and one for each other value of parameters that have these `counts`.
pub fn builds_for_values(counts: impl Iterator<Item = usize>) -> usize {
    1 + counts.map(|count| count - 1).sum::<usize>()
}

impl<'a> ByKernel<'a> {
    pub fn new(axes: &[Axis], allows: impl Fn(&Point) -> bool + 'a) -> Self {
        let ranks = |axis: &Axis| match axis {
            Axis::Numbers(all) => Some(
                all.iter().map(|own| all.iter().filter(|other| *other < own).count()).collect(),
            ),
            Axis::Choices(_) => None,
        };
        Self {
            ranks: axes.iter().map(ranks).collect(),
            counts: axes.iter().map(Axis::count).collect(),
            allows: Box::new(allows),
            model: Model::new(axes.len()),
            base: vec![0; axes.len()],
            outstanding: BTreeMap::new(),
            used: BTreeSet::new(),
            failed: BTreeSet::new(),
            failed_moves: Vec::new(),
            retries: VecDeque::new(),
        }
    }

    /// `None` while it waits for a report, and at the end.
    pub fn propose(&mut self) -> Option<Point> {
        let most_builds = builds_for_values(self.counts.iter().copied()).max(LEAST_BUILD_LIMIT);
        if self.used.len() >= most_builds {
            return if self.outstanding.is_empty() { self.combined() } else { None };
        }
        let mut moves = Vec::new();
        while moves.is_empty()
            && let Some(retry) = self.retries.pop_front()
        {
            moves = self.compatible(retry);
        }
        if moves.is_empty() {
            moves = self.compatible(self.moves());
        }
        // Only beside a timing of the base does a move show its kernels.
        let is_blind = moves.iter().flatten().any(|&(axis, _)| !self.model.knows(axis));
        let is_over = moves.is_empty() && self.outstanding.is_empty();
        if (is_blind || is_over) && !self.used.contains(&self.base) {
            return self.combined();
        }
        let point = self.moved(moves.first().map(|_| moves.concat()).as_ref()?);
        self.used.insert(point.clone());
        self.outstanding.insert(point.clone(), moves);
        Some(point)
    }

    /// Proposes the best of each kernel together, unless that is timed.
    pub fn combined(&mut self) -> Option<Point> {
        let base = self.base.clone();
        if self.failed.contains(&base) || self.model.points().any(|point| *point == base) {
            return None;
        }
        self.reserve(&base);
        Some(base)
    }

    /// Takes note of a point that is being timed.
    pub fn reserve(&mut self, point: &Point) {
        self.used.insert(point.clone());
        self.outstanding.entry(point.clone()).or_default();
    }

    /// `None` is a failure. The point need not have been proposed.
    pub fn report(&mut self, point: &Point, times: Option<KernelMicros>) {
        self.used.insert(point.clone());
        let mut moves = self.outstanding.remove(point).unwrap_or_default();
        match times {
            Some(times) => self.model.add(point, times),
            None => {
                self.failed.insert(point.clone());
                if moves.len() > 1 {
                    let second_half = moves.split_off(moves.len() / 2);
                    self.retries.extend([moves, second_half]);
                } else {
                    self.failed_moves.extend(moves.pop().map(|own| (own, point.clone())));
                }
            }
        }
        if self.failed.contains(&self.base) {
            self.base.fill(0);
        }
        self.descend();
    }

    /// Makes the moves that are known to gain: to a timed point, or to its values for one kernel.
    fn descend(&mut self) {
        // Means over different runs could lead in a circle, so the steps are counted.
        for _ in 0..self.counts.iter().sum() {
            let mut moves = BTreeSet::new();
            for point in self.model.points() {
                let towards = |axes: Vec<usize>| {
                    Move::from_iter(axes.into_iter().map(|axis| (axis, point[axis])))
                };
                let changed = differences(point, &self.base);
                let kernels: BTreeSet<&String> =
                    changed.iter().flat_map(|&axis| self.model.kernels_of(axis)).collect();
                moves.extend(kernels.into_iter().map(|kernel| {
                    towards(Vec::from_iter(
                        self.model
                            .axes_of(kernel)
                            .into_iter()
                            .filter(|axis| changed.contains(axis)),
                    ))
                }));
                moves.insert(towards(changed));
            }
            let gains = moves.iter().filter_map(|own| Some((self.gain_micros(own)?, own)));
            let Some((_, best)) = gains.max_by(|a, b| a.0.total_cmp(&b.0)) else { return };
            self.base = self.moved(best);
        }
    }

    fn gain_micros(&self, own: &Move) -> Option<f64> {
        let (point, kernels) = (self.moved(own), self.kernels(own));
        let [before, after] =
            [&self.base, &point].map(|point| self.model.micros(kernels.iter().copied(), point));
        let (before, after) = (before?, after?);
        let is_usable = !self.failed.contains(&point) && (self.allows)(&point);
        (is_usable && after < (1.0 - MIN_GAIN) * before).then_some(before - after)
    }

    /// All from the base: by stage, then the shortest step, then for the dearest kernels.
    fn moves(&self) -> Vec<Move> {
        let is_waiting_for =
            |axis: usize| self.outstanding.values().flatten().any(|own| own[0].0 == axis);
        let has_unclaimed = self.model.untouched_share() >= MIN_SHARE_FOR_PROBES;
        let probe = if has_unclaimed { Stage::Probe } else { Stage::LateProbe };
        let mut staged = Vec::new();
        for axis in 0..self.counts.len() {
            let was_tried = |value: usize| {
                self.used.iter().any(|point| point[axis] == value && !self.is_in_doubt(point))
            };
            let was_moved = (1..self.counts[axis]).any(was_tried);
            for value in (0..self.counts[axis]).filter(|&value| value != self.base[axis]) {
                let steps = self.steps(axis, value);
                let stage = match (self.model.knows(axis), was_tried(value)) {
                    _ if !was_moved => probe,
                    (true, false) => Stage::NewValue,
                    // Builds that run side by side wait for the probe, where it can save some.
                    (false, false) if self.counts.len() <= 2 || !is_waiting_for(axis) => {
                        Stage::Blind
                    }
                    (true, true) if steps == 1 && self.outstanding.is_empty() => Stage::Revisit,
                    _ => continue,
                };
                staged.extend(self.allowed_with(axis, value).map(|own| (stage, steps, own)));
            }
        }
        if self.outstanding.is_empty() {
            staged.extend(self.pairs().into_iter().map(|own| (Stage::Pair, 1, own)));
        }
        let micros = |own: &Move| self.model.micros(self.kernels(own), &self.base).unwrap_or(0.0);
        let mut ranked: Vec<_> = staged
            .into_iter()
            .map(|(stage, steps, own)| ((stage, steps), micros(&own), own))
            .collect();
        ranked.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        ranked.into_iter().map(|(.., own)| own).collect()
    }

    /// Whether it failed, and no single move is known to be the cause.
    fn is_in_doubt(&self, point: &Point) -> bool {
        self.failed.contains(point) && !self.failed_moves.iter().any(|(_, own)| own == point)
    }

    /// The move to this value. If the spec forbids it, a second parameter makes way.
    fn allowed_with(&self, axis: usize, value: usize) -> Option<Move> {
        if (self.allows)(&self.moved(&vec![(axis, value)])) {
            return Some(vec![(axis, value)]);
        }
        let others = (0..self.counts.len()).filter(|&other| other != axis);
        let mut seconds: Vec<_> =
            others.flat_map(|other| (0..self.counts[other]).map(move |own| (other, own))).collect();
        seconds.sort_by_key(|&(other, own)| self.steps(other, own));
        let mut pairs = seconds.into_iter().map(|second| vec![(axis, value), second]);
        pairs.find(|own| (self.allows)(&self.moved(own)))
    }

    fn pairs(&self) -> BTreeSet<Move> {
        let neighbours = |axis: usize| {
            (0..self.counts[axis])
                .filter(move |&value| self.steps(axis, value) == 1)
                .map(move |value| (axis, value))
        };
        let kernels: BTreeSet<_> =
            (0..self.counts.len()).flat_map(|axis| self.model.kernels_of(axis)).collect();
        let groups = kernels.into_iter().map(|kernel| self.model.axes_of(kernel));
        let mut pairs = BTreeSet::new();
        for axes in groups.filter(|axes| axes.len() <= MAX_AXES_FOR_PAIRS) {
            let steps: Vec<_> = axes.into_iter().flat_map(neighbours).collect();
            for first in &steps {
                pairs.extend(
                    steps
                        .iter()
                        .filter(|second| first.0 < second.0)
                        .map(|second| vec![*first, *second]),
                );
            }
        }
        pairs
    }

    /// Those of `moves` that can teach something in one build, as they touch different kernels.
    fn compatible(&self, moves: Vec<Move>) -> Vec<Move> {
        let (mut chosen, mut busy) = (Vec::new(), BTreeSet::new());
        for own in moves {
            let kernels = self.kernels(&own);
            // Before the first timing, no kernel is known.
            let can_share = !kernels.is_empty() && !self.is_likely_to_fail(&own);
            if !(chosen.is_empty() || can_share && kernels.is_disjoint(&busy)) {
                continue;
            }
            let point = self.moved(&[chosen.concat(), own.clone()].concat());
            if !self.used.contains(&point) && (self.allows)(&point) && self.is_open(&own) {
                busy.extend(kernels);
                chosen.push(own);
                if !can_share {
                    break;
                }
            }
        }
        chosen
    }

    /// Whether one of its values has failed, and never worked.
    fn is_likely_to_fail(&self, own: &Move) -> bool {
        let has_worked =
            |&(axis, value): &(usize, usize)| self.model.points().any(|point| point[axis] == value);
        let has_failed = |step| self.failed_moves.iter().any(|(other, _)| other.contains(step));
        own.iter().any(|step| has_failed(step) && !has_worked(step))
    }

    /// Whether it gives one of its kernels values that are neither timed nor known to fail.
    fn is_open(&self, own: &Move) -> bool {
        let (point, kernels) = (self.moved(own), self.kernels(own));
        let is_alike = |other: &Point, kernel: &str| self.model.agree_on(kernel, &point, other);
        let is_seen = |kernel: &&String| {
            self.model.points().chain(self.outstanding.keys()).any(|other| is_alike(other, kernel))
        };
        let has_failed = |(other, there): &(Move, Point)| {
            other == own && kernels.iter().all(|kernel| is_alike(there, kernel))
        };
        kernels.is_empty()
            || !kernels.iter().all(is_seen) && !self.failed_moves.iter().any(has_failed)
    }

    fn kernels(&self, own: &Move) -> BTreeSet<&String> {
        own.iter().flat_map(|&(axis, _)| self.model.kernels_of(axis)).collect()
    }

    /// How far a value lies from the base's.
    fn steps(&self, axis: usize, value: usize) -> usize {
        match &self.ranks[axis] {
            Some(ranks) => ranks[value].abs_diff(ranks[self.base[axis]]),
            None => usize::from(value != self.base[axis]),
        }
    }

    fn moved(&self, own: &Move) -> Point {
        let mut point = self.base.clone();
        own.iter().for_each(|&(axis, value)| point[axis] = value);
        point
    }
}
