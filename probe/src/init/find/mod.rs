//! Finds kernels in CUDA C and C++, and the numbers that set their blocks, tiles and items.
//!
//! It reads tokens and does not preprocess, so it can be wrong. That costs only builds: the patch
//! keeps every value, and tuning rejects one that changes the results.
//!
//! `sources` picks the files, `tokens` and `outline` read each, `trace` turns an expression into a
//! `term`, and `launches` traces each launch. `choices` holds those against the launches that ran,
//! and `exact` finds the divisions that do not round up.

mod body;
mod choices;
mod exact;
mod launches;
mod outline;
mod sources;
mod term;
mod tokens;
mod trace;
mod words;

pub use sources::{MAX_FILES, Source, Sources, names_a_source, relative};
pub use term::{Number, Operator, Term};
pub use tokens::Tokens;
pub use words::words;

use crate::capture::signature::Signature;
use crate::observe::{Kernel, Shape};
use choices::{bodies, choices};
use exact::{Division, divisions_within, exact_divisions};
use std::path::{Path, PathBuf};
use words::is_warp_size;

pub const WARP_THREADS: i64 = 32;
/// A larger number is a size of the problem.
const MAX_VALUE: i64 = 1 << 14;

/// One choice, which may be written in several places.
pub struct Constant<'a> {
    /// The first gives its name and its value. Others may be one less.
    pub numbers: Vec<Number>,
    pub uses: Vec<Use<'a>>,
    /// Of its kernels and of grids that divide by it without rounding up, also in launches that did not run.
    pub exact_divisions: Vec<Division>,
}

/// What a constant means for launches that ran.
#[derive(Clone)]
pub struct Use<'a> {
    pub kernel: &'a Kernel,
    pub shape: &'a Shape,
    /// The axis of the block that it sets, if any.
    axis: Option<usize>,
    /// Each axis as the sources compute it, where they were seen to.
    pub block: [Term; 3],
    pub bound: Term,
    pub static_shared: Term,
    pub dynamic_shared: Term,
}

/// The constants of `kernels`, those with the most time first.
pub fn constants<'a>(sources: &Sources, kernels: &'a [Kernel]) -> Vec<Constant<'a>> {
    let launches = launches::launches(sources);
    let ties: Vec<_> = launches.iter().flat_map(|launch| launch.ties(sources)).collect();
    let mut constants: Vec<Constant<'a>> = Vec::new();
    for kernel in kernels {
        for (number, usage) in bodies(sources, kernel)
            .iter()
            .flat_map(|body| choices(sources, &launches, kernel, body))
        {
            let known = constants.iter().position(|constant| constant.has(&number));
            match known.or(constants.iter().position(|constant| constant.is_twin(&number, &usage)))
            {
                Some(index) => {
                    if known.is_none() {
                        constants[index].numbers.extend(tied(number, &ties));
                    }
                    constants[index].uses.push(usage);
                }
                None => constants.push(Constant {
                    numbers: tied(number, &ties),
                    uses: vec![usage],
                    exact_divisions: Vec::new(),
                }),
            }
        }
    }
    let is_choice =
        |number: &Number| number.value <= MAX_VALUE && !number.name().is_some_and(is_warp_size);
    constants.retain(|constant| constant.numbers.iter().all(is_choice));
    for constant in &mut constants {
        let grids = launches.iter().flat_map(|launch| &launch.grid);
        let mut divisions: Vec<Division> =
            grids.flat_map(|grid| exact_divisions(grid, constant)).collect();
        for usage in &constant.uses {
            let bodies = bodies(sources, usage.kernel);
            let within =
                bodies.iter().flat_map(|body| divisions_within(sources, body, &usage.block));
            divisions.extend(within.filter(|own| constant.is_in(&own.divisor)));
        }
        constant.exact_divisions = divisions;
    }
    // The sort is stable, so of one kernel's constants those of its block stay first.
    constants.sort_by(|a, b| b.micros().total_cmp(&a.micros()));
    constants
}

/// Where a kernel is defined.
pub struct Definition {
    pub path: PathBuf,
    /// Empty for one that has none.
    pub parameter_names: Vec<String>,
}

/// Under `folder`, if that is small enough to search.
pub fn definition(folder: &Path, kernel: &Signature) -> Option<Definition> {
    let sources =
        Sources::read(&[folder.to_owned()]).ok()?.of_program(std::slice::from_ref(kernel), "");
    sources.files.iter().find_map(|source| {
        let has_arity = |own: &&outline::Function| {
            kernel.parameters.is_empty() || own.parameters.len() == kernel.parameters.len()
        };
        let function = source.kernels(kernel).find(has_arity)?;
        let name = |span: &tokens::Span| {
            let name = outline::parameter_name(&source.tokens, span);
            let has_name = name > span.start && source.tokens.is_name(name);
            if has_name { source.tokens.word(name).to_owned() } else { String::new() }
        };
        Some(Definition {
            path: source.path.clone(),
            parameter_names: function.parameters.iter().map(name).collect(),
        })
    })
}

/// `first`, and all that is tied to it directly or not.
fn tied(first: Number, ties: &[(Number, Number)]) -> Vec<Number> {
    let (mut numbers, mut next) = (vec![first], 0);
    while let Some(own) = numbers.get(next).cloned() {
        for (from, to) in ties.iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
            if from.is_at(&own) && !numbers.iter().any(|number| number.is_at(to)) {
                numbers.push(to.clone());
            }
        }
        next += 1;
    }
    numbers
}

impl Constant<'_> {
    pub fn value(&self) -> i64 {
        self.numbers[0].value
    }

    pub fn has(&self, number: &Number) -> bool {
        self.numbers.iter().any(|own| own.is_at(number))
    }

    /// Whether `number` is the same choice written again, as for a warm-up or in an `#else`.
    fn is_twin(&self, number: &Number, usage: &Use<'_>) -> bool {
        let (own, own_usage) = (&self.numbers[0], &self.uses[0]);
        (own.file, own.name(), own.value) == (number.file, number.name(), number.value)
            && (&own_usage.kernel.short_name, own_usage.axis)
                == (&usage.kernel.short_name, usage.axis)
    }

    /// What `number` becomes if this constant is given `value`.
    pub fn changed(&self, number: &Number, value: i64) -> i64 {
        number.value + if self.has(number) { value - self.value() } else { 0 }
    }

    pub fn sets_block_of(&self, kernel: &Kernel) -> bool {
        self.uses.iter().any(|usage| usage.axis.is_some() && usage.kernel.symbol == kernel.symbol)
    }

    /// Whether its variable is also set from the command line, so that it may be only a fallback.
    pub fn may_be_overridden(&self, sources: &Sources) -> bool {
        let (number, source) = (&self.numbers[0], &sources.files[self.numbers[0].file]);
        let definitions = number.name().and_then(|name| source.outline.definitions.get(name));
        let values = definitions.into_iter().flatten().flat_map(|own| own.values.clone());
        values.flatten().any(|index| matches!(source.tokens.word(index), "argv" | "optarg"))
    }

    pub fn is_in(&self, term: &Term) -> bool {
        term.numbers().into_iter().any(|number| self.has(number))
    }

    /// Its name in the sources, or for a bare number what it sets.
    pub fn label(&self) -> String {
        let usage = &self.uses[0];
        match self.numbers.iter().find_map(Number::name) {
            Some(name) => name.to_owned(),
            None if usage.shape.block[1..] == [1, 1] => "threads".to_owned(),
            None => format!("threads_{}", outline::AXES[usage.axis.unwrap_or(0)]),
        }
    }

    /// Each once.
    pub fn kernels(&self) -> Vec<&Kernel> {
        let mut kernels: Vec<&Kernel> = self.uses.iter().map(|usage| usage.kernel).collect();
        kernels.dedup_by_key(|kernel| &kernel.symbol);
        kernels
    }

    pub fn micros(&self) -> f64 {
        self.kernels().iter().map(|kernel| kernel.micros).sum()
    }
}
