//! The configurations of a spec, and which of them its `require` allows.

use super::bounds::Bounds;
use super::expression::{self, Bindings, Division, Expression, Meaning, Names};
use super::sizes::Domain;
use super::strategy::{Axis, Point};
use super::workload::Workload;
use crate::units;
use anyhow::{Result, anyhow};
use gpu_consts_data::render::DEFAULT_PREFIX;
use gpu_consts_data::spec::{Form, words::mentions};
use gpu_consts_data::spec::{Line, Parameter, Spec};
use gpu_consts_data::{Constant, Scalar};
use regex::Regex;
use std::collections::BTreeMap;

/// A larger space is sampled. This many take under 100 MiB, and longer than anyone waits.
pub const MOST_LISTED: usize = 200_000;
/// Listing gives up after this many values tried and rules evaluated, which takes about a second.
const MOST_STEPS: usize = 30_000_000;
/// It does not give up on a space of up to this many, which takes some seconds at worst.
const MOST_WALKED: usize = 200_000_000;

pub struct Space<'s> {
    pub spec: &'s Spec,
    pub domain: Domain<'s>,
    /// Where the whole space is searched.
    pub workloads: Vec<Workload>,
    /// The names of a workload's sizes.
    pub size_names: Vec<String>,
    /// The places of the parameters that can tell two configurations apart at sizes that are not timed.
    meeting_sizes: Vec<usize>,
    names: Names,
    require: Vec<Formula>,
}

/// The numbers that a spec's expressions read from its captures.
#[derive(Default)]
pub struct CapturedNumbers {
    pub names: Vec<String>,
    /// For each capture, one for each name.
    pub values: Vec<Vec<i64>>,
}

/// An expression with its line in the spec.
#[derive(Clone)]
pub struct Formula {
    pub expression: Expression,
    pub line: Line,
}

impl<'s> Space<'s> {
    /// Expressions can read the profile's `constants` as a kernel does.
    pub fn new(spec: &'s Spec, constants: &[Constant], captured: CapturedNumbers) -> Result<Self> {
        let of_gpu = constants.iter().filter_map(|constant| {
            let number = constant.value.as_ref()?.integer()?;
            Some((format!("{DEFAULT_PREFIX}{}", constant.name), Meaning::Number(number)))
        });
        Self::with_constants(spec, of_gpu.collect(), captured)
    }

    fn with_constants(spec: &'s Spec, of_gpu: Names, captured: CapturedNumbers) -> Result<Self> {
        let parameters = spec.space.iter().enumerate().map(|(place, parameter)| {
            let meaning = parameter.values[0]
                .integer()
                .map_or(Meaning::NoInteger, |_| Meaning::Parameter(place));
            (parameter.name.clone(), meaning)
        });
        let size_names: Vec<String> =
            spec.sizes.iter().map(|size| size.name.clone()).chain(captured.names).collect();
        let sizes =
            size_names.iter().enumerate().map(|(place, name)| (name.clone(), Meaning::Size(place)));
        let names = of_gpu.into_iter().chain(parameters).chain(sizes).collect();
        let domain = Domain::new(spec);
        let mut workloads: Vec<Workload> =
            domain.searched().into_iter().map(Workload::from).collect();
        if !captured.values.is_empty() {
            let own = workloads.swap_remove(0).sizes;
            let of_capture = |(index, numbers): (usize, &Vec<i64>)| Workload {
                sizes: [&own[..], numbers].concat(),
                capture: Some(index),
            };
            workloads = captured.values.iter().enumerate().map(of_capture).collect();
        }
        let mut space = Self {
            spec,
            domain,
            workloads,
            size_names,
            meeting_sizes: Vec::new(),
            names,
            require: Vec::new(),
        };
        space.meeting_sizes = space.parameters_that_meet_sizes();
        space.require =
            spec.require.iter().map(|line| space.formula(line)).collect::<Result<_>>()?;
        Ok(space)
    }

    /// To check the syntax alone: any name of a profile's constant is taken on trust.
    pub fn without_profile(spec: &'s Spec, captured_names: Vec<String>) -> Result<Self> {
        let lines = spec.expressions().into_iter();
        let name = Regex::new(&format!(r"\b{DEFAULT_PREFIX}\w+"))?;
        let of_gpu = lines
            .flat_map(|line| name.find_iter(&line.text))
            .map(|found| (found.as_str().to_owned(), Meaning::Number(1)));
        let captured = CapturedNumbers { names: captured_names, values: Vec::new() };
        Self::with_constants(spec, of_gpu.collect(), captured)
    }

    /// Whether winners are chosen for more than a few listed sizes, or by size.
    pub fn is_by_size(&self) -> bool {
        self.spec.winners.is_some() || self.domain.first_range().is_some()
    }

    /// Whether it is a whole program's, with one winner for all sizes.
    pub fn is_searched_by_kernel(&self) -> bool {
        matches!(self.spec.form, Form::Program) && !self.is_by_size()
    }

    pub fn mentions_sizes(&self, line: &Line) -> bool {
        self.size_names.iter().any(|name| mentions(&line.text, name))
    }

    /// Two configurations that differ in one of these may differ at some sizes, even if they run
    /// alike on every workload of the search.
    pub fn values_that_meet_sizes(&self, point: &Point) -> Vec<Option<i64>> {
        let value = |&place: &usize| self.spec.space[place].values[point[place]].integer();
        self.meeting_sizes.iter().map(value).collect()
    }

    fn parameters_that_meet_sizes(&self) -> Vec<usize> {
        if !self.is_by_size() && self.spec.captures().is_empty() {
            return Vec::new();
        }
        let mut lines = self.spec.expressions();
        let is_rule = |line: &Line| self.spec.require.iter().any(|rule| std::ptr::eq(rule, line));
        lines.retain(|line| !is_rule(line) || self.mentions_sizes(line));
        let is_read = |&place: &usize| {
            lines.iter().any(|line| mentions(&line.text, &self.spec.space[place].name))
        };
        (0..self.spec.space.len()).filter(is_read).collect()
    }

    pub fn formula(&self, line: &Line) -> Result<Formula> {
        let expression = expression::parse(&line.text, &self.names)
            .map_err(|error| anyhow!(self.spec.at(line, format!("in `{}`: {error}", line.text))))?;
        Ok(Formula { expression, line: line.clone() })
    }

    /// The value of `formula` for a configuration and one set of sizes.
    pub fn evaluate(
        &self,
        formula: &Formula,
        point: &Point,
        sizes: &[i64],
        division: Division,
    ) -> Result<i64> {
        let bindings = Bindings { parameters: &self.integers(point), sizes };
        formula.expression.evaluate(bindings, division).map_err(|error| {
            let message = format!(
                "in `{}`, with {}: {error}",
                formula.line.text,
                self.describe_with(point, sizes)
            );
            anyhow!(self.spec.at(&formula.line, message))
        })
    }

    pub fn default_point(&self) -> Point {
        vec![0; self.spec.space.len()]
    }

    /// The first rule that `point` breaks at `sizes`.
    pub fn broken_rule(&self, point: &Point, sizes: &[i64]) -> Result<Option<&Line>> {
        let parameters = self.integers(point);
        for rule in &self.require {
            // Only what does not hold is evaluated again, for the words of its error.
            if !rule.expression.holds(Bindings { parameters: &parameters, sizes })
                && self.evaluate(rule, point, sizes, Division::Truncates)? == 0
            {
                return Ok(Some(&rule.line));
            }
        }
        Ok(None)
    }

    /// Every configuration that `require` may allow at some size, unless there are too many.
    pub fn list(&self) -> Option<Vec<Point>> {
        let values =
            |place: usize| Vec::from_iter(self.workloads.iter().map(|one| one.sizes[place]));
        // The workloads of the search have both ends of each range.
        self.list_within(&[(0..self.size_names.len())
            .map(|place| Bounds::of(&values(place)))
            .collect()])
    }

    /// The same of those that it may allow on every workload of the search, which can be far fewer.
    pub fn list_for_all_sizes(&self) -> Option<Vec<Point>> {
        let exactly = |one: &Workload| one.sizes.iter().copied().map(Bounds::exactly).collect();
        self.list_within(&Vec::from_iter(self.workloads.iter().map(exactly)))
    }

    /// It leaves out what breaks a rule at all the sizes within one of `size_bounds`.
    fn list_within(&self, size_bounds: &[Vec<Bounds>]) -> Option<Vec<Point>> {
        let last = self.spec.space.len() - 1;
        let numbers: Vec<Vec<i64>> = (self.spec.space.iter())
            .map(|parameter| {
                parameter.values.iter().map(|value| value.integer().unwrap_or(0)).collect()
            })
            .collect();
        let whole: Vec<Bounds> = numbers.iter().map(|numbers| Bounds::of(numbers)).collect();
        let rules_at = |place: usize| {
            let rules = self.require.iter().map(|rule| &rule.expression);
            rules.filter(|rule| place == 0 || rule.reads(Some(place))).collect::<Vec<_>>()
        };
        let rules_by_place: Vec<_> = (0..=last).map(rules_at).collect();
        let count = numbers.iter().fold(1usize, |count, values| count.saturating_mul(values.len()));
        let (mut point, mut place, mut listed) = (self.default_point(), 0, Vec::new());
        let (mut parameters, mut steps) = (whole.clone(), 0);
        while steps < MOST_STEPS || count <= MOST_WALKED {
            steps += 1 + rules_by_place[place].len() * size_bounds.len();
            // A rule cuts off every configuration that starts like this, if no later value can meet it.
            // One that cannot be evaluated may be guarded by an earlier rule, which the end shows.
            parameters[place] = Bounds::exactly(numbers[place][point[place]]);
            parameters[place + 1..].copy_from_slice(&whole[place + 1..]);
            let is_broken = |rule: &&Expression| {
                size_bounds.iter().any(|sizes| Bounds::around(rule, &parameters, sizes).is_false())
            };
            let is_cut = rules_by_place[place].iter().any(is_broken);
            if !is_cut && place < last {
                place += 1;
                continue;
            }
            if !is_cut {
                listed.push(point.clone());
            }
            if listed.len() > MOST_LISTED {
                break;
            }
            match self.advance(&mut point, place) {
                Some(changed) => place = changed,
                None => return Some(listed),
            }
        }
        None
    }

    /// Takes the next value at `place`, carrying over to the left. Gives the place that changed.
    fn advance(&self, point: &mut Point, place: usize) -> Option<usize> {
        let has_next = |&place: &usize| point[place] + 1 < self.spec.space[place].values.len();
        let changed = (0..=place).rev().find(has_next)?;
        point[changed] += 1;
        point[changed + 1..].fill(0);
        Some(changed)
    }

    pub fn axes(&self) -> Vec<Axis> {
        let axis = |parameter: &Parameter| {
            let numbers: Option<Vec<f64>> = parameter.values.iter().map(Scalar::number).collect();
            numbers.map_or(Axis::Choices(parameter.values.len()), Axis::Numbers)
        };
        self.spec.space.iter().map(axis).collect()
    }

    /// Each parameter's name and value.
    pub fn values(&self, point: &Point) -> impl Iterator<Item = (&String, &Scalar)> {
        self.spec
            .space
            .iter()
            .zip(point)
            .map(|(parameter, &place)| (&parameter.name, &parameter.values[place]))
    }

    /// As a profile holds them.
    pub fn named_values(&self, point: &Point) -> BTreeMap<String, Scalar> {
        self.values(point).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    pub fn describe(&self, point: &Point) -> String {
        units::parameters(self.values(point))
    }

    /// Among a program's many constants, only those that differ from the default.
    pub fn describe_briefly(&self, point: &Point) -> String {
        /// So many fit on a line.
        const FEW_PARAMETERS: usize = 3;
        if !self.is_searched_by_kernel() || point.len() <= FEW_PARAMETERS {
            return self.describe(point);
        }
        if *point == self.default_point() {
            return "the default".to_owned();
        }
        let changed = self.values(point).zip(point).filter(|&(_, &place)| place != 0);
        units::parameters(changed.map(|(value, _)| value))
    }

    /// Each size's name and value.
    pub fn named_sizes(&self, sizes: &[i64]) -> Vec<(&str, String)> {
        self.spec
            .sizes
            .iter()
            .zip(sizes)
            .map(|(size, value)| (&*size.name, value.to_string()))
            .collect()
    }

    pub fn describe_workload(&self, workload: &Workload) -> String {
        match workload.capture {
            Some(index) => self.spec.captures()[index].text.clone(),
            None => self.describe_sizes(&workload.sizes),
        }
    }

    pub fn describe_sizes(&self, sizes: &[i64]) -> String {
        let pairs =
            self.size_names.iter().zip(sizes).map(|(name, value)| format!("{name}={value}"));
        pairs.collect::<Vec<_>>().join(" ")
    }

    pub fn describe_with(&self, point: &Point, sizes: &[i64]) -> String {
        format!("{} {}", self.describe(point), self.describe_sizes(sizes)).trim_end().to_owned()
    }

    /// Each parameter's value, or 0 if that is no integer.
    pub fn integers(&self, point: &Point) -> Vec<i64> {
        self.spec.integers(point)
    }
}
