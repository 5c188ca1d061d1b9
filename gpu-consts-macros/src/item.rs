//! Finds where in the annotated item the constants go. The item itself stays as tokens, since
//! parsing it would need all of syn.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, Result};

const USAGE: &str =
    "`#[gpu_profile]` goes on an inline `mod`, a `fn` with a body, or a unit `struct`";

pub enum Item {
    Module(Braced),
    Function(Braced),
    Struct(Ident),
}

/// An item that ends in braces.
pub struct Braced {
    head: Vec<TokenTree>,
    body: Group,
}

impl Item {
    pub fn find(item: &TokenStream) -> Result<Item> {
        let tokens: Vec<TokenTree> = item.clone().into_iter().collect();
        let is_keyword = |token: &TokenTree| {
            let words =
                ["mod", "fn", "struct", "enum", "impl", "trait", "type", "static", "use", "union"];
            matches!(token, TokenTree::Ident(word) if words.contains(&&*word.to_string()))
        };
        let Some(at) = tokens.iter().position(is_keyword) else {
            return Err(Error::new(Span::call_site(), USAGE));
        };
        let refusal = Error::new(tokens[at].span(), USAGE);
        match (&*tokens[at].to_string(), &tokens[at + 1..]) {
            ("mod", _) => Braced::split(tokens).map(Item::Module).ok_or(refusal),
            ("fn", _) => Braced::split(tokens).map(Item::Function).ok_or(refusal),
            ("struct", [TokenTree::Ident(name), TokenTree::Punct(_)]) => {
                Ok(Item::Struct(name.clone()))
            }
            _ => Err(refusal),
        }
    }
}

impl Braced {
    fn split(mut head: Vec<TokenTree>) -> Option<Self> {
        let TokenTree::Group(body) = head.pop()? else { return None };
        match body.delimiter() {
            Delimiter::Brace => Some(Self { head, body }),
            // A `$body:block` of a declarative macro arrives in an invisible group.
            Delimiter::None => Self::split(head.into_iter().chain(body.stream()).collect()),
            _ => None,
        }
    }

    /// The item with `first` at the start of its body, after any `#![inner]` attributes.
    pub fn starting_with(self, first: TokenStream) -> TokenStream {
        let tokens: Vec<TokenTree> = self.body.stream().into_iter().collect();
        let is_inner_attribute = |three: &&[TokenTree]| {
            matches!(three, [TokenTree::Punct(hash), TokenTree::Punct(bang), _]
                if (hash.as_char(), bang.as_char()) == ('#', '!'))
        };
        let (attributes, rest) =
            tokens.split_at(3 * tokens.chunks(3).take_while(is_inner_attribute).count());
        let mut body = Group::new(Delimiter::Brace, quote!(#(#attributes)* #first #(#rest)*));
        body.set_span(self.body.span());
        let head = self.head;
        quote!(#(#head)* #body)
    }
}
