//! The names that a module takes from Python. Where a spec has one too, as a parameter `Sequence` or
//! a size `min` does, the spec keeps it, and Python's is imported under another.

use super::python_type;
use crate::Constant;
use crate::spec::words::replace_words;

/// Those that a module with a spec can use.
const BUILTINS: [&str; 7] = ["bool", "float", "int", "max", "min", "staticmethod", "str"];

pub struct Imports {
    /// The module's own names, in whatever scope.
    taken: Vec<String>,
}

impl Imports {
    pub fn beside<'a>(
        tables: impl Iterator<Item = &'a [Constant]>,
        classes: impl Iterator<Item = String>,
    ) -> Self {
        let mut taken: Vec<String> = classes.collect();
        for constant in tables.flatten() {
            taken.push(constant.name.clone());
            if let Some(winners) = &constant.winners {
                let fields = winners.configurations[0].iter().map(|field| &field.name);
                taken.extend(fields.chain(&winners.sizes).map(|name| name.to_lowercase()));
            }
        }
        Self { taken }
    }

    /// What the module calls Python's `original`.
    pub fn name(&self, original: &str) -> String {
        let mut name = original.to_owned();
        while self.taken.contains(&name) {
            name.push('_');
        }
        name
    }

    /// Python's type for a constant of this `rust_type`.
    pub fn annotation(&self, rust_type: &str) -> String {
        replace_words(python_type(rust_type), |word| Some(self.name(word)))
    }

    /// For these names `of_typing`, and the built-in ones that are hidden.
    pub fn statements(&self, of_typing: &[&str]) -> String {
        let statement = |module: &str, originals: &[&str]| {
            let item = |original: &&str| match self.name(original) {
                name if name == *original => name,
                name => format!("{original} as {name}"),
            };
            format!(
                "from {module} import {}\n",
                originals.iter().map(item).collect::<Vec<_>>().join(", ")
            )
        };
        let hidden: Vec<&str> =
            BUILTINS.into_iter().filter(|name| self.name(name) != *name).collect();
        let of_builtins =
            if hidden.is_empty() { String::new() } else { statement("builtins", &hidden) };
        of_builtins + &statement("typing", of_typing)
    }
}
