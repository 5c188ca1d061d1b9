//! A section for each winner, and its time against size with the default and the borders.

use super::learned;
use super::plot::{Plot, Scale};
use crate::units;
use anyhow::Result;
use gpu_consts_data::{BySize, ProfileFile, TimedSize, winner_by_rule};
use html_escape::encode_safe;
use std::collections::BTreeSet;

pub fn sections(file: &ProfileFile) -> Result<String> {
    let mut text = String::new();
    for (name, winner) in &file.tuned {
        text += &format!(
            "<h2>The winner{} of {}</h2>\n<pre>{}</pre>\n",
            if winner.by_size.is_some() { "s" } else { "" },
            encode_safe(name),
            encode_safe(&units::winner(winner))
        );
        if let Some(by_size) = &winner.by_size {
            for (size, _) in by_size.times.first().into_iter().flat_map(|first| &first.at) {
                text += &along(by_size, size)?;
            }
        }
        text += &learned::section(winner);
    }
    Ok(text)
}

/// The plot of the most timings that differ in `size` alone.
fn along(by_size: &BySize, size: &str) -> Result<String> {
    let others = |timed: &TimedSize| {
        Vec::from_iter(timed.at.iter().filter(|(name, _)| name != size).cloned())
    };
    let line_of = |fixed: &Vec<(String, i64)>| {
        Vec::from_iter(by_size.times.iter().filter(|timed| others(timed) == *fixed))
    };
    let Some(fixed) = by_size.times.iter().map(others).max_by_key(|fixed| line_of(fixed).len())
    else {
        return Ok(String::new());
    };
    let value = |sizes: &[(String, i64)], name: &str| {
        sizes.iter().find(|(own, _)| own == name).map(|&(_, value)| value)
    };
    let curve = |micros: &dyn Fn(&TimedSize) -> f64| {
        let point = |timed: &TimedSize| Some((value(&timed.at, size)? as u64, micros(timed)));
        let mut curve: Vec<(u64, f64)> = line_of(&fixed).into_iter().filter_map(point).collect();
        // A winner has no time where it is not valid.
        curve.retain(|&(_, micros)| micros > 0.0);
        curve.sort_by_key(|&(x, _)| x);
        curve
    };
    let names: Vec<String> =
        (0..by_size.winners.len()).map(|index| format!("winner {index}")).collect();
    let mut series = vec![("default", curve(&|timed| timed.default_micros))];
    series.extend(
        names
            .iter()
            .enumerate()
            .map(|(index, name)| (&**name, curve(&|timed| timed.micros[index]))),
    );

    let winner_at = |x: i64| {
        winner_by_rule(
            &by_size.rule,
            |name| if name == size { Some(x) } else { value(&fixed, name) },
        )
    };
    let timed = line_of(&fixed).into_iter().map(|timed| &timed.at);
    let bounds = by_size.rule.iter().map(|branch| &branch.up_to);
    let marks =
        borders(timed.chain(bounds).filter_map(|sizes| value(sizes, size)).collect(), winner_at);

    let plot =
        Plot { x_label: size, y_label: "microseconds", scale: Scale::Doublings, series, marks };
    let conditions: String =
        fixed.iter().map(|(name, value)| format!(", at {name} = {value}")).collect();
    let caption = format!(
        "Time against {size}{conditions}. A line is a border, and the numbers beside it say who serves."
    );
    Ok(plot
        .svg()?
        .map(|svg| format!("<p>{}</p>\n{svg}\n", encode_safe(&caption)))
        .unwrap_or_default())
}

/// Where the winner changes between two of these `sizes`, each with the winner before it. The last
/// comes again with the winner after it.
fn borders(sizes: BTreeSet<i64>, winner_at: impl Fn(i64) -> usize) -> Vec<(u64, String)> {
    let (mut marks, mut last) = (Vec::new(), None);
    for (&below, &above) in sizes.iter().zip(sizes.iter().skip(1)) {
        let (before, after) = (winner_at(below), winner_at(above));
        if before == after {
            continue;
        }
        // A condition may end anywhere between the two.
        let (mut border, mut beyond) = (below, above);
        while beyond - border > 1 {
            let middle = border.midpoint(beyond);
            if winner_at(middle) == before {
                border = middle;
            } else {
                beyond = middle;
            }
        }
        marks.push((border as u64, before.to_string()));
        last = Some((border as u64, after.to_string()));
    }
    marks.extend(last);
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_border_lies_where_a_condition_ends() {
        let winner_at = |size: i64| usize::from(size <= 1000) + usize::from(size <= 64);
        let marks = borders([1, 64, 512, 4096].into(), winner_at);
        assert_eq!(marks, [(64, "2".to_owned()), (1000, "1".to_owned()), (1000, "0".to_owned())]);
    }
}
