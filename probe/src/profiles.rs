//! The profiles that the command line names.

use crate::output;
use anyhow::{Result, ensure};
use clap::Args;
use gpu_consts::Profile;
use gpu_consts_data::spec::SUFFIX;
use gpu_consts_data::{Lookup, ProfileFile, builtin, decode};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

#[derive(Args)]
pub struct FleetOptions {
    /// A built-in name or a path
    profile: String,
    /// A further GPU on which the answer must be safe too; it can be repeated
    #[arg(long, value_name = "PROFILE")]
    also: Vec<String>,
}

impl FleetOptions {
    /// At least one.
    pub fn files(&self) -> Result<Vec<ProfileFile>> {
        [&self.profile]
            .into_iter()
            .chain(&self.also)
            .map(|argument| load_profile(argument))
            .collect()
    }

    pub fn profiles(&self) -> Result<Vec<Profile>> {
        Ok(self.files()?.iter().map(ProfileFile::profile).collect())
    }
}

/// A `PROFILE` argument. A built-in name wins over a file of that name, which `./` reaches.
pub fn load_profile(argument: &str) -> Result<ProfileFile> {
    let is_file = builtin::looks_like_path(argument)
        || Path::new(argument).is_file() && builtin::load(argument).is_err();
    let lookup =
        if is_file { Lookup::File(argument.into()) } else { Lookup::Builtin(argument.to_owned()) };
    Ok(lookup.load(decode)?)
}

/// The profiles in a folder and those below it, or `path` itself if it is no folder.
pub fn profiles_in(path: &Path) -> Result<Vec<PathBuf>> {
    let is_profile = |name: &str| name.ends_with(".toml") && !name.ends_with(SUFFIX);
    files_in(path, "profiles (.toml files)", is_profile)
}

/// Likewise the specs.
pub fn specs_in(path: &Path) -> Result<Vec<PathBuf>> {
    files_in(path, &format!("specs (*{SUFFIX})"), |name| name.ends_with(SUFFIX))
}

/// `is_wanted` gets a path in lower case.
fn files_in(path: &Path, kind: &str, is_wanted: fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    // Hidden entries are those of editors and version control.
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let file = entry?.into_path();
        let name = file.to_string_lossy().to_lowercase();
        if !is_wanted(&name) || file.is_dir() {
            continue;
        }
        // Reading a pipe or a device could wait for ever. A dangling link is left to fail.
        if file.exists() && !file.is_file() {
            output::warn(&format!("{} is no regular file, and is skipped", file.display()));
        } else {
            files.push(file);
        }
    }
    ensure!(!files.is_empty(), "{} holds no {kind}; is it the right folder?", path.display());
    Ok(files)
}
