//! Times a configuration by running the spec's `command`.

use super::bench::{Bench, FinalsSize, Trial};
use super::build::{Builder, Built, Invocation, Place, code_hash, surplus};
use super::hash::{hash, hash_bytes};
use super::outcome::{Failure, FailureKind, Measurement};
use super::process::{Child, was_killed};
use super::space::Space;
use super::store::Store;
use super::strategy::Point;
use super::surroundings::{NamedFiles, environment};
use super::timings::OUTLIER_FACTOR;
use super::workload::Workload;
use crate::output;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

/// Nothing is known of the default's time, and it may have to build a whole project.
const DEFAULTS_LIMIT_SECONDS: f64 = 900.0;
/// Another configuration gets these seconds, and this many times the default's on top.
const LEAST_LIMIT_SECONDS: f64 = 10.0;
const LIMIT_FACTOR: f64 = 10.0;
/// Where there is no executable to compare, times within this factor are those of one program.
const SAME_TIME_FACTOR: f64 = 1.02;
/// Of each output, this much of the end is kept.
const KEPT_OUTPUT_BYTES: usize = 4096;
/// A wait is stretched by at most one part in this many, and looks at least this often.
const POLL_PARTS: u32 = 20;
const LONGEST_POLL: Duration = Duration::from_millis(50);
/// After a command has ended, a filter such as `tee` may still hold its last line. But a daemon
/// keeps an output open for ever, so the wait has this limit.
const OUTPUT_GRACE: Duration = Duration::from_secs(2);

pub struct CommandBench<'a> {
    space: &'a Space<'a>,
    words: &'a [String],
    named: NamedFiles,
    builder: Builder<'a>,
    /// Of each configuration that this tuning has timed: its executable's hash, and its first time.
    seen: BTreeMap<Point, (Option<String>, f64)>,
    /// All of the command that a timing depends on.
    circumstances: String,
    has_warned: bool,
}

/// The end of what a pipe has given so far.
struct Tail {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: thread::JoinHandle<()>,
}

impl<'a> CommandBench<'a> {
    pub fn new(
        builder: Builder<'a>,
        words: &'a [String],
        sources: &[Vec<u8>],
        store: &Store,
    ) -> Result<Self> {
        let (space, spec) = (builder.recipe.space, builder.recipe.spec());
        for size in spec.sizes.iter().filter(|_| cfg!(windows)) {
            let is_apart =
                spec.space.iter().all(|other| !other.name.eq_ignore_ascii_case(&size.name));
            let clash = "on Windows, this size and a parameter are one variable; rename one";
            ensure!(is_apart, spec.at_line(size.line, clash));
        }
        let named = builder.recipe.named_files(words, store)?;
        let contents: Vec<String> = sources.iter().map(|bytes| hash_bytes(bytes)).collect();
        let folder = fs::canonicalize(spec.folder())?.to_string_lossy().into_owned();
        let build = builder.recipe.circumstances();
        let circumstances =
            hash(&(folder, words, contents, named.contents()?, environment()?, build))?;
        Ok(Self {
            space,
            words,
            named,
            builder,
            seen: BTreeMap::new(),
            circumstances,
            has_warned: false,
        })
    }

    /// Notes what was built for `point`, and discards the builds of the slowest that are not `pending`.
    fn note_timed(
        &mut self,
        point: &Point,
        invocation: &Invocation,
        micros: f64,
        pending: &[Trial<'_>],
    ) {
        if self.builder.recipe.place == Place::Nowhere {
            return;
        }
        let hash = || invocation.file().as_deref().and_then(code_hash);
        self.seen.entry(point.clone()).or_insert_with(|| (hash(), micros));
        let timed = self.seen.iter().map(|(point, (_, micros))| (point, *micros));
        for point in surplus(timed, pending) {
            self.builder.discard(&point);
        }
    }

    /// The microseconds that one run prints, or `None` if it is not over by `end`.
    fn run(
        &mut self,
        invocation: &Invocation,
        end: Instant,
    ) -> Result<Option<Result<f64, Failure>>> {
        let mut command = invocation.command();
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = Child::spawn(&mut command).with_context(|| {
            format!(
                "cannot run `{}` of {}; it must be one program, as there is no shell",
                self.words[0],
                self.space.spec.path.display()
            )
        })?;
        let output =
            Tail::follow(child.process.stdout.take().context("the command has no output")?);
        let errors =
            Tail::follow(child.process.stderr.take().context("the command has no output")?);
        let Some(status) = wait(&mut child, end)? else { return Ok(None) };
        if !output.ends_soon() && !std::mem::replace(&mut self.has_warned, true) {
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
            return Ok(Some(Err(failure.passing_if(was_killed(status)))));
        }
        let output = output.text();
        let last_line = output.trim_end().rsplit(['\n', '\r']).next().unwrap_or_default().trim();
        let micros =
            last_line.parse().ok().filter(|micros: &f64| micros.is_finite() && *micros > 0.0);
        Ok(Some(micros.ok_or_else(|| {
            FailureKind::Command.with(format!(
                "its last line must be the microseconds, as a number above 0, and is {last_line:?}"
            ))
        })))
    }
}

impl Bench for CommandBench<'_> {
    fn circumstances(&self) -> String {
        self.circumstances.clone()
    }

    /// Each run may start an interpreter and a compiler.
    fn finals(&self) -> FinalsSize {
        FinalsSize { contenders: 3, rounds: 5 }
    }

    fn identity(&self, point: &Point, workload: &Workload) -> Result<String> {
        hash(&self.builder.recipe.values(point, &workload.sizes))
    }

    fn files_read(&mut self) -> Result<Vec<PathBuf>> {
        Ok(self.builder.recipe.without_profile(self.named.read()?))
    }

    fn time(
        &mut self,
        trials: &[Trial<'_>],
        default_seconds: Option<f64>,
        deadline: Option<Instant>,
    ) -> Result<Vec<Result<Measurement, Failure>>> {
        let Some(Trial { point, workload, .. }) = trials.first() else { return Ok(Vec::new()) };
        let build_start = Instant::now();
        match self.builder.wait_for(point, deadline)? {
            Built::Ready(_) => {}
            Built::Failed(failure) => return Ok(vec![Err(failure)]),
            Built::Late => return Ok(Vec::new()),
        }
        // A cached time of the default may be that of a run which had nothing to build.
        let is_default = **point == self.space.default_point();
        let known_seconds = if is_default { None } else { default_seconds };
        let usual_seconds = known_seconds
            .map_or(DEFAULTS_LIMIT_SECONDS, |seconds| LEAST_LIMIT_SECONDS + LIMIT_FACTOR * seconds);
        let limit_seconds = self.space.spec.timeout_seconds.unwrap_or(usual_seconds);
        let start = Instant::now();
        let timeout = start + Duration::from_secs_f64(limit_seconds);
        let end = deadline.map_or(timeout, |deadline| deadline.min(timeout));
        let invocation = self.builder.recipe.run(self.words, point, &workload.sizes);
        let outcome = self.run(&invocation, end)?;
        if let Some(Ok(micros)) = outcome {
            self.note_timed(point, &invocation, micros, trials);
        }
        let outcome = outcome.or((end == timeout).then(|| Err(Failure::timeout(limit_seconds))));
        let measurement = |micros: f64| Measurement {
            micros,
            wall_seconds: build_start.elapsed().as_secs_f64(),
            ..Measurement::default()
        };
        Ok(outcome.into_iter().map(|micros| micros.map(measurement)).collect())
    }

    fn build_slots(&self) -> usize {
        self.builder.slots()
    }

    fn start_build(&mut self, point: &Point) -> Result<()> {
        self.builder.order(point)
    }

    fn collect_builds(&mut self, _: Duration) -> Result<()> {
        self.builder.advance()
    }

    fn abandon_builds(&mut self) {
        self.builder.abandon();
    }

    /// A command may also read its variables or other files that were built, so the same executable
    /// shows that the build ignores the values only together with the same time.
    fn conclude(&self, _: &Point, evaluated: usize) -> Result<Vec<[String; 2]>> {
        let Some((default_hash, default_micros)) = self.seen.get(&self.space.default_point())
        else {
            return Ok(Vec::new());
        };
        let noise_factor = if default_hash.is_some() { OUTLIER_FACTOR } else { SAME_TIME_FACTOR };
        let is_twin = |(hash, micros): &(Option<String>, f64)| {
            hash == default_hash && (micros / default_micros).ln().abs() <= noise_factor.ln()
        };
        let is_ignored =
            evaluated > 1 && self.seen.len() == evaluated && self.seen.values().all(is_twin);
        ensure!(!is_ignored, self.builder.recipe.refusal_of_ignored_values());
        Ok(Vec::new())
    }

    fn ship(&mut self, best: &Point) -> Result<Vec<[String; 2]>> {
        self.builder.ship(best, self.words)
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
