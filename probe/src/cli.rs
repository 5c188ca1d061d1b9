//! The commands, and their help.

use crate::commands::{self, Answer};
use crate::host::Via;
use crate::{output, schema};
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

const EXAMPLES: &str = "\
Examples:
  probe record -o gpus/mine.toml       measure this machine's GPU
  probe import paste.txt -o gpu.toml   turn deviceQuery output into a profile
  probe tune k.tune.toml -o gpu.toml   find a kernel's fastest parameters
  probe show orin                      read a built-in profile
  probe verify gpus/                   validate committed profiles, in CI
  probe emit orin --lang c -o gpu.h    write the constants as a header

PROFILE is a built-in name (see `probe list`) or a path.
Exit status: 0 yes; 1 no, as for a mismatch or an invalid profile; 2 it could not be done.";

/// Measures GPUs into profiles for gpu-consts, tunes kernels, and checks that they fit.
#[derive(Parser)]
#[command(name = "probe", version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Query and measure a GPU into a profile
    #[command(after_help = "Example: probe record --base orin -o gpus/robot.toml")]
    Record(commands::record::Options),
    /// Turn the output of deviceQuery, nvaccelinfo, trtexec or PyTorch into a profile
    #[command(after_help = "Example: ./deviceQuery | probe import - -o gpus/theirs.toml")]
    Import(commands::import::Options),
    /// Find a program's block and tile sizes, and write the spec and the patch that tune them
    #[command(after_help = "Example:\n  \
        probe init app.tune.toml --build \"make -B\" -- ./main 4096\n  \
        git apply app.patch\n  \
        probe tune app.tune.toml -o gpus/mine.toml")]
    Init(commands::init::Options),
    /// Time a kernel's configurations on the GPU, and write the fastest into its profile
    #[command(
        override_usage = "probe tune SPEC -o PROFILE [OPTIONS]\n       probe tune SPEC --check PROFILE..."
    )]
    #[command(after_help = "Examples:\n  \
        probe tune kernels/softmax.tune.toml -o gpus/mine.toml\n  \
        probe tune kernels/softmax.tune.toml --check gpus/")]
    Tune(commands::tune::Options),
    /// List the kernels that a program launches, or save one launch to tune it
    #[command(after_help = "Examples:\n  \
        probe capture -- python3 serve.py\n  \
        probe capture --kernel rms_norm -o norm.capture -- ./server --port 8000")]
    Capture(commands::capture::Options),
    /// What `probe tune` and `--via` start
    #[command(hide = true)]
    Worker { role: commands::worker::Role },
    /// List the built-in profiles
    List(commands::list::Options),
    /// Print a profile's values with their origins
    #[command(after_help = "Example: probe show jetson-tx2")]
    Show(commands::show::Options),
    /// Print what differs between two profiles, and which constants that changes
    #[command(after_help = "Example: probe diff h100-sxm h200 --element f16 --shared opt-in")]
    Diff(commands::diff::Options),
    /// Print each GPU that is present, and its built-in profile
    Detect(Via),
    /// Validate profiles; this needs no GPU
    #[command(after_help = "Example: probe verify gpus/")]
    Verify(commands::verify::Options),
    /// Compare a profile with the live GPU
    #[command(after_help = "Example: probe check gpus/mine.toml --measure")]
    Check(commands::check::Options),
    /// Write a profile's constants in a language
    #[command(after_help = "Example: probe emit orin --lang c --shared opt-in -o gpu.h --check")]
    Emit(commands::emit::Options),
    /// Print how many blocks of a launch are resident on an SM
    #[command(
        after_help = "Example: probe occupancy orin --threads 256 --registers 64 --shared-bytes 32768"
    )]
    Occupancy(commands::occupancy::Options),
    /// Check that compiled kernels fit profiles; this needs no GPU
    #[command(after_help = "Examples:\n  \
        probe fit libkernels.so --on orin --on t4 --threads 256 --min-blocks 2\n  \
        nvcc -c -arch=sm_87 -Xptxas -v k.cu 2>&1 | probe fit - --on orin --no-spills\n  \
        probe fit ~/.triton/cache --on gpus/ -o fit.tsv --check")]
    Fit(commands::fit::Options),
    /// Rank the tiles of a kernel, best first
    #[command(after_help = "Examples:\n  \
        probe tile h200 gemm --shape 4096x4096x1024 --element f16 --shared opt-in\n  \
        probe tile orin attention --heads 8 --seq 2048 --head-dim 64 --element f16\n  \
        probe tile t4 gemm --candidates 64x64x16:2:128,128x64x16:2:256")]
    Tile(commands::tile::Options),
    /// Plot the curves of a record, and what each tuning learned, in one HTML page
    #[command(after_help = "Example: probe report gpus/mine.toml -o report.html")]
    Report(commands::report::Options),
    /// Print the JSON Schema of a profile, for editors
    Schema,
    /// Print a shell's completion script
    #[command(
        after_help = "Example: probe completions bash > ~/.local/share/bash-completion/completions/probe"
    )]
    Completions { shell: Shell },
}

impl Command {
    pub fn run(self) -> Result<Answer> {
        match self {
            Command::Record(options) => options.run(),
            Command::Import(options) => options.run(),
            Command::Init(options) => options.run(),
            Command::Tune(options) => options.run(),
            Command::Capture(options) => options.run(),
            Command::Worker { role } => commands::worker::run(role).map(|()| Answer::Yes),
            Command::List(options) => options.run(),
            Command::Show(options) => options.run(),
            Command::Diff(options) => options.run(),
            Command::Detect(via) => commands::detect::run(&via),
            Command::Verify(options) => options.run(),
            Command::Check(options) => options.run(),
            Command::Emit(options) => options.run(),
            Command::Occupancy(options) => options.run(),
            Command::Fit(options) => options.run(),
            Command::Tile(options) => options.run(),
            Command::Report(options) => options.run(),
            Command::Schema => output::json(&schema::schema()).map(|()| Answer::Yes),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "probe", &mut script);
                output::verbatim(&String::from_utf8(script)?).map(|()| Answer::Yes)
            }
        }
    }
}
