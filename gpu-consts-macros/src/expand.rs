//! Runs the stages, and gives their result the form that the item needs.

use crate::attr::Arguments;
use crate::constant::{Constant, declarations};
use crate::contents::Contents;
use crate::fallback;
use crate::item::Item;
use crate::load::load;
use gpu_consts_data::Owner;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::Result;

pub fn attribute(arguments: TokenStream, tokens: TokenStream) -> TokenStream {
    let item = match Item::find(&tokens) {
        Ok(item) => item,
        Err(error) => {
            let error = error.into_compile_error();
            return quote!(#error #tokens);
        }
    };
    let contents = contents(arguments, &item).unwrap_or_else(fallback::contents);
    match item {
        Item::Module(module) => {
            let items = module_items(contents);
            // Through a glob import, so that the user's own items win.
            module.starting_with(quote! {
                mod __gpu_profile { #items }
                pub use self::__gpu_profile::*;
            })
        }
        Item::Function(function) => {
            let items = module_items(contents);
            function.starting_with(quote!(mod gpu { #items }))
        }
        Item::Struct(name) => {
            let implementations = implementations(contents, &name);
            quote! {
                #tokens
                const _: () = { #implementations };
            }
        }
    }
}

fn contents(arguments: TokenStream, item: &Item) -> Result<Contents> {
    let arguments: Arguments = syn::parse2(arguments)?;
    arguments.validate(item)?;
    Ok(Contents::new(&arguments, item, load(&arguments)?))
}

fn module_items(contents: Contents) -> TokenStream {
    let Contents { constants, kernels, winner_type, winners, tile_for, support, .. } = contents;
    let plain = declarations(&contents.plain);
    let cache_aligned = contents
        .aligned_type
        .map(|name| quote!(pub use ::gpu_consts::aligned::#name as CacheAligned;));
    quote! {
        use ::core::option::Option::{self, None, Some};
        #support
        #plain
        #(#constants)*
        #tile_for
        #winner_type
        #winners
        #(#kernels)*
        #cache_aligned
    }
}

fn implementations(contents: Contents, name: &Ident) -> TokenStream {
    let Contents { plain, constants, winner_type, winners, tile_for, support, .. } = contents;
    let own_plain = declarations(plain.iter().filter(|item| item.owner != Owner::TraitOnly));
    let own = constants.iter().filter(|constant| constant.owner != Owner::TraitOnly);
    // The trait's default stands for the unknown.
    let known: Vec<Constant> =
        plain.iter().filter(|item| item.value != "None").map(Constant::from).collect();
    let in_trait = known.iter().chain(&constants).filter_map(Constant::in_trait);
    // A trait's function cannot be `const`, so the struct has the one that counts.
    let tile_for_in_trait =
        tile_for.is_some().then(|| quote! { fn tile_for(m: usize) -> usize { Self::tile_for(m) } });
    let aligned_type = contents.aligned_type.unwrap_or(format_ident!("UnknownAlignment"));
    quote! {
        use ::core::option::Option::{self, None, Some};
        #support
        #winner_type

        impl #name {
            #own_plain
            #(#own)*
            #tile_for
            #winners
        }

        impl ::gpu_consts::__private::Sealed for #name {}

        impl ::gpu_consts::Gpu for #name {
            type CacheAligned<__T> = ::gpu_consts::aligned::#aligned_type<__T>;
            #(#in_trait)*
            #tile_for_in_trait
        }
    }
}
