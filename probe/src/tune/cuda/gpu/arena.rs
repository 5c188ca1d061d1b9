//! Where a kernel's buffers, their guards and their copies lie in one allocation.

use crate::cuda::{Buffer, Context};
use crate::tune::cuda::protocol::{BufferPlan, Contents, Role};
use anyhow::Result;
use std::ops::Range;
use std::rc::Rc;

/// On each side. It catches an overrun by some rows of a large matrix; a wilder one faults, or
/// shows in another buffer.
const GUARD_BYTES: u64 = 1 << 20;
/// So that each buffer is aligned as an allocation of its own would be.
const ALIGNMENT_BYTES: u64 = 64 << 10;

/// Memory that one set of buffers after another is placed in.
#[derive(Default)]
pub struct Arena<'c> {
    memory: Option<Rc<Buffer<'c>>>,
}

/// Offsets in an arena.
pub struct Placement {
    /// The buffer with a guard on each side.
    pub guarded: Range<u64>,
    /// Of its first element.
    pub first: u64,
    /// Of the values that it starts from, if it keeps a copy of them.
    pub initial: Option<u64>,
    /// Of the values that it must end with, if it is compared.
    pub reference: Option<u64>,
}

pub struct Layout {
    pub placements: Vec<Placement>,
    /// All initial values and references. They come last, away from what a kernel can overrun.
    pub copies: Range<u64>,
}

/// What `plans` take in an [`Arena`].
pub fn footprint_bytes(plans: &[BufferPlan]) -> u64 {
    Layout::of(plans).copies.end
}

impl Layout {
    /// The parts of a capture's region keep their distances, so only the whole has guards.
    pub fn of(plans: &[BufferPlan]) -> Self {
        let (mut placements, mut end) = (Vec::new(), 0);
        for (index, plan) in plans.iter().enumerate() {
            let start = end;
            let first = if plan.continues_a_region() { start } else { start + GUARD_BYTES };
            end = first + plan.bytes();
            if !plans.get(index + 1).is_some_and(BufferPlan::continues_a_region) {
                end = end.next_multiple_of(ALIGNMENT_BYTES) + GUARD_BYTES;
            }
            placements.push(Placement {
                guarded: start..end,
                first,
                initial: None,
                reference: None,
            });
        }
        let copies_start = end;
        for (plan, placement) in plans.iter().zip(&mut placements) {
            let mut place_copy = || {
                let offset = end;
                end += plan.bytes().next_multiple_of(ALIGNMENT_BYTES);
                offset
            };
            placement.initial = has_initial_copy(plan).then(&mut place_copy);
            placement.reference = plan.role.is_compared().then(&mut place_copy);
        }
        Self { placements, copies: copies_start..end }
    }
}

fn has_initial_copy(plan: &BufferPlan) -> bool {
    match plan.contents {
        Contents::Poison => plan.has_poison_by_element(),
        _ => plan.role != Role::In,
    }
}

impl<'c> Arena<'c> {
    /// Its memory, with room for `layout`. What was here is lost.
    pub fn reserve(&mut self, context: &'c Context, layout: &Layout) -> Result<Rc<Buffer<'c>>> {
        let bytes = layout.copies.end;
        // The old memory is freed before larger memory is asked for.
        let large_enough = self.memory.take().filter(|memory| memory.bytes() >= bytes);
        let memory = large_enough.map_or_else(|| context.allocate(bytes).map(Rc::new), Ok)?;
        Ok(Rc::clone(self.memory.insert(memory)))
    }
}
