//! Times configurations at further sizes of a range: the most promising evenly, and the winners also
//! beside each border of their rule and where a kernel is most often wrong.

use super::tree::Border;
use super::{PROPOSAL_SHARE, Rule, Selector};
use crate::output;
use crate::tune::rules::Coverage;
use crate::tune::sizes::Sizes;
use crate::tune::timings::{Column, DEFAULT, Row};
use crate::tune::workload::Workload;
use anyhow::Result;

/// The share of a budget by which the survey ends.
const SURVEY_SHARE: f64 = 0.62;
/// With one, two, or more sizes that vary: the sets of the survey, with those of the search.
const SURVEYED_SETS: [usize; 3] = [28, 80, 126];
/// The further sets at which only the winners are timed.
const FURTHER_SETS: [usize; 3] = [0, 70, 100];
/// Further sets are timed this many at once, between which the budget is looked at.
const SETS_AT_ONCE: usize = 8;

/// The first set of the survey times this share of the configurations. The share falls with this power
/// of the number of sets, as the estimates get better, down to the least count.
const SHORTLIST_SHARE: f64 = 0.4;
const SHORTLIST_DECAY: f64 = 1.5;
const LEAST_SHORTLIST: usize = 8;

/// Each halves the gap at every border.
const BORDER_ROUNDS: usize = 4;
/// Two configurations that run differently in fewer surveyed rows are near twins, and get this many
/// further rows in which they do. A winner is told apart from up to this many near twins.
const TELLING_ROWS: usize = 4;
const MOST_NEAR_TWINS: usize = 8;

impl Selector<'_, '_> {
    pub(super) fn survey(&mut self) -> Result<()> {
        let (domain, searched) = (&self.evaluator.space.domain, self.surveyed.len());
        if domain.first_range().is_none() {
            return Ok(());
        }
        output::note("timing the most promising configurations at further sizes");
        for sizes in domain.spread(domain.scaled(SURVEYED_SETS)).into_iter().skip(searched) {
            if self.limits.is_past(SURVEY_SHARE) {
                break;
            }
            let share = SHORTLIST_SHARE
                * (searched as f64 / (self.surveyed.len() + 1) as f64).powf(SHORTLIST_DECAY);
            let count = LEAST_SHORTLIST.max((share * self.candidates.len() as f64) as usize);
            let row = self.evaluator.row_of(sizes.into())?;
            let shortlist = self.shortlist(row, count);
            self.add_to_survey(row, &shortlist)?;
        }
        self.survey_the_untimed()
    }

    /// Gives a row to each that is valid in none so far, such as a kernel for one exact size.
    fn survey_the_untimed(&mut self) -> Result<()> {
        for column in self.right_of(&self.candidates) {
            let is_timed = |&row: &Row| self.evaluator.timings.micros(column, row).is_some();
            if self.limits.is_past(SURVEY_SHARE) || self.surveyed.iter().any(is_timed) {
                continue;
            }
            for workload in self.evaluator.rules.workloads_of(self.evaluator.point(column)) {
                let row = self.evaluator.row_of(workload)?;
                let mut columns = self.shortlist(row, LEAST_SHORTLIST);
                columns.push(column);
                self.add_to_survey(row, &columns)?;
            }
        }
        Ok(())
    }

    /// Adds rows to the survey in which a winner and a near twin of `among` differ, such as the sizes
    /// between two thresholds. Says whether there were any.
    pub(super) fn tell_apart(&mut self, winners: &[Column], among: &[Column]) -> Result<bool> {
        let mut has_added = false;
        if self.evaluator.space.domain.first_range().is_none() {
            return Ok(false);
        }
        for &winner in winners {
            if self.limits.is_past(PROPOSAL_SHARE) || !self.told_apart.insert(winner) {
                continue;
            }
            for twin in self.near_twins(winner, among)? {
                let mut differing = Vec::new();
                for sizes in self.evaluator.space.domain.sample() {
                    let workload = sizes.into();
                    if self.differ_on(winner, twin, &workload)? {
                        differing.push(workload);
                    }
                }
                differing.sort();
                let step = differing.len().div_ceil(TELLING_ROWS).max(1);
                for workload in differing.into_iter().skip(step / 2).step_by(step) {
                    let row = self.evaluator.row_of(workload)?;
                    self.add_to_survey(row, &[winner, twin])?;
                }
                self.evaluator.fill(&[twin], &self.surveyed)?;
                has_added = true;
            }
        }
        Ok(has_added)
    }

    /// `None` if one of `subset` has turned out wrong. The rule is for those that gain beyond noise.
    pub(super) fn place_borders(&mut self, subset: &[Column]) -> Result<Option<Rule>> {
        let (domain, columns) = (&self.evaluator.space.domain, self.with_standing(subset));
        self.evaluator.fill(&columns, &self.evaluator.timings.rows())?;
        if domain.first_range().is_some() {
            let further = domain.spread(domain.scaled(SURVEYED_SETS) + domain.scaled(FURTHER_SETS));
            self.time_within_budget(&columns, &[domain.lines(), further].concat())?;
        }
        for round in 0..=BORDER_ROUNDS {
            if !self.are_right(subset) {
                break;
            }
            let (rule, tree) = Rule::fit(&self.estimates(), subset, self.margin(DEFAULT))?;
            let beside = |border: &Border| {
                let mut sizes = border.below.clone();
                sizes[border.place] =
                    domain.between(border.place, sizes[border.place], border.above)?;
                Some(sizes)
            };
            let sets: Vec<Sizes> = tree.borders().into_iter().filter_map(beside).collect();
            if sets.is_empty() || round == BORDER_ROUNDS || self.limits.is_past(PROPOSAL_SHARE) {
                return Ok(Some(rule));
            }
            // The noise must be known before any work goes into borders that it alone has drawn.
            if round == 0 {
                self.repeat_where_they_serve(&rule)?;
            } else {
                self.time_within_budget(&columns, &sets)?;
            }
        }
        Ok(None)
    }

    /// Whatever the budget, since a kernel is often wrong at only some of the sizes.
    pub(super) fn check_further_sizes(&mut self, rule: &Rule) -> Result<()> {
        let space = self.evaluator.space;
        if space.domain.first_range().is_none() || rule.winners == [DEFAULT] {
            return Ok(());
        }
        output::note("checking the winners at further sizes");
        let mut sets = space.domain.random(self.limits.seed);
        for &winner in rule.winners.iter().filter(|&&winner| winner != DEFAULT) {
            let anchor = self.anchor_of(winner, rule);
            sets.extend(space.domain.remainders(&anchor));
            sets.extend(
                space.domain.around(&space.integers(self.evaluator.point(winner)), &anchor),
            );
        }
        let columns = self.with_standing(&rule.winners);
        for sets in sets.chunks(SETS_AT_ONCE) {
            if self.are_right(&rule.winners) {
                self.time_at(&columns, sets)?;
            }
        }
        Ok(())
    }

    /// Sizes at which `winner` is valid: the middle of the ranges, or else the middle of those it serves.
    fn anchor_of(&self, winner: Column, rule: &Rule) -> Sizes {
        let Self { evaluator, .. } = self;
        let middle = Workload::from(evaluator.space.domain.middle());
        if evaluator.rules.is_valid(evaluator.point(winner), &middle) {
            return middle.sizes;
        }
        let rows = rule.rows_of(evaluator, winner, &evaluator.timings.rows());
        let mut served: Vec<&Workload> =
            rows.iter().map(|&row| evaluator.timings.workload(row)).collect();
        served.sort();
        served.get(served.len() / 2).copied().unwrap_or(&middle).sizes.clone()
    }

    /// The `count` most promising of those that are valid in `row`.
    fn shortlist(&self, row: Row, count: usize) -> Vec<Column> {
        let mut columns = self.right_of(&self.candidates);
        columns.retain(|&column| self.evaluator.is_valid(column, row));
        let mut ranked: Vec<(f64, Column)> =
            self.estimates().slowness(row, &columns).into_iter().zip(columns).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Each kind gets a shortlist, since those that are valid everywhere set the row's baseline.
        let (covering, others): (Vec<Column>, Vec<Column>) =
            (ranked.into_iter().map(|(_, column)| column))
                .partition(|&column| self.evaluator.coverage(column) == Coverage::Full);
        covering.into_iter().take(count).chain(others.into_iter().take(count)).collect()
    }

    fn near_twins(&self, winner: Column, among: &[Column]) -> Result<Vec<Column>> {
        let mut twins = Vec::new();
        for other in self.right_of(among) {
            if self.evaluator.identity(other) == self.evaluator.identity(winner) {
                continue;
            }
            let (mut differing, mut shared) = (0, 0);
            for &row in &self.surveyed {
                if differing < TELLING_ROWS
                    && self.evaluator.is_valid(winner, row)
                    && self.evaluator.is_valid(other, row)
                {
                    let differs =
                        self.differ_on(winner, other, self.evaluator.timings.workload(row))?;
                    *if differs { &mut differing } else { &mut shared } += 1;
                }
            }
            if differing < TELLING_ROWS && shared > 0 {
                twins.push((differing, other));
            }
        }
        twins.sort();
        Ok(twins.into_iter().take(MOST_NEAR_TWINS).map(|(_, twin)| twin).collect())
    }

    /// Whether both are valid on `workload`, and do not run the same code in the same way.
    fn differ_on(&self, one: Column, other: Column, workload: &Workload) -> Result<bool> {
        let [one, other] = [one, other].map(|column| self.evaluator.point(column));
        let (rules, bench) = (self.evaluator.rules, &self.evaluator.bench);
        if !rules.is_valid(one, workload) || !rules.is_valid(other, workload) {
            return Ok(false);
        }
        Ok(bench.identity(one, workload)? != bench.identity(other, workload)?)
    }

    fn add_to_survey(&mut self, row: Row, columns: &[Column]) -> Result<()> {
        self.evaluator.fill(&self.with_standing(columns), &[row])?;
        if !self.surveyed.contains(&row) {
            self.surveyed.push(row);
        }
        Ok(())
    }

    fn time_within_budget(&mut self, columns: &[Column], sets: &[Sizes]) -> Result<()> {
        for sets in sets.chunks(SETS_AT_ONCE) {
            if !self.limits.is_past(PROPOSAL_SHARE) {
                self.time_at(columns, sets)?;
            }
        }
        Ok(())
    }

    fn time_at(&mut self, columns: &[Column], sets: &[Sizes]) -> Result<()> {
        let rows = sets.iter().map(|sizes| self.evaluator.row_of(sizes.clone().into()));
        let rows: Vec<Row> = rows.collect::<Result<_>>()?;
        self.evaluator.fill(columns, &rows)
    }
}
