//! `probe emit`

use super::Answer;
use crate::output::{self, provenance};
use crate::plan_options::{PlanOptions, assemble, kernel_help, warn_beyond_the_model};
use crate::profiles::FleetOptions;
use crate::tune::{c_guard, cmake_guard};
use anyhow::{Result, bail, ensure};
use clap::builder::ArgPredicate;
use clap::{Args, ValueEnum};
use gpu_consts_data::render::{
    DEFAULT_PREFIX, asked_prefix, c, cmake, json, python, rust_file, winners,
};
use gpu_consts_data::spec::{TRIAL_VARIABLE, TUNING_VARIABLE, Tuning, flags, options};
use gpu_consts_data::{Assembly, Constant, InC, NO_KERNEL, Owner, is_identifier};
use std::env;
use std::path::PathBuf;

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    /// One flat object, with null for the unknown
    Json,
    /// A header for C and CUDA
    #[value(alias = "cuda")]
    C,
    /// A file of constants that needs no dependency
    Rust,
    /// A script for include()
    Cmake,
    /// A module, as for Triton
    Python,
    /// -D options, one a line
    Defines,
    /// The winners' macros and OPTIONS for the compiler, one a line
    Flags,
}

impl Language {
    /// What starts and ends a comment, if the language has any.
    fn comment(self) -> Option<[&'static str; 2]> {
        match self {
            Language::C => Some(["/* ", " */"]),
            Language::Rust => Some(["// ", ""]),
            Language::Cmake | Language::Python => Some(["# ", ""]),
            Language::Json | Language::Defines | Language::Flags => None,
        }
    }
}

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    fleet: FleetOptions,
    /// The language
    #[arg(long)]
    lang: Language,
    /// What names start with, in c, cmake and defines [default: GPU_]
    #[arg(long)]
    prefix: Option<String>,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write nothing, and fail with the difference if FILE is stale
    #[arg(long, requires = "output")]
    check: bool,
    /// Add the parameters of this spec: the profile's winner, or else the default. There is then no tile.
    /// If it is repeated, each spec's stand under its name
    #[arg(long, value_name = "SPEC")]
    tuned: Vec<PathBuf>,
    #[arg(long, default_value = "gemm", default_value_if("tuned", ArgPredicate::IsPresent, NO_KERNEL), help = kernel_help())]
    kernel: String,
    #[command(flatten)]
    plan: PlanOptions,
}

impl Options {
    pub fn run(self) -> Result<Answer> {
        let mut text = self.render()?;
        if let Some(comment) = self.lang.comment() {
            text = provenance::with_command(&text, comment);
        }
        text += &self.trial_guard();
        match &self.output {
            Some(path) if self.check => output::check_current(path, &text).map(Answer::from),
            option => output::deliver(option.as_deref(), &text).map(|()| Answer::Yes),
        }
    }

    /// A file with the values on trial must not serve a build after its tuning has ended.
    fn trial_guard(&self) -> String {
        let is_on_trial = !self.tuned.is_empty() && env::var_os(TRIAL_VARIABLE).is_some();
        match (env::var_os(TUNING_VARIABLE), self.lang) {
            (Some(tuning), Language::C) if is_on_trial => c_guard(tuning.as_ref()),
            (Some(tuning), Language::Cmake) if is_on_trial => cmake_guard(tuning.as_ref()),
            _ => String::new(),
        }
    }

    fn assembly(&self) -> Result<Assembly> {
        let (files, request) = (self.fleet.files()?, self.plan.request(&self.kernel)?);
        let assembly = assemble(&files, &request, &self.tuned)?;
        warn_beyond_the_model(&assembly.profiles, &request);
        let has_winners =
            assembly.tunings.iter().any(|tuning| winners(tuning.constants()).next().is_some());
        for (is_asked, what) in
            [(request.has_row_range(), "a range of rows"), (has_winners, "the key `winners`")]
        {
            ensure!(
                !is_asked || !matches!(self.lang, Language::Cmake | Language::Defines),
                "{what} needs a function, which cmake and defines lack; use c, python, rust or json"
            );
        }
        assembly.warnings().for_each(|warning| output::warn(warning));
        for tuning in &assembly.tunings {
            output::spare(&tuning.inputs, self.output.as_deref())?;
            if let Some(staleness) = &tuning.staleness {
                output::warn(&format!(
                    "in `{}`, {staleness}, so TUNED is false; run `probe tune` on that GPU",
                    files[0].name
                ));
            }
        }
        Ok(assembly)
    }

    fn render(&self) -> Result<String> {
        let assembly = self.assembly()?;
        let prefix = self.prefix.as_deref().unwrap_or(DEFAULT_PREFIX);
        ensure!(
            prefix.is_empty() || is_identifier(prefix),
            "--prefix {prefix:?} is no identifier; use letters, digits and `_`"
        );
        let has_prefixes = matches!(self.lang, Language::C | Language::Cmake | Language::Defines);
        ensure!(
            has_prefixes || self.prefix.is_none(),
            "--prefix is for c, cmake and defines alone"
        );
        if matches!(self.lang, Language::C | Language::Defines) {
            warn_of_flags(&assembly.tunings);
        }
        if assembly.tunings.len() > 1 {
            return self.render_several(&assembly, prefix);
        }
        let table = assembly.constants();
        Ok(match self.lang {
            Language::Json => json::object(&table),
            Language::C => c::header(&table, prefix),
            Language::Rust => rust_file::file(&table),
            Language::Cmake => cmake::script(&table, prefix) + &cmake_options(&assembly, prefix),
            Language::Python => python::module(&table, &[]),
            Language::Defines => c::define_lines(&table, prefix),
            Language::Flags => flag_lines(&assembly)?,
        })
    }

    fn render_several(&self, assembly: &Assembly, prefix: &str) -> Result<String> {
        let Assembly { table, tunings, .. } = assembly;
        let scoped = || assembly.scoped_constants().map_err(anyhow::Error::msg);
        let each = |part: &dyn Fn(&Tuning) -> String| tunings.iter().map(part).collect::<String>();
        for name in tunings.iter().map(|tuning| &tuning.name) {
            ensure!(
                table.iter().all(|constant| constant.name != *name),
                "the spec `{name}` has the name of a constant; rename it"
            );
        }
        Ok(match self.lang {
            Language::Json => json::with_tunings(assembly),
            Language::C => c::header(&scoped()?, prefix),
            Language::Rust => {
                rust_file::file(table)
                    + &each(&|tuning| {
                        rust_file::kernel_module(&tuning.name, table, tuning.constants())
                    })
            }
            Language::Cmake => {
                let asked = asked_prefix(prefix);
                let list = |tuning: &Tuning| {
                    cmake::list(
                        &format!("{asked}{}DEFINES", tuning.scope),
                        &assembly.defines(tuning),
                    )
                };
                cmake::script(&scoped()?, prefix) + &each(&list) + &cmake_options(assembly, prefix)
            }
            Language::Python => {
                let kernels: Vec<_> =
                    tunings.iter().map(|tuning| (&*tuning.name, tuning.constants())).collect();
                python::module(table, &kernels)
            }
            Language::Defines => bail!(
                "each spec has defines of its own; give one --tuned, or use flags, cmake, json, python or rust"
            ),
            Language::Flags => flag_lines(assembly)?,
        })
    }
}

fn flag_lines(assembly: &Assembly) -> Result<String> {
    ensure!(!assembly.tunings.is_empty(), "flags are those of a winner; add `--tuned SPEC`");
    flags::lines(&assembly.tunings).map_err(anyhow::Error::msg)
}

/// A list such as `NORM_OPTIONS` for each spec that has any.
fn cmake_options(assembly: &Assembly, prefix: &str) -> String {
    let list = |tuning: &Tuning| {
        let constant = tuning.constants().iter().find(|constant| constant.options.is_some())?;
        let name = format!("{}{}{}", asked_prefix(prefix), tuning.scope, constant.name);
        Some(cmake::list(&name, constant.options.as_ref().filter(|words| !words.is_empty())?))
    };
    assembly.tunings.iter().filter_map(list).collect()
}

/// Says what of each winner macros alone cannot bring into the build.
fn warn_of_flags(tunings: &[Tuning]) {
    for tuning in tunings {
        let is_macro = |constant: &Constant| {
            constant.owner == Owner::Spec
                && constant.in_c == InC::Define
                && constant.value.is_some()
        };
        let lacking = match options(tuning.constants()).unwrap_or_default() {
            [] if tunings.len() > 1 && tuning.constants().iter().any(is_macro) => {
                "macros under their own names".to_owned()
            }
            [] => continue,
            words => words.join(" "),
        };
        output::note(&format!(
            "this lacks {lacking} for `{}`; also give the compiler what `--lang flags` prints",
            tuning.name
        ));
    }
}
