//! Several winners of one kernel, which each output format writes as `WINNERS` and `winner_for`.

use crate::expression::Expression;
use crate::spec::Spec;
use crate::{Condition, Constant, Owner};

/// What `WINNERS` means.
pub const WINNERS_MEANING: &str = "The kernel's distinct winners. The first is the best one alone.";
/// What `winner_for` means.
pub const WINNER_FOR_MEANING: &str = "The index in `WINNERS` for these sizes. A value outside its range or list counts as the nearest.";

/// A few configurations, and the sizes that each is for.
#[derive(Clone, Debug, PartialEq)]
pub struct Winners {
    /// What their names in C start with.
    pub scope: String,
    /// The sizes that have more than one value, in the spec's order.
    pub sizes: Vec<String>,
    /// Each one's parameters and kernels. There is at least one.
    pub configurations: Vec<Vec<Constant>>,
    /// The first branch that holds decides, and the last always holds. A `require` here has `sizes`
    /// as its own. From 0 to its branch's `up_to`, it neither overflows nor divides by zero.
    pub rule: Vec<Branch>,
}

/// One line of a rule. It holds where both `up_to` and `require` do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Branch {
    /// The name and the largest value of each size that it asks about.
    pub up_to: Vec<(String, i64)>,
    /// What its winner needs, unless that is valid wherever the default is.
    pub require: Option<Condition>,
    /// An index into the winners.
    pub winner: usize,
}

impl Branch {
    /// Whether it holds at sizes whose values are told by `value_of`.
    pub fn holds(&self, value_of: impl Fn(&str) -> Option<i64>) -> bool {
        self.up_to.iter().all(|(size, most)| value_of(size) <= Some(*most))
            && self.require.as_ref().is_none_or(|condition| condition.holds(&value_of))
    }

    /// Whether it holds at any sizes, as the last of a rule does.
    pub fn always_holds(&self) -> bool {
        self.up_to.is_empty() && self.require.is_none()
    }
}

impl Winners {
    /// `rule` asks only about the sizes of `spec` that vary.
    pub(crate) fn new(spec: &Spec, configurations: Vec<Vec<Constant>>, rule: Vec<Branch>) -> Self {
        let (mut sizes, mut largest) = (Vec::new(), Vec::new());
        for size in spec.varying_sizes() {
            sizes.push(size.name.clone());
            largest.push(size.values.iter().copied().fold(0, i64::max));
        }
        let mut safe_rule: Vec<Branch> = Vec::new();
        for branch in rule {
            if !safe_rule.last().is_some_and(Branch::always_holds) {
                safe_rule.extend(made_safe(branch, &sizes, &largest));
            }
        }
        Self { scope: spec.scope(), sizes, configurations, rule: safe_rule }
    }

    /// The constants of the winner with this `index`, after those of `table` that are not its spec's.
    pub fn constants(&self, index: usize, table: &[Constant]) -> Vec<Constant> {
        let others = table.iter().filter(|constant| constant.owner != Owner::Spec);
        others.chain(&self.configurations[index]).cloned().collect()
    }

    /// Each branch but the last, and the last one's winner.
    pub(crate) fn tests(&self) -> (&[Branch], usize) {
        let (last, others) = self.rule.split_last().expect("a rule has a branch");
        (others, last.winner)
    }
}

/// `branch` as [`Winners::rule`] has it, or `None` if it never holds.
fn made_safe(mut branch: Branch, sizes: &[String], largest: &[i64]) -> Option<Branch> {
    let Some(stored) = branch.require.take() else { return Some(branch) };
    let condition = stored.on_arguments(sizes);
    if let Expression::Number(truth) = condition.expression {
        return (truth != 0).then_some(branch);
    }
    for (place, limit) in condition.safe_limits(largest)?.into_iter().enumerate() {
        if !condition.expression.reads_size(place) {
            continue;
        }
        match branch.up_to.iter_mut().find(|(size, _)| *size == sizes[place]) {
            Some((_, most)) => *most = limit.min(*most),
            None => branch.up_to.push((sizes[place].clone(), limit)),
        }
    }
    Some(Branch { require: Some(condition), ..branch })
}

/// The winner that `rule` gives for sizes whose values are told by `value_of`.
pub fn winner_by_rule(rule: &[Branch], value_of: impl Fn(&str) -> Option<i64>) -> usize {
    rule.iter().find(|branch| branch.holds(&value_of)).map_or(0, |branch| branch.winner)
}

/// `name` in lower case. A keyword gets as many `_` as set it apart from all `names`.
pub(crate) fn lower_identifier<'a>(
    name: &str,
    keywords: &[&str],
    names: impl Iterator<Item = &'a String> + Clone,
) -> String {
    let mut identifier = name.to_lowercase();
    let is_keyword = keywords.contains(&&*identifier);
    while is_keyword && names.clone().any(|other| other.eq_ignore_ascii_case(&identifier)) {
        identifier.push('_');
    }
    identifier
}
