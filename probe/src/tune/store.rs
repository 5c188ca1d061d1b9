//! What earlier runs compiled and timed, by the hash of all that it depends on.
//!
//! A tuning never relies on the cache: it works in memory and in a folder of its own, and the cache
//! only gets copies. So the cache can be deleted or fill its disk at any time.

use super::hash::{hash, hash_bytes, keep};
use crate::interrupt;
use crate::output::{self, Lock};
use crate::scratch::{Scratch, make_private};
use anyhow::Result;
use etcetera::BaseStrategy;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::SystemTime;
use walkdir::WalkDir;

/// Raise it when the meaning of an entry changes, as with a new way of timing or checking.
const VERSION: &str = "tune-3";
/// Beyond this, what was used longest ago is removed. It holds the code of some 10,000 configurations.
const MOST_CACHE_BYTES: u64 = 512 << 20;

pub struct Store {
    /// The cache of all versions.
    root: PathBuf,
    scratch: Scratch,
    /// Whether what earlier runs left is ignored.
    is_fresh: bool,
}

/// A file with a line for each entry, so that a run that is cut short keeps all that it finished.
pub struct Cache<T> {
    entries: HashMap<String, T>,
    /// `None` if it cannot be written.
    file: Option<File>,
}

impl Store {
    pub fn open(is_fresh: bool) -> Result<Self> {
        Self::at(etcetera::choose_base_strategy().map(|base| base.cache_dir()), is_fresh)
    }

    /// `user_cache` is the folder that has the caches of all programs.
    pub fn at(user_cache: Result<PathBuf, impl Display>, is_fresh: bool) -> Result<Self> {
        let scratch = Scratch::new()?;
        let user_cache = user_cache.inspect_err(|error| warn_of_loss(error));
        let root = user_cache.unwrap_or_else(|_| scratch.path().to_owned()).join("gpu-consts");
        // The words of a failure can quote the user's data.
        let create = || fs::create_dir_all(root.join(VERSION)).and_then(|()| make_private(&root));
        create().unwrap_or_else(warn_of_loss);
        Ok(Self { root, scratch, is_fresh })
    }

    /// This run's own folder. Compiled code lies there under its hash.
    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    /// Copies the file with this `hash` from [`Store::folder`] to the cache.
    pub fn save_file(&self, hash: &str) {
        let save = || keep(&self.root.join(VERSION), &fs::read(self.folder().join(hash))?);
        save().map_or_else(|error| warn_of_loss(error.root_cause()), drop);
    }

    /// Copies it back, and says whether it was there and whole.
    pub fn restore_file(&self, hash: &str) -> bool {
        let path = self.root.join(VERSION).join(hash);
        let Ok(bytes) = fs::read(&path) else { return false };
        mark_as_used(&path);
        hash_bytes(&bytes) == hash && keep(self.folder(), &bytes).is_ok()
    }

    /// Waits until no other `probe` builds in `folder`. Without a cache there is no lock.
    pub fn wait_for_folder(&self, folder: &Path) -> Option<Lock> {
        let name = hash_bytes(folder.as_os_str().as_encoded_bytes());
        Lock::of_folder(&self.root.join(format!("folder-{name}")), "the spec's folder").ok()
    }

    /// A private folder on a disk, for files that have no name. The temporary folder is often memory.
    pub fn disk_folder(&self) -> &Path {
        if tempfile::tempfile_in(&self.root).is_ok() { &self.root } else { self.folder() }
    }

    /// The entries that were made under the same `circumstances`.
    pub fn cache<T: DeserializeOwned>(&self, circumstances: &impl Serialize) -> Result<Cache<T>> {
        let path = self.root.join(VERSION).join(hash(circumstances)? + ".jsonl");
        let file = open_private(&path).inspect_err(|error| warn_of_loss(error)).ok();
        mark_as_used(&path);
        let mut entries = HashMap::new();
        if let Some(file) = &file
            && !self.is_fresh
        {
            let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
            // A damaged line is only work to do again.
            entries.extend(lines.filter_map(|line| serde_json::from_slice(&line).ok()));
        }
        Ok(Cache { entries, file })
    }

    fn trim(&self, most_bytes: u64) {
        let describe = |entry: walkdir::DirEntry| {
            let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some((metadata.modified().ok()?, metadata.len(), entry.into_path()))
        };
        let mut files: Vec<_> =
            WalkDir::new(&self.root).into_iter().flatten().filter_map(describe).collect();
        files.sort();
        let mut kept_bytes = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            kept_bytes += bytes;
            if kept_bytes > most_bytes {
                // Another process may have removed it.
                let _ = fs::remove_file(path);
            }
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.trim(MOST_CACHE_BYTES);
    }
}

impl<T: Serialize> Cache<T> {
    pub fn get(&self, key: &str) -> Option<&T> {
        self.entries.get(key)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn insert(&mut self, key: String, value: T) -> Result<()> {
        // It starts with a line end, in case the last entry was cut short.
        let line = format!("\n{}", serde_json::to_string(&(&key, &value))?);
        if let Some(file) = &mut self.file {
            // Ctrl-C kills what is running, and that must not be remembered as its failure.
            interrupt::postponed(|| file.write_all(line.as_bytes())).unwrap_or_else(warn_of_loss);
        }
        self.entries.insert(key, value);
        Ok(())
    }
}

fn open_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true).open(path)
}

/// Failing that, it is only removed sooner.
fn mark_as_used(path: &Path) {
    let file = File::options().write(true).open(path);
    let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
}

fn warn_of_loss(error: impl Display) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        output::warn(&format!(
            "the cache cannot be written ({error}), so the next run repeats some work; make room, or set XDG_CACHE_HOME"
        ));
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn what_was_used_longest_ago_goes_first_and_a_deleted_cache_costs_no_file() {
        let home = tempfile::tempdir().unwrap();
        let open = || Store::at(Ok::<_, String>(home.path().to_owned()), false).unwrap();
        let store = open();
        let hashes = [1, 2, 3].map(|byte: u8| {
            let hash = keep(store.folder(), &[byte; 100]).unwrap();
            store.save_file(&hash);
            let file = File::options().write(true).open(store.root.join(VERSION).join(&hash));
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(byte.into());
            file.unwrap().set_modified(time).unwrap();
            hash
        });
        assert!(open().restore_file(&hashes[0]));
        store.trim(250);
        assert_eq!(hashes.clone().map(|hash| open().restore_file(&hash)), [true, false, true]);

        let mut cache = store.cache::<u8>(&"any").unwrap();
        fs::remove_dir_all(&store.root).unwrap();
        store.save_file(&hashes[1]);
        cache.insert("key".to_owned(), 7).unwrap();
        assert!(cache.get("key") == Some(&7) && store.folder().join(&hashes[1]).exists());
    }
}
