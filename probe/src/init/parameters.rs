//! From constants to a spec's parameters: their names and values, and as many as the time allows.

use super::find::{Constant, Number, Operator, Sources, Term, Use, WARP_THREADS, words};
use crate::observe::Kernel;
use gpu_consts::{Profile, Shared, max_threads_per_block, shared_budget_bytes};
use gpu_consts_data::spec::LARGEST_BLOCK;
use std::collections::BTreeSet;

/// It keeps the header's macros and the build's variables apart from the program's own names.
const PREFIX: &str = "TUNED";
const MAX_VALUES: usize = 5;
/// The present value, and one on each side of it.
const MIN_VALUES: usize = 3;
/// Values lie within this many doublings of the present one.
const MAX_DOUBLINGS: u32 = 5;
/// More would make a patch that nobody reads.
const MAX_PARAMETERS: usize = 16;
/// The default and the combined winner.
const FIXED_TRIALS: usize = 2;

pub struct Parameter<'a> {
    pub name: String,
    pub constant: Constant<'a>,
    /// The present one, then the nearest to it.
    pub values: Vec<i64>,
}

pub struct Selection<'a> {
    pub parameters: Vec<Parameter<'a>>,
    /// Those for which there is no time.
    pub left_out: Vec<Constant<'a>>,
    pub withheld: Vec<Withheld>,
}

/// Values of one constant that could launch, but with which a grid or a loop would be right for fewer sizes.
pub struct Withheld {
    pub label: String,
    pub number: Number,
    pub values: Vec<i64>,
}

/// A block's size that the program takes from its command line.
pub struct Argument {
    /// Among the program's words.
    pub index: usize,
    pub values: Vec<i64>,
}

impl Argument {
    /// The last of `words` that is the block of `kernel`, or the side of a square one. Sizes of the
    /// problem mostly come first.
    pub fn find(words: &[String], kernel: &Kernel, profile: &Profile) -> Option<Self> {
        let (side, axes) = match kernel.shapes[0].block {
            [side @ (2..), 1, 1] => (side, 1),
            [side @ (2..), height, 1] if height == side => (side, 2),
            _ => return None,
        };
        let index = words.iter().rposition(|word| *word == side.to_string())?;
        let most = max_threads_per_block(profile, kernel.registers as usize, 1) as i64;
        let can_launch = |side: &i64| side.pow(axes) % WARP_THREADS == 0 && side.pow(axes) <= most;
        Some(Self { index, values: near(side.into(), can_launch) })
    }
}

/// Takes constants in their order while the search needs at most `max_trials`. The first is always taken.
pub fn select<'a>(
    constants: Vec<Constant<'a>>,
    sources: &Sources,
    profile: &Profile,
    max_trials: usize,
) -> Selection<'a> {
    let withheld = constants.iter().filter_map(|constant| withheld(constant, profile)).collect();
    let (mut parameters, mut left_out) = (Vec::new(), Vec::new());
    for constant in constants {
        let mut values = values(&constant, profile);
        if values.len() > 1 {
            values.truncate(MIN_VALUES);
            parameters.push(Parameter { name: String::new(), constant, values });
        }
        if parameters.len() > MAX_PARAMETERS
            || parameters.len() > 1 && trials(&parameters) > max_trials
        {
            left_out.extend(parameters.pop().map(|parameter| parameter.constant));
        }
    }
    for index in 0..parameters.len() {
        for value in values(&parameters[index].constant, profile).into_iter().skip(MIN_VALUES) {
            parameters[index].values.push(value);
            if trials(&parameters) > max_trials {
                parameters[index].values.pop();
            }
        }
    }
    name(&mut parameters, sources);
    Selection { parameters, left_out, withheld }
}

/// About how many configurations the search builds. It changes each parameter alone once, and then
/// works on all kernels at the same time, so the kernel with the most values sets the rest. But
/// parameters of one kernel are tried again as the others move, up to a build for each value.
pub fn trials(parameters: &[Parameter<'_>]) -> usize {
    let share_a_kernel = |(index, own): (usize, &Parameter<'_>)| {
        let others = parameters[..index].iter().flat_map(|other| &other.constant.uses);
        let mut names = others.map(|usage| &usage.kernel.short_name);
        names.any(|name| own.constant.uses.iter().any(|usage| usage.kernel.short_name == *name))
    };
    let other_values = parameters.iter().map(|parameter| parameter.values.len() - 1);
    let further = if parameters.iter().enumerate().any(share_a_kernel) {
        other_values.sum()
    } else {
        parameters.len() + other_values.max().map_or(0, |most| most - 1)
    };
    FIXED_TRIALS.min(parameters.len()) + further
}

/// The conditions that keep a block of several parameters within the GPU's limit.
pub fn conditions(parameters: &[Parameter<'_>], profile: &Profile) -> BTreeSet<String> {
    let condition = |usage: &Use<'_>| {
        let is_in_block = |parameter: &&Parameter<'_>| {
            usage.block.iter().any(|axis| parameter.constant.is_in(axis))
        };
        if parameters.iter().filter(is_in_block).count() < 2 {
            return None;
        }
        let axes = usage.block.iter().zip(usage.shape.block).filter(|&(_, size)| size > 1);
        let factors: Vec<_> = axes
            .map(|(term, size)| expression(term, parameters).unwrap_or(size.to_string()))
            .collect();
        Some(format!(
            "{} <= {}",
            factors.join(" * "),
            max_threads(usage, parameters.iter().map(|own| &own.constant), profile)
        ))
    };
    parameters.iter().flat_map(|parameter| &parameter.constant.uses).filter_map(condition).collect()
}

/// In a spec's syntax.
fn expression(term: &Term, parameters: &[Parameter<'_>]) -> Option<String> {
    match term {
        Term::Number(number) => {
            let own = parameters.iter().find(|parameter| parameter.constant.has(number));
            Some(own.map_or(number.value.to_string(), |parameter| parameter.name.clone()))
        }
        Term::Binary(Operator::DivideUp | Operator::ShiftLeft | Operator::Other, ..)
        | Term::Either(_)
        | Term::Unknown => None,
        Term::Binary(operator, left, right) => Some(format!(
            "({} {} {})",
            expression(left, parameters)?,
            operator.sign(),
            expression(right, parameters)?
        )),
    }
}

fn values(constant: &Constant<'_>, profile: &Profile) -> Vec<i64> {
    near(constant.value(), |&value| {
        fits_everywhere(constant, value, profile) && keeps_sizes(constant, value)
    })
}

fn withheld(constant: &Constant<'_>, profile: &Profile) -> Option<Withheld> {
    let mut values = near(constant.value(), |&value| fits_everywhere(constant, value, profile));
    values.retain(|&value| value != constant.value() && !keeps_sizes(constant, value));
    let (label, number) = (constant.label(), constant.numbers[0].clone());
    (!values.is_empty()).then_some(Withheld { label, number, values })
}

/// Whether each division that does not round up stays right for every size that it was right for.
/// Tuning cannot tell, since it sees only some sizes.
fn keeps_sizes(constant: &Constant<'_>, value: i64) -> bool {
    constant.exact_divisions.iter().all(|division| {
        let divisor = &division.divisor;
        let changed = divisor.value_with(&|number| constant.changed(number, value));
        // A divisor with unknown parts is taken for a multiple of the constant.
        let (before, after) = divisor.value().zip(changed).unwrap_or((constant.value(), value));
        let divides = |number: i64| number.checked_rem(after) == Some(0);
        divides(before) || division.size.filter(|_| changed.is_some()).is_some_and(divides)
    })
}

fn fits_everywhere(constant: &Constant<'_>, value: i64, profile: &Profile) -> bool {
    constant.uses.iter().all(|usage| fits(constant, usage, value, profile))
}

/// The present value, then its halves and doubles and the powers of two near it that can launch.
fn near(present: i64, can_launch: impl Fn(&i64) -> bool) -> Vec<i64> {
    let power_of_two = 1 << present.max(1).ilog2();
    let scaled = |base: i64| {
        let halves = (1..=MAX_DOUBLINGS)
            .filter(move |shift| base % (1 << shift) == 0)
            .map(move |shift| base >> shift);
        (0..=MAX_DOUBLINGS).map(move |shift| base << shift).chain(halves)
    };
    let others: BTreeSet<i64> = scaled(present).chain(scaled(power_of_two)).collect();
    let mut others: Vec<i64> =
        others.into_iter().rev().filter(|&value| value != present).filter(can_launch).collect();
    let ratio = |value: i64| value.max(present) as f64 / value.min(present) as f64;
    others.sort_by(|&a, &b| ratio(a).total_cmp(&ratio(b)));
    [present].into_iter().chain(others).take(MAX_VALUES).collect()
}

/// Whether a launch stays within the GPU's limits with `value`, if all else stays as it is.
fn fits(constant: &Constant<'_>, usage: &Use<'_>, value: i64, profile: &Profile) -> bool {
    let value_of = |number: &Number| constant.changed(number, value);
    let seen = usage.shape.block.map(i64::from);
    let block = [0, 1, 2].map(|axis| usage.block[axis].value_with(&value_of).unwrap_or(seen[axis]));
    if !block.iter().zip(LARGEST_BLOCK).all(|(size, most)| (1..=most).contains(size)) {
        return false;
    }
    let (threads, seen_threads) = (block.iter().product::<i64>(), seen.iter().product::<i64>());
    let has_whole_warps =
        threads % WARP_THREADS == 0 || seen_threads < WARP_THREADS && threads >= seen_threads;
    let can_launch = threads == seen_threads
        || has_whole_warps && threads <= max_threads(usage, [constant], profile);

    let growth = |term: &Term| {
        (value as f64 / constant.value() as f64).powi(term.degree(&|number| constant.has(number)))
    };
    let (fixed, dynamic) =
        (f64::from(usage.kernel.static_shared_bytes), f64::from(usage.shape.dynamic_shared_bytes));
    let [usual, opt_in] = [Shared::Static, Shared::OptIn]
        .map(|shared| shared_budget_bytes(profile, shared, 1) as f64);
    // A program that has more already asks for it.
    let limit = if fixed + dynamic > usual { opt_in } else { usual };
    can_launch
        && fixed * growth(&usage.static_shared) + dynamic * growth(&usage.dynamic_shared) <= limit
}

fn max_threads<'c>(
    usage: &Use<'_>,
    tuned: impl IntoIterator<Item = &'c Constant<'c>>,
    profile: &Profile,
) -> i64 {
    let for_registers =
        |registers: u32| max_threads_per_block(profile, registers as usize, 1) as i64;
    // Under a bound that follows the block, the compiler takes fewer registers.
    if tuned.into_iter().any(|constant| constant.is_in(&usage.bound)) {
        return for_registers(1);
    }
    let seen: i64 = usage.shape.block.iter().map(|&size| i64::from(size)).product();
    for_registers(usage.kernel.registers).min(usage.bound.value().unwrap_or(i64::MAX)).max(seen)
}

/// After the program's own name, with the kernel's where two would be called the same.
fn name(parameters: &mut [Parameter<'_>], sources: &Sources) {
    let plain: Vec<String> =
        parameters.iter().map(|parameter| words(&parameter.constant.label()).join("_")).collect();
    let is_in_sources =
        |name: &str| sources.files.iter().any(|file| file.tokens.has(file.tokens.all(), name));
    let mut taken = BTreeSet::new();
    for (parameter, own) in parameters.iter_mut().zip(&plain) {
        let kernel = words(&parameter.constant.uses[0].kernel.short_name).join("_");
        let kernel = kernel.trim_end_matches("_KERNEL");
        let is_unique = plain.iter().filter(|other| *other == own).count() == 1;
        let base =
            if is_unique { format!("{PREFIX}_{own}") } else { format!("{PREFIX}_{kernel}_{own}") };
        let mut names =
            [base.clone()].into_iter().chain((2..).map(|number| format!("{base}_{number}")));
        parameter.name = names
            .find(|name| !is_in_sources(name) && taken.insert(name.clone()))
            .unwrap_or(base.clone());
    }
}
