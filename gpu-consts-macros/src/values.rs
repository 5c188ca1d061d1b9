//! The constants whose types are those of `gpu-consts`, and which `probe emit` therefore lacks.

use crate::constant::{Constant, rendered};
use gpu_consts_core::tile::Tile;
use gpu_consts_core::{ComputeCapability, Profile};
use gpu_consts_data::expression::Expression;
use gpu_consts_data::render::rust_rows::TILES_MEANING;
use gpu_consts_data::render::{DEFAULT_PREFIX, c, rust, winners};
use gpu_consts_data::spec::{Tuning, options};
use gpu_consts_data::{Assembly, Branch, Condition, Owner, ProfileFile, RowTiles, Scalar};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use std::fmt::Debug;

type Table = [gpu_consts_data::Constant];

pub fn profile(profile: &Profile) -> Constant {
    let (name, device_name, packed) = (profile.name(), profile.device_name(), profile.packed());
    let ComputeCapability { major, minor, .. } = profile.compute_capability();
    let capability = quote!(::gpu_consts::ComputeCapability::new(#major, #minor));
    Constant {
        name: format_ident!("PROFILE"),
        rust_type: quote!(::gpu_consts::Profile),
        value: quote! {
            ::gpu_consts::Profile::new(#name, #device_name, #capability).with_packed([#(#packed),*])
        },
        doc: "The whole profile, for the runtime check and for `const` arithmetic.".to_owned(),
        owner: Owner::StructAndTrait,
    }
}

/// What a fleet has in place of `PROFILE`.
pub fn profiles(members: &[Profile]) -> Constant {
    let members = members.iter().map(|member| profile(member).value);
    Constant {
        name: format_ident!("PROFILES"),
        rust_type: quote!(&'static [::gpu_consts::Profile]),
        value: quote!(&[#(#members),*]),
        doc: "The members, for `select_profile` and `assert_fits_all`.".to_owned(),
        owner: Owner::User,
    }
}

/// Without `rows` the list is empty.
pub fn tiles(rows: Option<&RowTiles>) -> Constant {
    let tiles = rows.into_iter().flat_map(|rows| rows.tiles.iter().zip(rows.layouts()));
    let tiles = tiles.map(|(one, layout)| tile(one, &layout));
    Constant {
        name: format_ident!("TILES"),
        rust_type: quote!(&'static [::gpu_consts::tile::Tile]),
        value: quote!(&[#(#tiles),*]),
        doc: TILES_MEANING.to_owned(),
        owner: Owner::TraitOnly,
    }
}

/// `Tile` is not exhaustive, so the user's crate can only assign its fields.
fn tile(tile: &Tile, layout: &[(&str, Scalar)]) -> TokenStream {
    let math = variant(tile.math);
    let fields = layout.iter().map(|(key, _)| format_ident!("{key}"));
    let values = layout.iter().map(|(_, value)| match value {
        Scalar::Text(_) => quote!(::gpu_consts::Math::#math),
        _ => rendered(&rust::expression(value)),
    });
    quote!({
        let mut tile = ::gpu_consts::tile::Tile::BLANK;
        #(tile.#fields = #values;)*
        tile
    })
}

pub fn constants(file: &ProfileFile) -> Constant {
    Constant {
        name: format_ident!("CONSTANTS"),
        rust_type: quote!(::gpu_consts::Values),
        value: values(file.constants.iter()),
        doc: "The profile's `[constants]`, by key.".to_owned(),
        owner: Owner::TraitOnly,
    }
}

pub fn tunings(assembly: &Assembly) -> Constant {
    let tunings = assembly.tunings.iter().map(|one| tuning(one, &assembly.table));
    Constant {
        name: format_ident!("TUNINGS"),
        rust_type: quote!(::gpu_consts::Tunings),
        value: quote!(::gpu_consts::Tunings(&[#(#tunings),*])),
        doc: "The parameters of each kernel that `tuned` names.".to_owned(),
        owner: Owner::TraitOnly,
    }
}

fn tuning(tuning: &Tuning, of_profile: &Table) -> TokenStream {
    let table = [of_profile, tuning.constants()].concat();
    let (name, is_tuned, best) = (&tuning.name, tuning.staleness.is_none(), configuration(&table));
    let (mut configurations, mut rule) = (Vec::new(), Vec::new());
    if let Some(winners) = winners(&table).next() {
        for index in 0..winners.configurations.len() {
            configurations.push(configuration(&winners.constants(index, &table)));
        }
        rule.extend(winners.rule.iter().map(|line| branch(line, &winners.sizes)));
    }
    quote! {
        ::gpu_consts::__private::Tuning {
            name: #name,
            is_tuned: #is_tuned,
            best: #best,
            winners: &[#(#configurations),*],
            rule: &[#(#rule),*],
        }
    }
}

/// The parameters in `table`, its defines and its options.
fn configuration(table: &Table) -> TokenStream {
    let parameters = table.iter().filter(|constant| constant.owner == Owner::Spec);
    let named = parameters.filter_map(|constant| Some((&constant.name, constant.value.as_ref()?)));
    let values = values(named);
    let defines = c::defines(table, DEFAULT_PREFIX);
    let options = options(table).unwrap_or_default();
    quote!((#values, &[#(#defines),*], &[#(#options),*]))
}

/// The largest value of each of `sizes`, the condition, and the winner.
fn branch(Branch { up_to, require, winner }: &Branch, sizes: &[String]) -> TokenStream {
    let largest = sizes.iter().map(|size| {
        let limit = up_to.iter().find(|(asked, _)| asked == size);
        limit.map_or(u64::MAX, |(_, most)| most.unsigned_abs())
    });
    let condition = term(require.as_ref().map_or(&Expression::TRUE, Condition::expression));
    quote!((&[#(#largest),*], #condition, #winner))
}

fn term(expression: &Expression) -> TokenStream {
    let term = match expression {
        Expression::Number(number) => quote!(Number(#number)),
        Expression::Size(place) => quote!(Size(#place)),
        Expression::Binary(operator, sides) => {
            let (operator, [left, right]) = (variant(operator), sides.each_ref().map(term));
            quote!(Binary(::gpu_consts::__private::Operator::#operator, &[#left, #right]))
        }
        Expression::Parameter(_) => unreachable!("a winner's condition reads only sizes"),
    };
    quote!(::gpu_consts::__private::Term::#term)
}

fn values<'a>(named: impl Iterator<Item = (&'a String, &'a Scalar)>) -> TokenStream {
    let entries = named.map(|(name, value)| {
        let kind = match value {
            Scalar::Unsigned(_) | Scalar::Negative(_) => quote!(Integer),
            Scalar::Float(_) => quote!(Float),
            Scalar::Flag(_) => quote!(Flag),
            Scalar::Text(_) => quote!(Text),
        };
        let value = rendered(&rust::expression(value));
        quote!((#name, ::gpu_consts::__private::Value::#kind(#value)))
    });
    quote!(::gpu_consts::Values(&[#(#entries),*]))
}

/// The name of a variant that has no fields.
fn variant(value: impl Debug) -> Ident {
    Ident::new(&format!("{value:?}"), Span::call_site())
}
