//! Winners by size for people, as JSON, and as the profile holds them.

use super::{Findings, mean_micros, needs, parameters, rounded, time};
use crate::statistics::geometric_mean;
use crate::tune::evaluator::Evaluator;
use crate::tune::select::Selection;
use crate::tune::timings::{Column, DEFAULT, Row};
use crate::units;
use anyhow::Result;
use gpu_consts_data::{BySize, TimedSize};
use serde_json::{Map, Value, json};

/// A plot needs no more.
const PLOTTED_DIGITS: usize = 3;
/// What a profile has for a winner at sizes where it is not valid.
const NOT_VALID_MICROS: f64 = 0.0;

pub fn findings(evaluator: &Evaluator<'_>, selection: &Selection) -> Result<Findings> {
    let Selection { rule, surveyed, .. } = selection;
    let space = evaluator.space;
    let points = || rule.winners.iter().map(|&column| evaluator.point(column));
    let micros = served_micros(evaluator, selection, surveyed)?;
    let default_micros = mean_micros(evaluator, DEFAULT, surveyed)?;
    let checked = checked_rows(evaluator, selection);

    let mut total = time(micros, default_micros);
    let mut rows = vec![["winner".to_owned(), space.describe(evaluator.point(rule.winners[0]))]];
    let mut by_size = None;
    if space.spec.winners.is_some() {
        // Its choice also weighed its worst sizes, so on average the first winner can be faster.
        let [chosen, first] = [selection.best_alone, rule.winners[0]];
        let first_micros = mean_micros(evaluator, first, surveyed)?;
        let chosen_micros = evaluator.timings.mean_micros(chosen, surveyed);
        let alone =
            if chosen_micros.is_some_and(|micros| micros < first_micros) { chosen } else { first };
        total += &format!(
            ", and {:.2} times as one winner for all",
            mean_micros(evaluator, alone, surveyed)? / micros
        );
        let stored = BySize {
            winners: points().map(|point| space.named_values(point)).collect(),
            rule: rule.branches.clone(),
            times: plotted_times(evaluator, &rule.winners, &checked)?,
        };
        rows = winner_rows(evaluator, selection, alone)?;
        rows.push(["rule".to_owned(), units::rule(&stored.rule)]);
        by_size = Some(stored);
    }
    if space.spec.winners.is_none() {
        rows.extend(needs(evaluator, rule.winners[0]).map(|needs| ["needs".to_owned(), needs]));
    }
    rows.push(["time".to_owned(), total]);
    rows.push([
        "checked".to_owned(),
        format!("at {} sizes; any other size is unchecked", checked.len()),
    ]);

    let timed = |&row: &Row| {
        let named = space.spec.sizes.iter().zip(&evaluator.timings.workload(row).sizes);
        Ok(json!({
            "sizes": Map::from_iter(named.map(|(size, &value)| (size.name.clone(), value.into()))),
            "winner": rule.index_in(evaluator, row),
            "micros": rounded(served_micros(evaluator, selection, &[row])?)?,
            "default_micros": rounded(mean_micros(evaluator, DEFAULT, &[row])?)?,
        }))
    };
    let winners = points().map(|point| parameters(space, point).map(Value::from));
    let json = Map::from_iter([
        ("winners".to_owned(), winners.collect::<Result<_>>()?),
        ("sizes".to_owned(), checked.iter().map(timed).collect::<Result<_>>()?),
    ]);
    Ok(Findings {
        kernels: Vec::new(),
        best: evaluator.point(rule.winners[0]).clone(),
        micros: rounded(micros)?,
        default_micros: rounded(default_micros)?,
        by_size,
        rows,
        json,
    })
}

/// The geometric mean over `rows` of the time of the winner that serves each.
fn served_micros(evaluator: &Evaluator<'_>, selection: &Selection, rows: &[Row]) -> Result<f64> {
    let served =
        |&row: &Row| mean_micros(evaluator, selection.rule.winner_in(evaluator, row), &[row]);
    Ok(geometric_mean(rows.iter().map(served).collect::<Result<Vec<_>>>()?))
}

/// Those in which the default and every valid winner were timed, in the order of their sizes.
fn checked_rows(evaluator: &Evaluator<'_>, selection: &Selection) -> Vec<Row> {
    let mut rows = evaluator.timings.rows();
    rows.retain(|&row| {
        let mut columns = selection.rule.winners.iter().chain([&DEFAULT]);
        columns.all(|&column| {
            evaluator.timings.micros(column, row).is_some() || !evaluator.is_valid(column, row)
        })
    });
    rows.sort_by_key(|&row| evaluator.timings.workload(row));
    rows
}

/// What each winner gains where it serves, over the best one `alone` and over the default.
fn winner_rows(
    evaluator: &Evaluator<'_>,
    selection: &Selection,
    alone: Column,
) -> Result<Vec<[String; 2]>> {
    let Selection { rule, surveyed, .. } = selection;
    let describe = |(index, &column): (usize, &Column)| {
        let own = rule.rows_of(evaluator, column, surveyed);
        let gain_over = |other| {
            anyhow::Ok(mean_micros(evaluator, other, &own)? / mean_micros(evaluator, column, &own)?)
        };
        let gains = match own.len() {
            0 => "only beside a border, or where no other may serve".to_owned(),
            count => format!(
                "at {count} of {} sizes, {:.2} times as fast as one winner and {:.2} times as the default",
                surveyed.len(),
                gain_over(alone)?,
                gain_over(DEFAULT)?
            ),
        };
        let name = evaluator.space.describe(evaluator.point(column));
        let needs =
            needs(evaluator, column).map(|needs| format!("\nneeds {needs}")).unwrap_or_default();
        Ok([format!("winner {index}"), format!("{name}{needs}\n{gains}")])
    };
    rule.winners.iter().enumerate().map(describe).collect()
}

/// The times along each size.
fn plotted_times(
    evaluator: &Evaluator<'_>,
    winners: &[Column],
    checked: &[Row],
) -> Result<Vec<TimedSize>> {
    let Evaluator { space, timings, .. } = evaluator;
    let plotted = |row: Row| {
        let short = |column: Column| {
            format!(
                "{:.*e}",
                PLOTTED_DIGITS - 1,
                timings.micros(column, row).unwrap_or(NOT_VALID_MICROS)
            )
            .parse()
        };
        let named = space.spec.sizes.iter().zip(&timings.workload(row).sizes);
        Ok(TimedSize {
            at: named
                .filter(|(size, _)| size.values.len() > 1)
                .map(|(size, &value)| (size.name.clone(), value))
                .collect(),
            micros: winners.iter().map(|&column| short(column)).collect::<Result<_, _>>()?,
            default_micros: short(DEFAULT)?,
        })
    };
    let rows = space.domain.lines().into_iter().filter_map(|sizes| timings.find_row(&sizes.into()));
    rows.filter(|row| checked.contains(row)).map(plotted).collect()
}
