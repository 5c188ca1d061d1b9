//! Builds and runs the program as it is: its kernels, its times, and whether its results repeat.

use crate::gpu::Turn;
use crate::observe::{
    Acceptance, Comparison, Ending, Kernel, Mismatch, Observer, Poison, Reference, Run,
};
use crate::output;
use crate::scratch::Scratch;
use crate::tune::cuda::element::Type;
use crate::tune::{Invocation, Job};
use anyhow::{Context, Result, bail, ensure};
use std::fs;
use std::path::Path;
use std::time::Duration;

/// A program that takes longer is run too often to be tuned.
const RUN_LIMIT: Duration = Duration::from_secs(300);
/// Of the time of all kernels. A gain in less would drown in the noise of the whole.
const MIN_SHARE: f64 = 0.01;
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
    /// All look like this type, and differed within its usual tolerance.
    Close {
        element: String,
    },
    Vary(Mismatch),
    /// With the reason.
    Unseen(String),
}

pub fn build(words: &[String], folder: &Path) -> Result<Build> {
    output::note(&format!("building with `{}`", words.join(" ")));
    let scratch = Scratch::new()?;
    let log = scratch.path().join("log");
    let job =
        Job::start(&Invocation::new(words, folder), log.clone()).context("correct --build")?;
    match job.finish()? {
        Ok(duration) => Ok(Build {
            seconds: duration.as_secs_f64(),
            log: String::from_utf8_lossy(&fs::read(log)?).into_owned(),
        }),
        Err(failure) => bail!(
            "the build failed in {}; mend it, or correct --build\n{}",
            folder.display(),
            failure.detail
        ),
    }
}

/// Runs it once for the times, and twice for the results.
pub fn survey(program: &[String], folder: &Path, ordinal: usize) -> Result<Survey> {
    let scratch = Scratch::new()?;
    let observer = Observer::new(scratch.path())?;
    let run = || run_of(program, folder);
    let _turn = Turn::wait(ordinal);
    output::note(&format!("running `{}` three times", program.join(" ")));

    let timed = observer.time(|| Ok(run()), None)?;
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

    let (recorded, reference) = observer.record(run(), Comparison::Bytes)?;
    refuse_failure(&recorded.ending)?;
    let results = match (recorded.unseen, recorded.results.bytes) {
        (Some(reason), _) => Results::Unseen(reason),
        (None, 0) => Results::Unseen("it gets nothing back from the GPU".to_owned()),
        (None, bytes) => {
            let compared = observer.compare(run(), &reference, Poison::default())?;
            refuse_failure(&compared.ending)?;
            match compared.mismatch {
                Some(mismatch) => Results::of_mismatch(mismatch, &reference)?,
                None => Results::Repeat { bytes },
            }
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

/// Runs `program`, in which one argument has changed, and says whether `kernel` follows with a block
/// of this width. An argument that only equals the block may be a size, or a number of repeats.
pub fn has_block(
    program: &[String],
    folder: &Path,
    ordinal: usize,
    kernel: &Kernel,
    width: i64,
) -> Result<bool> {
    let scratch = Scratch::new()?;
    let _turn = Turn::wait(ordinal);
    output::note(&format!("running `{}`, to see whether that sets the block", program.join(" ")));
    let run = || Ok(run_of(program, folder));
    let kernels = Observer::new(scratch.path())?.time(run, None)?.kernels;
    let same = kernels.iter().filter(|own| own.short_name == kernel.short_name);
    Ok(same.flat_map(|own| &own.shapes).any(|shape| i64::from(shape.block[0]) == width))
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
    fn of_mismatch(mismatch: Mismatch, reference: &Reference) -> Result<Self> {
        let is_close = |keys: &&Acceptance| {
            GUESSED_TYPES.contains(&keys.results.as_str())
                && Type::named(&keys.results)
                    .is_ok_and(|own| keys.tolerance <= own.usual_tolerance())
        };
        Ok(match mismatch.accepted_by.as_ref().filter(is_close) {
            // The tolerance would hold for every copy, also for one of large integers.
            Some(keys) if reference.looks_like(&keys.results)? => {
                Self::Close { element: keys.results.clone() }
            }
            _ => Self::Vary(mismatch),
        })
    }
}

fn run_of(program: &[String], folder: &Path) -> Run<'static> {
    Run { command: Invocation::new(program, folder).command(), limit: RUN_LIMIT, expect: None }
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
