//! What a run gives.

use serde::{Deserialize, Serialize};
use std::fmt;

/// How a run ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub exit: Exit,
    pub wall_seconds: f64,
    /// True also if nothing was expected.
    pub has_expected_text: bool,
    /// The end of what it printed, on both outputs.
    pub output: String,
    /// False if no process loaded the agent, as in a container or with a cleared environment.
    pub has_started_cuda: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Status(i32),
    Signal(i32),
    /// It was killed at its limit.
    TimedOut,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timed {
    pub ending: Ending,
    /// The time during which any kernel ran. It is less than the kernels' sum if they overlap.
    pub micros: f64,
    /// The one with the most time comes first.
    pub kernels: Vec<Kernel>,
    /// Why some launches have no time. With it, the times are too low, and must not be used.
    pub untimed: Option<String>,
}

/// All launches of one symbol, also those in graphs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    /// Demangled, with its namespace and its template's arguments, which a parameter may change.
    pub name: String,
    /// Without those.
    pub short_name: String,
    pub symbol: String,
    /// Of all its launches together.
    pub micros: f64,
    pub launches: u64,
    /// For each thread.
    pub registers: u32,
    pub static_shared_bytes: u32,
    /// There is at least one, and the one with the most time comes first.
    pub shapes: Vec<Shape>,
}

/// The launches of a kernel that had the same sizes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub launches: u64,
    pub micros: f64,
}

/// The default's run. Its results prove nothing if there are none, or if some are `unseen`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recorded {
    pub ending: Ending,
    pub results: Amount,
    /// Why some results cannot be seen, as in "it uses managed memory".
    pub unseen: Option<String>,
    /// These are allowed in other runs too.
    pub failed_calls: Vec<FailedCall>,
    /// Of the code that was loaded, and the sizes and counts of its launches. Arguments are not in it.
    pub work_digest: String,
}

/// What the host got from the GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    pub copies: u64,
    pub mapped_allocations: u64,
    pub bytes: u64,
}

/// A run is right if it ended well, and has neither a failed call nor a mismatch. Look at them in
/// that order, as each causes the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compared {
    pub ending: Ending,
    /// The first that did not fail for the default.
    pub failed_call: Option<FailedCall>,
    pub mismatch: Option<Mismatch>,
    /// As in [`Recorded`], whatever the poison.
    pub work_digest: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedCall {
    /// Such as `cuLaunchKernel`.
    pub function: String,
    /// Such as `CUDA_ERROR_INVALID_VALUE`.
    pub error: String,
    /// The short name of the kernel, if it was a launch.
    pub kernel: Option<String>,
    pub count: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mismatch {
    /// Which copy differs, and by how much.
    pub difference: String,
    /// `None` if no tolerance would help, as when integers or the sizes of copies differ.
    pub accepted_by: Option<Acceptance>,
}

/// The keys of a spec under which all of a run's results would be right.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    /// Such as `f32`.
    pub results: String,
    pub tolerance: f64,
}

impl Exit {
    pub fn is_success(self) -> bool {
        self == Self::Status(0)
    }
}

#[cfg(target_os = "linux")]
impl FailedCall {
    /// Whatever their counts.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        (&self.function, &self.error, &self.kernel)
            == (&other.function, &other.error, &other.kernel)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(formatter, "exit status: {status}"),
            Self::Signal(signal) => write!(formatter, "signal: {signal}"),
            Self::TimedOut => write!(formatter, "stopped at its limit"),
        }
    }
}

impl fmt::Display for FailedCall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { function, error, kernel, .. } = self;
        match kernel {
            Some(kernel) => write!(formatter, "the launch of {kernel} failed with {error}"),
            None => write!(formatter, "{function} failed with {error}"),
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.difference)?;
        match &self.accepted_by {
            Some(keys) => write!(formatter, "; {keys} would accept it"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Acceptance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { results, tolerance } = self;
        write!(formatter, "`results = \"{results}\"` with `tolerance = {tolerance:e}`")
    }
}
