//! From the arguments to the table of constants, with each error on the guilty token.

use crate::attr::{Arguments, Placed};
use gpu_consts_core::tile::Cause;
use gpu_consts_data::spec::TRIAL_VARIABLE;
use gpu_consts_data::{Assembly, AssemblyError, LoadError, Lookup, ProfileFile, in_crate};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use std::borrow::Cow;
use std::path::Path;
use syn::{Error, LitStr, Result};

pub struct Loaded {
    /// The one profile, or the members of `all`.
    pub files: Vec<ProfileFile>,
    pub assembly: Assembly,
    /// Items that make cargo rebuild when a file or a variable changes.
    pub watches: TokenStream,
}

pub fn load(arguments: &Arguments) -> Result<Loaded> {
    let lookups = match &arguments.all {
        Some(all) => all.items.iter().map(member).collect(),
        None => vec![lookup(arguments)?],
    };
    let specs = arguments.tuned.as_ref().map_or(&[][..], |specs| &specs.items);
    let paths: Vec<_> = specs.iter().map(|path| in_crate(Path::new(&path.value()))).collect();
    let load_file = |(lookup, span): &(Lookup, Span)| {
        let file = lookup.load_for(&paths, decode);
        file.map_err(|error| Error::new(*span, first_fault(error, "probe verify")))
    };
    let files: Vec<ProfileFile> = lookups.iter().map(load_file).collect::<Result<_>>()?;
    let request = arguments.request()?;
    let assembly =
        Assembly::new(&files, &request, &paths, decode).map_err(|error| match error {
            AssemblyError::Plan(error) => {
                let is_unasked = arguments.kernel.is_none()
                    && request.wants_tile()
                    && error.cause == Cause::NoFit;
                let hint = if is_unasked { "; `kernel = none` gives the budget alone" } else { "" };
                let span = guilty_span(arguments, error.cause).unwrap_or(lookups[0].1);
                Error::new(span, format!("{error}{hint}"))
            }
            AssemblyError::Unloadable(index, error) => {
                Error::new(specs[index].span(), first_fault(error, "probe tune --check"))
            }
            AssemblyError::Unsuitable(index, reason) => Error::new(specs[index].span(), reason),
            error => Error::new(Span::call_site(), error),
        })?;
    // A warning of rustc's own would fail a crate that denies warnings.
    assembly.warnings().for_each(|warning| eprintln!("warning: {warning}"));
    let watches = watches(arguments, &lookups, &assembly);
    Ok(Loaded { files, assembly, watches })
}

fn watches(arguments: &Arguments, lookups: &[(Lookup, Span)], assembly: &Assembly) -> TokenStream {
    let mut variables: Vec<String> = arguments.env.iter().map(LitStr::value).collect();
    if arguments.tuned.is_some() {
        variables.push(TRIAL_VARIABLE.to_owned());
    }
    let profile_paths = lookups.iter().filter_map(|(lookup, _)| match lookup {
        Lookup::File(path) => Some(path),
        Lookup::Builtin(_) => None,
    });
    let inputs = assembly.tunings.iter().flat_map(|tuning| &tuning.inputs);
    let paths = inputs.chain(profile_paths).map(|path| path.to_string_lossy());
    quote! {
        #(const _: ::core::option::Option<&str> = ::core::option_env!(#variables);)*
        #(const _: &[u8] = ::core::include_bytes!(#paths);)*
    }
}

/// See [`gpu_consts_data::Decode`].
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (text, is_malformed)
}

fn member(text: &LitStr) -> (Lookup, Span) {
    (Lookup::member(&text.value()), text.span())
}

/// The profile that counts, and the argument that chose it.
fn lookup(arguments: &Arguments) -> Result<(Lookup, Span)> {
    let written = match (&arguments.name, &arguments.path) {
        (Some(name), _) => Some((Lookup::Builtin(name.value()), name.span())),
        (None, Some(path)) => Some((Lookup::File(in_crate(Path::new(&path.value()))), path.span())),
        (None, None) => None,
    };
    match &arguments.env {
        Some(variable) => from_variable(variable, written),
        None => written.ok_or(Error::new(
            Span::call_site(),
            "name a profile: `#[gpu_profile(\"orin\")]`, `path = \"gpu.toml\"` or `env = \"GPU_PROFILE\"`",
        )),
    }
}

fn from_variable(variable: &LitStr, written: Placed<Lookup>) -> Result<(Lookup, Span)> {
    let refuse = |error: LoadError| Error::new(variable.span(), error);
    let chosen = Lookup::from_variable(&variable.value()).map_err(refuse)?;
    let chosen = chosen.map(|lookup| (lookup, variable.span())).or(written);
    chosen.ok_or_else(|| refuse(Lookup::unset(&variable.value())))
}

/// `command` lists the others.
fn first_fault(error: LoadError, command: &str) -> String {
    match error {
        LoadError::Invalid(path, faults) if faults.len() > 1 => {
            let (first, more) = (&faults[0], faults.len() - 1);
            format!("{}:{first} (`{command}` lists {more} more)", path.display())
        }
        error => error.to_string(),
    }
}

fn guilty_span(arguments: &Arguments, cause: Cause) -> Option<Span> {
    fn span<T>(argument: Placed<T>) -> Option<Span> {
        argument.map(|(_, span)| span)
    }
    match cause {
        Cause::Kernel => span(arguments.kernel),
        Cause::Shape => span(arguments.shape.clone()),
        Cause::BlocksPerSm => span(arguments.blocks_per_sm),
        Cause::Element => span(arguments.element),
        Cause::Causal => span(arguments.causal),
        Cause::Loads => span(arguments.loads),
        Cause::Splits => span(arguments.splits),
        Cause::Math => span(arguments.math),
        _ => span(arguments.extra_shared_bytes.filter(|&(bytes, _)| bytes > 0))
            .or(span(arguments.blocks_per_sm.filter(|&(blocks, _)| blocks > 1)))
            .or(span(arguments.kernel)),
    }
}
