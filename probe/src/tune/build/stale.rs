//! Finds a build that compiles only some of the header's readers again when it changes.
//!
//! Its programs mix two configurations, so a clean build of the winner would be one that nobody
//! checked. No run can show that. `make -n` can, and behind a script the object files can.

use super::Invocation;
use crate::init::find::{MAX_FILES, Sources, relative};
use anyhow::{Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::SystemTime;
use walkdir::WalkDir;

const OBJECT_EXTENSIONS: [&str; 2] = ["o", "obj"];

/// A build in the user's tree that has just ended, and whose header was written again since.
pub struct EndedBuild<'a> {
    pub invocation: &'a Invocation,
    pub header: &'a Path,
    /// The time of the header that it was started with.
    pub header_time: SystemTime,
    pub log: &'a str,
}

/// What the build does about each file that reads the header. Of the others nothing is known.
#[derive(Default)]
struct Readers<'a> {
    rebuilt: Vec<&'a PathBuf>,
    stale: Vec<&'a PathBuf>,
}

impl EndedBuild<'_> {
    pub fn refuse_stale_objects(&self) -> Result<()> {
        let words = &self.invocation.words;
        let is_make = ["make", "gmake"].iter().any(|name| Path::new(&words[0]).ends_with(name));
        let builds_all = |word: &String| {
            matches!(word.as_str(), "-B" | "--always-make") || word.contains("clean")
        };
        if is_make && words.iter().any(builds_all) {
            return Ok(());
        }
        let folder = fs::canonicalize(&self.invocation.folder)?;
        let header = fs::canonicalize(self.header)?;
        let Ok(sources) = Sources::read(std::slice::from_ref(&folder)) else { return Ok(()) };
        let units: Vec<PathBuf> =
            sources.units_that_include(&header).map(|unit| relative(unit, &folder)).collect();
        let (Readers { rebuilt, stale }, other_fix) = match (units.len(), is_make) {
            (0 | 1, _) => return Ok(()),
            (_, true) => (self.ask_make(&units), ""),
            (_, false) => (
                self.look_at_objects(&units),
                ", or delete an object that the program does not use",
            ),
        };
        // A build that compiles none again gives the same program each time, which the search notices.
        ensure!(
            rebuilt.is_empty() || stale.is_empty(),
            "the build does not compile {} again when {header} changes, so the program would mix old and new values; \
             have each object that reads {header} depend on it, or use `make -B`{other_fix}",
            Vec::from_iter(stale.iter().map(|unit| unit.display().to_string())).join(", "),
            header = relative(&header, &folder).display()
        );
        Ok(())
    }

    fn ask_make<'u>(&self, units: &'u [PathBuf]) -> Readers<'u> {
        // Those that make's commands would name, if the files `edited` were new.
        let compiled = |edited: &[PathBuf]| -> Vec<&'u PathBuf> {
            let mut make = self.invocation.command();
            make.arg("-n").stdin(Stdio::null());
            for file in edited {
                make.arg("-W").arg(file);
            }
            let commands = make.output().map(|output| output.stdout).unwrap_or_default();
            let commands = String::from_utf8_lossy(&commands);
            units.iter().filter(|unit| names(&commands, unit)).collect()
        };
        let (rebuilt, mut stale) = (compiled(&[]), compiled(units));
        stale.retain(|unit| !rebuilt.contains(unit));
        Readers { rebuilt, stale }
    }

    /// A build that calls its objects `k.cu.o`, as CMake does, follows headers by itself. So only an
    /// old `k.o` is stale.
    fn look_at_objects<'u>(&self, units: &'u [PathBuf]) -> Readers<'u> {
        let entries = WalkDir::new(&self.invocation.folder).into_iter().flatten().take(MAX_FILES);
        let is_object = |path: &PathBuf| {
            path.extension().is_some_and(|own| OBJECT_EXTENSIONS.iter().any(|known| own == *known))
        };
        let is_new = |path: &PathBuf| {
            path.metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|own| own >= self.header_time)
        };
        let (new, old): (Vec<PathBuf>, Vec<PathBuf>) =
            entries.map(|entry| entry.into_path()).filter(is_object).partition(is_new);
        let commands = format!("{}\n{}", self.invocation.words.join(" "), self.log);
        let mut readers = Readers::default();
        for unit in units {
            let has_stem = |object: &PathBuf| object.file_stem() == unit.file_stem();
            let has_name = |object: &PathBuf| object.file_stem() == unit.file_name();
            if names(&commands, unit) || new.iter().any(|own| has_stem(own) || has_name(own)) {
                readers.rebuilt.push(unit);
            } else if old.iter().any(has_stem) {
                readers.stale.push(unit);
            }
        }
        readers
    }
}

fn names(commands: &str, unit: &Path) -> bool {
    let is_separator = |character: char| character.is_whitespace() || "\"';".contains(character);
    commands.split(is_separator).any(|word| Path::new(word).ends_with(unit))
}
