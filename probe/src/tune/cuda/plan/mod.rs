//! From a configuration and a workload to what the GPU is to do.

mod arguments;
mod buffer;
mod captured;
mod leeway;
mod number;
mod outputs;
mod shape;
mod source;
mod value;

use super::protocol::{Code, Job, KernelLaunch, Problem};
use crate::tune::space::Space;
use crate::tune::strategy::Point;
use crate::tune::workload::Workload;
use crate::{output, units};
use Feasibility::{Feasible, Infeasible};
use anyhow::{Context, Result, bail};
use arguments::Arguments;
use captured::Captured;
use gpu_consts::{Device, Field, Profile};
use gpu_consts_data::spec::Cuda;
use serde::Serialize;
use shape::{Formulas, Obstacle};
use source::{Case, Shape, Source};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

pub struct LaunchPlan<'a> {
    pub space: &'a Space<'a>,
    pub form: &'a Cuda,
    pub profile: Profile,
    /// One for each launch.
    formulas: Vec<Formulas>,
    arguments: Box<dyn Source>,
    /// Making one reads its files, so they are kept.
    problems: RefCell<BTreeMap<Workload, Rc<Problem>>>,
}

/// Whether a configuration can run on this GPU. One that cannot is no mistake in the spec.
#[derive(Serialize)]
pub enum Feasibility<T> {
    Feasible(T),
    /// With the reason.
    Infeasible(String),
}

impl<'a> LaunchPlan<'a> {
    pub fn check_syntax(space: &Space<'_>) -> Result<()> {
        let Some(form) = space.spec.cuda() else { return Ok(()) };
        if form.captures.is_empty() {
            let doubts = Arguments::parse(space, form)?.doubts(space, form);
            doubts.iter().for_each(|doubt| output::warn(doubt));
        } else {
            Captured::parse(space, form)?;
        }
        formulas(space, form).map(drop)
    }

    /// `None` for a command, which launches by itself.
    pub fn of(space: &'a Space<'a>, profile: &Profile) -> Result<Option<Self>> {
        let Some(form) = space.spec.cuda() else { return Ok(None) };
        let arguments: Box<dyn Source> = if form.captures.is_empty() {
            Box::new(Arguments::parse(space, form)?)
        } else {
            Box::new(Captured::parse(space, form)?.open(space)?)
        };
        let plan = Self {
            space,
            form,
            profile: *profile,
            formulas: formulas(space, form)?,
            arguments,
            problems: RefCell::default(),
        };
        space.workloads.iter().try_for_each(|workload| plan.problem(workload).map(drop))?;
        if !form.captures.is_empty() {
            space.workloads.iter().try_for_each(|workload| plan.admit_default(workload))?;
        }
        Ok(Some(plan))
    }

    pub fn problem(&self, workload: &Workload) -> Result<Rc<Problem>> {
        if let Some(problem) = self.problems.borrow().get(workload) {
            return Ok(Rc::clone(problem));
        }
        let default = Case { space: self.space, point: &self.space.default_point(), workload };
        let problem = Rc::new(Problem {
            buffers: self.arguments.shared_buffers(default)?,
            capture: self.arguments.capture(workload),
            tolerance: self.form.tolerance,
            is_warm: self.form.is_warm,
        });
        self.problems.borrow_mut().insert(workload.clone(), Rc::clone(&problem));
        Ok(problem)
    }

    /// A default that cannot launch at all is refused later, like any other.
    fn admit_default(&self, workload: &Workload) -> Result<()> {
        let default = Case { space: self.space, point: &self.space.default_point(), workload };
        let Feasible(shapes) = self.shapes(default)? else { return Ok(()) };
        shapes.iter().try_for_each(|(_, shape)| self.arguments.admit(default, shape))
    }

    pub fn largest_problem(&self) -> Result<Problem> {
        let problems = self.space.workloads.iter().map(|workload| self.problem(workload));
        let problems: Vec<Rc<Problem>> = problems.collect::<Result<_>>()?;
        let largest = problems
            .into_iter()
            .max_by_key(|problem| super::gpu::footprint_bytes(&problem.buffers));
        largest.map(Rc::unwrap_or_clone).context("there are no sizes")
    }

    /// Only a range is refused here, with its line. Otherwise the allocation tells.
    pub fn refuse_too_large(&self, device: &Device) -> Result<()> {
        let bytes = super::gpu::footprint_bytes(&self.largest_problem()?.buffers);
        match self.space.domain.first_range().zip(device.get(Field::MemoryBytes)) {
            Some((range, room)) if bytes > room => {
                let (bytes, room) = (units::bytes(bytes), units::bytes(room));
                let message = format!(
                    "at the end of the ranges the buffers take {bytes}, with a copy of each output, and the GPU has {room}; lower a `to`"
                );
                bail!(self.space.spec.at_line(range.line, message))
            }
            _ => Ok(()),
        }
    }

    /// Why `point` cannot launch on `workload`, if so. It also finds what cannot be evaluated.
    pub fn obstacle(&self, point: &Point, workload: &Workload) -> Result<Option<String>> {
        let case = Case { space: self.space, point, workload };
        match self.shapes(case)? {
            Feasible(shapes) => {
                for (index, _) in shapes {
                    self.arguments.of_launch(index, case)?;
                }
                self.arguments.scratch(case).map(|_| None)
            }
            Infeasible(obstacle) => Ok(Some(obstacle)),
        }
    }

    /// What runs for `point` on `workload`.
    pub fn job(&self, point: &Point, code: &Code, workload: &Workload) -> Result<Feasibility<Job>> {
        let case = Case { space: self.space, point, workload };
        let shapes = match self.shapes(case)? {
            Feasible(shapes) => shapes,
            Infeasible(obstacle) => return Ok(Infeasible(obstacle)),
        };
        let launch = |(index, Shape { geometry, cluster }): (usize, Shape)| {
            let (symbol, spill_bytes) = code.kernels[index].clone();
            Ok(KernelLaunch {
                symbol,
                spill_bytes,
                geometry,
                cluster,
                arguments: self.arguments.of_launch(index, case)?,
            })
        };
        Ok(Feasible(Job {
            code: code.hash.clone(),
            launches: shapes.into_iter().map(launch).collect::<Result<_>>()?,
            globals: self.arguments.globals(code, case)?,
            scratch: self.arguments.scratch(case)?,
        }))
    }

    /// Each launch that runs, with its index.
    fn shapes(&self, case: Case<'_>) -> Result<Feasibility<Vec<(usize, Shape)>>> {
        let mut shapes = Vec::new();
        for (index, formulas) in self.formulas.iter().enumerate() {
            match formulas.shape(&self.profile, case) {
                Ok(shape) => shapes.extend(shape.map(|shape| (index, shape))),
                Err(error) => {
                    return error.downcast().map(|Obstacle(obstacle)| Infeasible(obstacle));
                }
            }
        }
        Ok(if shapes.is_empty() {
            Infeasible("`when` leaves out every launch".to_owned())
        } else {
            Feasible(shapes)
        })
    }
}

fn formulas(space: &Space<'_>, form: &Cuda) -> Result<Vec<Formulas>> {
    form.launches.iter().map(|launch| Formulas::parse(space, launch)).collect()
}
