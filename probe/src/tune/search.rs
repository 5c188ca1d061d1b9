//! Has configurations built and timed, until the space or the budget is used up.

use super::evaluator::{Evaluator, Pass, Task};
use super::limits::{LEAST_ROUNDS, Limits};
use super::progress::Progress;
use super::rules::{Admission, LeftOut, Starts};
use super::strategy::{Candidates, Point, Proposer, builds_for_values};
use super::timings::{Column, DEFAULT};
use crate::statistics::geometric_mean;
use anyhow::Result;
use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

/// With a limit on evaluations, at most one in this many is under way at once, since a proposal
/// that has not seen the others' times is a poorer one.
const OUTSTANDING_PARTS: usize = 8;
/// Each slot for a build has this many configurations waiting or building, so that it never runs dry.
const BUILDS_PER_SLOT: usize = 4;
/// Configurations are timed in batches, one workload after another. Results reach the strategy when
/// a batch ends, so it should take about this long.
const BATCH_SECONDS: f64 = 1.0;
/// Each batch keeps a core busy with a look for other processes, so while the compilers have work,
/// there is this long between two.
const GATHERING: Duration = Duration::from_millis(200);
const BUILD_PATIENCE: Duration = Duration::from_millis(20);

/// The share of a budget by which the look for cached configurations ends.
const CACHE_SHARE: f64 = 0.2;
/// The share of a budget that the search gets if further sizes are timed after it.
const SHARE_BEFORE_A_SURVEY: f64 = 0.5;
/// The least and the most of its share that the search leaves for the finals.
const FINALS_SHARES: [f64; 2] = [0.1, 0.5];
/// The finals take at least this many timings: their rounds, of a winner, the default and the old winner.
const LEAST_FINAL_TIMINGS: usize = 3 * LEAST_ROUNDS;

/// What a search has been through.
#[derive(Default)]
pub struct Searched {
    /// Each has failed, or is timed on those workloads of the search where it is valid.
    pub columns: BTreeSet<Column>,
    /// How many of those have a timing of an earlier run.
    pub cached: usize,
    /// Those that were proposed, and that the rules did not admit.
    pub left_out: Vec<LeftOut>,
}

struct Search<'s, 'a> {
    evaluator: &'s mut Evaluator<'a>,
    strategy: Proposer<'s>,
    progress: Progress,
    limits: &'s Limits,
    starts: VecDeque<Point>,
    required: &'s [Point],
    searched: Searched,
    best_micros: f64,
    /// With the compilers, or waiting for the bench.
    waiting: Vec<Point>,
    batch: Vec<Column>,
    /// What is left to do of the batch.
    tasks: VecDeque<Task>,
    last_batch: Instant,
}

pub fn search<'s>(
    evaluator: &'s mut Evaluator<'_>,
    candidates: Candidates<'s>,
    starts: &'s Starts,
    limits: &'s Limits,
) -> Result<Searched> {
    let (mut known, mut most_evaluations) = (Vec::new(), limits.evaluations);
    if evaluator.space.is_searched_by_kernel() {
        let counts = evaluator.space.spec.space.iter().map(|own| own.values.len());
        most_evaluations =
            Some(limits.evaluations.unwrap_or(usize::MAX).min(builds_for_values(counts)));
    } else if let Candidates::Listed(points) = &candidates {
        most_evaluations = Some(limits.evaluations.unwrap_or(usize::MAX).min(points.len()));
        // With a limit on evaluations, the cache must not change which ones a seed gets.
        if most_evaluations == Some(points.len()) && evaluator.timings.has_earlier_runs() {
            for point in points.iter().take_while(|_| !limits.is_past(CACHE_SHARE)) {
                if evaluator.rules.allow(point)? {
                    known.extend(finished_column(evaluator, point)?);
                }
            }
        }
    }
    let mut search = Search {
        strategy: Proposer::new(evaluator, candidates, limits.seed),
        evaluator,
        progress: Progress::new(most_evaluations, limits.after(1.0))?,
        limits,
        starts: starts.required.iter().chain(&starts.suggested).cloned().collect(),
        required: &starts.required,
        searched: Searched::default(),
        best_micros: f64::INFINITY,
        waiting: Vec::new(),
        batch: Vec::new(),
        tasks: VecDeque::new(),
        last_batch: Instant::now(),
    };
    known.into_iter().for_each(|column| search.report(column));
    search.run()?;
    search.finish()?;
    Ok(search.searched)
}

/// The column of `point`, if its evaluation takes no further work.
fn finished_column(evaluator: &mut Evaluator<'_>, point: &Point) -> Result<Option<Column>> {
    let Some(column) = evaluator.admit(point)? else { return Ok(None) };
    let rows = evaluator.searched.clone();
    Ok(evaluator.untimed(&[column], &rows)?.is_empty().then_some(column))
}

impl Search<'_, '_> {
    fn run(&mut self) -> Result<()> {
        loop {
            self.feed()?;
            if self.outstanding() == 0 || self.is_late() {
                self.evaluator.bench.abandon_builds();
                return self.end_batch();
            }
            if self.batch.is_empty() {
                // After this the compilers get new work, for the time that the batch takes.
                self.gather()?;
            } else {
                let deadline = self.deadline();
                self.evaluator.bench.collect_builds(Duration::ZERO)?;
                self.evaluator.work_on(&mut self.tasks, Pass::First, deadline)?;
                if self.tasks.is_empty() {
                    self.end_batch()?;
                }
            }
            self.progress.log_now_and_then();
        }
    }

    /// Times the strategy's last proposal, whatever the budget, since all its gains may lie in it.
    fn finish(&mut self) -> Result<()> {
        let is_full =
            self.limits.evaluations.is_some_and(|most| self.searched.columns.len() >= most);
        let Some(point) = self.strategy.last_proposal().filter(|_| !is_full) else { return Ok(()) };
        self.evaluator.bench.start_build(&point)?;
        if let Some(column) = self.evaluator.admit(&point)? {
            let rows = self.evaluator.searched.clone();
            self.evaluator.fill(&[column], &rows)?;
            self.report(column);
        }
        Ok(())
    }

    fn outstanding(&self) -> usize {
        self.waiting.len() + self.batch.len()
    }

    fn has_evaluated(&self, point: &Point) -> bool {
        self.evaluator
            .column_of(point)
            .is_some_and(|column| self.searched.columns.contains(&column))
    }

    fn deadline(&self) -> Option<Instant> {
        if !self.required.iter().all(|point| self.has_evaluated(point)) {
            return None;
        }
        let finals_seconds = LEAST_FINAL_TIMINGS as f64 * self.evaluator.default_seconds()?;
        let [least, most] = FINALS_SHARES;
        let finals_share = (finals_seconds / self.limits.budget?.as_secs_f64()).clamp(least, most);
        let share = if self.evaluator.space.is_by_size() { SHARE_BEFORE_A_SURVEY } else { 1.0 };
        self.limits.after(share * (1.0 - finals_share))
    }

    fn is_late(&self) -> bool {
        self.deadline().is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Whether a further configuration could make progress now.
    fn has_room(&self) -> bool {
        match self.evaluator.bench.build_slots() {
            0 => self.outstanding() == 0,
            slots => self.waiting.len() < BUILDS_PER_SLOT * slots,
        }
    }

    fn feed(&mut self) -> Result<()> {
        while self.has_room() && !self.is_late() {
            let Some(point) = self.next_point() else { break };
            // In a large space, this is also where an expression that cannot be evaluated shows.
            if let Admission::LeftOut(reason) = self.evaluator.rules.admission(&point)? {
                self.searched.left_out.push(reason);
                self.strategy.report_failure(&point);
            } else if let Some(column) = finished_column(self.evaluator, &point)? {
                self.report(column);
            } else {
                self.evaluator.bench.start_build(&point)?;
                self.waiting.push(point);
            }
        }
        Ok(())
    }

    fn next_point(&mut self) -> Option<Point> {
        while self.starts.front().is_some_and(|point| self.has_evaluated(point)) {
            self.starts.pop_front();
        }
        let is_required = self.starts.front().is_some_and(|point| self.required.contains(point));
        let is_full = self.limits.evaluations.is_some_and(|most| {
            self.searched.columns.len() + self.outstanding() >= most
                || self.outstanding() >= most.div_ceil(OUTSTANDING_PARTS)
        });
        if is_full && !is_required {
            return None;
        }
        let is_last = self.outstanding() == 0
            && self.limits.evaluations == Some(self.searched.columns.len() + 1);
        self.starts
            .pop_front()
            .inspect(|point| self.strategy.reserve(point))
            .or_else(|| if is_last { self.strategy.last_proposal() } else { None })
            .or_else(|| self.strategy.propose())
    }

    /// Starts a batch, once enough configurations are ready for it.
    fn gather(&mut self) -> Result<()> {
        let bench = &mut self.evaluator.bench;
        let is_building = bench.pending_builds() > 0;
        bench.collect_builds(if is_building { BUILD_PATIENCE } else { Duration::ZERO })?;
        let has_builds_to_spare = bench.pending_builds() > bench.build_slots();
        if has_builds_to_spare && self.last_batch.elapsed() < GATHERING {
            return Ok(());
        }
        let seconds = self.evaluator.default_seconds();
        let most = seconds.map_or(1, |seconds| (BATCH_SECONDS / seconds).ceil() as usize);
        for point in std::mem::take(&mut self.waiting) {
            if self.batch.len() < most
                && let Some(column) = self.evaluator.admit(&point)?
            {
                self.batch.push(column);
            } else {
                self.waiting.push(point);
            }
        }
        let rows = self.evaluator.searched.clone();
        self.tasks = self.evaluator.untimed(&self.batch, &rows)?;
        Ok(())
    }

    fn end_batch(&mut self) -> Result<()> {
        self.last_batch = Instant::now();
        for column in std::mem::take(&mut self.batch) {
            let point = self.evaluator.point(column).clone();
            match finished_column(self.evaluator, &point)? {
                Some(column) => self.report(column),
                // It shared a cell with another, which has failed elsewhere.
                None => self.waiting.push(point),
            }
        }
        Ok(())
    }

    fn report(&mut self, column: Column) {
        let Evaluator { timings, searched: rows, space, .. } = &*self.evaluator;
        let point = self.evaluator.point(column);
        // Where it is not valid, the default would serve.
        let micros_in = |&row| timings.micros(column, row).or(timings.micros(DEFAULT, row));
        let has_failed = self.evaluator.failure(column).is_some();
        let micros = (!has_failed).then(|| geometric_mean(rows.iter().filter_map(micros_in)));
        if let Some(micros) = micros {
            if micros < self.best_micros {
                self.best_micros = micros;
                self.progress.set_best(micros, &space.describe_briefly(point));
            }
            let mut timed =
                rows.iter().filter(|&&row| timings.micros(column, row).is_some()).peekable();
            let is_cached = timed.peek().is_some()
                && timed.all(|&row| timings.earlier_run(column, row).is_some());
            self.searched.cached += usize::from(is_cached);
            self.strategy.report_time(self.evaluator, column, micros);
        } else {
            self.strategy.report_failure(point);
        }
        self.searched.columns.insert(column);
        self.progress.advance();
    }
}
