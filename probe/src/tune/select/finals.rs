//! Repeats whatever a single timing may have misjudged: the first runs, which can be cold, the best of
//! each earlier run, whose day can have been another, and the fastest, which can be lucky. What is
//! written was timed several times in this run, in turns with the default and the old winners.

use super::{DECISIVE_ERRORS, Rule, Selector};
use crate::statistics::geometric_mean;
use crate::tune::limits::LEAST_ROUNDS;
use crate::tune::rules::Coverage;
use crate::tune::timings::{Column, DEFAULT, OUTLIER_FACTOR, Row, is_outlier};
use anyhow::Result;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A configuration that took more than this many times the best one's time has lost.
const CONTENDER_FACTOR: f64 = 1.1;
/// One could have been lucky, so this many of an earlier run tell its drift.
const SAMPLES_OF_A_RUN: usize = 2;
/// Rounds beyond the least start only within the budget and this time.
const FINALS_TIME: Duration = Duration::from_secs(10);

impl Selector<'_, '_> {
    /// Repeats the first configurations of this run, up to one that is no faster now.
    pub(super) fn repeat_cold_starts(&mut self) -> Result<()> {
        for column in self.right_of(&self.evaluator.timed_in_order) {
            let rows = self.timed_rows(column, &self.evaluator.searched);
            let first_micros = self.evaluator.timings.mean_micros(column, &rows);
            if self.is_late() {
                break;
            }
            self.evaluator.repeat(&[column], &rows)?;
            if !self.is_right(column) {
                continue;
            }
            let micros = self.evaluator.timings.mean_micros(column, &rows);
            if micros.map(|micros| micros * OUTLIER_FACTOR) >= first_micros {
                break;
            }
        }
        Ok(())
    }

    /// Repeats the fastest of each earlier run, from which the table learns how that run has drifted.
    pub(super) fn measure_drifts(&mut self) -> Result<()> {
        let rows = self.evaluator.searched.clone();
        let mut samples: BTreeMap<u64, Vec<Column>> = BTreeMap::new();
        for (column, _) in self.ranking(&self.candidates, &rows) {
            let runs = rows.iter().map(|&row| self.evaluator.timings.earlier_run(column, row));
            let Some(run) = runs.max().flatten() else { continue };
            let of_run = samples.entry(run).or_default();
            if of_run.len() < SAMPLES_OF_A_RUN {
                of_run.push(column);
            }
        }
        for columns in samples.into_values().rev() {
            if !self.is_late() {
                self.evaluator.repeat(&columns, &rows)?;
            }
        }
        Ok(())
    }

    /// Gives each winner a second timing, with every check, wherever it serves.
    pub(super) fn repeat_where_they_serve(&mut self, rule: &Rule) -> Result<()> {
        for &winner in &rule.winners {
            let mut rows = rule.rows_of(self.evaluator, winner, &self.evaluator.timings.rows());
            rows.retain(|&row| self.evaluator.timings.repeat_count(winner, row) == 0);
            let micros = |own: &Self| -> Vec<f64> {
                rows.iter().filter_map(|&row| own.evaluator.timings.micros(winner, row)).collect()
            };
            let before = micros(self);
            if !self.is_late() {
                self.evaluator.repeat(&[winner], &rows)?;
            }
            self.has_met_outlier |=
                micros(self).into_iter().zip(before).any(|(a, b)| is_outlier(a, b));
        }
        Ok(())
    }

    /// The winners of `rule`, the nearest rivals of each, the default and the old winners.
    pub(super) fn finalists(&mut self, rule: &Rule) -> Result<Vec<Column>> {
        let mut finalists = rule.winners.clone();
        let most = self.evaluator.bench.finals().contenders / rule.winners.len();
        for &winner in &rule.winners {
            let rows = rule.rows_of(self.evaluator, winner, &self.surveyed);
            if !rows.is_empty() && most > 1 {
                finalists.extend(self.contenders(&rows, most)?);
            }
        }
        Ok(self.with_standing(&finalists))
    }

    /// Times all `finalists` once in every round, until one has won clearly or the rounds are over.
    pub(super) fn finals(&mut self, finalists: &[Column]) -> Result<()> {
        let mut rows = self.evaluator.searched.clone();
        for &column in finalists {
            if self.timed_rows(column, &rows).is_empty() {
                rows.extend(self.timed_rows(column, &self.surveyed).first());
            }
        }
        // After a survey, most of the evidence lies in other rows.
        let has_survey = self.surveyed.len() > self.evaluator.searched.len();
        let rounds = if has_survey { LEAST_ROUNDS } else { self.evaluator.bench.finals().rounds };
        let (start, failures) = (Instant::now(), self.evaluator.failure_count());
        let mut order = finalists.to_vec();
        for round in 0..rounds {
            let is_over = self.is_late() || start.elapsed() > FINALS_TIME;
            if round >= LEAST_ROUNDS && (is_over || self.is_decided(finalists, &rows)) {
                break;
            }
            self.evaluator.repeat(&order, &rows)?;
            if self.evaluator.failure_count() > failures {
                break;
            }
            // So that none is always the first after a pause.
            order.rotate_left(1);
        }
        Ok(())
    }

    /// Of those that may not win for what they ask of a capture, the fastest if it beats `winner`.
    pub(super) fn faster_but_stricter(&mut self, winner: Column) -> Result<Option<Column>> {
        let (mut barred, rows) = (self.candidates.clone(), self.surveyed.clone());
        barred.retain(|&column| !self.may_win(column));
        loop {
            let winner_micros =
                self.evaluator.timings.mean_micros(winner, &rows).unwrap_or_default();
            let to_beat = winner_micros / (1.0 + self.margin(winner));
            let best =
                self.ranking(&barred, &rows).into_iter().find(|&(_, micros)| micros < to_beat);
            let Some((best, _)) = best else { return Ok(None) };
            if self.evaluator.timings.repeat_count(best, rows[0]) >= LEAST_ROUNDS {
                return Ok(Some(best));
            }
            self.evaluator.repeat(&[best], &rows)?;
        }
    }

    /// Up to `most` that are near the best in `rows`, each of which has been timed twice.
    fn contenders(&mut self, rows: &[Row], most: usize) -> Result<Vec<Column>> {
        let mut searched = rows.to_vec();
        searched.retain(|row| self.evaluator.searched.contains(row));
        let mut eligible = self.candidates.clone();
        eligible.retain(|&column| self.may_win(column));
        let mut contenders = Vec::new();
        while !self.is_late() {
            let ranking = self.ranking(&eligible, rows);
            let slowest = ranking.first().map_or(0.0, |(_, micros)| micros * CONTENDER_FACTOR);
            let near = ranking
                .into_iter()
                .filter(|&(column, micros)| micros * self.least_share(column, rows) <= slowest);
            contenders = near.take(most).map(|(column, _)| column).collect();
            let mut unrepeated = contenders.clone();
            unrepeated.retain(|&column| {
                searched.iter().any(|&row| self.evaluator.timings.repeat_count(column, row) == 0)
            });
            if unrepeated.is_empty() {
                break;
            }
            self.evaluator.repeat(&unrepeated, &searched)?;
        }
        Ok(contenders)
    }

    /// The share of its time that is left if the stopwatch was a whole step too slow each time.
    fn least_share(&self, column: Column, rows: &[Row]) -> f64 {
        /// A time below two steps tells no more than that.
        const LEAST_SHARE: f64 = 0.5;
        let measurements =
            rows.iter().filter_map(|&row| self.evaluator.timings.measurement(column, row));
        geometric_mean(
            measurements.map(|one| (1.0 - one.step_micros / one.micros).max(LEAST_SHARE)),
        )
    }

    /// Whether the fastest is well ahead of every other.
    fn is_decided(&self, finalists: &[Column], rows: &[Row]) -> bool {
        let [(_, best), (_, second), ..] = self.ranking(finalists, rows)[..] else { return true };
        (second / best).ln()
            > CONTENDER_FACTOR.ln() + DECISIVE_ERRORS * self.standard_error(DEFAULT)
    }

    /// Those of `columns` that are right and timed in all `rows`, with their microseconds, fastest first.
    fn ranking(&self, columns: &[Column], rows: &[Row]) -> Vec<(Column, f64)> {
        let timed = |column| Some((column, self.evaluator.timings.mean_micros(column, rows)?));
        let mut ranking: Vec<_> = self.right_of(columns).into_iter().filter_map(timed).collect();
        ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranking
    }

    fn may_win(&self, column: Column) -> bool {
        self.evaluator.rules.competes_by_size() || self.evaluator.coverage(column) == Coverage::Full
    }

    fn timed_rows(&self, column: Column, rows: &[Row]) -> Vec<Row> {
        let is_timed = |row: &Row| self.evaluator.timings.micros(column, *row).is_some();
        rows.iter().copied().filter(is_timed).collect()
    }

    fn is_late(&self) -> bool {
        self.limits.is_past(1.0)
    }
}
