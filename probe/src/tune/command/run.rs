//! One run of a `command`, on the machine that has the GPU.

use crate::host::Call;
use crate::output;
use crate::tune::build::Delivery;
use crate::tune::outcome::{Failure, FailureKind};
use crate::tune::process::{Child, was_killed};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::io::Read;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// Of each output, this much of the end is kept.
const KEPT_OUTPUT_BYTES: usize = 4096;
/// A wait is stretched by at most one part in this many, and looks at least this often.
const POLL_PARTS: u32 = 20;
const LONGEST_POLL: Duration = Duration::from_millis(50);
/// After a command has ended, a filter such as `tee` may still hold its last line. But a daemon
/// keeps an output open for ever, so the wait has this limit.
const OUTPUT_GRACE: Duration = Duration::from_secs(2);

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

/// The end of what a pipe has given so far.
struct Tail {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: thread::JoinHandle<()>,
}

impl Call for RunCommand {
    const NAME: &'static str = "run command";
    /// Whether the user has been warned of a process that stayed.
    type State = bool;
    type Reply = CommandOutcome;

    fn run(self, has_warned: &mut bool) -> Result<CommandOutcome> {
        let mut command = self.command.command()?;
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = Child::spawn(&mut command).with_context(|| {
            format!(
                "cannot run `{}` of {}; it must be one program, as there is no shell",
                self.command.program(),
                self.spec
            )
        })?;
        let output =
            Tail::follow(child.process.stdout.take().context("the command has no output")?);
        let errors =
            Tail::follow(child.process.stderr.take().context("the command has no output")?);
        let Some(status) = wait(&mut child, Instant::now() + self.limit)? else {
            return Ok(CommandOutcome::Stopped);
        };
        if !output.ends_soon() && !std::mem::replace(has_warned, true) {
            output::warn(&format!(
                "a process that the command started still had its output open {OUTPUT_GRACE:?} after it ended, and was \
                 killed; `wait` for it, or send its output elsewhere"
            ));
        }
        drop(child);
        if !status.success() {
            errors.ends_soon();
            let words = if errors.text().trim().is_empty() { output } else { errors }.text();
            let failure = FailureKind::Command.with(format!("{}\n({status})", words.trim_end()));
            return Ok(CommandOutcome::Failed(failure.passing_if(was_killed(status))));
        }
        let output = output.text();
        let last_line = output.trim_end().rsplit(['\n', '\r']).next().unwrap_or_default().trim();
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

fn wait(child: &mut Child, end: Instant) -> Result<Option<ExitStatus>> {
    let start = Instant::now();
    loop {
        let status = child.process.try_wait()?;
        if status.is_some() || Instant::now() >= end {
            return Ok(status);
        }
        thread::sleep((start.elapsed() / POLL_PARTS).min(LONGEST_POLL));
    }
}

impl Tail {
    fn follow(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut piece = [0; KEPT_OUTPUT_BYTES];
            while let Ok(count @ 1..) = pipe.read(&mut piece) {
                let mut bytes = shared.lock().unwrap_or_else(PoisonError::into_inner);
                bytes.extend(&piece[..count]);
                let excess = bytes.len().saturating_sub(KEPT_OUTPUT_BYTES);
                bytes.drain(..excess);
            }
        });
        Self { bytes, reader }
    }

    /// Waits until every writer has closed the pipe, and says whether they did in time.
    fn ends_soon(&self) -> bool {
        let start = Instant::now();
        while !self.reader.is_finished() && start.elapsed() < OUTPUT_GRACE {
            thread::sleep(start.elapsed() / POLL_PARTS);
        }
        self.reader.is_finished()
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap_or_else(PoisonError::into_inner))
            .into_owned()
    }
}
