//! One of a kernel's buffers between its guards, and what it holds before a launch.

use super::arena::{Arena, Layout, Placement};
use super::checks::{Allowance, Array, Checks, WORD_BYTES, poison_of};
use crate::capture::replay::{Moment, Replay};
use crate::cuda::{Address, Buffer, Context};
use crate::tune::cuda::element::Kind;
use crate::tune::cuda::npy;
use crate::tune::cuda::protocol::{BufferPlan, Contents, Role, SMALL_INTEGERS_END};
use crate::tune::outcome::{Failure, FailureKind};
use anyhow::{Context as _, Result};
use std::ops::Range;
use std::rc::Rc;

/// The guard before, the guard after, and an input's own elements.
const CHECKSUMS_OF_BUFFER: usize = 3;

/// A NaN in every float type of 16 bits or more, so that a read out of bounds spoils the result. Each
/// buffer adds its number, so that a copy from one guard to another shows.
const GUARD_WORD: u32 = 0xFFF1_FF81;
/// For integers that a kernel writes. That NaN has bytes of 255, which an overrun may well write.
const GUARD_WORD_OF_INTEGERS: u32 = 0x7AB3_79D1;
const OTHER_GUARD_WORD: u32 = 0x3C5A_3C12;

/// A result that differs between the two has read a guard.
#[derive(Clone, Copy)]
pub enum Guard {
    Usual,
    Other,
}

/// Checks take turns with two poisons for narrow integers, since each may be a right value.
#[derive(Clone, Copy, PartialEq)]
pub enum Poison {
    Usual,
    Flipped,
}

pub struct GuardedBuffer<'c> {
    pub plan: BufferPlan,
    /// How far it may be from its reference, once that is known.
    pub allowance: Allowance,
    /// Its place among the buffers of a run.
    number: u32,
    memory: Rc<Buffer<'c>>,
    placement: Placement,
}

/// The buffers of one arena.
#[derive(Default)]
pub struct BufferSet<'c> {
    pub buffers: Vec<GuardedBuffer<'c>>,
    copies: Range<u64>,
    /// Of the guards and inputs as they were filled.
    checksums: Vec<u32>,
}

impl<'c> BufferSet<'c> {
    /// Places `plans`, numbered from `first_number`, over whatever was in `arena`.
    pub fn place(
        context: &'c Context,
        arena: &mut Arena<'c>,
        plans: &[BufferPlan],
        first_number: usize,
    ) -> Result<Self> {
        if plans.is_empty() {
            return Ok(Self::default());
        }
        let layout = Layout::of(plans);
        let memory = arena.reserve(context, &layout)?;
        let placed = plans.iter().zip(layout.placements).zip(first_number as u32..);
        let buffers = placed.map(|((plan, placement), number)| GuardedBuffer {
            plan: plan.clone(),
            allowance: Allowance::default(),
            number,
            memory: Rc::clone(&memory),
            placement,
        });
        Ok(Self { buffers: buffers.collect(), copies: layout.copies, checksums: Vec::new() })
    }

    /// Those that are compared.
    pub fn outputs(&self) -> impl Iterator<Item = &GuardedBuffer<'c>> {
        self.buffers.iter().filter(|buffer| buffer.plan.role.is_compared())
    }

    pub fn outputs_mut(&mut self) -> impl Iterator<Item = &mut GuardedBuffer<'c>> {
        self.buffers.iter_mut().filter(|buffer| buffer.plan.role.is_compared())
    }

    /// Sets the guards, the inputs, and the references that `replay` has.
    pub fn fill(
        &mut self,
        checks: &Checks<'_>,
        guard: Guard,
        replay: Option<&Replay>,
    ) -> Result<()> {
        // The guards go first, since a word may lie in two parts of a region.
        self.buffers.iter().try_for_each(|buffer| buffer.fill_guards(checks, guard))?;
        self.buffers.iter().try_for_each(|buffer| buffer.fill(checks, replay))?;
        self.checksums = self.checksums_now(checks)?;
        Ok(())
    }

    /// Fails with a [`Failure`] if a guard or an input has changed since they were filled.
    pub fn check_bounds(&self, checks: &Checks<'_>) -> Result<()> {
        let now = self.checksums_now(checks)?;
        let Some(slot) = now.iter().zip(&self.checksums).position(|(now, filled)| now != filled)
        else {
            return Ok(());
        };
        Err(self.buffers[slot / CHECKSUMS_OF_BUFFER].damage(slot % CHECKSUMS_OF_BUFFER).into())
    }

    /// Of all initial values and references.
    pub fn checksum_of_copies(&self, checks: &Checks<'_>) -> Result<u32> {
        let memory = &self.buffers.first().context("there are no buffers")?.memory;
        Ok(checks.checksums(1, || checks.add_checksum(memory, self.copies.clone(), 0))?[0])
    }

    fn checksums_now(&self, checks: &Checks<'_>) -> Result<Vec<u32>> {
        if self.buffers.is_empty() {
            return Ok(Vec::new());
        }
        let mut slots = self.buffers.iter().zip((0..).step_by(CHECKSUMS_OF_BUFFER));
        checks.checksums(self.buffers.len() * CHECKSUMS_OF_BUFFER, || {
            slots.try_for_each(|(buffer, slot)| buffer.add_checksums(checks, slot))
        })
    }
}

impl GuardedBuffer<'_> {
    /// What the kernel gets.
    pub fn address(&self) -> Address<'_> {
        self.memory.start() + self.placement.first
    }

    /// The elements at [`Self::address`].
    pub fn live(&self) -> Result<Array<'_>> {
        self.array_at(self.placement.first)
    }

    /// What it starts from, unless that is one poison throughout or never changes.
    pub fn initial(&self) -> Result<Option<Array<'_>>> {
        self.placement.initial.map(|offset| self.array_at(offset)).transpose()
    }

    pub fn reference(&self) -> Result<Array<'_>> {
        self.array_at(self.placement.reference.context("an input has no reference")?)
    }

    pub fn fill(&self, checks: &Checks<'_>, replay: Option<&Replay>) -> Result<()> {
        let array = self.initial()?.map_or_else(|| self.live(), Ok)?;
        let seed = self.number.into();
        match &self.plan.contents {
            Contents::Poison => Ok(()),
            Contents::Random { low, span } => checks.fill_random(array, *low, *span, seed),
            Contents::SmallIntegers => {
                checks.fill_random(array, 0.0, SMALL_INTEGERS_END.into(), seed)
            }
            Contents::AllBits => checks.fill_all_bits(array, seed),
            Contents::File(file) => upload(checks, file, array),
            &Contents::Captured { region, offset_bytes } => {
                let replay = replay.context("there is no capture")?;
                let load = |moment: Moment, to: Array<'_>| {
                    let offsets = offset_bytes..offset_bytes + to.bytes();
                    replay.read(region, offsets, moment, |offset, piece| {
                        Ok(checks.context.write(to.start() + offset, piece)?)
                    })
                };
                load(Moment::Before, array)?;
                if self.plan.role.is_compared() {
                    load(Moment::After, self.reference()?)?;
                }
                Ok(())
            }
        }
    }

    /// Gives it its first values again, if a kernel may read and change them.
    pub fn restore(&self, checks: &Checks<'_>) -> Result<()> {
        match (&self.plan.contents, self.initial()?) {
            (Contents::Poison, _) | (_, None) => Ok(()),
            (_, Some(initial)) => checks.copy(self.live()?, initial),
        }
    }

    /// Makes it as it is before a checked launch.
    pub fn reset(&self, checks: &Checks<'_>, poison: Poison) -> Result<()> {
        match (&self.plan.contents, self.initial()?) {
            (_, Some(initial)) => checks.copy(self.live()?, initial),
            (Contents::Poison, None) => checks.fill_constant(self.live()?, self.bits_of(poison)),
            (_, None) => Ok(()),
        }
    }

    pub fn bits_of(&self, poison: Poison) -> u64 {
        let element = self.plan.element;
        if poison == Poison::Flipped && element.is_narrow_integer() {
            poison_of(element) ^ element.top_bit()
        } else {
            poison_of(element)
        }
    }

    fn fill_guards(&self, checks: &Checks<'_>, guard: Guard) -> Result<()> {
        let is_written = self.plan.role != Role::In;
        let word = match guard {
            Guard::Usual if is_written && self.plan.element.kind == Kind::Integer => {
                GUARD_WORD_OF_INTEGERS
            }
            Guard::Usual => GUARD_WORD,
            Guard::Other => OTHER_GUARD_WORD,
        };
        let Range { start, end } = self.placement.guarded;
        let (first_word, end_word) = (start / WORD_BYTES, end / WORD_BYTES);
        Ok(checks.context.fill_words(
            self.memory.start() + first_word * WORD_BYTES,
            word + self.number,
            (end_word - first_word) as usize,
        )?)
    }

    /// Into the [`CHECKSUMS_OF_BUFFER`] slots from `first_slot` on.
    fn add_checksums(&self, checks: &Checks<'_>, first_slot: u64) -> Result<()> {
        let (Range { start, end }, first) = (self.placement.guarded.clone(), self.placement.first);
        let last = first + self.plan.bytes();
        checks.add_checksum(&self.memory, start..first, first_slot)?;
        checks.add_checksum(&self.memory, last..end, first_slot + 1)?;
        if self.plan.role == Role::In {
            let last_word_end = last.next_multiple_of(WORD_BYTES).min(end);
            checks.add_checksum(&self.memory, first..last_word_end, first_slot + 2)?;
        }
        Ok(())
    }

    /// What it means that the checksum with this index has changed.
    fn damage(&self, index: usize) -> Failure {
        let name = &self.plan.text;
        FailureKind::OutOfBounds.with(match index {
            0 => format!("it wrote before the start of `{name}`"),
            1 => format!("it wrote past the end of `{name}`"),
            _ if self.plan.is_captured() => format!(
                "it changed `{name}`, which the captured launch did not; [outputs] names what a kernel may write"
            ),
            _ => format!(
                "it changed `{name}`; a buffer that the kernel writes is `inout` or `scratch`"
            ),
        })
    }

    fn array_at(&self, offset_bytes: u64) -> Result<Array<'_>> {
        Array::within(&self.memory, offset_bytes, self.plan.count, self.plan.element)
    }
}

pub fn upload(checks: &Checks<'_>, file: &npy::File, to: Array<'_>) -> Result<()> {
    file.read(|offset, piece| Ok(checks.context.write(to.start() + offset, piece)?))
}
