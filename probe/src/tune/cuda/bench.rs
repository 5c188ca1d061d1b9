//! The bench for CUDA C. It trusts a timing only if the GPU was quiet before and after it.

use super::all_bits::AllBits;
use super::builds::Builds;
use super::plan::LaunchPlan;
use super::protocol::{Baseline, Code, Contents, Expected, Job, Setup};
use super::timer::{Stage, Timer};
use super::unsupported;
use crate::output;
use crate::tune::bench::{Bench, BuildState, Effort, FinalsSize, Trial};
use crate::tune::hash::hash;
use crate::tune::outcome::{Failure, FailureKind, Measurement};
use crate::tune::sources::Sources;
use crate::tune::strategy::Point;
use crate::tune::workload::Workload;
use anyhow::{Context, Result, bail};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};

/// A look for other processes takes 10 ms, so timings are confirmed in batches of this long.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// Of the warnings about references, this many are shown. Each size can have its own.
const MOST_WARNINGS: usize = 3;

pub struct CudaBench<'a> {
    plan: &'a LaunchPlan<'a>,
    sources: &'a Sources<'a>,
    builds: Builds<'a>,
    /// Of each configuration that has shown as built.
    code: HashMap<Point, Code>,
    timer: Timer,
    /// Whether the last look found the GPU quiet.
    was_quiet: bool,
    /// What may explain a default that fails or computes nothing.
    hints: String,
    /// Whether the check has been seen to reject a wrong output.
    is_check_proven: bool,
    warnings: BTreeSet<String>,
    all_bits: AllBits,
    /// The identities that have had the check on all bits.
    had_all_bits: BTreeSet<String>,
    /// By identity. A race may not show twice, so these outlast a batch that is timed again.
    defects: HashMap<String, Failure>,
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
        let timer = Timer::start(setup, plan.space.spec.timeout_seconds)?;
        Ok(Self {
            plan,
            sources,
            builds,
            code: HashMap::new(),
            timer,
            was_quiet: false,
            hints,
            is_check_proven: false,
            warnings: BTreeSet::new(),
            all_bits: AllBits::default(),
            had_all_bits: BTreeSet::new(),
            defects: HashMap::new(),
        })
    }

    fn job(&self, point: &Point, workload: &Workload) -> Result<Result<Job, String>> {
        let code = self.code.get(point).context("a configuration has not been compiled")?;
        self.plan.job(point, code, workload)
    }

    fn stage(&self, workload: &Workload) -> Result<Stage> {
        let (space, default) = (self.plan.space, self.plan.space.default_point());
        let default_name = match space.workloads.len() {
            1 => space.describe(&default),
            _ => format!("{} at {}", space.describe(&default), space.describe_workload(workload)),
        };
        let default = self.job(&default, workload)?;
        let default = default
            .map_err(|obstacle| FailureKind::Launch.with(obstacle).of_default(&default_name))?;
        Ok(Stage {
            problem: self.plan.problem(workload)?,
            default,
            default_name,
            hints: self.hints.clone(),
        })
    }

    /// One workload whose outputs can tell is enough, since a small size may well give only zeros.
    fn prove_the_check(&mut self, first: &Workload) -> Result<()> {
        let others = self.plan.space.workloads.iter().filter(|workload| *workload != first);
        let mut weaknesses = Vec::new();
        for workload in [first].into_iter().chain(others) {
            let baseline = self.timer.stage(&self.stage(workload)?)?;
            if baseline.is_conclusive {
                self.is_check_proven = true;
                output::note("the check rejects outputs that were made wrong on purpose");
                return Ok(());
            }
            weaknesses = baseline.weaknesses;
        }
        bail!(
            "no output can tell a wrong configuration from a right one, so nothing was written\n{}{}",
            weaknesses.join("\n"),
            self.hints
        )
    }

    /// The two workers take turns, since the GPU may have memory for only one.
    fn check_finalists_on_all_bits(&mut self, trials: &[Trial<'_>]) -> Result<()> {
        let mut unchecked: BTreeMap<&Workload, (Vec<String>, Vec<Job>)> = BTreeMap::new();
        let default = self.plan.space.default_point();
        for &Trial { point, workload, effort } in trials {
            let is_finalist = matches!(effort, Effort::Final) && *point != default;
            if !is_finalist || !self.all_bits.applies_to(&*self.plan.problem(workload)?) {
                continue;
            }
            let identity = self.identity(point, workload)?;
            if let Ok(job) = self.job(point, workload)?
                && self.had_all_bits.insert(identity.clone())
            {
                let (identities, jobs) = unchecked.entry(workload).or_default();
                identities.push(identity);
                jobs.push(job);
            }
        }
        if unchecked.is_empty() {
            return Ok(());
        }
        self.timer.replace_worker();
        for (workload, (identities, jobs)) in unchecked {
            let stage = self.stage(workload)?;
            let failures = self.all_bits.check(&mut self.timer, &stage, &jobs)?;
            let defects = identities.into_iter().zip(failures);
            self.defects
                .extend(defects.filter_map(|(identity, failure)| Some((identity, failure?))));
        }
        self.timer.replace_worker();
        self.was_quiet = false;
        Ok(())
    }

    fn time_one(&mut self, trial: &Trial<'_>) -> Result<Result<Measurement, Failure>> {
        let identity = self.identity(trial.point, trial.workload)?;
        if let Some(defect) = self.defects.get(&identity) {
            return Ok(Err(defect.clone()));
        }
        let stage = self.stage(trial.workload)?;
        let job = match self.job(trial.point, trial.workload)? {
            Ok(job) => job,
            Err(obstacle) => return Ok(Err(FailureKind::Launch.with(obstacle))),
        };
        let baseline = self.timer.stage(&stage)?;
        self.warn_of_weaknesses(baseline);
        let outcome = self.timer.time(&stage, &job, trial.effort)?;
        if let Err(failure) = &outcome
            && failure.is_defect()
        {
            self.defects.insert(identity, failure.clone());
        }
        Ok(outcome)
    }

    fn warn_of_weaknesses(&mut self, baseline: Baseline) {
        for weakness in baseline.weaknesses {
            if self.warnings.len() < MOST_WARNINGS && self.warnings.insert(weakness.clone()) {
                output::warn(&(weakness + &self.hints));
            }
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
        if let Some(first) = trials.first()
            && !self.is_check_proven
        {
            self.prove_the_check(first.workload)?;
        }
        self.check_finalists_on_all_bits(trials)?;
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
