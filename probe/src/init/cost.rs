//! How long a tuning will take, from the build and the run that were timed.

use super::find::names_a_source;
use super::survey::{Build, Survey};
use crate::tune::program::RUNS_OF_A_TRIAL;

/// How long the tuning of a new spec should take.
const TUNING_SECONDS: f64 = 180.0;
/// The part of it that goes to the search. The finals take the rest.
const SEARCH_SHARE: f64 = 0.8;
/// nvcc needs longer for an empty file, so a quicker build has found nothing to do.
const MIN_BUILD_SECONDS: f64 = 1.0;
/// Small CUDA programs took 2 to 12 s.
const USUAL_BUILD_SECONDS: f64 = 5.0;

pub struct Cost {
    /// `None` if the build compiled nothing.
    build_seconds: Option<f64>,
    run_seconds: f64,
}

impl Cost {
    pub fn of(build: &Build, survey: &Survey) -> Self {
        let has_compiled = build.seconds >= MIN_BUILD_SECONDS || names_a_source(&build.log);
        Self {
            build_seconds: has_compiled.then_some(build.seconds),
            run_seconds: survey.wall_seconds,
        }
    }

    pub fn max_trials(&self) -> usize {
        (TUNING_SECONDS / self.trial_seconds()) as usize
    }

    pub fn sentence(&self, trials: usize) -> String {
        let build = match self.build_seconds {
            Some(seconds) => format!("{seconds:.1} s"),
            None => format!("perhaps {USUAL_BUILD_SECONDS} s (this one compiled nothing)"),
        };
        format!(
            "A build takes {build} and a run {:.1} s, so tuning needs about {trials} builds and {:.0} s.",
            self.run_seconds,
            trials as f64 * self.trial_seconds()
        )
    }

    /// With its part of the finals.
    fn trial_seconds(&self) -> f64 {
        (self.build_seconds.unwrap_or(USUAL_BUILD_SECONDS) + RUNS_OF_A_TRIAL * self.run_seconds)
            / SEARCH_SHARE
    }
}
