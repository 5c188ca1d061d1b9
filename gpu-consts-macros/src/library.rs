//! What `gpu-consts` itself takes from the table of constants and the catalogue.

use crate::load::decode;
use crate::source::tokens;
use gpu_consts_core::Profile;
use gpu_consts_core::tile::{Kernel, Request};
use gpu_consts_data::render::rust;
use gpu_consts_data::{Assembly, Constant, ProfileFile, builtin};
use proc_macro::TokenStream;

const BUILTINS_ARE_VALID: &str = "the tests verify and expand every built-in profile";

/// An item for every constant, `PROFILE` included, from a profile that leaves none out.
pub fn every_constant() -> Vec<rust::Item> {
    let file = builtin::load("orin").expect(BUILTINS_ARE_VALID);
    let request = Request::new(Kernel::Gemm).splits(1);
    let Assembly { table, profiles, .. } =
        Assembly::new(&[file], &request, &[], decode).expect(BUILTINS_ARE_VALID);
    let without_origin = |constant: Constant| Constant { origin: String::new(), ..constant };
    let mut items = rust::items(&table.into_iter().map(without_origin).collect::<Vec<_>>());
    items.push(rust::profile_item(&profiles[0], "::gpu_consts"));
    items
}

pub fn trait_constants() -> TokenStream {
    let declaration = |rust::Item { name, rust_type, doc, .. }: rust::Item| {
        let default = if rust_type.contains("Option<") {
            "None".to_owned()
        } else if name == "TILE_SPLITS" {
            "1".to_owned()
        } else if name == "TILE_WORKSPACE_BYTES" {
            "0".to_owned()
        } else if name.starts_with("TILE_") {
            format!("panic!(\"there is no {name}; name a `kernel`, and the profile of a device\")")
        } else {
            format!("panic!(\"this profile does not know {name}; use the profile of a device\")")
        };
        format!(
            "#[doc = {doc:?}] const {name}: {} = {default};",
            rust_type.replace("::gpu_consts", "crate")
        )
    };
    tokens(&every_constant().into_iter().map(declaration).collect::<String>())
}

pub fn builtin_devices() -> TokenStream {
    let files = builtin::devices().expect(BUILTINS_ARE_VALID);
    let profiles: Vec<Profile> = files.iter().map(ProfileFile::profile).collect();
    tokens(&rust::profiles_item(&profiles, "crate").value)
}
