//! What a spec says, and its author probably does not mean. Such a spec loads all the same, since
//! a release has read it. `probe tune` refuses what is plain, and everything else only warns.

use super::words::{mentions, words};
use super::{
    BUILD_KEYS, COMMON_KEYS, CUDA_KEYS, Compiler, Cuda, Form, LAUNCH_KEYS, LEGAL_AS_NAMES, Line,
    Parameter, Spec,
};
use crate::Scalar;
use crate::render::{DEFAULT_PREFIX, c};

const FUNCTIONS_AND_FLAGS: [&str; 5] = ["min", "max", "ceil_div", "true", "false"];
const FLOAT_TYPES: [&str; 6] = ["f64", "f32", "f16", "bf16", "f8e4m3", "f8e5m2"];
const COMPARISONS: [&str; 4] = ["<", ">", "==", "!="];
/// A name within this many slips of a key may be that key. Shorter keys are too like ordinary names.
const MOST_SLIPS: usize = 2;
const LEAST_MISSPELT_KEY_BYTES: usize = 7;

/// One thing that is probably misread.
#[derive(Clone, Debug)]
pub struct Doubt {
    /// With file, line and fix.
    pub message: String,
    /// Whether nobody could mean it as it is read.
    pub is_plain: bool,
}

impl Spec {
    /// `contents` are those of its sources, as far as they can be read.
    pub fn doubts(&self, contents: &[Vec<u8>]) -> Vec<Doubt> {
        let texts: Vec<_> = contents.iter().map(|bytes| String::from_utf8_lossy(bytes)).collect();
        let is_in_sources = |name: &str| texts.iter().any(|text| mentions(text, name));
        let mut doubts = Vec::new();
        for line in self.expressions() {
            doubts.extend(self.double_slash(line));
            doubts.extend(self.divided_float(line));
        }
        for size in &self.sizes {
            // Only a command or a program gets a size by its name.
            let is_read = |name: &str| self.cuda().is_none() && is_in_sources(name);
            doubts.extend(self.misplaced_key(&size.name, size.line, size.values.len(), &is_read));
        }
        for parameter in &self.space {
            let Parameter { name, line, values, .. } = parameter;
            let misplaced = || self.misplaced_key(name, *line, values.len(), &is_in_sources);
            doubts.extend(self.conditions_as_values(parameter).or_else(misplaced));
        }
        for (source, text) in self.sources.iter().zip(&texts) {
            let path = self.folder().join(&source.text);
            doubts.extend(self.misleading_directives(&path.to_string_lossy(), text));
        }
        if let Some(cuda) = self.cuda() {
            doubts.extend(self.space.iter().filter_map(|own| self.altered_text(cuda, own)));
        }
        doubts
    }

    /// nvcc passes its options through a shell, which would run or alter such a text.
    fn altered_text(&self, cuda: &Cuda, parameter: &Parameter) -> Option<Doubt> {
        let is_passed = cuda.is_macro(parameter) || self.is_in_options(parameter);
        if cuda.compiler != Compiler::Nvcc || !is_passed {
            return None;
        }
        let character = parameter.values.iter().find_map(|value| match value {
            Scalar::Text(text) => c::needs_escape(text),
            _ => None,
        })?;
        let message = format!(
            "a text of `{}` has the character {character:?}, which nvcc would run or alter; \
             number the cases, and keep their texts in the source",
            parameter.name
        );
        Some(Doubt { message: self.at_line(parameter.line, message), is_plain: true })
    }

    /// Python's division starts a comment in Rust. It is plain if no word of prose follows.
    fn double_slash(&self, line: &Line) -> Option<Doubt> {
        let (_, rest) = line.text.split_once("//")?;
        let rest = rest.split("//").next()?.split([']', '}']).next()?.split(" equals ").next()?;
        if rest.contains(".npy") || rest.trim().is_empty() {
            return None;
        }
        let is_known = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_digit())
                || word.starts_with(DEFAULT_PREFIX)
                || FUNCTIONS_AND_FLAGS.contains(&word)
                || self.space.iter().any(|parameter| parameter.name == word)
                || self.sizes.iter().any(|size| size.name == word)
        };
        let message = format!(
            "in `{}`: `//` starts a comment, so the rest is ignored; divide with `/`, and put a remark after `#` outside the quotes",
            line.text
        );
        let is_plain = words(rest).next().is_some() && words(rest).all(is_known);
        Some(Doubt { message: self.at(line, message), is_plain })
    }

    /// Only an evaluation tells whether a remainder is lost, so `probe tune` refuses it then.
    fn divided_float(&self, line: &Line) -> Option<Doubt> {
        let is_divided = |argument: &str| {
            let (element, value) = match argument.split_once(']') {
                Some((start, rest)) => (words(start).nth(1), rest.split(" equals ").next()),
                None => (words(argument).next(), Some(argument)),
            };
            let value = value.unwrap_or_default().split("//").next().unwrap_or_default();
            element.is_some_and(|element| FLOAT_TYPES.contains(&element))
                && value.contains('/')
                && !value.contains(".npy")
        };
        let message = || {
            format!(
                "in `{}`: `/` divides whole numbers, so 1/2 is 0; write a fraction as 0.5",
                line.text
            )
        };
        let has_one = line.text.split([',', '{']).any(is_divided);
        has_one.then(|| Doubt { message: self.at(line, message()), is_plain: false })
    }

    /// A key that is written below a table's heading lands in that table.
    fn misplaced_key(
        &self,
        name: &str,
        line: usize,
        value_count: usize,
        is_in_sources: &dyn Fn(&str) -> bool,
    ) -> Option<Doubt> {
        let mut keys = COMMON_KEYS.to_vec();
        if self.cuda().is_some() {
            keys.extend(CUDA_KEYS.iter().chain(&LAUNCH_KEYS));
        }
        if self.cuda().is_none() {
            keys.extend(BUILD_KEYS);
        }
        if self.program.is_some() {
            keys.push("tolerance");
        }
        let key = keys.iter().find(|&&key| key == name || is_misspelt(name, key))?;
        if self.uses(name) {
            return None;
        }
        let is_plain = *key == name
            && !LEGAL_AS_NAMES.contains(key)
            && value_count == 1
            && !is_in_sources(name);
        let message = format!(
            "`{name}` stands below a table's heading, so it is not the spec's key `{key}`; move `{key}` above the first table, \
             or if this is a name of your own, rename it"
        );
        Some(Doubt { message: self.at_line(line, message), is_plain })
    }

    /// Whether an expression, a kernel's name, an option or the command mentions `name`.
    fn uses(&self, name: &str) -> bool {
        let is_in_texts = |texts: &[String]| texts.iter().any(|text| mentions(text, name));
        let is_in_form = match &self.form {
            Form::Cuda(cuda) => {
                cuda.launches.iter().any(|launch| mentions(&launch.kernel.text, name))
                    || is_in_texts(&cuda.options)
            }
            Form::Command(words) => is_in_texts(words),
            Form::Program => false,
        };
        let is_in_program =
            self.program.as_ref().is_some_and(|program| is_in_texts(&program.words));
        is_in_form
            || is_in_program
            || is_in_texts(&self.build.words)
            || self.expressions().iter().any(|line| mentions(&line.text, name))
    }

    /// As a misspelt `require` below `[space]` gives.
    fn conditions_as_values(&self, parameter: &Parameter) -> Option<Doubt> {
        let is_condition = |value: &Scalar| {
            let Scalar::Text(text) = value else { return false };
            COMPARISONS.iter().any(|sign| text.contains(sign))
                && self.space.iter().any(|other| mentions(text, &other.name))
        };
        let name = &parameter.name;
        let message = format!(
            "`{name}` is read as a parameter, so its conditions rule out nothing; call it `require`, and move it above the first table"
        );
        parameter.values.iter().any(is_condition).then(|| Doubt {
            message: self.at_line(parameter.line, message),
            is_plain: is_misspelt(&name.to_lowercase(), "require"),
        })
    }
}

fn is_misspelt(name: &str, key: &str) -> bool {
    // Lengths and capitals rule out most keys, and each attribute pays for the distances.
    key.len() >= LEAST_MISSPELT_KEY_BYTES
        && key.len().abs_diff(name.len()) <= MOST_SLIPS
        && name.bytes().filter(u8::is_ascii_uppercase).count() <= MOST_SLIPS
        && strsim::damerau_levenshtein(name, key) <= MOST_SLIPS
}
