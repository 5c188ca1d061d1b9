//! Which numbers of a kernel are worth tuning.

use super::body::Body;
use super::launches::Traced;
use super::trace::{trace, trace_in_function};
use super::words::{denies_choice, is_warp_size, suggests_choice};
use super::{Number, Sources, Term, Use, WARP_THREADS};
use crate::capture::signature::Signature;
use crate::observe::{Kernel, Shape};
use std::collections::BTreeSet;

/// A kernel that uses one of these counts on the lanes of a warp.
const WARP_FUNCTIONS: [&str; 5] = ["__shfl", "__ballot", "__any", "__all_sync", "wmma"];

pub fn bodies<'s>(sources: &'s Sources, kernel: &Kernel) -> Vec<Body<'s>> {
    let signature = Signature::of(&kernel.symbol);
    let files = sources.files_with(signature.short_name());
    files
        .flat_map(|(file, source)| {
            source.kernels(&signature).map(move |function| Body { file, function })
        })
        .collect()
}

/// The numbers of one kernel: first those of its blocks, then its tiles and items.
pub fn choices<'a>(
    sources: &Sources,
    launches: &[Traced<'_>],
    kernel: &'a Kernel,
    body: &Body<'_>,
) -> Vec<(Number, Use<'a>)> {
    let tokens = body.tokens(sources);
    let is_of_warps = |word: &str| WARP_FUNCTIONS.iter().any(|start| word.starts_with(start));
    let uses_warps = tokens.words(body.function.span.clone()).any(is_of_warps);
    let arrays = body.shared_arrays(sources).into_iter().map(|(_, elements)| elements);
    let unlaunched = Use {
        kernel,
        shape: &kernel.shapes[0],
        axis: None,
        block: [const { Term::Unknown }; 3],
        bound: body.bound(sources),
        static_shared: Term::Either(arrays.collect()),
        dynamic_shared: Term::Unknown,
    };
    let is_own = |launch: &&Traced<'_>| {
        launch.kernels.iter().any(|own| std::ptr::eq(own.function, body.function))
    };
    let launches: Vec<_> = launches.iter().filter(is_own).collect();
    // It is then loaded by its name as a text, and a compiler at run time would not find the header.
    if launches.is_empty() && !body.is_named_by_host(sources) {
        return Vec::new();
    }

    let mut found = Vec::new();
    for (launch, shape) in
        launches.iter().flat_map(|launch| kernel.shapes.iter().map(move |shape| (launch, shape)))
    {
        let Some(readings) = readings_of(launch, shape) else { continue };
        let block = readings.each_ref().map(|axis| axis.first().cloned().unwrap_or(Term::Unknown));
        for (axis, reading) in readings
            .iter()
            .enumerate()
            .flat_map(|(axis, own)| own.iter().map(move |reading| (axis, reading)))
        {
            let size = i64::from(shape.block[axis]);
            let is_lanes = axis == 0 && size == WARP_THREADS && uses_warps;
            if size == 1 || is_lanes {
                continue;
            }
            let mut usage = Use {
                shape,
                block: block.clone(),
                dynamic_shared: launch.shared_bytes.clone(),
                ..unlaunched.clone()
            };
            (usage.axis, usage.block[axis]) = (Some(axis), reading.clone());
            found.extend(
                numbers_of_block(reading).into_iter().map(|number| (number.clone(), usage.clone())),
            );
        }
    }

    let dynamic_shared =
        Term::Either(launches.iter().map(|launch| launch.shared_bytes.clone()).collect());
    // A block such as `width / GROUP_SIZE` has no reading, and still has a choice.
    let blocks = launches.iter().flat_map(|launch| &launch.block);
    let computed =
        blocks.filter(|axis| matches!(axis, Term::Binary(..)) && axis.readings().is_empty());
    let in_blocks =
        computed.flat_map(Term::numbers).filter(|number| number.owner.is_some()).cloned();
    let is_size = |number: &Number| launches.iter().any(|launch| launch.grows_with(number));
    for number in
        in_blocks.chain(named_numbers(sources, body).into_iter().filter(|own| !is_size(own)))
    {
        let name = number.name().unwrap_or_default();
        let is_tile =
            launches.iter().any(|launch| launch.is_tile(&number, &unlaunched.static_shared));
        let is_new = !found.iter().any(|(other, _)| other.is_at(&number));
        if is_new && number.value > 0 && !denies_choice(name) && (suggests_choice(name) || is_tile)
        {
            found.push((
                number,
                Use { dynamic_shared: dynamic_shared.clone(), ..unlaunched.clone() },
            ));
        }
    }
    found
}

/// For each axis, the readings that give the block of `shape`. `None` if another launch made it.
fn readings_of(launch: &Traced<'_>, shape: &Shape) -> Option<[Vec<Term>; 3]> {
    let mut all = launch.block.each_ref().map(Term::readings);
    for ((readings, term), &size) in all.iter_mut().zip(&launch.block).zip(&shape.block) {
        readings.retain(|reading| reading.value() == Some(size.into()));
        if readings.is_empty() && term.value().is_some() {
            return None;
        }
    }
    Some(all)
}

/// Which numbers of one axis are the choice, as `WARPS` is in `32 * WARPS`.
fn numbers_of_block(reading: &Term) -> Vec<&Number> {
    let mut numbers = reading.numbers();
    numbers.retain(|number| !number.name().is_some_and(is_warp_size));
    let preferences: [fn(&Number) -> bool; 2] =
        [|number| number.owner.is_some(), |number| number.name().is_some_and(suggests_choice)];
    for is_preferred in preferences {
        if numbers.iter().any(|number| is_preferred(number)) {
            numbers.retain(|number| is_preferred(number));
        }
    }
    if numbers.len() > 1 {
        numbers.retain(|number| number.owner.is_some());
    }
    numbers
}

/// The named constants that a kernel reads, also in the functions that it calls.
fn named_numbers(sources: &Sources, kernel: &Body<'_>) -> Vec<Number> {
    let (mut pending, mut called) = (vec![*kernel], BTreeSet::new());
    let mut numbers: Vec<Number> = Vec::new();
    while let Some(body) = pending.pop() {
        let (tokens, mut traced) = (body.tokens(sources), BTreeSet::new());
        // From the end, where each local name has its value.
        for index in body.function.span.clone().rev().filter(|&index| tokens.is_name(index)) {
            let name = tokens.word(index);
            if matches!(tokens.before(index), "." | "->") || !traced.insert(name) {
                continue;
            }
            // Other kernels may call the same function with constants of their own.
            let span = index..index + 1;
            let term = if body.function.is_kernel {
                trace(sources, body.file, &span, 0)
            } else {
                trace_in_function(sources, body.file, &span)
            };
            for number in term.numbers() {
                if number.is_constant() && !numbers.contains(number) {
                    numbers.push(number.clone());
                }
            }
            if matches!(tokens.word(index + 1), "(" | "<") && called.insert(name) {
                for (file, source) in sources.files_with(name) {
                    let callees = source
                        .outline
                        .functions
                        .iter()
                        .filter(|own| !own.is_kernel && source.tokens.word(own.name) == name);
                    pending.extend(callees.map(|function| Body { file, function }));
                }
            }
        }
    }
    // Of the branches of an `#if`, nothing tells which was compiled.
    let is_ambiguous = |own: &Number| {
        numbers.iter().any(|other| other.name() == own.name() && other.value != own.value)
    };
    let mut certain: Vec<Number> =
        numbers.iter().filter(|own| !is_ambiguous(own)).cloned().collect();
    certain.sort_by_key(|number| (number.file, number.bytes.start));
    certain
}
