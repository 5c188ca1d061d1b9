//! From a configuration to its code, with NVRTC or nvcc.

mod build_line;
mod compiler;
mod generated;
mod headers;
mod log;
mod machine;
mod nvcc;
mod nvcc_steps;
mod nvrtc;
mod nvrtc_library;
mod orders;
mod pool;
mod protocol;
mod reading;
mod targets;
mod worker;

pub use compiler::Compiler;
pub use reading::{Inspection, Reading};
pub use worker::serve;

use super::plan::LaunchPlan;
use super::protocol::Code;
use crate::fit::read::figures;
use crate::tune::hash::{hash, hash_bytes};
use crate::tune::outcome::{Failure, FailureKind};
use crate::tune::process::Silence;
use crate::tune::strategy::Point;
use anyhow::{Context, Result};
use gpu_consts_data::Constant;
use gpu_consts_data::spec::words::{code_lines, mentions};
use orders::Orders;
use pool::{Answer, Pool};
use reading::Inspector;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;
use worker::Program;

pub struct Compilation {
    pub result: Result<Code, Failure>,
    /// `None` if the compiler stopped before it said.
    pub reading: Option<Reading>,
}

/// Compiles configurations on all cores. It remembers none of them: that is the job of `builds`.
pub struct Compilers<'a> {
    plan: &'a LaunchPlan<'a>,
    orders: Orders<'a>,
    pool: Pool,
    cores: usize,
    inspector: Inspector<'a>,
    log: log::Reader<'a>,
    /// The sources, options and names that every compilation has.
    given: String,
    /// What the options of each order that is under way have the compiler read.
    under_way: BTreeMap<String, Reading>,
    /// The orders whose options no compiler was given.
    refused: Vec<(String, Compilation)>,
    circumstances: String,
}

impl<'a> Compilers<'a> {
    pub fn new(
        plan: &'a LaunchPlan<'a>,
        compiler: &Compiler,
        sources: &[Vec<u8>],
        constants: &[Constant],
        store: &Path,
    ) -> Result<Self> {
        let (spec, form) = (plan.space.spec, plan.form);
        let texts: Vec<String> =
            sources.iter().map(|bytes| encoding_rs::UTF_8.decode(bytes).0.into_owned()).collect();
        let mut orders = Orders::new(plan, compiler, constants);
        let invocation = orders
            .invocation(&plan.space.default_point())
            .with_context(|| format!("{}: in `options`", spec.path.display()))?;
        orders.replace_included(&texts[0], &invocation.reading.folders)?;
        let mut replaced = orders.included.clone();
        replaced.extend(invocation.generated_headers.iter().flat_map(fs::canonicalize));
        let source_name = spec.sources[0].text.clone();
        let circumstances = hash(&(
            compiler.identity(&invocation),
            (fs::canonicalize(spec.folder())?.to_string_lossy(), &source_name),
            sources.iter().map(|bytes| hash_bytes(bytes)).collect::<Vec<_>>(),
            plan.profile.compute_capability().number(),
            orders.included.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        ))?;
        let kernels = form.launches.iter().map(|launch| launch.kernel.text.clone());
        let names: Vec<String> =
            kernels.chain(form.globals.iter().map(|(name, _)| name.clone())).collect();
        let given =
            [&texts[..], &names, &form.options, &invocation.surroundings].concat().join("\n");
        let program = Program {
            compiler: compiler.clone(),
            source_name,
            source: texts[0].clone(),
            store: store.to_owned(),
        };
        Ok(Self {
            plan,
            pool: Pool::new(program, spec.folder().to_owned()),
            cores: pool::cores(),
            inspector: Inspector::new(spec, &given, orders.of_profile.clone(), replaced)?,
            log: log::Reader {
                spec,
                form,
                code: code_lines(&texts.concat()).join("\n"),
                compiler: compiler.clone(),
            },
            given,
            orders,
            under_way: BTreeMap::new(),
            refused: Vec::new(),
            circumstances,
        })
    }

    /// All that the code of every configuration depends on, but for its [`Reading`].
    pub fn circumstances(&self) -> &str {
        &self.circumstances
    }

    /// For each parameter, whether the launch has it and nothing shows yet that the code does. One that
    /// neither has may be meant for the toolkit's headers.
    pub fn only_shape_the_launch(&mut self) -> Result<Vec<bool>> {
        let mut reads = self.inspect(&Reading::default())?.reads;
        if self.orders.has_generated_header() {
            reads.fill(true);
        }
        let lines = || self.plan.form.launches.iter().flat_map(|launch| launch.expressions());
        let parameters = self.plan.space.spec.space.iter().zip(reads);
        Ok(parameters
            .map(|(own, is_read)| !is_read && lines().any(|line| mentions(&line.text, &own.name)))
            .collect())
    }

    /// Equal for configurations that give the compiler the same.
    pub fn key(&self, point: &Point) -> Result<String> {
        self.orders.key(point)
    }

    pub fn cores(&self) -> usize {
        self.cores
    }

    pub fn order(&mut self, key: String, point: &Point) -> Result<()> {
        match self.orders.order(point) {
            Ok((order, reading)) => {
                self.under_way.insert(key.clone(), reading);
                self.pool.order(key, order)
            }
            Err(reason) => {
                let failure =
                    FailureKind::Compile.with(format!("error: {reason:#}")).passing_if(true);
                self.refused.push((key, Compilation { result: Err(failure), reading: None }));
                Ok(())
            }
        }
    }

    /// What has ended, or ends within `patience`, by its key.
    pub fn collect(&mut self, patience: Duration) -> Result<Vec<(String, Compilation)>> {
        let mut ended = std::mem::take(&mut self.refused);
        for (key, answer) in
            self.pool.collect(if ended.is_empty() { patience } else { Duration::ZERO })
        {
            let of_options = self.under_way.remove(&key).unwrap_or_default();
            ended.push((key, self.compilation(answer?, of_options)?));
        }
        Ok(ended)
    }

    pub fn inspect(&mut self, reading: &Reading) -> Result<Inspection> {
        self.inspector.inspect(reading)
    }

    pub fn stop(&mut self) {
        self.pool.stop();
        self.under_way.clear();
        self.refused.clear();
    }

    fn compilation(&self, answer: Answer, of_options: Reading) -> Result<Compilation> {
        let (output, remarks) = match answer {
            Ok(answer) => answer,
            Err(silence) => {
                let detail = match silence {
                    Silence::TimedOut => {
                        format!("the compiler was stopped after {:?}", pool::TIME_LIMIT)
                    }
                    Silence::Died(words, _) => {
                        format!("error: the compiler crashed or was killed: {words}")
                    }
                };
                return Ok(Compilation {
                    result: Err(FailureKind::Compile.with(detail).passing_if(true)),
                    reading: None,
                });
            }
        };
        self.log.refuse_override(&output.log)?;
        let spec = self.plan.space.spec;
        let said = match &self.log.compiler {
            Compiler::Nvrtc(nvrtc) if nvrtc.traces_headers => {
                Some(remarks.iter().map(|line| line.trim_start().into()).collect())
            }
            _ => output.headers,
        };
        let read = match said {
            None if output.code.is_some() => {
                Some(headers::guessed(spec, &self.given, &of_options.folders)?)
            }
            said => said.map(BTreeSet::from_iter),
        };
        let result = match output.code {
            Some(hash) => {
                let (kernels, globals) = output.symbols.split_at(self.plan.form.launches.len());
                let with_spills = |symbol: &String| {
                    let figures = figures(output.log.as_bytes(), symbol);
                    (symbol.clone(), figures.and_then(|own| own.spill_bytes))
                };
                Ok(Code {
                    hash,
                    kernels: kernels.iter().map(with_spills).collect(),
                    globals: globals.to_vec(),
                })
            }
            // If the headers are unknown, nothing would tell when one is mended.
            None => Err(self.log.failure(&output.log)?.passing_if(read.is_none())),
        };
        let reading = read.map(|headers| {
            let is_file = |path: &PathBuf| spec.folder().join(path).is_file();
            let files = headers.into_iter().filter(is_file).chain(of_options.files).collect();
            Reading { files, folders: of_options.folders }
        });
        Ok(Compilation { result, reading })
    }
}
