//! Which configurations are tried at all, and where: those that `require` allows and that can launch.

use super::limits::Limits;
use super::outcome::FailureKind;
use super::space::{MOST_LISTED, Space};
use super::strategy::Point;
use super::workload::Workload;
use crate::output;
use anyhow::{Result, bail, ensure};
use gpu_consts_data::ProfileFile;
use gpu_consts_data::spec::{Choice, Line};

/// The share of a budget after which configurations are admitted only when they are proposed.
const LISTING_SHARE: f64 = 0.1;

pub struct Rules<'a> {
    pub space: &'a Space<'a>,
    /// Why a configuration cannot launch on a workload by the profile's limits, if so.
    pub obstacle: &'a dyn Fn(&Point, &Workload) -> Result<Option<String>>,
}

/// Why a configuration is not valid on a workload.
pub enum Breach<'a> {
    Require(&'a Line),
    Launch(String),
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
}

/// Where an admitted configuration may serve.
#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    /// Wherever the default may.
    Full,
    /// Only where it meets its conditions, so another winner must stand behind it.
    #[expect(dead_code)]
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
    pub fn breach(&self, point: &Point, workload: &Workload) -> Result<Option<Breach<'a>>> {
        if let Some(rule) = self.space.broken_rule(point, &workload.sizes)? {
            return Ok(Some(Breach::Require(rule)));
        }
        Ok((self.obstacle)(point, workload)?.map(Breach::Launch))
    }

    pub fn admission(&self, point: &Point) -> Result<Admission> {
        for sizes in self.space.required_sizes() {
            if self.space.broken_rule(point, sizes)?.is_some() {
                return Ok(Admission::LeftOut(LeftOut::ByRequire));
            }
        }
        for workload in &self.space.workloads {
            if (self.obstacle)(point, workload)?.is_some() {
                return Ok(Admission::LeftOut(LeftOut::CannotLaunch));
            }
        }
        Ok(Admission::Admitted)
    }

    pub fn allow(&self, point: &Point) -> Result<bool> {
        Ok(matches!(self.admission(point)?, Admission::Admitted))
    }

    pub fn coverage(&self, _point: &Point) -> Result<Coverage> {
        Ok(Coverage::Full)
    }

    /// Those of the search on which the admitted `point` is valid.
    pub fn workloads_of(&self, _point: &Point) -> Result<Vec<Workload>> {
        Ok(self.space.workloads.clone())
    }

    pub fn admit_default(&self) -> Result<()> {
        self.space.workloads.iter().try_for_each(|workload| self.admit_default_on(workload))?;
        let sample = self.space.required_sizes().iter();
        sample.cloned().try_for_each(|sizes| {
            match self.space.broken_rule(&self.space.default_point(), &sizes)? {
                Some(_) => self.admit_default_on(&sizes.into()),
                None => Ok(()),
            }
        })
    }

    pub fn admit_default_on(&self, workload: &Workload) -> Result<()> {
        let (space, default) = (self.space, self.space.default_point());
        let name = space.describe(&default);
        match self.breach(&default, workload)? {
            None => Ok(()),
            Some(Breach::Require(rule)) => {
                let name = if space.mentions_sizes(rule) {
                    format!("{name} {}", space.describe_workload(workload))
                } else {
                    name
                };
                let fix = "put values first in [space] that meet it";
                bail!(
                    space
                        .spec
                        .at(rule, format!("the default, {name}, breaks `{}`; {fix}", rule.text))
                )
            }
            Some(Breach::Launch(obstacle)) => {
                Err(FailureKind::Launch.with(obstacle).of_default(&name))
            }
        }
    }

    /// `None` if there are too many, which is refused unless the search has a limit.
    pub fn list(&self, limits: &Limits) -> Result<Option<Listing>> {
        let Some(points) = self.space.list()? else {
            ensure!(
                limits.budget.is_some() || limits.evaluations.is_some(),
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
