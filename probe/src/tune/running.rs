//! A command of the user's that runs to its end or its limit, and the end of what it prints.

use super::process::Child;
use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// After a command has ended, a filter such as `tee` may still hold its last line. But a daemon
/// keeps an output open for ever, so the wait has this limit.
pub const OUTPUT_GRACE: Duration = Duration::from_secs(2);
/// Of each output, this much of the end is kept.
const KEPT_OUTPUT_BYTES: usize = 4096;
const READ_BYTES: usize = 1 << 16;
/// A wall time is this exact.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// It and all that it has started are killed when this is dropped.
pub struct Running {
    child: Child,
    pub start: Instant,
    pub output: Tail,
    pub errors: Tail,
}

/// Follows a pipe.
pub struct Tail {
    seen: Arc<Mutex<Seen>>,
    reader: JoinHandle<()>,
}

#[derive(Default)]
struct Seen {
    end: Vec<u8>,
    has_expected_text: bool,
}

impl Running {
    /// `expect` is looked for in all that it prints.
    pub fn start(command: &mut Command, expect: &str) -> io::Result<Self> {
        let ((output, to_output), (errors, to_errors)) = (io::pipe()?, io::pipe()?);
        let start = Instant::now();
        let child = Child::spawn(command.stdin(Stdio::null()).stdout(to_output).stderr(to_errors));
        // Our own ends would keep the pipes open.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let [output, errors] = [output, errors].map(|pipe| Tail::follow(pipe, expect));
        Ok(Self { child: child?, start, output, errors })
    }

    /// `None` if it still runs at the `limit`.
    pub fn wait(&mut self, limit: Duration) -> io::Result<Option<ExitStatus>> {
        loop {
            let status = self.child.process.try_wait()?;
            if status.is_some() || self.start.elapsed() >= limit {
                return Ok(status);
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}

impl Tail {
    fn follow(mut pipe: impl Read + Send + 'static, expect: &str) -> Self {
        let seen = Arc::new(Mutex::new(Seen { has_expected_text: expect.is_empty(), end: vec![] }));
        let (shared, expect) = (Arc::clone(&seen), expect.as_bytes().to_vec());
        let reader = thread::spawn(move || {
            let mut piece = vec![0; READ_BYTES];
            while let Ok(count @ 1..) = pipe.read(&mut piece) {
                shared.lock().unwrap_or_else(PoisonError::into_inner).add(&piece[..count], &expect);
            }
        });
        Self { seen, reader }
    }

    /// Waits until every writer has closed the pipe, and says whether they did within the grace
    /// that began at `ended`.
    pub fn closes_soon(&self, ended: Instant) -> bool {
        while !self.reader.is_finished() && ended.elapsed() < OUTPUT_GRACE {
            thread::sleep(POLL_INTERVAL);
        }
        self.reader.is_finished()
    }

    /// Without the blanks at its end.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.seen().end).trim_end().to_owned()
    }

    #[cfg(target_os = "linux")]
    pub fn has_expected_text(&self) -> bool {
        self.seen().has_expected_text
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Seen {
    fn add(&mut self, piece: &[u8], expect: &[u8]) {
        // The text may lie across two pieces.
        let unsearched = self.end.len().saturating_sub(expect.len());
        self.end.extend(piece);
        if !self.has_expected_text {
            self.has_expected_text =
                self.end[unsearched..].windows(expect.len()).any(|text| text == expect);
        }
        self.end.drain(..self.end.len().saturating_sub(KEPT_OUTPUT_BYTES.max(expect.len())));
    }
}
