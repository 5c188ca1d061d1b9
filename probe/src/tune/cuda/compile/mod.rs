//! From a configuration to its code, with NVRTC or nvcc.

mod compiler;
mod defines;
mod headers;
mod log;
mod machine;
mod nvcc;
mod nvcc_steps;
mod nvrtc;
mod nvrtc_library;
mod pool;
mod protocol;
mod worker;

pub use compiler::Compiler;
pub use worker::serve;

use super::plan::LaunchPlan;
use super::protocol::Code;
use crate::fit::read::spill_bytes;
use crate::tune::hash::{hash, hash_bytes};
use crate::tune::outcome::{Failure, FailureKind};
use crate::tune::process::Silence;
use crate::tune::strategy::Point;
use anyhow::Result;
use gpu_consts_data::Constant;
use gpu_consts_data::render::{DEFAULT_PREFIX, c};
use gpu_consts_data::spec::words::code_lines;
use headers::Headers;
use pool::{Answer, Pool};
use protocol::Order;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};
use worker::Program;

pub struct Compilation {
    pub result: Result<Code, Failure>,
    /// What the compiler read beside the spec's sources, from the spec's folder.
    pub headers: Vec<PathBuf>,
}

/// Compiles configurations on all cores. It remembers none of them: that is the job of `builds`.
pub struct Compilers<'a> {
    plan: &'a LaunchPlan<'a>,
    pool: Pool,
    headers: Headers<'a>,
    log: log::Reader<'a>,
    of_profile: Vec<String>,
    only_shape_the_launch: Vec<bool>,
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
        // A text in quotes can look like a comment, so only the hints go without comments.
        let all_text = texts.concat();
        let is_whole = defines::is_whole(&all_text, form)?;
        let source_name = spec.sources[0].text.clone();
        let circumstances = hash(&(
            (compiler, fs::metadata(compiler.path()).map(|file| file.len()).ok()),
            nvcc::SETTINGS.map(|name| env::var(name).ok()),
            (fs::canonicalize(spec.folder())?.to_string_lossy(), &source_name),
            sources.iter().map(|bytes| hash_bytes(bytes)).collect::<Vec<_>>(),
            defines::of_profile(constants, &all_text, form, is_whole),
        ))?;
        let program = Program {
            compiler: compiler.clone(),
            source_name,
            source: texts[0].clone(),
            store: store.to_owned(),
        };
        let only_shape = defines::only_shape_the_launch(spec, form, &all_text);
        Ok(Self {
            plan,
            pool: Pool::new(program, spec.folder().to_owned())?,
            headers: Headers::new(spec, &texts, &form.options, compiler)?,
            log: log::Reader {
                spec,
                form,
                code: code_lines(&all_text).join("\n"),
                compiler: compiler.clone(),
            },
            of_profile: c::defines(constants, DEFAULT_PREFIX),
            only_shape_the_launch: only_shape
                .into_iter()
                .map(|only_shapes| only_shapes && is_whole)
                .collect(),
            circumstances,
        })
    }

    /// All that the code of every configuration depends on, but for the headers.
    pub fn circumstances(&self) -> &str {
        &self.circumstances
    }

    /// Equal for configurations that need only one compilation.
    pub fn key(&self, point: &Point) -> Result<String> {
        let (order, mut defines) = self.own_order(point);
        defines.sort();
        hash(&(order, defines))
    }

    pub fn cores(&self) -> usize {
        self.pool.cores()
    }

    pub fn order(&self, key: String, point: &Point) -> Result<()> {
        let (mut order, defines) = self.own_order(point);
        order.options.extend(self.of_profile.iter().cloned().chain(defines));
        self.pool.order(key, order)
    }

    /// What has ended, or ends within `patience`, by its key.
    pub fn collect(&self, patience: Duration) -> Result<Vec<(String, Compilation)>> {
        let answers = self.pool.collect(patience).into_iter();
        answers.map(|(key, answer)| Ok((key, self.compilation(answer?)?))).collect()
    }

    /// Reports those of a compilation's `headers` that are the user's, and gives a hash of all.
    pub fn inspect(&mut self, headers: &[PathBuf]) -> Result<String> {
        self.headers.report(headers)?;
        self.headers.contents(headers)
    }

    pub fn stop(&mut self) {
        self.pool.stop();
    }

    /// Without any define, and the defines that a build with this winner gets after the profile's.
    fn own_order(&self, point: &Point) -> (Order, Vec<String>) {
        let (spec, form, compiler) = (self.plan.space.spec, self.plan.form, &self.log.compiler);
        let places = point.iter().zip(&self.only_shape_the_launch);
        let places: Point =
            places.map(|(&place, &only_shapes)| if only_shapes { 0 } else { place }).collect();
        let mut options = compiler.options(
            &self.plan.profile,
            spec.options(&places).into_iter().flat_map(|option| option.words).collect(),
        );
        if matches!(compiler, Compiler::Nvrtc(_)) {
            options.push(format!(
                "-I{}",
                Path::new(".").join(&spec.sources[0].text).with_file_name("").display()
            ));
        }
        let variables = form.globals.iter().map(|(name, _)| format!("&{name}"));
        let addresses = spec.kernels(&places).into_iter().chain(variables).collect();
        let order = Order { options, addresses, kernel_count: form.launches.len() };
        (order, c::defines(&spec.constants(&places, true, ""), DEFAULT_PREFIX))
    }

    fn compilation(&self, answer: Answer) -> Result<Compilation> {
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
                    headers: Vec::new(),
                });
            }
        };
        self.log.refuse_override(&output.log)?;
        let read = match &self.log.compiler {
            Compiler::Nvrtc(nvrtc) if nvrtc.traces_headers => {
                Some(remarks.iter().map(|line| line.trim_start().into()).collect())
            }
            Compiler::Nvrtc(_) => Some(self.headers.guessed()),
            Compiler::Nvcc(_) => output.headers,
        };
        let result = match output.code {
            Some(hash) => {
                let (kernels, globals) = output.symbols.split_at(self.plan.form.launches.len());
                let with_spills =
                    |symbol: &String| (symbol.clone(), spill_bytes(&output.log, symbol));
                Ok(Code {
                    hash,
                    kernels: kernels.iter().map(with_spills).collect(),
                    globals: globals.to_vec(),
                })
            }
            // If the headers are unknown, nothing would tell when one is mended.
            None => Err(self.log.failure(&output.log)?.passing_if(read.is_none())),
        };
        Ok(Compilation { result, headers: self.headers.unlisted(read.unwrap_or_default()) })
    }
}
