//! What a spec asks of the sizes, beside the parameters: its `require`, and what lets it launch.

use super::{Launch, Line, Size, Spec};
use crate::expression::{Bindings, Expression, Operator, Span};
use gpu_consts_core::internal::features;
use gpu_consts_core::{Profile, Shared, max_threads_per_block, shared_budget_bytes};

/// Along x, y and z. It is the same on every GPU from 3.0 on.
pub const LARGEST_BLOCK: [i64; 3] = [1024, 1024, 64];
/// Likewise.
pub const LARGEST_GRID: [i64; 3] = [i32::MAX as i64, 65535, 65535];
/// The driver has the last word, since a GPU's largest cluster is not an attribute.
pub const LARGEST_CLUSTER: [i64; 3] = [1024; 3];

/// Gives the expression on a line of the spec, or why there is none.
type Parse<'a> = &'a dyn Fn(&Line) -> Result<Expression, String>;

/// The conditions under which a configuration is valid. Taken in order, they divide by no zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SizeConditions {
    /// What a winner keeps at any arguments where the default does: `require`, each exact division
    /// of a grid, a grid that is a multiple of its cluster, and a launch that runs. A capture shows
    /// only some of the program's sizes, so there it is also all the limits but those of the grid.
    pub requirements: Vec<Expression>,
    /// What it keeps within the spec's sizes: the other limits of each launch.
    pub limits: Vec<Expression>,
}

/// What a kernel's machine code takes of the limits of its launch.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct KernelLimits {
    /// They count against the same limit as the dynamic ones.
    pub static_shared_bytes: usize,
    /// Of a thread.
    pub registers: usize,
    /// The threads of its `__launch_bounds__`.
    pub most_threads: Option<usize>,
}

impl SizeConditions {
    /// Those of `spec`, with the parameters left open. `kernels` has one for each launch, or none
    /// before a configuration is compiled.
    pub fn of(
        spec: &Spec,
        profile: &Profile,
        kernels: &[KernelLimits],
        parse: Parse<'_>,
    ) -> Result<Self, String> {
        let mut conditions = Self::default();
        for rule in parse_all(&spec.require, parse)? {
            rule.divisors_are_not_zero().and(rule).add_conjuncts_to(&mut conditions.requirements);
        }
        let Some(cuda) = spec.cuda() else { return Ok(conditions) };
        let mut any_runs = Expression::FALSE;
        for (index, launch) in cuda.launches.iter().enumerate() {
            let runs = launch.when.as_ref().map_or(Ok(Expression::TRUE), parse)?;
            runs.divisors_are_not_zero().add_conjuncts_to(&mut conditions.requirements);
            let kernel = kernels.get(index).copied().unwrap_or_default();
            let own = Self::of_launch(launch, kernel, !cuda.captures.is_empty(), profile, parse)?;
            let where_it_runs = |condition: Expression| runs.clone().implies(condition);
            conditions.requirements.extend(own.requirements.into_iter().map(where_it_runs));
            conditions.limits.extend(own.limits.into_iter().map(where_it_runs));
            any_runs = any_runs.or(runs);
        }
        any_runs.add_conjuncts_to(&mut conditions.requirements);
        Ok(conditions)
    }

    fn of_launch(
        launch: &Launch,
        kernel: KernelLimits,
        is_captured: bool,
        profile: &Profile,
        parse: Parse<'_>,
    ) -> Result<Self, String> {
        let (block, grid) = (parse_all(&launch.block, parse)?, parse_all(&launch.grid, parse)?);
        let cluster = parse_all(&launch.cluster, parse)?;
        let has_clusters = features(profile).is_none_or(|features| features.max_cluster_blocks > 0);
        let Self { mut requirements, mut limits } = Self::default();

        for (side, most) in grid.iter().zip(LARGEST_GRID) {
            let divides = side.divisors_are_not_zero().and(side.divisions_are_exact());
            divides.add_conjuncts_to(&mut requirements);
            within(side, 1, most).add_conjuncts_to(&mut limits);
        }
        for (axis, side) in cluster.iter().enumerate() {
            let blocks = grid.get(axis).cloned().unwrap_or(Expression::Number(1));
            let is_multiple = blocks.join(Operator::Remainder, side.clone()).negated();
            let most = if has_clusters { LARGEST_CLUSTER[axis] } else { 1 };
            within(side, 1, most).and(is_multiple).add_conjuncts_to(&mut requirements);
        }

        let of_block = if is_captured { &mut requirements } else { &mut limits };
        let mut threads = Expression::Number(1);
        for (side, most) in block.into_iter().zip(LARGEST_BLOCK) {
            within(&side, 1, most).add_conjuncts_to(of_block);
            threads = threads.join(Operator::Multiply, side);
        }
        let most_threads = max_threads_per_block(profile, kernel.registers, 1)
            .min(kernel.most_threads.unwrap_or(usize::MAX)) as i64;
        of_block.push(threads.join(Operator::LessOrEqual, Expression::Number(most_threads)));
        if let Some(line) = &launch.shared_bytes {
            let most_bytes = shared_budget_bytes(profile, Shared::OptIn, 1) as i64
                - kernel.static_shared_bytes as i64;
            within(&parse(line)?, 0, most_bytes).add_conjuncts_to(of_block);
        }
        Ok(Self { requirements, limits })
    }

    /// Those of the configuration with these `parameters`, without any that plainly holds
    /// throughout the spans of the `sizes`. One that never holds is [`Expression::FALSE`].
    pub fn filled_in(&self, parameters: &[i64], sizes: &[Span]) -> Self {
        let fill = |conditions: &[Expression]| {
            let mut filled = Vec::new();
            for condition in conditions {
                condition.simplified(parameters, sizes).add_conjuncts_to(&mut filled);
            }
            filled
        };
        Self { requirements: fill(&self.requirements), limits: fill(&self.limits) }
    }

    /// The requirements, and then the limits.
    pub fn all(&self) -> impl Iterator<Item = &Expression> {
        self.requirements.iter().chain(&self.limits)
    }

    /// Whether all of them do.
    pub fn hold(&self, bindings: Bindings<'_>) -> bool {
        self.all().all(|condition| condition.holds(bindings))
    }
}

impl Spec {
    /// All its sizes: for each combination of the listed values, a span for each size.
    pub fn size_spans(&self) -> Vec<Vec<Span>> {
        let mut combinations = vec![Vec::new()];
        for size in &self.sizes {
            let mut longer = Vec::new();
            for combination in &combinations {
                for span in size.spans() {
                    longer.push([&combination[..], &[span]].concat());
                }
            }
            combinations = longer;
        }
        combinations
    }
}

impl Size {
    fn spans(&self) -> Vec<Span> {
        match (self.step, &self.values[..]) {
            (Some(step), &[first, last]) => vec![Span::stepping(first, last, step)],
            _ => self.values.iter().map(|&value| Span::exactly(value)).collect(),
        }
    }
}

fn parse_all(lines: &[Line], parse: Parse<'_>) -> Result<Vec<Expression>, String> {
    lines.iter().map(parse).collect()
}

fn within(value: &Expression, least: i64, most: i64) -> Expression {
    let compared = |operator, end| value.clone().join(operator, Expression::Number(end));
    let is_within =
        compared(Operator::GreaterOrEqual, least).and(compared(Operator::LessOrEqual, most));
    value.divisors_are_not_zero().and(is_within)
}
