//! Each launch with its sizes traced, and the numbers that must change with its block.

use super::outline::{Function, Launch};
use super::sources::Sources;
use super::term::{Number, Operator, Term};
use super::tokens::{Span, Tokens};
use super::trace::trace;

/// A kernel's definition.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub file: usize,
    pub function: &'a Function,
}

pub struct Traced<'a> {
    /// The kernels that it may launch.
    pub kernels: Vec<Body<'a>>,
    pub grid: [Term; 3],
    pub block: [Term; 3],
    pub shared_bytes: Term,
    pub template_arguments: Vec<Term>,
}

/// All launches, also those that did not run: one may share its grid with one that did.
pub fn launches(sources: &Sources) -> Vec<Traced<'_>> {
    let files = || sources.files.iter().enumerate();
    let functions = files().flat_map(|(file, source)| {
        source.outline.functions.iter().map(move |function| Body { file, function })
    });
    let kernels: Vec<Body<'_>> = functions.filter(|body| body.function.is_kernel).collect();
    let traced = |file: usize, launch: &Launch| Traced {
        kernels: launched(sources, &kernels, file, launch),
        grid: [0, 1, 2].map(|axis| trace(sources, file, &launch.grid, axis)),
        block: [0, 1, 2].map(|axis| trace(sources, file, &launch.block, axis)),
        shared_bytes: trace(sources, file, &launch.shared_bytes, 0),
        template_arguments: launch
            .template_arguments
            .iter()
            .map(|span| trace(sources, file, span, 0))
            .collect(),
    };
    files()
        .flat_map(|(file, source)| {
            source.outline.launches.iter().map(move |launch| traced(file, launch))
        })
        .collect()
}

/// The kernels of the launch's name, those of its own file first. A launch through a pointer, a
/// macro or a graph's node has none, and may start any that its function mentions.
fn launched<'a>(
    sources: &Sources,
    kernels: &[Body<'a>],
    file: usize,
    launch: &Launch,
) -> Vec<Body<'a>> {
    let mut named: Vec<_> =
        kernels.iter().copied().filter(|body| body.name(sources) == launch.callee).collect();
    if named.iter().any(|body| body.file == file) {
        named.retain(|body| body.file == file);
    }
    if !named.is_empty() {
        return named;
    }
    let source = &sources.files[file];
    let offsets = source.offsets_of(launch.block.start).into_iter();
    let callers: Vec<_> =
        offsets.filter_map(|offset| source.outline.function_at(&source.tokens, offset)).collect();
    let is_mentioned = |body: &Body<'_>| {
        callers.iter().any(|caller| source.tokens.has(caller.span.clone(), body.name(sources)))
    };
    kernels.iter().copied().filter(is_mentioned).collect()
}

impl Traced<'_> {
    /// Pairs of numbers that are one choice, as 256 and 255 are in `<<<(n + 255) / 256, 256>>>`.
    pub fn ties(&self, sources: &Sources) -> Vec<(Number, Number)> {
        let sizes = self.block.each_ref().map(|axis| axis.operands(&[]));
        let is_flat = sizes[1].iter().all(|size| size.value == 1);
        let mut ties = Vec::new();
        for (axis, size) in sizes
            .iter()
            .enumerate()
            .flat_map(|(axis, own)| own.iter().map(move |size| (axis, *size)))
        {
            let mut tied = rounding(&self.grid[axis], size);
            let mut repeats = Vec::new();
            if size.owner.is_none() {
                let arguments = self.template_arguments.iter().filter_map(Term::number);
                let equal: Vec<_> = arguments.filter(|number| number.value == size.value).collect();
                repeats
                    .extend(equal.get(axis.min(equal.len().saturating_sub(1))).copied().cloned());
            }
            if is_flat {
                repeats
                    .extend(self.shared_bytes.operands(&[Operator::Multiply]).into_iter().cloned());
                repeats.extend(self.kernels.iter().flat_map(|body| body.thread_counts(sources)));
            }
            // A named number has a meaning of its own, unless the block has none.
            tied.extend(repeats.into_iter().filter(|number| {
                number.value == size.value && (number.owner.is_none() || size.owner.is_none())
            }));
            ties.extend(tied.into_iter().map(|number| (size.clone(), number)));
        }
        ties
    }

    /// Whether more of `number` makes more blocks, as a size of the problem does.
    pub fn grows_with(&self, number: &Number) -> bool {
        self.grid.iter().any(|axis| axis.degree(&|own| own.is_at(number)) > 0)
    }

    /// Whether the grid divides by `number`, and either by the block too or it sizes `shared` memory.
    pub fn is_tile(&self, number: &Number, shared: &Term) -> bool {
        let has = |term: &Term, wanted: &Number| term.numbers().iter().any(|own| own.is_at(wanted));
        let is_of_block = |factor: &&Number| self.block.iter().any(|axis| has(axis, factor));
        let divisions = self.grid.iter().flat_map(|axis| operations(axis, &[Operator::Divide]));
        let mut divisors =
            divisions.map(|(_, divisor)| divisor).filter(|divisor| has(divisor, number));
        divisors.any(|divisor| has(shared, number) || divisor.numbers().iter().any(is_of_block))
    }
}

/// The numbers with which `grid` divides by `size` and rounds up.
fn rounding(grid: &Term, size: &Number) -> Vec<Number> {
    let is_bare = |number: &&Number| number.owner.is_none();
    let divisions = operations(grid, &[Operator::Divide, Operator::Remainder]);
    // Beside the block's own name, an equal number is another choice, such as a thread's items.
    let has_own = divisions
        .iter()
        .any(|(_, divisor)| divisor.numbers().iter().any(|number| number.is_at(size)));
    let is_size =
        |number: &&Number| if has_own { number.is_at(size) } else { number.value == size.value };
    let mut found = Vec::new();
    for (dividend, divisor) in divisions {
        let Some(factor) = divisor.operands(&[Operator::Multiply]).into_iter().find(is_size) else {
            continue;
        };
        found.push(factor);
        if matches!(dividend, Term::Binary(Operator::Add | Operator::Subtract, ..)) {
            let addends =
                dividend.operands(&[Operator::Add, Operator::Subtract]).into_iter().filter(is_bare);
            found.extend(addends.filter(|addend| {
                addend.value > 1 && [0, 1].contains(&(size.value - addend.value))
            }));
        }
    }
    // As in `(n + 255) / 256 * 256`.
    for (left, right) in operations(grid, &[Operator::Multiply]) {
        for (quotient, factor) in [(left, right), (right, left)] {
            let is_by_size = matches!(quotient, Term::Binary(Operator::Divide, _, by) if by.value() == Some(size.value));
            found.extend(
                factor
                    .number()
                    .filter(is_bare)
                    .filter(|factor| is_by_size && factor.value == size.value),
            );
        }
    }
    found.into_iter().cloned().collect()
}

fn operations<'a>(term: &'a Term, operators: &[Operator]) -> Vec<(&'a Term, &'a Term)> {
    let operands = |part: &'a Term| match part {
        Term::Binary(operator, left, right) if operators.contains(operator) => {
            Some((&**left, &**right))
        }
        _ => None,
    };
    term.parts().into_iter().filter_map(operands).collect()
}

impl Body<'_> {
    pub fn tokens<'s>(&self, sources: &'s Sources) -> &'s Tokens {
        &sources.files[self.file].tokens
    }

    pub fn name<'s>(&self, sources: &'s Sources) -> &'s str {
        self.tokens(sources).word(self.function.name)
    }

    /// The threads of its `__launch_bounds__`.
    pub fn bound(&self, sources: &Sources) -> Term {
        let tokens = self.tokens(sources);
        let mut head = self.function.span.start..self.function.name;
        let at = head.find(|&index| tokens.word(index) == "__launch_bounds__");
        at.map_or(Term::Unknown, |at| trace(sources, self.file, &tokens.expression(at + 2), 0))
    }

    /// Each of its `__shared__` arrays by the token of its name, with its elements.
    pub fn shared_arrays(&self, sources: &Sources) -> Vec<(usize, Term)> {
        let tokens = self.tokens(sources);
        let declarations =
            self.function.span.clone().filter(|&index| tokens.word(index) == "__shared__");
        let names = declarations
            .flat_map(|start| tokens.level(start))
            .filter(|&index| tokens.is_name(index));
        let array = |name: usize| {
            let extents = tokens.level(name + 1).take_while(|&open| tokens.word(open) == "[");
            let extents = extents
                .map(|open| trace(sources, self.file, &tokens.inside(open).unwrap_or_default(), 0));
            Some((
                name,
                extents.reduce(|left, right| Term::binary(Operator::Multiply, left, right))?,
            ))
        };
        names.filter_map(array).collect()
    }

    /// The numbers that repeat its block: its bound, and the lengths of arrays with an element for
    /// each thread.
    fn thread_counts(&self, sources: &Sources) -> Vec<Number> {
        let tokens = self.tokens(sources);
        let span = || self.function.span.clone();
        let is_thread = |index: &Span| {
            let is_copy = |at| {
                tokens.are_at(at, &[tokens.word(index.start), "=", "threadIdx", ".", "x", ";"])
            };
            tokens.words(index.clone()).eq(["threadIdx", ".", "x"])
                || index.len() == 1 && span().any(is_copy)
        };
        let is_by_thread = |name: usize| {
            let uses = span().filter(|&at| tokens.are_at(at, &[tokens.word(name), "["]));
            uses.filter_map(|at| tokens.inside(at + 1)).any(|index| is_thread(&index))
        };
        let arrays =
            self.shared_arrays(sources).into_iter().filter(|&(name, _)| is_by_thread(name));
        let terms = arrays.map(|(_, elements)| elements).chain([self.bound(sources)]);
        terms.filter_map(|term| term.number().cloned()).collect()
    }
}
