//! The built-in profiles, the profile format with its validation, and the table of constants.
//!
//! This crate is the inside of `gpu-consts` and `probe`, and its API changes with them. In a build
//! script, use `gpu_consts::build`.
#![forbid(unsafe_code)]

mod assembly;
pub mod builtin;
mod condition;
mod constants;
#[cfg(feature = "probe")]
mod doubts;
mod error;
pub mod expression;
mod file;
mod fleet;
mod input;
mod kernels;
mod lookup;
mod parse;
pub mod render;
mod resolve;
mod rows;
mod section;
pub mod spec;
mod suggest;
mod validate;
mod winners;

pub use assembly::{Assembly, AssemblyError};
pub use condition::Condition;
pub use constants::{Constant, InC, Owner, Scalar, constants, specific_target, tile_values};
#[cfg(feature = "probe")]
pub use doubts::doubts;
pub use error::{Fault, LoadError};
pub use file::{
    BySize, Conditions, FORMAT, KernelTimes, ListedFile, Measurement, ProfileFile, Published,
    Sweep, TimedSize, Winner,
};
pub use fleet::{Fleet, FleetTile, PlanError, common_profile, row_tiles};
#[cfg(feature = "decode")]
pub use input::decode;
pub use input::{Decode, MAX_PROFILE_BYTES, read_limited, read_profile_text};
pub use kernels::{NO_KERNEL, full_shape, kernel_names, kind_named};
pub use lookup::{Lookup, in_crate};
pub use parse::parse;
pub use resolve::{Origin, PeakSum};
pub use rows::RowTiles;
pub use section::Section;
pub use suggest::{did_you_mean, is_identifier};
pub use validate::{Contradiction, contradictions};
pub use winners::{Branch, Winners, winner_by_rule};
