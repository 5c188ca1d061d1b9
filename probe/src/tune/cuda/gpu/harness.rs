//! Stages a problem with its references, and then evaluates one configuration after another on it.

use super::arena::{Arena, Layout};
use super::blame::blame;
use super::buffer::{BufferSet, Guard, GuardedBuffer, Poison};
use super::checks::Checks;
use super::clock::Clock;
use super::program::Program;
use super::reference::Evidence;
use super::run::Run;
use crate::capture::file::Capture;
use crate::capture::replay::Replay;
use crate::cuda::{Buffer, Context};
use crate::tune::bench::Effort;
use crate::tune::cuda::protocol::{Baseline, CaptureFile, Job, Problem, Role, Setup};
use crate::tune::outcome::{FailureKind, Measurement};
use anyhow::{Result, ensure};
use gpu_consts::{Device, Field};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// Reading this many times L2 leaves nothing in it, and nothing to write back during a timing.
const FLUSH_FACTOR: u64 = 3;

/// A configuration's own failure is an error that holds a `Failure`.
pub struct Harness<'c> {
    device: &'c Device,
    setup: &'c Setup,
    checks: Checks<'c>,
    clock: Clock<'c>,
    /// `None` if L2 is to stay warm.
    flush: Option<Buffer<'c>>,
    problem_arena: Arena<'c>,
    scratch_arena: Arena<'c>,
    /// Those that all configurations share.
    staged: BufferSet<'c>,
    /// Of their initial values and references.
    checksum_of_copies: u32,
}

impl<'c> Harness<'c> {
    pub fn new(context: &'c Context, device: &'c Device, setup: &'c Setup) -> Result<Self> {
        let checks = Checks::new(context, device)?;
        let flush_bytes = FLUSH_FACTOR * device.get(Field::L2CacheBytes).unwrap_or(0);
        let flush = (!setup.largest.is_warm && flush_bytes > 0)
            .then(|| context.allocate(flush_bytes))
            .transpose()?;
        let mut problem_arena = Arena::default();
        problem_arena.reserve(context, &Layout::of(&setup.largest.buffers))?;
        let clock = Clock::new(context, &checks)?;
        Ok(Self {
            device,
            setup,
            checks,
            clock,
            flush,
            problem_arena,
            scratch_arena: Arena::default(),
            staged: BufferSet::default(),
            checksum_of_copies: 0,
        })
    }

    /// Fills every buffer, makes the references with `default`, and tests the check on them.
    pub fn stage(&mut self, problem: &Problem, default: &Job) -> Result<Baseline> {
        self.staged = BufferSet::default();
        self.staged =
            BufferSet::place(self.checks.context, &mut self.problem_arena, &problem.buffers, 0)?;
        let launch_time = match &problem.capture {
            Some(file) => self.replay(file, problem, default)?,
            None => self.make_references(problem, default)?,
        };
        let baseline = self.test_the_check(problem, launch_time)?;
        self.checksum_of_copies = self.staged.checksum_of_copies(&self.checks)?;
        if problem.has_all_bits() {
            self.check(default)?;
        }
        Ok(baseline)
    }

    pub fn time(&mut self, job: &Job, effort: Effort) -> Result<Measurement> {
        self.clock.warm_up(&self.checks)?;
        let start = Instant::now();
        self.evaluate(job, |run| {
            let micros = match effort {
                Effort::Search { best_micros } => run.time_in_search(best_micros)?,
                Effort::Final => run.time_as_finalist()?,
            };
            Ok(Measurement {
                program_kernels: Vec::new(),
                micros,
                step_micros: run.clock.step_micros,
                wall_seconds: start.elapsed().as_secs_f64(),
                kernels: run.program.resources.clone(),
                traffic: run.traffic(),
            })
        })
    }

    pub fn check(&mut self, job: &Job) -> Result<()> {
        self.evaluate(job, |run| run.check_thoroughly())
    }

    /// However `work` ends, any damage that it has done is its own failure, and not the next one's.
    fn evaluate<T>(
        &mut self,
        job: &Job,
        work: impl FnOnce(&Run<'_, 'c>) -> Result<T>,
    ) -> Result<T> {
        let expected = self.checksum_of_copies;
        self.with_run(job, |run| {
            let outcome = work(run);
            run.check_bounds()?;
            if run.sets[0].checksum_of_copies(run.checks)? != expected {
                return Err(FailureKind::OutOfBounds
                    .with("it wrote far outside its buffers")
                    .into());
            }
            outcome
        })
    }

    /// Gives the time of the default's checked launch.
    fn make_references(&mut self, problem: &Problem, default: &Job) -> Result<Duration> {
        // On all bits, an index may lead into a guard. The default then differs from its reference.
        let guard = if problem.has_all_bits() { Guard::Other } else { Guard::Usual };
        self.staged.fill(&self.checks, guard, None)?;
        let launch_time = self.with_run(default, |run| {
            let is_meant = |buffer: &GuardedBuffer<'_>| buffer.plan.has_poison_by_element();
            for output in run.buffers.iter().filter(|buffer| is_meant(buffer)) {
                if let Some(initial) = output.initial()? {
                    run.checks.fill_constant(initial, output.bits_of(Poison::Usual))?;
                }
            }
            run.poison_what_it_writes(is_meant)?;
            timed(|| run.launch_into_poison(0))
        })?;
        self.staged.outputs().try_for_each(|output| output.take_reference(&self.checks))?;
        if problem.has_all_bits() {
            self.staged.fill(&self.checks, Guard::Usual, None)?;
        }
        Ok(launch_time)
    }

    /// Holds the default to the captured outputs. These may have been right before the launch, so
    /// each `Out` then gets poison, and keeps it if the default stays right.
    fn replay(&mut self, file: &CaptureFile, problem: &Problem, default: &Job) -> Result<Duration> {
        let replay = open_replay(file, &self.staged.buffers)?;
        self.staged.fill(&self.checks, Guard::Usual, Some(&replay))?;
        for output in self.staged.outputs_mut() {
            output.set_allowance(&self.checks, problem)?;
        }
        let launch_time = self.with_run(default, |run| timed(|| run.check(0)))?;

        let plans = problem.buffers.iter().filter(|plan| plan.role == Role::Out);
        for name in BTreeSet::from_iter(plans.map(|plan| &plan.text)) {
            let is_meant = |buffer: &GuardedBuffer<'_>| {
                buffer.plan.role == Role::Out && buffer.plan.text == *name
            };
            let with_poison = self.with_run(default, |run| {
                run.poison_what_it_writes(is_meant)?;
                run.launch_into_poison(0)?;
                run.is_right()
            });
            let stays_right = blame(with_poison)?.map_err(|failure| {
                failure.with_note(&format!("\nnote: `{name}` was poisoned; if the kernel reads it, write `inout` before its type in [outputs]"))
            })?;
            if !stays_right {
                for output in self.staged.buffers.iter_mut().filter(|buffer| is_meant(buffer)) {
                    output.fill(&self.checks, Some(&replay))?;
                    output.plan.role = Role::InOut;
                }
            }
        }
        Ok(launch_time)
    }

    fn test_the_check(&mut self, problem: &Problem, launch_time: Duration) -> Result<Baseline> {
        let mut findings = Vec::new();
        let mut comparing_time = Duration::ZERO;
        for output in self.staged.outputs_mut() {
            let census = output.set_allowance(&self.checks, problem)?;
            output.refuse_poison(&census)?;
            let start = Instant::now();
            let evidence = output.test_the_check(&self.checks, &census)?;
            if output.plan.leeway.is_unordered {
                comparing_time += start.elapsed();
            }
            findings.push((&*output, evidence, census));
        }
        let conclusive =
            findings.iter().filter(|(_, evidence, _)| *evidence == Evidence::Conclusive);
        let conclusive: BTreeSet<&str> =
            conclusive.map(|(output, ..)| &*output.plan.text).collect();
        let mut weaknesses = Vec::new();
        for (output, evidence, census) in &findings {
            // A captured output may have many parts, of which one is enough.
            let is_excused = output.plan.is_captured() && conclusive.contains(&*output.plan.text)
                || output.is_declared_zero() && !conclusive.is_empty();
            if !is_excused {
                weaknesses.extend(output.weakness(*evidence, census));
            }
        }
        weaknesses.dedup();
        let seconds = (launch_time + comparing_time).as_secs_f64();
        Ok(Baseline { seconds, is_conclusive: !conclusive.is_empty(), weaknesses })
    }

    fn with_run<T>(
        &mut self,
        job: &Job,
        work: impl FnOnce(&Run<'_, 'c>) -> Result<T>,
    ) -> Result<T> {
        ensure!(!self.staged.buffers.is_empty(), "there is no reference");
        let (context, first_number) = (self.checks.context, self.staged.buffers.len());
        let mut scratch =
            BufferSet::place(context, &mut self.scratch_arena, &job.scratch, first_number)?;
        scratch.fill(&self.checks, Guard::Usual, None)?;
        work(&Run {
            checks: &self.checks,
            clock: &self.clock,
            flush: self.flush.as_ref(),
            program: Program::load(context, self.device, &self.setup.store, job)?,
            sets: [&self.staged, &scratch],
            buffers: self.staged.buffers.iter().chain(&scratch.buffers).collect(),
        })
    }
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let start = Instant::now();
    work().map(|_| start.elapsed())
}

fn open_replay(file: &CaptureFile, buffers: &[GuardedBuffer<'_>]) -> Result<Replay> {
    let capture = Capture::open(&file.path)?;
    ensure!(capture.hash == file.hash, "{} has changed meanwhile; tune again", file.path.display());
    let regions = buffers.iter().filter(|buffer| !buffer.plan.continues_a_region());
    let addresses: Vec<u64> = regions.map(|buffer| buffer.address().number()).collect();
    Ok(Replay::new(capture, &addresses))
}
