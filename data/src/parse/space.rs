//! `[space]` and `[sizes]` of a spec.

use super::faults::Faults;
use super::values::{Entry, entries, ordered_entries};
use crate::constants::names_beside_parameters;
use crate::render::DEFAULT_PREFIX;
use crate::spec::{Parameter, Size, Spec};
use crate::{Constant, InC, Scalar};
use std::collections::BTreeSet;
use toml::de::DeTable;

const MOST_PARAMETERS: usize = 64;
/// Each combination of sizes has its own buffers, and multiplies the time of every configuration.
const MOST_SIZE_COMBINATIONS: usize = 64;
/// With more, the sizes that can be timed lie too far apart to tell anything of those between.
const MOST_RANGES: usize = 4;
/// More than a GPU's memory has elements.
const LARGEST_OF_A_RANGE: u64 = 1 << 40;
const RANGE_KEYS: [&str; 3] = ["from", "to", "multiple_of"];
/// What the key `winners` generates, in any letter case.
const NAMES_OF_WINNERS: [&str; 6] =
    ["WINNER", "WINNERS", "WINNER_FOR", "WINNER_COUNT", "WINNER_RULE", "WINNER_SIZES"];

impl Faults<'_> {
    pub(super) fn space(&mut self, entry: Entry<'_>) -> Option<Vec<Parameter>> {
        let keys = self.in_order(entry, "[space]")?;
        if !(1..=MOST_PARAMETERS).contains(&keys.len()) {
            let example = "as in `THREADS = [128, 256]`";
            return self.refuse(
                entry,
                &format!("must have from 1 to {MOST_PARAMETERS} parameters, {example}"),
            );
        }
        Some(keys.iter().filter_map(|&entry| self.parameter(entry)).collect())
    }

    pub(super) fn sizes(&mut self, entry: Entry<'_>) -> Option<Vec<Size>> {
        let keys = self.in_order(entry, "[sizes]")?;
        let sizes: Vec<_> = keys.iter().filter_map(|&entry| self.size(entry)).collect();
        let (ranges, lists): (Vec<&Size>, Vec<&Size>) =
            sizes.iter().partition(|size| size.step.is_some());
        if let Some(Size { name, line, .. }) = ranges.get(MOST_RANGES) {
            self.add_at_line(*line, format!("`{name}` is a range too many, as {MOST_RANGES} are allowed; give it one value or a list"));
        }
        let combinations =
            lists.iter().fold(1usize, |count, size| count.saturating_mul(size.values.len()));
        if combinations > MOST_SIZE_COMBINATIONS {
            let limit = format!(
                "has more than {MOST_SIZE_COMBINATIONS} combinations; keep the typical ones"
            );
            return self.refuse(entry, &limit);
        }
        Some(sizes)
    }

    /// Sizes and parameters share expressions and the environment, and parameters become constants.
    pub(super) fn check_names(&mut self, document: &DeTable<'_>) {
        let (taken, mut spellings) = (names_beside_parameters(), BTreeSet::new());
        for parent in entries(document).filter(|entry| ["sizes", "space"].contains(&entry.key)) {
            let Some(table) = parent.value.as_table() else { continue };
            let mut capitals = BTreeSet::new();
            for entry in entries(table) {
                let name = entry.key.to_uppercase();
                if !self.is_new_identifier(entry, &mut capitals) {
                    continue;
                }
                if !spellings.insert(entry.key.to_owned()) {
                    self.complain(entry, "is both a size and a parameter; rename one");
                }
                let is_taken =
                    parent.key == "space" && (taken.contains(&name) || name.starts_with("USER_"));
                if is_taken || name.starts_with(DEFAULT_PREFIX) {
                    let fault = "is a name that the profile's constants use; rename it, and if your \
                        source needs the old name, define that as the new one";
                    self.complain(entry, fault);
                }
            }
        }
    }

    /// Only a key that no release had brings these names, so no released spec is refused here.
    pub(super) fn check_generated_names(&mut self, spec: &Spec) {
        let mut generated = spec.kernel_constants();
        let constants = spec.constants(&vec![0; spec.space.len()], false, "");
        let is_scoped =
            |constant: &&Constant| constant.in_c != InC::Define && constant.value.is_some();
        for constant in constants.iter().filter(is_scoped) {
            generated.push(spec.scope() + &constant.name.to_uppercase());
        }
        if spec.winners.is_some() {
            for name in NAMES_OF_WINNERS {
                generated.extend([name.to_owned(), spec.scope() + name]);
            }
            for Parameter { name, .. } in &spec.space {
                generated.push(format!("{}WINNERS_{}", spec.scope(), name.to_uppercase()));
            }
        }
        for Parameter { name, line, .. } in &spec.space {
            if generated.contains(&name.to_uppercase()) {
                self.add_at_line(
                    *line,
                    format!("`{name}` is a name that this spec generates; rename it"),
                );
            } else if spec.winners.is_some() && name.starts_with('_') {
                self.add_at_line(*line, format!("`{name}` becomes a field of `Winner`, which cannot start with `_` in Python; rename it"));
            }
        }
        for Size { name, line, values, .. } in
            spec.varying_sizes().filter(|_| spec.winners.is_some())
        {
            if name.starts_with('_') || values.iter().any(|&value| value < 0) {
                let message = format!(
                    "`{name}` is an argument of `winner_for`, so it cannot start with `_` or be below 0; change it"
                );
                self.add_at_line(*line, message);
            }
        }
    }

    fn in_order<'e>(&mut self, entry: Entry<'e>, form: &str) -> Option<Vec<Entry<'e>>> {
        let mut keys = ordered_entries(self.table(entry, form)?);
        keys.retain(|&key| !self.is_misplaced(key));
        Some(keys)
    }

    /// A list, or one value that stands for a list of one.
    fn values<'e>(&mut self, entry: Entry<'e>) -> Option<Vec<Entry<'e>>> {
        let items = if entry.value.is_array() { self.items(entry, "")? } else { vec![entry] };
        if items.is_empty() {
            return self.refuse(entry, "has no values; add one");
        }
        Some(items)
    }

    fn size(&mut self, entry: Entry<'_>) -> Option<Size> {
        if let Some(table) = entry.value.as_table() {
            return self.range(entry, table);
        }
        let mut values = Vec::new();
        for item in self.values(entry)? {
            let Some(value) = item.integer() else {
                return self.refuse(
                    entry,
                    "must hold whole numbers, as in `[1024, 4096]` or `{ from = 1, to = 4096 }`",
                );
            };
            if !values.contains(&value) {
                values.push(value);
            }
        }
        Some(Size {
            name: entry.key.to_owned(),
            line: self.line_number(entry.offset),
            values,
            step: None,
        })
    }

    fn range(&mut self, entry: Entry<'_>, table: &DeTable<'_>) -> Option<Size> {
        if let Some(unknown) = entries(table).find(|part| !RANGE_KEYS.contains(&part.key)) {
            return self.refuse(
                unknown,
                "is no key of a range; write `{ from = 8, to = 4096, multiple_of = 8 }`",
            );
        }
        let [Some(from), Some(to), step] =
            RANGE_KEYS.map(|key| entries(table).find(|part| part.key == key))
        else {
            return self
                .refuse(entry, "is a range without both ends; write `{ from = 1, to = 4096 }`");
        };
        let (from, to) = (
            self.number(from, (0, LARGEST_OF_A_RANGE))?,
            self.number(to, (0, LARGEST_OF_A_RANGE))?,
        );
        let step = step.map_or(Some(1), |step| self.number(step, (1, LARGEST_OF_A_RANGE)))?;
        if from > to {
            return self.refuse(
                entry,
                &format!("is empty, as it runs from {from} down to {to}; swap its ends"),
            );
        }
        let mut values = vec![from.next_multiple_of(step) as i64, (to / step * step) as i64];
        if values[0] > values[1] {
            return self.refuse(entry, &format!("holds no multiple of {step} from {from} to {to}; widen it, or lower `multiple_of`"));
        }
        values.dedup();
        Some(Size {
            name: entry.key.to_owned(),
            line: self.line_number(entry.offset),
            values,
            step: Some(step as i64),
        })
    }

    fn parameter(&mut self, entry: Entry<'_>) -> Option<Parameter> {
        let mut values = Vec::new();
        for item in self.values(entry)? {
            values.push(self.scalar(item)?);
        }
        let has = |rust_type: &&str| values.iter().any(|value| value.rust_type() == *rust_type);
        let types: Vec<&str> =
            ["&str", "bool", "f64", "i64", "usize"].into_iter().filter(has).collect();
        let rust_type = match types[..] {
            [only] => only,
            ["i64", "usize"] => "i64",
            ["f64", "i64" | "usize"] | ["f64", "i64", "usize"] => "f64",
            _ => {
                return self
                    .refuse(entry, "mixes types; use only numbers, only texts or only booleans");
            }
        };
        if rust_type == "f64" {
            values = values.iter().filter_map(Scalar::number).map(Scalar::Float).collect();
        }
        let mut seen = BTreeSet::new();
        if !values.iter().all(|value| seen.insert(format!("{value:?}"))) {
            return self.refuse(entry, "has a value twice; remove one");
        }
        Some(Parameter {
            name: entry.key.to_owned(),
            line: self.line_number(entry.offset),
            values,
            rust_type,
        })
    }
}
