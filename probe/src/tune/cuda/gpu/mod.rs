//! `probe worker time`: the one process that runs a user's kernels.

mod arena;
mod blame;
mod buffer;
mod checks;
mod clock;
mod compare;
mod harness;
mod program;
mod reference;
mod run;

pub use arena::footprint_bytes;
pub use checks::SHARED_POISONS;

use super::protocol::{Reply, Request, Setup};
use crate::cuda::Context;
use crate::tune::process::{next_request, reply};
use crate::units;
use crate::watch::Watch;
use anyhow::{Result, anyhow};
use blame::{blame, is_lack_of_memory};
use harness::Harness;

pub fn serve() -> Result<()> {
    let Some(setup) = next_request()? else { return Ok(()) };
    answer_requests(&setup).or_else(|error| reply(&Reply::Broken(format!("{error:#}"))))
}

fn answer_requests(setup: &Setup) -> Result<()> {
    let device = gpu_consts::query(setup.ordinal)?;
    let context = Context::new(setup.ordinal)?;
    let watch = Watch::new(&context, &device)?;
    let mut harness = Harness::new(&context, &device, setup)
        .map_err(|error| explain_lack_of_memory(setup, error))?;
    while let Some(request) = next_request()? {
        let answer = match request {
            Request::Look => Ok(Reply::Seen(watch.look()?)),
            Request::Stage { problem, default } => {
                harness.stage(&problem, &default).map(Reply::Staged)
            }
            Request::Time { job, effort } => harness.time(&job, effort).map(Reply::Timed),
            Request::Check { job } => harness.check(&job).map(|()| Reply::Passed),
        };
        reply(&blame(answer)?.unwrap_or_else(Reply::Failed))?;
    }
    Ok(())
}

fn explain_lack_of_memory(setup: &Setup, error: anyhow::Error) -> anyhow::Error {
    if !error.downcast_ref().is_some_and(is_lack_of_memory) {
        return error;
    }
    let bytes = units::bytes(footprint_bytes(&setup.largest.buffers));
    match &setup.largest.capture {
        Some(capture) => anyhow!(
            "the GPU has no free memory for {}, which takes {bytes} with two copies of each output; capture a smaller \
             launch, and with PyTorch set PYTORCH_NO_CUDA_MEMORY_CACHING=1",
            capture.path.display()
        ),
        None => anyhow!(
            "the GPU has no free memory for the buffers, which take {bytes} at the largest sizes, with a copy of each output; use smaller [sizes]"
        ),
    }
}
