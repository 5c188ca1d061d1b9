//! The verdicts for people, and as JSON.

use super::residency::{may_lack_barriers, sm_tensor_memory_columns};
use super::{Outcome, Verdict, Warning, demangle};
use crate::output;
use anyhow::Result;
use gpu_consts::Architecture;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

/// One reason can hold for thousands of kernels, and the table names them all.
const MAX_NAMES_FOR_A_REASON: usize = 10;

/// A library's rows are too many to hold as text, and a write for each is slow.
const ROWS_PER_WRITE: usize = 64;

const HEADINGS: [&str; 12] = [
    "fits",
    "profile",
    "arch",
    "regs",
    "shared",
    "stack",
    "spills",
    "max",
    "threads",
    "blocks",
    "limited by",
    "one more at",
];

/// A verdict, flat. The fields are the keys of `--json`, and `None` is what the input does not tell.
#[derive(Serialize)]
pub struct Row<'a> {
    pub symbol: &'a str,
    pub name: &'a str,
    pub profile: &'a str,
    pub arch: Option<String>,
    pub registers: Option<usize>,
    pub shared_bytes: Option<usize>,
    pub local_bytes: Option<usize>,
    pub spill_bytes: Option<usize>,
    pub cluster_blocks: Option<usize>,
    pub tensor_memory_columns: Option<usize>,
    pub max_threads: Option<usize>,
    pub threads: Option<usize>,
    pub dynamic_shared_bytes: Option<usize>,
    pub blocks_per_sm: Option<usize>,
    pub limited_by: Option<&'a str>,
    pub one_more_block_at: Option<&'a str>,
    pub fits: Option<bool>,
    pub message: Option<&'a str>,
}

impl<'a> Row<'a> {
    pub fn of(verdict: &'a Verdict) -> Self {
        let (figures, residency) = (verdict.figures, verdict.residency.as_ref());
        Self {
            symbol: &verdict.kernel.symbol,
            name: &verdict.kernel.name,
            profile: verdict.profile.name(),
            arch: verdict.target.map(|target| target.to_string()),
            registers: figures.map(|figures| figures.registers),
            shared_bytes: figures.map(|figures| figures.shared_bytes),
            local_bytes: figures.and_then(|figures| figures.local_bytes),
            spill_bytes: verdict.spill_bytes,
            cluster_blocks: verdict.cluster_blocks,
            tensor_memory_columns: figures.and_then(|figures| figures.tensor_memory_columns),
            max_threads: residency.map(|residency| residency.max_threads),
            threads: residency.map(|residency| residency.threads),
            dynamic_shared_bytes: residency.map(|residency| residency.dynamic_shared_bytes),
            blocks_per_sm: residency.map(|residency| residency.blocks_per_sm),
            limited_by: residency.map(|residency| residency.limited_by),
            one_more_block_at: verdict.gain.as_deref(),
            fits: verdict.outcome.fits(),
            message: verdict.outcome.reason(),
        }
    }

    /// Static plus dynamic.
    pub fn all_shared_bytes(&self) -> Option<usize> {
        Some(self.shared_bytes?.saturating_add(self.dynamic_shared_bytes?))
    }

    fn cells(&self) -> [String; HEADINGS.len()] {
        let fits = self.fits.map(|fits| if fits { "yes" } else { "NO" });
        [
            cell(fits),
            self.profile.to_owned(),
            self.arch.as_deref().unwrap_or("none").to_owned(),
            cell(self.registers),
            cell(self.all_shared_bytes()),
            cell(self.local_bytes),
            cell(self.spill_bytes),
            cell(self.max_threads),
            cell(self.threads),
            cell(self.blocks_per_sm),
            cell(self.limited_by).replace('_', " "),
            self.one_more_block_at.unwrap_or("-").to_owned(),
        ]
    }
}

pub fn cell(value: Option<impl ToString>) -> String {
    value.map_or("?".to_owned(), |value| value.to_string())
}

/// One array, with an object on each line.
pub fn print_json(verdicts: &[Verdict]) -> Result<()> {
    let mut before = "[\n";
    for batch in verdicts.chunks(ROWS_PER_WRITE) {
        let mut text = String::new();
        for verdict in batch {
            text += before;
            text += &serde_json::to_string(&Row::of(verdict))?;
            before = ",\n";
        }
        output::verbatim(&text)?;
    }
    output::verbatim("\n]\n")
}

/// What fails and then what is unknown, with the kernels of one reason together.
pub fn problems(verdicts: &[Verdict]) -> Vec<String> {
    let mut groups: BTreeMap<(&str, &str, &str), Vec<&str>> = BTreeMap::new();
    for Verdict { outcome, profile, kernel, .. } in verdicts {
        let Some(reason) = outcome.reason() else { continue };
        let label = if matches!(outcome, Outcome::Fails(_)) { "FAILS" } else { "UNKNOWN" };
        groups.entry((label, profile.name(), reason)).or_default().push(&kernel.name);
    }
    let describe = |((label, profile, reason), names): (_, Vec<&str>)| {
        with_names(format!("{label} on {profile}: {reason}"), names.into_iter())
    };
    groups.into_iter().map(describe).collect()
}

/// What the inputs warn of, with the kernels of one warning together.
pub fn warnings(found: &BTreeSet<Warning>) -> Vec<String> {
    let mut groups: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for Warning { text, symbol } in found {
        groups.entry(text).or_default().extend(symbol.as_deref().map(demangle));
    }
    groups.into_iter().map(|(text, names)| with_names(text.to_owned(), names.iter())).collect()
}

/// What the verdicts had to assume.
pub fn assumptions(verdicts: &[Verdict]) -> Vec<String> {
    let mut found = Vec::new();
    let untargeted = verdicts.iter().filter(|verdict| verdict.kernel.lacks_target());
    let assumed: BTreeSet<String> =
        untargeted.filter_map(|verdict| Some(verdict.target?.to_string())).collect();
    if !assumed.is_empty() {
        found.push(format!(
            "an input does not name its architecture, so it is taken to be the profile's: {}",
            Vec::from_iter(assumed).join(", ")
        ));
    }
    if verdicts.iter().any(|verdict| verdict.figures.is_some_and(|figures| figures.is_unlinked)) {
        found.push(
            "some code is not linked yet (-rdc), so its figures leave out the functions that it \
             calls; give the linked binary"
                .to_owned(),
        );
    }
    let lacks_barriers = |verdict: &Verdict| {
        let launched = verdict.figures.as_ref().zip(verdict.residency.as_ref());
        launched.is_some_and(|(figures, now)| may_lack_barriers(figures, now, verdict.profile))
    };
    if verdicts.iter().any(lacks_barriers) {
        found.push(
            "a listing, or a log from before CUDA 12.6, does not tell barriers, so a kernel with \
             several may have fewer blocks than shown; a cubin tells them"
                .to_owned(),
        );
    }
    found
}

fn with_names(heading: String, names: impl ExactSizeIterator<Item: Display>) -> String {
    let left_out = names.len().saturating_sub(MAX_NAMES_FOR_A_REASON);
    let mut text = heading;
    text.extend(names.take(MAX_NAMES_FOR_A_REASON).map(|name| format!("\n  {name}")));
    if left_out > 0 {
        text += &format!("\n  and {left_out} more");
    }
    text
}

/// A line for each verdict. The name comes last and is not wrapped, since it can fill a screen.
pub fn print_columns(verdicts: &[Verdict]) -> Result<()> {
    let mut widths = HEADINGS.map(str::len);
    for row in verdicts.iter().map(Row::of) {
        for (width, cell) in widths.iter_mut().zip(row.cells()) {
            *width = cell.chars().count().max(*width);
        }
    }
    let line = |cells: [String; HEADINGS.len()], name: &str| {
        let padded = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        padded.collect::<String>() + name
    };
    output::print(&line(HEADINGS.map(str::to_owned), "kernel"))?;
    for batch in verdicts.chunks(ROWS_PER_WRITE) {
        let lines: Vec<String> =
            batch.iter().map(Row::of).map(|row| line(row.cells(), row.name)).collect();
        output::print(&lines.join("\n"))?;
    }
    Ok(())
}

pub fn summary(verdicts: &[Verdict]) -> String {
    let count = |fits: Option<bool>| verdicts.iter().filter(|v| v.outcome.fits() == fits).count();
    let spills = |verdict: &&Verdict| verdict.spill_bytes > Some(0);
    format!(
        "{} fit, {} fail, {} unknown; {} known to spill{}",
        count(Some(true)),
        count(Some(false)),
        count(None),
        verdicts.iter().filter(spills).count(),
        unchecked(verdicts).map(|text| format!("; {text}")).unwrap_or_default()
    )
}

/// What could still fail a kernel that fits, or cost it blocks.
pub fn unchecked(verdicts: &[Verdict]) -> Option<String> {
    let lacks_cubin = |verdict: &&Verdict| {
        verdict.outcome == Outcome::Fits
            && verdict.figures.is_some_and(|figures| !figures.is_from_cubin)
    };
    let mut topics = BTreeSet::new();
    for Verdict { profile, cluster_blocks, .. } in verdicts.iter().filter(lacks_cubin) {
        topics.insert("launch bounds");
        let (portable, _) =
            Architecture::at_or_before(profile.compute_capability()).cluster_blocks();
        if portable > 0 && cluster_blocks.is_none() {
            topics.insert("clusters");
        }
        if sm_tensor_memory_columns(profile) != Some(0) {
            topics.insert("tensor memory");
        }
    }
    let topics = Vec::from_iter(topics).join(", ");
    (!topics.is_empty()).then(|| format!("not checked, as only a cubin tells them: {topics}"))
}
