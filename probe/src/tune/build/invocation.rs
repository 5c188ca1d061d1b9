//! A command of the user's with a configuration filled in, as plain data.

use crate::output::provenance::quoted;
use gpu_consts_data::Scalar;
use gpu_consts_data::render::json;
use gpu_consts_data::spec::TRIAL_VARIABLE;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// Where it runs. It is absolute.
    pub folder: PathBuf,
    /// Those that it gets on top of our own.
    pub variables: BTreeMap<String, String>,
}

impl Invocation {
    /// With no further variables.
    pub fn new(words: &[String], folder: &Path) -> Self {
        Self { words: words.to_vec(), folder: folder.to_owned(), variables: BTreeMap::new() }
    }

    /// The program's file, unless it is looked up in `PATH`.
    pub fn file(&self) -> Option<PathBuf> {
        let program = Path::new(&self.words[0]);
        (program.components().count() > 1).then(|| self.folder.join(program))
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(self.file().unwrap_or(PathBuf::from(&self.words[0])));
        command.args(&self.words[1..]).current_dir(&self.folder);
        command.env_remove(TRIAL_VARIABLE).envs(&self.variables);
        command
    }

    /// As one would type it in that folder.
    pub fn typed(&self) -> String {
        let variables =
            self.variables.iter().map(|(name, value)| format!("{name}={}", quoted(value)));
        variables.chain(self.words.iter().map(|word| quoted(word))).collect::<Vec<_>>().join(" ")
    }
}

/// A parameter's value as a variable or a word has it.
pub fn variable(value: &Scalar) -> String {
    match value {
        Scalar::Text(text) => text.clone(),
        Scalar::Flag(flag) => u8::from(*flag).to_string(),
        number => json::value(Some(number)),
    }
}
