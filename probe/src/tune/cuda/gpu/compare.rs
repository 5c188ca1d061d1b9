//! Holds an output to its reference, and says what would accept a mismatch.

use super::buffer::{GuardedBuffer, Poison};
use super::checks::{Array, Checks, Differences};
use crate::cuda::Buffer;
use crate::tune::cuda::element::{Kind, bits_of};
use crate::tune::outcome::{Failure, FailureKind};
use anyhow::Result;

/// To learn whether only the order differs, an output of up to this many elements is sorted, which
/// takes some tens of milliseconds. Of a larger one, only an exact permutation is noticed.
const MOST_ELEMENTS_SORTED_FOR_A_HINT: u64 = 1 << 20;
/// From this tolerance on, an output of zeros would pass.
const USELESS_TOLERANCE: f64 = 1.0;

/// The first of an output's elements that differs, and all about the others.
pub struct Mismatch {
    differences: Differences,
    got: u64,
    wanted: u64,
}

impl GuardedBuffer<'_> {
    /// `None` if it holds a right result.
    pub fn mismatch(&self, checks: &Checks<'_>) -> Result<Option<Mismatch>> {
        let in_order = self.compare(checks, self.live()?, self.reference()?)?;
        match in_order {
            Some(mismatch) if self.plan.leeway.is_unordered => self.in_any_order(checks, &mismatch),
            _ => Ok(in_order),
        }
    }

    pub fn explain(&self, checks: &Checks<'_>, mismatch: &Mismatch) -> Result<Failure> {
        let Differences { count, first_index, .. } = mismatch.differences;
        let (element, leeway) = (self.plan.element, self.plan.leeway);
        let limit = match (element.kind, leeway.within) {
            (Kind::Integer, 0) => String::new(),
            (Kind::Integer, within) => format!(" beyond `within {within}`"),
            _ => format!(" beyond `tolerance = {:e}`", self.allowance.tolerance),
        };
        let order = if leeway.is_unordered { " in sorted order" } else { "" };
        let poison = self.poison_at(checks, first_index)?;
        let describe = |bits: u64| {
            if Some(bits) == poison { "unwritten".to_owned() } else { element.describe(bits) }
        };
        let remedy = if !leeway.is_unordered && self.is_reordered(checks, mismatch)? {
            "; only their order differs, which `unordered` would accept".to_owned()
        } else if poison.is_some_and(|poison| [mismatch.got, mismatch.wanted].contains(&poison)) {
            String::new()
        } else {
            self.largest_difference(&mismatch.differences)
        };
        let summary = format!(
            "{count} of the {} elements of `{}` differ{limit}; the first{order}, [{first_index}],",
            self.plan.count, self.plan.text
        );
        let (got, wanted) = (describe(mismatch.got), describe(mismatch.wanted));
        let failure = FailureKind::WrongResult
            .with(format!("{summary} is {got} and should be {wanted}{remedy}"));
        if !self.plan.is_captured() {
            return Ok(failure);
        }
        Ok(Failure {
            cached_detail: Some(format!("{summary} has captured values, which `--fresh` shows")),
            ..failure
        })
    }

    /// With the words that would accept it.
    fn largest_difference(&self, differences: &Differences) -> String {
        let Differences { largest, needed_tolerance, .. } = *differences;
        if self.plan.element.kind == Kind::Integer {
            // Captured memory of an unknown type is compared as bytes.
            let may_be_floats = self.plan.is_captured() && self.plan.element.is_narrow_integer();
            let doubt =
                if may_be_floats { ", but floats need their type in [outputs]" } else { "" };
            return format!(
                "; the largest difference is {largest}, which `within {largest}` would accept{doubt}"
            );
        }
        if largest == 0 {
            return String::new();
        }
        let words = if needed_tolerance < USELESS_TOLERANCE {
            format!("`tolerance = {}` would accept", rounded_up(needed_tolerance))
        } else {
            "no `tolerance` should accept".to_owned()
        };
        format!("; the largest difference is {:.2e}, which {words}", f64::from_bits(largest))
    }

    /// The bits that show the element `index` as unwritten, if any do.
    fn poison_at(&self, checks: &Checks<'_>, index: u64) -> Result<Option<u64>> {
        match self.initial()? {
            Some(initial)
                if self.plan.has_poison_by_element() && !self.plan.leeway.is_unordered =>
            {
                element_at(checks, initial, index).map(Some)
            }
            _ if self.plan.element.is_narrow_integer() => Ok(None),
            _ => Ok(Some(self.bits_of(Poison::Usual))),
        }
    }

    fn is_reordered(&self, checks: &Checks<'_>, in_order: &Mismatch) -> Result<bool> {
        let is_quick = in_order.differences.is_permutation
            || self.plan.count <= MOST_ELEMENTS_SORTED_FOR_A_HINT;
        Ok(is_quick && self.in_any_order(checks, in_order)?.is_none())
    }

    /// If any order pairs each element with one that is near enough, the sorted order does.
    fn in_any_order(&self, checks: &Checks<'_>, in_order: &Mismatch) -> Result<Option<Mismatch>> {
        if in_order.differences.is_permutation {
            return Ok(None);
        }
        let (got, wanted) =
            (self.sorted(checks, self.live()?)?, self.sorted(checks, self.reference()?)?);
        let elements = |memory| Array::within(memory, 0, self.plan.count, self.plan.element);
        self.compare(checks, elements(&got)?, elements(&wanted)?)
    }

    /// A copy in memory of its own.
    fn sorted<'c>(&self, checks: &Checks<'c>, array: Array<'_>) -> Result<Buffer<'c>> {
        let (element, width) = (self.plan.element, self.plan.element.bytes as usize);
        let mut bytes = checks.read(array)?;
        let mut all: Vec<u64> = bytes.chunks(width).map(bits_of).collect();
        all.sort_unstable_by_key(|&bits| element.sort_key(bits));
        for (place, bits) in bytes.chunks_mut(width).zip(all) {
            place.copy_from_slice(&bits.to_le_bytes()[..width]);
        }
        let memory = checks.context.allocate(array.bytes())?;
        checks.context.write(memory.start(), &bytes)?;
        Ok(memory)
    }

    fn compare(
        &self,
        checks: &Checks<'_>,
        array: Array<'_>,
        reference: Array<'_>,
    ) -> Result<Option<Mismatch>> {
        let Some(differences) = checks.compare(array, reference, self.allowance)? else {
            return Ok(None);
        };
        let got = element_at(checks, array, differences.first_index)?;
        let wanted = element_at(checks, reference, differences.first_index)?;
        Ok(Some(Mismatch { differences, got, wanted }))
    }
}

fn element_at(checks: &Checks<'_>, array: Array<'_>, index: u64) -> Result<u64> {
    Ok(bits_of(&checks.read(array.element(index))?))
}

/// To two digits.
fn rounded_up(tolerance: f64) -> String {
    let last_digit = 10f64.powf(tolerance.log10().floor() - 1.0);
    format!("{:.1e}", ((tolerance / last_digit).floor() + 1.0) * last_digit)
}
