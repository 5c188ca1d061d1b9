//! Has the GPU's worker stage problems and evaluate configurations, each within its time limit.

use super::protocol::{Baseline, BufferPlan, Job, Problem, Reply, Request, Setup};
use super::worker::GpuWorker;
use crate::tune::bench::Effort;
use crate::tune::hash::hash;
use crate::tune::outcome::{Failure, FailureKind, Measurement};
use crate::watch::Patience;
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

/// For starting the driver, filling the buffers and the default's launches.
const SET_UP_LIMIT_SECONDS: f64 = 60.0;
/// A capture gets further time, as if it came from a slow disk.
const CAPTURE_BYTES_PER_SECOND: f64 = 50e6;
/// Another configuration gets these seconds, and this many times the default's on top.
const LEAST_LIMIT_SECONDS: f64 = 2.0;
const LIMIT_FACTOR: f64 = 20.0;
/// An evaluation launches up to about this many times as often as making the reference does.
const LAUNCHES_OF_AN_EVALUATION: f64 = 8.0;
/// To confirm a failure, which may be a rare race, it is evaluated as a finalist up to this often.
const CONFIRMING_EVALUATIONS: usize = 3;

pub struct Timer {
    worker: GpuWorker,
    timeout_seconds: Option<f64>,
    /// The hash of the stage that the worker's buffers hold, and what its default showed.
    staged: Option<(String, Baseline)>,
    patience: Patience,
}

/// One workload, with the default that makes its reference.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stage {
    pub problem: Problem,
    pub default: Job,
    /// For the error of a default that fails, with what may explain it.
    pub default_name: String,
    pub hints: String,
}

impl Timer {
    pub fn start(setup: Setup, timeout_seconds: Option<f64>) -> Result<Self> {
        Ok(Self {
            worker: GpuWorker::start(setup)?,
            timeout_seconds,
            staged: None,
            patience: Patience::new("and tune again, which goes on from here"),
        })
    }

    pub fn time(
        &mut self,
        stage: &Stage,
        job: &Job,
        effort: Effort,
    ) -> Result<Result<Measurement, Failure>> {
        match self.evaluate(stage, &Request::Time { job: job.clone(), effort })? {
            Reply::Timed(measurement) => Ok(Ok(measurement)),
            Reply::Failed(failure) => self.confirm(stage, job, failure).map(Err),
            _ => bail!("the worker gave no timing"),
        }
    }

    /// Every check of a finalist, with no timing.
    pub fn check(&mut self, stage: &Stage, job: &Job) -> Result<Option<Failure>> {
        match self.evaluate(stage, &Request::Check { job: job.clone() })? {
            Reply::Passed => Ok(None),
            Reply::Failed(failure) => self.confirm(stage, job, failure).map(Some),
            _ => bail!("the worker gave no result"),
        }
    }

    /// Makes the worker's buffers hold `stage`, unless they do.
    pub fn stage(&mut self, stage: &Stage) -> Result<Baseline> {
        let captured = stage.problem.buffers.iter().filter(|plan| plan.is_captured());
        let reading_seconds =
            captured.map(BufferPlan::bytes).sum::<u64>() as f64 / CAPTURE_BYTES_PER_SECOND;
        let timeout_seconds = self.timeout_seconds.unwrap_or(0.0);
        self.stage_within(stage, SET_UP_LIMIT_SECONDS + reading_seconds + timeout_seconds)
    }

    /// If the default fails, the error is a `FailedDefault`.
    pub fn stage_within(&mut self, stage: &Stage, limit_seconds: f64) -> Result<Baseline> {
        let key = hash(&(&stage.problem, &stage.default))?;
        if let Some((staged, baseline)) = &self.staged
            && *staged == key
        {
            return Ok(baseline.clone());
        }
        self.staged = None;
        let (problem, default) = (stage.problem.clone(), stage.default.clone());
        match self.worker.ask(&Request::Stage { problem, default }, limit_seconds)? {
            Reply::Staged(baseline) => Ok(self.staged.insert((key, baseline)).1.clone()),
            Reply::Failed(failure) => {
                let advice = stage.problem.capture.as_ref().map_or("", |capture| &capture.advice);
                Err(failure
                    .with_note(advice)
                    .with_note(&stage.hints)
                    .of_default(&stage.default_name))
            }
            _ => bail!("the worker gave no reference"),
        }
    }

    /// For a default that may well never end, so a long `timeout_seconds` is not waited for.
    pub fn short_limit_seconds(&self, baseline: &Baseline) -> f64 {
        usual_limit_seconds(baseline).min(self.timeout_seconds.unwrap_or(f64::MAX))
    }

    /// What comes next runs in a new process.
    pub fn replace_worker(&mut self) {
        self.worker.stop();
        self.staged = None;
    }

    /// Whether no other process shows. If one does, this pauses or gives up.
    pub fn is_quiet(&mut self) -> Result<bool> {
        match self.worker.ask(&Request::Look, SET_UP_LIMIT_SECONDS)? {
            Reply::Seen(Some(disturbance)) => self.patience.endure(&disturbance).map(|()| false),
            Reply::Seen(None) => Ok(true),
            Reply::Failed(failure) => bail!(
                "the GPU stopped answering, so nothing was written; check it with nvidia-smi\n{}",
                failure.detail
            ),
            _ => bail!("the worker did not look"),
        }
    }

    /// Work that had a quiet GPU before and after it has ended.
    pub fn renew_patience(&mut self) {
        self.patience.renew();
    }

    fn evaluate(&mut self, stage: &Stage, request: &Request) -> Result<Reply> {
        let baseline = self.stage(stage)?;
        let limit_seconds = self.timeout_seconds.unwrap_or(usual_limit_seconds(&baseline));
        let reply = self.worker.ask(request, limit_seconds)?;
        // Beside any other failure, the worker has seen that the shared buffers are unharmed.
        if let Reply::Failed(failure) = &reply
            && matches!(
                failure.kind,
                FailureKind::OutOfBounds | FailureKind::Fault | FailureKind::Timeout
            )
        {
            self.staged = None;
        }
        Ok(reply)
    }

    /// Repeats a defect on fresh buffers. One that does not show again still counts, as it may be a race.
    fn confirm(&mut self, stage: &Stage, job: &Job, failure: Failure) -> Result<Failure> {
        if !failure.is_defect() {
            return Ok(failure);
        }
        self.staged = None;
        let request = Request::Time { job: job.clone(), effort: Effort::Final };
        for _ in 0..CONFIRMING_EVALUATIONS {
            match self.evaluate(stage, &request)? {
                Reply::Failed(again) if again.is_defect() => return Ok(failure),
                Reply::Failed(_) => break,
                _ => {}
            }
        }
        let failure = failure.with_note("; it passed when it was tried again, as a race may");
        Ok(Failure { is_confirmed: false, ..failure })
    }
}

/// For one evaluation of a configuration, beside this default.
fn usual_limit_seconds(baseline: &Baseline) -> f64 {
    LEAST_LIMIT_SECONDS + LIMIT_FACTOR * LAUNCHES_OF_AN_EVALUATION * baseline.seconds
}
