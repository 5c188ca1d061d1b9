//! From TOML to a [`Spec`], or to every fault with its line.

use super::cuda::is_launch_key;
use super::faults::Faults;
use super::values::{Entry, entries};
use crate::Fault;
use crate::did_you_mean;
use crate::spec::{
    BUILD_KEYS, Build, COMMON_KEYS, CUDA_KEYS, Cuda, Form, LAUNCH_KEYS, LEGAL_AS_NAMES, Line,
    MOST_WINNERS, PROGRAM_KEYS, Program, Spec, canonical, is_key, is_program_key,
};
use std::path::Path;
use toml::de::{DeTable, DeValue};

/// A day. A longer time is a slip of the unit.
const MOST_TIMEOUT_SECONDS: f64 = 86_400.0;

pub(crate) fn parse_spec(name: &str, path: &Path, text: &str) -> Result<Spec, Vec<Fault>> {
    let (document, mut faults) = Faults::of_syntax(text);
    let document = document.get_ref();
    if faults.is_empty() {
        faults.check_form(document);
        faults.check_beside_capture(document);
        faults.check_beside_program(document);
    }
    let mut spec = Spec {
        name: name.to_owned(),
        path: path.to_owned(),
        form: Form::Program,
        build: Build::default(),
        program: None,
        sources: Vec::new(),
        require: Vec::new(),
        sizes: Vec::new(),
        space: Vec::new(),
        timeout_seconds: None,
        winners: None,
        canonical: canonical(document),
    };
    let (mut cuda, mut launch) = (Cuda::default(), faults.blank_launch(name, 0));
    let mut program = Program::default();
    for entry in entries(document) {
        match entry.key {
            key if is_program_key(key) => faults.read_program_key(entry, &mut spec, &mut program),
            key if is_launch_key(key) => faults.read_launch_key(entry, &mut launch),
            key if COMMON_KEYS.contains(&key) || key == "source" => {
                faults.read_key(entry, &mut spec)
            }
            _ => faults.read_cuda_key(entry, name, &mut cuda),
        };
    }
    faults.check_names(document);
    if cuda.launches.is_empty() {
        cuda.launches.push(launch);
    }
    if document.contains_key("program") {
        spec.program = Some(Program { tolerance: cuda.tolerance, ..program });
    }
    if document.contains_key("source") {
        spec.form = Form::Cuda(cuda);
    }
    if faults.is_empty() {
        faults.check_macros(&spec);
        faults.check_generated_names(&spec);
        faults.check_program(&spec, document);
    }
    faults.finish().map(|()| spec)
}

impl Faults<'_> {
    fn check_form(&mut self, document: &DeTable<'_>) {
        let mut missing = |key: &str, example: &str| {
            self.add(0, format!("`{key}` is missing; add {example}"));
        };
        if !document.contains_key("space") {
            missing("[space]", "that table, with a line like `THREADS = [128, 256]`");
        }
        let is_for_cuda = |key: &str| is_key(key) && !COMMON_KEYS.contains(&key);
        if document.contains_key("command") {
            for entry in entries(document).filter(|entry| is_for_cuda(entry.key)) {
                self.complain(
                    entry,
                    "is for CUDA C, and has no meaning beside `command`; remove one",
                );
            }
        } else if !document.contains_key("source") && document.contains_key("program") {
            let is_unread = |entry: &Entry<'_>| is_for_cuda(entry.key) && entry.key != "tolerance";
            for entry in entries(document).filter(is_unread) {
                self.complain(
                    entry,
                    "is for a kernel that is searched alone; add its `source`, or remove it",
                );
            }
        } else if !document.contains_key("source") {
            missing(
                "source",
                "`source = \"kernel.cu\"`, `program = [\"./main\"]`, or `command = [\"python3\", \"bench.py\"]`",
            );
        } else if document.contains_key("launch") {
            for entry in entries(document).filter(|entry| is_launch_key(entry.key)) {
                self.complain(entry, "belongs to one launch; move it into a [[launch]]");
            }
        } else {
            self.require_launch_keys(document, 0, "above the first table");
        }
    }

    // `None` means that a fault was noted and the entry is skipped.
    fn read_key(&mut self, entry: Entry<'_>, spec: &mut Spec) -> Option<()> {
        match entry.key {
            "command" => {
                spec.form = Form::Command(self.command(entry, "[\"python3\", \"bench.py\"]")?)
            }
            "source" => spec.sources.insert(0, self.line(entry)?),
            "sources" => spec.sources.extend(self.lines(entry, "[\"common.cuh\"]")?),
            "require" => spec.require = self.lines(entry, "[\"A * B <= 1024\"]")?,
            "timeout_seconds" => match self.positive(entry)? {
                seconds if seconds > MOST_TIMEOUT_SECONDS => {
                    return self.refuse(entry, "must be at most a day");
                }
                seconds => spec.timeout_seconds = Some(seconds),
            },
            "winners" => {
                spec.winners = Some(self.number(entry, (1, MOST_WINNERS as u64))? as usize)
            }
            "sizes" => spec.sizes = self.sizes(entry)?,
            "space" => spec.space = self.space(entry)?,
            _ => return self.unknown_key(entry),
        }
        Some(())
    }

    pub(super) fn unknown_key<T>(&mut self, entry: Entry<'_>) -> Option<T> {
        let known =
            [&COMMON_KEYS[..], &CUDA_KEYS, &LAUNCH_KEYS, &BUILD_KEYS, &PROGRAM_KEYS].concat();
        let advice = match did_you_mean(entry.key, &known) {
            _ if entry.key.starts_with("cooperative") => {
                "; cooperative launches are not supported, so tune this kernel through `command`"
                    .to_owned()
            }
            _ if is_program_key(entry.key) => return self.refuse_misplaced(entry),
            _ if entry.key == "when" => "; it belongs in a [[launch]]".to_owned(),
            suggestion if suggestion.is_empty() => format!("; use one of {}", known.join(", ")),
            suggestion => suggestion,
        };
        self.refuse(entry, &format!("is an unknown key{advice}"))
    }

    /// A key that belongs at the top lands in a table if it is written below that table's heading.
    pub(super) fn is_misplaced(&mut self, entry: Entry<'_>) -> bool {
        let is_text = |value: &DeValue<'_>| match value {
            DeValue::Array(items) => items.iter().all(|item| item.get_ref().is_str()),
            value => !value.is_integer(),
        };
        let is_misplaced =
            is_key(entry.key) && !LEGAL_AS_NAMES.contains(&entry.key) && is_text(entry.value);
        if is_misplaced {
            self.refuse_misplaced::<()>(entry);
        }
        is_misplaced
    }

    pub(super) fn refuse_misplaced<T>(&mut self, entry: Entry<'_>) -> Option<T> {
        self.refuse(entry, "is a key of the spec; move it above the first table")
    }

    /// Text, or a whole number that stands for its digits.
    pub(super) fn line(&mut self, entry: Entry<'_>) -> Option<Line> {
        let text = entry.integer().map(|number| number.to_string()).or_else(|| self.text(entry))?;
        Some(Line { text, number: self.line_number(entry.offset) })
    }

    pub(super) fn lines(&mut self, entry: Entry<'_>, example: &str) -> Option<Vec<Line>> {
        Some(self.items(entry, example)?.iter().filter_map(|&item| self.line(item)).collect())
    }

    pub(super) fn texts(&mut self, entry: Entry<'_>, example: &str) -> Option<Vec<String>> {
        Some(self.items(entry, example)?.iter().filter_map(|&item| self.any_text(item)).collect())
    }
}
