//! Times a kernel whose work is scaled by trying it, so that it takes milliseconds on any GPU.

use super::rig::Rig;
use crate::curves::Pass;
use crate::statistics::median;
use anyhow::Result;
use gpu_consts::Field;

/// A launch's start and end cost some microseconds, which is a few parts in a thousand of this.
pub const TARGET_SECONDS: f64 = 0.002;
/// A launch that takes this share of its target is long enough.
const ENOUGH_OF_TARGET: f64 = 0.8;
/// A launch's work grows at most this much at a time, in this many steps, so that one wrong timing
/// cannot make a kernel that runs for long.
const MOST_GROWTH: f64 = 32.0;
const GROWTH_STEPS: usize = 4;
/// Their median survives one wild timing.
const TIMINGS_OF_RATE: usize = 3;
/// An untimed launch with one part in this many of the work goes before each timed one. It fills
/// the caches, and keeps the GPU busy while the host queues the other.
const LEAD_IN_PARTS: u32 = 4;

/// The median rate of `launch`, which takes its units of work.
pub fn units_per_second(
    rig: &Rig,
    target_seconds: f64,
    most_units: u32,
    launch: impl Fn(u32) -> Result<()>,
) -> Result<f64> {
    let (units, timings) = timings(rig, target_seconds, most_units, TIMINGS_OF_RATE, launch)?;
    let seconds = median(timings);
    Ok(if seconds > 0.0 { f64::from(units) / seconds } else { 0.0 })
}

/// The units that take about `target_seconds`, and the seconds of `count` launches of them.
pub fn timings(
    rig: &Rig,
    target_seconds: f64,
    most_units: u32,
    count: usize,
    launch: impl Fn(u32) -> Result<()>,
) -> Result<(u32, Vec<f64>)> {
    let (mut units, mut growth_steps, mut timings) = (1u32, 0, Vec::new());
    while timings.len() < count {
        launch(units.div_ceil(LEAD_IN_PARTS))?;
        let seconds = rig.stopwatch.seconds(|| launch(units))?;
        let growth = (target_seconds / seconds).min(MOST_GROWTH);
        let grown = ((f64::from(units) * growth) as u32).min(most_units);
        let is_short = seconds < ENOUGH_OF_TARGET * target_seconds;
        if is_short && grown > units && growth_steps < GROWTH_STEPS {
            units = grown;
            growth_steps += 1;
            // Any earlier timing only seemed long enough, because something delayed it.
            timings.clear();
        } else {
            timings.push(seconds);
        }
    }
    Ok((units, timings))
}

/// A `value` of 0 says that the experiment could not run.
pub fn note(pass: &mut Pass, field: Field, value: f64) {
    pass.rates.insert(field.key().to_owned(), value.round());
}
