//! The texts of the spec and of its first header.

use super::find::{Sources, relative};
use super::parameters::{Argument, Parameter};
use super::patch::with_slashes;
use super::survey::{Results, Survey};
use super::{Files, MARK, Settings};
use crate::observe::Kernel;
use gpu_consts_data::render::c;
use std::collections::BTreeSet;
use toml_edit::{Array, Value};

/// A longer list gets a line for each item.
const MAX_LINE_BYTES: usize = 100;
/// The kernels that a comment names.
const MAX_NAMED_KERNELS: usize = 3;

pub struct Draft<'a> {
    pub settings: &'a Settings,
    pub files: &'a Files,
    pub survey: &'a Survey,
    pub sources: &'a Sources,
    pub parameters: &'a [Parameter<'a>],
    pub conditions: BTreeSet<String>,
    pub argument: Option<Argument>,
}

impl Draft<'_> {
    pub fn spec(&self) -> String {
        let mut lines = Vec::new();
        let mut program = self.settings.program.clone();
        if let Some(argument) = &self.argument {
            program[argument.index] = format!("{{{}}}", self.argument_name());
        }
        match &self.settings.build {
            // One build serves every configuration.
            _ if self.argument.is_some() && self.parameters.is_empty() => {}
            Some(words) => lines.push(list("build", words)),
            None => lines.push(format!(
                "# build = [\"make\", \"-B\"] # {MARK}, unless the program reads each parameter as a variable"
            )),
        }
        if !self.parameters.is_empty() {
            lines.push(format!("header = {}", Value::from(self.files.header_name())));
        }
        lines.push(list("program", &program));
        let paths = self
            .sources
            .files
            .iter()
            .map(|source| with_slashes(&relative(&source.path, &self.files.folder)));
        lines.push(match Vec::from_iter(paths) {
            paths if paths.is_empty() => {
                format!("sources = [] # {MARK}: the files that have the kernels")
            }
            paths => list("sources", &paths),
        });
        if let Results::Close { element } = &self.survey.results {
            lines.push(format!("results = \"{element}\" # two runs differ in the last digits"));
        }
        lines.extend(self.survey.expect.map(|text| format!("expect = \"{text}\"")));
        if !self.conditions.is_empty() {
            lines.push(list("require", &Vec::from_iter(self.conditions.iter().cloned())));
        }
        format!("{}\n\n{}", lines.join("\n"), self.space())
    }

    fn space(&self) -> String {
        let line = |Parameter { name, values, constant }: &Parameter<'_>| {
            format!("{name} = {values:?} # {}\n", kernel_names(&constant.kernels()))
        };
        let heading = "[space] # The first value is the one that the program had.";
        let mut lines = String::from_iter(self.parameters.iter().map(line));
        if let Some(argument) = &self.argument {
            lines.insert_str(0, &format!("{} = {:?}\n", self.argument_name(), argument.values));
        }
        if lines.is_empty() {
            return format!(
                "[space] # {MARK}: each parameter's values, starting with your program's\n# THREADS = [{}, ...]\n",
                self.survey.kernels[0].shapes[0].block[0]
            );
        }
        format!("{heading}\n{lines}")
    }

    /// A header makes each parameter a macro, which must not be one of the program's.
    pub fn argument_name(&self) -> &'static str {
        if self.parameters.is_empty() { "THREADS" } else { "TUNED_THREADS_ARGUMENT" }
    }

    /// With the present values. `probe tune` adds the profile's constants.
    pub fn header(&self) -> String {
        let define = |parameter: &Parameter<'_>| {
            format!("#define {} {}\n", parameter.name, parameter.values[0])
        };
        c::header(&[], "") + &String::from_iter(self.parameters.iter().map(define))
    }
}

/// These were found in the sources, so they are identifiers.
pub fn kernel_names(kernels: &[&Kernel]) -> String {
    let mut seen = BTreeSet::new();
    let names = kernels.iter().map(|kernel| kernel.short_name.as_str());
    let names: Vec<&str> = names.filter(|name| seen.insert(*name)).collect();
    match names.split_at_checked(MAX_NAMED_KERNELS) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

fn list(key: &str, items: &[String]) -> String {
    let line = format!("{key} = {}", Array::from_iter(items));
    if line.len() <= MAX_LINE_BYTES {
        return line;
    }
    let lines = items.iter().map(|item| format!("    {},\n", Value::from(item)));
    format!("{key} = [\n{}]", String::from_iter(lines))
}
