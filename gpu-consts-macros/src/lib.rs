//! The `#[gpu_profile]` attribute. Depend on `gpu-consts`, which re-exports and documents it.
//!
//! `attr` and `item` parse, `valid` checks, `load` reads the files, `contents` makes the items, and
//! `expand` places them. After a mistake, `fallback` makes the items.

mod attr;
mod constant;
mod contents;
mod expand;
mod fallback;
mod item;
mod library;
mod load;
mod syntax;
mod valid;
mod values;

use proc_macro::TokenStream;

#[allow(missing_docs, reason = "the re-export has the documentation, and can test it")]
#[proc_macro_attribute]
pub fn gpu_profile(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(arguments.into(), item.into()).into()
}

/// The constants of the trait `Gpu`.
#[doc(hidden)]
#[proc_macro]
pub fn gpu_trait_constants(_: TokenStream) -> TokenStream {
    library::trait_constants().into()
}

/// A slice of the built-in devices' profiles.
#[doc(hidden)]
#[proc_macro]
pub fn builtin_devices(_: TokenStream) -> TokenStream {
    library::builtin_devices().into()
}
