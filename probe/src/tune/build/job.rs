//! One run of the spec's `build`.

use super::{Invocation, POLL_INTERVAL};
use crate::tune::outcome::{Failure, FailureKind};
use crate::tune::process::{Child, was_killed};
use anyhow::{Context, Result};
use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

/// Of a failed build's output, this many lines are shown.
const SHOWN_LINES: usize = 20;

pub struct Job {
    child: Child,
    /// It takes both outputs. A pipe would stay open in a compiler's daemon.
    log: PathBuf,
    start: Instant,
}

impl Job {
    pub fn start(build: &Invocation, log: PathBuf) -> Result<Self> {
        let output =
            File::create(&log).with_context(|| format!("cannot write {}", log.display()))?;
        let mut command = build.command();
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let child = Child::spawn(&mut command).with_context(|| {
            format!(
                "cannot run `{}` of `build`; it must be one program with each argument in its own quotes, as there is no shell",
                build.words[0]
            )
        })?;
        Ok(Self { child, log, start: Instant::now() })
    }

    /// How long it took, or why it failed.
    pub fn finish(mut self) -> Result<Result<Duration, Failure>> {
        loop {
            match self.poll(Duration::MAX)? {
                Some(outcome) => return Ok(outcome),
                None => thread::sleep(POLL_INTERVAL),
            }
        }
    }

    /// The same, once it has ended or has passed its `limit`.
    pub fn poll(&mut self, limit: Duration) -> Result<Option<Result<Duration, Failure>>> {
        let elapsed = self.start.elapsed();
        Ok(match self.child.process.try_wait()? {
            Some(status) if status.success() => Some(Ok(elapsed)),
            Some(status) => {
                let failure =
                    FailureKind::Compile.with(format!("{}\n({status})", excerpt(&self.log)?));
                Some(Err(failure.passing_if(was_killed(status))))
            }
            None if elapsed > limit => {
                let detail = format!("its build was stopped after {} s", limit.as_secs());
                Some(Err(FailureKind::Timeout.with(detail)))
            }
            None => None,
        })
    }
}

/// The lines from the first error on, or else the last.
fn excerpt(log: &Path) -> Result<String> {
    let is_error = |line: &str| {
        ["error:", "error[", "error #", "Error at"].iter().any(|sign| line.contains(sign))
    };
    let mut lines = (BufReader::new(File::open(log)?).split(b'\n').map_while(Result::ok))
        .map(|line| String::from_utf8_lossy(&line).trim_end().to_owned());
    let mut shown = VecDeque::new();
    while let Some(line) = lines.next() {
        if is_error(&line) {
            shown = [line].into_iter().chain(lines).take(SHOWN_LINES).collect();
            break;
        }
        shown.push_back(line);
        shown.drain(..shown.len().saturating_sub(SHOWN_LINES));
    }
    Ok(Vec::from(shown).join("\n"))
}
