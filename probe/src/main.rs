//! `probe`: measures, imports, verifies and shows GPU profiles, and tunes kernels into them.

mod capture;
mod cli;
mod commands;
mod cuda;
mod curves;
mod drift;
mod fit;
mod gpu;
mod host;
mod import;
mod init;
mod interpret;
mod interrupt;
mod measure;
mod observe;
mod output;
mod plan_options;
mod profiles;
mod record;
mod report;
mod save;
mod schema;
mod scratch;
mod sharing;
mod show;
mod statistics;
mod toolkit;
mod tune;
mod units;
mod watch;

use clap::Parser;
use commands::Answer;
use std::process::ExitCode;

fn main() -> ExitCode {
    interrupt::install();
    match cli::Cli::parse().command.run() {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(1),
        Err(error) => {
            output::note(&format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}
