//! Each launch with its sizes traced, and the numbers that must change with its block.

use super::body::Body;
use super::outline::Launch;
use super::sources::Sources;
use super::term::{Number, Operator, Term};
use super::trace::trace;
use super::words::is_block_size;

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
        let named: Vec<Number> =
            self.kernels.iter().flat_map(|body| body.named_choices(sources)).collect();
        let mut ties = Vec::new();
        for (axis, size) in
            (0..3).flat_map(|axis| sizes[axis].iter().map(move |&size| (axis, size)))
        {
            let mut tied = rounding(&self.grid[axis], size);
            tied.extend(self.template_argument(axis, size).cloned());
            if is_flat {
                tied.extend(self.thread_counts(sources, size, &named));
            }
            ties.extend(tied.into_iter().map(|number| (size.clone(), number)));
        }
        // A kernel's `ROWS = 4` may be a bare 4 in its grid.
        for tile in
            named.iter().filter(|tile| !sizes.iter().flatten().any(|size| size.value == tile.value))
        {
            let is_alone = named.iter().filter(|other| other.value == tile.value).count() == 1;
            let tied = self.grid.iter().flat_map(|axis| rounding(axis, tile));
            ties.extend(
                tied.filter(|number| is_alone && number.owner.is_none())
                    .map(|number| (tile.clone(), number)),
            );
        }
        ties
    }

    /// The one that repeats a bare `size`, as in `k<16, 16><<<grid, dim3(16, 16)>>>`.
    fn template_argument(&self, axis: usize, size: &Number) -> Option<&Number> {
        let arguments = self.template_arguments.iter().filter_map(Term::number);
        let equal = arguments.filter(|number| size.owner.is_none() && number.value == size.value);
        equal.take(axis + 1).last()
    }

    /// The numbers that repeat the `size` of a flat block, in the launch and in the kernel, whose
    /// `named` constants are given.
    fn thread_counts(&self, sources: &Sources, size: &Number, named: &[Number]) -> Vec<Number> {
        let in_shared = self.shared_bytes.operands(&[Operator::Multiply]).into_iter().cloned();
        let mut counts: Vec<Number> = in_shared
            .chain(self.kernels.iter().flat_map(|body| body.thread_counts(sources)))
            .collect();
        // A named number has a meaning of its own, unless the block has none.
        counts.retain(|number| number.owner.is_none() || size.owner.is_none());
        if !named.iter().any(|number| number.is_at(size)) {
            counts.extend(
                named.iter().filter(|number| number.name().is_some_and(is_block_size)).cloned(),
            );
        }
        counts.retain(|number| number.value == size.value);
        counts
    }

    /// Whether more of `number` makes more blocks, as a size of the problem does.
    pub fn grows_with(&self, number: &Number) -> bool {
        self.grid.iter().any(|axis| axis.degree(&|own| own.is_at(number)) > 0)
    }

    /// Whether the grid divides by `number`, and either by the block too or it sizes `shared` memory.
    pub fn is_tile(&self, number: &Number, shared: &Term) -> bool {
        let has = |term: &Term, wanted: &Number| term.numbers().iter().any(|own| own.is_at(wanted));
        let is_of_block = |factor: &&Number| self.block.iter().any(|axis| has(axis, factor));
        let divisions = self
            .grid
            .iter()
            .flat_map(|axis| operations(axis, &[Operator::Divide, Operator::DivideUp]));
        let mut divisors =
            divisions.map(|(_, divisor)| divisor).filter(|divisor| has(divisor, number));
        divisors.any(|divisor| has(shared, number) || divisor.numbers().iter().any(is_of_block))
    }
}

/// The numbers with which `grid` divides by `size` and rounds up.
fn rounding(grid: &Term, size: &Number) -> Vec<Number> {
    let is_bare = |number: &&Number| number.owner.is_none();
    let divisions = operations(grid, &[Operator::Divide, Operator::DivideUp, Operator::Remainder]);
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
            let is_by_size = matches!(quotient, Term::Binary(Operator::Divide | Operator::DivideUp, _, by) if by.value() == Some(size.value));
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
