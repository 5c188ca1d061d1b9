//! The keys `winners`, `rule` and `times` of a profile's `[tuned.NAME]`.

use super::Reader;
use super::values::{Entry, ordered_entries};
use crate::spec::MOST_WINNERS;
use crate::{Branch, BySize, Condition, Scalar, TimedSize};
use std::collections::BTreeMap;

pub(super) const FIX: &str = "remove the table, and run `probe tune` again";
/// Each is written out in the generated code.
const MOST_CONDITIONAL_LINES: usize = 256;

// `None` means that a fault was noted.
impl Reader<'_> {
    pub(super) fn by_size(
        &mut self,
        best: &BTreeMap<String, Scalar>,
        [winners, rule]: [Entry<'_>; 2],
        times: Option<Entry<'_>>,
    ) -> Option<BySize> {
        let stored =
            self.each(winners, |reader, item| reader.named_scalars(item, "{ VEC = 4 }"))?;
        if stored.first() != Some(best) || stored.len() > MOST_WINNERS {
            return self.faults.refuse(
                winners,
                &format!("must start with `best`, and hold at most {MOST_WINNERS}; {FIX}"),
            );
        }
        let branches = self.each(rule, |reader, item| reader.branch(item, stored.len()))?;
        if let Some(complaint) = fault_of_rule(&branches) {
            return self.faults.refuse(rule, &format!("{complaint}; {FIX}"));
        }
        let times = times.map_or(Some(Vec::new()), |times| {
            self.each(times, |reader, item| reader.timed_size(item, stored.len()))
        })?;
        Some(BySize { winners: stored, rule: branches, times })
    }

    pub(super) fn each<T>(
        &mut self,
        list: Entry<'_>,
        read: impl Fn(&mut Self, Entry<'_>) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut values = Vec::new();
        for item in self.faults.items(list, "[{ ... }]")? {
            values.push(read(self, item)?);
        }
        Some(values)
    }

    fn branch(&mut self, entry: Entry<'_>, winner_count: usize) -> Option<Branch> {
        let table = self.faults.table(entry, "{ up_to = { n = 64 }, winner = 1 }")?;
        let [up_to, require, Some(winner)] =
            self.parts(entry, table, ["up_to", "require", "winner"])
        else {
            return self.faults.refuse(entry, &format!("has a line without `winner`; {FIX}"));
        };
        let winner = self.faults.number(winner, (0, winner_count as u64 - 1))? as usize;
        let up_to = up_to.map_or(Some(Vec::new()), |sizes| self.sizes(sizes))?;
        let Some(require) = require else { return Some(Branch { up_to, require: None, winner }) };
        match Condition::parse(&self.faults.text(require)?) {
            Ok(condition) => Some(Branch { up_to, require: Some(condition), winner }),
            Err(reason) => {
                self.faults.refuse(require, &format!("is no condition on the sizes: {reason}"))
            }
        }
    }

    fn timed_size(&mut self, entry: Entry<'_>, winner_count: usize) -> Option<TimedSize> {
        let table = self
            .faults
            .table(entry, "{ at = { n = 64 }, micros = [2.5], default_micros = 3.0 }")?;
        let [Some(at), Some(micros), Some(default_micros)] =
            self.parts(entry, table, ["at", "micros", "default_micros"])
        else {
            return self.faults.refuse(
                entry,
                &format!("has a line without `at`, `micros` or `default_micros`; {FIX}"),
            );
        };
        let times = self.each(micros, |reader, item| reader.faults.not_negative(item))?;
        if times.len() != winner_count {
            return self.faults.refuse(micros, &format!("must have a time for each winner; {FIX}"));
        }
        Some(TimedSize {
            at: self.sizes(at)?,
            micros: times,
            default_micros: self.faults.positive(default_micros)?,
        })
    }

    /// In the order of the file.
    fn sizes(&mut self, entry: Entry<'_>) -> Option<Vec<(String, i64)>> {
        let mut sizes = Vec::new();
        for size in ordered_entries(self.faults.table(entry, "{ n = 64 }")?) {
            let value = self.faults.number(size, (0, i64::MAX as u64))?;
            sizes.push((size.key.to_owned(), value as i64));
        }
        Some(sizes)
    }
}

fn fault_of_rule(rule: &[Branch]) -> Option<String> {
    if !rule.last().is_some_and(Branch::always_holds) {
        return Some(
            "must end in a line without `up_to` or `require`, for all other sizes".to_owned(),
        );
    }
    let conditional: Vec<&Branch> = rule.iter().filter(|line| line.require.is_some()).collect();
    if conditional.len() > MOST_CONDITIONAL_LINES {
        return Some(format!("has more than {MOST_CONDITIONAL_LINES} lines with a `require`"));
    }
    for Branch { require, winner, .. } in conditional {
        if *winner == 0 {
            return Some(
                "has a `require` for winner 0, which serves where no other may".to_owned(),
            );
        }
        if rule.iter().any(|line| line.winner == *winner && line.require != *require) {
            return Some(format!("must have the same `require` on each line of winner {winner}"));
        }
    }
    None
}
