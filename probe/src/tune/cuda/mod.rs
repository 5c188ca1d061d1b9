//! Tuning CUDA C. `plan` and `bench` run in `probe tune` itself, `compile` has a process on each core,
//! and `gpu` is the one process that has the GPU.

mod all_bits;
mod bench;
mod builds;
mod compile;
pub mod element;
mod gpu;
mod npy;
mod plan;
mod protocol;
pub mod scale;
mod timer;
mod unsupported;
mod worker;

pub use bench::CudaBench;
pub use builds::{Builds, Sharing, WronglyShared};
pub use compile::{Compiler, Compilers};
pub use gpu::SHARED_POISONS;
pub use plan::LaunchPlan;

use crate::cuda;
use anyhow::{Result, ensure};
use clap::ValueEnum;
use gpu_consts_data::spec::Cuda;

#[derive(Clone, Copy, ValueEnum)]
pub enum Role {
    Compile,
    Time,
}

/// `probe worker ROLE`
pub fn serve(role: Role) -> Result<()> {
    match role {
        Role::Compile => compile::serve(),
        Role::Time => gpu::serve(),
    }
}

/// Comes before any time goes into a record.
pub fn find_compiler(form: &Cuda, ordinal: usize) -> Result<Compiler> {
    let device = gpu_consts::query(ordinal)?;
    ensure!(
        device.compute_capability().major >= cuda::OLDEST_MAJOR,
        "tuning CUDA C needs compute capability {}.0 or newer, and this is {device}; use `command`",
        cuda::OLDEST_MAJOR
    );
    Compiler::find(form, device.compute_capability().number() as u32, cuda::driver_version()?)
}
