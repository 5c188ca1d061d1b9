//! The part of a spec that builds and runs the user's own program.

use super::Line;

/// The keys `build` and `header`.
#[derive(Clone, Debug, Default)]
pub struct Build {
    /// The command and its arguments. There are none if nothing has to be built.
    pub words: Vec<String>,
    /// The C header that takes each configuration, from the spec's folder.
    pub header: Option<Line>,
}

/// The key `program`, and what a run of it must show.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// How what it gets back from the GPU is compared with the default's.
    pub results: Results,
    /// How far a float may be from the default's.
    pub tolerance: Option<f64>,
    /// A text that its output must have.
    pub expect: Option<String>,
}

/// The key `results`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Results {
    /// Byte for byte.
    #[default]
    Exact,
    /// As floats of this type, one of [`Results::FLOAT_TYPES`], within the tolerance.
    Floats(&'static str),
    /// Not at all.
    Unchecked,
}

impl Results {
    /// The types that results can be read as.
    pub const FLOAT_TYPES: [&str; 4] = ["f64", "f32", "f16", "bf16"];
}

/// The names in braces that a build fills in beside the spec's own.
pub const DIR: &str = "dir";
/// See [`DIR`].
pub const HEADER: &str = "header";

/// `word` with each `{NAME}` for which there is a `value` replaced. `${NAME}` is a shell's.
pub fn fill_braces(word: &str, value: impl Fn(&str) -> Option<String>) -> String {
    let (mut filled, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('{') {
        filled += before;
        let named = after.split_once('}').and_then(|(name, tail)| Some((value(name)?, tail)));
        match named {
            Some((value, tail)) if !before.ends_with('$') => {
                filled += &value;
                rest = tail;
            }
            _ => {
                filled.push('{');
                rest = after;
            }
        }
    }
    filled + rest
}

/// Whether one of `words` has `{name}`.
pub fn names_in_braces(words: &[String], name: &str) -> bool {
    words.iter().any(|word| fill_braces(word, |found| (found == name).then(String::new)) != *word)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_known_names_are_filled_and_only_once() {
        let value = |name: &str| (name == "N").then(|| "{N}8".to_owned());
        let filled = super::fill_braces("-DA={N} ${N} {{N}} {M} {a,b} {N", value);
        assert_eq!(filled, "-DA={N}8 ${N} {{N}8} {M} {a,b} {N");
    }
}
