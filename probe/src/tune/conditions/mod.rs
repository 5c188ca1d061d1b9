//! Where a configuration is valid: at one set of sizes, at all of the spec's, or wherever the default is.
//!
//! A sample of sizes proves nothing, so the last two are proofs, by `search`.

mod search;
#[cfg(test)]
mod tests;

use super::space::Space;
use super::strategy::Point;
use anyhow::{Error, Result};
use gpu_consts::Profile;
use gpu_consts_data::Condition;
use gpu_consts_data::expression::{Bindings, Expression, Span};
use gpu_consts_data::spec::{KernelLimits, Line, Size, SizeConditions};
use search::{Finding, follows};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

#[derive(Clone, Debug, PartialEq)]
pub enum Proof {
    Holds,
    /// `sizes` are the spec's, and then the captured arguments that it reads.
    Fails {
        condition: String,
        sizes: Vec<i64>,
    },
    /// Neither a proof nor a counterexample was found.
    Unknown {
        condition: String,
    },
}

/// Where a condition is to hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope {
    SizesOfSpec,
    /// Those of them at which the default is valid.
    SizesOfDefault,
    /// Any arguments at which the default meets its requirements.
    ArgumentsOfDefault,
}

pub struct Prover<'a> {
    space: &'a Space<'a>,
    profile: Profile,
    /// With the parameters left open.
    conditions: Rc<SizeConditions>,
    /// The same, of each configuration whose code has lowered a limit.
    of_compiled: RefCell<HashMap<Point, Rc<SizeConditions>>>,
    /// What each of a workload's sizes can be in a program. One with a single value stays at that.
    arguments: Vec<Span>,
    /// The spec's sizes, or those of its captures.
    boxes: Vec<Vec<Span>>,
    /// Thousands of configurations share a few conditions.
    proofs: RefCell<HashMap<(Scope, Expression), Proof>>,
}

impl Proof {
    pub fn holds(&self) -> bool {
        *self == Self::Holds
    }
}

impl<'a> Prover<'a> {
    pub fn new(space: &'a Space<'a>, profile: &Profile) -> Result<Self> {
        let spec = space.spec;
        let mut arguments: Vec<Span> = spec.sizes.iter().map(as_argument).collect();
        // The rest are captured arguments.
        arguments.resize(space.size_names.len(), Span::ANY);
        let boxes = if spec.captures().is_empty() {
            spec.size_spans()
        } else {
            let exactly = |sizes: &[i64]| sizes.iter().copied().map(Span::exactly).collect();
            space.workloads.iter().map(|workload| exactly(&workload.sizes)).collect()
        };
        Ok(Self {
            space,
            profile: *profile,
            conditions: conditions_of(space, profile, &[])?,
            of_compiled: RefCell::default(),
            arguments,
            boxes,
            proofs: RefCell::default(),
        })
    }

    /// From now on, `point` can launch only within the limits of its `kernels`.
    pub fn restrict(&self, point: &Point, kernels: &[KernelLimits]) -> Result<()> {
        let conditions = conditions_of(self.space, &self.profile, kernels)?;
        self.of_compiled.borrow_mut().insert(point.clone(), conditions);
        if *point == self.space.default_point() {
            // The default's conditions are their premises.
            self.proofs.borrow_mut().clear();
        }
        Ok(())
    }

    /// Whether `point` meets `require` and can launch at these `sizes`.
    pub fn holds_at(&self, point: &Point, sizes: &[i64]) -> bool {
        self.open(point).hold(Bindings { parameters: &self.space.spec.integers(point), sizes })
    }

    /// That `point` does so at every size of the spec.
    pub fn at_all_sizes(&self, point: &Point) -> Proof {
        self.prove_all(self.of(point).all().map(|condition| (Scope::SizesOfSpec, condition)))
    }

    /// That `point` meets its requirements at any arguments where the default does, and its limits
    /// at those of the spec's sizes where the default does.
    pub fn wherever_default_holds(&self, point: &Point) -> Proof {
        let SizeConditions { requirements, limits } = self.of(point);
        let requirements = requirements.iter().map(|one| (Scope::ArgumentsOfDefault, one));
        self.prove_all(requirements.chain(limits.iter().map(|one| (Scope::SizesOfDefault, one))))
    }

    /// What `winner_for` must test before it gives `point`: nothing if that is valid wherever the
    /// default is. An error if no `winner_for` can hold the test.
    pub fn condition(&self, point: &Point) -> Result<Option<Condition>> {
        if self.wherever_default_holds(point).holds() {
            return Ok(None);
        }
        let all = self.needed(self.of(point)).into_iter().fold(Expression::TRUE, Expression::and);
        Condition::parse(&all.text(&self.space.size_names)).map(Some).map_err(Error::msg)
    }

    /// What `point` needs of the sizes, such as `k % 32 == 0`, also of those that have one value.
    pub fn needs(&self, point: &Point) -> Vec<String> {
        let open = |span: &Span| match span.value() {
            Some(0..) => Span::NOT_NEGATIVE,
            Some(_) => Span::ANY,
            None => *span,
        };
        let sizes: Vec<Span> = self.arguments.iter().map(open).collect();
        let conditions = self.open(point).filled_in(&self.space.spec.integers(point), &sizes);
        let mut needed = self.needed(conditions);
        needed.retain(|condition| follows(condition, &[], &sizes) != Finding::Holds);
        let text = |condition: &Expression| {
            let text = condition.text(&self.space.size_names);
            if needed.len() > 1 && text.contains("||") { format!("({text})") } else { text }
        };
        needed.iter().map(text).collect()
    }

    /// Those of `point`, with the parameters left open.
    fn open(&self, point: &Point) -> Rc<SizeConditions> {
        Rc::clone(self.of_compiled.borrow().get(point).unwrap_or(&self.conditions))
    }

    fn of(&self, point: &Point) -> SizeConditions {
        self.open(point).filled_in(&self.space.spec.integers(point), &self.arguments)
    }

    /// The requirements and the limits that the spec's sizes may exceed, without any that the others imply.
    fn needed(&self, SizeConditions { requirements, limits }: SizeConditions) -> Vec<Expression> {
        let mut needed = requirements;
        for limit in limits {
            if !needed.contains(&limit) && !self.prove(Scope::SizesOfSpec, &limit).holds() {
                needed.push(limit);
            }
        }
        let any = vec![Span::ANY; self.space.size_names.len()];
        for index in (0..needed.len()).rev() {
            let condition = needed.remove(index);
            if follows(&condition, &needed, &any) != Finding::Holds {
                needed.insert(index, condition);
            }
        }
        needed
    }

    /// A counterexample says more than a proof that was not found.
    fn prove_all<'c>(&self, claims: impl Iterator<Item = (Scope, &'c Expression)>) -> Proof {
        let mut result = Proof::Holds;
        for (scope, condition) in claims {
            match self.prove(scope, condition) {
                Proof::Holds => {}
                failure @ Proof::Fails { .. } => return failure,
                unknown => result = unknown,
            }
        }
        result
    }

    fn prove(&self, scope: Scope, condition: &Expression) -> Proof {
        let mut proofs = self.proofs.borrow_mut();
        let proof = proofs.entry((scope, condition.clone()));
        proof.or_insert_with(|| self.search(scope, condition)).clone()
    }

    fn search(&self, scope: Scope, goal: &Expression) -> Proof {
        let of_default = self.of(&self.space.default_point());
        let (premises, boxes) = match scope {
            Scope::SizesOfSpec => (Vec::new(), &self.boxes[..]),
            Scope::SizesOfDefault => (of_default.all().cloned().collect(), &self.boxes[..]),
            Scope::ArgumentsOfDefault => {
                (of_default.requirements, std::slice::from_ref(&self.arguments))
            }
        };
        let condition = goal.text(&self.space.size_names);
        for sizes in boxes {
            match follows(goal, &premises, sizes) {
                Finding::Holds => {}
                Finding::FailsAt(sizes) => return Proof::Fails { condition, sizes },
                Finding::Unknown => return Proof::Unknown { condition },
            }
        }
        Proof::Holds
    }
}

fn conditions_of(
    space: &Space<'_>,
    profile: &Profile,
    kernels: &[KernelLimits],
) -> Result<Rc<SizeConditions>> {
    let parse = |line: &Line| {
        space.formula(line).map(|formula| formula.expression).map_err(|error| error.to_string())
    };
    SizeConditions::of(space.spec, profile, kernels, &parse).map(Rc::new).map_err(Error::msg)
}

fn as_argument(size: &Size) -> Span {
    match size.values[..] {
        [only] => Span::exactly(only),
        _ if size.values.iter().all(|&value| value >= 0) => Span::NOT_NEGATIVE,
        _ => Span::ANY,
    }
}
