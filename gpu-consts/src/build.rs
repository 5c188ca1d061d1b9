//! The constants in `build.rs`, for kernels that nvcc or `cc` compiles.
//!
//! ```no_run
//! use gpu_consts::build::Config;
//!
//! # fn main() -> Result<(), gpu_consts::build::Error> {
//! let gpu = Config::named("orin").env("GPU_PROFILE").load()?;
//! let header = gpu.write_header("gpu.h")?;
//! gpu.emit_cfg();
//! # Ok(())
//! # }
//! ```

use crate::tile::{Kernel, Request};
use crate::{ARCHITECTURES, Profile};
use gpu_consts_data::render::{DEFAULT_PREFIX, c};
use gpu_consts_data::spec::{TRIAL_VARIABLE, Tuning, options};
use gpu_consts_data::{
    Assembly, Constant, InC, Lookup, Owner, ProfileFile, Scalar, common_profile, decode,
    did_you_mean, in_crate, is_identifier, specific_target,
};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::prelude::rust_2024::*;
use std::{env, fmt, format, fs, println, vec};

/// Which profile to load, and what its tile is for: the arguments of `#[gpu_profile]`.
#[derive(Clone, Debug)]
pub struct Config {
    /// What counts unless `variable` is set.
    defaults: Vec<Lookup>,
    variable: Option<String>,
    request: Option<Request>,
    specs: Vec<PathBuf>,
    /// Whether they came from `tuned_all`, so that none has the plain names.
    is_list: bool,
}

/// A loaded profile's constants.
#[derive(Clone, Debug)]
pub struct Constants {
    profile: Profile,
    members: Vec<Profile>,
    table: Vec<Constant>,
    /// The name and the whole table of each spec.
    specs: Vec<(String, Vec<Constant>)>,
}

/// What went wrong, with the fix.
pub struct Error(String);

impl Config {
    /// A built-in device, or an architecture such as `sm_87`.
    pub fn named(name: &str) -> Self {
        Self::new(vec![Lookup::Builtin(name.to_owned())])
    }

    /// A file, from the folder of the crate that is being built.
    pub fn path(path: impl AsRef<Path>) -> Self {
        Self::new(vec![Lookup::File(in_crate(path.as_ref()))])
    }

    /// A fleet of built-in names and paths. The constants are safe on all of its members.
    pub fn all(members: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self::new(members.into_iter().map(|member| Lookup::member(member.as_ref())).collect())
    }

    /// What `variable` names, with no default.
    pub fn from_env(variable: &str) -> Self {
        Self::new(Vec::new()).env(variable)
    }

    fn new(defaults: Vec<Lookup>) -> Self {
        Self { defaults, variable: None, request: None, specs: Vec::new(), is_list: false }
    }

    /// A variable with a name, a compute capability or an absolute path. When set, it wins.
    #[must_use]
    pub fn env(self, variable: &str) -> Self {
        Self { variable: Some(variable.to_owned()), ..self }
    }

    /// What the budget and the tile are for.
    #[must_use]
    pub fn request(self, request: Request) -> Self {
        Self { request: Some(request), ..self }
    }

    /// A spec, from the folder of the crate that is being built. Its winner, or else its default,
    /// takes the place of the tile.
    #[must_use]
    pub fn tuned(self, spec: impl AsRef<Path>) -> Self {
        Self { specs: vec![in_crate(spec.as_ref())], is_list: false, ..self }
    }

    /// Several specs, in place of any earlier ones. [`Constants::spec`] gives the defines of each, and
    /// the header has all their parameters, each after its spec's name.
    #[must_use]
    pub fn tuned_all(self, specs: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        let specs = specs.into_iter().map(|spec| in_crate(spec.as_ref())).collect();
        Self { specs, is_list: true, ..self }
    }

    /// Loads the profile, and tells cargo to run the script again when it changes.
    ///
    /// # Errors
    /// As the macro: an unknown name, a missing or invalid file, or no tile that fits.
    pub fn load(self) -> Result<Constants, Error> {
        let files = self.lookups()?.iter().map(load_watched).collect::<Result<Vec<_>, _>>()?;
        let Some(oldest) = files.iter().map(|file| file.compute_capability).min() else {
            return Err(Error::new("the fleet is empty; name at least one profile"));
        };
        let default = if self.is_list || !self.specs.is_empty() {
            Request::without_tile()
        } else {
            Request::new(Kernel::Gemm)
        };
        let request = self.request.unwrap_or(default);
        let assembly = Assembly::new(&files, &request, &self.specs, decode).map_err(Error::new)?;
        if !self.specs.is_empty() {
            println!("cargo::rerun-if-env-changed={TRIAL_VARIABLE}");
        }
        for input in assembly.tunings.iter().flat_map(|tuning| &tuning.inputs) {
            println!("cargo::rerun-if-changed={}", input.display());
        }
        for warning in assembly.warnings() {
            // Cargo would take a further line for an instruction.
            println!("cargo::warning={}", warning.replace(['\n', '\r'], " "));
        }
        let table = if self.is_list {
            assembly.scoped_constants().map_err(Error)?
        } else {
            assembly.constants()
        };
        let of_spec =
            |tuning: &Tuning| (tuning.name.clone(), [&assembly.table, tuning.constants()].concat());
        let (specs, members) = (assembly.tunings.iter().map(of_spec).collect(), assembly.profiles);
        let profile = if let [only] = members[..] { only } else { common_profile(&table, oldest) };
        Ok(Constants { profile, members, table, specs })
    }

    fn lookups(&self) -> Result<Vec<Lookup>, Error> {
        let Some(variable) = &self.variable else { return Ok(self.defaults.clone()) };
        println!("cargo::rerun-if-env-changed={variable}");
        match Lookup::from_variable(variable).map_err(Error::new)? {
            Some(chosen) => Ok(vec![chosen]),
            None if self.defaults.is_empty() => Err(Error::new(Lookup::unset(variable))),
            None => Ok(self.defaults.clone()),
        }
    }
}

fn load_watched(lookup: &Lookup) -> Result<ProfileFile, Error> {
    if let Lookup::File(path) = lookup {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    lookup.load(decode).map_err(Error::new)
}

impl Constants {
    /// The profile, for arithmetic such as [`fit`](crate::fit). A fleet's has the limits that are
    /// safe on all, so a launch that fits it fits each member.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// A fleet's members, or the one profile.
    pub fn profiles(&self) -> &[Profile] {
        &self.members
    }

    /// What [`Config::tuned`] would give for the spec `NAME.tune.toml` alone.
    ///
    /// # Errors
    /// If no such spec was loaded.
    pub fn spec(&self, name: &str) -> Result<Self, Error> {
        let Some((_, table)) = self.specs.iter().find(|(own, _)| own == name) else {
            let advice = did_you_mean(name, self.specs.iter().map(|(own, _)| own));
            return Err(Error(format!("`tuned_all` was given no {name}.tune.toml{advice}")));
        };
        Ok(Self { table: table.clone(), ..self.clone() })
    }

    /// For each of a spec's `WINNERS`, the constants with that one in the place of the first. Without
    /// the key `winners`, or before [`Constants::spec`] has chosen among several, it is these alone.
    pub fn winners(&self) -> Vec<Self> {
        let own = self
            .table
            .iter()
            .find(|constant| constant.winners.is_some() && constant.in_c == InC::Define);
        let Some((own, winners)) = own.and_then(|own| Some((own, own.winners.as_ref()?))) else {
            return vec![self.clone()];
        };
        let table =
            |index: usize| [winners.constants(index, &self.table), vec![own.clone()]].concat();
        (0..winners.configurations.len())
            .map(|index| Self { table: table(index), ..self.clone() })
            .collect()
    }

    fn architectures(&self) -> BTreeSet<usize> {
        self.members.iter().map(|member| member.compute_capability().number()).collect()
    }

    /// `GPU_`-prefixed names, and those of tuned parameters, with their values, for `cc::Build::define`.
    pub fn defines(&self) -> Vec<(String, String)> {
        c::pairs(&self.table, DEFAULT_PREFIX)
    }

    /// `OPTIONS`: those of the spec's `options` that have a parameter, such as a winning
    /// `--use_fast_math`. Of several specs, [`Constants::spec`] must choose one first.
    pub fn options(&self) -> Vec<String> {
        options(&self.table).unwrap_or_default().to_vec()
    }

    /// nvcc's flags for each member's machine code, and the newest one's PTX for later GPUs.
    pub fn gencode_flags(&self) -> Vec<String> {
        let numbers = self.architectures();
        let flag = |code: &str, number: &usize| {
            format!("-gencode=arch=compute_{number},code={code}_{number}")
        };
        let ptx = numbers.last().map(|newest| flag("compute", newest));
        numbers.iter().map(|number| flag("sm", number)).chain(ptx).collect()
    }

    /// nvcc's flags for machine code with every instruction of each member's architecture, such as
    /// `wgmma` for `sm_90a`. Such code runs on no later GPU, so there is no PTX.
    pub fn specific_gencode_flags(&self) -> Vec<String> {
        let targets: BTreeSet<String> = self.members.iter().map(specific_target).collect();
        let flag = |target: String| {
            format!("-gencode=arch={},code={target}", target.replace("sm_", "compute_"))
        };
        targets.into_iter().map(flag).collect()
    }

    /// Writes the macro's `C_HEADER` to `file_name` in `OUT_DIR`, and gives its path.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_header(&self, file_name: &str) -> Result<PathBuf, Error> {
        write_header(file_name, &[(DEFAULT_PREFIX, self)])
    }

    /// Sets `cfg(gpu_arch = "sm_87")`, and `cfg(gpu_arch_at_least = "sm_80")` for this and each
    /// older architecture. For each `HAS_*` that is true it sets a `cfg` such as
    /// `gpu_has = "async_copy"`, and likewise `"tensor_memory"`. All are declared to `check-cfg`. A
    /// fleet gets those that hold for every member.
    pub fn emit_cfg(&self) {
        self.emit_feature_cfg();
        let (own, oldest) = (self.architectures(), self.profile.compute_capability().number());
        let tabled =
            ARCHITECTURES.iter().map(|architecture| architecture.compute_capability().number());
        let numbers: BTreeSet<usize> = tabled.chain(own.iter().copied()).collect();
        let values: Vec<String> = numbers.iter().map(|number| format!("\"sm_{number}\"")).collect();
        println!(
            "cargo::rustc-check-cfg=cfg(gpu_arch, gpu_arch_at_least, values({}))",
            values.join(", ")
        );
        if own.len() == 1 {
            println!("cargo::rustc-cfg=gpu_arch=\"sm_{oldest}\"");
        }
        for number in numbers.range(..=oldest) {
            println!("cargo::rustc-cfg=gpu_arch_at_least=\"sm_{number}\"");
        }
    }

    fn emit_feature_cfg(&self) {
        for constant in self.table.iter().filter(|constant| constant.owner == Owner::TraitOnly) {
            let feature = match &*constant.name {
                "TENSOR_MEMORY_COLUMNS" => Some("TENSOR_MEMORY"),
                name => name.strip_prefix("HAS_"),
            };
            let Some(feature) = feature.map(str::to_lowercase) else { continue };
            println!("cargo::rustc-check-cfg=cfg(gpu_has, values({feature:?}))");
            if matches!(constant.value, Some(Scalar::Flag(true) | Scalar::Unsigned(1..))) {
                println!("cargo::rustc-cfg=gpu_has={feature:?}");
            }
        }
    }
}

/// Writes one header for several profiles, each under its own prefix such as `ORIN_`, to
/// `file_name` in `OUT_DIR`, and gives its path.
///
/// # Errors
/// If a prefix is no identifier or is used twice, or the file cannot be written.
pub fn write_header(file_name: &str, profiles: &[(&str, &Constants)]) -> Result<PathBuf, Error> {
    let mut header = String::new();
    let mut prefixes = BTreeSet::new();
    for &(prefix, constants) in profiles {
        if !is_identifier(prefix) || !prefixes.insert(prefix) {
            return Err(Error(format!(
                "the prefix {prefix:?} must be a C identifier that no other profile has"
            )));
        }
        header += &c::header(&constants.table, prefix);
    }
    let folder =
        env::var_os("OUT_DIR").ok_or(Error::new("OUT_DIR is not set; call this from build.rs"))?;
    let path = Path::new(&folder).join(file_name);
    // A script that has cargo watch the header, as cudaforge does, would otherwise run in every build.
    if fs::read_to_string(&path).is_ok_and(|old| old == header) {
        return Ok(path);
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(&path, header))
        .map_err(|error| Error(format!("cannot write {}: {error}", path.display())))?;
    Ok(path)
}

impl Error {
    fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// The message, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Error {}
