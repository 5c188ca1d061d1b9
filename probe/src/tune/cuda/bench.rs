//! The bench for CUDA C. It turns trials into jobs, which the `runner` times where the GPU is.

use super::builds::Builds;
use super::gpu::footprint_bytes;
use super::plan::{Feasibility, LaunchPlan};
use super::protocol::{BufferPlan, Code, Contents, Expected, Job, Problem, Setup};
use super::runner::{Runner, StartRunner, StopRunner, TimeBatch, TimingRequest};
use super::timer::Stage;
use super::unsupported;
use crate::fit::{Bound, read::figures};
use crate::gpu::Gpu;
use crate::host::Host;
use crate::tune::bench::{Bench, BuildState, Effort, FinalsSize, Trial};
use crate::tune::hash::hash;
use crate::tune::outcome::{Failure, FailureKind, Measurement};
use crate::tune::sources::Sources;
use crate::tune::strategy::Point;
use crate::tune::workload::Workload;
use anyhow::{Context, Result};
use gpu_consts::Field;
use gpu_consts_data::spec::KernelLimits;
use std::collections::HashMap;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};

/// Tunings share a GPU's memory while their buffers take at most one part in this many of it.
const SHARED_MEMORY_PARTS: u64 = 16;
/// Of the search, more than a batch can ever take. Finalists all go at once, to be checked together.
const MOST_REQUESTS: usize = 256;

pub struct CudaBench<'a> {
    plan: &'a LaunchPlan<'a>,
    sources: &'a Sources<'a>,
    builds: Builds<'a>,
    /// Of each configuration that has shown as built.
    code: HashMap<Point, Code>,
    /// Where that lies.
    store: &'a Path,
    host: Host,
    /// If the GPU is here.
    runner: Option<Runner>,
    /// What may explain a default that fails or computes nothing.
    hints: String,
    /// Whether the check has been seen to reject a wrong output.
    is_check_proven: bool,
}

impl<'a> CudaBench<'a> {
    /// The driver starts at once, while the compilers work.
    pub fn new(
        plan: &'a LaunchPlan<'a>,
        sources: &'a Sources<'a>,
        builds: Builds<'a>,
        gpu: &Gpu,
        store: &'a Path,
    ) -> Result<Self> {
        let (host, largest) = (gpu.host.clone(), plan.largest_problem()?);
        let memory_bytes = gpu.device.get(Field::MemoryBytes).unwrap_or(0);
        let start = StartRunner {
            keeps_the_gpu: footprint_bytes(&largest.buffers) > memory_bytes / SHARED_MEMORY_PARTS,
            setup: Setup { ordinal: gpu.ordinal, store: host.place_of(store), largest },
            timeout_seconds: plan.space.spec.timeout_seconds,
        };
        let mut runner = None;
        host.call(start, &mut runner)?;
        let text = String::from_utf8_lossy(&sources.contents.concat()).into_owned();
        Ok(Self {
            plan,
            sources,
            builds,
            code: HashMap::new(),
            store,
            host,
            runner,
            hints: unsupported::mentioned_in(&text).map(|hint| format!("\nnote: {hint}")).collect(),
            is_check_proven: false,
        })
    }

    fn job(&self, point: &Point, workload: &Workload) -> Result<Feasibility<Job>> {
        self.plan.job(point, self.code(point)?, workload)
    }

    fn code(&self, point: &Point) -> Result<&Code> {
        self.code.get(point).context("a configuration has not been compiled")
    }

    /// As [`CudaBench::job`], with its files where the GPU is.
    fn sent_job(&self, point: &Point, workload: &Workload) -> Result<Result<Job, Failure>> {
        let mut job = match self.job(point, workload)? {
            Feasibility::Feasible(job) => job,
            Feasibility::Infeasible(obstacle) => {
                return Ok(Err(FailureKind::Launch.with(obstacle)));
            }
        };
        self.host.send(&self.store.join(&job.code))?;
        self.send_arrays(&mut job.scratch)?;
        Ok(Ok(job))
    }

    fn sent_stage(&self, workload: &Workload) -> Result<Stage> {
        let (space, default) = (self.plan.space, self.plan.space.default_point());
        let default_name = match space.workloads.len() {
            1 => space.describe(&default),
            _ => format!("{} at {}", space.describe(&default), space.describe_workload(workload)),
        };
        let default = self
            .sent_job(&default, workload)?
            .map_err(|failure| failure.of_default(&default_name))?;
        let mut problem = Problem::clone(&*self.plan.problem(workload)?);
        self.send_arrays(&mut problem.buffers)?;
        if let Some(capture) = &mut problem.capture {
            capture.path = self.host.send(&capture.path)?;
        }
        Ok(Stage { problem, default, default_name, hints: self.hints.clone() })
    }

    fn send_arrays(&self, buffers: &mut [BufferPlan]) -> Result<()> {
        for buffer in buffers {
            if let Contents::File(array) = &mut buffer.contents {
                array.path = self.host.send(&array.path)?;
            }
            if let Expected::File(array) = &mut buffer.expected {
                array.path = self.host.send(&array.path)?;
            }
        }
        Ok(())
    }

    fn batch(&self, trials: &[Trial<'_>], deadline: Option<Instant>) -> Result<TimeBatch> {
        let (mut workloads, mut requests) = (Vec::new(), Vec::new());
        for (index, &Trial { point, workload, effort }) in trials.iter().enumerate() {
            if index >= MOST_REQUESTS && !matches!(effort, Effort::Final) {
                break;
            }
            if workloads.last() != Some(&workload) {
                workloads.push(workload);
            }
            let job = self.sent_job(point, workload)?;
            let is_default = *point == self.plan.space.default_point();
            requests.push(TimingRequest { stage: workloads.len() - 1, job, effort, is_default });
        }
        if !self.is_check_proven {
            let others =
                self.plan.space.workloads.iter().filter(|other| !workloads.contains(other));
            workloads.extend(Vec::from_iter(others));
        }
        Ok(TimeBatch {
            stages: workloads
                .into_iter()
                .map(|workload| self.sent_stage(workload))
                .collect::<Result<_>>()?,
            requests,
            proves_the_check: !self.is_check_proven,
            time_left: deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())),
        })
    }
}

impl Drop for CudaBench<'_> {
    fn drop(&mut self) {
        // If the link is lost, the runner has ended with it.
        let _ = self.host.call(StopRunner, &mut self.runner);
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

    /// Where no size is in a block or its shared memory, one launch tells, in the driver's own words.
    fn limits(&self, point: &Point) -> Result<Vec<KernelLimits>> {
        let (code, mut all) = (self.code(point)?, Vec::new());
        for (launch, (symbol, _)) in self.plan.form.launches.iter().zip(&code.kernels) {
            let mut lines = launch.block.iter().chain(&launch.shared_bytes);
            let mut limits = KernelLimits::default();
            if lines.any(|line| self.plan.space.mentions_sizes(line))
                && let Some(own) = figures(&fs::read(self.store.join(&code.hash))?, symbol)
            {
                limits = KernelLimits {
                    static_shared_bytes: own.shared_bytes,
                    registers: own.registers,
                    most_threads: own
                        .bound
                        .map(|(Bound::AtMost(most) | Bound::Exactly(most))| most),
                };
            }
            all.push(limits);
        }
        Ok(all)
    }

    fn files_read(&mut self) -> Result<Vec<PathBuf>> {
        let mut files = self.builds.files_read();
        for workload in &self.plan.space.workloads {
            for buffer in &self.plan.problem(workload)?.buffers {
                if let Contents::File(array) = &buffer.contents {
                    files.insert(path::absolute(&array.path)?);
                }
                if let Expected::File(array) = &buffer.expected {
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
        let outcomes = self.host.call(self.batch(trials, deadline)?, &mut self.runner)??;
        self.is_check_proven = true;
        Ok(outcomes)
    }
}
