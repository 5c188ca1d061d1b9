//! Holds what a compiler made of each kernel against profiles.
//!
//! `read` fills `Kernels` from any input. For each profile, `Kernel::code_for` picks the code that
//! the driver would, and `verdict` judges it. `report` and `table` print the verdicts.

mod cluster;
mod demands;
mod gain;
mod kernels;
mod names;
pub mod read;
pub mod report;
mod residency;
pub mod table;
pub mod target;
mod verdict;

pub use demands::{Clusters, Demands};
pub use kernels::{Bound, Kernel, Kernels, Warning};
pub use names::demangle;
pub use verdict::{Outcome, Verdict, judge};
