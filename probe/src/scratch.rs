//! A temporary folder that only its owner can read, and that not even a kill leaves for long.

use crate::interrupt::Undo;
use crate::output::Lock;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::{env, fs};

const PREFIX: &str = "gpu-consts-";
/// A folder gets this file once it is locked. So one that has it and is not locked is abandoned.
const MARKER: &str = ".locked-while-in-use";

pub struct Scratch {
    _lock: Lock,
    /// Also a signal removes it.
    _removal: Undo,
    path: PathBuf,
}

impl Scratch {
    /// It also removes those that killed processes have left.
    pub fn new() -> Result<Self> {
        remove_abandoned();
        let create = || -> Result<Self> {
            let folder = tempfile::Builder::new().prefix(PREFIX).tempdir()?;
            make_private(folder.path())?;
            let lock = Lock::of_folder(folder.path(), "a temporary folder")?;
            fs::write(folder.path().join(MARKER), "")?;
            let path = folder.path().to_owned();
            Ok(Self { _lock: lock, _removal: Undo::new(|| drop(folder)), path })
        };
        create().context("cannot make a temporary folder; set TMPDIR")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// Keeps other users out of `folder`. On Windows, a user's own folders already do.
pub fn make_private(folder: &Path) -> std::io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    fs::metadata(folder).map(drop)
}

fn remove_abandoned() {
    for entry in fs::read_dir(env::temp_dir()).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && entry.path().join(MARKER).exists();
        if is_ours && Lock::is_free(&entry.path()) {
            // Another process may be removing it too.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
