//! `probe init`: from a program that was never written for tuning to a spec, a header and a patch.
//!
//! `survey` builds and runs the program, `find` traces its launches to numbers in the sources,
//! `parameters` gives those names and values, and `patch` and `spec` make the files.

mod cost;
pub mod find;
mod parameters;
mod patch;
mod spec;
mod summary;
mod survey;
#[cfg(test)]
mod tests;

use crate::capture::signature::Signature;
use crate::observe::Kernel;
use crate::save::merge;
use crate::{interrupt, output};
use anyhow::{Context, Result, ensure};
use cost::Cost;
use find::Sources;
use gpu_consts::Profile;
use gpu_consts_data::spec::{SUFFIX, is_kernel_name};
use parameters::Argument;
use spec::Draft;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use survey::Build;

/// It stands where the user has to complete a spec.
pub const MARK: &str = "FILL IN";
/// The GPU that a program gets unless it asks for another.
const ORDINAL: usize = 0;

pub struct Settings {
    pub spec: PathBuf,
    pub build: Option<Vec<String>>,
    /// Where the sources are. If there is none, they are in the spec's folder.
    pub folders: Vec<PathBuf>,
    pub program: Vec<String>,
}

/// What is written.
struct Files {
    /// Absolute, and without links.
    folder: PathBuf,
    name: String,
}

pub fn init(settings: &Settings) -> Result<()> {
    let files = Files::new(&settings.spec)?;
    for folder in &settings.folders {
        ensure!(folder.exists(), "there is no {}; correct --in", folder.display());
    }
    let profile = merge::queried(&gpu_consts::query(ORDINAL)?).profile();
    let build = match &settings.build {
        Some(words) => survey::build(words, &files.folder)?,
        None => Build::default(),
    };
    let survey = survey::survey(&settings.program, &files.folder, ORDINAL)?;

    let folders = if settings.folders.is_empty() {
        std::slice::from_ref(&files.folder)
    } else {
        &settings.folders
    };
    let signatures: Vec<_> =
        survey.kernels.iter().map(|kernel| Signature::of(&kernel.symbol)).collect();
    let sources = Sources::read(folders)?.of_program(&signatures, &build.log);
    let mut constants = find::constants(&sources, &survey.kernels);
    constants.retain(|constant| survey.matters(constant.micros()));
    let (dearest, folder) = (&survey.kernels[0], &files.folder);
    let is_fixed =
        constants.iter().any(|own| own.sets_block_of(dearest) && !own.may_be_overridden(&sources));
    let mut argument = None;
    if !is_fixed && !sources.files.is_empty() {
        argument = confirmed_argument(&settings.program, folder, dearest, &profile)?;
    }
    if argument.is_some() {
        constants.retain(|constant| !constant.sets_block_of(dearest));
    }

    let cost = Cost::of(&build, &survey);
    let selection = parameters::select(constants, &sources, &profile, cost.max_trials());
    let parameters = &selection.parameters;
    let draft = Draft {
        settings,
        files: &files,
        survey: &survey,
        sources: &sources,
        parameters,
        conditions: parameters::conditions(parameters, &profile),
        argument,
    };

    let (kernels, results) = (summary::kernels(&survey), summary::results(&survey.results));
    let current = fs::canonicalize(".")?;
    let withheld = summary::withheld(&selection.withheld, &sources, &current);
    if parameters.is_empty() {
        create_all(&[(files.spec(), draft.spec().into_bytes())])?;
        let paragraphs =
            [kernels].into_iter().chain(withheld).chain([results, summary::without_patch(&draft)]);
        return output::print(&Vec::from_iter(paragraphs).join("\n\n"));
    }
    let changes = patch::changes(&sources, parameters, &files.header());
    let root = patch::root(&changes, &current);
    create_all(&[
        (files.patch(), patch::diff(&changes, &root)),
        (files.header(), draft.header().into_bytes()),
        (files.spec(), draft.spec().into_bytes()),
    ])?;
    let mut paragraphs = vec![kernels, summary::parameters(&selection, &sources, &current)];
    paragraphs.extend(summary::argument(&draft));
    paragraphs.extend(withheld);
    paragraphs.extend([
        results,
        cost.sentence(parameters::trials(parameters)),
        summary::next_steps(&draft, &root, &current),
    ]);
    output::print(&paragraphs.join("\n\n"))
}

/// The word of `program` that sets the block of `kernel`.
fn confirmed_argument(
    program: &[String],
    folder: &Path,
    kernel: &Kernel,
    profile: &Profile,
) -> Result<Option<Argument>> {
    let Some(argument) = Argument::find(program, kernel, profile) else { return Ok(None) };
    let Some(&other) = argument.values.get(1) else { return Ok(None) };
    let mut changed = program.to_vec();
    changed[argument.index] = other.to_string();
    Ok(survey::has_block(&changed, folder, ORDINAL, kernel, other)?.then_some(argument))
}

impl Files {
    fn new(spec: &Path) -> Result<Self> {
        let file_name = spec.file_name().unwrap_or_default().to_string_lossy();
        let name = file_name.strip_suffix(SUFFIX).filter(|name| is_kernel_name(name)).with_context(|| {
            format!("{} is no spec's name; write NAME{SUFFIX}, with letters, digits, `_` and `-` in NAME", spec.display())
        })?;
        let folder = fs::canonicalize(spec.with_file_name(".")).with_context(|| {
            format!(
                "cannot open the folder of {}, where the build and the program run",
                spec.display()
            )
        })?;
        let files = Self { folder, name: name.to_owned() };
        for path in [files.spec(), files.header(), files.patch()] {
            ensure!(
                path.symlink_metadata().is_err(),
                "{} exists, and is left as it is; remove it, or give the spec another name",
                path.display()
            );
        }
        Ok(files)
    }

    fn spec(&self) -> PathBuf {
        self.folder.join(format!("{}{SUFFIX}", self.name))
    }

    fn header_name(&self) -> String {
        format!("{}.tuned.h", self.name)
    }

    fn header(&self) -> PathBuf {
        self.folder.join(self.header_name())
    }

    fn patch(&self) -> PathBuf {
        self.folder.join(format!("{}.patch", self.name))
    }
}

/// All of them or none, and never in place of another file.
fn create_all(files: &[(PathBuf, Vec<u8>)]) -> Result<()> {
    let mut created = Vec::new();
    interrupt::postponed(|| {
        let outcome = files.iter().try_for_each(|(path, bytes)| {
            let file = File::create_new(path).inspect(|_| created.push(path));
            file.and_then(|mut file| file.write_all(bytes))
                .with_context(|| format!("cannot write {}", path.display()))
        });
        if outcome.is_err() {
            created.iter().for_each(|path| _ = fs::remove_file(path));
        }
        outcome
    })
}
