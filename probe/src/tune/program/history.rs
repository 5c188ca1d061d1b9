//! What this tuning has seen of each configuration, and which of them are the same program.
//!
//! A value that the build ignored has not been checked, though a clean build would get it. So it
//! must never win.

use crate::observe::Timed;
use crate::tune::hash::hash;
use crate::tune::outcome::Measurement;
use crate::tune::space::Space;
use crate::tune::strategy::Point;
use crate::tune::timings::is_outlier;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

/// After this many configurations that were all the default's program, the rest need not be tried.
const ENOUGH_TWINS: usize = 8;

/// A time is settled once this many in a row lie within this factor. Two runs usually differ by under 0.2%.
const SETTLED: [(usize, f64); 2] = [(2, 1.002), (3, 1.005)];

/// The values of the spec's sizes.
pub type Input = Vec<i64>;

#[derive(Default)]
pub struct History {
    records: BTreeMap<Point, BTreeMap<Input, Record>>,
    /// Those that were the same program as the default.
    twins_of_default: BTreeSet<Point>,
}

/// One configuration on one input.
#[derive(Default)]
pub struct Record {
    /// Of the code that it loaded and of its launches, once a checked run has found it right.
    pub work_digest: Option<String>,
    pub has_borne_every_poison: bool,
    pub has_shared_memory: bool,
    /// Of each timed run.
    pub wall_seconds: Vec<f64>,
    /// Of each trial that it passed.
    pub measurements: Vec<Measurement>,
    /// The hash of its code on the host and the GPU, and of its launches, and its latest time.
    behaviour: Option<(String, f64)>,
}

impl Record {
    /// `host` is whatever tells the host's part of one configuration from another's.
    pub fn add(&mut self, timed: &Timed, host: &impl serde::Serialize) -> Result<()> {
        self.behaviour = Some((hash(&(host, &self.work_digest))?, timed.micros));
        self.has_shared_memory = timed.kernels.iter().any(|kernel| {
            kernel.static_shared_bytes > 0
                || kernel.shapes.iter().any(|shape| shape.dynamic_shared_bytes > 0)
        });
        self.wall_seconds.push(timed.ending.wall_seconds);
        Ok(())
    }

    /// The median of its last few, if a further run would tell nothing new.
    pub fn settled(&self) -> Option<Measurement> {
        SETTLED.into_iter().find_map(|(count, factor)| {
            let mut last = Vec::from_iter(self.measurements.rchunks_exact(count).next()?);
            last.sort_by(|a, b| a.micros.total_cmp(&b.micros));
            (last[count - 1].micros <= factor * last[0].micros).then(|| last[count / 2].clone())
        })
    }

    pub fn micros(&self) -> Option<f64> {
        self.behaviour.as_ref().map(|(_, micros)| *micros)
    }

    pub fn least_wall_seconds(&self) -> Option<f64> {
        self.wall_seconds.iter().copied().reduce(f64::min)
    }

    /// The time tells apart those that differ only in a kernel's arguments.
    fn is_like(&self, other: &Self) -> bool {
        match (&self.behaviour, &other.behaviour) {
            (Some(own), Some(other)) => own.0 == other.0 && !is_outlier(own.1, other.1),
            _ => false,
        }
    }
}

impl History {
    pub fn get(&self, point: &Point, input: &Input) -> Option<&Record> {
        self.records.get(point)?.get(input)
    }

    pub fn entry(&mut self, point: &Point, input: &Input) -> &mut Record {
        self.records.entry(point.clone()).or_default().entry(input.clone()).or_default()
    }

    /// An input on which `point` was right, and its `work_digest` there.
    pub fn checked(&self, point: &Point) -> Option<(Input, String)> {
        let mut records = self.records.get(point)?.iter();
        records.find_map(|(input, record)| Some((input.clone(), record.work_digest.clone()?)))
    }

    /// Another that is the same program as `point` on every input of the search, with the default
    /// value for some of its parameters.
    pub fn plainer_twin(&mut self, space: &Space<'_>, point: &Point) -> Option<Point> {
        let is_plainer = |other: &&Point| {
            *other != point
                && other.iter().zip(point).all(|(&other, &own)| other == own || other == 0)
        };
        let is_twin = |other: &&Point| {
            space.workloads.iter().all(|workload| {
                let input = super::input(space, workload);
                self.get(point, &input)
                    .zip(self.get(other, &input))
                    .is_some_and(|(own, other)| own.is_like(other))
            })
        };
        let twin = self.records.keys().filter(is_plainer).find(is_twin)?.clone();
        if twin == space.default_point() {
            self.twins_of_default.insert(point.clone());
        }
        Some(twin)
    }

    /// Whether all but the default of the `evaluated` were the same program as the default.
    pub fn are_all_twins(&self, evaluated: usize) -> bool {
        !self.twins_of_default.is_empty() && self.twins_of_default.len() + 1 == evaluated
    }

    /// Whether that is plain before the search has ended.
    pub fn has_enough_twins(&self, space: &Space<'_>) -> bool {
        let was_varied = |place: usize| self.twins_of_default.iter().any(|point| point[place] != 0);
        let mut parameters = space.spec.space.iter().enumerate();
        self.twins_of_default.len() >= ENOUGH_TWINS
            && self.are_all_twins(self.records.len())
            && parameters.all(|(place, parameter)| parameter.values.len() == 1 || was_varied(place))
    }
}
