//! What a search saw of each parameter, which the profile keeps for `probe report`.

use crate::tune::evaluator::Evaluator;
use crate::tune::strategy::Model;
use crate::tune::timings::Column;
use anyhow::Result;
use gpu_consts_data::{Scalar, Sweep};
use std::collections::{BTreeMap, BTreeSet};

/// Of a parameter with more values the fastest are kept, so that a profile stays small.
const MAX_VALUES: usize = 32;
/// A plot needs no more.
const SIGNIFICANT_DIGITS: usize = 4;

/// For each parameter of which `columns` have several values.
pub fn sweeps(evaluator: &Evaluator<'_>, columns: &BTreeSet<Column>) -> Result<Vec<Sweep>> {
    let space = &evaluator.space.spec.space;
    let (failed, right): (Vec<Column>, Vec<Column>) =
        columns.iter().partition(|&&column| evaluator.failure(column).is_some());
    let of_kernels =
        BTreeMap::from_iter(right.iter().map(|&column| (column, evaluator.kernel_micros(column))));
    let mut model = Model::new(space.len());
    for &column in &right {
        model.add(evaluator.point(column), of_kernels[&column].clone());
    }
    let mut sweeps = Vec::new();
    for (axis, parameter) in space.iter().enumerate() {
        // One build tries values for several kernels, so the whole time would mix their effects.
        let kernels = if model.knows(axis) {
            Vec::from_iter(model.kernels_of(axis).iter().cloned())
        } else {
            Vec::new()
        };
        let micros = |column: Column| {
            let whole = evaluator.timings.mean_micros(column, &evaluator.searched)?;
            let own = &of_kernels[&column];
            Some(if kernels.is_empty() {
                whole
            } else {
                kernels.iter().filter_map(|name| own.get(name)).sum()
            })
        };
        let (mut timed, mut failed_values) = (Vec::new(), Vec::new());
        for (place, value) in parameter.values.iter().enumerate() {
            let has_value = |column: &Column| evaluator.point(*column)[axis] == place;
            match right.iter().copied().filter(has_value).filter_map(micros).min_by(f64::total_cmp)
            {
                Some(least) => timed.push((
                    value.clone(),
                    format!("{least:.*e}", SIGNIFICANT_DIGITS - 1).parse::<f64>()?,
                )),
                None if failed.iter().any(has_value) && !right.iter().any(has_value) => {
                    failed_values.push(value.clone())
                }
                None => {}
            }
        }
        timed.sort_by(|a, b| a.1.total_cmp(&b.1));
        timed.truncate(MAX_VALUES);
        failed_values.truncate(MAX_VALUES);
        // Texts and flags stay in the order of their times.
        let number = |value: &Scalar| value.number().unwrap_or(0.0);
        timed.sort_by(|a, b| number(&a.0).total_cmp(&number(&b.0)));
        if timed.len() + failed_values.len() > 1 {
            let (values, micros) = timed.into_iter().unzip();
            sweeps.push(Sweep {
                parameter: parameter.name.clone(),
                values,
                micros,
                failed: failed_values,
                kernels,
            });
        }
    }
    Ok(sweeps)
}
