//! Times and checks batches of jobs, on the machine that has the GPU. It trusts a timing only if the
//! GPU was quiet before and after it.

use super::all_bits::AllBits;
use super::protocol::{Baseline, Job, Setup};
use super::timer::{Stage, Timer};
use crate::gpu::Turn;
use crate::host::Call;
use crate::output;
use crate::tune::bench::Effort;
use crate::tune::hash::hash;
use crate::tune::outcome::{FailedDefault, Failure, Measurement};
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

/// A look for other processes takes 10 ms, so timings are confirmed in batches of this long.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// Of the warnings about references, this many are shown. Each size can have its own.
const MOST_WARNINGS: usize = 3;

type Outcomes = Vec<Result<Measurement, Failure>>;

pub struct Runner {
    timer: Timer,
    ordinal: usize,
    /// Without it, each batch waits for a turn of its own.
    lasting_turn: Option<Turn>,
    /// Whether the last look found the GPU quiet.
    was_quiet: bool,
    warnings: BTreeSet<String>,
    all_bits: AllBits,
    /// The identities that have had the check on all bits.
    had_all_bits: BTreeSet<String>,
    /// By identity. A race may not show twice, so these outlast a batch that is timed again.
    defects: HashMap<String, Failure>,
}

#[derive(Serialize, Deserialize)]
pub struct StartRunner {
    pub setup: Setup,
    pub timeout_seconds: Option<f64>,
    /// Whether other tunings wait until this one ends, as it leaves them too little memory.
    pub keeps_the_gpu: bool,
}

#[derive(Serialize, Deserialize)]
pub struct StopRunner;

/// It gives the outcomes of the first few requests, and of at least one.
#[derive(Serialize, Deserialize)]
pub struct TimeBatch {
    pub stages: Vec<Stage>,
    pub requests: Vec<TimingRequest>,
    /// Whether one of the stages must first show that the check can fail.
    pub proves_the_check: bool,
    pub time_left: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub struct TimingRequest {
    /// Its index in the batch.
    pub stage: usize,
    /// Or why it cannot launch.
    pub job: Result<Job, Failure>,
    pub effort: Effort,
    pub is_default: bool,
}

impl Call for StartRunner {
    const NAME: &'static str = "start kernels";
    type State = Option<Runner>;
    type Reply = ();

    fn run(self, runner: &mut Option<Runner>) -> Result<()> {
        let ordinal = self.setup.ordinal;
        *runner = Some(Runner {
            lasting_turn: self.keeps_the_gpu.then(|| Turn::wait(ordinal)),
            timer: Timer::start(self.setup, self.timeout_seconds)?,
            ordinal,
            was_quiet: false,
            warnings: BTreeSet::new(),
            all_bits: AllBits::default(),
            had_all_bits: BTreeSet::new(),
            defects: HashMap::new(),
        });
        Ok(())
    }
}

impl Call for StopRunner {
    const NAME: &'static str = "stop kernels";
    type State = Option<Runner>;
    type Reply = ();

    fn run(self, runner: &mut Option<Runner>) -> Result<()> {
        *runner = None;
        Ok(())
    }
}

impl Call for TimeBatch {
    const NAME: &'static str = "time kernels";
    type State = Option<Runner>;
    type Reply = Result<Outcomes, FailedDefault>;

    fn run(self, runner: &mut Option<Runner>) -> Result<Self::Reply> {
        match runner.as_mut().context("the runner has not started")?.time(&self) {
            Ok(outcomes) => Ok(Ok(outcomes)),
            Err(error) => error.downcast().map(Err),
        }
    }
}

impl Runner {
    fn time(&mut self, batch: &TimeBatch) -> Result<Outcomes> {
        let deadline = batch.time_left.map(|left| Instant::now() + left);
        let _turn = self.lasting_turn.is_none().then(|| Turn::wait(self.ordinal));
        if batch.proves_the_check {
            self.prove_the_check(&batch.stages)?;
        }
        self.check_finalists_on_all_bits(batch)?;
        loop {
            while !self.was_quiet {
                self.was_quiet = self.timer.is_quiet()?;
            }
            let look = Instant::now() + LOOK_INTERVAL;
            let end = deadline.map_or(look, |deadline| deadline.min(look));
            let mut outcomes = Vec::new();
            for request in &batch.requests {
                outcomes.push(match &request.job {
                    Ok(job) => self.time_one(&batch.stages[request.stage], job, request.effort)?,
                    Err(failure) => Err(failure.clone()),
                });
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

    /// One workload whose outputs can tell is enough, since a small size may well give only zeros.
    fn prove_the_check(&mut self, stages: &[Stage]) -> Result<()> {
        let mut advice = String::new();
        for stage in stages {
            let baseline = self.timer.stage(stage)?;
            if baseline.is_conclusive {
                output::note("the check rejects outputs that were made wrong on purpose");
                return Ok(());
            }
            advice = baseline.weaknesses.join("\n") + &stage.hints;
        }
        bail!(
            "no output can tell a wrong configuration from a right one, so nothing was written\n{advice}"
        )
    }

    /// The two workers take turns, since the GPU may have memory for only one.
    fn check_finalists_on_all_bits(&mut self, batch: &TimeBatch) -> Result<()> {
        let mut unchecked: BTreeMap<usize, (Vec<String>, Vec<Job>)> = BTreeMap::new();
        for request in &batch.requests {
            let stage = &batch.stages[request.stage];
            let is_finalist = matches!(request.effort, Effort::Final) && !request.is_default;
            if is_finalist
                && self.all_bits.applies_to(&stage.problem)
                && let Ok(job) = &request.job
            {
                let identity = identity(stage, job)?;
                if self.had_all_bits.insert(identity.clone()) {
                    let (identities, jobs) = unchecked.entry(request.stage).or_default();
                    identities.push(identity);
                    jobs.push(job.clone());
                }
            }
        }
        if unchecked.is_empty() {
            return Ok(());
        }
        self.timer.replace_worker();
        for (stage, (identities, jobs)) in unchecked {
            let failures = self.all_bits.check(&mut self.timer, &batch.stages[stage], &jobs)?;
            let defects = identities.into_iter().zip(failures);
            self.defects
                .extend(defects.filter_map(|(identity, failure)| Some((identity, failure?))));
        }
        self.timer.replace_worker();
        self.was_quiet = false;
        Ok(())
    }

    fn time_one(
        &mut self,
        stage: &Stage,
        job: &Job,
        effort: Effort,
    ) -> Result<Result<Measurement, Failure>> {
        let identity = identity(stage, job)?;
        if let Some(defect) = self.defects.get(&identity) {
            return Ok(Err(defect.clone()));
        }
        let baseline = self.timer.stage(stage)?;
        self.warn_of_weaknesses(baseline, &stage.hints);
        let outcome = self.timer.time(stage, job, effort)?;
        if let Err(failure) = &outcome
            && failure.is_defect()
        {
            self.defects.insert(identity, failure.clone());
        }
        Ok(outcome)
    }

    fn warn_of_weaknesses(&mut self, baseline: Baseline, hints: &str) {
        for weakness in baseline.weaknesses {
            if self.warnings.len() < MOST_WARNINGS && self.warnings.insert(weakness.clone()) {
                output::warn(&(weakness + hints));
            }
        }
    }
}

fn identity(stage: &Stage, job: &Job) -> Result<String> {
    hash(&(&stage.problem, job))
}
