//! What `probe tune` says of a spec beside its winner.

use super::evaluator::Evaluator;
use super::outcome::{FailedDefault, FailureKind};
use super::sizes::Domain;
use super::strategy::Point;
use super::timings::Column;
use crate::output;
use anyhow::{Result, anyhow, ensure};
use gpu_consts_data::spec::Spec;
use std::collections::{BTreeMap, BTreeSet};

/// Refuses what is plainly misread, and warns of what may be meant.
pub fn refuse_misreadings(spec: &Spec, sources: &[Vec<u8>]) -> Result<()> {
    let (plain, others): (Vec<_>, Vec<_>) =
        spec.doubts(sources).into_iter().partition(|doubt| doubt.is_plain);
    others.iter().for_each(|doubt| output::warn(&doubt.message));
    let messages: Vec<String> = plain.into_iter().map(|doubt| doubt.message).collect();
    ensure!(messages.is_empty(), "{}", messages.join("\n"));
    Ok(())
}

/// Of each parameter that made no difference wherever two configurations differed in it alone.
pub fn warn_of_idle_parameters(evaluator: &Evaluator<'_>, evaluated: &BTreeSet<Column>) {
    let space = evaluator.space;
    for (place, parameter) in space.spec.space.iter().enumerate() {
        let mut neighbours: BTreeMap<Point, Vec<Option<&str>>> = BTreeMap::new();
        for &column in evaluated {
            let mut others = evaluator.point(column).clone();
            others.remove(place);
            neighbours.entry(others).or_default().push(evaluator.identity(column));
        }
        // What did not compile tells nothing, unless another value does compile.
        neighbours
            .retain(|_, identities| identities.len() > 1 && identities.iter().any(Option::is_some));
        let are_alike =
            |identities: &Vec<Option<&str>>| identities.iter().all(|one| *one == identities[0]);
        if !neighbours.is_empty() && neighbours.values().all(are_alike) {
            let message = format!(
                "`{}` changes neither the code nor the launch, so its value in the winner means nothing; \
                 see whether the source spells it so, or remove it",
                parameter.name
            );
            output::warn(&space.spec.at_line(parameter.line, message));
        }
    }
}

pub fn warn_of_failed_incumbents(evaluator: &Evaluator<'_>, incumbents: &[Point]) {
    for point in incumbents {
        if let Some(failure) =
            evaluator.column_of(point).and_then(|column| evaluator.failure(column))
        {
            output::warn(&format!(
                "the old winner, {}, {} and is replaced; build again whatever has it compiled in",
                evaluator.space.describe(point),
                failure.kind.phrase()
            ));
        }
    }
}

/// Adds to the failure of a default that a range may be too wide for it.
pub fn blame_range(spec: &Spec, error: anyhow::Error) -> anyhow::Error {
    let has_run = error
        .downcast_ref::<FailedDefault>()
        .is_some_and(|failed| failed.kind != FailureKind::Compile);
    let Some(range) = Domain::new(spec).first_range().filter(|_| has_run) else { return error };
    let fix = "the default must work at every size of a range; if no configuration does, narrow the range or give it `multiple_of`";
    anyhow!("{error}\n{}", spec.at_line(range.line, fix))
}
