//! The default's results on one input, once they have shown that they can prove another's right.

use super::judge;
use super::runner::{Reference, Runner};
use crate::observe::{Amount, Compared, Comparison, Poison};
use crate::output;
use crate::tune::build::ProgramRun;
use crate::tune::cuda::element::Type;
use crate::tune::outcome::Failure;
use anyhow::{Context, Result, bail, ensure};
use gpu_consts_data::spec::{Program, Results};
use std::time::Duration;

const UNCHECKED: &str = "have the program check its own results, and set `results = \"unchecked\"` with `expect = \"PASS\"`";

pub struct Baseline {
    pub reference: Reference,
    pub amount: Amount,
    pub work_digest: String,
    /// Whether its results stay as they are when new allocations are poisoned.
    pub bears_filled_allocations: bool,
    /// Of its slowest checked run.
    pub wall_seconds: f64,
}

/// The default on one input.
pub struct DefaultRun<'r> {
    pub runner: &'r Runner<'r>,
    pub run: &'r ProgramRun,
    pub limit: Duration,
    /// For errors.
    pub name: &'r str,
}

impl DefaultRun<'_> {
    /// Records its results, and holds a second run against them.
    pub fn baseline(&self, program: &Program) -> Result<Baseline> {
        let Self { runner, run, limit, name } = *self;
        let (recorded, reference) = runner.record(run, limit, comparison(program)?)?;
        judge::ending(&recorded.ending, limit).map_err(|failure| failure.of_default(name))?;
        ensure!(
            recorded.ending.has_started_cuda,
            "`{}` was not seen to use CUDA, so nothing was written; name a program that launches kernels, and start it \
             with no container or cleared environment between",
            run.invocation.words[0]
        );
        // Libraries let other calls fail on purpose.
        for call in recorded.failed_calls.iter().filter(|call| call.kernel.is_some()) {
            output::warn(&format!(
                "with the default, {name}, {call}, so its results may be wrong; mend that first"
            ));
        }
        if program.results != Results::Unchecked {
            if let Some(reason) = &recorded.unseen {
                bail!(
                    "the program's results cannot be seen, as {reason}, so nothing was written; {UNCHECKED}"
                );
            }
            ensure!(
                recorded.results.bytes > 0,
                "the default, {name}, gets nothing back from the GPU, so no configuration could be checked; copy its results \
                 to the host, or {UNCHECKED}"
            );
        }
        let (bears_filled_allocations, second_seconds) = self.repeat(&reference)?;
        Ok(Baseline {
            reference,
            amount: recorded.results,
            work_digest: recorded.work_digest,
            bears_filled_allocations,
            wall_seconds: recorded.ending.wall_seconds.max(second_seconds),
        })
    }

    /// Gives whether it bears poisoned allocations, and the seconds of a poisoned run. Most programs
    /// show in one run that they repeat and bear every poison.
    fn repeat(&self, reference: &Reference) -> Result<(bool, f64)> {
        let run = |poison: Poison| -> Result<(Compared, Result<(), Failure>)> {
            let compared = self.runner.compare(self.run, self.limit, reference, poison)?;
            let verdict = judge::compared(&compared, self.limit, poison);
            Ok((compared, verdict))
        };
        if let (compared, Ok(())) = run(Poison::for_finals(true)[0])? {
            return Ok((true, compared.ending.wall_seconds));
        }
        if let (compared, Err(failure)) = run(Poison::default())? {
            return Err(self.refusal_of_varying(&compared, &failure));
        }
        match run(Poison::for_finals(false)[0])? {
            (compared, Ok(())) => Ok((false, compared.ending.wall_seconds)),
            (_, Err(failure)) => bail!(
                "the default, {}, reads shared memory that it has not written, or its results vary, so nothing was written; \
                 mend it, or put other values first in [space]\n{}",
                self.name,
                failure.detail
            ),
        }
    }

    fn refusal_of_varying(&self, compared: &Compared, failure: &Failure) -> anyhow::Error {
        let is_sound = compared.ending.exit.is_success() && compared.failed_call.is_none();
        let Some(mismatch) = compared.mismatch.as_ref().filter(|_| is_sound) else {
            return failure.of_default(self.name);
        };
        let tolerance = match &mismatch.accepted_by {
            Some(keys) => format!(
                "\n- if only the order of sums varies, as with atomics, set {keys} or somewhat more"
            ),
            None => String::new(),
        };
        anyhow::anyhow!(
            "the results of the default, {}, vary from run to run, so nothing was written: {}\
             \n- give the program a fixed seed, and copy back no times or addresses{tolerance}\n- or {UNCHECKED}",
            self.name,
            mismatch.difference
        )
    }
}

fn comparison(program: &Program) -> Result<Comparison> {
    Ok(match program.results {
        Results::Exact => Comparison::Bytes,
        Results::Unchecked => Comparison::Unchecked,
        Results::Floats(name) => Comparison::As {
            element: Type::named(name).context("`results` names no type")?,
            tolerance: program.tolerance,
        },
    })
}
