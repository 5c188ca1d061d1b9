//! The GPU that is tuned for, and its profile.

use crate::gpu::Gpu;
use crate::output;
use crate::output::Destination;
use crate::record::Recording;
use crate::save::{self, SaveOptions};
use anyhow::{Context, Result, ensure};
use gpu_consts::Field;
use gpu_consts_data::spec::SUFFIX;
use gpu_consts_data::{Conditions, ProfileFile, Winner};
use serde::Serialize;
use std::path::{Path, PathBuf};

/// A new time of the same winner is written only if it differs by more, which no noise explains.
const SAME_TIME_SHARE: f64 = 0.25;

pub struct Target {
    pub gpu: Gpu,
    pub file: ProfileFile,
    path: PathBuf,
    /// The first record of a profile that does not exist yet. It is written with the winner.
    recording: Option<Recording>,
}

impl Target {
    /// If there is no profile at `path`, records one: with measurements if `measures`.
    pub fn new(gpu: &Gpu, path: &Path, measures: bool) -> Result<Self> {
        let path = Destination::of(Some(path)).file().context("-o must name the profile's file")?;
        ensure!(
            !path.to_string_lossy().ends_with(SUFFIX),
            "-o names the profile, and *{SUFFIX} is the name of a spec"
        );
        let (file, recording) = match save::read_profile(path)? {
            Some(file) => (file, None),
            None => {
                output::note(&format!(
                    "there is no profile at {}, so it is recorded first",
                    path.display()
                ));
                let mut recording = Recording::query(gpu)?;
                if measures {
                    recording.measure()?;
                }
                (recording.draft(&SaveOptions::to_file(path))?.file, Some(recording))
            }
        };
        let target = Self { gpu: gpu.clone(), file, path: path.to_owned(), recording };
        target.refuse_another_gpu(&target.file)?;
        Ok(target)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a new profile at once, for a build that reads it.
    pub fn save_recording(&mut self) -> Result<()> {
        let Some(recording) = self.recording.take() else { return Ok(()) };
        let options = SaveOptions::to_file(&self.path);
        save::commit(|| recording.draft(&options), |draft| recording.save_curves(draft)).map(drop)
    }

    /// The profile as it is now.
    pub fn saved_file(&self) -> Result<ProfileFile> {
        save::read_profile(&self.path)?.context("the profile has been removed")
    }

    /// All of the GPU that a timing depends on. The clocks show a Jetson's power mode.
    pub fn identity(&self) -> impl Serialize + use<> {
        let values = [Field::SmCount, Field::L2CacheBytes, Field::ClockKhz, Field::MemoryClockKhz];
        (
            self.gpu.device.to_string(),
            values.map(|field| self.gpu.device.get(field)),
            self.gpu.driver.to_string(),
        )
    }

    pub fn conditions(&self) -> Conditions {
        Conditions {
            date: Some(crate::measure::today()),
            driver: Some(self.gpu.driver.to_string()),
            clock_khz: self.gpu.device.get(Field::ClockKhz),
        }
    }

    /// The file is read again, as it may have been edited, or tuned for another kernel, meanwhile.
    pub fn save(&self, name: &str, winner: &Winner) -> Result<()> {
        let options = SaveOptions::to_file(&self.path);
        let is_same = |old: &Winner| {
            let is_near = (winner.micros / old.micros - 1.0).abs() <= SAME_TIME_SHARE;
            let rule = |winner: &Winner| {
                winner.by_size.clone().map(|stored| (stored.winners, stored.rule))
            };
            old.best == winner.best
                && rule(old) == rule(winner)
                && old.fingerprint == winner.fingerprint
                && old.files == winner.files
                && old.sizes_fingerprint == winner.sizes_fingerprint
                && old.sweeps.is_empty() == winner.sweeps.is_empty()
                && is_near
        };
        let make = || {
            let mut draft = match &self.recording {
                Some(recording) => recording.draft(&options)?,
                None => save::Draft::of_existing(&self.path)?,
            };
            self.refuse_another_gpu(&draft.file)?;
            if !draft.file.tuned.get(name).is_some_and(is_same) {
                draft.file.tuned.insert(name.to_owned(), winner.clone());
            }
            Ok(draft)
        };
        let curves = |draft: &save::Draft<'_>| {
            self.recording.iter().try_for_each(|recording| recording.save_curves(draft))
        };
        save::commit(make, curves).map(drop)
    }

    fn refuse_another_gpu(&self, file: &ProfileFile) -> Result<()> {
        let difference = save::difference(&self.gpu.device, file);
        ensure!(
            difference.is_none(),
            "{} does not match the profile `{}` in {}: {}\nnothing was written: tune on that GPU, or choose another file",
            self.gpu.device,
            file.name,
            self.path.display(),
            difference.unwrap_or_default()
        );
        Ok(())
    }
}
