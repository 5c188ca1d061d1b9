//! A spec's `options` with a configuration filled in, and those of them that a build must add.

use super::{Parameter, Spec};
use crate::{Constant, InC, Owner};

/// The name of the constant, unless a parameter has it.
pub(crate) const OPTIONS: &str = "OPTIONS";
const MEANING: &str = "The spec's `options` that have a parameter, with its value filled in.";

/// One of a spec's options, with its value if that is a word of its own.
#[derive(Clone, Debug)]
pub struct FilledOption {
    /// One or two.
    pub words: Vec<String>,
    /// Whether it depends on the configuration.
    pub has_parameter: bool,
}

/// `OPTIONS`, if `constants` have the parameters of a kernel in CUDA C.
pub fn options(constants: &[Constant]) -> Option<&[String]> {
    constants.iter().find_map(|constant| constant.options.as_deref())
}

impl Spec {
    /// The options, with the value of each parameter that stands in braces. One that comes out empty
    /// is left out.
    pub fn options(&self, places: &[usize]) -> Vec<FilledOption> {
        let Some(cuda) = self.cuda() else { return Vec::new() };
        let mut options: Vec<FilledOption> = Vec::new();
        for template in &cuda.options {
            let word = self.filled(template, places);
            let has_parameter = word != *template;
            match options.last_mut() {
                Some(last) if has_parameter && last.takes(&word) => {
                    last.words.push(word);
                    last.has_parameter = true;
                }
                _ => options.push(FilledOption { words: vec![word], has_parameter }),
            }
        }
        options.retain(|option| !option.has_parameter || !option.words.contains(&String::new()));
        options
    }

    /// Whether `parameter` is written into an option.
    pub(super) fn is_in_options(&self, parameter: &Parameter) -> bool {
        let braced = format!("{{{}}}", parameter.name);
        let templates = self.cuda().map_or(&[][..], |cuda| &cuda.options);
        templates.iter().any(|template| self.is_filled(template) && template.contains(&braced))
    }

    /// Whether any configuration has [`OPTIONS`].
    pub(super) fn tunes_options(&self) -> bool {
        self.space.iter().any(|parameter| self.is_in_options(parameter))
    }

    /// [`OPTIONS`], with as many `_` after it as set it apart from the parameters.
    pub(super) fn options_constant(&self, places: &[usize], origin: &str) -> Option<Constant> {
        self.cuda()?;
        let mut name = OPTIONS.to_owned();
        let is_taken = |name: &str| {
            let mut capitals = self.space.iter().map(|parameter| parameter.name.to_uppercase());
            capitals.any(|own| own.strip_prefix(&self.scope()).unwrap_or(&own) == name)
        };
        while is_taken(&name) {
            name.push('_');
        }
        let mut words = Vec::new();
        for option in self.options(places) {
            if option.has_parameter {
                words.extend(option.words);
            }
        }
        Some(Constant {
            rust_type: "&[&str]",
            origin: origin.to_owned(),
            owner: Owner::Spec,
            options: Some(words),
            in_c: InC::Scoped(self.scope()),
            ..Constant::plain(&name, None, MEANING, origin)
        })
    }

    /// In a `-D` the braces may be C's own, and a macro gives the value.
    fn is_filled(&self, template: &str) -> bool {
        let is_define = template.starts_with("-D") || template.starts_with("--define-macro");
        !is_define || self.cuda().is_some_and(|cuda| cuda.macros.is_some())
    }

    fn filled(&self, template: &str, places: &[usize]) -> String {
        let mut word = template.to_owned();
        if self.is_filled(template) && template.contains('{') {
            for Parameter { name, .. } in &self.space {
                let value = self.as_it_stands(name, places).unwrap_or_default();
                word = word.replace(&format!("{{{name}}}"), &value);
            }
        }
        word
    }
}

impl FilledOption {
    /// Whether `word` is this option's value, as in `-maxrregcount 64` and `-Xptxas -O2`.
    fn takes(&self, word: &str) -> bool {
        let [name] = &self.words[..] else { return false };
        if self.has_parameter || !name.starts_with('-') || name.contains(['=', ' ']) {
            return false;
        }
        let passes_on = name.starts_with("-X") || name.ends_with("-options");
        passes_on || !(word.is_empty() || word.starts_with('-'))
    }
}
