//! `probe check`

use super::Answer;
use crate::gpu::GpuOptions;
use crate::profiles::load_profile;
use crate::{drift, output};
use anyhow::{Result, ensure};
use clap::Args;
use gpu_consts::{Mismatch, Verdict, compare};

#[derive(Args)]
pub struct Options {
    /// A built-in name or a path
    profile: String,
    #[command(flatten)]
    gpu: GpuOptions,
    /// Accept a GPU on which kernels launch, though it is not the one they were tuned for
    #[arg(long)]
    compatible: bool,
    /// Also measure again, and report what has drifted from the profile
    #[arg(long)]
    measure: bool,
}

impl Options {
    pub fn run(self) -> Result<Answer> {
        let file = load_profile(&self.profile)?;
        let profile = file.profile();
        let gpu = self.gpu.open()?;
        let (device, comparison) = (gpu.device, compare(&profile, &gpu.device));
        match comparison.verdict() {
            Verdict::Match => {
                output::print(&format!("{device} and the profile `{}`: match", file.name))?
            }
            Verdict::Mistuned if self.compatible => output::print(&format!(
                "{device} is compatible with the profile `{}`: {comparison}",
                file.name
            ))?,
            _ => {
                return output::print(&Mismatch::new(&profile, device).to_string())
                    .map(|()| Answer::No);
            }
        }
        if !self.measure {
            return Ok(Answer::Yes);
        }
        ensure!(
            !file.measured.is_empty(),
            "the profile `{}` has no measured values to compare; `probe record -o FILE` writes one that has",
            file.name
        );
        drift::report(&file, &gpu.measure()?).map(Answer::from)
    }
}
