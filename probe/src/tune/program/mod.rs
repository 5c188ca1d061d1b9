//! The bench for a whole program: the user's build makes each configuration, and the agent times
//! its kernels and compares what it gets back from the GPU with the default's.

mod baseline;
mod history;
mod judge;
pub mod runner;
mod shelf;
mod summary;
mod trial;

pub use trial::RUNS_OF_A_TRIAL;

use super::bench::{Bench, FinalsSize, Trial};
use super::build::{Builder, Place, surplus};
use super::hash::{hash, hash_bytes};
use super::outcome::{Failure, Measurement};
use super::space::Space;
use super::store::Store;
use super::strategy::Point;
use super::surroundings::{NamedFiles, environment};
use super::workload::Workload;
use crate::output;
use anyhow::{Result, ensure};
use baseline::Baseline;
use gpu_consts_data::spec::Program;
use history::{History, Input};
use runner::Runner;
use shelf::Shelf;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use trial::Stop;

pub struct ProgramBench<'a> {
    space: &'a Space<'a>,
    program: &'a Program,
    builder: Builder<'a>,
    shelf: Shelf,
    runner: Runner<'a>,
    baselines: BTreeMap<Input, Baseline>,
    history: History,
    /// Those that are right, and still must not win.
    barred: BTreeMap<Point, Failure>,
    /// Of the build that was waited for last.
    build_seconds: f64,
    /// Of the trials under way.
    deadline: Option<Instant>,
    named: NamedFiles,
    /// What the compiler read, if a kernel was searched alone.
    pub kernels_files: Vec<PathBuf>,
    circumstances: String,
}

impl<'a> ProgramBench<'a> {
    pub fn new(
        builder: Builder<'a>,
        program: &'a Program,
        sources: &[Vec<u8>],
        store: &'a Store,
    ) -> Result<Self> {
        let space = builder.recipe.space;
        if sources.is_empty() && builder.recipe.place != Place::Nowhere {
            output::warn(
                "no edit will make the winner stale; name the kernels' files in `sources = [...]`",
            );
        }
        let mut bench = Self {
            space,
            program,
            runner: Runner::new(&builder.recipe.target.gpu, store, program.expect.as_deref())?,
            named: builder.recipe.named_files(&program.words, store)?,
            kernels_files: Vec::new(),
            builder,
            shelf: Shelf::default(),
            baselines: BTreeMap::new(),
            history: History::default(),
            barred: BTreeMap::new(),
            build_seconds: 0.0,
            deadline: None,
            circumstances: String::new(),
        };
        // Its executable shows any edit of the program. Where builds run at once, it is not waited for.
        if bench.builder.recipe.place == Place::InTree {
            output::note("building the default");
            if let Err(Stop::Error(error)) = bench.ready_default(&Input::new()) {
                return Err(error);
            }
        }
        let recipe = &bench.builder.recipe;
        let sources: Vec<String> = sources.iter().map(|bytes| hash_bytes(bytes)).collect();
        let built = (recipe.circumstances(), bench.shelf.executable_hash(&space.default_point()));
        let run = (format!("{program:?}"), bench.named.contents()?, environment()?);
        bench.circumstances = hash(&(recipe.folder.to_string_lossy(), sources, built, run))?;
        Ok(bench)
    }

    /// Until the next build or run, the user's header is for a kernel that is searched alone.
    pub fn make_way_for_kernel_search(&mut self) -> Result<()> {
        self.builder.blank_header()
    }

    /// The order in which to take the first few of `trials`. Where each build replaces the last, a
    /// configuration is timed on all its inputs while it is there.
    fn order(&self, trials: &[Trial<'_>]) -> Vec<usize> {
        let first_of =
            |&index: &usize| trials.iter().position(|one| one.point == trials[index].point);
        let mut order: Vec<usize> = (0..trials.len()).collect();
        let has_repeats = order.iter().any(|index| first_of(index) != Some(*index));
        if self.builder.recipe.place == Place::InTree && has_repeats {
            order.sort_by_key(first_of);
        } else {
            order.truncate(1);
        }
        order
    }
}

impl Bench for ProgramBench<'_> {
    fn circumstances(&self) -> String {
        self.circumstances.clone()
    }

    /// Each timing is a whole run, and two differ by about 0.2%.
    fn finals(&self) -> FinalsSize {
        FinalsSize { contenders: 3, rounds: 3 }
    }

    fn identity(&self, point: &Point, workload: &Workload) -> Result<String> {
        hash(&self.builder.recipe.values(point, &input(self.space, workload)))
    }

    fn time(
        &mut self,
        trials: &[Trial<'_>],
        _: Option<f64>,
        deadline: Option<Instant>,
    ) -> Result<Vec<Result<Measurement, Failure>>> {
        self.deadline = deadline;
        let first_input = input(self.space, &self.space.workloads[0]);
        let timed = |point| Some((point, self.history.get(point, &first_input)?.micros()?));
        for point in surplus(self.shelf.points().filter_map(timed), trials) {
            self.shelf.discard(&mut self.builder, &point);
        }

        let mut outcomes = vec![None; trials.len()];
        for index in self.order(trials) {
            let Trial { point, workload, effort, .. } = trials[index];
            outcomes[index] = match self.try_out(point, &input(self.space, workload), effort) {
                Ok(measurement) => Some(Ok(measurement)),
                Err(Stop::Failed(failure)) => Some(Err(failure)),
                Err(Stop::Late) => break,
                Err(Stop::Error(error)) => return Err(error),
            };
        }
        for (trial, outcome) in trials.iter().zip(&outcomes) {
            if matches!(outcome, Some(Err(failure)) if !failure.may_pass) {
                self.shelf.discard(&mut self.builder, trial.point);
            }
        }
        Ok(outcomes.into_iter().map_while(|outcome| outcome).collect())
    }

    fn files_read(&mut self) -> Result<Vec<PathBuf>> {
        let named = self.builder.recipe.without_profile(self.named.read()?);
        Ok([named, self.kernels_files.clone()].concat())
    }

    fn build_slots(&self) -> usize {
        self.builder.slots()
    }

    fn start_build(&mut self, point: &Point) -> Result<()> {
        // A default whose time is cached still has to give its results.
        self.builder.order(&self.space.default_point())?;
        self.builder.order(point)
    }

    fn collect_builds(&mut self, _: Duration) -> Result<()> {
        self.builder.advance()
    }

    fn abandon_builds(&mut self) {
        self.builder.abandon();
    }

    fn conclude(&self, best: &Point, evaluated: usize) -> Result<Vec<[String; 2]>> {
        ensure!(
            !self.history.are_all_twins(evaluated),
            self.builder.recipe.refusal_of_ignored_values()
        );
        Ok(self.summary_rows(best))
    }

    fn ship(&mut self, best: &Point) -> Result<Vec<[String; 2]>> {
        self.builder.ship(best, &self.program.words)
    }
}

/// What a capture adds to the sizes is not the program's to read.
fn input(space: &Space<'_>, workload: &Workload) -> Input {
    workload.sizes[..space.spec.sizes.len()].to_vec()
}
