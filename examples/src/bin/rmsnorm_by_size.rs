//! An RMS normalisation that compiles each of its winners once, and launches the one for the size at
//! hand. To add a GPU, run this on it in `examples/`, and name the profile in `GPU_PROFILE`:
//! `probe tune kernels/rmsnorm.tune.toml -o gpus/NAME.toml`
//! It finds `cuda_fp16.h` under `CUDA_HOME`.

use anyhow::{Result, ensure};
use cudarc::driver::{CudaContext, CudaFunction, LaunchConfig, PushKernelArg};
use gpu_consts::gpu_profile;
use gpu_consts_examples::{compile_with, seconds, small_integers};
use half::f16;

#[gpu_profile(path = "gpus/h200.toml", env = "GPU_PROFILE", tuned = "kernels/rmsnorm.tune.toml")]
mod norm {}

/// Tokens and columns, from decoding one token to a long prompt.
const SIZES: [(usize, usize); 7] =
    [(1, 4096), (7, 136), (100, 8192), (777, 1000), (5000, 128), (16384, 520), (9001, 4096)];
/// As in rmsnorm.cu.
const EPSILON: f32 = 1e-6;
/// The sums are exact, but the GPU's reciprocal root can round a result to the next `f16`.
const MOST_STEPS_APART: u16 = 1;

fn main() -> Result<()> {
    let device = gpu_consts::check(&norm::PROFILE, 0)?;
    let stream = CudaContext::new(0)?.default_stream();
    let source = include_str!("../../kernels/rmsnorm.cu");
    let compile = |winner: &norm::Winner| {
        compile_with(&stream, source, "rmsnorm", norm::SM_ARCH, winner.defines)
    };
    let kernels: Vec<CudaFunction> = norm::WINNERS.iter().map(compile).collect::<Result<_>>()?;
    println!("{device}: {} winners, tuned {}", kernels.len(), norm::TUNED);

    for (tokens, cols) in SIZES {
        let index = norm::winner_for(tokens, cols);
        let norm::Winner { lanes, rows, .. } = norm::WINNERS[index];
        let launch = LaunchConfig {
            grid_dim: (tokens.div_ceil(rows) as u32, 1, 1),
            block_dim: (lanes as u32, rows as u32, 1),
            shared_mem_bytes: 0,
        };
        let (input, weights) = (small_integers(tokens * cols, 1), small_integers(cols, 2));
        let (gpu_input, gpu_weights) =
            (stream.clone_htod(&bits(&input))?, stream.clone_htod(&bits(&weights))?);
        let mut gpu_result = stream.alloc_zeros::<u16>(tokens * cols)?;
        let counts = [tokens as i32, cols as i32];
        let seconds = seconds(&stream, || {
            let mut call = stream.launch_builder(&kernels[index]);
            call.arg(&mut gpu_result)
                .arg(&gpu_input)
                .arg(&gpu_weights)
                .arg(&counts[0])
                .arg(&counts[1]);
            // SAFETY: the arguments are those of the kernel, and the buffers have these sizes.
            unsafe { call.launch(launch) }?;
            Ok(())
        })?;
        let mut pairs =
            stream.clone_dtoh(&gpu_result)?.into_iter().zip(bits(&normalised(&input, &weights)));
        ensure!(
            pairs.all(|(gpu, cpu)| gpu.abs_diff(cpu) <= MOST_STEPS_APART),
            "the GPU's result differs from the CPU's"
        );
        println!(
            "{tokens} x {cols}: winner {index}, equal to the CPU's result, in {:.1} us",
            seconds * 1e6
        );
    }
    Ok(())
}

fn bits(values: &[f32]) -> Vec<u16> {
    values.iter().map(|&value| f16::from_f32(value).to_bits()).collect()
}

fn normalised(input: &[f32], weights: &[f32]) -> Vec<f32> {
    let mut result = Vec::with_capacity(input.len());
    for row in input.chunks(weights.len()) {
        let mean_square = row.iter().map(|value| value * value).sum::<f32>() / row.len() as f32;
        let scale = (mean_square + EPSILON).sqrt().recip();
        result.extend(row.iter().zip(weights).map(|(value, weight)| value * scale * weight));
    }
    result
}
