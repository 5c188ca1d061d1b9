//! `probe tune`: from a spec to its fastest right configuration on this GPU.
//!
//! `search` and `select` read the table of `timings`, which the `evaluator` has a `bench` fill. Only
//! this file knows which benches there are.

mod bench;
mod bounds;
mod command;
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
mod progress;
mod rules;
mod search;
mod select;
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

pub use store::Store;
pub use summary::Summary;

use crate::capture::place;
use crate::output;
use anyhow::{Context, Result};
use bench::Bench;
use command::CommandBench;
use cuda::{Builds, Compiler, Compilers, CudaBench, LaunchPlan, Sharing, WronglyShared};
use evaluator::Evaluator;
use gpu_consts::tile::Request;
use gpu_consts_data::spec::{Form, Spec};
use gpu_consts_data::{Constant, ProfileFile, Winner, constants};
use limits::Limits;
use rules::{Listing, Rules};
use select::Incumbent;
use sources::Sources;
use space::{CapturedNumbers, Space};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};
use strategy::{Candidates, Point};
use summary::{Findings, Tally};
use target::Target;
use workload::Workload;

pub struct Settings<'a> {
    pub profile: &'a Path,
    pub ordinal: usize,
    pub budget: Option<Duration>,
    pub evaluations: Option<usize>,
    pub seed: u64,
    /// Profiles whose winners are tried early.
    pub others: Vec<ProfileFile>,
    pub is_fresh: bool,
}

/// What a bench is made from.
struct Inputs<'a> {
    space: &'a Space<'a>,
    sources: &'a Sources<'a>,
    /// The profile's.
    constants: &'a [Constant],
    target: &'a Target,
    store: &'a Store,
    sharing: Sharing,
}

/// Searches the space, and writes the winner into the profile.
pub fn tune(spec: &Spec, settings: &Settings<'_>) -> Result<Summary> {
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
    let compiler =
        spec.cuda().map(|form| cuda::find_compiler(form, settings.ordinal)).transpose()?;
    let store = Store::open(settings.is_fresh)?;
    // Two kernels that are tuned at once, as by `make -j`, would refuse each other as rivals.
    let _turn = compiler.as_ref().map(|_| store.wait_for_gpu(settings.ordinal));
    let target = Target::new(settings.ordinal, settings.profile, compiler.is_some())?;
    let Settings { budget, evaluations, seed, .. } = *settings;
    let limits = Limits { start: Instant::now(), budget, evaluations, seed };
    let profile = target.file.profile();
    let constants = constants(&target.file, &profile, &Request::without_tile(), None);
    let captured = CapturedNumbers { names: captured_names(spec), values: place::numbers(spec)? };
    let space = Space::new(spec, &constants, captured)?;
    let plan = LaunchPlan::of(&space, &profile)?;
    plan.iter().try_for_each(|plan| plan.refuse_too_large(&target.device))?;
    let obstacle = |point: &Point, workload: &Workload| match &plan {
        Some(plan) => plan.obstacle(point, workload),
        None => Ok(None),
    };
    let rules = Rules::new(&space, &profile, &obstacle)?;
    rules.admit_default()?;
    let listing = rules.list(&limits)?;

    let inputs = Inputs {
        space: &space,
        sources: &sources,
        constants: &constants,
        target: &target,
        store: &store,
        sharing,
    };
    let bench = inputs.bench(plan.as_ref().zip(compiler.as_ref()))?;
    let mut evaluator = Evaluator::new(&rules, &sources, bench, &store, &target.identity())?;
    let fingerprint = spec.fingerprint(&sources.contents);
    let is_current = target.file.tuned.get(&spec.name).is_some_and(|old| {
        old.fingerprint == fingerprint && spec.changed_file(&old.files).is_none()
    });
    let incumbent = rules.winners_of(&target.file)?.map(|choice| Incumbent { choice, is_current });
    let count =
        listing.as_ref().map_or("too many to list".to_owned(), |all| all.points.len().to_string());
    output::note(&format!("tuning {} on {}; configurations: {count}", spec.name, target.device));

    let (selection, tally) =
        find_winners(&mut evaluator, listing, incumbent, &settings.others, &limits)?;
    let findings = Findings::new(&evaluator, &selection, &profile)?;
    let summary = Summary::new(&evaluator, &findings, &tally)?;
    let files = files::listed(spec, &evaluator.bench.files_read()?, began)?;
    drop(evaluator);
    let winner = Winner {
        best: space.named_values(&findings.best),
        sizes_fingerprint: spec
            .sizes_fingerprint(findings.by_size.as_ref().map_or(&[], |stored| &stored.rule)),
        by_size: findings.by_size,
        micros: findings.micros,
        default_micros: findings.default_micros,
        fingerprint,
        require_fingerprint: spec.require_fingerprint(),
        files,
        conditions: target.conditions(),
        compiler: compiler.map(|compiler| compiler.to_string()),
    };
    target.save(&spec.name, &winner)?;
    Ok(summary)
}

/// Searches the configurations of `listing`, or else a sample of the space, and chooses among them.
/// The winners of `others` are tried early.
fn find_winners(
    evaluator: &mut Evaluator<'_>,
    listing: Option<Listing>,
    incumbent: Option<Incumbent>,
    others: &[ProfileFile],
    limits: &Limits,
) -> Result<(select::Selection, Tally)> {
    let rules = evaluator.rules;
    let old_winners = incumbent.as_ref().map_or(&[][..], |old| &old.choice.places);
    let starts = rules.starts(old_winners, others)?;
    // What cannot be evaluated is proposed, so that its error shows.
    let is_allowed = |point: &Point| rules.allow(point).unwrap_or(true);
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
    fn bench(&self, cuda: Option<(&'a LaunchPlan<'a>, &Compiler)>) -> Result<Box<dyn Bench + 'a>> {
        let Self { space, sources, constants, target, store, sharing } = *self;
        match &space.spec.form {
            Form::Command(words) => Ok(Box::new(CommandBench::new(
                space,
                words,
                &sources.contents,
                target.ordinal,
                store,
            )?)),
            Form::Program => anyhow::bail!("a whole program cannot be tuned yet"),
            Form::Cuda(_) => {
                let (plan, compiler) = cuda.context("a kernel in CUDA C has no compiler")?;
                let compilers =
                    Compilers::new(plan, compiler, &sources.contents, constants, store.folder())?;
                let builds = Builds::new(compilers, store, sharing)?;
                Ok(Box::new(CudaBench::new(plan, sources, builds, target.ordinal, store.folder())?))
            }
        }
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
