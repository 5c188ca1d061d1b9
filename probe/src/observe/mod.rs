//! Runs the user's program under the agent: to time its kernels, or to see its results.
//!
//! A timed run is not checked, and a checked run is not timed, as each check makes the program wait.
//! All that a run gives is plain data. Only the [`Reference`] stays where the program runs.
#![allow(dead_code, reason = "its callers are still to come")]

mod report;

pub use report::*;

use crate::tune::cuda::element::Type;
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

/// One run of a program. It and all that it starts are killed at the limit, or when `probe` ends.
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
        [0xFFF7_FFF7, 0x7B7B_7B7B, 0xFB7B_FB7B]
            .map(|word| Self { shared_word: Some(word), fills_allocations })
    }
}

/// The default's results and failed calls. The results are in a file that has no name, so nobody
/// else can read it, and nothing is left however `probe` ends.
pub struct Reference {}

/// An error of its methods is the machine's, such as a missing CUPTI or a full disk, or says that
/// the program cannot be started or watched. What a configuration can cause is in the reports.
pub struct Observer {}

impl Observer {
    /// Refuses, with the fix, where no program can be watched. Results are kept on the disk of
    /// `folder`, such as the cache's: the temporary folder is often memory.
    pub fn new(_folder: &Path) -> Result<Self> {
        bail!("this probe cannot watch a program yet")
    }

    /// Times the kernels of all its processes.
    pub fn time(&self, _run: Run) -> Result<Timed> {
        bail!("this probe cannot watch a program yet")
    }

    /// Keeps the default's results, for runs that are compared in this way.
    pub fn record(&self, _run: Run, _comparison: Comparison) -> Result<(Recorded, Reference)> {
        bail!("this probe cannot watch a program yet")
    }

    /// Holds a run against the default's. Give it the default first, to see that its results repeat.
    pub fn compare(&self, _run: Run, _reference: &Reference, _poison: Poison) -> Result<Compared> {
        bail!("this probe cannot watch a program yet")
    }
}
