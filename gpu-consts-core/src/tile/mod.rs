//! Choosing a kernel's tile by arithmetic on the profile.
//!
//! Each planner lays out its candidates, drops those that do not launch, and ranks the rest by an
//! estimate of the kernel's time. docs/tiles.md says what kind of kernel each one assumes.
//!
//! ```
//! use gpu_consts_core::tile::{Kernel, Request, Tile, plan};
//! use gpu_consts_core::{Architecture, ComputeCapability, Element, Profile};
//!
//! const PROFILE: Profile = Architecture::find(ComputeCapability::new(8, 7)).unwrap().profile();
//! const TILE: Tile = match plan(&PROFILE, &Request::new(Kernel::Gemm).element(Element::F16)) {
//!     Ok(tile) => tile,
//!     Err(error) => panic!("{}", error.message()),
//! };
//! assert!(TILE.shared_bytes <= 48 * 1024);
//! ```
#![allow(clippy::result_large_err, reason = "a `const fn` cannot box its message")]

mod attention;
mod coefficients;
mod error;
pub(crate) mod fitting;
pub(crate) mod gemm;
pub(crate) mod kernel;
mod layout;
mod machine;
mod memory_bound;
mod placement;
mod request;
pub(crate) mod rows;
pub(crate) mod search;
pub(crate) mod stencil;
mod stream;
mod transpose;
mod triton;
mod waves;

pub use error::{Cause, TileError};
pub use kernel::Kernel;
pub use layout::{Candidate, Tile};
pub use request::{Loads, Request};
pub use search::{evaluate, plan, rank, shortlist};
