//! Finds a Makefile that builds only some of the header's readers again when it changes.
//!
//! Its programs mix two configurations, so a clean build of the winner would be one that nobody
//! checked. No run can show that, but `make -n` can.

use super::Invocation;
use crate::init::find::{Sources, relative};
use anyhow::{Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

/// Whether `build` is make, and is left to decide what is out of date.
pub fn relies_on_prerequisites(build: &Invocation) -> bool {
    let is_make = ["make", "gmake"].iter().any(|name| Path::new(&build.words[0]).ends_with(name));
    let builds_all =
        |word: &String| matches!(word.as_str(), "-B" | "--always-make") || word.contains("clean");
    is_make && !build.words.iter().any(builds_all)
}

/// `build` has just ended, and `header` was written since. What make does not tell passes.
pub fn refuse_missing_prerequisites(build: &Invocation, header: &Path) -> Result<()> {
    let (folder, header) = (fs::canonicalize(&build.folder)?, fs::canonicalize(header)?);
    let Ok(sources) = Sources::read(std::slice::from_ref(&folder)) else { return Ok(()) };
    let readers: Vec<PathBuf> =
        sources.units_that_include(&header).map(|unit| relative(unit, &folder)).collect();
    let rebuilt = compiled(build, &readers, &[]);
    // A Makefile that builds none again gives the same program each time, which the search notices.
    if rebuilt.is_empty() || rebuilt.len() == readers.len() {
        return Ok(());
    }
    let stale =
        compiled(build, &readers, &readers).into_iter().filter(|unit| !rebuilt.contains(unit));
    let stale: Vec<String> = stale.map(|unit| unit.display().to_string()).collect();
    ensure!(
        stale.is_empty(),
        "make does not compile {} again when {header} changes, so the program would mix old and new values; \
         have each object that reads {header} depend on it, or use `make -B`",
        stale.join(", "),
        header = relative(&header, &folder).display()
    );
    Ok(())
}

/// Those of `units` that make's commands would name, if the files `edited` were new.
fn compiled<'a>(build: &Invocation, units: &'a [PathBuf], edited: &[PathBuf]) -> Vec<&'a PathBuf> {
    let mut make = build.command();
    make.arg("-n").stdin(Stdio::null());
    for file in edited {
        make.arg("-W").arg(file);
    }
    let commands = make.output().map(|output| output.stdout).unwrap_or_default();
    let commands = String::from_utf8_lossy(&commands);
    let is_separator = |character: char| character.is_whitespace() || "\"';".contains(character);
    let is_named =
        |unit: &&PathBuf| commands.split(is_separator).any(|word| Path::new(word).ends_with(unit));
    units.iter().filter(is_named).collect()
}
