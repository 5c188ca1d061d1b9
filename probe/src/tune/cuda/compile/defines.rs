//! Which macros a source can read. A change of any other must not cost a compilation.

use super::headers::has_library_folder;
use anyhow::Result;
use gpu_consts_data::Constant;
use gpu_consts_data::render::{DEFAULT_PREFIX, c};
use gpu_consts_data::spec::words::{mentions, words};
use gpu_consts_data::spec::{Cuda, Parameter, Spec};
use regex::Regex;
use std::collections::BTreeSet;

/// The profile's defines that `code` can read, unlike a bandwidth that every record measures a
/// little differently. A name counts if it starts like one in the code, which covers names that a
/// macro pastes together. With `is_whole` false, all count.
pub fn of_profile(
    constants: &[Constant],
    code: &str,
    form: &Cuda,
    is_whole: bool,
) -> Vec<(String, String)> {
    let kernels = form.launches.iter().map(|launch| &launch.kernel.text);
    let texts = kernels.chain(&form.options).map(String::as_str).chain([code]);
    let names = texts.flat_map(words).filter_map(|word| Some(&word[word.find(DEFAULT_PREFIX)?..]));
    let starts: BTreeSet<&str> = names.collect();
    let is_read = |(name, _): &(String, String)| {
        !is_whole || starts.iter().any(|start| name.starts_with(start))
    };
    c::pairs(constants, DEFAULT_PREFIX).into_iter().filter(is_read).collect()
}

/// Whether `code` is all of the user's that a compiler can read.
pub fn is_whole(code: &str, form: &Cuda) -> Result<bool> {
    let include_of_a_macro = Regex::new(r#"(?m)^\s*#\s*include\s*[^\s"<]"#)?;
    Ok(!has_library_folder(&form.options) && !include_of_a_macro.is_match(code))
}

/// For each parameter, whether only the launch has it. `code` must be [`is_whole`].
pub fn only_shape_the_launch(spec: &Spec, form: &Cuda, code: &str) -> Vec<bool> {
    let (known, has_pasting) = (BTreeSet::from_iter(words(code)), code.contains("##"));
    let is_read = |name: &str| {
        let is_pasted =
            |middle: usize| known.contains(&name[..middle]) && known.contains(&name[middle..]);
        known.contains(name) || has_pasting && (1..name.len()).any(is_pasted)
    };
    let lines = || form.launches.iter().flat_map(|launch| launch.expressions());
    let only_shapes = |parameter: &Parameter| {
        // One that the launch does not have either may be meant for the toolkit's headers.
        lines().any(|line| mentions(&line.text, &parameter.name))
            && !is_read(&parameter.name)
            && !form
                .launches
                .iter()
                .map(|launch| &launch.kernel.text)
                .chain(&form.options)
                .any(|text| mentions(text, &parameter.name))
    };
    spec.space.iter().map(only_shapes).collect()
}
