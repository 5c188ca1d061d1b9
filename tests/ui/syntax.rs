use gpu_consts::gpu_profile;

#[gpu_profile(orin)]
mod unquoted {}

#[gpu_profile("orin" (cold = true))]
mod no_comma {}

#[gpu_profile("orin", cold)]
mod no_sign {}

#[gpu_profile("orin", path =)]
mod no_value {}

#[gpu_profile("orin", cold = true, cold = false)]
mod twice {}

#[gpu_profile("orin", shared = opt-in)]
mod hyphen {}

#[gpu_profile("orin", blocks_per_sm = 1 + 1)]
mod sum {}

#[gpu_profile("orin", shape = (FEW..=64, 64, 64))]
mod named_rows {}

#[gpu_profile("orin", shape = [64, 64, 64])]
mod brackets {}

#[gpu_profile("orin", kernel = gemm(m = 64))]
mod parameter {}

#[gpu_profile(all = [])]
mod empty {}

macro_rules! forwarded {
    ($shape:expr) => {
        #[gpu_profile("orin", shape = $shape)]
        mod forwarded {}
    };
}
forwarded!((0, 8, 8));

fn main() {}
