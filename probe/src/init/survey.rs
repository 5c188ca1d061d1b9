//! Builds and runs the program as it is: its kernels, its times, and whether its results repeat.

use crate::gpu::Turn;
use crate::observe::{Acceptance, Comparison, Ending, Kernel, Mismatch, Observer, Poison, Run};
use crate::output;
use crate::scratch::Scratch;
use crate::tune::cuda::element::Type;
use crate::tune::process::Child;
use anyhow::{Context, Result, ensure};
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// A program that takes longer is run too often to be tuned.
const RUN_LIMIT: Duration = Duration::from_secs(300);
/// Of the time of all kernels. A gain in less would drown in the noise of the whole.
const MIN_SHARE: f64 = 0.01;
/// The lines of a failed build that are shown.
const LAST_LINES: usize = 20;
/// The usual tolerance of a shorter float is too wide to grant on a guess of the type.
const GUESSED_TYPES: [&str; 2] = ["f32", "f64"];
/// What programs print when their own check succeeds.
const SUCCESS_TEXT: &str = "PASS";

#[derive(Default)]
pub struct Build {
    pub seconds: f64,
    /// All that it printed.
    pub log: String,
}

pub struct Survey {
    /// The one with the most time comes first.
    pub kernels: Vec<Kernel>,
    pub wall_seconds: f64,
    pub expect: Option<&'static str>,
    pub results: Results,
}

pub enum Results {
    /// Two runs gave the same bytes.
    Repeat {
        bytes: u64,
    },
    /// They differed as this type, but within its usual tolerance.
    Close {
        element: String,
    },
    Vary(Mismatch),
    /// With the reason.
    Unseen(String),
}

pub fn build(words: &[String], folder: &Path) -> Result<Build> {
    output::note(&format!("building with `{}`", words.join(" ")));
    let mut log = tempfile::tempfile()?;
    let mut command = command(words, folder)?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let start = Instant::now();
    let mut child = Child::spawn(&mut command).with_context(|| {
        format!("cannot run `{}` in {}; correct --build", words[0], folder.display())
    })?;
    let (status, seconds) = (child.process.wait()?, start.elapsed().as_secs_f64());

    let mut bytes = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut bytes)?;
    let log = String::from_utf8_lossy(&bytes).into_owned();
    let lines: Vec<&str> = log.lines().collect();
    ensure!(
        status.success(),
        "the build failed in {} ({status}); mend it, or correct --build\n{}",
        folder.display(),
        lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")
    );
    Ok(Build { seconds, log })
}

/// Runs it once for the times, and twice for the results.
pub fn survey(program: &[String], folder: &Path, ordinal: usize) -> Result<Survey> {
    let scratch = Scratch::new()?;
    let observer = Observer::new(scratch.path())?;
    let run =
        || command(program, folder).map(|command| Run { command, limit: RUN_LIMIT, expect: None });
    let _turn = Turn::wait(ordinal);
    output::note(&format!("running `{}` three times", program.join(" ")));

    let timed = observer.time(run, None)?;
    refuse_failure(&timed.ending)?;
    ensure!(
        timed.ending.has_started_cuda,
        "the program did not start CUDA where `probe` can see it; run it directly, not in a container or with a cleared environment"
    );
    ensure!(
        !timed.kernels.is_empty(),
        "the program launched no kernel; see whether it needs other arguments\n{}",
        timed.ending.output
    );

    let (recorded, reference) = observer.record(run()?, Comparison::Bytes)?;
    refuse_failure(&recorded.ending)?;
    let results = match (recorded.unseen, recorded.results.bytes) {
        (Some(reason), _) => Results::Unseen(reason),
        (None, 0) => Results::Unseen("it gets nothing back from the GPU".to_owned()),
        (None, bytes) => {
            let compared = observer.compare(run()?, &reference, Poison::default())?;
            refuse_failure(&compared.ending)?;
            compared.mismatch.map_or(Results::Repeat { bytes }, Results::of_mismatch)
        }
    };
    let has_passed = |ending: &Ending| ending.output.contains(SUCCESS_TEXT);
    Ok(Survey {
        expect: (has_passed(&timed.ending) && has_passed(&recorded.ending)).then_some(SUCCESS_TEXT),
        wall_seconds: timed.ending.wall_seconds,
        kernels: timed.kernels,
        results,
    })
}

impl Survey {
    pub fn kernel_micros(&self) -> f64 {
        self.kernels.iter().map(|kernel| kernel.micros).sum()
    }

    /// Whether kernels with this time are worth a build.
    pub fn matters(&self, micros: f64) -> bool {
        micros >= MIN_SHARE * self.kernel_micros()
    }
}

impl Results {
    fn of_mismatch(mismatch: Mismatch) -> Self {
        let is_close = |keys: &&Acceptance| {
            GUESSED_TYPES.contains(&keys.results.as_str())
                && Type::named(&keys.results)
                    .is_ok_and(|own| keys.tolerance <= own.usual_tolerance())
        };
        match mismatch.accepted_by.as_ref().filter(is_close) {
            Some(keys) => Self::Close { element: keys.results.clone() },
            None => Self::Vary(mismatch),
        }
    }
}

fn refuse_failure(ending: &Ending) -> Result<()> {
    ensure!(
        ending.exit.is_success(),
        "the program failed ({}); it must succeed within {} s, in the spec's folder and with no input\n{}",
        ending.exit,
        RUN_LIMIT.as_secs(),
        ending.output
    );
    Ok(())
}

/// `folder` is absolute. A path in the first word starts there, as in a spec.
fn command(words: &[String], folder: &Path) -> Result<Command> {
    let (first, arguments) = words.split_first().context("the command is empty")?;
    let mut command =
        if first.contains('/') { Command::new(folder.join(first)) } else { Command::new(first) };
    command.args(arguments).current_dir(folder);
    Ok(command)
}
