//! `probe tune`

use super::Answer;
use crate::gpu::GpuOptions;
use crate::output;
use crate::profiles::{load_profile, profiles_in, specs_in};
use crate::tune::{Settings, check_expressions, tune};
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use gpu_consts_data::decode;
use gpu_consts_data::spec::{Spec, Staleness, Tuning};
use jiff::SignedDuration;
use std::collections::BTreeSet;
use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

const SEARCH_OPTIONS: [&str; 9] =
    ["output", "device", "via", "budget", "evaluations", "seed", "from", "fresh", "json"];

#[derive(Args)]
pub struct Options {
    /// Each kernel's NAME.tune.toml, or folders of them
    #[arg(required = true, value_name = "SPEC")]
    specs: Vec<PathBuf>,
    /// The profile that gets the winner; a missing one is recorded first
    #[arg(short, long, value_name = "PROFILE", required_unless_present = "check")]
    output: Option<PathBuf>,
    #[command(flatten)]
    gpu: GpuOptions,
    /// Search each spec for about this long, as in 30s or 5m [default: the whole space, or for a program until no step gains]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    budget: Option<Duration>,
    /// Try at most this many configurations
    #[arg(long, value_name = "N")]
    evaluations: Option<NonZero<usize>>,
    /// Decides which configurations a partial search tries
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// Try this profile's winner early; it can be repeated
    #[arg(long, value_name = "PROFILE")]
    from: Vec<String>,
    /// Ignore what earlier runs have cached
    #[arg(long)]
    fresh: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Run nothing, and fail if one of these profiles, or one in these folders, has no current winner
    #[arg(long, value_name = "PROFILE", num_args = 1.., conflicts_with_all = SEARCH_OPTIONS)]
    check: Vec<String>,
}

impl Options {
    pub fn run(self) -> Result<Answer> {
        let specs = self.load_specs()?;
        let Some(profile) = &self.output else { return self.check(&specs) };
        let settings = Settings {
            profile,
            gpu: &self.gpu,
            budget: self.budget,
            evaluations: self.evaluations.map(NonZero::get),
            seed: self.seed,
            others: self
                .from
                .iter()
                .map(|argument| load_profile(argument))
                .collect::<Result<_>>()?,
            is_fresh: self.fresh,
        };
        if self.is_one_spec() {
            let summary = tune(&specs[0], &settings)?;
            if self.json { output::json(&summary.into_json()) } else { summary.print() }?;
        } else {
            self.tune_each(&specs, &settings)?;
        }
        Ok(Answer::Yes)
    }

    /// The output has the same form however many specs a folder holds.
    fn is_one_spec(&self) -> bool {
        matches!(&self.specs[..], [only] if !only.is_dir())
    }

    fn load_specs(&self) -> Result<Vec<Spec>> {
        let (mut specs, mut seen) = (Vec::<Spec>::new(), BTreeSet::new());
        for argument in &self.specs {
            for path in specs_in(argument)? {
                let spec = Spec::load(&path, decode)?;
                if !seen.insert(fs::canonicalize(spec.folder())?.join(&spec.name)) {
                    continue;
                }
                if let Some(other) = specs.iter().find(|other| other.name == spec.name) {
                    bail!(
                        "{} and {} are both named `{}`, and a profile has one winner of that name; rename one",
                        other.path.display(),
                        path.display(),
                        spec.name
                    );
                }
                specs.push(spec);
            }
        }
        Ok(specs)
    }

    /// One that fails does not keep the others from their winners.
    fn tune_each(&self, specs: &[Spec], settings: &Settings<'_>) -> Result<()> {
        let (mut results, mut failed) = (serde_json::Map::new(), Vec::new());
        for spec in specs {
            match tune(spec, settings) {
                Ok(summary) if self.json => {
                    _ = results.insert(spec.name.clone(), summary.into_json())
                }
                Ok(summary) => {
                    output::print(&spec.path.display().to_string())?;
                    summary.print()?;
                }
                Err(error) => {
                    output::note(&format!("error: {error:#}"));
                    failed.push(spec.path.display().to_string());
                }
            }
        }
        if self.json {
            output::json(&results.into())?;
        }
        ensure!(
            failed.is_empty(),
            "{} of {} specs got no winner: {}",
            failed.len(),
            specs.len(),
            failed.join(", ")
        );
        Ok(())
    }

    fn check(&self, specs: &[Spec]) -> Result<Answer> {
        let mut are_current = true;
        for spec in specs {
            let doubts = spec.doubts(&spec.read_sources().unwrap_or_default());
            doubts.iter().for_each(|doubt| output::warn(&doubt.message));
            check_expressions(spec)?;
            let heading = if self.is_one_spec() {
                String::new()
            } else {
                format!("{}: ", spec.path.display())
            };
            for argument in &self.check {
                for path in profiles_in(Path::new(argument))? {
                    let staleness =
                        Tuning::new(spec, &load_profile(&path.to_string_lossy())?).staleness;
                    are_current &= staleness.is_none();
                    output::print(&format!("{heading}{}", standing(spec, &path, staleness)))?;
                }
            }
        }
        Ok(are_current.into())
    }
}

/// Whether the winner in `profile` is current, and if not, what to do.
fn standing(spec: &Spec, profile: &Path, staleness: Option<Staleness>) -> String {
    let (own, profile) = (spec.path.display(), profile.display());
    let Some(staleness) = staleness else { return format!("{profile}: the winner is current") };
    // One fingerprint covers the spec and its sources.
    let sources: Vec<&str> = spec.sources.iter().map(|source| &*source.text).collect();
    let suspects = if staleness == Staleness::Changed && !sources.is_empty() {
        format!(" (`{}`)", sources.join("` or `"))
    } else {
        String::new()
    };
    format!("{profile}: {staleness}{suspects}; on that GPU, run `probe tune {own} -o {profile}`")
}

fn duration(text: &str) -> Result<Duration> {
    let duration = text.parse::<SignedDuration>().ok().filter(SignedDuration::is_positive);
    duration
        .map(|duration| duration.unsigned_abs())
        .context("write a time with its unit, such as 30s, 5m or 1h")
}
