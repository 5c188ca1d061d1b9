//! What the attribute gives after a mistake, so that one mistake gives one message.

use crate::contents::Contents;
use crate::library::every_constant;
use crate::values;
use quote::{format_ident, quote};
use syn::Error;

/// Every constant still exists, with a value that rustc knows to be erroneous. So its uses add no
/// errors of their own.
pub fn contents(error: Error) -> Contents {
    let mut constants = every_constant();
    constants.extend([values::profiles(&[]), values::tiles(None)]);
    for constant in &mut constants {
        constant.value = quote!(__gpu_profile_error());
    }
    let error = error.into_compile_error();
    Contents {
        constants,
        tile_for: Some(quote! { pub const fn tile_for(_m: usize) -> usize { 0 } }),
        aligned_type: Some(format_ident!("Aligned128")),
        support: quote! { const fn __gpu_profile_error<T>() -> T { #error } },
        ..Contents::default()
    }
}
