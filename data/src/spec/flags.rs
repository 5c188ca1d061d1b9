//! What a compiler must be given beside a build's own options, so that it builds what was tuned.

use super::{Tuning, options};
use crate::render::{DEFAULT_PREFIX, c, winners};
use crate::{Constant, InC, Owner, Scalar};

const ONE_AT_A_TIME: &str = "emit the flags of each spec, and give them to its own file";

/// The macros of all `tunings` under their own names, and their `OPTIONS`, one a line.
///
/// # Errors
/// If one list cannot build each kernel as it was tuned.
pub fn lines(tunings: &[Tuning]) -> Result<String, String> {
    for (index, tuning) in tunings.iter().enumerate() {
        refuse_several_builds(tuning)?;
        refuse_altered_text(tuning)?;
        for other in &tunings[..index] {
            refuse_clash(other, tuning)?;
        }
    }
    let mut flags = Vec::new();
    for define in tunings.iter().flat_map(|tuning| defines(tuning.constants())) {
        if !flags.contains(&define) {
            flags.push(define);
        }
    }
    flags.extend(
        tunings.iter().find_map(|tuning| options(tuning.constants())).unwrap_or_default().to_vec(),
    );
    match flags.iter().find(|flag| flag.contains(['\n', '\r'])) {
        Some(flag) => {
            Err(format!("{flag:?} does not fit on one line; take the line end out of it"))
        }
        None => Ok(flags.iter().map(|flag| format!("{flag}\n")).collect()),
    }
}

fn parameters(constants: &[Constant]) -> impl Iterator<Item = &Constant> {
    constants.iter().filter(|constant| constant.owner == Owner::Spec && constant.value.is_some())
}

fn defines(constants: &[Constant]) -> Vec<String> {
    c::defines(&parameters(constants).cloned().collect::<Vec<_>>(), DEFAULT_PREFIX)
}

fn refuse_several_builds(tuning: &Tuning) -> Result<(), String> {
    let first = tuning.constants();
    let mut all = winners(first).flat_map(|winners| &winners.configurations);
    let is_as_first = |other: &Vec<Constant>| {
        defines(other) == defines(first)
            && options(other).unwrap_or_default() == options(first).unwrap_or_default()
    };
    if all.all(is_as_first) {
        return Ok(());
    }
    Err(format!(
        "each winner of `{}` has flags of its own; build its `defines` and `options` from python, rust or json",
        tuning.name
    ))
}

fn refuse_altered_text(tuning: &Tuning) -> Result<(), String> {
    for Constant { name, value, in_c, .. } in parameters(tuning.constants()) {
        if let (InC::Define, Some(Scalar::Text(text))) = (in_c, value)
            && let Some(character) = c::needs_escape(text)
        {
            return Err(format!(
                "`{name}` of `{}` has the character {character:?}, which nvcc alters in an option; use `--lang c`",
                tuning.name
            ));
        }
    }
    Ok(())
}

fn refuse_clash(first: &Tuning, second: &Tuning) -> Result<(), String> {
    let both = format!("`{}` and `{}`", first.name, second.name);
    for one in parameters(first.constants()) {
        let Some(other) = parameters(second.constants()).find(|other| other.name == one.name)
        else {
            continue;
        };
        let clash = match (one.in_c == InC::Define, other.in_c == InC::Define) {
            (true, true) if one.value != other.value => "give it different values",
            (true, false) | (false, true) => "differ in whether it is a macro",
            _ => continue,
        };
        return Err(format!(
            "{both} have `{}`, and {clash}; rename one, or {ONE_AT_A_TIME}",
            one.name
        ));
    }
    match (options(first.constants()), options(second.constants())) {
        (Some(one), Some(other)) if one != other => Err(format!(
            "{both} clash, as they were tuned with the options {one:?} and {other:?}; {ONE_AT_A_TIME}"
        )),
        _ => Ok(()),
    }
}
