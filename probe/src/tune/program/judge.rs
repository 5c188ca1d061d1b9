//! Whether a run counts.

use crate::observe::{Compared, Ending, Exit, Mismatch, Poison, Timed};
use crate::tune::outcome::{Failure, FailureKind};
use crate::tune::process::OUTSIDE_SIGNALS;
use std::time::Duration;

/// Of a program's output, this many of the last lines are quoted.
const QUOTED_LINES: usize = 10;

pub fn ending(ending: &Ending, limit: Duration) -> Result<(), Failure> {
    let lines: Vec<&str> = ending.output.trim_end().lines().collect();
    match ending.exit {
        Exit::TimedOut => Err(Failure::timeout(limit.as_secs_f64())),
        exit if !exit.is_success() => {
            let last_words = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n");
            let was_killed =
                matches!(exit, Exit::Signal(signal) if OUTSIDE_SIGNALS.contains(&signal));
            let failure = FailureKind::Command.with(format!("{last_words}\n({exit})"));
            Err(cached_as(failure.passing_if(was_killed), &format!("it ended with {exit}")))
        }
        _ if !ending.has_expected_text => {
            let (lack, last_line) =
                ("its output lacks the text of `expect`", lines.last().unwrap_or(&""));
            Err(cached_as(
                FailureKind::WrongResult.with(format!("{lack}, and ends in {last_line:?}")),
                lack,
            ))
        }
        _ => Ok(()),
    }
}

pub fn timed(timed: &Timed, limit: Duration) -> Result<(), Failure> {
    ending(&timed.ending, limit)?;
    if let Some(reason) = &timed.untimed {
        return Err(
            FailureKind::Command.with(format!("not all its kernels could be timed, as {reason}"))
        );
    }
    if timed.kernels.is_empty() || timed.micros <= 0.0 {
        return Err(FailureKind::Launch.with("it ran no kernel"));
    }
    Ok(())
}

/// A failed call is named first, as it is the cause of whatever else went wrong.
pub fn compared(compared: &Compared, limit: Duration, poison: Poison) -> Result<(), Failure> {
    let verdict = match (&compared.failed_call, &compared.mismatch) {
        (Some(call), _) if call.kernel.is_some() => Err(FailureKind::Launch.with(call)),
        (Some(call), _) => Err(FailureKind::Fault.with(call)),
        (None, Some(mismatch)) if compared.ending.exit.is_success() => {
            let difference = "its results differ from the default's".to_owned();
            let without_values = Mismatch { difference, ..mismatch.clone() };
            Err(cached_as(FailureKind::WrongResult.with(mismatch), &without_values.to_string()))
        }
        (None, _) => ending(&compared.ending, limit),
    };
    // No plain run follows a hang, so the poison is not known to be its cause.
    let has_ended = compared.ending.exit != Exit::TimedOut;
    let Some(memory) = poisoned_memory(poison).filter(|_| has_ended) else { return verdict };
    let poisoned = |words: &str| format!("with {memory} poisoned, {words}");
    verdict.map_err(|failure| Failure {
        detail: poisoned(failure.gist()),
        cached_detail: failure.cached_detail.as_deref().map(poisoned),
        ..failure
    })
}

/// A program's results and output are the user's data, which the cache must not keep.
fn cached_as(failure: Failure, words: &str) -> Failure {
    Failure { cached_detail: Some(format!("{words}; `--fresh` shows more")), ..failure }
}

pub fn poisoned_memory(poison: Poison) -> Option<&'static str> {
    match (poison.shared_word.is_some(), poison.fills_allocations) {
        (true, true) => Some("shared memory and new allocations"),
        (true, false) => Some("shared memory"),
        (false, true) => Some("new allocations"),
        (false, false) => None,
    }
}
