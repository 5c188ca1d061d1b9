//! The three kinds of run.

use super::checked::Checked;
use super::results::Results;
use super::{
    Compared, Comparison, Ending, Exit, FailedCall, Mismatch, Poison, Recorded, Run, Timed,
};
use super::{compare, floats};
use crate::capture::agent::protocol::{Checks, Task};
use crate::capture::session::{Agent, Listener, Seen, Timeline};
use crate::tune::running::Running;
use anyhow::{Context, Result, bail};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A NaN in every float type, and an unlikely integer.
const ALLOCATION_POISON: u32 = 0xFFF5_FFF5;
/// CUPTI's concurrent tracing adds code to each block, which on an H200 makes a kernel of very many
/// short blocks 9% slower, and so would favour fewer blocks. Its serial tracing changes no kernel, but
/// adds 2.5 us to each launch. From this mean length on, that is under 3%.
const LEAST_SERIAL_MICROS: f64 = 100.0;

/// An error of its methods is the machine's, such as a missing CUPTI or a full disk, or says that
/// the program cannot be started or watched. What a configuration can cause is in the reports.
pub struct Observer {
    agent: Agent,
    folder: PathBuf,
}

/// The default's results and failed calls. The results are in a file that has no name, so nobody
/// else can read it, and nothing is left however `probe` ends.
pub struct Reference {
    comparison: Comparison,
    results: Results,
    failed_calls: Vec<FailedCall>,
    suits_serial_tracing: bool,
}

impl Observer {
    /// Refuses, with the fix, where no program can be watched. Results are kept on the disk of
    /// `folder`, such as the cache's: the temporary folder is often memory.
    pub fn new(folder: &Path) -> Result<Self> {
        Ok(Self { agent: Agent::find()?, folder: folder.to_owned() })
    }

    /// Times the kernels of all its processes, in the way that suits the default of `reference`.
    pub fn time<'a>(
        &self,
        run: impl Fn() -> Result<Run<'a>>,
        reference: Option<&Reference>,
    ) -> Result<Timed> {
        let is_serial = reference.is_some_and(|reference| reference.suits_serial_tracing);
        let (mut ending, mut seen) = self.watch(run()?, Task::Time { is_serial }, &())?;
        // Its kernels might have overlapped, which those of the default cannot.
        if is_serial && !seen.timeline.has_one_stream() && ending.exit.is_success() {
            (ending, seen) = self.watch(run()?, Task::Time { is_serial: false }, &())?;
        }
        let (micros, kernels) = (seen.timeline.busy_micros(), seen.timeline.kernels());
        Ok(Timed { ending, micros, kernels, untimed: seen.untimed })
    }

    /// Keeps the default's results, for runs that are compared in this way.
    pub fn record(&self, run: Run, comparison: Comparison) -> Result<(Recorded, Reference)> {
        let (ending, checked, mut timeline) =
            self.check(run, comparison, Poison::default(), None)?;
        let work_digest = checked.work_digest(&timeline);
        let Checked { results, failed_calls, unseen, .. } = checked;
        let recorded = Recorded {
            ending,
            results: results.amount(),
            unseen,
            failed_calls: failed_calls.clone(),
            work_digest,
        };
        let suits_serial_tracing =
            timeline.mean_micros_in_a_row().is_some_and(|micros| micros >= LEAST_SERIAL_MICROS);
        Ok((recorded, Reference { comparison, results, failed_calls, suits_serial_tracing }))
    }

    /// Holds a run against the default's. Give it the default first, to see that its results repeat.
    pub fn compare(&self, run: Run, reference: &Reference, poison: Poison) -> Result<Compared> {
        let Reference { comparison, results, .. } = reference;
        let (ending, checked, timeline) = self.check(run, *comparison, poison, Some(results))?;
        let work_digest = checked.work_digest(&timeline);
        let failed_call = checked.failed_calls.iter().find(|call| !reference.allows(call)).cloned();
        let mismatch = match checked.unseen {
            Some(reason) => Some(Mismatch {
                difference: format!("some results cannot be seen, as {reason}"),
                accepted_by: None,
            }),
            None => compare::mismatch(results, &checked.results, *comparison)?,
        };
        let is_right = ending.exit.is_success() && failed_call.is_none() && mismatch.is_none();
        if is_right && let Some(reason) = checked.poison_failure {
            bail!(
                "cannot poison the program's memory, as {reason}; tune its kernel by itself, with `source`"
            );
        }
        Ok(Compared { ending, failed_call, mismatch, work_digest })
    }

    fn check<'a>(
        &self,
        run: Run,
        comparison: Comparison,
        poison: Poison,
        reference: Option<&'a Results>,
    ) -> Result<(Ending, Checked<'a>, Timeline)> {
        let checks = Checks {
            reads_results: comparison != Comparison::Unchecked,
            shared_poison: poison.shared_word.map(u64::from),
            allocation_poison: poison.fills_allocations.then_some(ALLOCATION_POISON.into()),
        };
        let checked = Mutex::new(Checked::new(Results::new(&self.folder)?, reference));
        let (ending, seen) = self.watch(run, Task::Check { checks }, &checked)?;
        let mut checked = checked.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Some(error) = checked.disk_failure.take() {
            return Err(error);
        }
        if checks.reads_results {
            checked.unseen = checked.unseen.or(seen.unread);
        } else {
            checked.unseen = None;
        }
        Ok((ending, checked, seen.timeline))
    }

    fn watch(&self, run: Run, task: Task, listener: &impl Listener) -> Result<(Ending, Seen)> {
        let Run { command, limit, expect } = run;
        let run = |command| run_to_its_end(command, limit, expect.unwrap_or_default());
        let (ending, seen) = self.agent.watch(command, task, listener, run)?;
        seen.check_complete()?;
        Ok((Ending { has_started_cuda: seen.has_started_cuda, ..ending }, seen))
    }
}

impl Reference {
    /// Whether each result looks like floats of the type with this name, or like small integers.
    pub fn looks_like(&self, element: &str) -> Result<bool> {
        for item in &self.results.items {
            if !floats::looks_like(&self.results.sample(item)?, element) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A program may ask what the GPU cannot do, any number of times. But each failed launch is lost work.
    fn allows(&self, call: &FailedCall) -> bool {
        let is_often_enough = |own: &FailedCall| call.kernel.is_none() || call.count <= own.count;
        self.failed_calls.iter().any(|own| own.is_like(call) && is_often_enough(own))
    }
}

fn run_to_its_end(mut command: Command, limit: Duration, expect: &str) -> Result<Ending> {
    let mut running = Running::start(&mut command, expect).with_context(|| {
        format!(
            "cannot run `{}`; it must be one program, as there is no shell",
            command.get_program().display()
        )
    })?;
    let (status, ended) = (running.wait(limit)?, Instant::now());
    let outputs = [&running.output, &running.errors];
    let exit = match status {
        Some(status) => {
            outputs.iter().for_each(|output| _ = output.closes_soon(ended));
            status.code().map_or(Exit::Signal(status.signal().unwrap_or_default()), Exit::Status)
        }
        None => Exit::TimedOut,
    };
    let ends = outputs.iter().map(|output| output.text()).filter(|end| !end.is_empty());
    Ok(Ending {
        exit,
        wall_seconds: (ended - running.start).as_secs_f64(),
        has_expected_text: outputs.iter().any(|output| output.has_expected_text()),
        output: Vec::from_iter(ends).join("\n"),
        has_started_cuda: false,
    })
}
