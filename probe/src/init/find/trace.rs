//! Follows an expression through macros, variables and calls to the numbers that make it.

use super::outline::{Definition, Function, Kind, array_axis, parameter_name};
use super::sources::Sources;
use super::term::{Number, Operator, Term, literal};
use super::tokens::{Span, Tokens};

/// The steps of one trace, since each name may have many definitions.
const MAX_STEPS: usize = 400;
/// It ends definitions that refer to each other, and bounds the stack.
const MAX_DEPTH: usize = 32;
/// From the loosest to the tightest.
const PRECEDENCE: [&[&str]; 4] = [
    &["&&", "||", "==", "!=", "<=", ">=", "&", "|", "^"],
    &["<", ">"],
    &["+", "-"],
    &["*", "/", "%"],
];
/// A function of two arguments with one of these in its name divides them and rounds up.
const DIVISION_WORDS: [&str; 4] = ["div", "ceil", "blocks", "grid"];
/// The ends of the names of casts and roundings.
const CONVERSIONS: [&str; 9] =
    ["int", "unsigned", "long", "float", "double", "_cast", "ceil", "ceilf", "floor"];

/// The value of the expression at `span`. Of a `dim3` it is that of `axis`.
pub fn trace(sources: &Sources, file: usize, span: &Span, axis: usize) -> Term {
    Tracer { sources, follows_calls: true, steps_left: MAX_STEPS, depth: 0 }.term(
        file,
        span.clone(),
        axis,
    )
}

/// The same for a scalar, where the parameters of its function count as unknown.
pub fn trace_in_function(sources: &Sources, file: usize, span: &Span) -> Term {
    Tracer { sources, follows_calls: false, steps_left: MAX_STEPS, depth: 0 }.term(
        file,
        span.clone(),
        0,
    )
}

struct Tracer<'a> {
    sources: &'a Sources,
    follows_calls: bool,
    steps_left: usize,
    depth: usize,
}

impl<'a> Tracer<'a> {
    fn tokens(&self, file: usize) -> &'a Tokens {
        &self.sources.files[file].tokens
    }

    fn term(&mut self, file: usize, span: Span, axis: usize) -> Term {
        if span.is_empty() || self.steps_left == 0 || self.depth == MAX_DEPTH {
            return Term::Unknown;
        }
        self.steps_left -= 1;
        self.depth += 1;
        let term = self.operation(file, span, axis);
        self.depth -= 1;
        term
    }

    /// Splits an expression at its loosest operator.
    fn operation(&mut self, file: usize, span: Span, axis: usize) -> Term {
        let tokens = self.tokens(file);
        let outer = outer_tokens(tokens, &span);
        let first = |sign: &str| outer.iter().copied().find(|&index| tokens.word(index) == sign);
        if let (Some(question), Some(colon)) = (first("?"), first(":")) {
            let condition = self.term(file, span.start..question, 0);
            return Term::Either(vec![
                self.term(file, question + 1..colon, axis),
                self.term(file, colon + 1..span.end, axis),
                Term::binary(Operator::Other, condition, Term::Unknown),
            ]);
        }
        for signs in PRECEDENCE {
            let Some(&at) = outer.iter().rfind(|&&index| signs.contains(&tokens.word(index)))
            else {
                continue;
            };
            let (operator, left_end) = match (tokens.before(at), tokens.word(at)) {
                ("<", "<") => (Operator::ShiftLeft, at - 1),
                (_, "+") => (Operator::Add, at),
                (_, "-") => (Operator::Subtract, at),
                (_, "*") => (Operator::Multiply, at),
                (_, "/") => (Operator::Divide, at),
                (_, "%") => (Operator::Remainder, at),
                _ => (Operator::Other, at),
            };
            let left = self.term(file, span.start..left_end, axis);
            return Term::binary(operator, left, self.term(file, at + 1..span.end, axis));
        }
        self.operand(file, &outer, span, axis)
    }

    /// An expression without an operator.
    fn operand(&mut self, file: usize, outer: &[usize], span: Span, axis: usize) -> Term {
        let tokens = self.tokens(file);
        let words: Vec<&str> = outer.iter().map(|&index| tokens.word(index)).collect();
        let last = outer[outer.len() - 1];
        let arguments = || tokens.list(tokens.inside(last).unwrap_or_default());
        match words[..] {
            ["(" | "{"] => self.dimension(file, &arguments(), axis),
            // A cast.
            ["(", ..] => self.term(file, outer[1]..span.end, axis),
            [_, "::", _, ..] => self.term(file, outer[2]..span.end, axis),
            ["::", _, ..] => self.term(file, outer[1]..span.end, axis),
            [name, "(" | "{"] => self.call(file, name, &arguments(), axis),
            [_, ".", "x"] if axis == 0 => self.name(file, span.start, 0),
            [_, ".", "y"] if axis == 0 => self.name(file, span.start, 1),
            [_, ".", "z"] if axis == 0 => self.name(file, span.start, 2),
            [_, "["] if axis == 0 => array_axis(tokens, span.start)
                .map_or(Term::Unknown, |axis| self.name(file, span.start, axis)),
            [.., "." | "->", field] => self.field(field, axis),
            [_] if tokens.is_name(last) => self.name(file, last, axis),
            [word] if axis == 0 => literal(word).map_or(Term::Unknown, |(value, suffix)| {
                let (bytes, suffix) = (tokens.bytes(&span), suffix.to_owned());
                Term::Number(Number { file, bytes, value, suffix, owner: None })
            }),
            _ => Term::Unknown,
        }
    }

    fn call(&mut self, file: usize, name: &str, arguments: &[Span], axis: usize) -> Term {
        let name = name.to_lowercase();
        match arguments {
            _ if name == "sizeof" => Term::Unknown,
            _ if name == "dim3" => self.dimension(file, arguments, axis),
            // Between integers, the division has already rounded down.
            [only] if name.contains("ceil") && has_float(self.tokens(file), only) => {
                match self.term(file, only.clone(), axis) {
                    Term::Binary(Operator::Divide, left, right) => {
                        Term::Binary(Operator::DivideUp, left, right)
                    }
                    other => other,
                }
            }
            [only]
                if name.ends_with("_t") || CONVERSIONS.iter().any(|word| name.ends_with(word)) =>
            {
                self.term(file, only.clone(), axis)
            }
            // Another function may give its argument, or anything else.
            [only] => Term::Either(vec![self.term(file, only.clone(), axis), Term::Unknown]),
            [left, right] => {
                let [left, right] = [left, right].map(|span| self.term(file, span.clone(), axis));
                if name.ends_with("min") || name.ends_with("max") {
                    Term::Either(vec![left, right])
                } else if DIVISION_WORDS.iter().any(|word| name.contains(word)) {
                    Term::binary(Operator::DivideUp, left, right)
                } else {
                    Term::Unknown
                }
            }
            _ => Term::Unknown,
        }
    }

    /// One axis of a `dim3` with these arguments. A single one may itself be a `dim3`.
    fn dimension(&mut self, file: usize, arguments: &[Span], axis: usize) -> Term {
        match arguments {
            [only] => self.term(file, only.clone(), axis),
            _ => self.term(file, arguments.get(axis).cloned().unwrap_or_default(), 0),
        }
    }

    fn name(&mut self, file: usize, token: usize, axis: usize) -> Term {
        let source = &self.sources.files[file];
        let (name, offsets) = (source.tokens.word(token), source.offsets_of(token));
        Term::either(
            offsets.into_iter().map(|offset| self.name_at(file, name, offset, axis)).collect(),
        )
    }

    /// Types are unknown, so it may be any field of this name.
    fn field(&mut self, name: &str, axis: usize) -> Term {
        let is_field = |own: &Definition| {
            matches!(own.kind, Kind::Field | Kind::Assignment) || !own.is_in_function
        };
        let found = self.everywhere(name, axis, is_field);
        Term::either(
            found.into_iter().map(|(file, own)| self.definition(file, own, axis)).collect(),
        )
    }

    /// A local variable comes first, then a parameter, then what stands outside of functions.
    fn name_at(&mut self, file: usize, name: &str, offset: usize, axis: usize) -> Term {
        let source = &self.sources.files[file];
        let (tokens, outline) = (&source.tokens, &source.outline);
        let mut terms = Vec::new();
        if let Some(function) = outline.function_at(tokens, offset) {
            let is_earlier = |own: &&Definition| {
                let is_complete =
                    own.values.last().is_some_and(|value| tokens.offset(value.end) <= offset);
                function.span.contains(&own.name) && own.kind != Kind::Field && is_complete
            };
            for own in self.definitions(file, name, axis).filter(is_earlier).rev() {
                let is_in_scope = own.scope.contains(&offset);
                if is_in_scope || matches!(own.kind, Kind::Assignment | Kind::Axis(_)) {
                    terms.push(self.definition(file, own, axis));
                }
                let is_under_if = matches!(tokens.before(own.name), ")" | "else");
                if is_in_scope && !is_under_if {
                    return Term::either(terms);
                }
            }
            if let Some(arguments) = self.parameter(file, function, name, axis) {
                terms.push(arguments);
                return Term::either(terms);
            }
        }
        terms.extend(self.globals(file, name, offset, axis));
        Term::either(terms)
    }

    fn definitions(
        &self,
        file: usize,
        name: &str,
        axis: usize,
    ) -> impl DoubleEndedIterator<Item = &'a Definition> + use<'a> {
        let all = self.sources.files[file].outline.definitions.get(name).into_iter().flatten();
        all.filter(move |own| !matches!(own.kind, Kind::Axis(other) if other != axis))
    }

    fn everywhere(
        &self,
        name: &str,
        axis: usize,
        is_wanted: fn(&Definition) -> bool,
    ) -> Vec<(usize, &'a Definition)> {
        let in_file = |(file, _)| self.definitions(file, name, axis).map(move |own| (file, own));
        self.sources.files_with(name).flat_map(in_file).filter(|(_, own)| is_wanted(own)).collect()
    }

    /// Those in the nearest circle that has any: in scope, in the file, in its includes, anywhere.
    fn globals(&mut self, file: usize, name: &str, offset: usize, axis: usize) -> Vec<Term> {
        let mut found = self.everywhere(name, axis, |own| !own.is_in_function);
        let included = &self.sources.closures[file];
        let circle = |&(other, own): &(usize, &Definition)| {
            let is_in_scope = other == file && own.scope.contains(&offset);
            (!is_in_scope, other != file, !included.contains(&other))
        };
        let nearest = found.iter().map(circle).min();
        found.retain(|own| Some(circle(own)) == nearest);
        found.into_iter().map(|(other, own)| self.definition(other, own, axis)).collect()
    }

    /// What the calls of `function` pass, if it has a parameter of this name.
    fn parameter(
        &mut self,
        file: usize,
        function: &Function,
        name: &str,
        axis: usize,
    ) -> Option<Term> {
        let tokens = self.tokens(file);
        let position = |spans: &[Span]| {
            spans.iter().position(|span| tokens.word(parameter_name(tokens, span)) == name)
        };
        let in_template = position(&function.template_parameters);
        let place = in_template.or(position(&function.parameters))?;
        let declared = if in_template.is_some() {
            &function.template_parameters
        } else {
            &function.parameters
        };
        let default = parameter_name(tokens, &declared[place]) + 2..declared[place].end;

        if !self.follows_calls {
            return Some(Term::Unknown);
        }
        let mut terms = Vec::new();
        let callee = tokens.word(function.name);
        for (caller, source) in self.sources.files_with(callee) {
            for call in source.outline.calls.get(callee).into_iter().flatten() {
                let passed =
                    if in_template.is_some() { &call.template_arguments } else { &call.arguments };
                terms.push(match passed.get(place) {
                    Some(span) => self.term(caller, span.clone(), axis),
                    None => self.term(file, default.clone(), axis),
                });
            }
        }
        // Calls with different numbers are a sweep or a dispatch, in which no number is a choice.
        let is_bare = |term: &Term| term.number().is_some_and(|number| number.owner.is_none());
        let bare: Vec<_> = terms.iter().filter(|term| is_bare(term)).map(Term::value).collect();
        if bare.iter().any(|value| *value != bare[0]) {
            terms.retain(|term| !is_bare(term));
        }
        Some(Term::either(terms))
    }

    fn definition(&mut self, file: usize, definition: &Definition, axis: usize) -> Term {
        if self.steps_left == 0 {
            return Term::Unknown;
        }
        let tokens = self.tokens(file);
        let axis = if matches!(definition.kind, Kind::Axis(_)) { 0 } else { axis };
        let term = self.dimension(file, &definition.values, axis);
        let [span] = &definition.values[..] else { return term };
        let head = tokens.statement_start(definition.name)..definition.name;
        let is_scalar =
            !tokens.has(head.clone(), "dim3") && !matches!(definition.kind, Kind::Axis(_));
        let is_literal =
            !span.clone().any(|index| tokens.is_name(index) || tokens.word(index) == ",");
        if !is_scalar || !is_literal || span.is_empty() {
            return term;
        }
        let owner = Some((tokens.word(definition.name).to_owned(), definition.kind));
        let has_own_type = definition.kind != Kind::Macro && !tokens.has(head, "auto");
        // Without brackets, `x / NAME` would change with `#define NAME 16 * 16`.
        let is_one_value = definition.kind != Kind::Macro || tokens.skip(span.start) == span.end;
        let bytes = tokens.bytes(span);
        let is_plain =
            tokens.text(bytes.clone()).bytes().all(|byte| b"0123456789 ()*+<".contains(&byte));
        match (term.number(), term.value()) {
            (Some(number), _) => {
                let suffix = if has_own_type { String::new() } else { number.suffix.clone() };
                Term::Number(Number { owner, suffix, ..number.clone() })
            }
            (None, Some(value)) if is_one_value && is_plain => {
                Term::Number(Number { file, bytes, value, suffix: String::new(), owner })
            }
            _ => term,
        }
    }
}

/// Whether `span` has a cast to a floating-point type, or a literal of one.
fn has_float(tokens: &Tokens, span: &Span) -> bool {
    let is_literal = |word: &str| literal(word).is_some_and(|(_, suffix)| suffix.starts_with('.'));
    tokens.words(span.clone()).any(|word| matches!(word, "float" | "double") || is_literal(word))
}

/// The tokens of `span` that lie in no brackets, without the arguments of templates. `span` is not
/// empty, and neither are they.
fn outer_tokens(tokens: &Tokens, span: &Span) -> Vec<usize> {
    let next = |&index: &usize| {
        let template = tokens
            .template_arguments(index + 1)
            .filter(|inside| tokens.is_name(index) && inside.end < span.end);
        Some(template.map_or(tokens.skip(index), |inside| inside.end + 1))
    };
    std::iter::successors(Some(span.start), next).take_while(|&index| index < span.end).collect()
}
