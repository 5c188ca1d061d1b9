//! The kinds of value that stand after an argument's `=`.

use gpu_consts_core::internal::Parameter;
use gpu_consts_core::tile::Kernel;
use gpu_consts_data::{did_you_mean, kernel_names, kind_named};
use proc_macro2::{Delimiter, Span};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Ident, LitBool, LitInt, LitStr, Result, Token, bracketed, parenthesized, token};

const SHAPE_USAGE: &str =
    "write `shape = (m, n, k)`; a transpose or stencil takes (m, n), and a stream (n)";
const NUMBER_USAGE: &str =
    "expected a literal whole number from 0 up; a macro cannot evaluate expressions";

#[derive(Clone)]
pub struct Shape {
    /// With a range of rows, its start. The first size is its end.
    pub least_rows: Option<usize>,
    pub sizes: Vec<usize>,
}

/// One text in quotes, or a list of them.
pub struct Texts {
    pub items: Vec<LitStr>,
    pub is_list: bool,
    pub span: Span,
}

/// Reads all that is left. Unlike syn's `parse_terminated`, it takes a closure.
pub fn comma_separated<T>(
    input: ParseStream<'_>,
    mut read: impl FnMut(ParseStream<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut items = Vec::new();
    while !input.is_empty() {
        items.push(read(input)?);
        if !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
            return Err(error_here(input, "expected `,`"));
        }
    }
    Ok(items)
}

pub fn text(input: ParseStream<'_>) -> Result<LitStr> {
    let span = next_span(input);
    input.parse().map_err(|_| Error::new(span, "expected text in quotes"))
}

pub fn texts(input: ParseStream<'_>) -> Result<Texts> {
    let span = next_span(input);
    if !input.peek(token::Bracket) {
        return Ok(Texts { items: vec![text(input)?], is_list: false, span });
    }
    let list;
    bracketed!(list in input);
    let items = comma_separated(&list, text)?;
    if items.is_empty() {
        return Err(Error::new(span, "the list is empty; name at least one"));
    }
    Ok(Texts { items, is_list: true, span })
}

pub fn number(input: ParseStream<'_>) -> Result<(usize, Span)> {
    let span = next_span(input);
    let value = whole_number(input)?;
    let is_alone = input.is_empty() || input.peek(Token![,]);
    if is_alone { Ok((value, span)) } else { Err(Error::new(span, NUMBER_USAGE)) }
}

fn whole_number(input: ParseStream<'_>) -> Result<usize> {
    let span = next_span(input);
    let value = input.parse().and_then(|literal: LitInt| literal.base10_parse());
    value.map_err(|_| Error::new(span, NUMBER_USAGE))
}

pub fn flag(input: ParseStream<'_>) -> Result<(bool, Span)> {
    let span = next_span(input);
    let flag: LitBool =
        input.parse().map_err(|_| Error::new(span, "expected `true` or `false`"))?;
    Ok((flag.value, span))
}

/// One of `all`, with or without quotes.
pub fn choice<T: Copy>(
    input: ParseStream<'_>,
    key: &str,
    all: &[T],
    name_of: fn(T) -> &'static str,
) -> Result<(T, Span)> {
    let span = next_span(input);
    let word = if input.peek(LitStr) {
        text(input)?.value()
    } else {
        Ident::parse_any(input).map(|word| word.to_string()).unwrap_or_default()
    };
    let names: Vec<&str> = all.iter().map(|&value| name_of(value)).collect();
    match names.iter().position(|&name| name == word) {
        Some(index) => Ok((all[index], span)),
        None if input.peek(Token![-]) => {
            Err(Error::new(span, "a value with a hyphen goes in quotes"))
        }
        None => {
            Err(Error::new(span, format!("`{key}` cannot be {word:?}{}", advice(&word, &names))))
        }
    }
}

/// `none` is `None`.
pub fn kernel(input: ParseStream<'_>) -> Result<(Option<Kernel>, Span)> {
    let (name, span) = choice(input, "kernel", &kernel_names(), |name| name)?;
    let kind = kind_named(name);
    let (value, span) = match kind.and_then(|kind| kind.parameter.as_ref()) {
        Some(parameter) => parameter_value(input, name, span, parameter)?,
        None if input.peek(token::Paren) => {
            return Err(error_here(input, &format!("`{name}` takes no arguments")));
        }
        None => (0, span),
    };
    Ok((kind.map(|kind| (kind.new)(value)), span))
}

/// The `(radius = 2)` after the kernel `name`, which stands at `span`.
fn parameter_value(
    input: ParseStream<'_>,
    name: &str,
    span: Span,
    parameter: &Parameter,
) -> Result<(usize, Span)> {
    let Parameter { key, example, .. } = parameter;
    let usage = |span: Span| Error::new(span, format!("write `{name}({key} = {example})`"));
    if !input.peek(token::Paren) {
        return Err(usage(span));
    }
    let inner;
    parenthesized!(inner in input);
    let key_span = next_span(&inner);
    let has_key = inner.parse::<Ident>().is_ok_and(|given| given == key);
    if !has_key || inner.parse::<Token![=]>().is_err() {
        return Err(usage(key_span));
    }
    let value = number(&inner)?;
    inner.parse::<Option<Token![,]>>()?;
    if !inner.is_empty() {
        return Err(error_here(&inner, "the problem's size goes in `shape`"));
    }
    Ok(value)
}

pub fn shape(input: ParseStream<'_>) -> Result<(Shape, Span)> {
    let span = next_span(input);
    if !input.peek(token::Paren) {
        return Err(Error::new(span, SHAPE_USAGE));
    }
    let inner;
    parenthesized!(inner in input);
    let least_rows = range_start(&inner)?;
    let sizes = comma_separated(&inner, number)?;
    Ok((Shape { least_rows, sizes: sizes.into_iter().map(|(size, _)| size).collect() }, span))
}

/// The `1..=` of a range of rows.
fn range_start(input: ParseStream<'_>) -> Result<Option<usize>> {
    if input.peek2(Token![..=]) {
        let least_rows = whole_number(input)?;
        input.parse::<Token![..=]>()?;
        Ok(Some(least_rows))
    } else if input.peek(Token![..]) || input.peek2(Token![..]) {
        Err(error_here(input, "a range of rows includes both of its ends, as in `1..=16384`"))
    } else {
        Ok(None)
    }
}

/// What to add to a message about `typed`, which is none of `known`.
pub fn advice(typed: &str, known: &[&str]) -> String {
    match did_you_mean(typed, known) {
        suggestion if suggestion.is_empty() => format!("; use one of {}", known.join(", ")),
        suggestion => suggestion,
    }
}

/// At the next token. syn's own `error` would add to the message at the end of the input.
pub fn error_here(input: ParseStream<'_>, message: &str) -> Error {
    Error::new(next_span(input), message)
}

/// Of the next token, or of a whole group. Where a declarative macro passes on a `$value`, which
/// arrives in an invisible group, it is that of what its caller wrote.
fn next_span(input: ParseStream<'_>) -> Span {
    let mut cursor = input.cursor();
    while let Some((inside, ..)) = cursor.group(Delimiter::None) {
        cursor = inside;
    }
    cursor.token_tree().map_or(input.span(), |(token, _)| token.span())
}
