//! Has the bench fill the table of timings, and knows which configurations have failed.

use super::bench::{Bench, BuildState, Effort, Trial};
use super::failures::Failures;
use super::hash::hash;
use super::outcome::Failure;
use super::rules::{Coverage, Rules};
use super::sources::Sources;
use super::space::Space;
use super::store::Store;
use super::strategy::Point;
use super::timings::{Column, DEFAULT, Row, Timings};
use super::workload::Workload;
use crate::statistics::geometric_mean;
use anyhow::{Context, Result};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::Instant;

pub struct Evaluator<'a> {
    pub space: &'a Space<'a>,
    pub rules: &'a Rules<'a>,
    pub bench: Box<dyn Bench + 'a>,
    pub timings: Timings,
    /// The rows of the workloads on which the whole space is searched.
    pub searched: Vec<Row>,
    /// The columns in the order in which this run first timed them.
    pub timed_in_order: Vec<Column>,
    sources: &'a Sources<'a>,
    /// One for each column.
    configurations: Vec<Configuration>,
    columns: HashMap<Point, Column>,
    /// By a configuration's identity.
    failures: Failures,
    /// Of each row in this run, which lets the bench hurry with a slow configuration.
    best_micros: BTreeMap<Row, f64>,
}

struct Configuration {
    point: Point,
    coverage: Coverage,
    /// Equal for two that run the same code in the same way at any sizes. Or why it was not built.
    identity: Result<String, Failure>,
}

/// One timing to take.
#[derive(Clone, Copy)]
pub struct Task {
    column: Column,
    row: Row,
    cell_index: usize,
}

#[derive(Clone, Copy)]
pub enum Pass {
    First,
    Repeat,
}

impl<'a> Evaluator<'a> {
    /// `gpu` is whatever tells this GPU's timings from those of others.
    pub fn new(
        rules: &'a Rules<'a>,
        sources: &'a Sources<'a>,
        bench: Box<dyn Bench + 'a>,
        store: &Store,
        gpu: &impl Serialize,
    ) -> Result<Self> {
        let space = rules.space;
        let circumstances = (gpu, space.spec.timeout_seconds, bench.circumstances());
        let mut timings = Timings::new(store.cache(&("timings", &circumstances))?);
        Ok(Self {
            space,
            rules,
            bench,
            searched: space.workloads.iter().map(|one| timings.add_row(one.clone())).collect(),
            timings,
            timed_in_order: Vec::new(),
            sources,
            configurations: Vec::new(),
            columns: HashMap::new(),
            failures: Failures::new(store.cache(&("failures", &circumstances))?),
            best_micros: BTreeMap::new(),
        })
    }

    /// The column of `point`, which the rules admit. `None` while it or the default is not built.
    pub fn admit(&mut self, point: &Point) -> Result<Option<Column>> {
        if let Some(column) = self.column_of(point) {
            return Ok(Some(column));
        }
        let (default, column) = (self.space.default_point(), self.configurations.len());
        if *point != default && column == DEFAULT {
            return if self.admit(&default)?.is_some() { self.admit(point) } else { Ok(None) };
        }
        let identity = match self.bench.build_state(point)? {
            BuildState::Unbuilt => return Ok(None),
            BuildState::Built => match self.rules.restrict(point, &self.bench.limits(point)?)? {
                Some(failure) => Err(failure),
                None => Ok(self.link_searched(column, point)?),
            },
            BuildState::Failed(failure) if column == DEFAULT => {
                return Err(self.of_default(failure));
            }
            BuildState::Failed(failure) => Err(failure),
        };
        let coverage = self.rules.coverage(point);
        self.configurations.push(Configuration { point: point.clone(), coverage, identity });
        self.columns.insert(point.clone(), column);
        Ok(Some(column))
    }

    /// The row of `workload`, which is new and empty if it had none.
    pub fn row_of(&mut self, workload: Workload) -> Result<Row> {
        if let Some(row) = self.timings.find_row(&workload) {
            return Ok(row);
        }
        self.rules.admit_default_on(&workload)?;
        Ok(self.timings.add_row(workload))
    }

    pub fn column_of(&self, point: &Point) -> Option<Column> {
        self.columns.get(point).copied()
    }

    pub fn point(&self, column: Column) -> &Point {
        &self.configurations[column].point
    }

    pub fn coverage(&self, column: Column) -> Coverage {
        self.configurations[column].coverage
    }

    /// Equal for configurations that run the same code in the same way. `None` if it was not built.
    pub fn identity(&self, column: Column) -> Option<&str> {
        self.configurations[column].identity.as_deref().ok()
    }

    /// A failure on any workload bars a configuration on all.
    pub fn failure(&self, column: Column) -> Option<&Failure> {
        match &self.configurations[column].identity {
            Err(failure) => Some(failure),
            Ok(_) if self.runs_as_default(column) => None,
            Ok(identity) => self.failures.get(identity),
        }
    }

    /// It grows with each configuration that fails.
    pub fn failure_count(&self) -> usize {
        self.failures.count_of_this_run()
    }

    /// Whether `column` meets its conditions in `row`.
    pub fn is_valid(&self, column: Column, row: Row) -> bool {
        self.coverage(column) == Coverage::Full
            || self.timings.cell_index(column, row).is_some()
            || self.rules.is_valid(self.point(column), self.timings.workload(row))
    }

    /// The wall time of the default's trials on the workloads of the search, once that is known.
    pub fn default_seconds(&self) -> Option<f64> {
        let seconds = |&row: &Row| Some(self.timings.measurement(DEFAULT, row)?.wall_seconds);
        self.searched.iter().map(seconds).sum()
    }

    /// What each kernel of a program takes today, as a geometric mean over the workloads of the search.
    pub fn kernel_micros(&self, column: Column) -> BTreeMap<String, f64> {
        let mut times: BTreeMap<&String, Vec<f64>> = BTreeMap::new();
        for &row in &self.searched {
            let Some((timed, micros)) =
                self.timings.measurement(column, row).zip(self.timings.micros(column, row))
            else {
                continue;
            };
            for kernel in &timed.program_kernels {
                times
                    .entry(&kernel.name)
                    .or_default()
                    .push(kernel.micros * (micros / timed.micros));
            }
        }
        times.into_iter().map(|(name, micros)| (name.clone(), geometric_mean(micros))).collect()
    }

    /// One for each cell of those of `columns` that have not failed, wherever in `rows` they are valid.
    /// They go row by row, since a change of workload refills every buffer.
    pub fn tasks(&mut self, columns: &[Column], rows: &[Row]) -> Result<VecDeque<Task>> {
        let (mut tasks, mut seen) = (VecDeque::new(), BTreeSet::new());
        for &row in rows {
            for &column in columns {
                if self.failure(column).is_some() || !self.is_valid(column, row) {
                    continue;
                }
                let cell_index = self.link(column, row)?;
                if seen.insert(cell_index) {
                    tasks.push_back(Task { column, row, cell_index });
                }
            }
        }
        Ok(tasks)
    }

    /// Those of [`Evaluator::tasks`] whose cells are empty.
    pub fn untimed(&mut self, columns: &[Column], rows: &[Row]) -> Result<VecDeque<Task>> {
        let mut tasks = self.tasks(columns, rows)?;
        tasks.retain(|task| self.timings.measurement(task.column, task.row).is_none());
        Ok(tasks)
    }

    /// Has each of `columns` timed and checked in each of `rows`, where it has not been.
    pub fn fill(&mut self, columns: &[Column], rows: &[Row]) -> Result<()> {
        // A cell that two share stays empty if the one that was to fill it fails.
        loop {
            let tasks = self.untimed(columns, rows)?;
            if tasks.is_empty() {
                return Ok(());
            }
            self.work_off(tasks, Pass::First)?;
        }
    }

    /// Times each of `columns` once more in each of `rows`, in turns and with every check.
    pub fn repeat(&mut self, columns: &[Column], rows: &[Row]) -> Result<()> {
        let tasks = self.tasks(columns, rows)?;
        self.work_off(tasks, Pass::Repeat)
    }

    /// Has the bench do the first few of `tasks`.
    pub fn work_on(
        &mut self,
        tasks: &mut VecDeque<Task>,
        pass: Pass,
        deadline: Option<Instant>,
    ) -> Result<()> {
        tasks.retain(|task| self.failure(task.column).is_none());
        if tasks.is_empty() {
            return Ok(());
        }
        let default_seconds = self.default_seconds();
        let trial = |task: &Task| Trial {
            point: &self.configurations[task.column].point,
            workload: self.timings.workload(task.row),
            effort: match pass {
                Pass::First => {
                    Effort::Search { best_micros: self.best_micros.get(&task.row).copied() }
                }
                Pass::Repeat => Effort::Final,
            },
        };
        let trials: Vec<Trial<'_>> = tasks.iter().map(trial).collect();
        let outcomes = self.bench.time(&trials, default_seconds, deadline)?;
        self.sources.refuse_edits()?;

        let done: Vec<Task> = tasks.drain(..outcomes.len()).collect();
        for (task, outcome) in done.into_iter().zip(outcomes) {
            let identity = self.identity(task.column).context("it was not built")?.to_owned();
            match (outcome, pass) {
                (Ok(measurement), Pass::First) => {
                    let best = self.best_micros.entry(task.row).or_insert(f64::MAX);
                    *best = best.min(measurement.micros);
                    if Some(&task.row) == self.searched.first() {
                        self.timed_in_order.push(task.column);
                    }
                    self.timings.record_first(task.cell_index, measurement)?;
                }
                (Ok(measurement), Pass::Repeat) => {
                    self.timings.record_repeat(task.cell_index, measurement)?
                }
                (Err(failure), _) if self.failures.grants_retry(&identity, &failure) => {
                    tasks.push_front(task)
                }
                (Err(failure), _) => self.note_failure(task, identity, failure)?,
            }
        }
        Ok(())
    }

    fn work_off(&mut self, mut tasks: VecDeque<Task>, pass: Pass) -> Result<()> {
        while !tasks.is_empty() {
            self.work_on(&mut tasks, pass, None)?;
        }
        Ok(())
    }

    fn note_failure(&mut self, task: Task, identity: String, mut failure: Failure) -> Result<()> {
        if self.searched.len() > 1 {
            failure.workload = Some(self.space.describe_workload(self.timings.workload(task.row)));
        }
        if self.runs_as_default(task.column) {
            return Err(self.of_default(failure));
        }
        self.failures.insert(identity, failure)
    }

    /// The default's failure ends tuning, and is not remembered: the user is told to mend it, and
    /// that need not change any source.
    fn of_default(&self, failure: Failure) -> anyhow::Error {
        failure.of_default(&self.space.describe(&self.space.default_point()))
    }

    fn runs_as_default(&self, column: Column) -> bool {
        self.identity(column) == self.identity(DEFAULT)
    }

    /// Gives the index of the cell.
    fn link(&mut self, column: Column, row: Row) -> Result<usize> {
        if self.timings.cell_index(column, row).is_none() {
            let key = self.bench.identity(self.point(column), self.timings.workload(row))?;
            self.timings.link(column, row, key);
        }
        self.timings.cell_index(column, row).context("a cell was not linked")
    }

    /// Links a new column on the workloads of the search, and gives its identity.
    fn link_searched(&mut self, column: Column, point: &Point) -> Result<String> {
        let mut keys = Vec::new();
        for workload in self.rules.workloads_of(point) {
            let key = self.bench.identity(point, &workload)?;
            if let Some(row) = self.timings.find_row(&workload) {
                self.timings.link(column, row, key.clone());
            }
            keys.push(key);
        }
        hash(&(keys, self.space.values_that_meet_sizes(point)))
    }
}
