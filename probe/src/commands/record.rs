//! `probe record`

use super::Answer;
use crate::gpu::GpuOptions;
use crate::record::Recording;
use crate::save::{SaveOptions, commit};
use crate::{output, show};
use anyhow::Result;
use clap::Args;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    gpu: GpuOptions,
    #[command(flatten)]
    save: SaveOptions,
    /// Only ask the driver, and measure nothing
    #[arg(long)]
    query_only: bool,
}

impl Options {
    pub fn run(self) -> Result<Answer> {
        let mut recording = Recording::query(&self.gpu.open()?)?;
        // All that can be refused is refused before any time goes into measuring.
        recording.draft(&self.save)?;
        if !self.query_only {
            recording.measure()?;
        }
        let draft = commit(|| recording.draft(&self.save), |draft| recording.save_curves(draft))?;
        if self.query_only {
            return Ok(Answer::Yes);
        }
        let summary = show::measured_summary(&draft.file);
        match draft.destination.file() {
            Some(_) => output::print(&summary)?,
            None => output::note(&summary),
        }
        Ok(Answer::Yes)
    }
}
