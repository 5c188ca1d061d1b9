//! How `probe tune` hands the configuration on trial to the macro, `build::Config` and `probe emit`.
//!
//! Only the builds that it starts have these variables, so no later build gets a trial's values.

use super::Spec;
use super::fingerprint::hash;
use std::env;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Names the spec and the configuration. It is the same in every tuning, so that a compiler's cache
/// serves, and cargo rebuilds when it changes.
pub const TRIAL_VARIABLE: &str = "GPU_CONSTS_TRIAL";
/// A private folder that can be reached by this path only while the tuning lives.
pub const TUNING_VARIABLE: &str = "GPU_CONSTS_TUNING";

impl Spec {
    /// The value of [`TRIAL_VARIABLE`] for the configuration with these `places`.
    pub fn trial_value(&self, places: &[usize]) -> String {
        places.iter().fold(self.trial_stem(), |value, place| format!("{value}-{place}"))
    }

    /// The places of the configuration on trial, if this spec is being tuned.
    pub(crate) fn on_trial(&self) -> Option<Vec<usize>> {
        let value = env::var(TRIAL_VARIABLE).ok()?;
        let mut numbers = value.strip_prefix(&self.trial_stem())?.split('-').skip(1);
        let mut places = Vec::new();
        for parameter in &self.space {
            let place = numbers.next()?.parse().ok()?;
            parameter.values.get(place)?;
            places.push(place);
        }
        Some(places)
    }

    /// The file in the folder of a `tuning` in which each reader of this spec notes what it gave the
    /// build: a line with the [`Spec::trial_value`].
    pub fn receipts(&self, tuning: &Path) -> PathBuf {
        tuning.join(self.trial_stem() + ".receipts")
    }

    /// Tells a tuning, if one has started this build, that its values took this route.
    pub(crate) fn leave_receipt(&self, places: &[usize]) {
        let Some(tuning) = env::var_os(TUNING_VARIABLE) else { return };
        let file = File::options().append(true).create(true).open(self.receipts(tuning.as_ref()));
        // A build in a sandbox is right all the same. Only the summary knows less of it.
        let _ =
            file.and_then(|mut file| file.write_all((self.trial_value(places) + "\n").as_bytes()));
    }

    /// Another spec of the same name, as in another crate, has another space.
    fn trial_stem(&self) -> String {
        let mut parts = Vec::new();
        for parameter in &self.space {
            parts.push(format!("{}{:?}", parameter.name, parameter.values));
        }
        format!("{}-{}", self.name, hash(parts.iter().map(String::as_bytes)))
    }
}
