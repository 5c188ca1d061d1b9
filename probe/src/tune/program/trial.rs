//! One trial: a configuration is made ready, checked, and timed in a run of its own.

use super::baseline::DefaultRun;
use super::history::{Input, Record};
use super::{ProgramBench, judge};
use crate::observe::{Poison, Timed};
use crate::tune::bench::Effort;
use crate::tune::build::{Built, Place, ProgramRun};
use crate::tune::outcome::{Failure, FailureKind, KernelTime, Measurement};
use crate::tune::strategy::Point;
use anyhow::{Context, Result};
use gpu_consts_data::spec::names_in_braces;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A trial of the search is a checked run and a timed one.
pub const RUNS_OF_A_TRIAL: f64 = 2.0;
/// A wall time is clearly worse than the default's beyond this factor and these seconds, by which
/// the start of CUDA varies.
const WORSE_WALL_FACTOR: f64 = 1.1;
const WORSE_WALL_SECONDS: f64 = 0.05;
/// It must be so in this many further runs, in turns with the default.
const WALL_ROUNDS: usize = 3;

/// Why a trial gave no time.
pub enum Stop {
    Failed(Failure),
    /// The deadline came first.
    Late,
    /// It ends the tuning.
    Error(anyhow::Error),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

impl ProgramBench<'_> {
    pub(super) fn try_out(
        &mut self,
        point: &Point,
        input: &Input,
        effort: Effort,
    ) -> Result<Measurement, Stop> {
        if let Some(failure) = self.barred.get(point) {
            return Err(failure.clone().into());
        }
        let record = self.history.get(point, input);
        let is_checked = *point == self.space.default_point()
            || record.is_some_and(|record| record.has_borne_every_poison);
        if is_checked && let Some(settled) = record.and_then(Record::settled) {
            return Ok(settled);
        }
        self.make_baseline(input)?;
        let program = self.ready(point, input)?;
        if self.history.entry(point, input).work_digest.is_none() {
            let work_digest = self.first_check(&program, input)?;
            self.history.entry(point, input).work_digest = Some(work_digest);
        }
        let timed = self.time_once(point, &program, input)?;
        if *point != self.space.default_point() {
            self.bar_twin(point)?;
            if matches!(effort, Effort::Final) {
                self.check_with_further_poisons(point, &program, input)?;
                self.bar_worse_wall_time(point, input)?;
            }
        }
        let measurement = self.measurement(point, &timed);
        self.history.entry(point, input).measurements.push(measurement.clone());
        Ok(measurement)
    }

    /// The default's failure ends the tuning.
    pub(super) fn ready_default(&mut self, input: &Input) -> Result<ProgramRun, Stop> {
        match self.ready(&self.space.default_point(), input) {
            Err(Stop::Failed(failure)) => Err(failure.of_default(&self.default_name(input)).into()),
            outcome => outcome,
        }
    }

    fn make_baseline(&mut self, input: &Input) -> Result<(), Stop> {
        if self.baselines.contains_key(input) {
            return Ok(());
        }
        let run = &self.ready_default(input)?;
        let (limit, name) = (self.builder.recipe.run_limit(None), &self.default_name(input));
        let baseline =
            DefaultRun { runner: &self.runner, run, limit, name }.baseline(self.program)?;
        self.history.entry(&self.space.default_point(), input).work_digest =
            Some(baseline.work_digest.clone());
        self.baselines.insert(input.clone(), baseline);
        Ok(())
    }

    /// What runs `point`, from a build that is still there or a new one.
    fn ready(&mut self, point: &Point, input: &Input) -> Result<ProgramRun, Stop> {
        let mut program = self.builder.recipe.run(&self.program.words, point, input);
        let is_built = self.builder.has(point);
        if !is_built && let Some(copy) = self.proved_copy(point)? {
            program.invocation.words[0] = copy;
            return Ok(program);
        }
        match self.builder.wait_for(point, self.deadline)? {
            Built::Ready(duration) => self.build_seconds = duration.as_secs_f64(),
            Built::Failed(failure) => return Err(failure.into()),
            Built::Late => return Err(Stop::Late),
        }
        if !is_built || !self.shelf.has(point) {
            self.shelf.add(&self.builder, point, &program.invocation);
        }
        Ok(program)
    }

    fn proved_copy(&mut self, point: &Point) -> Result<Option<String>, Stop> {
        let (Some(spare), Some((input, work_digest))) =
            (self.shelf.spare(&self.builder, point), self.history.checked(point))
        else {
            return Ok(None);
        };
        self.builder.place_header(point)?;
        let mut program = self.builder.recipe.run(&self.program.words, point, &input);
        program.invocation.words[0] = spare.path.to_string_lossy().into_owned();
        if !spare.is_proved {
            match self.check(&program, &input, Poison::default()) {
                Ok(of_copy) if of_copy == work_digest => {
                    self.shelf.mark_proved(&self.builder, point)
                }
                Err(Stop::Late) => return Err(Stop::Late),
                // It may not even start, as from a temporary folder where nothing may.
                Ok(_) | Err(Stop::Failed(_) | Stop::Error(_)) => {
                    self.shelf.has_failed = true;
                    return Ok(None);
                }
            }
        }
        Ok(Some(program.invocation.words.swap_remove(0)))
    }

    /// Gives the run's `work_digest`.
    fn check(&self, program: &ProgramRun, input: &Input, poison: Poison) -> Result<String, Stop> {
        let baseline = self.baselines.get(input).context("the default has not run")?;
        let limit = self.builder.recipe.run_limit(Some(baseline.wall_seconds));
        let compared = self.runner.compare(
            program,
            self.within_deadline(limit)?,
            &baseline.reference,
            poison,
        )?;
        judge::compared(&compared, limit, poison).map_err(|failure| self.unless_late(failure))?;
        Ok(compared.work_digest)
    }

    /// It has the first poison, which saves a finalist a run and keeps the search from building on a
    /// flaw. A plain run then tells whether the poison was the cause of a failure.
    fn first_check(&self, program: &ProgramRun, input: &Input) -> Result<String, Stop> {
        let [poison, ..] = Poison::for_finals(self.baselines[input].bears_filled_allocations);
        match self.check(program, input, poison) {
            Err(Stop::Failed(failure)) if failure.kind != FailureKind::Timeout => {
                self.check(program, input, Poison::default())?;
                Err(failure.into())
            }
            outcome => outcome,
        }
    }

    fn check_with_further_poisons(
        &mut self,
        point: &Point,
        program: &ProgramRun,
        input: &Input,
    ) -> Result<(), Stop> {
        let fills_allocations = self.baselines[input].bears_filled_allocations;
        let record = self.history.entry(point, input);
        if record.has_borne_every_poison {
            return Ok(());
        }
        // The poisons differ only in what shared memory holds.
        if record.has_shared_memory {
            let [_, further @ ..] = Poison::for_finals(fills_allocations);
            for poison in further {
                self.check(program, input, poison)?;
            }
        }
        self.history.entry(point, input).has_borne_every_poison = true;
        Ok(())
    }

    fn time_once(
        &mut self,
        point: &Point,
        program: &ProgramRun,
        input: &Input,
    ) -> Result<Timed, Stop> {
        let baseline = &self.baselines[input];
        let limit = self.builder.recipe.run_limit(Some(baseline.wall_seconds));
        let timed = self.runner.time(program, self.within_deadline(limit)?, &baseline.reference)?;
        judge::timed(&timed, limit).map_err(|failure| self.unless_late(failure))?;
        let mut arguments = self.builder.recipe.values(point, &[]);
        arguments.retain(|name, _| names_in_braces(&self.program.words, name));
        self.history
            .entry(point, input)
            .add(&timed, &(self.shelf.executable_hash(point), arguments))?;
        Ok(timed)
    }

    fn bar_twin(&mut self, point: &Point) -> Result<(), Stop> {
        let Some(twin) = self.history.plainer_twin(self.space, point) else { return Ok(()) };
        if self.history.has_enough_twins(self.space) {
            return Err(self.builder.recipe.refusal_of_ignored_values().into());
        }
        let detail = format!(
            "it has the code, the launches and the time of {}",
            self.space.describe_briefly(&twin)
        );
        Err(self.bar(point, FailureKind::Same.with(detail)))
    }

    fn bar_worse_wall_time(&mut self, point: &Point, input: &Input) -> Result<(), Stop> {
        let default = self.space.default_point();
        let is_worse =
            |[own, default]: [f64; 2]| own > WORSE_WALL_FACTOR * default + WORSE_WALL_SECONDS;
        let least = |point: &Point| self.history.get(point, input)?.least_wall_seconds();
        if least(point).zip(least(&default)).is_some_and(|seconds| !is_worse(seconds.into())) {
            return Ok(());
        }
        let mut seconds = [0.0; 2];
        for _ in 0..WALL_ROUNDS {
            for (seconds, point) in seconds.iter_mut().zip([point, &default]) {
                let program = self.ready(point, input)?;
                *seconds = self.time_once(point, &program, input)?.ending.wall_seconds;
            }
            if !is_worse(seconds) {
                return Ok(());
            }
        }
        let [own, default] = seconds;
        let detail = format!("its wall time is {own:.2} s, and the default's {default:.2} s");
        Err(self.bar(point, FailureKind::Slowdown.with(detail)))
    }

    /// For this tuning alone, since the cause may lie in a file or a machine that the cache knows nothing of.
    fn bar(&mut self, point: &Point, failure: Failure) -> Stop {
        let failure = failure.passing_if(true);
        self.barred.insert(point.clone(), failure.clone());
        failure.into()
    }

    fn measurement(&self, point: &Point, timed: &Timed) -> Measurement {
        // A parameter may be a template's argument, so the instances of one kernel count as one.
        let mut by_name: BTreeMap<&str, f64> = BTreeMap::new();
        for kernel in &timed.kernels {
            *by_name.entry(&kernel.short_name).or_default() += kernel.micros;
        }
        let kernel = |(name, micros): (&str, f64)| KernelTime { name: name.to_owned(), micros };
        // The search keeps time for the finals by this.
        let is_built_each_time =
            self.builder.recipe.place == Place::InTree && !self.shelf.has_copy(point);
        let build_seconds = if is_built_each_time { self.build_seconds } else { 0.0 };
        Measurement {
            program_kernels: by_name.into_iter().map(kernel).collect(),
            micros: timed.micros,
            wall_seconds: RUNS_OF_A_TRIAL * timed.ending.wall_seconds + build_seconds,
            ..Measurement::default()
        }
    }

    fn within_deadline(&self, limit: Duration) -> Result<Duration, Stop> {
        let Some(deadline) = self.deadline else { return Ok(limit) };
        Ok(limit.min(deadline.checked_duration_since(Instant::now()).ok_or(Stop::Late)?))
    }

    /// A run that the deadline cut short has not failed.
    fn unless_late(&self, failure: Failure) -> Stop {
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if is_late { Stop::Late } else { Stop::Failed(failure) }
    }

    fn default_name(&self, input: &Input) -> String {
        let values = self.space.describe(&self.space.default_point());
        let sizes = self
            .space
            .named_sizes(input)
            .into_iter()
            .map(|(name, value)| format!(" {name}={value}"));
        values + &sizes.collect::<String>()
    }
}
