//! What a compiler is given for one configuration.

use super::build_line::{self, Place};
use super::compiler::{Compiler, Invocation};
use super::protocol::Order;
use super::reading::Reading;
use super::{generated, headers};
use crate::tune::cuda::plan::LaunchPlan;
use crate::tune::hash::hash;
use crate::tune::strategy::Point;
use anyhow::{Result, ensure};
use gpu_consts_data::Constant;
use gpu_consts_data::render::{DEFAULT_PREFIX, c};
use gpu_consts_data::spec::{self, FilledOption};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub struct Orders<'a> {
    plan: &'a LaunchPlan<'a>,
    compiler: Compiler,
    /// The profile's macros, with their values.
    pub of_profile: Vec<(String, String)>,
    /// By the spec's options with their parameters filled in.
    invocations: BTreeMap<Vec<String>, Invocation>,
    /// The generated headers that the source may include itself.
    pub included: BTreeSet<PathBuf>,
}

impl<'a> Orders<'a> {
    pub fn new(plan: &'a LaunchPlan<'a>, compiler: &Compiler, constants: &[Constant]) -> Self {
        let of_profile = c::pairs(constants, DEFAULT_PREFIX);
        Self {
            plan,
            compiler: compiler.clone(),
            of_profile,
            invocations: BTreeMap::new(),
            included: BTreeSet::new(),
        }
    }

    /// Has the headers with the last winner replaced that `source` may find in the `folders`. NVRTC
    /// and MSVC cannot skip a header, and a program's build writes its own.
    pub fn replace_included(&mut self, source: &str, folders: &BTreeSet<PathBuf>) -> Result<()> {
        let spec = self.plan.space.spec;
        if cfg!(unix) && matches!(self.compiler, Compiler::Nvcc(_)) && spec.program.is_none() {
            for path in headers::guessed(spec, source, folders)? {
                if !generated::tuned_names(spec, &path)?.is_empty() {
                    self.included.insert(path);
                }
            }
        }
        Ok(())
    }

    /// Equal for configurations that give the compiler the same.
    pub fn key(&self, point: &Point) -> Result<String> {
        let options = self.plan.space.spec.options(point);
        let options: Vec<&Vec<String>> = options.iter().map(|option| &option.words).collect();
        let mut macros = self.macros(point);
        macros.sort();
        let in_header = self
            .has_generated_header()
            .then(|| generated::definitions(self.plan.space.spec, point, DEFAULT_PREFIX));
        hash(&(options, self.addresses(point), macros, in_header))
    }

    /// Whether the compiler gets a header of `probe emit`, through which any parameter can reach the code.
    pub fn has_generated_header(&self) -> bool {
        !self.included.is_empty()
            || self.invocations.values().any(|invocation| !invocation.generated_headers.is_empty())
    }

    /// With what its options alone have the compiler read.
    pub fn order(&mut self, point: &Point) -> Result<(Order, Reading)> {
        let Invocation { mut options, reading, generated_headers, .. } = self.invocation(point)?;
        let macros = [self.of_profile.clone(), self.macros(point)].concat();
        options.extend(macros.iter().map(|(name, value)| self.compiler.define(name, value)));
        let mut prelude = String::new();
        for path in &self.included {
            prelude += &generated::skipped(path)?;
        }
        options.extend((!prelude.is_empty()).then(|| generated::ALLOW_IMPORT.to_owned()));
        for path in generated_headers.iter().chain(&self.included) {
            prelude += &generated::replaced(self.plan.space.spec, point, path, &macros)?;
        }
        let (addresses, kernel_count) = (self.addresses(point), self.plan.form.launches.len());
        Ok((Order { options, prelude, addresses, kernel_count }, reading))
    }

    pub fn invocation(&mut self, point: &Point) -> Result<Invocation> {
        let (spec, own) = (self.plan.space.spec, self.own_options(point)?);
        if !self.invocations.contains_key(&own) {
            let macros = spec.space.iter().filter(|parameter| self.plan.form.is_macro(parameter));
            let macros: Vec<&str> = macros.map(|parameter| &*parameter.name).collect();
            let place =
                Place { folder: spec.folder(), source: &spec.sources[0].text, macros: &macros };
            let invocation = self.compiler.invocation(&self.plan.profile, &own, &place)?;
            self.invocations.insert(own.clone(), invocation);
        }
        Ok(self.invocations[&own].clone())
    }

    /// The spec's options for `point`. For nvcc, the first may be a whole command line.
    fn own_options(&self, point: &Point) -> Result<Vec<String>> {
        let mut options = self.plan.space.spec.options(point);
        if self.plan.form.compiler == spec::Compiler::Nvcc
            && let Some(FilledOption { words, has_parameter }) = options.first_mut()
            && build_line::is_whole_line(&words[0])
        {
            ensure!(
                !*has_parameter,
                "an item with a parameter must be one option; write `[\"THE LINE\", \"{{PARAMETER}}\"]`"
            );
            *words = build_line::split(&words[0])?;
        }
        Ok(options.into_iter().flat_map(|option| option.words).collect())
    }

    /// What a build with this winner gets after the profile's.
    fn macros(&self, point: &Point) -> Vec<(String, String)> {
        c::pairs(&self.plan.space.spec.constants(point, true, ""), DEFAULT_PREFIX)
    }

    fn addresses(&self, point: &Point) -> Vec<String> {
        let variables = self.plan.form.globals.iter().map(|(name, _)| format!("&{name}"));
        self.plan.space.spec.kernels(point).into_iter().chain(variables).collect()
    }
}
