//! Which profile an argument, a path or a variable means. The macro, build scripts and `probe`
//! all load through this.

use crate::parse::parse_for;
use crate::spec::SUFFIX;
use crate::{Decode, LoadError, ProfileFile, builtin, parse, read_profile_text};
use std::env;
use std::path::{Path, PathBuf};

/// Where a profile is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// Built in, under this name.
    Builtin(String),
    /// In this file.
    File(PathBuf),
}

/// A path from the folder of the crate that is being built.
pub fn in_crate(path: &Path) -> PathBuf {
    // Read each time: rust-analyzer shares one macro process between crates.
    let folder = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let path = folder.join(path);
    std::path::absolute(&path).unwrap_or(path)
}

impl Lookup {
    /// A member of a fleet: a built-in name, or a path from the crate that is being built.
    pub fn member(text: &str) -> Self {
        if builtin::looks_like_path(text) {
            Lookup::File(in_crate(Path::new(text)))
        } else {
            Lookup::Builtin(text.to_owned())
        }
    }

    /// What the variable `name` holds if it is set and not empty.
    pub fn from_variable(name: &str) -> Result<Option<Self>, LoadError> {
        let value = env::var_os(name).unwrap_or_default();
        let value = value.to_string_lossy();
        match value.trim() {
            "" => Ok(None),
            path if Path::new(path).is_absolute() => Ok(Some(Lookup::File(path.into()))),
            // Each crate of a build has another working folder.
            path if builtin::looks_like_path(path) => Err(LoadError::NotFound(format!(
                "{name} holds the relative path {path:?}; make it absolute"
            ))),
            profile => match builtin::load(profile) {
                Ok(_) => Ok(Some(Lookup::Builtin(profile.to_owned()))),
                Err(error) => Err(LoadError::NotFound(format!("in {name}: {error}"))),
            },
        }
    }

    /// The error for a variable that is not set and has no default.
    pub fn unset(name: &str) -> LoadError {
        LoadError::NotFound(format!(
            "{name} is not set; set it to a profile's name, a compute capability or an absolute \
             path, or name a default profile"
        ))
    }

    /// Reads and validates the profile.
    pub fn load(&self, decode: Decode) -> Result<ProfileFile, LoadError> {
        match self {
            Lookup::Builtin(name) => builtin::load(name),
            Lookup::File(path) => parse(&read_profile_text(path, decode)?)
                .map_err(|faults| LoadError::Invalid(path.clone(), faults)),
        }
    }

    /// As [`Lookup::load`], but it reads only the winners of the specs at these paths, where it can
    /// tell them apart.
    pub fn load_for(&self, specs: &[PathBuf], decode: Decode) -> Result<ProfileFile, LoadError> {
        let Lookup::File(path) = self else { return self.load(decode) };
        let file_names = specs.iter().filter_map(|spec| spec.file_name()?.to_str());
        let names: Vec<&str> = file_names.filter_map(|name| name.strip_suffix(SUFFIX)).collect();
        parse_for(&read_profile_text(path, decode)?, &names)
            .map_err(|faults| LoadError::Invalid(path.clone(), faults))
    }
}
