//! Finds an nvcc that suits the GPU and its driver, and chooses its options.

use super::build_line::{BuildLine, Place, name_and_value, split};
use super::compiler::Invocation;
use super::headers::folders_in;
use super::machine::{Machine, own_target};
use super::nvcc_steps::RELOCATABLE;
use super::reading::Reading;
use crate::cuda::Version;
use crate::toolkit;
use anyhow::{Context, Result, bail};
use gpu_consts::{ComputeCapability, Profile};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// Names the program, as for `make` and cargo's build scripts.
const VARIABLE: &str = "NVCC";
/// In that variable they stand before nvcc. Tuning has a cache of its own, and must see what nvcc reads.
const COMPILER_CACHES: [&str; 3] = ["ccache", "sccache", "buildcache"];
/// Options that nvcc puts before and after its command line.
const ADDED_OPTIONS: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];
const HOST_COMPILER: &str = "NVCC_CCBIN";
/// The host compiler looks for headers in these.
const FOLDER_LISTS: [&str; 3] = ["CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE"];
/// What else of the environment nvcc or the host compiler hands to a step.
const STEP_SETTINGS: [&str; 11] = [
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "CUDAFE_FLAGS",
    "NVVM_FLAGS",
    "OCG_FLAGS",
    "PTXAS_FLAGS",
    "NVLINK_FLAGS",
    "NV_NVVM_VERSION",
    "GCC_EXEC_PREFIX",
    "COMPILER_PATH",
    "CL",
];
/// From nvcc's folder. pip upgrades some of them apart from it.
const PARTS: [&str; 4] = ["nvcc", "nvcc.profile", "ptxas", "../nvvm/bin/cicc"];
/// The wheels of earlier releases have only ptxas.
const FIRST_MAJOR_WITH_WHEEL: u32 = 13;

#[derive(Clone, Serialize, Deserialize)]
pub struct Nvcc {
    pub program: PathBuf,
    /// What follows it in the variable. These are options, or the rest of a command that ends in nvcc.
    arguments: Vec<String>,
    pub version: Version,
    /// The architectures that it compiles for, such as 90, if it says.
    known: Vec<u32>,
}

impl Nvcc {
    /// `options` are the spec's. If they are a pasted command, its nvcc is preferred.
    pub fn find(machine: Machine, options: &[String]) -> Result<Self> {
        let (programs, arguments): (Box<dyn Iterator<Item = PathBuf>>, _) =
            match named_in_variable()? {
                Some((program, arguments)) => (Box::new([program].into_iter()), arguments),
                None => (
                    Box::new(pasted_program(options).into_iter().chain(toolkit::programs("nvcc"))),
                    Vec::new(),
                ),
            };
        let mut refusals = Vec::new();
        for program in programs {
            match Self::open(&program, &arguments, machine) {
                Ok(nvcc) => return Ok(nvcc),
                Err(reason) => refusals.push(format!("\n  {}: {reason:#}", program.display())),
            }
        }
        let major = machine.newest_major();
        let package = if major >= FIRST_MAJOR_WITH_WHEEL {
            "`pip install nvidia-cuda-nvcc nvidia-cuda-cccl`".to_owned()
        } else {
            format!("from CUDA 12 on `conda install -c conda-forge cuda-nvcc={major}`")
        };
        bail!(
            "`compiler = \"nvcc\"` found no usable nvcc; install the toolkit of CUDA {major} or run {package}, or give its \
             path in the variable {VARIABLE}{}",
            refusals.concat()
        )
    }

    fn open(program: &Path, arguments: &[String], machine: Machine) -> Result<Self> {
        let answer = |option: &str| -> Result<String> {
            let output = Command::new(program)
                .args(before_options(arguments))
                .arg(option)
                .stdin(Stdio::null())
                .output();
            Ok(String::from_utf8_lossy(&output.context("cannot run it")?.stdout).into_owned())
        };
        let banner = answer("--version")?;
        let release = Regex::new(r"release (\d+)\.(\d+)")?.captures(&banner);
        let release = release.context("its `--version` is not that of nvcc")?;
        let version = Version { major: release[1].parse()?, minor: release[2].parse()? };
        // An nvcc before 11.1 does not say.
        let codes = answer("--list-gpu-code")?;
        let known: Vec<u32> = codes
            .lines()
            .filter_map(|code| code.trim().strip_prefix("sm_")?.parse().ok())
            .collect();
        machine.admit(version, true, Some(known.clone()).filter(|known| !known.is_empty()))?;
        Ok(Self { program: program.to_owned(), arguments: arguments.to_vec(), version, known })
    }

    /// Without any option. [`Nvcc::invocation`] has those of the variables.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(before_options(&self.arguments)).stdin(Stdio::null());
        for name in ADDED_OPTIONS {
            command.env_remove(name);
        }
        command
    }

    /// A build names many targets, and only the one that this GPU would run is compiled.
    pub fn invocation(
        &self,
        profile: &Profile,
        own: &[String],
        place: &Place<'_>,
    ) -> Result<Invocation> {
        let added =
            |name| split(&env::var(name).unwrap_or_default()).with_context(|| format!("in {name}"));
        let mut line = BuildLine::default();
        let of_variable = &self.arguments[before_options(&self.arguments).len()..];
        // A pasted line starts with its compiler.
        let start =
            before_options(own).iter().rposition(|word| is_nvcc(word)).map_or(0, |place| place + 1);
        for words in
            [&added(ADDED_OPTIONS[0])?, of_variable, &own[start..], &added(ADDED_OPTIONS[1])?]
        {
            line.read(words, place)?;
        }
        let known = self
            .known
            .iter()
            .filter_map(|number| ComputeCapability::parse(&format!("sm_{number}")));
        let target =
            line.targets.option_for(profile.compute_capability(), &known.collect::<Vec<_>>())?;
        let target = target.unwrap_or_else(|| {
            let own = own_target(profile, self.version);
            format!("-gencode=arch={},code={own}", own.replace("sm_", "compute_"))
        });

        let all_words = [line.words.clone(), line.words_of_files].concat();
        let mut folders = folders_in(&all_words);
        for list in FOLDER_LISTS.iter().filter_map(env::var_os) {
            folders.extend(env::split_paths(&list));
        }
        let mut options = line.words;
        options.extend(line.is_relocatable.then(|| RELOCATABLE.to_owned()));
        options.push(target);
        let settings =
            [&ADDED_OPTIONS[..], &[HOST_COMPILER], &FOLDER_LISTS, &STEP_SETTINGS].concat();
        let mut surroundings: Vec<String> =
            settings.iter().map(|name| env::var(name).unwrap_or_default()).collect();
        surroundings.push(self.arguments.join(" "));
        let files = line.files.into_iter().chain(line.generated_headers.clone());
        Ok(Invocation {
            options,
            reading: Reading { files: files.collect(), folders },
            generated_headers: line.generated_headers,
            surroundings,
            host_compiler: Some(host_compiler(&all_words, place.folder)),
        })
    }

    /// The programs and files that make its code.
    pub fn parts(&self) -> Vec<PathBuf> {
        let on_path = toolkit::programs(&self.program.to_string_lossy()).take(1);
        let program = if self.program.is_absolute() { None } else { on_path.last() };
        let program = program.unwrap_or(self.program.clone());
        let program = fs::canonicalize(&program).unwrap_or(program);
        PARTS.iter().map(|name| program.with_file_name(name)).chain([program.clone()]).collect()
    }
}

/// The program, and the words after it.
fn named_in_variable() -> Result<Option<(PathBuf, Vec<String>)>> {
    let Some(value) = env::var_os(VARIABLE) else { return Ok(None) };
    let text = value.to_string_lossy();
    let (program, arguments) = if Path::new(&value).is_file() || !text.contains(char::is_whitespace)
    {
        (PathBuf::from(&value), Vec::new())
    } else {
        let words = split(&text).with_context(|| format!("in the variable {VARIABLE}"))?;
        let mut words = words
            .into_iter()
            .skip_while(|word| COMPILER_CACHES.iter().any(|name| has_stem(word, name)));
        (words.next().unwrap_or_default().into(), words.collect())
    };
    Ok(match program.components().count() {
        0 => None,
        1 => Some((program, arguments)),
        // The workers run in the spec's folder.
        _ => Some((std::path::absolute(program)?, arguments)),
    })
}

fn pasted_program(options: &[String]) -> Option<PathBuf> {
    let words: Vec<String> =
        options.iter().filter_map(|option| split(option).ok()).flatten().collect();
    let program = before_options(&words).iter().find(|word| is_nvcc(word))?;
    Some(PathBuf::from(program)).filter(|path| path.is_absolute() && path.is_file())
}

fn is_nvcc(path: &str) -> bool {
    Path::new(path).file_name().is_some_and(|name| name.to_string_lossy().starts_with("nvcc"))
}

fn has_stem(path: &str, stem: &str) -> bool {
    Path::new(path).file_stem().is_some_and(|own| own == stem)
}

fn before_options(words: &[String]) -> &[String] {
    &words[..words.iter().take_while(|word| !word.starts_with('-')).count()]
}

/// What preprocesses the source, as nvcc chooses it.
fn host_compiler(options: &[String], folder: &Path) -> PathBuf {
    let usual = if cfg!(windows) { "cl" } else { "gcc" };
    let mut chosen = env::var(HOST_COMPILER).unwrap_or(usual.to_owned());
    for (index, option) in options.iter().enumerate() {
        if let ("-ccbin" | "--compiler-bindir", attached) = name_and_value(option) {
            chosen = attached
                .or(options.get(index + 1).map(String::as_str))
                .unwrap_or_default()
                .to_owned();
        }
    }
    match folder.join(&chosen) {
        path if Path::new(&chosen).components().count() == 1 => {
            toolkit::programs(&chosen).next().unwrap_or(path)
        }
        path if path.is_dir() => path.join(usual),
        path => path,
    }
}

#[cfg(test)]
mod tests;
