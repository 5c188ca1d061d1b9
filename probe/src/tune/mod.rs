//! `probe tune`: from a spec to its fastest right configuration on this GPU.
//!
//! `search` and `select` read the table of `timings`, which the `evaluator` has a `bench` fill. Only
//! this file knows which benches there are.

mod bench;
mod bounds;
mod build;
pub mod command;
mod conditions;
pub mod cuda;
mod evaluator;
mod expression;
mod failures;
mod files;
mod hash;
mod limits;
mod outcome;
pub mod process;
pub mod program;
mod progress;
mod rules;
pub mod running;
mod search;
mod select;
mod shortlist;
mod sizes;
mod sources;
mod space;
mod store;
mod strategy;
mod summary;
mod surroundings;
mod target;
mod timings;
mod warnings;
mod workload;

pub use build::{Invocation, Job, c_guard, cmake_guard};
pub use summary::Summary;

use crate::capture::place;
use crate::gpu::GpuOptions;
use crate::output;
use anyhow::{Context, Result};
use bench::Bench;
use build::{Builder, Recipe};
use command::CommandBench;
use cuda::{Builds, Compiler, Compilers, CudaBench, LaunchPlan, Sharing, WronglyShared};
use evaluator::Evaluator;
use gpu_consts::tile::Request;
use gpu_consts_data::spec::{Form, Spec};
use gpu_consts_data::{Constant, ProfileFile, Winner, constants};
use limits::Limits;
use program::ProgramBench;
use rules::{Listing, Rules};
use select::Incumbent;
use sources::Sources;
use space::{CapturedNumbers, Space};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};
use store::Store;
use strategy::{Candidates, Point};
use summary::{Findings, Tally};
use target::Target;
use workload::Workload;

pub struct Settings<'a> {
    pub profile: &'a Path,
    pub gpu: &'a GpuOptions,
    pub budget: Option<Duration>,
    pub evaluations: Option<usize>,
    pub seed: u64,
    /// Profiles whose winners are tried early.
    pub others: Vec<ProfileFile>,
    pub is_fresh: bool,
}

/// What a bench is made from.
struct Inputs<'a> {
    rules: &'a Rules<'a>,
    /// Of a kernel in CUDA C.
    cuda: Option<(&'a LaunchPlan<'a>, &'a Compiler)>,
    sources: &'a Sources<'a>,
    /// The profile's.
    constants: &'a [Constant],
    target: &'a Target,
    store: &'a Store,
    sharing: Sharing,
}

/// The configurations that take part in a search.
struct Entrants<'a> {
    /// `None` if the space is sampled.
    listing: Option<Listing>,
    incumbent: Option<Incumbent>,
    /// Those that have won as a kernel alone. Like the old winners, they are timed whatever the limits.
    favourites: Vec<Point>,
    /// Profiles whose winners are tried early.
    others: &'a [ProfileFile],
    limits: Limits,
}

/// Searches the space, and writes the winner into the profile.
pub fn tune(spec: &Spec, settings: &Settings<'_>) -> Result<Summary> {
    let spec = &shortlist::with_search_macro(spec);
    let outcome = match search_and_save(spec, settings, Sharing::WhereUnread) {
        Err(error) if error.is::<WronglyShared>() => {
            output::note(&format!("{error}, so each configuration is now compiled by itself"));
            search_and_save(spec, settings, Sharing::Never)
        }
        outcome => outcome,
    };
    outcome.map_err(|error| warnings::blame_range(spec, error))
}

fn search_and_save(spec: &Spec, settings: &Settings<'_>, sharing: Sharing) -> Result<Summary> {
    let began = SystemTime::now();
    let sources = Sources::read(spec)?;
    warnings::refuse_misreadings(spec, &sources.contents)?;
    check_expressions(spec)?;
    let gpu = settings.gpu.open()?;
    let compiler = spec.cuda().map(|form| cuda::find_compiler(form, &gpu)).transpose()?;
    let store = Store::open(settings.is_fresh)?;
    let mut target = Target::new(&gpu, settings.profile, compiler.is_some())?;
    if Recipe::may_need_profile(spec) {
        target.save_recording()?;
    }
    let Settings { budget, evaluations, seed, .. } = *settings;
    let limits = Limits { start: Instant::now(), budget, evaluations, seed };
    let profile = target.file.profile();
    let constants = constants(&target.file, &profile, &Request::without_tile(), None);
    let captured = CapturedNumbers { names: captured_names(spec), values: place::numbers(spec)? };
    let space = Space::new(spec, &constants, captured)?;
    let plan = LaunchPlan::of(&space, &profile)?;
    plan.iter().try_for_each(|plan| plan.refuse_too_large(&gpu.device))?;
    let obstacle = |point: &Point, workload: &Workload| match &plan {
        Some(plan) => plan.obstacle(point, workload),
        None => Ok(None),
    };
    let rules = Rules::new(&space, &profile, &obstacle)?;
    rules.admit_default()?;
    let listing = rules.list(&limits)?;

    let inputs = Inputs {
        rules: &rules,
        cuda: plan.as_ref().zip(compiler.as_ref()),
        sources: &sources,
        constants: &constants,
        target: &target,
        store: &store,
        sharing,
    };
    let fingerprint = spec.fingerprint(&sources.contents);
    let is_current = target.file.tuned.get(&spec.name).is_some_and(|old| {
        old.fingerprint == fingerprint && spec.changed_file(&old.files).is_none()
    });
    let incumbent = rules.winners_of(&target.file)?.map(|choice| Incumbent { choice, is_current });
    let count =
        listing.as_ref().map_or("too many to list".to_owned(), |all| all.points.len().to_string());
    output::note(&format!("tuning {} on {}; configurations: {count}", spec.name, gpu.device));

    let mut entrants =
        Entrants { listing, incumbent, favourites: Vec::new(), others: &settings.others, limits };
    let (bench, kernel_summary) = inputs.bench(&mut entrants)?;
    let mut evaluator = inputs.evaluator(bench)?;
    let (selection, tally) = find_winners(&mut evaluator, entrants)?;
    let findings = Findings::new(&evaluator, &selection, &profile)?;
    let mut summary = Summary::new(&evaluator, &findings, &tally)?;
    kernel_summary.into_iter().for_each(|kernel| summary.add_kernel_search(kernel));
    summary.add_remarks(evaluator.bench.conclude(&findings.best, tally.searched.columns.len())?);
    let files = files::listed(spec, &evaluator.bench.files_read()?, began)?;
    let winner = Winner {
        best: space.named_values(&findings.best),
        sizes_fingerprint: spec
            .sizes_fingerprint(findings.by_size.as_ref().map_or(&[], |stored| &stored.rule)),
        by_size: findings.by_size,
        kernels: findings.kernels,
        sweeps: summary::sweeps(&evaluator, &tally.searched.columns)?,
        micros: findings.micros,
        default_micros: findings.default_micros,
        fingerprint,
        require_fingerprint: spec.require_fingerprint(),
        files,
        conditions: target.conditions(),
        compiler: compiler.as_ref().map(|compiler| compiler.to_string()),
    };
    target.save(&spec.name, &winner)?;
    summary.add_remarks(evaluator.bench.ship(&findings.best)?);
    Ok(summary)
}

/// Searches among the `entrants`, and chooses the winners.
fn find_winners(
    evaluator: &mut Evaluator<'_>,
    entrants: Entrants<'_>,
) -> Result<(select::Selection, Tally)> {
    let Entrants { listing, incumbent, favourites, others, ref limits } = entrants;
    let rules = evaluator.rules;
    let old_winners = incumbent.as_ref().map_or(&[][..], |old| &old.choice.places);
    let starts = rules.starts(&[old_winners, &favourites].concat(), others)?;
    let is_allowed = |point: &Point| rules.may_propose(point);
    let (size, candidates, left_out) = match listing {
        Some(Listing { points, left_out }) => {
            (Some(points.len()), Candidates::Listed(points), left_out)
        }
        None => (None, Candidates::Sampled(&is_allowed), Vec::new()),
    };
    let mut searched = search::search(evaluator, candidates, &starts, limits)?;
    let selection = select::select(evaluator, &searched.columns, incumbent.as_ref(), limits)?;
    warnings::warn_of_idle_parameters(evaluator, &searched.columns);
    warnings::warn_of_failed_incumbents(evaluator, old_winners);

    let size = size.map(|size| size - searched.left_out.len());
    searched.left_out.extend(left_out);
    let has_captures = !rules.space.spec.captures().is_empty();
    Ok((selection, Tally { searched, size, has_captures, elapsed: limits.start.elapsed() }))
}

impl<'a> Inputs<'a> {
    /// The bench that has the last word. If a kernel is searched alone first, the `entrants` become its
    /// best few, and its summary is given too.
    fn bench(&self, entrants: &mut Entrants<'_>) -> Result<(Box<dyn Bench + 'a>, Option<Summary>)> {
        let (space, sources, store) = (self.rules.space, &self.sources.contents, self.store);
        let builder = || Builder::new(space, self.target, store);
        Ok(match (&space.spec.form, &space.spec.program) {
            (Form::Command(words), _) => {
                (Box::new(CommandBench::new(builder()?, words, sources, store)?), None)
            }
            (_, None) => (self.kernel_bench()?, None),
            (form, Some(program)) => {
                let mut bench = ProgramBench::new(builder()?, program, sources, store)?;
                let summary = match form {
                    Form::Cuda(_) => Some(shortlist::search_kernel(self, &mut bench, entrants)?),
                    _ => None,
                };
                (Box::new(bench), summary)
            }
        })
    }

    fn kernel_bench(&self) -> Result<Box<dyn Bench + 'a>> {
        let Self { cuda, sources, constants, target, store, sharing, .. } = *self;
        let (plan, compiler) = cuda.context("a kernel in CUDA C has no compiler")?;
        let compilers =
            Compilers::new(plan, compiler, &sources.contents, constants, store.folder())?;
        let builds = Builds::new(compilers, store, sharing)?;
        Ok(Box::new(CudaBench::new(plan, sources, builds, &target.gpu, store.folder())?))
    }

    fn evaluator(&self, bench: Box<dyn Bench + 'a>) -> Result<Evaluator<'a>> {
        Evaluator::new(self.rules, self.sources, bench, self.store, &self.target.identity())
    }
}

/// Finds the mistakes in a spec's expressions and arguments that show without a GPU.
pub fn check_expressions(spec: &Spec) -> Result<()> {
    let space = Space::without_profile(spec, captured_names(spec))?;
    LaunchPlan::check_syntax(&space)
}

fn captured_names(spec: &Spec) -> Vec<String> {
    place::read_by(spec).into_iter().map(|(place, _)| place.to_string()).collect()
}
