//! Which configurations are tried at all, and where: those that `require` allows and that can launch.

use super::conditions::{Proof, Prover};
use super::limits::Limits;
use super::outcome::{Failure, FailureKind};
use super::space::{MOST_LISTED, Space};
use super::strategy::Point;
use super::workload::Workload;
use crate::output;
use anyhow::{Result, bail, ensure};
use gpu_consts::Profile;
use gpu_consts_data::spec::{Choice, KernelLimits};
use gpu_consts_data::{Condition, ProfileFile};

/// The share of a budget after which configurations are admitted only when they are proposed.
const LISTING_SHARE: f64 = 0.1;

/// A configuration that is valid on no workload of the search is looked for on this many further ones.
const FURTHER_WORKLOADS: usize = 256;

/// Why a configuration cannot launch on a workload by the profile's limits, if so. It also finds what
/// cannot be evaluated.
pub type Obstacle<'a> = &'a dyn Fn(&Point, &Workload) -> Result<Option<String>>;

pub struct Rules<'a> {
    pub space: &'a Space<'a>,
    obstacle: Obstacle<'a>,
    prover: Prover<'a>,
    /// Those of the search, and then further ones of a range.
    workloads: Vec<Workload>,
}

pub enum Admission {
    Admitted,
    LeftOut(LeftOut),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeftOut {
    /// The spec itself rules it out, so it does not count as a configuration.
    ByRequire,
    CannotLaunch,
    /// One winner must serve all sizes. With the condition that it may break at some.
    ValidAtSomeSizes(String),
}

/// Where an admitted configuration may serve.
#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    /// Wherever the default may.
    Full,
    /// It asks more than the default, so it serves only behind a test of its conditions.
    Partial,
}

/// The configurations of a space that is not too large to list.
pub struct Listing {
    pub points: Vec<Point>,
    pub left_out: Vec<LeftOut>,
}

/// Where the search begins.
pub struct Starts {
    /// The default, then the old winners. No limit keeps these from being timed.
    pub required: Vec<Point>,
    /// The winners of other GPUs.
    pub suggested: Vec<Point>,
}

impl<'a> Rules<'a> {
    pub fn new(space: &'a Space<'a>, profile: &Profile, obstacle: Obstacle<'a>) -> Result<Self> {
        let mut workloads = space.workloads.clone();
        if space.domain.first_range().is_some() {
            let further = space.domain.spread(FURTHER_WORKLOADS).into_iter().skip(workloads.len());
            workloads.extend(further.map(Workload::from));
        }
        Ok(Self { space, obstacle, prover: Prover::new(space, profile)?, workloads })
    }

    /// Whether a rule picks among the winners, and can test their conditions.
    pub fn competes_by_size(&self) -> bool {
        self.space.spec.winners.is_some()
    }

    /// Whether `point` meets `require` and can launch on `workload`.
    pub fn is_valid(&self, point: &Point, workload: &Workload) -> bool {
        self.prover.holds_at(point, &workload.sizes)
    }

    pub fn admission(&self, point: &Point) -> Result<Admission> {
        let Some(if_never_valid) = self.first_breach(point)? else {
            return Ok(self.admission_for_all_sizes(point));
        };
        Ok(if self.first_valid(point).is_some() {
            self.admission_for_all_sizes(point)
        } else {
            Admission::LeftOut(if_never_valid)
        })
    }

    pub fn allow(&self, point: &Point) -> Result<bool> {
        Ok(matches!(self.admission(point)?, Admission::Admitted))
    }

    /// What cannot be evaluated is proposed, so that its error shows.
    pub fn may_propose(&self, point: &Point) -> bool {
        self.allow(point).unwrap_or(true)
    }

    /// Takes in what the compiled `kernels` of an admitted `point` allow. Gives a failure if it is then
    /// admitted no more. Of the default, the driver will say so.
    pub fn restrict(&self, point: &Point, kernels: &[KernelLimits]) -> Result<Option<Failure>> {
        if kernels.iter().all(|kernel| *kernel == KernelLimits::default()) {
            return Ok(None);
        }
        self.prover.restrict(point, kernels)?;
        let is_admitted = self.first_valid(point).is_some() && self.allow(point)?;
        if is_admitted || *point == self.space.default_point() {
            return Ok(None);
        }
        Ok(Some(FailureKind::Launch.with(format!(
            "with its static shared memory, registers and launch bounds, it needs {}",
            self.needs(point).join(" and ")
        ))))
    }

    /// Of an admitted configuration.
    pub fn coverage(&self, point: &Point) -> Coverage {
        let spec = self.space.spec;
        // A capture shows one size, and the program has others.
        let is_strict_capture =
            !spec.captures().is_empty() && !spec.cuda().is_some_and(|form| form.allows_stricter);
        let serves_any_arguments = self.competes_by_size() || is_strict_capture;
        if serves_any_arguments && !self.prover.wherever_default_holds(point).holds() {
            Coverage::Partial
        } else {
            Coverage::Full
        }
    }

    /// What a rule must test before it gives `point`, if anything.
    pub fn condition(&self, point: &Point) -> Result<Option<Condition>> {
        if self.competes_by_size() { self.prover.condition(point) } else { Ok(None) }
    }

    /// What `point` needs of the sizes, such as `k % 32 == 0`.
    pub fn needs(&self, point: &Point) -> Vec<String> {
        self.prover.needs(point)
    }

    /// Those of the search on which the admitted `point` is valid, or else one on which it is.
    pub fn workloads_of(&self, point: &Point) -> Vec<Workload> {
        let is_valid = |workload: &&Workload| self.is_valid(point, workload);
        let searched: Vec<Workload> =
            self.space.workloads.iter().filter(is_valid).cloned().collect();
        if searched.is_empty() {
            return Vec::from_iter(self.first_valid(point));
        }
        searched
    }

    /// The default must work at every size.
    pub fn admit_default(&self) -> Result<()> {
        self.space.workloads.iter().try_for_each(|workload| self.admit_default_on(workload))?;
        match self.prover.at_all_sizes(&self.space.default_point()) {
            Proof::Fails { sizes, .. } => self.admit_default_on(&sizes.into()),
            Proof::Holds | Proof::Unknown { .. } => Ok(()),
        }
    }

    pub fn admit_default_on(&self, workload: &Workload) -> Result<()> {
        let (space, default) = (self.space, self.space.default_point());
        let mut name = space.describe(&default);
        if let Some(rule) = space.broken_rule(&default, &workload.sizes)? {
            if space.mentions_sizes(rule) {
                name += &format!(" {}", space.describe_workload(workload));
            }
            let fix = "put values first in [space] that meet it";
            bail!(
                space.spec.at(rule, format!("the default, {name}, breaks `{}`; {fix}", rule.text))
            );
        }
        match (self.obstacle)(&default, workload)? {
            Some(obstacle) => Err(FailureKind::Launch.with(obstacle).of_default(&name)),
            None => Ok(()),
        }
    }

    /// A kernel for one exact size has that as a parameter, so those sizes are tried too.
    fn first_valid(&self, point: &Point) -> Option<Workload> {
        let is_valid = |workload: &Workload| self.is_valid(point, workload);
        let around_parameters = || {
            let domain = &self.space.domain;
            domain.first_range()?;
            let sets = domain.around(&self.space.integers(point), &domain.middle());
            sets.into_iter().map(Workload::from).find(is_valid)
        };
        self.workloads
            .iter()
            .find(|workload| is_valid(workload))
            .cloned()
            .or_else(around_parameters)
    }

    /// Why `point` is not valid on every workload of the search, if so. A mistake in the spec shows here.
    fn first_breach(&self, point: &Point) -> Result<Option<LeftOut>> {
        for workload in &self.space.workloads {
            if self.space.broken_rule(point, &workload.sizes)?.is_some() {
                return Ok(Some(LeftOut::ByRequire));
            }
        }
        for workload in &self.space.workloads {
            if (self.obstacle)(point, workload)?.is_some() {
                return Ok(Some(LeftOut::CannotLaunch));
            }
        }
        Ok(None)
    }

    /// `point` is valid at some size.
    fn admission_for_all_sizes(&self, point: &Point) -> Admission {
        let has_one_size = self.workloads.len() == 1;
        if has_one_size || self.competes_by_size() {
            return Admission::Admitted;
        }
        match self.prover.at_all_sizes(point) {
            Proof::Holds => Admission::Admitted,
            Proof::Unknown { .. } if self.prover.wherever_default_holds(point).holds() => {
                Admission::Admitted
            }
            Proof::Fails { condition, .. } | Proof::Unknown { condition } => {
                Admission::LeftOut(LeftOut::ValidAtSomeSizes(condition))
            }
        }
    }

    /// `None` if there are too many, which is refused unless the search has a limit.
    pub fn list(&self, limits: &Limits) -> Result<Option<Listing>> {
        // Where all must be valid at every size, a longer list only serves to count the others.
        let shorter =
            || if self.competes_by_size() { None } else { self.space.list_for_all_sizes() };
        let Some(points) = self.space.list().or_else(shorter) else {
            ensure!(
                limits.budget.is_some()
                    || limits.evaluations.is_some()
                    || self.space.is_searched_by_kernel(),
                "{} has too many configurations to list (the limit is {MOST_LISTED}); pass --budget 60s or --evaluations 200 to search a part of them",
                self.space.spec.path.display()
            );
            return Ok(None);
        };
        let mut listing = Listing { points: Vec::new(), left_out: Vec::new() };
        for point in points {
            if !limits.is_past(LISTING_SHARE)
                && let Admission::LeftOut(reason) = self.admission(&point)?
            {
                listing.left_out.push(reason);
            } else {
                listing.points.push(point);
            }
        }
        Ok(Some(listing))
    }

    /// The winners in `file`, stale or not, if all are still allowed.
    pub fn winners_of(&self, file: &ProfileFile) -> Result<Option<Choice>> {
        let spec = self.space.spec;
        let Some(choice) = file.tuned.get(&spec.name).and_then(|winner| spec.choice_of(winner))
        else {
            return Ok(None);
        };
        for point in &choice.places {
            if !self.allow(point)? {
                return Ok(None);
            }
        }
        Ok(Some(choice))
    }

    pub fn starts(&self, incumbents: &[Point], others: &[ProfileFile]) -> Result<Starts> {
        let mut points = vec![self.space.default_point()];
        let mut add = |more: &[Point]| {
            for point in more {
                if !points.contains(point) {
                    points.push(point.clone());
                }
            }
            points.len()
        };
        let required_count = add(incumbents);
        for file in others {
            match self.winners_of(file)? {
                Some(choice) => _ = add(&choice.places),
                None => output::warn(&format!(
                    "--from {} has no winner of {} that is allowed here",
                    file.name, self.space.spec.name
                )),
            }
        }
        let suggested = points.split_off(required_count);
        Ok(Starts { required: points, suggested })
    }
}
