//! A program that is its own harness: `probe tune` builds it with each configuration, times its
//! kernel, and compares the rows that it copies back. Run this in `examples/`:
//! `probe tune normalize.tune.toml -o gpus/h200.toml`

use anyhow::{Result, ensure};
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use gpu_consts::gpu_profile;
use gpu_consts_examples::compile_with;

#[gpu_profile(path = "gpus/h200.toml", env = "GPU_PROFILE", tuned = "normalize.tune.toml")]
mod gpu {}

const ROWS: usize = 4096;
const COLUMNS: usize = 2048;
const LAUNCHES: usize = 20;

/// A block scales one row to the length 1. Each thread moves `WIDTH` floats at a time.
const SOURCE: &str = r#"
struct alignas(WIDTH * sizeof(float)) Pack { float values[WIDTH]; };

extern "C" __global__ void normalize(Pack* out, const Pack* in, int columns) {
  __shared__ float of_warp[THREADS / 32];
  const int packs = columns / WIDTH;
  in += (size_t)blockIdx.x * packs, out += (size_t)blockIdx.x * packs;
  float sum = 0;
  for (int i = threadIdx.x; i < packs; i += THREADS) {
    const Pack pack = in[i];
    for (float value : pack.values) sum += value * value;
  }
  for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
  __syncthreads();
  sum = 0;
  for (float part : of_warp) sum += part;
  const float scale = rsqrtf(sum);
  for (int i = threadIdx.x; i < packs; i += THREADS) {
    Pack pack = in[i];
    for (float& value : pack.values) value *= scale;
    out[i] = pack;
  }
}"#;

fn main() -> Result<()> {
    let device = gpu_consts::check(&gpu::PROFILE, 0)?;
    let stream = CudaContext::new(0)?.default_stream();
    let kernel = compile_with(&stream, SOURCE, "normalize", gpu::SM_ARCH, gpu::DEFINES)?;
    let launch = LaunchConfig {
        grid_dim: (ROWS as u32, 1, 1),
        block_dim: (gpu::THREADS as u32, 1, 1),
        shared_mem_bytes: 0,
    };

    let wave: Vec<f32> = (0..COLUMNS + ROWS).map(|index| (index as f32).sin()).collect();
    let rows: Vec<&[f32]> = wave.windows(COLUMNS).take(ROWS).collect();
    let input = stream.clone_htod(&rows.concat())?;
    let mut output = stream.alloc_zeros::<f32>(ROWS * COLUMNS)?;
    for _ in 0..LAUNCHES {
        let mut call = stream.launch_builder(&kernel);
        call.arg(&mut output).arg(&input).arg(&(COLUMNS as i32));
        // SAFETY: the arguments are those of the kernel, and both buffers have a row for each block.
        unsafe { call.launch(launch) }?;
    }
    let last_row = stream.clone_dtoh(&output)?.split_off((ROWS - 1) * COLUMNS);
    let length = last_row.iter().map(|value| value * value).sum::<f32>().sqrt();
    ensure!((length - 1.0).abs() < 1e-4, "the last row has the length {length}");
    println!(
        "{device}: {} threads, {} floats at a time, tuned {}",
        gpu::THREADS,
        gpu::WIDTH,
        gpu::TUNED
    );
    Ok(())
}
