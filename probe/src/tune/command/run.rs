//! One run of a `command`, on the machine that has the GPU.

use crate::host::Call;
use crate::output;
use crate::tune::build::Delivery;
use crate::tune::outcome::{Failure, FailureKind};
use crate::tune::process::was_killed;
use crate::tune::running::{OUTPUT_GRACE, Running};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

#[derive(Serialize, Deserialize)]
pub struct RunCommand {
    pub command: Delivery,
    pub limit: Duration,
    /// Its path, for errors.
    pub spec: String,
}

#[derive(Serialize, Deserialize)]
pub enum CommandOutcome {
    /// With the microseconds.
    Printed(f64),
    Failed(Failure),
    /// At the limit.
    Stopped,
}

impl Call for RunCommand {
    const NAME: &'static str = "run command";
    /// Whether the user has been warned of a process that stayed.
    type State = bool;
    type Reply = CommandOutcome;

    fn run(self, has_warned: &mut bool) -> Result<CommandOutcome> {
        let mut running = Running::start(&mut self.command.command()?, "").with_context(|| {
            format!(
                "cannot run `{}` of {}; it must be one program, as there is no shell",
                self.command.program(),
                self.spec
            )
        })?;
        let Some(status) = running.wait(self.limit)? else {
            return Ok(CommandOutcome::Stopped);
        };
        let (output, errors, ended) = (&running.output, &running.errors, Instant::now());
        if !output.closes_soon(ended) && !std::mem::replace(has_warned, true) {
            output::warn(&format!(
                "a process that the command started still had its output open {OUTPUT_GRACE:?} after it ended, and was \
                 killed; `wait` for it, or send its output elsewhere"
            ));
        }
        if !status.success() {
            errors.closes_soon(ended);
            let words = if errors.text().is_empty() { output } else { errors }.text();
            let failure = FailureKind::Command.with(format!("{words}\n({status})"));
            return Ok(CommandOutcome::Failed(failure.passing_if(was_killed(status))));
        }
        let output = output.text();
        let last_line = output.rsplit(['\n', '\r']).next().unwrap_or_default().trim();
        let micros =
            last_line.parse().ok().filter(|micros: &f64| micros.is_finite() && *micros > 0.0);
        Ok(match micros {
            Some(micros) => CommandOutcome::Printed(micros),
            None => CommandOutcome::Failed(FailureKind::Command.with(format!(
                "its last line must be the microseconds, as a number above 0, and is {last_line:?}"
            ))),
        })
    }
}
