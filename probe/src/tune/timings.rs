//! The one table of timings, with a column for each configuration and a row for each workload.
//!
//! Configurations that run the same code in the same way on a workload share a cell. A cell has a
//! first timing, from the search or from the cache, and any number of repeats with every check.

use super::outcome::Measurement;
use super::store::Cache;
use super::workload::Workload;
use crate::statistics::{geometric_mean, lower_median, median};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

pub type Column = usize;
pub type Row = usize;

/// The default is the first to get a column.
pub const DEFAULT: Column = 0;
/// Two timings of one thing that differ by more than this factor are not noise: one is an outlier.
pub const OUTLIER_FACTOR: f64 = 1.1;
/// A smaller drift since an earlier run is noise, which must not make one tuning differ from the next.
const LEAST_DRIFT_FACTOR: f64 = 1.03;
/// From the median distance between two timings to the standard deviation of one, if they are normal.
const DEVIATION_OF_MEDIAN_DISTANCE: f64 = 1.05;
/// The variance of a median of normal timings, as a multiple of their mean's.
const VARIANCE_OF_A_MEDIAN: f64 = std::f64::consts::FRAC_PI_2;

pub struct Timings {
    workloads: Vec<Workload>,
    /// For each column and row, the index of its cell.
    places: Vec<Vec<Option<usize>>>,
    cells: Vec<Cell>,
    /// By the bench's identity, as is the cache.
    cell_of_key: HashMap<String, usize>,
    cache: Cache<Timing>,
    /// Tells this run's timings from those of earlier ones. It grows with time.
    run: u64,
    /// For each earlier run, how many times as long its configurations take today.
    drifts: BTreeMap<u64, f64>,
    /// The cells that have repeats.
    repeated: Vec<usize>,
}

struct Cell {
    key: String,
    first: Option<Timing>,
    /// Fastest first.
    repeats: Vec<Measurement>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Timing {
    measurement: Measurement,
    run: u64,
}

impl Timings {
    pub fn new(cache: Cache<Timing>) -> Self {
        Self {
            workloads: Vec::new(),
            places: Vec::new(),
            cells: Vec::new(),
            cell_of_key: HashMap::new(),
            cache,
            run: jiff::Timestamp::now().as_microsecond() as u64,
            drifts: BTreeMap::new(),
            repeated: Vec::new(),
        }
    }

    pub fn has_earlier_runs(&self) -> bool {
        !self.cache.is_empty()
    }

    pub fn rows(&self) -> Vec<Row> {
        (0..self.workloads.len()).collect()
    }

    pub fn workload(&self, row: Row) -> &Workload {
        &self.workloads[row]
    }

    pub fn find_row(&self, workload: &Workload) -> Option<Row> {
        self.workloads.iter().position(|own| own == workload)
    }

    pub fn add_row(&mut self, workload: Workload) -> Row {
        self.workloads.push(workload);
        self.workloads.len() - 1
    }

    /// Gives this place the cell with `key`, which the cache or another column may have filled.
    pub fn link(&mut self, column: Column, row: Row, key: String) {
        let index = *self.cell_of_key.entry(key.clone()).or_insert_with(|| {
            self.cells.push(Cell {
                first: self.cache.get(&key).cloned(),
                key,
                repeats: Vec::new(),
            });
            self.cells.len() - 1
        });
        self.places.resize(self.places.len().max(column + 1), Vec::new());
        let places = &mut self.places[column];
        places.resize(places.len().max(row + 1), None);
        places[row] = Some(index);
    }

    /// Equal for places that share a cell. `None` until it is linked.
    pub fn cell_index(&self, column: Column, row: Row) -> Option<usize> {
        *self.places.get(column)?.get(row)?
    }

    pub fn record_first(&mut self, cell_index: usize, measurement: Measurement) -> Result<()> {
        let (cell, timing) = (&mut self.cells[cell_index], Timing { measurement, run: self.run });
        cell.first = Some(timing.clone());
        self.cache.insert(cell.key.clone(), timing)
    }

    pub fn record_repeat(&mut self, cell_index: usize, measurement: Measurement) -> Result<()> {
        let cell = &mut self.cells[cell_index];
        if cell.repeats.is_empty() {
            self.repeated.push(cell_index);
        }
        cell.repeats.push(measurement);
        cell.repeats.sort_by(|a, b| a.micros.total_cmp(&b.micros));
        let (median, key) = (cell.repeats[cell.repeats.len() / 2].clone(), cell.key.clone());
        if let Some(run) = cell.first.as_ref().map(|first| first.run) {
            self.update_drift(run);
        }
        // An outlier must not mislead later runs.
        let agrees = |cached: &Timing| !is_outlier(cached.measurement.micros, median.micros);
        if !self.cache.get(&key).is_some_and(agrees) {
            self.cache.insert(key, Timing { measurement: median, run: self.run })?;
        }
        Ok(())
    }

    /// The median of the repeats, or else the first.
    pub fn measurement(&self, column: Column, row: Row) -> Option<&Measurement> {
        let cell = self.cell(column, row)?;
        let first = cell.first.as_ref().map(|first| &first.measurement);
        cell.repeats.get(cell.repeats.len() / 2).or(first)
    }

    /// What it takes today.
    pub fn micros(&self, column: Column, row: Row) -> Option<f64> {
        let drift = self.earlier_run(column, row).map_or(1.0, |run| self.drift(run));
        Some(self.measurement(column, row)?.micros * drift)
    }

    /// The geometric mean, if each of `rows` is timed.
    pub fn mean_micros(&self, column: Column, rows: &[Row]) -> Option<f64> {
        let micros: Option<Vec<f64>> = rows.iter().map(|&row| self.micros(column, row)).collect();
        micros.map(geometric_mean)
    }

    /// The run that a cell's time is from, unless that is this one.
    pub fn earlier_run(&self, column: Column, row: Row) -> Option<u64> {
        let cell = self.cell(column, row)?;
        let run = cell.first.as_ref()?.run;
        (cell.repeats.is_empty() && run != self.run).then_some(run)
    }

    pub fn repeat_count(&self, column: Column, row: Row) -> usize {
        self.cell(column, row).map_or(0, |cell| cell.repeats.len())
    }

    /// The standard deviation of one timing as a share, from every two timings of one cell.
    pub fn noise(&self) -> f64 {
        let mut distances = Vec::new();
        for cell in self.repeated.iter().map(|&index| &self.cells[index]) {
            let mut all: Vec<f64> = cell.repeats.iter().map(|one| one.micros).collect();
            let first =
                cell.first.as_ref().map(|first| first.measurement.micros * self.drift(first.run));
            // A cold or a lucky first timing tells nothing of the repeats.
            all.extend(first.filter(|&first| !is_outlier(first, all[all.len() / 2])));
            for (index, one) in all.iter().enumerate() {
                distances.extend(all[..index].iter().map(|other| (one / other).ln().abs()));
            }
        }
        DEVIATION_OF_MEDIAN_DISTANCE * median(distances)
    }

    /// Of a gain over `rows`, as a share, if both sides were timed as often as `column`.
    pub fn standard_error(&self, column: Column, rows: &[Row]) -> f64 {
        let timings: usize = rows.iter().map(|&row| self.repeat_count(column, row).max(1)).sum();
        self.noise() * (2.0 * VARIANCE_OF_A_MEDIAN / timings as f64).sqrt()
    }

    fn cell(&self, column: Column, row: Row) -> Option<&Cell> {
        Some(&self.cells[self.cell_index(column, row)?])
    }

    fn drift(&self, run: u64) -> f64 {
        self.drifts.get(&run).copied().unwrap_or(1.0)
    }

    fn update_drift(&mut self, run: u64) {
        if run == self.run {
            return;
        }
        let ratio = |&index: &usize| {
            let Cell { first, repeats, .. } = &self.cells[index];
            let first = first.as_ref().filter(|first| first.run == run)?;
            Some(repeats[repeats.len() / 2].micros / first.measurement.micros)
        };
        let drift = lower_median(self.repeated.iter().filter_map(ratio));
        let is_noise = drift.ln().abs() <= LEAST_DRIFT_FACTOR.ln();
        self.drifts.insert(run, if is_noise { 1.0 } else { drift });
    }
}

pub fn is_outlier(micros: f64, other_micros: f64) -> bool {
    (micros / other_micros).ln().abs() > OUTLIER_FACTOR.ln()
}
