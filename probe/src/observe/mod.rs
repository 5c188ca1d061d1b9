//! Runs the user's program under the agent: to time its kernels, or to see its results.
//!
//! A timed run is not checked, and a checked run is not timed, as each check makes the program wait.
//! All that a run gives is plain data. Only the [`Reference`] stays where the program runs.

#[cfg(target_os = "linux")]
mod checked;
#[cfg(target_os = "linux")]
mod compare;
#[cfg(not(target_os = "linux"))]
mod elsewhere;
#[cfg(target_os = "linux")]
mod floats;
#[cfg(target_os = "linux")]
mod observer;
mod report;
#[cfg(target_os = "linux")]
mod results;

#[cfg(not(target_os = "linux"))]
pub use elsewhere::{Observer, Reference};
#[cfg(target_os = "linux")]
pub use observer::{Observer, Reference};
pub use report::*;

use crate::tune::cuda::SHARED_POISONS;
use crate::tune::cuda::element::Type;
use serde::{Deserialize, Serialize};
use std::process::Command;
use std::time::Duration;

/// One run of a program. It and all that it starts are killed at the limit, or when `probe` ends.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has the agent"))]
pub struct Run<'a> {
    /// With its arguments, folder and variables. Its input and outputs are set here.
    pub command: Command,
    pub limit: Duration,
    /// A text to look for in both of its outputs.
    pub expect: Option<&'a str>,
}

/// How a run's results are held against the default's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Comparison {
    Bytes,
    /// Without a `tolerance`, it is the type's usual one.
    As {
        element: Type,
        tolerance: Option<f64>,
    },
    /// No result is read. Failed calls are still seen.
    Unchecked,
}

/// What memory holds that the program has not written. By default it is left alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Poison {
    /// What all shared memory is filled with before each launch.
    pub shared_word: Option<u32>,
    /// Whether each new allocation is filled with NaN.
    pub fills_allocations: bool,
}

impl Poison {
    /// The runs that a finalist needs, as a maximum drops a NaN and a minimum a huge number.
    pub fn for_finals(fills_allocations: bool) -> [Self; 3] {
        SHARED_POISONS.map(|word| Self { shared_word: Some(word), fills_allocations })
    }
}
