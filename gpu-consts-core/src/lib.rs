//! A GPU's [`Profile`], the table of architectures, and all arithmetic on them, as `const fn`.
//!
//! Depend on `gpu-consts`, which re-exports this beside the `#[gpu_profile]` macro.
#![no_std]
#![forbid(unsafe_code)]

mod architecture;
mod balance;
mod capability;
mod compare;
mod device;
mod element;
mod field;
mod fit;
mod math;
mod occupancy;
mod operator;
mod profile;
mod text;
pub mod tile;

pub use architecture::{ARCHITECTURES, Architecture};
pub use balance::{balance_ops_per_byte, l2_chunk_bytes};
pub use capability::ComputeCapability;
pub use compare::{Comparison, Difference, Verdict, best_profile, compare};
pub use device::{Device, Nonsense};
pub use element::{Element, Math};
pub use field::Field;
pub use fit::{Misfit, assert_fits, assert_fits_all, fit};
pub use occupancy::{
    Launch, Occupancy, Resource, Shared, l1_bytes_at_carveout, max_registers_per_thread,
    max_threads_per_block, occupancy, shared_budget_bytes,
};
pub use profile::{MAX_NAME_BYTES, Profile};

/// For the other crates of gpu-consts. Any release can change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::architecture::features::{Features, features};
    pub use crate::field::row::{Measured, Role, Row, Safe, Unit};
    pub use crate::field::tolerance::{Follows, Margin, Tolerance};
    pub use crate::field::usual::Usual;
    pub use crate::operator::Operator;
    pub use crate::text::panic_with;
    pub use crate::tile::fitting::Trials;
    pub use crate::tile::gemm::split::next_splits;
    pub use crate::tile::kernel::{KINDS, Kind, Parameter};
    pub use crate::tile::rows::{RowPlan, Span, plan_rows};
    pub use crate::tile::search::plan_if_wanted;
    pub use crate::tile::stencil::is_compute_bound_stencil;
}
