//! Times a configuration by running the spec's `command`.

pub mod run;

use super::bench::{Bench, FinalsSize, Trial};
use super::build::{Builder, Built, Invocation, Place, code_hash, surplus};
use super::hash::{hash, hash_bytes};
use super::outcome::{Failure, Measurement};
use super::space::Space;
use super::store::Store;
use super::strategy::Point;
use super::surroundings::{NamedFiles, environment};
use super::timings::OUTLIER_FACTOR;
use super::workload::Workload;
use anyhow::{Result, ensure};
use run::{CommandOutcome, RunCommand};
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Where there is no executable to compare, times within this factor are those of one program.
const SAME_TIME_FACTOR: f64 = 1.02;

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
        let limit = self.builder.recipe.run_limit(known_seconds);
        let time_left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let (program, gpu) = (
            self.builder.recipe.run(self.words, point, &workload.sizes),
            &self.builder.recipe.target.gpu,
        );
        let call = RunCommand {
            command: program.deliver(gpu)?,
            limit: time_left.map_or(limit, |left| left.min(limit)),
            spec: self.space.spec.path.display().to_string(),
        };
        Ok(match gpu.host.call(call, &mut self.has_warned)? {
            CommandOutcome::Printed(micros) => {
                self.note_timed(point, &program.invocation, micros, trials);
                let wall_seconds = build_start.elapsed().as_secs_f64();
                vec![Ok(Measurement { micros, wall_seconds, ..Measurement::default() })]
            }
            CommandOutcome::Failed(failure) => vec![Err(failure)],
            // The deadline came first.
            CommandOutcome::Stopped if time_left.is_some_and(|left| left < limit) => Vec::new(),
            CommandOutcome::Stopped => vec![Err(Failure::timeout(limit.as_secs_f64()))],
        })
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
