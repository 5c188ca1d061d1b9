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
    /// Only if there are no `parameters`.
    pub argument: Option<Argument>,
}

impl Draft<'_> {
    pub fn spec(&self) -> String {
        let mut lines = Vec::new();
        let mut program = self.settings.program.clone();
        match (&self.argument, &self.settings.build) {
            // One build serves every configuration.
            (Some(argument), _) => program[argument.index] = "{THREADS}".to_owned(),
            (None, Some(words)) => lines.push(list("build", words)),
            (None, None) => lines.push(format!(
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
        match &self.argument {
            Some(argument) => format!("{heading}\nTHREADS = {:?}\n", argument.values),
            None if self.parameters.is_empty() => format!(
                "[space] # {MARK}: each parameter's values, starting with your program's\n# THREADS = [{}, ...]\n",
                self.survey.kernels[0].shapes[0].block[0]
            ),
            None => format!("{heading}\n{}", String::from_iter(self.parameters.iter().map(line))),
        }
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
