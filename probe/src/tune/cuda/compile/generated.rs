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

/// A header with each parameter of `point`, under its own name and after the spec's, as in `NORM_THREADS`.
pub fn definitions(spec: &Spec, point: &[usize], prefix: &str) -> String {
    let mut constants = spec.constants(point, true, "");
    let own_names = c::header(&constants, prefix);
    for constant in constants.iter_mut().filter(|constant| constant.in_c == InC::Define) {
        constant.in_c = InC::Scoped(spec.scope());
    }
    own_names + &c::header(&constants, prefix)
}

/// If `path` is a generated header, its macros that have the last winner's value of a tuned parameter.
pub fn tuned_names(spec: &Spec, path: &Path) -> Result<Vec<String>> {
    if !starts_with_banner(path) {
        return Ok(Vec::new());
    }
    let text = read(path)?;
    let [first, last] = [|_| 0, |count| count - 1].map(|place: fn(usize) -> usize| {
        let point: Vec<usize> = spec.space.iter().map(|own| place(own.values.len())).collect();
        definitions(spec, &point, prefix_of(&text))
    });
    let is_tuned = |name: &&str| definition(&first, name) != definition(&last, name);
    Ok(names(&text).filter(is_tuned).map(str::to_owned).collect())
}

/// The header at `path` as it would be if `point` had won, less the `macros` that options give.
pub fn replaced(
    spec: &Spec,
    point: &[usize],
    path: &Path,
    macros: &[(String, String)],
) -> Result<String> {
    let (text, mut lines) = (read(path)?, String::new());
    let own = definitions(spec, point, prefix_of(&text));
    for line in text.lines() {
        let Some(name) = defined_in(line) else { continue };
        if macros.iter().all(|(given, _)| given != name) {
            lines += definition(&own, name).unwrap_or(line);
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

/// What `--prefix` was.
fn prefix_of(header: &str) -> &str {
    names(header).find_map(|name| name.strip_suffix("PROFILE_NAME")).unwrap_or(DEFAULT_PREFIX)
}

fn definition<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    header.lines().find(|line| defined_in(line) == Some(name))
}

fn names(header: &str) -> impl Iterator<Item = &str> {
    header.lines().filter_map(defined_in)
}

fn defined_in(line: &str) -> Option<&str> {
    words(line.strip_prefix("#define ")?).next()
}
