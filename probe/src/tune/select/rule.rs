//! Winners with the rule that chooses among them, and how they do in the table.

use super::LEAST_GAIN;
use super::estimates::Estimates;
use super::tree::{Border, LEAF_PRICE, NOISE_FACTOR, Sample, Tree};
use crate::statistics::mean;
use crate::tune::evaluator::Evaluator;
use crate::tune::rules::Coverage;
use crate::tune::timings::{Column, Row};
use anyhow::Result;
use gpu_consts_data::Branch;
use gpu_consts_data::spec::Choice;
use std::collections::BTreeSet;

/// The last of a cascade also serves sizes between the timed ones, so its own loss breaks a tie.
const FALLBACK_WEIGHT: f64 = 1e-3;

pub struct Rule {
    /// The first is the best one alone.
    pub winners: Vec<Column>,
    /// It is tried first. A line of it holds only where its winner is valid.
    pub conditional: Vec<Branch>,
    /// It names only winners that are valid wherever the default is.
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
            let losses = estimates.losses(&rows, &subset, default_margin)?;
            let cascades = cascades(estimates, &rows, &subset);
            let sample = |(&row, losses): (&Row, &Vec<f64>)| Sample {
                sizes: &evaluator.timings.workload(row).sizes,
                losses: cascades.iter().map(|cascade| loss_of(cascade, losses)).collect(),
            };
            let samples: Vec<Sample<'_>> = rows.iter().zip(&losses).map(sample).collect();
            let tree = Tree::fit(&samples, evaluator.space.domain.axes(), noise);
            let rule = Self::of_tree(estimates, &tree, &cascades, &subset)?;
            match rule.needless_winner(estimates, LEAST_GAIN.max(NOISE_FACTOR * noise))? {
                Some(needless) => {
                    subset = rule.winners.into_iter().filter(|&own| own != needless).collect()
                }
                None => return Ok((rule, tree)),
            }
        }
    }

    /// `None` if one of its winners has failed, or may not serve where the rule has it.
    pub(super) fn of_choice(evaluator: &Evaluator<'_>, choice: &Choice) -> Option<Self> {
        let column =
            |point| evaluator.column_of(point).filter(|&own| evaluator.failure(own).is_none());
        let winners: Vec<Column> = choice.places.iter().map(column).collect::<Option<_>>()?;
        let mut unconditional = choice.rule.iter().map(|branch| branch.winner).chain([0]);
        unconditional.all(|index| evaluator.coverage(winners[index]) == Coverage::Full).then(|| {
            Self {
                conditional: Vec::new(),
                branches: choice.rule.clone(),
                winners: winners.clone(),
            }
        })
    }

    /// The index of the winner in `row`.
    pub fn index_in(&self, evaluator: &Evaluator<'_>, row: Row) -> Result<usize> {
        for branch in self.conditional.iter().chain(&self.branches) {
            if is_within(evaluator, branch, row)
                && evaluator.is_valid(self.winners[branch.winner], row)?
            {
                return Ok(branch.winner);
            }
        }
        Ok(0)
    }

    pub fn winner_in(&self, evaluator: &Evaluator<'_>, row: Row) -> Result<Column> {
        Ok(self.winners[self.index_in(evaluator, row)?])
    }

    /// Those of `rows` that `winner` serves.
    pub fn rows_of(
        &self,
        evaluator: &Evaluator<'_>,
        winner: Column,
        rows: &[Row],
    ) -> Result<Vec<Row>> {
        let mut own = Vec::new();
        for &row in rows {
            if self.winner_in(evaluator, row)? == winner {
                own.push(row);
            }
        }
        Ok(own)
    }

    pub(super) fn mean_loss(&self, estimates: &Estimates<'_, '_>, rows: &[Row]) -> Result<f64> {
        let loss = |&row: &Row| {
            let winner = self.winner_in(estimates.evaluator, row)?;
            Ok(estimates.loss(estimates.slowness(row, &[winner])[0]))
        };
        Ok(mean(rows.iter().map(loss).collect::<Result<Vec<_>>>()?))
    }

    /// The winner that gains least over the others, if that is not worth a further kernel. In a row,
    /// only what exceeds `least_gain` counts.
    fn needless_winner(
        &self,
        estimates: &Estimates<'_, '_>,
        least_gain: f64,
    ) -> Result<Option<Column>> {
        let evaluator = estimates.evaluator;
        let mut gains = vec![0.0; self.winners.len()];
        for row in evaluator.timings.rows() {
            let index = self.index_in(evaluator, row)?;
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
        Ok(weakest.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(column, _)| column))
    }

    fn of_tree(
        estimates: &Estimates<'_, '_>,
        tree: &Tree,
        cascades: &[Cascade],
        subset: &[Column],
    ) -> Result<Self> {
        let evaluator = estimates.evaluator;
        let space = evaluator.space;
        let mut rule =
            Self { winners: subset.to_vec(), conditional: Vec::new(), branches: Vec::new() };
        for (mut borders, option) in tree.leaves() {
            borders.sort_by_key(|border| border.place);
            let bound = |&Border { place, ref below, above }: &Border| {
                (
                    space.spec.sizes[place].name.clone(),
                    space.domain.border(place, below[place], above),
                )
            };
            let up_to: Vec<(String, i64)> = borders.into_iter().map(bound).collect();
            let lines = cascades[option].iter().map(|&winner| Branch {
                up_to: up_to.clone(),
                require: None,
                winner,
            });
            rule.conditional.extend(lines);
            rule.branches.extend(rule.conditional.last().cloned());
        }
        rule.drop_unused_lines(evaluator)?;
        rule.branches = merged(&rule.branches);
        rule.order_winners(estimates);
        Ok(rule)
    }

    /// Of the conditional rule, the lines that serve no row, and those at its end that the plain rule repeats.
    fn drop_unused_lines(&mut self, evaluator: &Evaluator<'_>) -> Result<()> {
        let covers =
            |line: &Branch| evaluator.coverage(self.winners[line.winner]) == Coverage::Full;
        let mut is_kept: Vec<bool> = self.conditional.iter().map(covers).collect();
        for row in evaluator.timings.rows() {
            for (index, line) in self.conditional.iter().enumerate() {
                if is_within(evaluator, line, row)
                    && evaluator.is_valid(self.winners[line.winner], row)?
                {
                    is_kept[index] = true;
                    break;
                }
            }
        }
        let kept = self.conditional.iter().zip(is_kept).filter(|(_, is_kept)| *is_kept);
        let mut lines: Vec<Branch> = kept.map(|(line, _)| line.clone()).collect();
        while lines.pop_if(|line| covers(line)).is_some() {}
        self.conditional = merged(&lines);
        Ok(())
    }

    /// Keeps those that a line names, with the best one alone first and the conditional ones last.
    fn order_winners(&mut self, estimates: &Estimates<'_, '_>) {
        let evaluator = estimates.evaluator;
        let mut totals = vec![0.0; self.winners.len()];
        for row in evaluator.timings.rows() {
            let slowness = estimates.slowness(row, &self.winners);
            totals.iter_mut().zip(slowness).for_each(|(total, slowness)| *total += slowness);
        }
        let named: BTreeSet<usize> =
            self.conditional.iter().chain(&self.branches).map(|line| line.winner).collect();
        let mut order = Vec::from_iter(named);
        order.sort_by(|&a, &b| totals[a].total_cmp(&totals[b]));
        order.sort_by_key(|&index| evaluator.coverage(self.winners[index]) != Coverage::Full);
        for line in self.conditional.iter_mut().chain(&mut self.branches) {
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

fn is_within(evaluator: &Evaluator<'_>, branch: &Branch, row: Row) -> bool {
    let sizes = evaluator.space.spec.sizes.iter().zip(&evaluator.timings.workload(row).sizes);
    branch
        .up_to
        .iter()
        .all(|(name, most)| sizes.clone().any(|(size, value)| size.name == *name && value <= most))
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
