//! The bench for CUDA C. It trusts a timing only if the GPU was quiet before and after it.

use super::builds::Builds;
use super::plan::LaunchPlan;
use super::protocol::{Code, Contents, Job, Setup};
use super::timer::{Stage, Timer};
use super::unsupported;
use crate::tune::bench::{Bench, BuildState, Effort, FinalsSize, Trial};
use crate::tune::hash::hash;
use crate::tune::outcome::{Failure, FailureKind, Measurement};
use crate::tune::sources::Sources;
use crate::tune::strategy::Point;
use crate::tune::workload::Workload;
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};

/// A look for other processes takes 10 ms, so timings are confirmed in batches of this long.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);

pub struct CudaBench<'a> {
    plan: &'a LaunchPlan<'a>,
    sources: &'a Sources<'a>,
    builds: Builds<'a>,
    /// Of each configuration that has shown as built.
    code: HashMap<Point, Code>,
    timer: Timer,
    /// Whether the last look found the GPU quiet.
    was_quiet: bool,
}

impl<'a> CudaBench<'a> {
    /// The driver starts at once, while the compilers work.
    pub fn new(
        plan: &'a LaunchPlan<'a>,
        sources: &'a Sources<'a>,
        builds: Builds<'a>,
        ordinal: usize,
        store: &Path,
    ) -> Result<Self> {
        let setup = Setup { ordinal, store: store.to_owned(), largest: plan.largest_problem()? };
        let text = String::from_utf8_lossy(&sources.contents.concat()).into_owned();
        let hints =
            unsupported::mentioned_in(&text).map(|hint| format!("\nnote: {hint}")).collect();
        let timer = Timer::start(setup, plan.space.spec.timeout_seconds, hints)?;
        Ok(Self { plan, sources, builds, code: HashMap::new(), timer, was_quiet: false })
    }

    fn job(&self, point: &Point, workload: &Workload) -> Result<Result<Job, String>> {
        let code = self.code.get(point).context("a configuration has not been compiled")?;
        self.plan.job(point, code, workload)
    }

    fn time_one(&mut self, trial: &Trial<'_>) -> Result<Result<Measurement, Failure>> {
        let (space, default) = (self.plan.space, self.plan.space.default_point());
        let default_name = match space.workloads.len() {
            1 => space.describe(&default),
            _ => format!(
                "{} at {}",
                space.describe(&default),
                space.describe_workload(trial.workload)
            ),
        };
        let default = self.job(&default, trial.workload)?;
        let default = default
            .map_err(|obstacle| FailureKind::Launch.with(obstacle).of_default(&default_name))?;
        let problem = self.plan.problem(trial.workload)?;
        let stage = Stage { problem: &problem, default, default_name: &default_name };
        match self.job(trial.point, trial.workload)? {
            Ok(job) => self.timer.time(&stage, job, trial.effort),
            Err(obstacle) => Ok(Err(FailureKind::Launch.with(obstacle))),
        }
    }
}

impl Bench for CudaBench<'_> {
    fn circumstances(&self) -> String {
        self.plan.space.spec.name.clone()
    }

    fn finals(&self) -> FinalsSize {
        FinalsSize { contenders: 8, rounds: 9 }
    }

    /// The default is part of it, as it makes the reference.
    fn identity(&self, point: &Point, workload: &Workload) -> Result<String> {
        let default = self.job(&self.plan.space.default_point(), workload)?;
        hash(&(&*self.plan.problem(workload)?, default, self.job(point, workload)?))
    }

    fn files_read(&mut self) -> Result<Vec<PathBuf>> {
        let mut files = self.builds.files_read();
        for workload in &self.plan.space.workloads {
            for buffer in &self.plan.problem(workload)?.buffers {
                if let Contents::File(array) = &buffer.contents {
                    files.insert(path::absolute(&array.path)?);
                }
                if let Some(array) = &buffer.expected {
                    files.insert(path::absolute(&array.path)?);
                }
            }
        }
        Ok(files.into_iter().collect())
    }

    fn build_slots(&self) -> usize {
        self.builds.cores()
    }

    fn pending_builds(&self) -> usize {
        self.builds.pending()
    }

    fn build_state(&mut self, point: &Point) -> Result<BuildState> {
        Ok(match self.builds.known(point)? {
            None => BuildState::Unbuilt,
            Some(Err(failure)) => BuildState::Failed(failure),
            Some(Ok(code)) => {
                self.code.insert(point.clone(), code);
                BuildState::Built
            }
        })
    }

    fn start_build(&mut self, point: &Point) -> Result<()> {
        self.builds.order(point)
    }

    fn collect_builds(&mut self, patience: Duration) -> Result<()> {
        self.builds.collect(patience, || self.sources.refuse_edits())
    }

    fn abandon_builds(&mut self) {
        self.builds.stop();
    }

    fn time(
        &mut self,
        trials: &[Trial<'_>],
        _default_seconds: Option<f64>,
        deadline: Option<Instant>,
    ) -> Result<Vec<Result<Measurement, Failure>>> {
        let finalists = trials.iter().filter(|trial| matches!(trial.effort, Effort::Final));
        let finalists: Vec<&Point> = finalists.map(|trial| trial.point).collect();
        self.builds.confirm(&finalists, || self.sources.refuse_edits())?;
        loop {
            while !self.was_quiet {
                self.was_quiet = self.timer.is_quiet()?;
            }
            let look = Instant::now() + LOOK_INTERVAL;
            let end = deadline.map_or(look, |deadline| deadline.min(look));
            let mut outcomes = Vec::new();
            for trial in trials {
                outcomes.push(self.time_one(trial)?);
                if Instant::now() >= end {
                    break;
                }
            }
            self.was_quiet = self.timer.is_quiet()?;
            if self.was_quiet {
                self.timer.renew_patience();
                return Ok(outcomes);
            }
        }
    }
}
