//! Chooses the winners, be it one or several, and the rule that picks one by size.
//!
//! The search has timed each configuration once, on a few workloads. Here the most promising are timed
//! at further sizes of a range (`survey`). Then winners are proposed from the table of timings
//! (`subset`, `rule`), and the proposal must stand up to more timings and checks (`finals`).

mod estimates;
mod finals;
mod rule;
mod subset;
mod survey;
#[cfg(test)]
mod tests;
mod tree;

pub use rule::Rule;

use super::evaluator::Evaluator;
use super::limits::Limits;
use super::rules::Coverage;
use super::timings::{Column, DEFAULT, Row};
use anyhow::Result;
use estimates::Estimates;
use gpu_consts_data::spec::Choice;
use std::collections::BTreeSet;

/// Boards of one model differ by this much, so a smaller gain is not worth a change.
const LEAST_GAIN: f64 = 0.02;
/// A gain must also exceed this many standard errors.
const SIGNIFICANT_ERRORS: f64 = 2.0;
/// To replace current winners, it must exceed [`LEAST_GAIN`] by this many. A gain that only just
/// fell short in one run then does not change the file in the next.
const DECISIVE_ERRORS: f64 = 3.0;
/// After this many proposals that rested on outliers, those count as noise.
const MOST_OUTLIER_ROUNDS: usize = 5;
/// Winners are chosen by estimates, timed, and chosen again, up to this often.
const MOST_CHOICES: usize = 4;
/// The share of a budget after which only the finals and the checks take new timings.
const PROPOSAL_SHARE: f64 = 0.75;

/// What the profile holds already.
#[derive(Clone)]
pub struct Incumbent {
    pub choice: Choice,
    /// Whether it won for this very spec and these very sources.
    pub is_current: bool,
}

pub struct Selection {
    pub rule: Rule,
    /// The best one for all sizes.
    pub best_alone: Column,
    /// One that is faster than the winner, but asks more of the captured arguments than it may.
    pub stricter: Option<Column>,
    /// The rows that cover the sizes evenly, over which gains are taken.
    pub surveyed: Vec<Row>,
}

struct Selector<'s, 'a> {
    evaluator: &'s mut Evaluator<'a>,
    limits: &'s Limits,
    /// One for each distinct code, in the order of the space.
    candidates: Vec<Column>,
    /// The default and the old winners, which are timed wherever a winner is.
    standing: Vec<Column>,
    surveyed: Vec<Row>,
    /// The winners whose near twins have been told apart from them.
    told_apart: BTreeSet<Column>,
    /// Whether a timing on which a proposal rested has turned out to be an outlier.
    has_met_outlier: bool,
}

/// `evaluated` has the default and the old winners.
pub fn select(
    evaluator: &mut Evaluator<'_>,
    evaluated: &BTreeSet<Column>,
    incumbent: Option<&Incumbent>,
    limits: &Limits,
) -> Result<Selection> {
    let mut selector = Selector::new(evaluator, evaluated, incumbent, limits);
    selector.repeat_cold_starts()?;
    selector.measure_drifts()?;
    selector.survey()?;
    let best_alone = selector.choose_subset(&selector.candidates.clone(), 1)?[0];
    let rule = selector.confirmed_rule(incumbent)?;
    let best_alone = if selector.is_right(best_alone) { best_alone } else { rule.winners[0] };
    let stricter = selector.faster_but_stricter(rule.winners[0])?;
    Ok(Selection { rule, best_alone, stricter, surveyed: selector.surveyed })
}

impl<'s, 'a> Selector<'s, 'a> {
    fn new(
        evaluator: &'s mut Evaluator<'a>,
        evaluated: &BTreeSet<Column>,
        incumbent: Option<&Incumbent>,
        limits: &'s Limits,
    ) -> Self {
        let old_points = incumbent.iter().flat_map(|old| &old.choice.places);
        let mut standing: Vec<Column> =
            old_points.filter_map(|point| evaluator.column_of(point)).collect();
        standing.push(DEFAULT);
        // Of those that are the same code, an old winner stands for all, or else the default.
        let mut candidates = Vec::from_iter(evaluated.iter().copied());
        candidates.sort_by_key(|&column| evaluator.point(column));
        candidates.splice(..0, standing.iter().copied());
        let mut identities = BTreeSet::new();
        candidates.retain(|&column| identities.insert(evaluator.identity(column)));
        // A rule cannot hold conditions of any length.
        candidates.retain(|&column| evaluator.rules.condition(evaluator.point(column)).is_ok());
        candidates.sort_by_key(|&column| evaluator.point(column));
        let surveyed = evaluator.searched.clone();
        Self {
            evaluator,
            limits,
            candidates,
            standing,
            surveyed,
            told_apart: BTreeSet::new(),
            has_met_outlier: false,
        }
    }

    /// Whenever a configuration fails, all is chosen again, as the next in line may be as fast.
    fn confirmed_rule(&mut self, incumbent: Option<&Incumbent>) -> Result<Rule> {
        let mut outlier_rounds = 0;
        loop {
            let proposal = self.propose(&self.candidates.clone())?;
            let failures = self.evaluator.failure_count();
            self.repeat_where_they_serve(&proposal)?;
            if std::mem::take(&mut self.has_met_outlier) && outlier_rounds < MOST_OUTLIER_ROUNDS {
                outlier_rounds += 1;
                continue;
            }
            let finalists = self.finalists(&proposal)?;
            if self.evaluator.failure_count() == failures {
                self.finals(&finalists)?;
            }
            if self.evaluator.failure_count() > failures {
                continue;
            }
            let rule = self.rule_of_finalists(&finalists, incumbent)?;
            self.check_further_sizes(&rule)?;
            if self.evaluator.failure_count() == failures {
                return Ok(rule);
            }
        }
    }

    /// Each finalist may still show an outlier, in a row that the finals left out.
    fn rule_of_finalists(
        &mut self,
        finalists: &[Column],
        incumbent: Option<&Incumbent>,
    ) -> Result<Rule> {
        let mut outlier_rounds = 0;
        loop {
            let new = self.propose(finalists)?;
            let rule = self.new_or_old(new, incumbent);
            self.repeat_where_they_serve(&rule)?;
            if !std::mem::take(&mut self.has_met_outlier) || outlier_rounds == finalists.len() {
                return Ok(rule);
            }
            outlier_rounds += 1;
        }
    }

    /// The best rule by the table, with winners from `among` that are timed in every row.
    fn propose(&mut self, among: &[Column]) -> Result<Rule> {
        loop {
            let subset =
                self.choose_subset(among, self.evaluator.space.spec.winners.unwrap_or(1))?;
            if self.tell_apart(&subset, among)? {
                continue;
            }
            if let Some(rule) = self.place_borders(&subset)? {
                return Ok(rule);
            }
        }
    }

    /// Up to `most` of `among` that are timed and right in every surveyed row.
    fn choose_subset(&mut self, among: &[Column], most: usize) -> Result<Vec<Column>> {
        let mut choices = 0;
        loop {
            let is_last =
                choices >= MOST_CHOICES || choices > 0 && self.limits.is_past(PROPOSAL_SHARE);
            let mut columns = self.right_of(among);
            columns.retain(|&column| !is_last || self.is_timed(column, &self.surveyed));
            // Of two that tie, the one whose values come first in the spec wins.
            columns.sort_by_key(|&column| self.evaluator.point(column));
            let losses = self.estimates().losses(&self.surveyed, &columns, self.margin(DEFAULT));
            let covers = |column: &Column| self.evaluator.coverage(*column) == Coverage::Full;
            let covering: Vec<bool> = columns.iter().map(covers).collect();
            let chosen = subset::choose(&losses, &covering, most);
            let subset: Vec<Column> = chosen.into_iter().map(|index| columns[index]).collect();
            if subset.iter().all(|&column| self.is_timed(column, &self.surveyed)) {
                return Ok(subset);
            }
            self.evaluator.fill(&subset, &self.surveyed)?;
            choices += usize::from(self.are_right(&subset));
        }
    }

    fn new_or_old(&self, new: Rule, incumbent: Option<&Incumbent>) -> Rule {
        let Some(Incumbent { choice, is_current }) = incumbent else { return new };
        let Some(old) = Rule::of_choice(self.evaluator, choice) else { return new };
        let margin = if *is_current {
            LEAST_GAIN + DECISIVE_ERRORS * self.standard_error(old.winners[0])
        } else if self.evaluator.space.spec.winners.is_none() {
            self.margin(old.winners[0])
        } else {
            // After an edit, an old rule may not be what the spec asks for.
            return new;
        };
        let estimates = self.estimates();
        let loss = |rule: &Rule| rule.mean_loss(&estimates, &self.surveyed);
        if loss(&old) - loss(&new) > margin { new } else { old }
    }

    /// The share by which another must be faster than `column` to be worth a change.
    fn margin(&self, column: Column) -> f64 {
        LEAST_GAIN.max(SIGNIFICANT_ERRORS * self.standard_error(column))
    }

    fn standard_error(&self, column: Column) -> f64 {
        self.evaluator.timings.standard_error(column, &self.surveyed)
    }

    fn estimates(&self) -> Estimates<'_, 'a> {
        Estimates::new(self.evaluator, &self.right_of(&self.candidates), &self.surveyed)
    }

    /// Whether it is timed in each of `rows` where it is valid.
    fn is_timed(&self, column: Column, rows: &[Row]) -> bool {
        let has_time = |row: Row| self.evaluator.timings.micros(column, row).is_some();
        rows.iter().all(|&row| has_time(row) || !self.evaluator.is_valid(column, row))
    }

    /// Those that have not failed, with the default first.
    fn with_standing(&self, columns: &[Column]) -> Vec<Column> {
        let all: BTreeSet<Column> = columns.iter().chain(&self.standing).copied().collect();
        self.right_of(&Vec::from_iter(all))
    }

    fn right_of(&self, columns: &[Column]) -> Vec<Column> {
        columns.iter().copied().filter(|&column| self.is_right(column)).collect()
    }

    fn are_right(&self, columns: &[Column]) -> bool {
        columns.iter().all(|&column| self.is_right(column))
    }

    fn is_right(&self, column: Column) -> bool {
        self.evaluator.failure(column).is_none()
    }
}
