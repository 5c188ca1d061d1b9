//! Parses the attribute's arguments, and keeps the place of each for errors.

use crate::cursor::{Cursor, Text};
use crate::error::{Error, Result};
use gpu_consts_core::internal::Parameter;
use gpu_consts_core::tile::{Kernel, Loads, Request};
use gpu_consts_core::{Element, Math, Shared};
use gpu_consts_data::{did_you_mean, full_shape, kernel_names, kind_named};
use proc_macro::{Delimiter, Span, TokenStream};

const KEYS: [&str; 15] = [
    "path",
    "env",
    "all",
    "tuned",
    "shared",
    "blocks_per_sm",
    "extra_shared_bytes",
    "kernel",
    "element",
    "math",
    "shape",
    "cold",
    "causal",
    "loads",
    "splits",
];
const SHAPE_USAGE: &str =
    "write `shape = (m, n, k)`; a transpose or stencil takes (m, n), and a stream (n)";
const NUMBER_USAGE: &str =
    "expected a literal whole number from 0 up; a macro cannot evaluate expressions";

pub type Placed<T> = Option<(T, Span)>;

#[derive(Default)]
pub struct Arguments {
    pub name: Option<Text>,
    pub path: Option<Text>,
    pub env: Option<Text>,
    pub all: Option<Texts>,
    pub tuned: Option<Texts>,
    pub shared: Placed<Shared>,
    pub blocks_per_sm: Placed<usize>,
    pub extra_shared_bytes: Placed<usize>,
    /// `kernel = none` is `None` within.
    pub kernel: Placed<Option<Kernel>>,
    pub element: Placed<Element>,
    pub math: Placed<Math>,
    pub shape: Placed<Shape>,
    pub cold: Placed<bool>,
    pub causal: Placed<bool>,
    pub loads: Placed<Loads>,
    pub splits: Placed<usize>,
}

#[derive(Clone)]
pub struct Shape {
    /// With a range of rows, its start. The first size is its end.
    least_rows: Option<usize>,
    sizes: Vec<usize>,
}

/// One text in quotes, or a list of them.
pub struct Texts {
    pub items: Vec<Text>,
    pub is_list: bool,
    pub span: Span,
}

impl Arguments {
    pub fn parse(tokens: TokenStream) -> Result<Self> {
        let mut arguments = Self::default();
        Cursor::new(tokens, Span::call_site()).for_each_item(|input| arguments.parse_one(input))?;
        Ok(arguments)
    }

    pub fn request(&self) -> Result<Request> {
        let kernel = match (self.kernel, &self.tuned) {
            (Some((Some(_), span)), Some(_)) => {
                return Err(Error::new(span, "`tuned` takes the place of a tile; remove `kernel`"));
            }
            (Some((kernel, _)), _) => kernel,
            (None, Some(_)) => None,
            (None, None) => Some(Kernel::Gemm),
        };
        let request = kernel.map_or(Request::without_tile(), Request::new);
        let request = apply(request, self.shared, Request::shared);
        let request = apply(request, self.blocks_per_sm, Request::blocks_per_sm);
        let request = apply(request, self.extra_shared_bytes, Request::extra_shared_bytes);
        let request = apply(request, self.element, Request::element);
        let request = apply(request, self.math, Request::math);
        let request = apply(request, self.cold, Request::cold);
        let request = apply(request, self.causal, Request::causal);
        let request = apply(request, self.loads, Request::loads);
        let request = apply(request, self.splits, Request::splits);
        let Some((Shape { least_rows, sizes }, span)) = &self.shape else { return Ok(request) };
        let kind = kernel.and_then(|kernel| kind_named(kernel.name()));
        let [m, n, k] = full_shape(kind, sizes).map_err(|message| Error::new(*span, message))?;
        let request = request.shape(m, n, k);
        Ok(least_rows.map_or(request, |rows| request.least_rows(rows)))
    }

    fn parse_one(&mut self, input: &mut Cursor) -> Result<()> {
        if let Some(name) = input.take_text() {
            return set(&mut self.name, name.span, "the profile", name);
        }
        let span = input.span();
        let Some(name) = input.take_word() else {
            return Err(input.error("expected a profile's name in quotes, or `key = value`"));
        };
        if !KEYS.contains(&&*name) {
            let message = if input.is_at("=") {
                format!("unknown argument `{name}`{}", advice(&name, &KEYS))
            } else {
                "a profile's name goes in quotes, as in `#[gpu_profile(\"orin\")]`".to_owned()
            };
            return Err(Error::new(span, message));
        }
        if !input.take_signs("=") {
            return Err(Error::new(span, format!("write `{name} = ...`")));
        }
        match &*name {
            "path" => set(&mut self.path, span, &name, text(input)?),
            "env" => set(&mut self.env, span, &name, text(input)?),
            "all" => set(&mut self.all, span, &name, texts(input)?),
            "tuned" => set(&mut self.tuned, span, &name, texts(input)?),
            "shared" => {
                set(&mut self.shared, span, &name, choice(input, &name, Shared::ALL, Shared::name)?)
            }
            "blocks_per_sm" => set(&mut self.blocks_per_sm, span, &name, number(input)?),
            "extra_shared_bytes" => set(&mut self.extra_shared_bytes, span, &name, number(input)?),
            "kernel" => set(&mut self.kernel, span, &name, kernel(input)?),
            "element" => set(
                &mut self.element,
                span,
                &name,
                choice(input, &name, Element::ALL, Element::name)?,
            ),
            "math" => {
                set(&mut self.math, span, &name, choice(input, &name, Math::ALL, Math::name)?)
            }
            "cold" => set(&mut self.cold, span, &name, flag(input)?),
            "causal" => set(&mut self.causal, span, &name, flag(input)?),
            "loads" => {
                set(&mut self.loads, span, &name, choice(input, &name, Loads::ALL, Loads::name)?)
            }
            "splits" => set(&mut self.splits, span, &name, number(input)?),
            _ => set(&mut self.shape, span, &name, shape(input)?),
        }
    }
}

fn apply<T>(request: Request, argument: Placed<T>, setter: fn(Request, T) -> Request) -> Request {
    argument.map_or(request, |(value, _)| setter(request, value))
}

fn set<T>(slot: &mut Option<T>, span: Span, name: &str, value: T) -> Result<()> {
    match slot.replace(value) {
        Some(_) => Err(Error::new(span, format!("{name} is given twice; remove one"))),
        None => Ok(()),
    }
}

fn advice(typed: &str, known: &[&str]) -> String {
    match did_you_mean(typed, known) {
        suggestion if suggestion.is_empty() => format!("; use one of {}", known.join(", ")),
        suggestion => suggestion,
    }
}

fn text(input: &mut Cursor) -> Result<Text> {
    input.take_text().ok_or_else(|| input.error("expected text in quotes"))
}

fn texts(input: &mut Cursor) -> Result<Texts> {
    let Some((mut inner, span)) = input.take_group(Delimiter::Bracket) else {
        let item = text(input)?;
        return Ok(Texts { span: item.span, items: vec![item], is_list: false });
    };
    let mut items = Vec::new();
    inner.for_each_item(|input| text(input).map(|item| items.push(item)))?;
    if items.is_empty() {
        return Err(Error::new(span, "the list is empty; name at least one"));
    }
    Ok(Texts { items, is_list: true, span })
}

fn number(input: &mut Cursor) -> Result<(usize, Span)> {
    let span = input.span();
    match input.take_number() {
        Some(value) if input.is_empty() || input.is_at(",") => Ok((value, span)),
        _ => Err(Error::new(span, NUMBER_USAGE)),
    }
}

fn flag(input: &mut Cursor) -> Result<(bool, Span)> {
    let span = input.span();
    match input.take_word().as_deref() {
        Some("true") => Ok((true, span)),
        Some("false") => Ok((false, span)),
        _ => Err(Error::new(span, "expected `true` or `false`")),
    }
}

/// One of `all`, with or without quotes.
fn choice<T: Copy>(
    input: &mut Cursor,
    key: &str,
    all: &[T],
    name_of: fn(T) -> &'static str,
) -> Result<(T, Span)> {
    let span = input.span();
    let word = match input.take_text() {
        Some(text) => text.value,
        None => input.take_word().unwrap_or_default(),
    };
    let names: Vec<&str> = all.iter().map(|&value| name_of(value)).collect();
    match names.iter().position(|&name| name == word) {
        Some(index) => Ok((all[index], span)),
        None if input.is_at("-") => Err(Error::new(span, "a value with a hyphen goes in quotes")),
        None => {
            Err(Error::new(span, format!("`{key}` cannot be {word:?}{}", advice(&word, &names))))
        }
    }
}

fn kernel(input: &mut Cursor) -> Result<(Option<Kernel>, Span)> {
    let (name, span) = choice(input, "kernel", &kernel_names(), |name| name)?;
    let kind = kind_named(name);
    let (value, span) = match kind.and_then(|kind| kind.parameter.as_ref()) {
        Some(parameter) => parameter_value(input, name, span, parameter)?,
        None => match input.take_group(Delimiter::Parenthesis) {
            Some((_, span)) => {
                return Err(Error::new(span, format!("`{name}` takes no arguments")));
            }
            None => (0, span),
        },
    };
    Ok((kind.map(|kind| (kind.new)(value)), span))
}

/// The `(radius = 2)` after the kernel `name`, which stands at `span`.
fn parameter_value(
    input: &mut Cursor,
    name: &str,
    span: Span,
    parameter: &Parameter,
) -> Result<(usize, Span)> {
    let Parameter { key, example, .. } = parameter;
    let usage = |span: Span| Error::new(span, format!("write `{name}({key} = {example})`"));
    let (mut inner, _) = input.take_group(Delimiter::Parenthesis).ok_or_else(|| usage(span))?;
    let key_span = inner.span();
    if inner.take_word().as_deref() != Some(key) || !inner.take_signs("=") {
        return Err(usage(key_span));
    }
    let value = number(&mut inner)?;
    inner.take_signs(",");
    if inner.is_empty() {
        Ok(value)
    } else {
        Err(inner.error("the problem's size goes in `shape`"))
    }
}

fn shape(input: &mut Cursor) -> Result<(Shape, Span)> {
    let (mut inner, span) =
        input.take_group(Delimiter::Parenthesis).ok_or_else(|| input.error(SHAPE_USAGE))?;
    let least_rows = range_start(&mut inner)?;
    let mut sizes = Vec::new();
    inner.for_each_item(|input| number(input).map(|(size, _)| sizes.push(size)))?;
    Ok((Shape { least_rows, sizes }, span))
}

/// The `1..=` of a range of rows.
fn range_start(input: &mut Cursor) -> Result<Option<usize>> {
    if input.has_after(1, "..=") {
        let least_rows = input.take_number().ok_or_else(|| input.error(NUMBER_USAGE))?;
        input.take_signs("..=");
        Ok(Some(least_rows))
    } else if input.is_at("..") || input.has_after(1, "..") {
        Err(input.error("a range of rows includes both of its ends, as in `1..=16384`"))
    } else {
        Ok(None)
    }
}
