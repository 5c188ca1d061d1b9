//! Checks finalists on integers of all bits, since small ones hide a lost sign or a packed field.
//!
//! Integers may be indices or counts, with which any kernel faults, overruns or does not end. So
//! this has a worker of its own, and a buffer stays small if the default cannot take all bits in it.

use super::protocol::{BufferPlan, Contents, Expected, Job, Problem, SMALL_INTEGERS_END};
use super::timer::{Stage, Timer};
use crate::output;
use crate::tune::outcome::{FailedDefault, Failure};
use anyhow::Result;
use std::collections::BTreeSet;
use std::time::Instant;

#[derive(Default)]
pub struct AllBits {
    /// The numbers of the buffers that the default needs small.
    kept_small: BTreeSet<usize>,
}

impl AllBits {
    pub fn applies_to(&self, problem: &Problem) -> bool {
        !self.open_buffers(problem).is_empty()
    }

    /// Gives the failure of each of `jobs`, if it has one. Replace the worker before and after.
    pub fn check(
        &mut self,
        timer: &mut Timer,
        stage: &Stage,
        jobs: &[Job],
    ) -> Result<Vec<Option<Failure>>> {
        let mut failures = vec![None; jobs.len()];
        // Each buffer comes alone first, since wild indices may make a kernel skip all its data.
        for number in self.open_buffers(&stage.problem) {
            if !check_with(timer, stage, &[number], jobs, &mut failures)? {
                self.kept_small.insert(number);
                output::note(&format!(
                    "the default cannot take all bits in {}, so that is checked from 0 to {} only; `from` gives its range",
                    names(&stage.problem, &[number]),
                    SMALL_INTEGERS_END - 1
                ));
            }
        }
        let together = self.open_buffers(&stage.problem);
        if together.len() > 1 {
            check_with(timer, stage, &together, jobs, &mut failures)?;
        }
        Ok(failures)
    }

    fn open_buffers(&self, problem: &Problem) -> Vec<usize> {
        let is_open = |number: &usize| {
            matches!(problem.buffers[*number].contents, Contents::SmallIntegers)
                && !self.kept_small.contains(number)
        };
        (0..problem.buffers.len()).filter(is_open).collect()
    }
}

/// Checks the `jobs` that have no failure yet, with all bits in the buffers with these `numbers`.
/// Gives whether the default ends there, stays within its buffers and repeats its result.
fn check_with(
    timer: &mut Timer,
    stage: &Stage,
    numbers: &[usize],
    jobs: &[Job],
    failures: &mut [Option<Failure>],
) -> Result<bool> {
    // The usual stage shows how long filling the buffers and a launch may take.
    let start = Instant::now();
    let baseline = timer.stage(stage)?;
    let limit_seconds = start.elapsed().as_secs_f64() + timer.short_limit_seconds(&baseline);
    let note = format!(
        "; that was with all bits in {}, so if your data is narrower, give its range with `from`, as in `from 0..{SMALL_INTEGERS_END}`",
        names(&stage.problem, numbers)
    );
    let widened = widened(stage, numbers);
    let outcome = timer.stage_within(&widened, limit_seconds).and_then(|_| {
        for (job, failure) in jobs.iter().zip(failures).filter(|(_, failure)| failure.is_none()) {
            *failure = timer.check(&widened, job)?.map(|failure| failure.with_note(&note));
        }
        Ok(())
    });
    match outcome {
        Ok(()) => Ok(true),
        Err(error) if error.is::<FailedDefault>() => {
            timer.replace_worker();
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

/// What the spec expects holds for its own inputs alone, so the default makes every reference.
fn widened(stage: &Stage, numbers: &[usize]) -> Stage {
    let plan = |(number, plan): (usize, &BufferPlan)| BufferPlan {
        contents: if numbers.contains(&number) { Contents::AllBits } else { plan.contents.clone() },
        expected: Expected::Baseline,
        ..plan.clone()
    };
    let buffers = stage.problem.buffers.iter().enumerate().map(plan).collect();
    Stage { problem: Problem { buffers, ..stage.problem.clone() }, ..stage.clone() }
}

fn names(problem: &Problem, numbers: &[usize]) -> String {
    let names = numbers.iter().map(|&number| format!("`{}`", problem.buffers[number].text));
    names.collect::<Vec<_>>().join(" and ")
}
