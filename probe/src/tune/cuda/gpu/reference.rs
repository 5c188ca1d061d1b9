//! An output's reference, and the proof that a wrong result differs from it.

use super::buffer::{GuardedBuffer, Poison, upload};
use super::checks::{Allowance, Array, Census, Checks};
use crate::tune::cuda::element::Kind;
use crate::tune::cuda::protocol::{Contents, Expected, Problem, Role};
use crate::tune::cuda::scale::{UNIT, robust_scale, robust_scale_of_changes};
use crate::tune::outcome::FailureKind;
use anyhow::Result;

const UNSET_VARIABLE: &str =
    "a `__constant__` or `__device__` variable is 0 unless [globals] sets it";

/// Whether an output can tell a wrong configuration from a right one.
#[derive(Clone, Copy, PartialEq)]
pub enum Evidence {
    /// It rejects each wrong result that was tried.
    Conclusive,
    /// A kernel that does nothing would pass.
    Unchanged,
    /// Zeros would pass, since the reference has nothing else.
    AllZeros,
    /// Zeros would pass, since so much is allowed.
    TooLenient,
}

impl GuardedBuffer<'_> {
    /// Takes the reference from the spec, or else from what the default has just written.
    pub fn take_reference(&self, checks: &Checks<'_>) -> Result<()> {
        let reference = self.reference()?;
        match &self.plan.expected {
            Expected::Baseline => return checks.copy(reference, self.live()?),
            Expected::File(file) => upload(checks, file, reference)?,
            Expected::Constant(bits) => checks.fill_constant(reference, *bits)?,
        }
        // The default may leave out an element that the spec expects.
        if let (Contents::Poison, Some(initial)) = (&self.plan.contents, self.initial()?) {
            self.poison_unlike(checks, initial)?;
        }
        Ok(())
    }

    /// Gives the census of the reference.
    pub fn set_allowance(&mut self, checks: &Checks<'_>, problem: &Problem) -> Result<Census> {
        let element = self.plan.element;
        let values = |census: &Census| {
            let sample = census.sample.iter().map(|&bits| element.value(bits));
            Vec::from_iter(sample.chain((census.zeros > 0).then_some(0.0)))
        };
        let changed = checks.take_census(self.reference()?, self.initial()?)?;
        let (scale, census) = if self.plan.role == Role::InOut {
            let all = checks.take_census(self.reference()?, None)?;
            (robust_scale_of_changes(values(&changed), values(&all)), all)
        } else {
            (robust_scale(values(&changed)), changed)
        };
        let scale = if self.is_declared_zero() { UNIT } else { scale };
        // Arbitrary bits that a kernel reads as floats overflow, and then any order gives another NaN.
        let skips_not_finite = problem.has_all_bits().into();
        self.allowance = Allowance {
            tolerance: problem.tolerance.unwrap_or(element.usual_tolerance()),
            scale: scale.max(element.least_scale()),
            within: self.plan.leeway.within,
            skips_not_finite,
        };
        Ok(census)
    }

    /// Puts wrong results into the output, and sees whether the check rejects them.
    pub fn test_the_check(&self, checks: &Checks<'_>, census: &Census) -> Result<Evidence> {
        if !self.is_declared_zero() {
            let start = if self.plan.role == Role::Out { self.initial()? } else { None };
            checks.zero_results(self.live()?, self.reference()?, start)?;
            if self.mismatch(checks)?.is_none() {
                let has_results = !census.sample.is_empty();
                return Ok(if has_results { Evidence::TooLenient } else { Evidence::AllZeros });
            }
        }
        self.reset(checks, Poison::Usual)?;
        Ok(if self.mismatch(checks)?.is_none() {
            Evidence::Unchanged
        } else {
            Evidence::Conclusive
        })
    }

    /// Fails with a `Failure` if the default gave no number at all.
    pub fn refuse_poison(&self, census: &Census) -> Result<()> {
        if self.plan.is_captured() || census.unwritten + census.not_finite < self.plan.count {
            return Ok(());
        }
        let detail = format!(
            "every element of `{}` is unwritten or not finite, which proves nothing; an output that is added to \
             must be `inout ... from 0`, `from 1..2` gives inputs another range, {UNSET_VARIABLE}, and shared memory \
             is NaN until it is written",
            self.plan.text
        );
        Err(FailureKind::WrongResult.with(detail).into())
    }

    /// What keeps it, or a part of it, from proving anything, with the fix.
    pub fn weakness(&self, evidence: Evidence, census: &Census) -> Option<String> {
        let (name, is_captured) = (&self.plan.text, self.plan.is_captured());
        Some(match evidence {
            Evidence::Conclusive => return self.gaps(census),
            Evidence::Unchanged if is_captured => format!(
                "`{name}` starts as it must end, so a configuration that leaves it unwritten would pass; capture a launch \
                 that changes it, or if the kernel only writes it, write `out` before its type in [outputs]"
            ),
            Evidence::Unchanged => format!(
                "`{name}` starts as it must end, so a configuration that does nothing would pass; give it other first \
                 values with `from`, allow it less, or if the kernel only writes it, make it `out`"
            ),
            Evidence::AllZeros if is_captured => format!(
                "the reference of `{name}` is all zeros, which proves nothing of any configuration; capture a launch with \
                 real data, as `--skip` does past a warm-up"
            ),
            Evidence::AllZeros => format!(
                "the reference of `{name}` is all zeros, which proves nothing of any configuration; see whether an argument \
                 makes the kernel do nothing, and {UNSET_VARIABLE}; `from` gives inputs another range, and if zeros are \
                 right, write `equals 0` after an `out`"
            ),
            Evidence::TooLenient => {
                let key =
                    if self.plan.element.kind == Kind::Integer { "within" } else { "tolerance" };
                format!(
                    "`{name}` may differ by so much that zeros would pass; lower its `{key}`, or give the inputs larger values"
                )
            }
        })
    }

    /// Poisons all of `array` so that no element equals its reference.
    fn poison_unlike(&self, checks: &Checks<'_>, array: Array<'_>) -> Result<()> {
        [Poison::Usual, Poison::Flipped].into_iter().try_for_each(|poison| {
            checks.poison_written(array, self.reference()?, self.bits_of(poison))
        })
    }

    fn gaps(&self, census: &Census) -> Option<String> {
        let is_plain_float = self.plan.element.kind != Kind::Integer && !self.plan.is_captured();
        let unwritten = census.unwritten;
        (is_plain_float && unwritten + census.not_finite > 0).then(|| {
            format!(
                "the reference of `{}` has {unwritten} unwritten and {} not finite elements of {}",
                self.plan.text, census.not_finite, self.plan.count
            )
        })
    }

    pub fn is_declared_zero(&self) -> bool {
        matches!(self.plan.expected, Expected::Constant(bits) if self.plan.element.value(bits) == 0.0)
    }
}
