//! What goes into the user's crate, whatever the item.

use crate::attr::Arguments;
use crate::constant::{Constant, declarations, rendered};
use crate::item::Item;
use crate::load::Loaded;
use crate::values;
use gpu_consts_core::{Field, Profile};
use gpu_consts_data::Assembly;
use gpu_consts_data::render::{row_tiles, rust, rust_rows, rust_winners, winners};
use gpu_consts_data::spec::Tuning;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};

#[derive(Default)]
pub struct Contents {
    /// The constants that `probe emit --lang rust` writes too.
    pub plain: Vec<rust::Item>,
    /// The others.
    pub constants: Vec<Constant>,
    /// With a list of specs, a module for each.
    pub kernels: Vec<TokenStream>,
    /// With one spec that has `winners`, the type `Winner`.
    pub winner_type: TokenStream,
    /// With that, `WINNERS` and `winner_for`.
    pub winners: TokenStream,
    /// With a range of rows, the function `tile_for`.
    pub tile_for: Option<TokenStream>,
    /// The type that is aligned to the cache line, if the line is known.
    pub aligned_type: Option<Ident>,
    /// Items that the constants need, or that watch their inputs.
    pub support: TokenStream,
}

impl Contents {
    pub fn new(arguments: &Arguments, item: &Item, loaded: Loaded) -> Self {
        let Loaded { files, assembly, watches } = loaded;
        let Assembly { profiles, table, tunings } = &assembly;
        let is_list = arguments.tuned.as_ref().is_some_and(|specs| specs.is_list);
        let own_table = if is_list { table.clone() } else { assembly.constants() };
        let mut contents = Self {
            plain: rust::items(&own_table),
            aligned_type: aligned_type(profiles),
            support: watches,
            ..Self::default()
        };
        contents.constants.push(match arguments.all {
            Some(_) => values::profiles(profiles),
            None => values::profile(&profiles[0]),
        });
        if !tunings.is_empty() {
            contents.constants.push(values::tunings(&assembly));
        }
        if matches!(item, Item::Struct(_)) && !files[0].constants.is_empty() {
            contents.constants.push(values::constants(&files[0]));
        }
        if let Some(rows) = row_tiles(table) {
            contents.constants.push(values::tiles(Some(rows)));
            contents.tile_for = Some(rendered(&rust_rows::tile_for(rows)));
        }
        if let Some([winner_type, list, winner_for]) = by_size(&own_table) {
            contents.winner_type = winner_type;
            contents.winners = quote!(#list #winner_for);
        }
        if is_list {
            contents.kernels = tunings.iter().map(|tuning| kernel_module(tuning, table)).collect();
        }
        contents
    }
}

fn kernel_module(tuning: &Tuning, of_profile: &[gpu_consts_data::Constant]) -> TokenStream {
    let doc = format!("The parameters of `{}`, beside the profile's constants.", tuning.name);
    let name = Ident::new_raw(&tuning.name.replace('-', "_"), Span::call_site());
    let constants = declarations(&rust::kernel_items(of_profile, tuning.constants()));
    let by_size = by_size(&[of_profile, tuning.constants()].concat()).unwrap_or_default();
    quote! {
        #[doc = #doc]
        pub mod #name {
            pub use super::*;
            #constants
            #(#by_size)*
        }
    }
}

/// `Winner`, `WINNERS` and `winner_for`, if the spec in `table` has the key `winners`.
fn by_size(table: &[gpu_consts_data::Constant]) -> Option<[TokenStream; 3]> {
    let items = rust_winners::items(winners(table).next()?, table);
    Some(items.map(|item| rendered(&item)))
}

fn aligned_type(profiles: &[Profile]) -> Option<Ident> {
    let lines: Option<Vec<u64>> =
        profiles.iter().map(|profile| profile.get(Field::CacheLineBytes)).collect();
    // Lines are powers of two, so the longest is aligned on all.
    let line_bytes = lines?.into_iter().max()?;
    Some(format_ident!("Aligned{line_bytes}"))
}
