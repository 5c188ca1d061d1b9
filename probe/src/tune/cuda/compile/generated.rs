//! A header of `probe emit` has the last winner. Each configuration is compiled as if it had that
//! configuration instead.

use crate::tune::files::starts_with_banner;
use anyhow::{Context, Result};
use gpu_consts_data::InC;
use gpu_consts_data::render::{DEFAULT_PREFIX, c};
use gpu_consts_data::spec::Spec;
use gpu_consts_data::spec::words::words;
use std::fs;
use std::path::Path;

/// gcc warns of the `#import` in [`skipped`].
pub const ALLOW_IMPORT: &str = "-Xcompiler=-Wno-deprecated";

/// A header with each parameter of `point` after the spec's name, as in `NORM_THREADS`.
pub fn prefixed_definitions(spec: &Spec, point: &[usize]) -> String {
    let mut constants = spec.constants(point, true, "");
    for constant in constants.iter_mut().filter(|constant| constant.in_c == InC::Define) {
        constant.in_c = InC::Scoped(spec.scope());
    }
    c::header(&constants, DEFAULT_PREFIX)
}

/// Whether `path` is a generated header with a value of a parameter that is tuned.
pub fn has_last_winner(spec: &Spec, path: &Path) -> bool {
    let is_tuned = |name: &str| {
        let mut tuned = spec.space.iter().filter(|own| own.values.len() > 1);
        tuned.any(|own| own.name == name) || tuned_prefixed_names(spec).any(|own| own == name)
    };
    starts_with_banner(path) && read(path).is_ok_and(|text| names(&text).any(is_tuned))
}

pub fn tuned_prefixed_names(spec: &Spec) -> impl Iterator<Item = String> {
    let tuned = spec.space.iter().filter(|own| own.values.len() > 1);
    tuned.map(|own| spec.scope() + &own.name.to_uppercase())
}

/// The lines of the header at `path`, with those of `own` in their place, less the `macros` that options give.
pub fn replaced(path: &Path, own: &str, macros: &[(String, String)]) -> Result<String> {
    let mut lines = String::new();
    for line in read(path)?.lines() {
        let Some(name) = defined_in(line) else { continue };
        if macros.iter().all(|(given, _)| given != name) {
            lines += own.lines().find(|own| defined_in(own) == Some(name)).unwrap_or(line);
            lines.push('\n');
        }
    }
    Ok(lines)
}

/// Makes gcc and clang pass over each later `#include` of `path`. They do so after an `#import`, whose
/// own macros are taken back here.
pub fn skipped(path: &Path) -> Result<String> {
    let (mut before, mut after) = (String::new(), String::new());
    for name in names(&read(path)?) {
        before += &format!("#pragma push_macro(\"{name}\")\n#undef {name}\n");
        after += &format!("#pragma pop_macro(\"{name}\")\n");
    }
    Ok(format!("{before}#import \"{}\"\n{after}", path.display()))
}

fn read(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn names(header: &str) -> impl Iterator<Item = &str> {
    header.lines().filter_map(defined_in)
}

fn defined_in(line: &str) -> Option<&str> {
    words(line.strip_prefix("#define ")?).next()
}
