//! Winners with the rule that chooses among them, and how they do in the table.

use super::LEAST_GAIN;
use super::estimates::Estimates;
use super::tree::{Border, LEAF_PRICE, NOISE_FACTOR, Sample, Tree};
use crate::statistics::mean;
use crate::tune::evaluator::Evaluator;
use crate::tune::rules::Coverage;
use crate::tune::timings::{Column, Row};
use anyhow::Result;
use gpu_consts_data::spec::Choice;
use gpu_consts_data::{Branch, winner_by_rule};
use std::collections::BTreeSet;

/// The last of a cascade also serves sizes between the timed ones, so its own loss breaks a tie.
const FALLBACK_WEIGHT: f64 = 1e-3;

pub struct Rule {
    /// The first is the best one alone.
    pub winners: Vec<Column>,
    /// A winner that is valid at only some sizes has its conditions in each of its lines.
    pub branches: Vec<Branch>,
}

/// Indices of a subset's members, of which the first that is valid serves. Only the last is valid
/// everywhere. Each leaf of the tree has one.
type Cascade = Vec<usize>;

impl Rule {
    /// For those of `subset` that gain beyond the noise. Each is timed in every row where it is valid.
    pub(super) fn fit(
        estimates: &Estimates<'_, '_>,
        subset: &[Column],
        default_margin: f64,
    ) -> Result<(Self, Tree)> {
        let evaluator = estimates.evaluator;
        let (rows, noise) = (evaluator.timings.rows(), evaluator.timings.noise());
        let mut subset = subset.to_vec();
        loop {
            let losses = estimates.losses(&rows, &subset, default_margin);
            let cascades = cascades(estimates, &rows, &subset);
            let sample = |(&row, losses): (&Row, &Vec<f64>)| Sample {
                sizes: &evaluator.timings.workload(row).sizes,
                losses: cascades.iter().map(|cascade| loss_of(cascade, losses)).collect(),
            };
            let samples: Vec<Sample<'_>> = rows.iter().zip(&losses).map(sample).collect();
            let tree = Tree::fit(&samples, evaluator.space.domain.axes(), noise);
            let rule = Self::of_tree(estimates, &tree, &cascades, &subset)?;
            match rule.needless_winner(estimates, LEAST_GAIN.max(NOISE_FACTOR * noise)) {
                Some(needless) => {
                    subset = rule.winners.into_iter().filter(|&own| own != needless).collect()
                }
                None => return Ok((rule, tree)),
            }
        }
    }

    /// `None` if one of its winners has failed, or if the rule does not test what they need today.
    pub(super) fn of_choice(evaluator: &Evaluator<'_>, choice: &Choice) -> Option<Self> {
        let column =
            |point| evaluator.column_of(point).filter(|&own| evaluator.failure(own).is_none());
        let winners: Vec<Column> = choice.places.iter().map(column).collect::<Option<_>>()?;
        let is_guarded = |line: &Branch| {
            evaluator
                .rules
                .condition(&choice.places[line.winner])
                .is_ok_and(|own| own == line.require)
        };
        let is_sound =
            evaluator.coverage(winners[0]) == Coverage::Full && choice.rule.iter().all(is_guarded);
        is_sound.then(|| Self { winners, branches: choice.rule.clone() })
    }

    /// The index of the winner in `row`.
    pub fn index_in(&self, evaluator: &Evaluator<'_>, row: Row) -> usize {
        winner_by_rule(&self.branches, |name| size_in(evaluator, row, name))
    }

    pub fn winner_in(&self, evaluator: &Evaluator<'_>, row: Row) -> Column {
        self.winners[self.index_in(evaluator, row)]
    }

    /// Those of `rows` that `winner` serves.
    pub fn rows_of(&self, evaluator: &Evaluator<'_>, winner: Column, rows: &[Row]) -> Vec<Row> {
        rows.iter().copied().filter(|&row| self.winner_in(evaluator, row) == winner).collect()
    }

    pub(super) fn mean_loss(&self, estimates: &Estimates<'_, '_>, rows: &[Row]) -> f64 {
        let slowness =
            |&row: &Row| estimates.slowness(row, &[self.winner_in(estimates.evaluator, row)])[0];
        mean(rows.iter().map(slowness).map(|slowness| estimates.loss(slowness)))
    }

    /// The winner that gains least over the others, if that is not worth a further kernel. In a row,
    /// only what exceeds `least_gain` counts.
    fn needless_winner(&self, estimates: &Estimates<'_, '_>, least_gain: f64) -> Option<Column> {
        let evaluator = estimates.evaluator;
        let mut gains = vec![0.0; self.winners.len()];
        for row in evaluator.timings.rows() {
            let index = self.index_in(evaluator, row);
            let micros = |index: usize| evaluator.timings.micros(self.winners[index], row);
            let others = (0..gains.len()).filter(|&other| other != index).filter_map(micros);
            let runner_up = others.fold(f64::INFINITY, f64::min);
            gains[index] +=
                micros(index).map_or(0.0, |own| ((runner_up / own).ln() - least_gain).max(0.0));
        }
        let covers = |column: Column| evaluator.coverage(column) == Coverage::Full;
        let can_go = |&(column, gain): &(Column, f64)| {
            gain < LEAF_PRICE && self.winners.iter().any(|&other| other != column && covers(other))
        };
        let weakest = self.winners.iter().copied().zip(gains).filter(can_go);
        weakest.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(column, _)| column)
    }

    fn of_tree(
        estimates: &Estimates<'_, '_>,
        tree: &Tree,
        cascades: &[Cascade],
        subset: &[Column],
    ) -> Result<Self> {
        let evaluator = estimates.evaluator;
        let space = evaluator.space;
        let mut branches = Vec::new();
        for (mut borders, option) in tree.leaves() {
            borders.sort_by_key(|border| border.place);
            let bound = |&Border { place, ref below, above }: &Border| {
                (
                    space.spec.sizes[place].name.clone(),
                    space.domain.border(place, below[place], above),
                )
            };
            let up_to: Vec<(String, i64)> = borders.into_iter().map(bound).collect();
            for &winner in &cascades[option] {
                let require = evaluator.rules.condition(evaluator.point(subset[winner]))?;
                branches.push(Branch { up_to: up_to.clone(), require, winner });
            }
        }
        let mut rule = Self { winners: subset.to_vec(), branches };
        rule.drop_unused_conditions(evaluator);
        rule.branches = merged(&rule.branches);
        rule.order_winners(estimates);
        Ok(rule)
    }

    /// Drops each line with conditions that decides no row.
    fn drop_unused_conditions(&mut self, evaluator: &Evaluator<'_>) {
        let deciding = |row: Row| {
            self.branches.iter().position(|line| line.holds(|name| size_in(evaluator, row, name)))
        };
        let used: BTreeSet<usize> =
            evaluator.timings.rows().into_iter().filter_map(deciding).collect();
        let lines = std::mem::take(&mut self.branches).into_iter().enumerate();
        let kept = lines.filter(|(index, line)| line.require.is_none() || used.contains(index));
        self.branches = kept.map(|(_, line)| line).collect();
    }

    /// Keeps those that a line names, with the best one alone first and the others in their lines' order.
    fn order_winners(&mut self, estimates: &Estimates<'_, '_>) {
        let mut totals = vec![0.0; self.winners.len()];
        for &row in estimates.known {
            let slowness = estimates.slowness(row, &self.winners);
            totals.iter_mut().zip(slowness).for_each(|(total, slowness)| *total += slowness);
        }
        let plain =
            self.branches.iter().filter(|line| line.require.is_none()).map(|line| line.winner);
        let mut order = Vec::from_iter(plain.min_by(|&a, &b| totals[a].total_cmp(&totals[b])));
        for line in &self.branches {
            if !order.contains(&line.winner) {
                order.push(line.winner);
            }
        }
        for line in &mut self.branches {
            line.winner = order.iter().position(|&index| index == line.winner).unwrap_or_default();
        }
        self.winners = order.into_iter().map(|index| self.winners[index]).collect();
    }
}

/// What a leaf can choose from, shortest first: each covering member alone, and for each row the
/// members in the order of their speed around it.
fn cascades(estimates: &Estimates<'_, '_>, rows: &[Row], subset: &[Column]) -> Vec<Cascade> {
    let covers = |index: &usize| estimates.evaluator.coverage(subset[*index]) == Coverage::Full;
    let mut all: BTreeSet<Cascade> =
        (0..subset.len()).filter(covers).map(|index| vec![index]).collect();
    for &row in rows {
        let (slowness, mut order) =
            (estimates.slowness(row, subset), Vec::from_iter(0..subset.len()));
        order.sort_by(|&a, &b| slowness[a].total_cmp(&slowness[b]));
        order.truncate(order.iter().position(covers).map_or(0, |last| last + 1));
        all.insert(order);
    }
    let mut all = Vec::from_iter(all);
    all.sort_by_key(Vec::len);
    all
}

/// `losses` are those of the subset's members in one row.
fn loss_of(cascade: &Cascade, losses: &[f64]) -> f64 {
    let fallback = losses[cascade[cascade.len() - 1]];
    let served = cascade.iter().map(|&member| losses[member]).find(|loss| loss.is_finite());
    served.unwrap_or(fallback) + FALLBACK_WEIGHT * fallback
}

fn size_in(evaluator: &Evaluator<'_>, row: Row, name: &str) -> Option<i64> {
    let place = evaluator.space.size_names.iter().position(|own| own == name)?;
    Some(evaluator.timings.workload(row).sizes[place])
}

/// Without each line that the next one covers with the same winner.
fn merged(lines: &[Branch]) -> Vec<Branch> {
    let mut kept: Vec<Branch> = Vec::new();
    for next in lines {
        let is_covered = |last: &mut Branch| {
            let within = |(size, most): &(String, i64)| {
                last.up_to.iter().any(|(own, bound)| own == size && bound <= most)
            };
            last.winner == next.winner && next.up_to.iter().all(within)
        };
        while kept.pop_if(is_covered).is_some() {}
        kept.push(next.clone());
    }
    kept
}
