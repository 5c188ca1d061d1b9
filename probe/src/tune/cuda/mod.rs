//! Tuning CUDA C. `plan` and `bench` run in `probe tune` itself, and `compile` has a process on each
//! core. `runner` is on the machine that has the GPU, and `gpu` is the one process there that uses it.

mod all_bits;
mod bench;
mod builds;
mod compile;
pub mod element;
mod gpu;
mod npy;
mod plan;
mod protocol;
pub mod runner;
pub mod scale;
mod timer;
mod unsupported;
mod worker;

pub use bench::CudaBench;
pub use builds::{Builds, Sharing, WronglyShared};
pub use compile::{Compiler, Compilers, serve as serve_compiler};
pub use gpu::SHARED_POISONS;
pub use gpu::serve as serve_gpu;
pub use plan::LaunchPlan;

use crate::cuda;
use crate::gpu::Gpu;
use anyhow::{Result, ensure};
use gpu_consts_data::spec::Cuda;

/// Comes before any time goes into a record.
pub fn find_compiler(form: &Cuda, gpu: &Gpu) -> Result<Compiler> {
    let device = gpu.device;
    ensure!(
        device.compute_capability().major >= cuda::OLDEST_MAJOR,
        "tuning CUDA C needs compute capability {}.0 or newer, and this is {device}; use `command`",
        cuda::OLDEST_MAJOR
    );
    Compiler::find(form, device.compute_capability().number() as u32, gpu.driver)
}
