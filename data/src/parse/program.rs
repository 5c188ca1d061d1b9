//! The keys of a spec that build and run a program.

use super::faults::Faults;
use super::values::{Entry, entries};
use crate::spec::{DIR, Form, HEADER, Program, Results, Spec, is_program_key, names_in_braces};
use std::path::{Component, Path};
use toml::de::DeTable;

impl Faults<'_> {
    /// Of keys that need another beside them.
    pub(super) fn check_beside_program(&mut self, document: &DeTable<'_>) {
        let has = |key: &str| document.contains_key(key);
        let results = document.get("results").and_then(|value| value.get_ref().as_str());
        for entry in entries(document) {
            let complaint = match entry.key {
                "program" if has("command") => {
                    "is timed by `probe`, while `command` prints its own time; remove one"
                }
                "build" | "header" if !has("program") && !has("command") => {
                    "is for a whole program; add `program = [\"./main\"]`, or remove it"
                }
                "results" | "expect" if !has("program") => {
                    "is about the runs of `program`; add `program = [\"./main\"]`, or remove it"
                }
                "results" if results == Some("unchecked") && !has("expect") => {
                    "leaves the check to the program; add `expect = \"PASS\"`, with a text that it prints only when it is right"
                }
                "tolerance"
                    if has("program")
                        && !has("source")
                        && results.is_none_or(|name| name == "unchecked") =>
                {
                    "needs the type of the results; add a line like `results = \"f32\"`, or remove it"
                }
                _ => continue,
            };
            self.complain(entry, complaint);
        }
    }

    // `None` means that a fault was noted and the entry is skipped.
    pub(super) fn read_program_key(
        &mut self,
        entry: Entry<'_>,
        spec: &mut Spec,
        program: &mut Program,
    ) -> Option<()> {
        match entry.key {
            "build" => spec.build.words = self.command(entry, "[\"make\", \"-j\"]")?,
            "header" => {
                self.text(entry)?;
                spec.build.header = self.line(entry);
            }
            "program" => program.words = self.command(entry, "[\"./main\", \"4096\"]")?,
            "expect" => program.expect = self.text(entry),
            "results" => program.results = self.results(entry)?,
            _ => return self.unknown_key(entry),
        }
        Some(())
    }

    /// A program and its arguments.
    pub(super) fn command(&mut self, entry: Entry<'_>, example: &str) -> Option<Vec<String>> {
        match self.texts(entry, example)? {
            words if words.is_empty() => self.refuse(entry, "must name a program"),
            words => Some(words),
        }
    }

    fn results(&mut self, entry: Entry<'_>) -> Option<Results> {
        let name = entry.value.as_str();
        match Results::FLOAT_TYPES.into_iter().find(|&float| Some(float) == name) {
            Some(float) => Some(Results::Floats(float)),
            None if name == Some("unchecked") => Some(Results::Unchecked),
            None => self.refuse(
                entry,
                "must be \"f64\", \"f32\", \"f16\", \"bf16\" or \"unchecked\"; without it, results are compared byte for byte, as suits integers",
            ),
        }
    }

    /// No release had these keys, so no released spec is refused here.
    pub(super) fn check_program(&mut self, spec: &Spec, document: &DeTable<'_>) {
        if !spec.is_built() {
            return;
        }
        let sizes = spec.sizes.iter().map(|size| (&size.name, size.line));
        let parameters = spec.space.iter().map(|parameter| (&parameter.name, parameter.line));
        for (name, line) in sizes.chain(parameters) {
            if is_program_key(name) {
                let fix = "move it above the first table, or rename it";
                self.add_at_line(line, format!("`{name}` is a key of the spec; {fix}"));
            } else if name == DIR {
                self.add_at_line(line, format!("`{DIR}` is a build's own folder; rename it"));
            }
        }
        for entry in entries(document) {
            if let Some(complaint) = braces_complaint(spec, entry.key) {
                self.complain(entry, &complaint);
            }
        }
        let Some(header) = &spec.build.header else { return };
        for source in spec.sources.iter().filter(|source| is_same(&source.text, &header.text)) {
            let message = format!(
                "{} is the `{HEADER}`, which tuning writes, so it is no source; remove it here",
                source.text.escape_debug()
            );
            self.add_at_line(source.number, message);
        }
    }
}

/// What is wrong with the names in braces in the words of `key`.
fn braces_complaint(spec: &Spec, key: &str) -> Option<String> {
    let words = match (key, &spec.form, &spec.program) {
        ("build", ..) => {
            let size =
                spec.sizes.iter().find(|size| names_in_braces(&spec.build.words, &size.name));
            return size.map(|size| {
                format!(
                    "names the size `{}`, but one build serves all sizes; pass it to the program, or move it to [space]",
                    size.name
                )
            });
        }
        ("command", Form::Command(words), _) | ("program", _, Some(Program { words, .. })) => words,
        _ => return None,
    };
    let is_left_empty = names_in_braces(words, DIR) && !names_in_braces(&spec.build.words, DIR);
    is_left_empty.then(|| {
        format!("names {{{DIR}}}, which stays empty; have `build` write there, as with `-o {{{DIR}}}/main`")
    })
}

fn is_same(path: &str, other: &str) -> bool {
    let parts = |path| Path::new(path).components().filter(|part| *part != Component::CurDir);
    parts(path).eq(parts(other))
}
