//! Each kernel of a program, before and after.

use super::rounded;
use crate::statistics::geometric_mean;
use crate::tune::evaluator::Evaluator;
use crate::tune::timings::{Column, DEFAULT};
use crate::units;
use anyhow::Result;
use serde_json::Value;
use std::collections::BTreeSet;

/// Kernels with less of the program's time than this, before and after, are shown as one.
const FOLDED_SHARE: f64 = 0.01;

/// A time is 0 where the kernel did not run.
pub struct Change {
    pub name: String,
    pub micros: f64,
    pub default_micros: f64,
}

/// With the dearest of the default first. As the total is, each time is a geometric mean over the
/// workloads of the search. There are none unless a program was timed.
pub fn changes(evaluator: &Evaluator<'_>, winner: Column) -> Vec<Change> {
    let kernels = |column: Column| {
        let measurements = evaluator
            .searched
            .iter()
            .filter_map(move |&row| evaluator.timings.measurement(column, row));
        measurements.flat_map(|measurement| &measurement.program_kernels)
    };
    let micros = |column: Column, name: &str| {
        let times: Vec<f64> = kernels(column)
            .filter(|kernel| kernel.name == name)
            .map(|kernel| kernel.micros)
            .collect();
        if times.is_empty() { 0.0 } else { geometric_mean(times) }
    };
    let names: BTreeSet<&str> =
        kernels(DEFAULT).chain(kernels(winner)).map(|kernel| &*kernel.name).collect();
    let change = |name: &str| Change {
        name: name.to_owned(),
        micros: micros(winner, name),
        default_micros: micros(DEFAULT, name),
    };
    let mut changes: Vec<Change> = names.into_iter().map(change).collect();
    changes.sort_by(|a, b| b.default_micros.total_cmp(&a.default_micros));
    changes
}

pub fn json(changes: &[Change]) -> Result<Value> {
    let object = |Change { name, micros, default_micros }: &Change| {
        Ok(
            serde_json::json!({ "name": name, "micros": rounded(*micros)?, "default_micros": rounded(*default_micros)? }),
        )
    };
    changes.iter().map(object).collect()
}

pub fn lines(changes: &[Change]) -> String {
    let least_micros =
        FOLDED_SHARE * changes.iter().map(|change| change.default_micros).sum::<f64>();
    let (mut shown, mut folded): (Vec<&Change>, Vec<&Change>) =
        changes.iter().partition(|change| change.micros.max(change.default_micros) >= least_micros);
    if folded.len() == 1 {
        shown.append(&mut folded);
    }
    let rest = Change {
        name: format!("{} more", folded.len()),
        micros: folded.iter().map(|change| change.micros).sum(),
        default_micros: folded.iter().map(|change| change.default_micros).sum(),
    };
    shown.extend((!folded.is_empty()).then_some(&rest));
    let line = |change: &&Change| {
        format!(
            "{} -> {}: {}",
            units::micros(change.default_micros),
            units::micros(change.micros),
            change.name
        )
    };
    shown.iter().map(line).collect::<Vec<_>>().join("\n")
}
