//! Each kernel of a program, before and after.

use super::rounded;
use crate::tune::evaluator::Evaluator;
use crate::tune::timings::{Column, DEFAULT};
use crate::units;
use anyhow::Result;
use gpu_consts_data::KernelTimes;
use serde_json::Value;
use std::collections::BTreeSet;

/// Kernels with less of the program's time than this, before and after, are shown as one.
const FOLDED_SHARE: f64 = 0.01;
/// A profile keeps the dearest, so that it stays small.
const MAX_STORED: usize = 24;

/// With the dearest of the default first. As the total is, each time is a geometric mean over the
/// workloads of the search. There are none unless a program was timed.
pub fn changes(evaluator: &Evaluator<'_>, winner: Column) -> Vec<KernelTimes> {
    let [after, before] = [winner, DEFAULT].map(|column| evaluator.kernel_micros(column));
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let change = |name: &String| KernelTimes {
        name: name.clone(),
        micros: after.get(name).copied().unwrap_or(0.0),
        default_micros: before.get(name).copied().unwrap_or(0.0),
    };
    let mut changes: Vec<KernelTimes> = names.into_iter().map(change).collect();
    changes.sort_by(|a, b| b.default_micros.total_cmp(&a.default_micros));
    changes
}

/// Those that a profile keeps.
pub fn stored(changes: &[KernelTimes]) -> Result<Vec<KernelTimes>> {
    let round = |KernelTimes { name, micros, default_micros }: &KernelTimes| {
        Ok(KernelTimes {
            name: name.clone(),
            micros: rounded(*micros)?,
            default_micros: rounded(*default_micros)?,
        })
    };
    changes
        .iter()
        .filter(|change| !change.name.trim().is_empty())
        .take(MAX_STORED)
        .map(round)
        .collect()
}

pub fn json(changes: &[KernelTimes]) -> Result<Value> {
    let object = |KernelTimes { name, micros, default_micros }: &KernelTimes| {
        Ok(
            serde_json::json!({ "name": name, "micros": rounded(*micros)?, "default_micros": rounded(*default_micros)? }),
        )
    };
    changes.iter().map(object).collect()
}

pub fn lines(changes: &[KernelTimes]) -> String {
    let least_micros =
        FOLDED_SHARE * changes.iter().map(|change| change.default_micros).sum::<f64>();
    let (mut shown, mut folded): (Vec<&KernelTimes>, Vec<&KernelTimes>) =
        changes.iter().partition(|change| change.micros.max(change.default_micros) >= least_micros);
    if folded.len() == 1 {
        shown.append(&mut folded);
    }
    let rest = KernelTimes {
        name: format!("{} more", folded.len()),
        micros: folded.iter().map(|change| change.micros).sum(),
        default_micros: folded.iter().map(|change| change.default_micros).sum(),
    };
    shown.extend((!folded.is_empty()).then_some(&rest));
    let line = |change: &&KernelTimes| {
        format!(
            "{} -> {}: {}",
            units::micros(change.default_micros),
            units::micros(change.micros),
            change.name
        )
    };
    shown.iter().map(line).collect::<Vec<_>>().join("\n")
}
