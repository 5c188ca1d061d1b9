//! `probe check --measure`: holds new curves against a profile's measured values.

use crate::curves::Curves;
use crate::interpret::agreement::{Agreement, agreement};
use crate::interpret::{Results, interpret, value_of};
use crate::{output, units};
use anyhow::{Result, ensure};
use gpu_consts::Field;
use gpu_consts_core::internal::{Follows, Tolerance, Unit};
use gpu_consts_data::{Conditions, Measurement, ProfileFile};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Confirmed,
    Drift,
    /// A speed differs, and so does the clock or the driver.
    OtherConditions,
    /// The link differs, which says nothing of the GPU.
    Host,
    Inconclusive,
}

impl Outcome {
    fn word(self) -> &'static str {
        match self {
            Outcome::Confirmed => "confirmed",
            Outcome::Drift => "drift",
            Outcome::OtherConditions => "other conditions",
            Outcome::Host => "depends on the host",
            Outcome::Inconclusive => "inconclusive",
        }
    }
}

/// Prints what is not confirmed, and says whether the GPU is what `file` promises.
pub fn report(file: &ProfileFile, curves: &Curves) -> Result<bool> {
    let results = interpret(curves);
    let mut rows = vec![["value", "profile", "now", "tolerance", ""].map(String::from)];
    let (mut outcomes, mut changes) = (BTreeMap::new(), BTreeSet::new());
    for (&field, &old) in &file.measured {
        let Some(tolerance) = field.row().measured.map(|how| how.tolerance) else { continue };
        let new = results.get(&field).and_then(|result| result.as_ref().ok().copied());
        let changed = changed_conditions(file.conditions_of(field), &curves.driver, &results);
        let outcome = outcome(tolerance, old, new, !changed.is_empty());
        if outcome != Outcome::Confirmed {
            rows.push([
                field.key().to_owned(),
                units::measurement(field, old),
                new.map_or("-".to_owned(), |new| units::measurement(field, new)),
                tolerance.between_boards.to_string(),
                outcome.word().to_owned(),
            ]);
        }
        changes.extend(changed);
        outcomes.insert(field, outcome);
    }
    changes.iter().try_for_each(|change| output::print(&format!("other conditions: {change}")))?;
    if rows.len() > 1 {
        output::print(&output::table(rows))?;
    }
    verdict(&outcomes)
}

fn verdict(outcomes: &BTreeMap<Field, Outcome>) -> Result<bool> {
    let count = |wanted: Outcome| outcomes.values().filter(|&&outcome| outcome == wanted).count();
    let (confirmed, drifted) = (count(Outcome::Confirmed), count(Outcome::Drift));
    output::print(&format!(
        "{confirmed} of {} measured values are confirmed, and {drifted} drifted",
        outcomes.len()
    ))?;
    if drifted > 0 {
        return Ok(false);
    }
    ensure!(
        count(Outcome::OtherConditions) == 0,
        "speeds differ, but so do the conditions, so this is no verdict on drift; restore them, or record again"
    );
    let fix = "free the GPU's memory, and try again";
    ensure!(2 * confirmed > outcomes.len(), "most measurements were inconclusive; {fix}");
    // A sick GPU shows in its rates, so without one of them there is no verdict.
    let open_rate = outcomes.iter().find(|&(field, &outcome)| {
        outcome == Outcome::Inconclusive
            && matches!(field.row().unit, Unit::MbPerS | Unit::GflopPerS)
    });
    if let Some((field, _)) = open_rate {
        anyhow::bail!("{} was inconclusive, so this is no verdict on drift; {fix}", field.key());
    }
    Ok(true)
}

fn outcome(
    tolerance: Tolerance,
    old: Measurement,
    new: Option<Measurement>,
    has_other_conditions: bool,
) -> Outcome {
    let agreement =
        new.map_or(Agreement::Open, |new| agreement(tolerance.between_boards, old, new));
    match (agreement, tolerance.follows) {
        (Agreement::Confirms, _) => Outcome::Confirmed,
        (_, Follows::Host) => Outcome::Host,
        (Agreement::Open, _) => Outcome::Inconclusive,
        (Agreement::Contradicts, Follows::Conditions) if has_other_conditions => {
            Outcome::OtherConditions
        }
        (Agreement::Contradicts, _) => Outcome::Drift,
    }
}

fn changed_conditions(old: &Conditions, driver: &str, results: &Results) -> Vec<String> {
    let field = Field::ReachedClockKhz;
    let now = value_of(results, field);
    let is_same = |old: u64| {
        let margin = field.row().measured.map(|how| how.tolerance.between_boards);
        margin.zip(now).is_some_and(|(margin, now)| margin.confirms(old, now))
    };
    let clock = old.clock_khz.filter(|&old| !is_same(old)).map(|old| {
        let now = now.map_or("unsteady".to_owned(), |khz| units::quantity(field, khz));
        format!("the clock was {}, and is {now}", units::quantity(field, old))
    });
    let old_driver = old.driver.as_ref().filter(|old| *old != driver);
    let driver =
        old_driver.map(|old| format!("the driver was for CUDA {old}, and is for {driver}"));
    clock.into_iter().chain(driver).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::curves::recorded;
    use gpu_consts_data::builtin;

    fn verdict(change: impl Fn(&mut ProfileFile)) -> Option<bool> {
        let mut file = builtin::load("h200").unwrap();
        change(&mut file);
        report(&file, &recorded("h200")).ok()
    }

    fn set(file: &mut ProfileFile, field: Field, value: u64) {
        file.measured.insert(field, Measurement::Value { value, spread_percent: 0.0 });
    }

    #[test]
    fn drift_is_told_from_other_conditions() {
        let slower_and_throttled = |file: &mut ProfileFile| {
            set(file, Field::L2ReadMbPerS, 5_000_000);
            file.conditions.clock_khz = Some(1_000_000);
        };
        assert_eq!(verdict(|_| ()), Some(true));
        assert_eq!(verdict(|file| file.conditions.driver = Some("12.2".to_owned())), Some(true));
        assert_eq!(verdict(|file| set(file, Field::L2ReadMbPerS, 5_000_000)), Some(false));
        assert_eq!(verdict(slower_and_throttled), None);
        // No clock explains another line.
        let with_another_line = |file: &mut ProfileFile| {
            slower_and_throttled(file);
            set(file, Field::L2LineBytes, 64);
        };
        assert_eq!(verdict(with_another_line), Some(false));
    }

    /// The values are those of other healthy boards, and of the H100's spread of bytes in flight.
    #[test]
    fn another_healthy_board_has_not_drifted() {
        let another_board = |file: &mut ProfileFile| {
            set(file, Field::DramLatencyCycles, 665);
            set(file, Field::DramReadMbPerS, 4_615_000);
            set(file, Field::L2FarLatencyCycles, 513);
            set(file, Field::InFlightPerSmBytes, 32256 * 245 / 300);
        };
        assert_eq!(verdict(another_board), Some(true));
    }

    #[test]
    fn the_hosts_link_never_drifts_but_a_clusters_latency_does() {
        let verdict = |field: Field| {
            let mut curves = recorded("h200");
            for (pass, later) in
                curves.passes.iter_mut().zip(recorded("h200-other-memories").passes)
            {
                pass.rates.extend(later.rates);
                *pass.rates.get_mut(field.key()).unwrap() *= 3.0;
            }
            report(&builtin::load("h200").unwrap(), &curves).ok()
        };
        for field in [Field::MappedReadMbPerS, Field::MappedWriteMbPerS, Field::MappedLatencyCycles]
        {
            assert_eq!(verdict(field), Some(true));
        }
        assert_eq!(verdict(Field::ClusterSharedLatencyCycles), Some(false));
    }

    #[test]
    fn halved_bandwidth_never_passes_even_as_a_bound() {
        let file = builtin::load("h200").unwrap();
        let mut curves = recorded("h200");
        for pass in &mut curves.passes {
            *pass.rates.get_mut(Field::DramReadMbPerS.key()).unwrap() /= 2.0;
            pass.read_by_in_flight.iter_mut().for_each(|(_, rate)| *rate /= 2.0);
        }
        assert_eq!(report(&file, &curves).ok(), Some(false));
        curves.arena_bytes = 400 << 20;
        let error = report(&file, &curves).unwrap_err().to_string();
        assert!(error.contains("dram_read_mb_per_s was inconclusive"), "{error}");
    }
}
