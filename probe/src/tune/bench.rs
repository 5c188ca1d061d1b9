//! A way to build, time and check configurations. It keeps no timing and chooses nothing.

use super::outcome::{Failure, Measurement};
use super::strategy::Point;
use super::workload::Workload;
use anyhow::Result;
use gpu_consts_data::spec::KernelLimits;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// A bench that builds in the background overrides the methods on builds. Any other builds, if at
/// all, when it is asked to time.
pub trait Bench {
    /// What all its timings depend on, beside the GPU and each one's [`Bench::identity`].
    fn circumstances(&self) -> String;

    fn finals(&self) -> FinalsSize;

    /// All that the outcome of `point` on `workload` depends on, as a key. It and the default are built.
    fn identity(&self, point: &Point, workload: &Workload) -> Result<String>;

    /// Times and checks `trials` in their order, for about as long as it takes to be sure of the
    /// first. It gives at least one outcome, unless `deadline` has passed.
    ///
    /// The default's outputs are the right ones. `default_seconds` is the wall time of its trials on
    /// the workloads of the search, once that is known.
    fn time(
        &mut self,
        trials: &[Trial<'_>],
        default_seconds: Option<f64>,
        deadline: Option<Instant>,
    ) -> Result<Vec<Result<Measurement, Failure>>>;

    /// What the code of `point`, which is built, takes of the limits that decide at which sizes it can launch.
    fn limits(&self, _point: &Point) -> Result<Vec<KernelLimits>> {
        Ok(Vec::new())
    }

    /// The files beside the spec's sources that its timings depend on, from the spec's folder. The
    /// winner lists those that are the user's.
    fn files_read(&mut self) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// How many builds run at once in the background.
    fn build_slots(&self) -> usize {
        0
    }

    /// How many have been started and not yet collected.
    fn pending_builds(&self) -> usize {
        0
    }

    /// This starts no build.
    fn build_state(&mut self, _point: &Point) -> Result<BuildState> {
        Ok(BuildState::Built)
    }

    /// Has `point` built, unless it is, or the same build is under way.
    fn start_build(&mut self, _point: &Point) -> Result<()> {
        Ok(())
    }

    /// Takes in the builds that have ended, or end within `patience`.
    fn collect_builds(&mut self, _patience: Duration) -> Result<()> {
        Ok(())
    }

    /// The search is over.
    fn abandon_builds(&mut self) {}

    /// `best` has won among this many configurations. Gives rows for the summary, or refuses to let
    /// it be saved.
    fn conclude(&self, _best: &Point, _evaluated: usize) -> Result<Vec<[String; 2]>> {
        Ok(Vec::new())
    }

    /// `best` has been saved. Brings it into the user's tree, and gives rows for the summary.
    fn ship(&mut self, _best: &Point) -> Result<Vec<[String; 2]>> {
        Ok(Vec::new())
    }
}

pub enum BuildState {
    Unbuilt,
    Built,
    Failed(Failure),
}

pub struct Trial<'a> {
    pub point: &'a Point,
    pub workload: &'a Workload,
    pub effort: Effort,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Effort {
    /// One that is much slower than the best so far may get fewer timings and checks.
    Search { best_micros: Option<f64> },
    /// It may be written, so it gets every check.
    Final,
}

/// The most that a bench can afford.
#[derive(Clone, Copy)]
pub struct FinalsSize {
    pub contenders: usize,
    pub rounds: usize,
}
