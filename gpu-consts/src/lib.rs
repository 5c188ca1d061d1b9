//! A GPU's cache line, shared-memory budget and tile sizes as constants, with no GPU or CUDA on
//! the build machine.
//!
//! ```
//! #[gpu_consts::gpu_profile("orin")]
//! mod gpu {}
//!
//! let tile = [[0.0f32; gpu::TILE_K]; gpu::TILE_M];
//! assert!(size_of_val(&tile) <= gpu::SHARED_BUDGET_BYTES);
//! ```
//!
//! [`Gpu`] lists every constant. By default the crate is `no_std` and adds no code to a binary.
//!
//! | Feature | Adds |
//! |---|---|
//! | `driver` | `query`, `check`, `check_compatible` and `select!`, which ask the NVIDIA driver |
//! | `build` | the module `build`, for headers and flags in `build.rs` |
#![no_std]

#[cfg(any(feature = "driver", feature = "build"))]
extern crate std;
// What the macros write names this crate as a user's crate does.
extern crate self as gpu_consts;

pub mod aligned;
#[cfg(feature = "build")]
pub mod build;
#[cfg(feature = "driver")]
mod driver;
mod values;

#[cfg(feature = "driver")]
pub use driver::{
    Error, Mismatch, Selection, check, check_compatible, device_count, matching_builtins, query,
    select_profile,
};
pub use gpu_consts_core::{
    ARCHITECTURES, Architecture, Comparison, ComputeCapability, Device, Difference, Element, Field,
    Launch, MAX_NAME_BYTES, Math, Misfit, Nonsense, Occupancy, Profile, Resource, Shared, Verdict,
    assert_fits, assert_fits_all, balance_ops_per_byte, best_profile, compare, fit,
    l1_bytes_at_carveout, l2_chunk_bytes, max_registers_per_thread, max_threads_per_block,
    occupancy, shared_budget_bytes, tile,
};
pub use values::{Tunings, Values};

/// Turns a GPU profile into constants.
///
/// On an inline `mod` the constants appear in it, and your own items win over them. On a `fn` a
/// module `gpu` appears in its body. On a unit `struct` they are associated constants, and the
/// struct implements [`Gpu`].
///
/// | Argument | Meaning | Default |
/// |---|---|---|
/// | `"orin"` | A built-in device, or an architecture such as `"sm_87"` | |
/// | `path = "gpus/mine.toml"` | A file, from the calling crate's folder | |
/// | `env = "GPU_PROFILE"` | A variable with a name, a compute capability or an absolute path; when set, it wins | |
/// | `all = ["orin", "gpus/robot.toml"]` | A fleet of names and files: constants that are safe on all, and `PROFILES` | |
/// | `tuned = "kernels/softmax.tune.toml"` | A spec, or a list of them, whose winners become constants in place of a tile | |
/// | `shared = "opt-in"` | Which shared-memory limit the budget and tile may use | `"static"` |
/// | `blocks_per_sm = 2` | Blocks that must be resident together | 1 |
/// | `extra_shared_bytes = 512` | What the kernel keeps in shared memory beside its tile | 0 |
/// | `kernel = stencil(radius = 2)` | Or `gemm`, `attention(head_dim = 128)`, `transpose`, `stream`; `none` gives no tile | `gemm` |
/// | `element = f16` | `f64`, `f32`, `f16`, `bf16`, `f8`, or an integer type | `f32` |
/// | `math = "simt"` | Or `"tensor"` | tensor for 16 bits or fewer, where the GPU has it |
/// | `shape = (m, n, k)` | The problem's size; see [`tile::Kernel`] | 4096 each way |
/// | `shape = (1..=16384, n, k)` | A `gemm` whose rows are known only at run time: `TILES`, and `tile_for(m)` | |
/// | `cold = true` | The operands come from DRAM, as a model's weights do | `false` |
/// | `causal = true` | `attention` has a causal mask | `false` |
/// | `loads = "tma"` | A `gemm` on tensor cores loads through tensor descriptors | `"threads"` |
/// | `splits = 16` | A `gemm` can split k into up to this many parts: `TILE_SPLITS`, and `TILE_WORKSPACE_BYTES` | no split |
///
/// ```
/// #[gpu_consts::gpu_profile("orin", shared = "opt-in", blocks_per_sm = 2, element = f16)]
/// struct Orin;
///
/// assert_eq!(Orin::SHARED_BUDGET_BYTES, 82944);
/// ```
pub use gpu_consts_macros::gpu_profile;

/// The constants of a `struct` under [`gpu_profile`], for code that is generic over devices.
///
/// Stable Rust takes `G::TILE_M` as a value, but as no array length. Using a constant that the
/// profile does not know, such as `SM_COUNT` of `"sm_87"`, fails the build. The trait is sealed.
pub trait Gpu: __private::Sealed {
    /// A `T` that starts on a cache line.
    type CacheAligned<T>: From<T> + core::ops::DerefMut<Target = T>;

    /// The parameters of each kernel that `tuned` names.
    const TUNINGS: Tunings = Tunings(&[]);
    /// With one spec in `tuned`, its `options` that have a parameter, with the value filled in.
    const OPTIONS: &'static [&'static str] = &[];
    /// The profile's `[constants]`: `USER_UNROLL` is `G::CONSTANTS.get("unroll")`.
    const CONSTANTS: Values = Values(&[]);
    /// A few distinct tiles for the range of rows in `shape`, without a grid.
    const TILES: &'static [tile::Tile] = panic!("there is no TILES; give `shape` a range of rows");

    gpu_consts_macros::gpu_trait_constants!();

    /// The index in [`TILES`](Self::TILES) for `m` rows. Beyond the range, it is that of the nearer end.
    fn tile_for(m: usize) -> usize {
        // Only without a range, where naming `TILES` fails the build.
        m.min(Self::TILES.len() - 1)
    }
}

/// For the macro's output and for `probe`. Any release can change it.
#[doc(hidden)]
pub mod __private {
    pub trait Sealed {}

    pub use crate::values::{Term, Tuning, Value};
    pub use gpu_consts_core::internal::Operator;

    #[cfg(feature = "driver")]
    pub use crate::{
        __call as call,
        driver::{Driver, sms_of_whole_product},
    };
}
