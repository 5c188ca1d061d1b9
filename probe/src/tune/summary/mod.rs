//! What a search found, for people and as JSON.

mod by_size;
mod kernels;
mod sweeps;

pub use sweeps::sweeps;

use super::evaluator::Evaluator;
use super::outcome::{Failure, FailureKind, Measurement, Resources, Traffic};
use super::rules::LeftOut;
use super::search::Searched;
use super::select::Selection;
use super::space::Space;
use super::strategy::Point;
use super::timings::{Column, DEFAULT, Row};
use crate::{output, units};
use anyhow::{Context, Result};
use gpu_consts::{Field, Launch, Profile, Shared, occupancy};
use gpu_consts_data::render::json;
use gpu_consts_data::{BySize, KernelTimes};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::time::Duration;

/// Of each kind of failure, this many configurations are named.
const MOST_NAMED_FAILURES: usize = 5;
/// A kernel that writes less than this share of its bytes is held against the read rate.
const READING_WRITE_SHARE: f64 = 0.1;
/// Times are kept to this many digits, which is finer than their noise.
const SIGNIFICANT_DIGITS: usize = 7;

/// What has won.
pub struct Findings {
    pub best: Point,
    pub micros: f64,
    pub default_micros: f64,
    pub by_size: Option<BySize>,
    pub kernels: Vec<KernelTimes>,
    /// What the summary and its JSON say of it.
    pub rows: Vec<[String; 2]>,
    pub json: Map<String, Value>,
}

/// How much was searched.
pub struct Tally {
    pub searched: Searched,
    /// Of the space, if it was listed.
    pub size: Option<usize>,
    pub has_captures: bool,
    pub elapsed: Duration,
}

pub struct Summary {
    rows: Vec<[String; 2]>,
    json: Value,
    /// Rows that the JSON lacks, which go to standard error beside it.
    remarks: Vec<[String; 2]>,
    searched: String,
    /// A paragraph for each kind of failure.
    failures: Vec<String>,
}

impl Findings {
    pub fn new(
        evaluator: &Evaluator<'_>,
        selection: &Selection,
        profile: &Profile,
    ) -> Result<Self> {
        let winner = selection.rule.winners[0];
        let mut findings = if evaluator.space.is_by_size() {
            by_size::findings(evaluator, selection)?
        } else {
            Self::of_one(evaluator, selection, profile)?
        };
        let changes = kernels::changes(evaluator, winner);
        if !changes.is_empty() {
            findings.rows.push(["kernels".to_owned(), kernels::lines(&changes)]);
            findings.json.insert("kernels".to_owned(), kernels::json(&changes)?);
            findings.kernels = kernels::stored(&changes)?;
        }
        Ok(findings)
    }

    fn of_one(evaluator: &Evaluator<'_>, selection: &Selection, profile: &Profile) -> Result<Self> {
        let winner = selection.rule.winners[0];
        let Evaluator { space, timings, searched, .. } = evaluator;
        let micros = mean_micros(evaluator, winner, searched)?;
        let default_micros = mean_micros(evaluator, DEFAULT, searched)?;
        let best = evaluator.point(winner).clone();
        let mut rows = vec![
            ["winner".to_owned(), space.describe(&best)],
            ["time".to_owned(), time(micros, default_micros)],
        ];
        rows.extend(needs(evaluator, winner).map(|needs| ["needs".to_owned(), needs]));
        let last = searched.last().and_then(|&row| timings.measurement(winner, row));
        for resources in last.iter().flat_map(|last| &last.kernels) {
            rows.push(["kernel".to_owned(), kernel(profile, resources)]);
        }
        for &row in searched {
            let memory = timings.measurement(winner, row).and_then(|own| bandwidth(profile, own));
            if searched.len() == 1 {
                rows.extend(memory.map(|text| ["memory".to_owned(), text]));
            } else {
                let own = time(
                    mean_micros(evaluator, winner, &[row])?,
                    mean_micros(evaluator, DEFAULT, &[row])?,
                );
                let lines: Vec<String> = [own].into_iter().chain(memory).collect();
                rows.push([space.describe_workload(timings.workload(row)), lines.join("\n")]);
            }
        }
        if let Some(stricter) = selection.stricter {
            let gain = micros / mean_micros(evaluator, stricter, searched)?;
            let text = format!(
                "{} is {gain:.2} times as fast as the winner, but needs {}\n\
                 if every launch of your program meets that, put this line above the first table:\nallow_stricter = true",
                space.describe(evaluator.point(stricter)),
                needs(evaluator, stricter).unwrap_or("more of the arguments".to_owned())
            );
            rows.push(["stricter".to_owned(), text]);
        }
        let (micros, default_micros) = (rounded(micros)?, rounded(default_micros)?);
        Ok(Self {
            best,
            micros,
            default_micros,
            by_size: None,
            kernels: Vec::new(),
            rows,
            json: Map::new(),
        })
    }
}

impl Summary {
    pub fn new(evaluator: &Evaluator<'_>, findings: &Findings, tally: &Tally) -> Result<Self> {
        let evaluated = &tally.searched.columns;
        let failure =
            |&column: &Column| Some((evaluator.point(column), evaluator.failure(column)?));
        let failed: BTreeMap<&Point, &Failure> = evaluated.iter().filter_map(failure).collect();
        let searched = tally.sentence(failed.len());
        let mut json = serde_json::json!({
            "best": parameters(evaluator.space, &findings.best)?,
            "micros": findings.micros,
            "default_micros": findings.default_micros,
            "evaluations": evaluated.len(),
            "failed": failed.len(),
        });
        findings.json.iter().for_each(|(key, value)| json[key] = value.clone());
        let failures = failures(evaluator.space, failed);
        Ok(Self { rows: findings.rows.clone(), json, remarks: Vec::new(), searched, failures })
    }

    pub fn add_remarks(&mut self, rows: Vec<[String; 2]>) {
        self.remarks.extend(rows);
    }

    /// Adds what the search of the kernel alone found, before the program had the last word.
    pub fn add_kernel_search(&mut self, mut kernel: Summary) {
        let found =
            kernel.rows.iter().take_while(|[label, _]| label == "winner" || label == "time");
        let lines: Vec<&str> = found.map(|[_, text]| &**text).chain([&*kernel.searched]).collect();
        self.remarks.push(["kernel alone".to_owned(), lines.join("\n")]);
        kernel
            .failures
            .iter_mut()
            .for_each(|paragraph| paragraph.insert_str(0, "as a kernel alone, "));
        self.failures.splice(..0, kernel.failures);
        // The program's configurations are among the kernel's, and had not failed there.
        let count = |json: &Value| json["failed"].as_u64().unwrap_or_default();
        self.json["failed"] = (count(&kernel.json) + count(&self.json)).into();
        self.json["evaluations"] = kernel.json["evaluations"].take();
    }

    pub fn print(&self) -> Result<()> {
        self.failures.iter().for_each(|paragraph| output::warn(paragraph));
        let searched = [["searched".to_owned(), self.searched.clone()]];
        output::print(&output::table([&self.rows, &self.remarks, &searched[..]].concat()))
    }

    /// What the JSON does not hold goes to standard error.
    pub fn into_json(self) -> Value {
        self.failures.iter().for_each(|paragraph| output::warn(paragraph));
        self.remarks.iter().for_each(|[label, text]| output::note(&format!("{label}: {text}")));
        output::note(&format!("searched {}", self.searched));
        self.json
    }
}

impl Tally {
    fn sentence(&self, failed: usize) -> String {
        let Searched { columns, cached, left_out } = &self.searched;
        let evaluations = columns.len();
        let extent = match self.size {
            Some(size) if size == evaluations => format!("all {size}"),
            Some(size) => format!("{evaluations} of {size}"),
            None => evaluations.to_string(),
        };
        let seconds = self.elapsed.as_secs_f64();
        let mut text =
            format!("{extent} configurations in {seconds:.1} s, of which {failed} failed");
        if *cached > 0 {
            text += &format!(" and {cached} came from the cache");
        }
        let unfit = left_out.iter().filter(|reason| **reason == LeftOut::CannotLaunch).count();
        if unfit > 0 {
            text += &format!("; {unfit} more cannot launch on this GPU");
        }
        let conditions = left_out.iter().filter_map(|reason| match reason {
            LeftOut::ValidAtSomeSizes(condition) => Some(condition),
            LeftOut::ByRequire | LeftOut::CannotLaunch => None,
        });
        if let Some(example) = conditions.clone().next() {
            text += &format!(
                "\n{} more were left out as valid at only some sizes, such as where {example}{}",
                conditions.count(),
                if self.has_captures { "" } else { "; with `winners = 4` they compete there" }
            );
        }
        text
    }
}

/// What a configuration needs of the sizes, if anything.
fn needs(evaluator: &Evaluator<'_>, column: Column) -> Option<String> {
    let conditions = evaluator.rules.needs(evaluator.point(column));
    (!conditions.is_empty()).then(|| conditions.join(" and "))
}

fn mean_micros(evaluator: &Evaluator<'_>, column: Column, rows: &[Row]) -> Result<f64> {
    evaluator.timings.mean_micros(column, rows).context("a finalist has no timing")
}

pub fn rounded(micros: f64) -> Result<f64> {
    Ok(format!("{micros:.*e}", SIGNIFICANT_DIGITS - 1).parse()?)
}

pub fn parameters(space: &Space<'_>, point: &Point) -> Result<Map<String, Value>> {
    let pair = |(name, value): (&String, _)| Ok((name.clone(), json::value(Some(value)).parse()?));
    space.values(point).map(pair).collect()
}

pub fn time(micros: f64, default_micros: f64) -> String {
    format!(
        "{}, {:.2} times as fast as the default's {}",
        units::micros(micros),
        default_micros / micros,
        units::micros(default_micros)
    )
}

fn kernel(profile: &Profile, resources: &Resources) -> String {
    let Resources { threads, registers, shared_bytes, local_bytes, spill_bytes } = *resources;
    let spills = match spill_bytes {
        Some(bytes @ 1..) => format!("{bytes} bytes of spills"),
        None if local_bytes > 0 => format!("{local_bytes} bytes of stack or spills"),
        Some(0) | None => "no spills".to_owned(),
    };
    let needs = Launch::new(threads as usize).registers(registers as usize);
    let needs = needs.shared_bytes(shared_bytes as usize).shared(Shared::OptIn);
    format!(
        "{registers} registers, {spills}, {} of shared memory\noccupancy: {}",
        units::bytes(shared_bytes.into()),
        units::occupancy(profile, occupancy(profile, &needs))
    )
}

fn bandwidth(profile: &Profile, measurement: &Measurement) -> Option<String> {
    let Traffic { read_bytes, written_bytes } = measurement.traffic?;
    let moved_bytes = (read_bytes + written_bytes) as f64;
    let mb_per_s = moved_bytes / measurement.micros;
    let (field, kind) = if (written_bytes as f64) < READING_WRITE_SHARE * moved_bytes {
        (Field::DramReadMbPerS, "read")
    } else {
        (Field::DramCopyMbPerS, "copy")
    };
    let share = match profile.get(field) {
        Some(rate) => {
            format!("{:.0}% of the measured {kind} bandwidth", 100.0 * mb_per_s / rate as f64)
        }
        None => "and the profile has no measured bandwidth".to_owned(),
    };
    Some(format!("{} over its buffers, {share}", units::gb_per_s(mb_per_s as u64)))
}

fn failures(space: &Space<'_>, failed: BTreeMap<&Point, &Failure>) -> Vec<String> {
    let mut by_kind: BTreeMap<FailureKind, Vec<(&Point, &Failure)>> = BTreeMap::new();
    for (point, failure) in failed {
        by_kind.entry(failure.kind).or_default().push((point, failure));
    }
    let paragraph = |(kind, failures): (FailureKind, Vec<(&Point, &Failure)>)| {
        let line = |(point, failure): &(&Point, &Failure)| {
            format!("\n  {}: {}{}", space.describe_briefly(point), failure.gist(), failure.place())
        };
        let named: String = failures.iter().take(MOST_NAMED_FAILURES).map(line).collect();
        let more = failures.len().saturating_sub(MOST_NAMED_FAILURES);
        let rest = if more > 0 { format!("\n  and {more} more") } else { String::new() };
        format!("{} {}:{named}{rest}", failures.len(), kind.phrase())
    };
    by_kind.into_iter().map(paragraph).collect()
}
