//! What a kernel's own text says of its block and its shared memory.

use super::outline::Function;
use super::sources::Sources;
use super::term::{Number, Operator, Term};
use super::tokens::{Span, Tokens};
use super::trace::{trace, trace_in_function};
use super::words::{denies_choice, suggests_choice};
use std::collections::BTreeSet;

/// A kernel's definition.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub file: usize,
    pub function: &'a Function,
}

impl Body<'_> {
    pub fn tokens<'s>(&self, sources: &'s Sources) -> &'s Tokens {
        &sources.files[self.file].tokens
    }

    pub fn name<'s>(&self, sources: &'s Sources) -> &'s str {
        self.tokens(sources).word(self.function.name)
    }

    pub fn is_named_by_host(&self, sources: &Sources) -> bool {
        sources.files.iter().any(|source| {
            let mut functions = source.outline.functions.iter().filter(|own| !own.is_kernel);
            functions.any(|own| source.tokens.has(own.name..own.span.end, self.name(sources)))
        })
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

    /// The numbers that its own body reads by a name that suggests a choice.
    pub fn named_choices(&self, sources: &Sources) -> Vec<Number> {
        let (tokens, mut seen) = (self.tokens(sources), BTreeSet::new());
        // From the end, where each local name has its value.
        let names = self.function.span.clone().rev().filter(|&index| {
            let word = tokens.word(index);
            tokens.is_name(index)
                && seen.insert(word)
                && suggests_choice(word)
                && !denies_choice(word)
        });
        let terms = names.map(|index| trace_in_function(sources, self.file, &(index..index + 1)));
        terms
            .filter_map(|term| term.number().filter(|number| number.is_constant()).cloned())
            .collect()
    }

    /// The numbers that repeat its block: its bound, and the lengths of arrays with an element for
    /// each thread.
    pub fn thread_counts(&self, sources: &Sources) -> Vec<Number> {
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
