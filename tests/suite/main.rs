//! What crosses crates. Ignored tests say what they need; `.ci/run` runs all that need no GPU.

mod attribute;
mod budgets;
#[cfg(target_os = "linux")]
mod capture;
#[cfg(target_os = "linux")]
mod capture_replay;
mod catalogue;
mod commands;
mod conditions;
#[cfg(target_os = "linux")]
mod driver;
mod failures;
mod features;
#[cfg(target_os = "linux")]
mod files;
mod fit;
mod fit_clusters;
mod fit_fuzz;
mod fit_logs;
mod fit_readers;
mod flags;
mod fleets;
mod harness;
#[cfg(target_os = "linux")]
mod importing;
mod init;
mod init_patches;
#[cfg(target_os = "linux")]
mod jetsons;
mod listed_files;
mod loading;
mod observe;
#[cfg(target_os = "linux")]
mod other_memories;
mod other_winners;
mod promises;
#[cfg(target_os = "linux")]
mod record;
mod reference_data;
mod row_ranges;
mod sharing;
mod splits;
mod tensor_tiles;
mod tiles;
mod toolchains;
#[cfg(target_os = "linux")]
mod tune;
#[cfg(target_os = "linux")]
mod tune_builds;
#[cfg(target_os = "linux")]
mod tune_checks;
#[cfg(target_os = "linux")]
mod tune_cuda;
#[cfg(target_os = "linux")]
mod tune_flukes;
#[cfg(target_os = "linux")]
mod tune_forms;
#[cfg(target_os = "linux")]
mod tune_last_word;
#[cfg(target_os = "linux")]
mod tune_misread;
#[cfg(target_os = "linux")]
mod tune_program;
#[cfg(target_os = "linux")]
mod tune_program_builds;
#[cfg(target_os = "linux")]
mod tune_proof;
#[cfg(target_os = "linux")]
mod tune_several;
#[cfg(target_os = "linux")]
mod tune_sizes;
#[cfg(target_os = "linux")]
mod tune_valid;
mod tuned;
#[cfg(target_os = "linux")]
mod via;
#[cfg(target_os = "linux")]
mod watched_header;
mod winner_for;
