//! What `probe tune` and the worker that has the GPU tell each other.

use super::element::{Kind, Type};
use super::npy;
use crate::cuda::Geometry;
use crate::tune::bench::Effort;
use crate::tune::outcome::{Failure, Measurement};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

pub const POINTER_BYTES: usize = 8;
/// [`Contents::SmallIntegers`] are from 0 up to, but without, this.
pub const SMALL_INTEGERS_END: u32 = 100;

/// The first request.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub ordinal: usize,
    /// Where compiled code lies.
    pub store: PathBuf,
    /// The one that takes the most memory. All others get the same memory in turn.
    pub largest: Problem,
}

/// All that decides an outcome at one set of sizes, beside the configuration and the GPU.
#[derive(Clone, Serialize, Deserialize)]
pub struct Problem {
    /// Those that all configurations share.
    pub buffers: Vec<BufferPlan>,
    pub capture: Option<CaptureFile>,
    pub tolerance: Option<f64>,
    pub is_warm: bool,
}

/// Where [`Contents::Captured`] comes from.
#[derive(Clone, Serialize, Deserialize)]
pub struct CaptureFile {
    pub path: PathBuf,
    /// So that other data has other timings in the cache.
    pub hash: String,
    /// What may explain a default that does not replay it.
    pub advice: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BufferPlan {
    /// As the spec has it.
    pub text: String,
    pub role: Role,
    pub element: Type,
    pub count: u64,
    pub contents: Contents,
    pub expected: Expected,
    pub leeway: Leeway,
}

/// What an output must hold after a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Expected {
    /// What the default gives, or what the captured launch gave.
    Baseline,
    File(npy::File),
    /// The bits of every element.
    Constant(u64),
}

/// How an output may differ from its reference, beside the `tolerance` of floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Leeway {
    /// The most by which an integer may.
    pub within: u64,
    pub is_unordered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    In,
    Out,
    InOut,
    /// Written, but compared with nothing.
    Scratch,
}

/// What a buffer holds before a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Contents {
    /// So that what a kernel leaves unwritten is not the last kernel's right answer.
    Poison,
    Random {
        low: f64,
        span: f64,
    },
    /// Integers whose range the spec leaves open. They may be indices or counts, so they are small.
    SmallIntegers,
    /// The same integers in the check that gives them any value of their type.
    AllBits,
    File(npy::File),
    /// A part of a capture's region, which also has its reference. The parts of a region follow each
    /// other without a guard. An `Out` gets poison as far as the default shows that it is not read.
    Captured {
        region: usize,
        offset_bytes: u64,
    },
}

/// A cubin, or PTX from a compiler that makes none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Code {
    /// Also the name of its file in the store.
    pub hash: String,
    /// For each launch, its kernel's symbol and spills.
    pub kernels: Vec<(String, Option<usize>)>,
    /// The symbol of each of `[globals]`.
    pub globals: Vec<String>,
}

/// A configuration at one set of sizes, as the GPU sees it. Two that are equal in this are timed once.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// The name of its code in the store.
    pub code: String,
    /// They run in this order.
    pub launches: Vec<KernelLaunch>,
    pub globals: Vec<Global>,
    /// Its own buffers. They are numbered after the problem's.
    pub scratch: Vec<BufferPlan>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct KernelLaunch {
    pub symbol: String,
    pub spill_bytes: Option<usize>,
    pub geometry: Geometry,
    pub cluster: Option<[u32; 3]>,
    pub arguments: Vec<Argument>,
}

/// The bytes of a parameter or a variable, with room for the addresses that only the worker knows.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Argument {
    /// As the spec has it.
    pub text: String,
    pub bytes: Vec<u8>,
    pub pointers: Vec<Pointer>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pointer {
    /// Where in the argument it stands.
    pub offset_bytes: usize,
    /// The number of the buffer whose address it is.
    pub buffer: usize,
    /// How far beyond that buffer's start it points.
    pub beyond_bytes: u64,
}

/// A `__constant__` or `__device__` variable.
#[derive(Clone, Serialize, Deserialize)]
pub struct Global {
    pub symbol: String,
    pub value: GlobalValue,
    /// Then `symbol` is that of another build, whose module may have had more variables.
    pub is_captured: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum GlobalValue {
    Bytes(Argument),
    /// It is an array that stands for the buffer with this number.
    Elements(usize),
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Fills the buffers, and makes the reference with the default. It comes before any `Time`.
    Stage {
        problem: Problem,
        default: Job,
    },
    Time {
        job: Job,
        effort: Effort,
    },
    /// Every check of a finalist, with no timing.
    Check {
        job: Job,
    },
    /// For another process.
    Look,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Staged(Baseline),
    Timed(Measurement),
    Passed,
    /// What the configuration did wrong, which in `Stage` is the default.
    Failed(Failure),
    Seen(Option<String>),
    /// An error that is no configuration's fault.
    Broken(String),
}

/// What the default's run of a problem has shown.
#[derive(Clone, Serialize, Deserialize)]
pub struct Baseline {
    /// Of one launch with its comparison.
    pub seconds: f64,
    /// Whether the check rejected each wrong result that was put into one of the outputs.
    pub is_conclusive: bool,
    /// What keeps an output, or a part of it, from proving anything, each with its fix.
    pub weaknesses: Vec<String>,
}

impl Problem {
    pub fn has_all_bits(&self) -> bool {
        self.buffers.iter().any(|plan| matches!(plan.contents, Contents::AllBits))
    }
}

impl BufferPlan {
    pub fn bytes(&self) -> u64 {
        self.count * u64::from(self.element.bytes)
    }

    /// Any byte of an integer may equal a fixed poison, so its poison follows its right value. In any
    /// order, the unwritten elements may lie elsewhere, so there only narrow integers have that.
    pub fn has_poison_by_element(&self) -> bool {
        let is_worthwhile = self.element.is_narrow_integer() || !self.leeway.is_unordered;
        self.role == Role::Out && self.element.kind == Kind::Integer && is_worthwhile
    }

    pub fn is_captured(&self) -> bool {
        matches!(self.contents, Contents::Captured { .. })
    }

    pub fn continues_a_region(&self) -> bool {
        matches!(self.contents, Contents::Captured { offset_bytes: 1.., .. })
    }
}

impl Role {
    pub fn is_compared(self) -> bool {
        matches!(self, Role::Out | Role::InOut)
    }
}
