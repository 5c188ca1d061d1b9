//! From TOML to a validated [`ProfileFile`], or to every fault with its line.

mod by_size;
mod cuda;
mod excerpt;
mod faults;
mod learned;
mod program;
mod space;
mod spec;
mod values;
mod winner;

pub(crate) use excerpt::parse_for;
pub(crate) use spec::parse_spec;

use crate::{
    Conditions, FORMAT, Fault, Measurement, ProfileFile, Published, Scalar, Section,
    contradictions, did_you_mean,
};
use faults::Faults;
use gpu_consts_core::{ComputeCapability, Field};
use std::collections::{BTreeMap, BTreeSet};
use toml::de::{DeTable, DeValue};
use values::{Entry, entries};

const HEADER_KEYS: [&str; 6] =
    ["format", "name", "device_name", "compute_capability", "standalone", "source"];
/// Those that are no [`Section`].
const OTHER_TABLES: [&str; 3] = ["conditions", "constants", "tuned"];
const REQUIRED_EXAMPLES: [(&str, &str); 4] = [
    ("format", "1"),
    ("name", "\"my-gpu\""),
    ("device_name", "\"Orin\""),
    ("compute_capability", "\"8.7\""),
];

/// Reads a profile's text.
///
/// # Errors
/// Every fault, in the order of the lines.
pub fn parse(text: &str) -> Result<ProfileFile, Vec<Fault>> {
    let (document, faults) = Faults::of_syntax(text);
    let is_whole = faults.is_empty();
    let mut reader = Reader {
        file: ProfileFile::new("", "", ComputeCapability::new(0, 0)),
        faults,
        offsets: Vec::new(),
    };
    reader.read(document.get_ref(), is_whole);
    reader.faults.finish().map(|()| reader.file)
}

struct Reader<'a> {
    file: ProfileFile,
    faults: Faults<'a>,
    /// Where each entry stands; `None` is the compute capability.
    offsets: Vec<(Option<(Section, Field)>, usize)>,
}

impl Reader<'_> {
    fn read(&mut self, document: &DeTable<'_>, is_whole: bool) {
        let format = entries(document).find(|entry| entry.key == "format");
        let format =
            format.and_then(|entry| Some((entry, self.faults.number(entry, (1, u64::MAX))?)));
        // Its other keys may well be right, so say nothing about them.
        if let Some((entry, newer)) = format.filter(|&(_, number)| number > FORMAT) {
            let message = format!(
                "format {newer} is newer than format {FORMAT}, which this release reads; upgrade \
                 gpu-consts and probe"
            );
            return self.faults.add(entry.offset, message);
        }
        for (key, example) in REQUIRED_EXAMPLES {
            if is_whole && !document.contains_key(key) {
                self.faults.add(
                    0,
                    format!("`{key}` is missing; add a line like `{key} = {example}` at the top"),
                );
            }
        }
        entries(document).for_each(|entry| self.read_top_level(entry).unwrap_or(()));
        let needed = self.file.format();
        if let Some((entry, older)) = format.filter(|&(_, number)| number < needed) {
            let message =
                format!("the file has keys that format {older} lacks; write `format = {needed}`");
            self.faults.add(entry.offset, message);
        }
        if self.file.compute_capability.is_plausible() {
            for contradiction in contradictions(&self.file) {
                let place = self.offsets.iter().rfind(|(entry, _)| *entry == contradiction.entry);
                let offset = place.map_or(0, |&(_, offset)| offset);
                self.faults.add(offset, contradiction.message);
            }
        }
    }

    // Here and below, `None` means that a fault was noted and the entry is skipped.
    fn read_top_level(&mut self, entry: Entry<'_>) -> Option<()> {
        match entry.key {
            "format" => {}
            "name" => self.file.name = self.faults.name(entry)?,
            "device_name" => self.file.device_name = self.faults.name(entry)?,
            "compute_capability" => {
                self.offsets.push((None, entry.offset));
                self.file.compute_capability = self.faults.compute_capability(entry)?;
            }
            "standalone" => self.file.standalone = self.faults.flag(entry)?,
            "source" => self.file.source = self.faults.text(entry),
            "conditions" => self.file.conditions = self.conditions(entry)?,
            "constants" => self.file.constants = self.named_scalars(entry, "[constants]")?,
            "tuned" => self.read_winners(entry)?,
            key => {
                let Some(&section) = Section::ALL.iter().find(|section| section.key() == key)
                else {
                    let sections = Section::ALL.map(Section::key);
                    let known = [&HEADER_KEYS[..], &sections, &OTHER_TABLES].concat();
                    return self.unknown(entry, "at the top level", &known);
                };
                for entry in entries(self.faults.table(entry, &format!("[{key}]"))?) {
                    self.read_field(section, entry);
                }
            }
        }
        Some(())
    }

    fn read_field(&mut self, section: Section, entry: Entry<'_>) -> Option<()> {
        if (section, entry.key) == (Section::Published, "memory_type") {
            let (value, source) = self.sourced(entry)?;
            self.file.memory_type = Some(Published { value: self.faults.text(value)?, source });
            return Some(());
        }
        let found = Field::ALL.iter().find(|field| field.key() == entry.key);
        let Some(&field) = found.filter(|&&field| section.holds(field)) else {
            let held = Field::ALL.iter().filter(|&&field| section.holds(field));
            let mut known: Vec<&str> = held.map(|field| field.key()).collect();
            if section == Section::Published {
                known.push("memory_type");
            }
            return self.unknown(entry, &format!("in [{}]", section.key()), &known);
        };
        self.offsets.push((Some((section, field)), entry.offset));
        let plain_values = match section {
            Section::Queried => &mut self.file.queried,
            Section::Architecture => &mut self.file.architecture,
            Section::Derived => &mut self.file.derived,
            Section::Measured => {
                let measurement = self.measurement(field, entry)?;
                self.file.measured.insert(field, measurement);
                return Some(());
            }
            Section::Kept => {
                let conditions = self.conditions(entry)?;
                self.file.kept.insert(field, conditions);
                return Some(());
            }
            Section::Inconclusive => {
                self.file.inconclusive.insert(field, self.faults.text(entry)?);
                return Some(());
            }
            Section::Published => {
                let (value, source) = self.sourced(entry)?;
                let value = self.faults.field_value(field, value)?;
                self.file.published.insert(field, Published { value, source });
                return Some(());
            }
        };
        plain_values.insert(field, self.faults.field_value(field, entry)?);
        Some(())
    }

    fn measurement(&mut self, field: Field, entry: Entry<'_>) -> Option<Measurement> {
        let DeValue::Table(table) = entry.value else {
            let value = self.faults.field_value(field, entry)?;
            return Some(Measurement::Value { value, spread_percent: 0.0 });
        };
        match self.parts(entry, table, ["value", "spread_percent", "at_least"]) {
            [Some(value), spread, None] => {
                let value = self.faults.field_value(field, value.named(entry.key));
                let spread_percent =
                    spread.map_or(Some(0.0), |spread| self.faults.not_negative(spread))?;
                Some(Measurement::Value { value: value?, spread_percent })
            }
            [None, None, Some(bound)] if !field.is_flag() => {
                self.faults.field_value(field, bound.named(entry.key)).map(Measurement::AtLeast)
            }
            _ => self.faults.refuse(
                entry,
                "must be `{ value = 1, spread_percent = 0.0 }` or `{ at_least = 1 }`",
            ),
        }
    }

    /// A published entry's value, and its source.
    fn sourced<'e>(&mut self, entry: Entry<'e>) -> Option<(Entry<'e>, String)> {
        let form = "write `{ value = ..., source = \"where it is published\" }`";
        let parts = match entry.value {
            DeValue::Table(table) => self.parts(entry, table, ["value", "source"]),
            _ => [Some(entry), None],
        };
        match parts {
            [Some(value), Some(source)] => {
                Some((value.named(entry.key), self.faults.text(source)?))
            }
            [None, _] => self.faults.refuse(entry, &format!("has no value; {form}")),
            [_, None] => self.faults.refuse(entry, &format!("is published with no source; {form}")),
        }
    }

    fn conditions(&mut self, entry: Entry<'_>) -> Option<Conditions> {
        let table = self.faults.table(entry, "{ date = \"2026-01-31\" }")?;
        let [date, driver, clock] = self.parts(entry, table, ["date", "driver", "clock_khz"]);
        Some(Conditions {
            date: date.and_then(|date| self.faults.date(date)),
            driver: driver.and_then(|driver| self.faults.text(driver)),
            clock_khz: clock.and_then(|clock| self.faults.field_value(Field::ClockKhz, clock)),
        })
    }

    fn named_scalars(&mut self, entry: Entry<'_>, form: &str) -> Option<BTreeMap<String, Scalar>> {
        let (mut capitals, mut scalars) = (BTreeSet::new(), BTreeMap::new());
        for entry in entries(self.faults.table(entry, form)?) {
            if self.faults.is_new_identifier(entry, &mut capitals)
                && let Some(scalar) = self.faults.scalar(entry)
            {
                scalars.insert(entry.key.to_owned(), scalar);
            }
        }
        Some(scalars)
    }

    /// The entries of `table` that are called `keys`. Any other is a fault.
    fn parts<'e, const N: usize>(
        &mut self,
        parent: Entry<'_>,
        table: &'e DeTable<'e>,
        keys: [&str; N],
    ) -> [Option<Entry<'e>>; N] {
        let mut parts = [None; N];
        for entry in entries(table) {
            match keys.iter().position(|&key| key == entry.key) {
                Some(index) => parts[index] = Some(entry),
                None => self.unknown(entry, &format!("in `{}`", parent.key), &keys).unwrap_or(()),
            }
        }
        parts
    }

    fn unknown(&mut self, entry: Entry<'_>, place: &str, known: &[&str]) -> Option<()> {
        if self.faults.is_full() {
            return None;
        }
        let home = Field::ALL
            .iter()
            .find(|field| field.key() == entry.key)
            .and_then(|&field| Section::ALL.into_iter().find(|section| section.holds(field)));
        let advice = match home {
            Some(section) => format!("; it belongs in [{}]", section.key()),
            None => did_you_mean(entry.key, known),
        };
        let advice =
            if advice.is_empty() { "; your own values go in [constants]" } else { &advice };
        self.faults.refuse(entry, &format!("is an unknown key {place}{advice}"))
    }
}
