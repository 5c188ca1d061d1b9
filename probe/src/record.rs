//! From a GPU to its profile and curves, for `probe record` and for a first `probe tune`.

use crate::curves::Curves;
use crate::gpu::Gpu;
use crate::interpret::{interpret, value_of};
use crate::output::{self, Destination};
use crate::save::{Draft, SaveOptions, merge};
use crate::sharing;
use anyhow::Result;
use gpu_consts::{Architecture, Field, Verdict, compare};
use gpu_consts_data::{Conditions, ProfileFile};

/// What a GPU has answered and shown, before it meets a file.
pub struct Recording {
    gpu: Gpu,
    queried: ProfileFile,
    curves: Option<Curves>,
}

impl Recording {
    pub fn query(gpu: &Gpu) -> Result<Self> {
        let device = gpu.device;
        let mut queried = merge::queried(&device);
        sharing::note(&mut queried, gpu.sharing.clone());
        match Architecture::find(device.compute_capability())
            .map(|row| compare(&row.profile(), &device))
        {
            Some(comparison) if comparison.verdict() == Verdict::Match => {}
            Some(comparison) => {
                output::warn(&format!(
                    "the driver departs from the table of architectures, and its answers count: {comparison}"
                ));
                queried.standalone = true;
            }
            None => {
                output::note(&format!(
                    "note: {device} is newer than this release's table, so its profile stands alone"
                ));
                queried.derived = gpu.allocation_units()?;
                queried.standalone = true;
            }
        }
        Ok(Self { gpu: gpu.clone(), queried, curves: None })
    }

    pub fn measure(&mut self) -> Result<()> {
        output::note(&format!("measuring {}", self.gpu.device));
        self.curves = Some(self.gpu.measure()?);
        Ok(())
    }

    /// What the file would become, from what it holds at this moment.
    pub fn draft<'a>(&self, options: &'a SaveOptions) -> Result<Draft<'a>> {
        let mut draft = options.draft(&self.gpu.device, self.queried.clone())?;
        let Some(curves) = &self.curves else { return Ok(draft) };
        let results = interpret(curves);
        let conditions = Conditions {
            date: Some(curves.date.clone()),
            driver: Some(curves.driver.clone()),
            clock_khz: value_of(&results, Field::ReachedClockKhz),
        };
        let unconfirmed = merge::enter_results(&mut draft.file, &results, conditions);
        if !unconfirmed.is_empty() {
            let keys: Vec<&str> = unconfirmed.iter().map(|field| field.key()).collect();
            draft.remarks.push(format!(
                "warning: these were inconclusive this time, and keep their earlier measurement: {}",
                keys.join(", ")
            ));
        }
        Ok(draft)
    }

    /// Writes the curves beside `draft`.
    pub fn save_curves(&self, draft: &Draft<'_>) -> Result<()> {
        let path = draft.destination.file().map(Curves::path_beside);
        let Some((curves, path)) = self.curves.as_ref().zip(path) else { return Ok(()) };
        if draft.is_changed() || !Curves::read(&path).is_ok_and(|old| old.belong_to(&draft.file)) {
            Destination::of(Some(&path)).write(&(serde_json::to_string(curves)? + "\n"))?;
            output::note(&format!("wrote {}, which `probe report` plots", path.display()));
        }
        Ok(())
    }
}
