//! Takes a launch from a program that is not changed for it, and gives it to the tuner.
//!
//! The driver loads `agent` into the program, which `session` runs. `record` tells the agent what
//! to read, `file` writes and reads the capture, and `starter` makes a spec of it. The tuner finds
//! that spec's names with `place` and `layout`, and gets the memory from `replay`.
#![cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux saves a capture"))]

#[cfg(target_os = "linux")]
pub mod command;
pub mod file;
pub mod layout;
pub mod place;
#[cfg(target_os = "linux")]
mod record;
pub mod replay;
#[cfg(target_os = "linux")]
pub mod session;
pub mod signature;
mod starter;
pub mod variables;

/// The files that the agent and `probe` have in common.
#[cfg(target_os = "linux")]
pub mod agent {
    pub mod protocol;
    pub mod wire;
}
