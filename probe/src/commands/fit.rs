//! `probe fit`

use super::Answer;
use crate::fit::{
    Clusters, Demands, Kernel, Kernels, Outcome, Verdict, demangle, judge, read, report, table,
};
use crate::output::{self, Destination};
use crate::plan_options::one_of;
use crate::profiles::{load_profile, profiles_in};
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use gpu_consts::{Profile, Shared};
use gpu_consts_data::{Lookup, builtin, decode};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct Options {
    /// A cubin, a binary, PTX, a log of `ptxas -v`, the output of `cuobjdump -res-usage`, or a
    /// folder such as Triton's cache; `-` is standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// A built-in name, a file or a folder of profiles; repeat it for more
    #[arg(long, value_name = "PROFILE", required = true)]
    on: Vec<String>,
    /// Only the kernels whose name or symbol contains this; repeat it for more
    #[arg(long, value_name = "TEXT")]
    kernel: Vec<String>,
    /// Threads of a block [default: the largest block that launches]
    #[arg(long, value_name = "T")]
    threads: Option<NonZeroUsize>,
    /// Dynamic shared memory of a block [default: 0]
    #[arg(long, value_name = "S")]
    shared_bytes: Option<usize>,
    /// Which shared-memory limit may be used
    #[arg(long, default_value = "static", value_parser = one_of(Shared::ALL, Shared::name))]
    shared: Shared,
    /// Which size of cluster may be used
    #[arg(long, default_value = "portable")]
    clusters: Clusters,
    /// Fail if fewer blocks are resident on an SM
    #[arg(long, value_name = "N")]
    min_blocks: Option<NonZeroUsize>,
    /// Fail if a kernel spills registers
    #[arg(long)]
    no_spills: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write a table to commit
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write nothing, and fail if a kernel is worse than in that table
    #[arg(long, requires = "output")]
    check: bool,
}

impl Options {
    pub fn run(self) -> Result<Answer> {
        let destination = Destination::of(self.output.as_deref());
        let prints_table =
            self.output.is_some() && matches!(destination, Destination::StandardOutput);
        ensure!(!(prints_table && self.json), "with --json, -o needs a file");
        output::spare(&self.inputs, self.output.as_deref())?;
        if let Some(path) = destination.file().filter(|path| path.is_file()) {
            table::ensure_replaceable(path)?;
        }
        let profiles = self.profiles()?;
        let kernels = self.kernels()?;
        let demands = Demands {
            threads: self.threads.map(NonZeroUsize::get),
            dynamic_shared_bytes: self.shared_bytes,
            shared: self.shared,
            clusters: self.clusters,
            min_blocks: self.min_blocks.map(NonZeroUsize::get),
            no_spills: self.no_spills,
        };
        let mut verdicts = Vec::new();
        for kernel in &kernels {
            verdicts.extend(profiles.iter().flat_map(|profile| judge(kernel, profile, &demands)));
        }
        report::assumptions(&verdicts).iter().for_each(|text| output::warn(text));

        let mut regressions = Vec::new();
        if self.check {
            let path =
                destination.file().context("--check needs a file to compare with; pass -o FILE")?;
            regressions = check(path, &verdicts)?;
        } else if self.output.is_some() {
            output::deliver(self.output.as_deref(), &table::render(&verdicts))?;
        }
        self.print(&verdicts, &regressions, prints_table)?;

        // A certain no is an answer, whatever else is unknown.
        if !regressions.is_empty() || verdicts.iter().any(|v| v.outcome.fits() == Some(false)) {
            return Ok(Answer::No);
        }
        for Verdict { outcome, kernel, profile, .. } in &verdicts {
            if let Outcome::Unanswered(reason) = outcome {
                bail!("cannot tell whether {} fits {}: {reason}", kernel.name, profile.name());
            }
        }
        Ok(Answer::Yes)
    }

    fn profiles(&self) -> Result<Vec<Profile>> {
        let mut files = Vec::new();
        for argument in &self.on {
            // As with a file, a built-in name wins over a folder of that name.
            if Path::new(argument).is_dir() && builtin::load(argument).is_err() {
                for path in profiles_in(Path::new(argument))? {
                    files.push(Lookup::File(path).load(decode)?);
                }
            } else {
                files.push(load_profile(argument)?);
            }
        }
        let mut profiles: Vec<Profile> = Vec::new();
        for profile in files.iter().map(|file| file.profile()) {
            match profiles.iter().find(|known| known.name() == profile.name()) {
                Some(known) => ensure!(
                    *known == profile,
                    "two different profiles are called `{}`; change the `name` of one",
                    profile.name()
                ),
                None => profiles.push(profile),
            }
        }
        Ok(profiles)
    }

    fn kernels(&self) -> Result<Vec<Kernel>> {
        let mut found = Kernels::default();
        for input in &self.inputs {
            read::read(input, &mut found)?;
        }
        let mut warnings = std::mem::take(&mut found.warnings);
        warnings.retain(|warning| {
            warning.symbol.as_ref().is_none_or(|symbol| self.selects(&demangle(symbol), symbol))
        });
        report::warnings(&warnings).iter().for_each(|text| output::warn(text));

        let mut kernels = found.into_sorted();
        ensure!(!kernels.is_empty(), "the input holds no CUDA kernels. {}", read::WHAT_TO_GIVE);
        for text in &self.kernel {
            ensure!(
                kernels.iter().any(|kernel| matches(&kernel.name, &kernel.symbol, text)),
                "no kernel's name contains {text:?}; without --kernel, all {} are listed",
                kernels.len()
            );
        }
        kernels.retain(|kernel| self.selects(&kernel.name, &kernel.symbol));
        Ok(kernels)
    }

    fn selects(&self, name: &str, symbol: &str) -> bool {
        self.kernel.is_empty() || self.kernel.iter().any(|text| matches(name, symbol, text))
    }

    fn print(
        &self,
        verdicts: &[Verdict],
        regressions: &[String],
        prints_table: bool,
    ) -> Result<()> {
        let mut problems = report::problems(verdicts);
        problems.extend_from_slice(regressions);
        if self.json || prints_table {
            problems.extend(report::unchecked(verdicts).map(|text| format!("note: {text}")));
            problems.iter().for_each(|line| output::note(line));
            return if self.json { report::print_json(verdicts) } else { Ok(()) };
        }
        if !regressions.is_empty() {
            return output::print(&problems.join("\n"));
        }
        if !problems.is_empty() {
            output::print(&(problems.join("\n") + "\n"))?;
        }
        if self.output.is_none() {
            report::print_columns(verdicts)?;
        }
        output::print(&report::summary(verdicts))
    }
}

fn matches(name: &str, symbol: &str, text: &str) -> bool {
    name.contains(text) || symbol.contains(text)
}

/// What is worse than in the table at `path`, and then what to do about it.
fn check(path: &Path, verdicts: &[Verdict]) -> Result<Vec<String>> {
    if !path.is_file() {
        return Ok(vec![format!("{} is missing; run without --check to write it", path.display())]);
    }
    let advice =
        || format!("cannot check against {}; without --check it is written anew", path.display());
    let (committed, current) = (read::text_of(path).with_context(advice)?, table::render(verdicts));
    let mut regressions = table::regressions(&committed, &current).with_context(advice)?;
    if !regressions.is_empty() {
        regressions.push(format!(
            "If that is intended, run without --check and commit {}",
            path.display()
        ));
    } else if !committed.lines().eq(current.lines()) {
        output::note(&format!(
            "note: figures changed and none for the worse; run without --check to record them in {}",
            path.display()
        ));
    }
    Ok(regressions)
}
