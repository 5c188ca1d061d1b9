//! Where a spec has a kernel and a program, the kernel is searched alone, which is fast. The program
//! has the last word on the best few.

use super::build::SEARCH_MACRO;
use super::evaluator::Evaluator;
use super::limits::Limits;
use super::program::ProgramBench;
use super::rules::Listing;
use super::select::Selection;
use super::strategy::Point;
use super::summary::{Findings, Summary};
use super::timings::{Column, DEFAULT};
use super::{Entrants, Inputs, find_winners};
use crate::output;
use anyhow::Result;
use gpu_consts_data::spec::{Form, Spec};
use std::collections::BTreeSet;
use std::time::Instant;

/// Beside the kernel's winners. Each costs a build of the program.
const MOST_RUNNERS_UP: usize = 2;
/// The share of a budget that the kernel's search gets.
const BUDGET_SHARE: f64 = 0.4;

/// `spec` with the option under which its `header` compiles while the kernel is searched.
pub fn with_search_macro(spec: &Spec) -> Spec {
    let mut spec = spec.clone();
    if let (Form::Cuda(cuda), Some(_)) = (&mut spec.form, &spec.build.header) {
        cuda.options.push(format!("-D{SEARCH_MACRO}"));
    }
    spec
}

/// Leaves of the `entrants` those for the `program`, and gives what was found.
pub fn search_kernel(
    inputs: &Inputs<'_>,
    program: &mut ProgramBench<'_>,
    entrants: &mut Entrants<'_>,
) -> Result<Summary> {
    program.make_way_for_kernel_search()?;
    let mut kernel = inputs.evaluator(inputs.kernel_bench()?)?;
    let limits = Limits {
        start: Instant::now(),
        budget: entrants.limits.budget.map(|budget| budget.mul_f64(BUDGET_SHARE)),
        evaluations: entrants.limits.evaluations.take(),
        ..entrants.limits
    };
    let (listing, others) = (entrants.listing.take(), std::mem::take(&mut entrants.others));
    let incumbent = entrants.incumbent.clone();
    let (selection, tally) = find_winners(
        &mut kernel,
        Entrants { listing, incumbent, favourites: Vec::new(), others, limits },
    )?;
    let mut points = shortlist(&mut kernel, &selection, &tally.searched.columns)?;
    entrants.favourites =
        selection.rule.winners.iter().map(|&column| kernel.point(column).clone()).collect();

    let is_right = |point: &Point| {
        kernel.column_of(point).is_some_and(|column| kernel.failure(column).is_none())
    };
    entrants.incumbent.take_if(|old| !old.choice.places.iter().all(is_right));
    points.extend(entrants.incumbent.iter().flat_map(|old| old.choice.places.clone()));
    output::note(&format!("the program has the last word; configurations: {}", points.len()));
    entrants.listing = Some(Listing { points: points.into_iter().collect(), left_out: Vec::new() });
    program.kernels_files = kernel.bench.files_read()?;
    Summary::new(
        &kernel,
        &Findings::new(&kernel, &selection, &inputs.target.file.profile())?,
        &tally,
    )
}

/// The default, the winners, and the fastest of the others that were `evaluated`. All have passed
/// every check of the kernel.
fn shortlist(
    evaluator: &mut Evaluator<'_>,
    selection: &Selection,
    evaluated: &BTreeSet<Column>,
) -> Result<BTreeSet<Point>> {
    let rows = evaluator.searched.clone();
    let micros = |column| evaluator.timings.mean_micros(column, &rows);
    let mut ranking: Vec<(f64, Column)> =
        evaluated.iter().filter_map(|&column| Some((micros(column)?, column))).collect();
    ranking.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut chosen: BTreeSet<Column> =
        selection.rule.winners.iter().copied().chain([DEFAULT]).collect();
    let most = chosen.len() + MOST_RUNNERS_UP;
    for (_, column) in ranking.into_iter().take_while(|&(_, column)| column != DEFAULT) {
        let is_new =
            chosen.iter().all(|&other| evaluator.identity(other) != evaluator.identity(column));
        if is_new && chosen.len() < most {
            evaluator.repeat(&[column], &rows)?;
            if evaluator.failure(column).is_none() {
                chosen.insert(column);
            }
        }
    }
    Ok(chosen.into_iter().map(|column| evaluator.point(column).clone()).collect())
}
