//! What `gpu-consts` itself takes from the table of constants and the catalogue.

use crate::constant::Constant;
use crate::load::decode;
use crate::values;
use gpu_consts_core::Profile;
use gpu_consts_core::tile::{Kernel, Request};
use gpu_consts_data::render::rust;
use gpu_consts_data::{Assembly, ProfileFile, builtin};
use proc_macro2::TokenStream;
use quote::quote;

const BUILTINS_ARE_VALID: &str = "the tests verify and expand every built-in profile";

/// Every constant, `PROFILE` included, from a profile that leaves none out.
pub fn every_constant() -> Vec<Constant> {
    let file = builtin::load("orin").expect(BUILTINS_ARE_VALID);
    let request = Request::new(Kernel::Gemm).splits(1);
    let Assembly { mut table, profiles, .. } =
        Assembly::new(&[file], &request, &[], decode).expect(BUILTINS_ARE_VALID);
    for constant in &mut table {
        constant.origin.clear();
    }
    rust::items(&table).iter().map(Constant::from).chain([values::profile(&profiles[0])]).collect()
}

pub fn trait_constants() -> TokenStream {
    let declaration = |constant: &Constant| {
        let Constant { name, rust_type, doc, .. } = constant;
        let default = default_value(constant);
        quote! {
            #[doc = #doc]
            const #name: #rust_type = #default;
        }
    };
    every_constant().iter().map(declaration).collect()
}

/// For a struct that lacks `constant`.
fn default_value(constant: &Constant) -> TokenStream {
    let name = constant.name.to_string();
    let message = match &*name {
        _ if constant.rust_type.to_string().starts_with("Option") => return quote!(None),
        "TILE_SPLITS" => return quote!(1),
        "TILE_WORKSPACE_BYTES" => return quote!(0),
        _ if name.starts_with("TILE_") => {
            format!("there is no {name}; name a `kernel`, and the profile of a device")
        }
        _ => format!("this profile does not know {name}; use the profile of a device"),
    };
    quote!(panic!(#message))
}

pub fn builtin_devices() -> TokenStream {
    let files = builtin::devices().expect(BUILTINS_ARE_VALID);
    let profiles: Vec<Profile> = files.iter().map(ProfileFile::profile).collect();
    values::profiles(&profiles).value
}
