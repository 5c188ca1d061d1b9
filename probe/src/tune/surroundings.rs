//! What a command's time depends on beside the spec: its environment, and the files that it names.

use super::files::is_written_since;
use super::hash::{hash, hash_bytes};
use super::store::{Cache, Store};
use anyhow::Result;
use gpu_consts_data::spec::Spec;
use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// These differ between two terminals or two jobs, and change no time. `*` stands for any end.
const SESSION_VARIABLES: &str = "_ PWD OLDPWD SHLVL PS1 COLUMNS LINES TERM* COLORTERM DISPLAY WINDOWID STY TMUX* \
    SSH_* XDG_SESSION_* DBUS_* GPG_TTY VSCODE_* INVOCATION_ID JOURNAL_STREAM MAKELEVEL MAKE_TERM* \
    SLURM_JOB* SLURM_STEP* SLURM_TASK_PID GITHUB_* RUNNER_* CI_*";
/// A larger file is known by its length and time.
const MOST_HASHED_BYTES: u64 = 64 << 20;
/// Git looks at this much to tell text from data.
const SNIFFED_BYTES: u64 = 8000;
const SCRIPT_EXTENSIONS: [&str; 6] = ["sh", "bash", "py", "jl", "ps1", "bat"];
const OUTPUTS: &str = "outputs";

/// The files that the words of a command name.
pub struct NamedFiles {
    /// Whether they exist or not, in the order of the words.
    paths: Vec<PathBuf>,
    /// What the command runs, unless a build may write it. It is never taken for an output.
    script: Option<PathBuf>,
    /// Those that the command wrote in the last tuning.
    earlier: Cache<Vec<PathBuf>>,
    start: SystemTime,
}

impl NamedFiles {
    pub fn new(spec: &Spec, words: &[String], store: &Store) -> Result<Self> {
        let folder = fs::canonicalize(spec.folder())?;
        let mut paths = Vec::new();
        for (index, word) in words.iter().enumerate() {
            // As in `--config=x.json` and `sh -c "python3 bench.py"`.
            let parts = word.split(|sign: char| sign.is_whitespace() || "=;&|<>'\"".contains(sign));
            paths.extend([word.as_str()].into_iter().chain(parts).map(|name| folder.join(name)));
            if index > 0 && words[index - 1] == "-m" {
                let module = folder.join(word.replace('.', "/"));
                paths.extend([module.with_extension("py"), module.join("__main__.py")]);
            }
        }
        paths.dedup();
        // Any later word may be an output, as after `sh -c`.
        let leading = words.iter().filter(|word| !word.starts_with('-')).take(2);
        let script =
            leading.map(|word| folder.join(word)).find(|path| is_text(path) && is_script(path));
        Ok(Self {
            paths,
            script: script.filter(|_| !spec.is_built()),
            earlier: store.cache(&(OUTPUTS, folder.as_os_str(), words))?,
            start: SystemTime::now(),
        })
    }

    /// Of all that the command does not write.
    pub fn contents(&self) -> Result<String> {
        let outputs = self.earlier.get(OUTPUTS).map_or(&[][..], Vec::as_slice);
        let contents = |path: &PathBuf| {
            let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
            Some(match file.len() {
                ..=MOST_HASHED_BYTES => hash_bytes(&fs::read(path).ok()?),
                bytes => format!("{bytes} {:?}", file.modified().ok()),
            })
        };
        let inputs = self.paths.iter().filter(|path| !outputs.contains(path));
        hash(&inputs.filter_map(contents).collect::<Vec<_>>())
    }

    /// The scripts and data among them, once the command has run. A compiled program is in no clone.
    pub fn read(&mut self) -> Result<Vec<PathBuf>> {
        let is_output = |path: &PathBuf| {
            Some(path) != self.script.as_ref() && is_written_since(path, self.start)
        };
        let files = self.paths.iter().filter(|path| path.is_file()).cloned();
        let (outputs, mut inputs): (Vec<_>, Vec<_>) = files.partition(is_output);
        self.earlier.insert(OUTPUTS.to_owned(), outputs)?;
        inputs.retain(|path| is_text(path) || path.extension().is_some_and(|end| end == "npy"));
        Ok(inputs)
    }
}

/// A hash of the variables that a command inherits.
pub fn environment() -> Result<String> {
    let is_of_session = |name: &str| {
        SESSION_VARIABLES.split_whitespace().any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == pattern,
        })
    };
    let variables =
        env::vars_os().map(|(name, value)| (name.to_string_lossy().into_owned(), value));
    hash(&variables.filter(|(name, _)| !is_of_session(name)).collect::<BTreeMap<_, _>>())
}

fn is_script(path: &Path) -> bool {
    path.extension().is_none_or(|end| SCRIPT_EXTENSIONS.iter().any(|known| end == *known))
}

pub fn is_text(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path)
            .and_then(|file| file.take(SNIFFED_BYTES).read_to_end(&mut start))
            .is_ok()
        && !start.contains(&0)
}
