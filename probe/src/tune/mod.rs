//! `probe tune`: from a spec to its fastest right configuration on this GPU.
//!
//! `search` and `finals` ask the `ledger`, which asks a `bench` for what it does not know.

mod bench;
mod bounds;
mod by_size;
mod command;
pub mod cuda;
mod expression;
mod finals;
mod hash;
mod ledger;
mod outcome;
pub mod process;
mod progress;
mod rules;
mod search;
mod second_look;
mod sizes;
mod space;
mod strategy;
mod summary;
mod target;
mod warnings;

pub use summary::Summary;

use crate::output;
use anyhow::{Context, Result};
use by_size::Incumbent;
use command::CommandBench;
use cuda::{Compiler, Compilers, CudaBench, LaunchPlan};
use finals::Extent;
use gpu_consts::tile::Request;
use gpu_consts_data::spec::{Form, Spec};
use gpu_consts_data::{Constant, ProfileFile, Winner, constants};
use ledger::{Builds, Ledger, Store};
use rules::Rules;
use search::Limits;
use second_look::SecondLook;
use space::Space;
use std::path::Path;
use std::time::{Duration, Instant};
use strategy::{Candidates, Point};
use summary::{Tally, Verdict};
use target::Target;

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

/// What all parts of one tuning work with.
struct Inputs<'a> {
    space: &'a Space<'a>,
    sources: &'a [Vec<u8>],
    /// The profile's.
    constants: &'a [Constant],
    target: &'a Target,
    store: &'a Store,
}

/// Searches the space, and writes the winner into the profile.
pub fn tune(spec: &Spec, settings: &Settings<'_>) -> Result<Summary> {
    search_and_save(spec, settings).map_err(|error| warnings::blame_range(spec, error))
}

fn search_and_save(spec: &Spec, settings: &Settings<'_>) -> Result<Summary> {
    let sources = spec.read_sources().map_err(anyhow::Error::msg)?;
    warnings::refuse_misreadings(spec, &sources)?;
    check_expressions(spec)?;
    let compiler =
        spec.cuda().map(|form| cuda::find_compiler(form, settings.ordinal)).transpose()?;
    let store = Store::open(settings.is_fresh)?;
    // Two kernels that are tuned at once, as by `make -j`, would refuse each other as rivals.
    let _turn = compiler.as_ref().map(|_| store.wait_for_gpu(settings.ordinal)).transpose()?;
    let target = Target::new(settings.ordinal, settings.profile, compiler.is_some())?;
    let Settings { budget, evaluations, seed, .. } = *settings;
    let start = Instant::now();
    let profile = target.file.profile();
    let constants = constants(&target.file, &profile, &Request::without_tile(), None);
    let space = Space::new(spec, &constants)?;
    let plan = LaunchPlan::of(&space, &profile)?;
    plan.iter().try_for_each(|plan| plan.refuse_too_large(&target.device))?;
    let obstacle = |point: &Point| plan.as_ref().map_or(Ok(None), |plan| plan.obstacle(point));
    let rules = Rules { space: &space, obstacle: &obstacle };
    rules.admit_default()?;
    let (listed, dropped) = rules.list(budget.is_some() || evaluations.is_some())?;
    let size = listed.as_ref().map(Vec::len);

    let inputs = Inputs {
        space: &space,
        sources: &sources,
        constants: &constants,
        target: &target,
        store: &store,
    };
    let (mut ledger, extent) = inputs.ledger(plan.as_ref().zip(compiler.as_ref()))?;
    let count = size.map_or("too many to list".to_owned(), |size| size.to_string());
    output::note(&format!("tuning {} on {}; configurations: {count}", spec.name, target.device));

    let is_by_size = spec.winners.is_some() || space.domain.first_range().is_some();
    let search_share = if is_by_size { by_size::SEARCH_SHARE } else { 1.0 };
    let limits = Limits { start, budget, search_share, evaluations, seed };
    let old_choice = rules.winners_of(&target.file)?;
    let incumbents = old_choice.as_ref().map(|choice| choice.places.clone()).unwrap_or_default();
    let starts = rules.starts(&incumbents, &settings.others)?;
    // What cannot be evaluated is proposed, so that its error shows.
    let is_allowed = |point: &Point| rules.allow(point).unwrap_or(true);
    let candidates = listed.map_or(Candidates::Sampled(&is_allowed), Candidates::Listed);
    let mut outcomes = search::search(&space, &mut ledger, candidates, &starts, &limits)?;
    let cached =
        outcomes.values().flatten().filter(|timing| !ledger.is_of_this_run(timing)).count();
    let mut look = SecondLook::new(&mut ledger, &space.size_sets, &mut outcomes, limits.after(1.0));
    let fingerprint = spec.fingerprint(&sources);
    let verdict = if is_by_size {
        let is_current =
            target.file.tuned.get(&spec.name).is_some_and(|old| old.fingerprint == fingerprint);
        let defends = is_current || spec.winners.is_none();
        by_size::winners(
            &space,
            &mut look,
            old_choice.map(|choice| Incumbent { choice, defends }).as_ref(),
            &limits,
        )?
    } else {
        let best = finals::winner(&mut look, &space.default_point(), incumbents.first(), extent)?;
        Verdict::of_one(&space, &profile, &outcomes, best)?
    };
    warnings::warn_of_idle_parameters(&space, &ledger, &outcomes);
    warnings::warn_of_failed_incumbents(&space, &incumbents, &outcomes);
    drop(ledger);

    let tally = Tally { size, dropped, cached, elapsed: limits.start.elapsed() };
    let summary = Summary::new(&space, &outcomes, &verdict, &tally)?;
    let winner = Winner {
        best: space.named_values(&verdict.best),
        by_size: verdict.by_size,
        micros: verdict.micros,
        default_micros: verdict.default_micros,
        fingerprint,
        require_fingerprint: spec.require_fingerprint(),
        files: Vec::new(),
        conditions: target.conditions(),
        compiler: compiler.map(|compiler| compiler.to_string()),
    };
    target.save(&spec.name, &winner)?;
    Ok(summary)
}

impl<'a> Inputs<'a> {
    fn ledger(
        &self,
        cuda: Option<(&'a LaunchPlan<'a>, &Compiler)>,
    ) -> Result<(Ledger<'a>, Extent)> {
        let Self { space, sources, constants, target, store } = *self;
        let circumstances = (target.identity(), space.spec.timeout_seconds);
        if let Form::Command(words) = &space.spec.form {
            let bench = CommandBench::new(space, words, sources, target.ordinal)?;
            let circumstances = (circumstances, bench.circumstances.clone());
            let ledger = Ledger::new(space, sources, Box::new(bench), None, store, &circumstances)?;
            return Ok((ledger, Extent::OF_COMMANDS));
        }
        let (plan, compiler) = cuda.context("a kernel in CUDA C has no compiler")?;
        let compilers = Compilers::new(plan, compiler, sources, constants, store.folder())?;
        let bench = Box::new(CudaBench::new(plan, sources, target.ordinal, store.folder())?);
        let (builds, circumstances) =
            (Builds::new(compilers, store)?, (circumstances, &space.spec.name));
        Ok((
            Ledger::new(space, sources, bench, Some(builds), store, &circumstances)?,
            Extent::OF_KERNELS,
        ))
    }
}

/// Finds the mistakes in a spec's expressions and arguments that show without a GPU.
pub fn check_expressions(spec: &Spec) -> Result<()> {
    let space = Space::without_profile(spec)?;
    LaunchPlan::check_syntax(&space)
}
