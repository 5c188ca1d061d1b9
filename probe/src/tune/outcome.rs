//! What comes of timing a configuration.

use serde::{Deserialize, Serialize};
use std::fmt;

/// Words of a failure that is the machine's, and not the configuration's.
const SIGNS_OF_A_SHORTAGE: [&str; 8] = [
    "out of memory",
    "outofmemory",
    "out_of_memory",
    "memoryerror",
    "cannot allocate memory",
    "bad_alloc",
    "no space left",
    "busy or unavailable",
];

/// A configuration on one workload.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measurement {
    pub micros: f64,
    /// The step of the stopwatch, or 0 if that is unknown.
    pub step_micros: f64,
    /// Of the whole evaluation.
    pub wall_seconds: f64,
    /// One for each launch. A command tells none.
    pub kernels: Vec<Resources>,
    /// Of a whole program, each kernel by its name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub program_kernels: Vec<KernelTime>,
    /// As if each buffer passed through DRAM once.
    pub traffic: Option<Traffic>,
}

/// All launches of a kernel together, whatever its template's arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelTime {
    pub name: String,
    pub micros: f64,
}

/// What a launch takes of an SM.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Resources {
    pub threads: u32,
    pub registers: u32,
    /// Static and dynamic.
    pub shared_bytes: u32,
    pub local_bytes: u32,
    /// `None` if the compiler does not say.
    pub spill_bytes: Option<usize>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Traffic {
    pub read_bytes: u64,
    pub written_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    /// The words of the compiler, the driver, the command or the check.
    pub detail: String,
    /// Whether the cause lies with the machine, as when memory ran out or a process was killed.
    pub may_pass: bool,
    /// False for a timeout, which a busy machine can cause, and for a defect that did not repeat.
    pub is_confirmed: bool,
    /// What the cache keeps in place of a `detail` that quotes the user's data.
    pub cached_detail: Option<String>,
    /// The sizes or the capture on which it failed, if there is a choice.
    pub workload: Option<String>,
}

/// The error that ends tuning when the default fails.
#[derive(Debug, Serialize, Deserialize)]
pub struct FailedDefault {
    pub kind: FailureKind,
    message: String,
}

/// The most alarming comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FailureKind {
    WrongResult,
    OutOfBounds,
    Fault,
    Timeout,
    Command,
    Compile,
    Launch,
    Slowdown,
    Same,
}

impl FailureKind {
    pub fn with(self, detail: impl ToString) -> Failure {
        let detail = detail.to_string();
        let words = detail.to_lowercase();
        let may_pass = SIGNS_OF_A_SHORTAGE.iter().any(|sign| words.contains(sign));
        let is_confirmed = self != FailureKind::Timeout;
        Failure { kind: self, detail, may_pass, is_confirmed, cached_detail: None, workload: None }
    }

    /// What a configuration did.
    pub fn phrase(self) -> &'static str {
        match self {
            FailureKind::WrongResult => "gave a wrong result",
            FailureKind::OutOfBounds => "wrote out of bounds",
            FailureKind::Fault => "faulted",
            FailureKind::Timeout => "timed out",
            FailureKind::Command => "failed",
            FailureKind::Compile => "did not compile",
            FailureKind::Launch => "could not launch",
            FailureKind::Slowdown => "slowed the whole program",
            FailureKind::Same => "had a value that changed nothing",
        }
    }
}

impl Failure {
    pub fn timeout(seconds: f64) -> Self {
        FailureKind::Timeout.with(format!(
            "it was stopped after {seconds:.1} s; `timeout_seconds` changes that limit"
        ))
    }

    pub fn passing_if(self, may_pass: bool) -> Self {
        Self { may_pass: self.may_pass || may_pass, ..self }
    }

    pub fn with_note(self, note: &str) -> Self {
        Self { detail: self.detail + note, ..self }
    }

    /// Whether its code did something wrong, which no other process on the GPU can have caused.
    pub fn is_defect(&self) -> bool {
        use FailureKind::{Fault, OutOfBounds, WrongResult};
        matches!(self.kind, WrongResult | OutOfBounds | Fault) && !self.may_pass
    }

    pub fn of_default(&self, default: &str) -> anyhow::Error {
        let message = format!(
            "the default, {default}, {}, so nothing was written; mend it, or put other values first in [space]\n{}{}",
            self.kind.phrase(),
            self.detail.trim_end(),
            self.place()
        );
        FailedDefault { kind: self.kind, message }.into()
    }

    /// Where it failed, to stand after its words.
    pub fn place(&self) -> String {
        self.workload.as_ref().map(|workload| format!(" (at {workload})")).unwrap_or_default()
    }

    /// The line of its detail that says most: a compiler's first error, or the end of a traceback.
    pub fn gist(&self) -> &str {
        let lines = || self.detail.lines().map(str::trim).filter(|line| !line.is_empty());
        let last_words = || lines().rfind(|line| !line.starts_with('('));
        lines()
            .find(|line| line.contains("error"))
            .or_else(last_words)
            .or(lines().next())
            .unwrap_or_default()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "a configuration {}: {}", self.kind.phrase(), self.detail)
    }
}

impl std::error::Error for Failure {}

impl fmt::Display for FailedDefault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for FailedDefault {}
