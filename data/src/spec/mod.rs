//! What a `*.tune.toml` holds. Nothing here evaluates an expression or runs a command.

mod by_size;
mod conditions;
mod cuda;
mod directives;
mod doubts;
mod fingerprint;
#[cfg(feature = "probe")]
pub mod flags;
mod options;
mod program;
mod stale;
mod trial;
mod tuning;
pub mod words;

pub use by_size::Choice;
pub use conditions::{KernelLimits, LARGEST_BLOCK, LARGEST_CLUSTER, LARGEST_GRID, SizeConditions};
pub use cuda::{Compiler, Cuda, Launch};
pub use doubts::Doubt;
pub(crate) use fingerprint::canonical;
pub use fingerprint::file_hash;
pub(crate) use options::OPTIONS;
pub use options::{FilledOption, options};
pub use program::{Build, DIR, HEADER, Program, Results, fill_braces, names_in_braces};
pub use trial::{TRIAL_VARIABLE, TUNING_VARIABLE};
pub use tuning::{Staleness, Tuning};

use crate::parse::parse_spec;
use crate::{Decode, LoadError, Scalar, is_identifier, read_profile_text};
use std::io;
use std::path::{Path, PathBuf};

/// What the name of a spec's file ends in.
pub const SUFFIX: &str = ".tune.toml";

/// Each costs the user a compiled kernel.
pub(crate) const MOST_WINNERS: usize = 16;

pub(crate) const COMMON_KEYS: [&str; 7] =
    ["command", "sources", "require", "timeout_seconds", "winners", "sizes", "space"];
pub(crate) const CUDA_KEYS: [&str; 13] = [
    "source",
    "compiler",
    "options",
    "macros",
    "tolerance",
    "l2",
    "buffers",
    "globals",
    "launch",
    "capture",
    "outputs",
    "replace",
    "allow_stricter",
];
/// They go with `program` and with `command`.
pub(crate) const BUILD_KEYS: [&str; 2] = ["build", HEADER];
pub(crate) const PROGRAM_KEYS: [&str; 3] = ["program", "results", "expect"];
/// They stand at the top, or in each `[[launch]]`.
pub(crate) const LAUNCH_KEYS: [&str; 6] =
    ["kernel", "block", "grid", "cluster", "shared_bytes", "arguments"];
/// Keys that a released spec may have as the name of a parameter, whatever its values.
pub(crate) const LEGAL_AS_NAMES: [&str; 16] = [
    "winners",
    "compiler",
    "macros",
    "buffers",
    "globals",
    "launch",
    "cluster",
    "capture",
    "outputs",
    "replace",
    "build",
    "header",
    "program",
    "results",
    "expect",
    "allow_stricter",
];

/// A kernel to tune, and the values that its parameters may take.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The start of its file's name, and the `NAME` of `[tuned.NAME]`.
    pub name: String,
    /// Its file.
    pub path: PathBuf,
    /// How a configuration is timed.
    pub form: Form,
    /// What builds `program` or `command`.
    pub build: Build,
    /// The user's own program. Beside a kernel in CUDA C, it has the last word.
    pub program: Option<Program>,
    /// `source` and `sources`, from the spec's folder.
    pub sources: Vec<Line>,
    /// Conditions that a configuration must meet.
    pub require: Vec<Line>,
    /// In the order of the file.
    pub sizes: Vec<Size>,
    /// In the order of the file.
    pub space: Vec<Parameter>,
    /// How long one configuration may run.
    pub timeout_seconds: Option<f64>,
    /// The most winners by size, if it asks for them.
    pub winners: Option<usize>,
    /// The file's values, without its comments and layout.
    pub(crate) canonical: String,
}

/// How a configuration is timed.
#[derive(Clone, Debug)]
pub enum Form {
    /// The first of the sources is compiled and launched.
    Cuda(Cuda),
    /// This program, with its arguments, prints the time.
    Command(Vec<String>),
    /// The kernels of [`Spec::program`] are timed as it runs.
    Program,
}

/// A text of the spec, with its place for messages.
#[derive(Clone, Debug)]
pub struct Line {
    /// What it says.
    pub text: String,
    /// From 1.
    pub number: usize,
}

/// One key of `[sizes]`.
#[derive(Clone, Debug)]
pub struct Size {
    /// An identifier.
    pub name: String,
    /// In the spec, from 1.
    pub line: usize,
    /// At least one. Of a range, its least and its greatest.
    pub values: Vec<i64>,
    /// If it is a range, what each of its values is a multiple of.
    pub step: Option<i64>,
}

/// One key of `[space]`.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// An identifier.
    pub name: String,
    /// In the spec, from 1.
    pub line: usize,
    /// The first is the default.
    pub values: Vec<Scalar>,
    /// The one type that holds all of them.
    pub rust_type: &'static str,
}

impl Spec {
    /// Reads and validates the spec at `path`.
    pub fn load(path: &Path, decode: Decode) -> Result<Self, LoadError> {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = file_name.strip_suffix(SUFFIX).filter(|name| is_kernel_name(name));
        let name = name.ok_or(LoadError::NotFound(format!(
            "{} is no spec's name; write NAME{SUFFIX}, with letters, digits, `_` and `-` in NAME",
            path.display()
        )))?;
        let text = read_profile_text(path, decode).map_err(|error| match error {
            LoadError::Unreadable(_, cause) if cause.kind() == io::ErrorKind::NotFound => {
                LoadError::NotFound(format!(
                    "cannot read {}: {cause}; correct the path",
                    path.display()
                ))
            }
            error => error,
        })?;
        parse_spec(name, path, &text).map_err(|faults| LoadError::Invalid(path.to_owned(), faults))
    }

    /// Where its paths start.
    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
    }

    /// `message`, after the file and the number of `line`.
    pub fn at(&self, line: &Line, message: impl std::fmt::Display) -> String {
        self.at_line(line.number, message)
    }

    /// `message`, after the file and this line's `number`.
    pub fn at_line(&self, number: usize, message: impl std::fmt::Display) -> String {
        format!("{}:{number}: {message}", self.path.display())
    }

    /// Whether it has `program`, `build` or `header`, and so takes names in braces.
    pub fn is_built(&self) -> bool {
        self.program.is_some() || !self.build.words.is_empty() || self.build.header.is_some()
    }

    /// Every text that holds expressions.
    pub fn expressions(&self) -> Vec<&Line> {
        let mut lines: Vec<&Line> = self.require.iter().collect();
        if let Form::Cuda(cuda) = &self.form {
            for launch in &cuda.launches {
                lines.extend(launch.expressions());
            }
            for named in [&cuda.buffers, &cuda.globals, &cuda.replacements] {
                lines.extend(named.iter().map(|(_, line)| line));
            }
        }
        lines
    }
}

pub(crate) fn is_program_key(name: &str) -> bool {
    BUILD_KEYS.contains(&name) || PROGRAM_KEYS.contains(&name)
}

/// Whether `name` is a key for a kernel in CUDA C, or for any spec.
pub(crate) fn is_key(name: &str) -> bool {
    COMMON_KEYS.contains(&name) || CUDA_KEYS.contains(&name) || LAUNCH_KEYS.contains(&name)
}

/// Whether `name`, with `_` for `-`, can name a module.
pub fn is_kernel_name(name: &str) -> bool {
    let identifier = name.replace('-', "_");
    is_identifier(&identifier) && !["_", "self", "Self", "super", "crate"].contains(&&*identifier)
}
