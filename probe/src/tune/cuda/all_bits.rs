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
use std::rc::Rc;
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
        let numbers = self.widest(timer, stage)?;
        if numbers.is_empty() {
            return Ok(vec![None; jobs.len()]);
        }
        let note = format!(
            "; that was with all bits in {}, so if your data is narrower, give its range with `from`, as in `from 0..{SMALL_INTEGERS_END}`",
            names(&stage.problem, &numbers)
        );
        let widened = widened(stage, &numbers);
        let check = |job| match timer.check(&widened, job) {
            Ok(failure) => Ok(failure.map(|failure| failure.with_note(&note))),
            Err(error) if error.is::<FailedDefault>() => Ok(None),
            Err(error) => Err(error),
        };
        jobs.iter().map(check).collect()
    }

    /// The numbers of the buffers that can have all bits together.
    fn widest(&mut self, timer: &mut Timer, stage: &Stage) -> Result<Vec<usize>> {
        let open = self.open_buffers(&stage.problem);
        if open.len() > 1 && default_takes(timer, stage, &open)? {
            return Ok(open);
        }
        let mut taken = Vec::new();
        for number in open {
            if default_takes(timer, stage, &[&taken[..], &[number]].concat())? {
                taken.push(number);
                continue;
            }
            self.kept_small.insert(number);
            output::note(&format!(
                "the default cannot take all bits in {}, so that is checked from 0 to {} only; `from` gives its range",
                names(&stage.problem, &[number]),
                SMALL_INTEGERS_END - 1
            ));
        }
        Ok(taken)
    }

    fn open_buffers(&self, problem: &Problem) -> Vec<usize> {
        let is_open = |number: &usize| {
            matches!(problem.buffers[*number].contents, Contents::SmallIntegers)
                && !self.kept_small.contains(number)
        };
        (0..problem.buffers.len()).filter(is_open).collect()
    }
}

/// Whether it ends, stays within its buffers and repeats its result, with all bits in these buffers.
fn default_takes(timer: &mut Timer, stage: &Stage, numbers: &[usize]) -> Result<bool> {
    // The usual stage shows how long filling the buffers and a launch may take.
    let start = Instant::now();
    let baseline = timer.stage(stage)?;
    let limit_seconds = start.elapsed().as_secs_f64() + timer.limit_seconds(&baseline);
    let widened = widened(stage, numbers);
    let outcome = timer.stage_within(&widened, limit_seconds).map(drop);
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
    Stage {
        problem: Rc::new(Problem { buffers, ..Problem::clone(&stage.problem) }),
        ..stage.clone()
    }
}

fn names(problem: &Problem, numbers: &[usize]) -> String {
    let names = numbers.iter().map(|&number| format!("`{}`", problem.buffers[number].text));
    names.collect::<Vec<_>>().join(" and ")
}
