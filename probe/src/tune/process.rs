//! Child processes that never outlive `probe`, and workers that answer requests in one.

use crate::interrupt;
use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// A reply starts with this, since a kernel's `printf` and a library's remarks go to the same pipe.
const REPLY_MARK: &[u8] = b"\x01reply ";
/// Of those other lines, this many of the last are kept. A compiler prints one for each header.
const KEPT_REMARKS: usize = 20_000;
/// Of those, this many say why a worker died.
const LAST_WORDS: usize = 10;
/// How soon a wait notices that its answer is no longer wanted.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// What a shell adds to the number of the signal that ended a program.
const SHELL_SIGNAL_STATUS: i32 = 128;
/// SIGHUP, SIGINT, SIGKILL and SIGTERM, which come from outside, as when memory runs out.
pub const OUTSIDE_SIGNALS: [i32; 4] = [1, 2, 9, 15];

/// A process with all that it starts. They end when it is dropped or `probe` ends, however that happens.
pub struct Child {
    pub process: std::process::Child,
    watchdog: Option<std::process::Child>,
}

/// Another `probe`, which a crash or a hang of the compiler or a kernel can take down.
pub struct Worker {
    child: Child,
    requests: ChildStdin,
    /// The other lines up to a reply or the end, and that reply.
    replies: Receiver<(Vec<String>, Option<Vec<u8>>)>,
}

/// Why a worker gave no reply.
pub enum Silence {
    TimedOut,
    /// With its last words, and whether it was killed from outside.
    Died(String, bool),
}

impl Child {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let process = interrupt::spawn_group(command)?;
        Ok(Self { watchdog: watchdog(process.id()), process })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        interrupt::kill_group(&mut self.process);
        for process in self.watchdog.iter_mut().chain([&mut self.process]) {
            let _ = process.wait();
        }
    }
}

/// SIGKILL leaves `probe` no chance to end a `group`. So a shell joins that group, and ends it when
/// its input closes. Being no `probe`, it also survives `pkill probe`.
#[cfg(unix)]
fn watchdog(group: u32) -> Option<std::process::Child> {
    use std::os::unix::process::CommandExt;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "read -r _; kill -9 0"]).process_group(group as i32);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
}

#[cfg(not(unix))]
fn watchdog(_: u32) -> Option<std::process::Child> {
    None
}

/// Whether a signal from outside ended the process, or one that it ran as a shell does.
pub fn was_killed(status: ExitStatus) -> bool {
    let signal = status.code().map(|code| code - SHELL_SIGNAL_STATUS);
    #[cfg(unix)]
    let signal = signal.or(std::os::unix::process::ExitStatusExt::signal(&status));
    signal.is_some_and(|signal| OUTSIDE_SIGNALS.contains(&signal))
}

impl Worker {
    /// The command that runs `probe worker ROLE`.
    pub fn command(role: &str) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["worker", role]);
        Ok(command)
    }

    pub fn start(mut command: Command) -> Result<Self> {
        // One pipe for both outputs keeps each remark before the reply that it belongs to.
        let (output, input) = io::pipe()?;
        command.stdin(Stdio::piped()).stdout(input.try_clone()?).stderr(input);
        let mut child = Child::spawn(&mut command).context("cannot start a worker")?;
        let requests = child.process.stdin.take().context("a worker has no input")?;
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(move || {
            let mut remarks = VecDeque::new();
            for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
                if let Some(reply) = line.strip_prefix(REPLY_MARK) {
                    let _ = sender.send((remarks.drain(..).collect(), Some(reply.to_vec())));
                } else if !line.is_empty() {
                    remarks.push_back(String::from_utf8_lossy(&line).trim_end().to_owned());
                    remarks.drain(..remarks.len().saturating_sub(KEPT_REMARKS));
                }
            }
            let _ = sender.send((remarks.into(), None));
        });
        Ok(Self { child, requests, replies })
    }

    pub fn send(&mut self, request: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(request)? + "\n";
        // A worker that has died shows as such when its reply is awaited.
        let _ = self.requests.write_all(line.as_bytes());
        Ok(())
    }

    /// Waits for a reply until `limit` has passed or `is_unwanted` is set. Gives it with the other
    /// lines that the worker has printed since the last one.
    pub fn receive<T: DeserializeOwned>(
        &mut self,
        limit: Duration,
        is_unwanted: &AtomicBool,
    ) -> Result<(T, Vec<String>), Silence> {
        let start = Instant::now();
        while start.elapsed() < limit && !is_unwanted.load(Ordering::Relaxed) {
            let (remarks, reply) = match self.replies.recv_timeout(POLL_INTERVAL) {
                Ok(message) => message,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => (Vec::new(), None),
            };
            return match reply.map(|reply| serde_json::from_slice(&reply)) {
                Some(Ok(reply)) => Ok((reply, remarks)),
                Some(Err(error)) => Err(Silence::Died(error.to_string(), false)),
                None => Err(self.death(&remarks)),
            };
        }
        Err(Silence::TimedOut)
    }

    /// Call it when its output has closed.
    fn death(&mut self, remarks: &[String]) -> Silence {
        let mut lines = remarks[remarks.len().saturating_sub(LAST_WORDS)..].to_vec();
        let status = self.child.process.wait().ok();
        lines.extend(status.map(|status| format!("({status})")));
        Silence::Died(lines.join("\n"), status.is_some_and(was_killed))
    }
}

/// In a worker: the next request, or `None` when there are no more.
pub fn next_request<T: DeserializeOwned>() -> Result<Option<T>> {
    let line = io::stdin().lines().next().transpose()?;
    Ok(line.map(|line| serde_json::from_str(&line)).transpose()?)
}

/// In a worker.
pub fn reply(value: &impl Serialize) -> Result<()> {
    let line = [&b"\n"[..], REPLY_MARK, &serde_json::to_vec(value)?, b"\n"].concat();
    Ok(io::stdout().write_all(&line)?)
}
