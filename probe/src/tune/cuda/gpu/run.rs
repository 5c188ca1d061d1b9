//! One configuration on the buffers of a problem: its checked launches, and its timed ones.

use super::buffer::{BufferSet, GuardedBuffer, Poison};
use super::checks::{Checks, SHARED_POISONS};
use super::clock::{Clock, LEAST_TIMINGS};
use super::program::Program;
use crate::cuda::Buffer;
use crate::statistics::percentile;
use crate::tune::cuda::protocol::Role;
use crate::tune::outcome::Traffic;
use anyhow::{Context, Result};

/// After two timings, one that takes this many times the best cannot reach the finals.
const HOPELESS_FACTOR: f64 = 1.2;
/// A first launch also loads the code, but that does not explain this much.
const LONG_LAUNCH_MICROS: f64 = 50_000.0;
/// The poison of shared memory and that of narrow scratch, for one checked launch after another.
const ROUNDS: [(u32, Poison); 3] = [
    (SHARED_POISONS[0], Poison::Usual),
    (SHARED_POISONS[1], Poison::Flipped),
    (SHARED_POISONS[2], Poison::Usual),
];

/// The configuration's own failure is an error that holds a `Failure`.
pub struct Run<'a, 'c> {
    pub checks: &'a Checks<'c>,
    pub clock: &'a Clock<'c>,
    /// What is read to empty L2. `None` if that is to stay warm.
    pub flush: Option<&'a Buffer<'c>>,
    pub program: Program<'c, 'a>,
    /// The problem's buffers, and the configuration's own.
    pub sets: [&'a BufferSet<'c>; 2],
    /// Those of both sets, by their numbers.
    pub buffers: Vec<&'a GuardedBuffer<'c>>,
}

impl Run<'_, '_> {
    /// Stops as soon as it cannot come near `best_micros`.
    pub fn time_in_search(&self, best_micros: Option<f64>) -> Result<f64> {
        let is_hopeless = |micros: f64| {
            best_micros.is_some_and(|best| micros - self.clock.step_micros > HOPELESS_FACTOR * best)
        };
        let first_micros = self.check(0)?;
        if is_hopeless(first_micros - LONG_LAUNCH_MICROS) {
            return Ok(first_micros);
        }
        let mut timings = vec![self.time_once()?, self.time_once()?];
        let least_micros = percentile(timings.iter().copied(), 0.0);
        if is_hopeless(least_micros) {
            return Ok(least_micros);
        }
        while timings.len() < LEAST_TIMINGS {
            timings.push(self.time_once()?);
        }
        self.check(1)?;
        Ok(self.clock.typical(&timings))
    }

    pub fn time_as_finalist(&self) -> Result<f64> {
        self.check_thoroughly()?;
        let mut timings = vec![self.time_once()?];
        while timings.len() < self.clock.timings_of_a_finalist(self.clock.typical(&timings)) {
            timings.push(self.time_once()?);
        }
        // A timed launch follows other work than a checked one does, so its result counts too.
        self.check_bounds()?;
        self.compare()?;
        Ok(self.clock.typical(&timings))
    }

    /// A race may show only now and then, so there is a check for each poison.
    pub fn check_thoroughly(&self) -> Result<()> {
        (0..ROUNDS.len()).try_for_each(|round| self.check(round).map(drop))
    }

    /// Gives the time of the launch, which is rough.
    pub fn check(&self, round: usize) -> Result<f64> {
        let micros = self.launch_into_poison(round)?;
        self.compare().map(|()| micros)
    }

    /// Whatever it reads without having written it is poison: outputs, scratch and shared memory.
    pub fn launch_into_poison(&self, round: usize) -> Result<f64> {
        let (shared_poison, poison) = ROUNDS[round];
        self.buffers.iter().try_for_each(|buffer| buffer.reset(self.checks, poison))?;
        self.launch_checked(shared_poison)
    }

    /// From now on, each element of these outputs that this run writes starts as poison.
    pub fn poison_what_it_writes(
        &self,
        is_meant: impl Fn(&GuardedBuffer<'_>) -> bool,
    ) -> Result<()> {
        let outputs = || self.buffers.iter().filter(|buffer| is_meant(buffer));
        if outputs().next().is_none() {
            return Ok(());
        }
        // A narrow integer may be written with the value of one poison, but not of both.
        let is_narrow = outputs().any(|output| output.plan.element.is_narrow_integer());
        for poison in [Poison::Usual].into_iter().chain(is_narrow.then_some(Poison::Flipped)) {
            self.buffers.iter().try_for_each(|buffer| buffer.reset(self.checks, Poison::Usual))?;
            for output in outputs() {
                self.checks.fill_constant(output.live()?, output.bits_of(poison))?;
            }
            self.launch_checked(SHARED_POISONS[0])?;
            for output in outputs() {
                let initial = output.initial()?.context("an output has no first values")?;
                self.checks.poison_written(initial, output.live()?, output.bits_of(poison))?;
            }
        }
        Ok(())
    }

    /// Whether the last launch gave the right outputs.
    pub fn is_right(&self) -> Result<bool> {
        for output in self.outputs() {
            if output.mismatch(self.checks)?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn check_bounds(&self) -> Result<()> {
        self.program.fetch_globals(&self.buffers)?;
        self.sets.iter().try_for_each(|set| set.check_bounds(self.checks))
    }

    /// A capture has whole allocations, of which a kernel may touch little.
    pub fn traffic(&self) -> Option<Traffic> {
        if self.buffers.iter().any(|buffer| buffer.plan.is_captured()) {
            return None;
        }
        let bytes = |roles: [Role; 2]| {
            let buffers = self.buffers.iter().filter(|buffer| roles.contains(&buffer.plan.role));
            buffers.map(|buffer| buffer.plan.bytes()).sum()
        };
        Some(Traffic {
            read_bytes: bytes([Role::In, Role::InOut]),
            written_bytes: bytes([Role::Out, Role::InOut]),
        })
    }

    fn launch_checked(&self, shared_poison: u32) -> Result<f64> {
        self.program.set_globals(&self.buffers)?;
        let start =
            || self.program.start(&self.buffers, || self.checks.poison_shared(shared_poison));
        let micros = self.clock.micros(self.checks, start)?;
        self.check_bounds().map(|()| micros)
    }

    fn compare(&self) -> Result<()> {
        for output in self.outputs() {
            if let Some(mismatch) = output.mismatch(self.checks)? {
                return Err(output.explain(self.checks, &mismatch)?.into());
            }
        }
        Ok(())
    }

    fn outputs(&self) -> impl Iterator<Item = &GuardedBuffer<'_>> {
        self.sets[0].outputs()
    }

    fn time_once(&self) -> Result<f64> {
        let start = || self.program.start(&self.buffers, || Ok(()));
        self.restore()?;
        match self.flush {
            Some(flush) => self.checks.add_checksum(flush, 0..flush.bytes(), 0)?,
            None => start().and_then(|()| self.restore())?,
        }
        self.clock.micros(self.checks, start)
    }

    fn restore(&self) -> Result<()> {
        self.buffers.iter().try_for_each(|buffer| buffer.restore(self.checks))?;
        self.program.set_globals(&self.buffers)
    }
}
