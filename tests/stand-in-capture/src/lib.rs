//! One library that tests install as both `libcuda` and `libcupti`. Its GPU is the host's memory,
//! and its kernels are Rust.
//!
//! A test's own program uses it through a file of `include`. `STAND_IN_DRIVER_VERSION` replaces
//! 13000, and `STAND_IN_INTEGRATED=1` makes it a Jetson. `STAND_IN_SUBSCRIBE`, `STAND_IN_ACTIVITY`
//! and `STAND_IN_POISON` are the statuses of those calls, and `STAND_IN_DROPPED` counts lost records.
//! `STAND_IN_BLOCK_NANOS` is what concurrent tracing adds for each block.
#![allow(non_snake_case, reason = "the names are those of cuda.h and cupti.h")]

mod activity;
mod cupti;
mod driver;
mod gpu;
mod graph;
mod launch;
mod program;
mod results;

fn setting(name: &str) -> Option<i32> {
    std::env::var(name).ok()?.parse().ok()
}
