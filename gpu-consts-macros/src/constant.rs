//! One `const` item as tokens, and the way from the source that `probe emit --lang rust` shares.

use gpu_consts_data::Owner;
use gpu_consts_data::render::rust;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

pub struct Constant {
    pub name: Ident,
    pub rust_type: TokenStream,
    pub value: TokenStream,
    /// One line of Markdown.
    pub doc: String,
    pub owner: Owner,
}

impl Constant {
    /// What an `impl Gpu` has of it.
    pub fn in_trait(&self) -> Option<TokenStream> {
        let Self { name, rust_type, value, .. } = self;
        match self.owner {
            Owner::StructAndTrait => Some(quote!(const #name: #rust_type = Self::#name;)),
            Owner::TraitOnly => Some(quote!(const #name: #rust_type = #value;)),
            Owner::User | Owner::Spec => None,
        }
    }
}

impl From<&rust::Item> for Constant {
    fn from(item: &rust::Item) -> Self {
        Self {
            name: format_ident!("{}", item.name),
            rust_type: rendered(&item.rust_type),
            value: rendered(&item.value),
            doc: item.doc.clone(),
            owner: item.owner,
        }
    }
}

/// The item, documented and public.
impl ToTokens for Constant {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { name, rust_type, value, doc, .. } = self;
        tokens.extend(quote! {
            #[doc = #doc]
            pub const #name: #rust_type = #value;
        });
    }
}

/// The same of `items`, which rustc reads faster in one piece.
pub fn declarations<'a>(items: impl IntoIterator<Item = &'a rust::Item>) -> TokenStream {
    rendered(&items.into_iter().map(rust::Item::declaration).collect::<String>())
}

/// The tokens of `source`, which is from [`gpu_consts_data::render`].
pub fn rendered(source: &str) -> TokenStream {
    // proc-macro2 would first read it with a lexer of its own, which cargo does not optimise.
    let tokens: proc_macro::TokenStream = source.parse().expect("the renderer writes valid Rust");
    tokens.into()
}
