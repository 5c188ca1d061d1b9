//! Parses the attribute's arguments, and keeps the place of each for errors.

use crate::syntax::{
    Shape, Texts, advice, choice, comma_separated, error_here, flag, kernel, number, shape, text,
    texts,
};
use gpu_consts_core::tile::{Kernel, Loads};
use gpu_consts_core::{Element, Math, Shared};
use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, LitStr, Result, Token};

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

pub type Placed<T> = Option<(T, Span)>;

#[derive(Default)]
pub struct Arguments {
    pub name: Option<LitStr>,
    pub path: Option<LitStr>,
    pub env: Option<LitStr>,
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

impl Parse for Arguments {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut arguments = Self::default();
        comma_separated(input, |input| arguments.parse_one(input))?;
        Ok(arguments)
    }
}

impl Arguments {
    fn parse_one(&mut self, input: ParseStream<'_>) -> Result<()> {
        if input.peek(LitStr) {
            let name: LitStr = input.parse()?;
            return set(&mut self.name, name.span(), "the profile", name);
        }
        if !input.peek(Ident::peek_any) {
            return Err(error_here(input, "expected a profile's name in quotes, or `key = value`"));
        }
        let word = Ident::parse_any(input)?;
        let (key, span) = (&*word.to_string(), word.span());
        let has_value = input.parse::<Option<Token![=]>>()?.is_some();
        let mistake = match (KEYS.contains(&key), has_value) {
            (true, true) => return self.parse_value(input, key, span),
            (true, false) => format!("write `{key} = ...`"),
            (false, true) => format!("unknown argument `{key}`{}", advice(key, &KEYS)),
            (false, false) => {
                "a profile's name goes in quotes, as in `#[gpu_profile(\"orin\")]`".to_owned()
            }
        };
        Err(Error::new(span, mistake))
    }

    /// What follows the `=` of `key`, which stands at `span`.
    fn parse_value(&mut self, input: ParseStream<'_>, key: &str, span: Span) -> Result<()> {
        match key {
            "path" => set(&mut self.path, span, key, text(input)?),
            "env" => set(&mut self.env, span, key, text(input)?),
            "all" => set(&mut self.all, span, key, texts(input)?),
            "tuned" => set(&mut self.tuned, span, key, texts(input)?),
            "shared" => {
                set(&mut self.shared, span, key, choice(input, key, Shared::ALL, Shared::name)?)
            }
            "blocks_per_sm" => set(&mut self.blocks_per_sm, span, key, number(input)?),
            "extra_shared_bytes" => set(&mut self.extra_shared_bytes, span, key, number(input)?),
            "kernel" => set(&mut self.kernel, span, key, kernel(input)?),
            "element" => {
                set(&mut self.element, span, key, choice(input, key, Element::ALL, Element::name)?)
            }
            "math" => set(&mut self.math, span, key, choice(input, key, Math::ALL, Math::name)?),
            "cold" => set(&mut self.cold, span, key, flag(input)?),
            "causal" => set(&mut self.causal, span, key, flag(input)?),
            "loads" => {
                set(&mut self.loads, span, key, choice(input, key, Loads::ALL, Loads::name)?)
            }
            "splits" => set(&mut self.splits, span, key, number(input)?),
            "shape" => set(&mut self.shape, span, key, shape(input)?),
            _ => unreachable!("each of KEYS has an arm"),
        }
    }
}

fn set<T>(slot: &mut Option<T>, span: Span, name: &str, value: T) -> Result<()> {
    match slot.replace(value) {
        Some(_) => Err(Error::new(span, format!("{name} is given twice; remove one"))),
        None => Ok(()),
    }
}
