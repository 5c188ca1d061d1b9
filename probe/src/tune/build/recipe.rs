//! The spec's commands with a configuration filled in, and where each configuration's files lie.

use super::delivery::{HeaderPath, ProgramRun};
use super::header::Headers;
use super::invocation::{Invocation, variable};
use super::workspace::Workspace;
use crate::tune::hash::hash_bytes;
use crate::tune::space::Space;
use crate::tune::store::Store;
use crate::tune::strategy::Point;
use crate::tune::surroundings::{NamedFiles, is_text};
use crate::tune::target::Target;
use anyhow::{Result, anyhow};
use gpu_consts_data::spec::{
    DIR, HEADER, Spec, TRIAL_VARIABLE, TUNING_VARIABLE, fill_braces, names_in_braces,
};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The files that tell a build what to do, though its words do not name them.
const BUILD_FILES: [&str; 6] =
    ["Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "Cargo.toml", "build.rs"];
const PRIVATE_HEADER: &str = "tuned.h";
/// Nothing is known of the default's time, and its run may have to build a whole project.
const DEFAULTS_LIMIT_SECONDS: f64 = 900.0;
/// Another configuration gets these seconds, and this many times the default's on top.
const LEAST_LIMIT_SECONDS: f64 = 10.0;
const LIMIT_FACTOR: f64 = 10.0;

pub struct Recipe<'a> {
    pub space: &'a Space<'a>,
    pub target: &'a Target,
    pub workspace: Workspace,
    pub place: Place,
    /// The spec's, as an absolute path.
    pub folder: PathBuf,
}

/// Where a configuration is built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The spec has no `build`.
    Nowhere,
    /// Each build replaces the last.
    InTree,
    /// In `{dir}`.
    OwnFolder,
}

impl<'a> Recipe<'a> {
    pub fn new(space: &'a Space<'a>, target: &'a Target, scratch: &Path) -> Result<Self> {
        let place = match &space.spec.build.words[..] {
            [] => Place::Nowhere,
            words if names_in_braces(words, DIR) => Place::OwnFolder,
            _ => Place::InTree,
        };
        let folder = std::path::absolute(space.spec.folder())?;
        Ok(Self { space, target, workspace: Workspace::new(scratch)?, place, folder })
    }

    /// Whether only the macro, `build::Config` or `probe emit` can bring values to the build, which
    /// then needs the profile's file.
    pub fn may_need_profile(spec: &Spec) -> bool {
        let is_named = |name: &str| names_in_braces(&spec.build.words, name);
        let has_route = spec.build.header.is_some()
            || is_named(HEADER)
            || spec.space.iter().any(|parameter| is_named(&parameter.name));
        !spec.build.words.is_empty() && !has_route
    }

    pub fn spec(&self) -> &'a Spec {
        self.space.spec
    }

    pub fn headers(&self) -> Headers<'a> {
        Headers { spec: self.spec(), profile_path: self.target.path() }
    }

    /// Whether builds share nothing, so that they can run at once.
    pub fn is_parallel(&self) -> bool {
        self.place == Place::OwnFolder && self.spec().build.header.is_none()
    }

    /// The private folder of all that is kept of `point`.
    pub fn own_folder(&self, point: &Point) -> PathBuf {
        self.workspace.path.join(hash_bytes(self.spec().trial_value(point).as_bytes()))
    }

    pub fn dir(&self, point: &Point) -> PathBuf {
        self.own_folder(point).join(DIR)
    }

    pub fn header_path(&self, point: &Point) -> PathBuf {
        match &self.spec().build.header {
            Some(header) => self.folder.join(&header.text),
            None if self.is_parallel() => self.own_folder(point).join(PRIVATE_HEADER),
            None => self.workspace.path.join(PRIVATE_HEADER),
        }
    }

    pub fn build(&self, point: &Point) -> Invocation {
        self.invocation(&self.spec().build.words, point, &[])
    }

    /// `words` are those of `program` or `command`.
    pub fn run(&self, words: &[String], point: &Point, sizes: &[i64]) -> ProgramRun {
        let (spec, header) = (self.spec(), self.header_path(point));
        ProgramRun {
            invocation: self.invocation(words, point, sizes),
            dir: self.dir(point),
            is_built_in_dir: self.place == Place::OwnFolder,
            header: if spec.build.header.is_some() {
                HeaderPath::Users(header)
            } else {
                HeaderPath::Private(header)
            },
            sources: self.sources(),
        }
    }

    pub fn sources(&self) -> Vec<PathBuf> {
        self.spec().sources.iter().map(|source| self.folder.join(&source.text)).collect()
    }

    /// How long a run of `program` or `command` may take.
    pub fn run_limit(&self, default_seconds: Option<f64>) -> Duration {
        let usual_seconds = default_seconds
            .map_or(DEFAULTS_LIMIT_SECONDS, |seconds| LEAST_LIMIT_SECONDS + LIMIT_FACTOR * seconds);
        Duration::from_secs_f64(self.spec().timeout_seconds.unwrap_or(usual_seconds))
    }

    /// Each parameter and size as a variable has it.
    pub fn values(&self, point: &Point, sizes: &[i64]) -> BTreeMap<String, String> {
        let parameters =
            self.space.values(point).map(|(name, value)| (name.clone(), variable(value)));
        let sizes =
            self.space.named_sizes(sizes).into_iter().map(|(name, value)| (name.to_owned(), value));
        parameters.chain(sizes).collect()
    }

    /// What a timing depends on of the build, as far as that shows: its words, and the text files
    /// that they name or imply. So an edit that `sources` does not list seldom meets an old timing.
    pub fn circumstances(&self) -> Vec<String> {
        let words = &self.spec().build.words;
        let usual = BUILD_FILES.into_iter().filter(|_| self.place != Place::Nowhere);
        let files =
            words.iter().map(String::as_str).chain(usual).map(|name| self.folder.join(name));
        let header = self.spec().build.header.as_ref().map(|header| self.folder.join(&header.text));
        let texts =
            files.filter(|path| is_text(path) && Some(path) != header.as_ref()).flat_map(fs::read);
        // Another machine has another environment.
        words
            .iter()
            .cloned()
            .chain(self.target.gpu.host.via())
            .chain(texts.map(|bytes| hash_bytes(&bytes)))
            .collect()
    }

    /// The scripts and inputs in `words`, which are those of `program` or `command`.
    pub fn named_files(&self, words: &[String], store: &Store) -> Result<NamedFiles> {
        // What the build makes is another file after each trial.
        let is_built_here = self.place == Place::InTree && !is_text(&self.folder.join(&words[0]));
        NamedFiles::new(self.spec(), &words[usize::from(is_built_here)..], store)
    }

    /// A run may name the profile, which changes with the winner.
    pub fn without_profile(&self, mut files: Vec<PathBuf>) -> Vec<PathBuf> {
        let profile = fs::canonicalize(self.target.path()).ok();
        files.retain(|file| fs::canonicalize(file).ok() != profile);
        files
    }

    /// It names the command, since a plain `make` may keep what `make -B` built.
    pub fn rebuild_advice(&self) -> String {
        let mut build = self.build(&self.space.default_point());
        if build.words != self.spec().build.words {
            return "rebuild your program from clean".to_owned();
        }
        build.variables.clear();
        format!("rebuild your program with `{}`", build.typed())
    }

    /// The error for a program that was the same with every configuration.
    pub fn refusal_of_ignored_values(&self) -> anyhow::Error {
        let (name, build) = (&self.spec().space[0].name, &self.spec().build);
        let fix = match (&build.header, self.place) {
            (Some(header), _) => format!(
                "have the build depend on {0}, or use `make -B`; the source must #include \"{0}\" and take {name} from there",
                header.text
            ),
            (None, Place::Nowhere) => format!(
                "have it read the variable {name}, or pass it \"{{{name}}}\", or add `build`"
            ),
            (None, _) => format!(
                "give the spec `header = \"tuned.h\"` and #include that, or pass \"-D{name}={{{name}}}\" to a build that always \
                 compiles, such as `make -B`, or in Rust give `#[gpu_profile]` this spec as `tuned`; the source must not define {name} itself"
            ),
        };
        let culprit = if self.place == Place::Nowhere { "program" } else { "build" };
        anyhow!(
            "the {culprit} ignores the values, as every configuration gave the same program, so nothing was written; {fix}"
        )
    }

    fn invocation(&self, words: &[String], point: &Point, sizes: &[i64]) -> Invocation {
        let (mut words, mut variables) = (words.to_vec(), self.values(point, sizes));
        // The braces of a released `command` are its own.
        if self.spec().is_built() {
            let text = |path: PathBuf| path.to_string_lossy().into_owned();
            let value = |name: &str| match name {
                DIR => Some(text(self.dir(point))),
                HEADER => Some(text(self.header_path(point))),
                _ => variables.get(name).cloned(),
            };
            words = words.iter().map(|word| fill_braces(word, value)).collect();
            variables.insert(TRIAL_VARIABLE.to_owned(), self.spec().trial_value(point));
            variables.insert(TUNING_VARIABLE.to_owned(), text(self.workspace.live_path.clone()));
        }
        Invocation { words, folder: self.folder.clone(), variables }
    }
}
