//! Runs a program to its end or its limit, and follows what it prints.

use super::{Ending, Exit};
use crate::capture::session::locked;
use crate::tune::process::Child;
use anyhow::{Context, Result};
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// Of each output, this much of the end is kept.
const KEPT_OUTPUT_BYTES: usize = 2048;
const READ_BYTES: usize = 1 << 16;
/// The wall time is this exact.
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// After a program has ended, a filter such as `tee` may still hold its last line. But a daemon
/// keeps an output open for ever, so the wait has this limit.
const OUTPUT_GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Output {
    end: Vec<u8>,
    has_expected_text: bool,
}

pub fn run(mut command: Command, limit: Duration, expect: Option<&str>) -> Result<Ending> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let start = Instant::now();
    let mut child = Child::spawn(&mut command).with_context(|| {
        format!(
            "cannot run `{}`; it must be one program, as there is no shell",
            command.get_program().display()
        )
    })?;
    let (open, closed) = mpsc::channel();
    let expect = expect.unwrap_or_default();
    let outputs = [
        follow(child.process.stdout.take().context("it has no output")?, expect, open.clone()),
        follow(child.process.stderr.take().context("it has no output")?, expect, open),
    ];
    let exit = loop {
        match child.process.try_wait()? {
            Some(status) => {
                let signal = Exit::Signal(status.signal().unwrap_or_default());
                break status.code().map_or(signal, Exit::Status);
            }
            None if start.elapsed() >= limit => break Exit::TimedOut,
            None => thread::sleep(POLL_INTERVAL),
        }
    };
    let wall_seconds = start.elapsed().as_secs_f64();
    if exit != Exit::TimedOut {
        let _ = closed.recv_timeout(OUTPUT_GRACE);
    }
    drop(child);

    let outputs = outputs.each_ref().map(|output| locked(output));
    let ends = outputs.iter().map(|output| String::from_utf8_lossy(&output.end));
    let ends: Vec<String> =
        ends.map(|end| end.trim_end().to_owned()).filter(|end| !end.is_empty()).collect();
    Ok(Ending {
        exit,
        wall_seconds,
        has_expected_text: expect.is_empty()
            || outputs.iter().any(|output| output.has_expected_text),
        output: ends.join("\n"),
        has_started_cuda: false,
    })
}

/// `open` is dropped when every writer has closed the pipe.
fn follow(
    mut pipe: impl Read + Send + 'static,
    expect: &str,
    open: Sender<()>,
) -> Arc<Mutex<Output>> {
    let output = Arc::new(Mutex::new(Output::default()));
    let (shared, expect) = (Arc::clone(&output), expect.as_bytes().to_vec());
    thread::spawn(move || {
        let mut piece = vec![0; READ_BYTES];
        while let Ok(count @ 1..) = pipe.read(&mut piece) {
            locked(&shared).add(&piece[..count], &expect);
        }
        drop(open);
    });
    output
}

impl Output {
    fn add(&mut self, piece: &[u8], expect: &[u8]) {
        // The text may lie across two pieces.
        let unsearched = self.end.len().saturating_sub(expect.len());
        self.end.extend(piece);
        if !expect.is_empty() && !self.has_expected_text {
            self.has_expected_text =
                self.end[unsearched..].windows(expect.len()).any(|text| text == expect);
        }
        self.end.drain(..self.end.len().saturating_sub(KEPT_OUTPUT_BYTES.max(expect.len())));
    }
}
