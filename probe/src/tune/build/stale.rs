//! Finds a build that compiles only some of the header's readers again when it changes.
//!
//! Its programs mix two configurations, so a clean build of the winner would be one that nobody
//! checked. No run can show that. But whatever drives the build, it has then linked an object or a
//! library that is older than the header.

use super::executable::{first_word, read_elf, source_stems};
use crate::init::find::{MAX_FILES, Sources, relative};
use anyhow::{Result, ensure};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use walkdir::WalkDir;

const OBJECT_EXTENSIONS: [&str; 2] = ["o", "obj"];

/// A build in the user's tree that has just ended.
pub struct EndedBuild<'a> {
    /// The spec's.
    pub folder: &'a Path,
    pub sources: Vec<PathBuf>,
    pub header: &'a Path,
    /// The time of the header that it was started with.
    pub header_time: SystemTime,
    /// Its words, and all that it printed.
    pub commands: String,
}

/// The files of the tree, by whether the build has written them.
struct Files {
    new: Vec<PathBuf>,
    old: Vec<PathBuf>,
}

/// The sources that the build's results have code of, by their first words.
#[derive(Default)]
struct Linked {
    /// For each executable or library that it wrote.
    in_programs: Vec<Vec<String>>,
    /// Of the libraries that those load, and that it left as they were.
    in_old_libraries: Vec<String>,
}

impl EndedBuild<'_> {
    /// A build that links nothing again gives the same program each time, which the search notices.
    pub fn refuse_stale_objects(&self) -> Result<()> {
        let (folder, header) = (fs::canonicalize(self.folder)?, fs::canonicalize(self.header)?);
        let mut known = Vec::from_iter(self.sources.iter().flat_map(fs::canonicalize));
        known.push(header.clone());
        let holds_all = |root: &&Path| known.iter().all(|path| path.starts_with(root));
        let root = folder.ancestors().find(holds_all).unwrap_or(&folder);
        let files = self.files(root);
        if !files.old.iter().any(|path| is_object(path) || is_library(path)) {
            return Ok(());
        }
        let Ok(sources) = Sources::read(&[root.to_owned()]) else { return Ok(()) };
        let (readers, linked) =
            (Vec::from_iter(sources.units_that_include(&header)), files.linked());
        let stale = readers.iter().filter(|unit| self.is_stale(unit, &readers, &files, &linked));
        let stale = Vec::from_iter(stale.map(|unit| relative(unit, &folder).display().to_string()));
        ensure!(
            stale.is_empty(),
            "the build does not compile {} again when {header} changes, so the program would mix old and new values; \
             have each object that reads {header} depend on it, or use `make -B`",
            stale.join(", "),
            header = relative(&header, &folder).display()
        );
        Ok(())
    }

    fn files(&self, root: &Path) -> Files {
        let is_new = |path: &PathBuf| {
            path.metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|own| own >= self.header_time)
        };
        let entries = WalkDir::new(root).into_iter().flatten().take(MAX_FILES);
        let files = entries.filter(|entry| entry.file_type().is_file());
        let (new, old) = files.map(|entry| entry.into_path()).partition(is_new);
        Files { new, old }
    }

    fn is_stale(&self, unit: &Path, readers: &[&Path], files: &Files, linked: &Linked) -> bool {
        let stem = first_word(unit);
        let is_its_object = |path: &&PathBuf| is_object(path) && first_word(path) == stem;
        let (tracked, untracked): (Vec<&PathBuf>, Vec<&PathBuf>) =
            files.old.iter().filter(is_its_object).partition(|object| tracks_headers(object));
        let new_count = files.new.iter().filter(is_its_object).count();
        let compiled_count = new_count.max(self.names(unit).into());
        if untracked.is_empty() {
            let is_in_old_library = linked.in_old_libraries.iter().any(|own| own == stem);
            return is_in_old_library && compiled_count == 0 && tracked.is_empty();
        }
        // Files in several folders may have one name. A stripped program shows none of them.
        let count_in = |stems: &Vec<String>| stems.iter().filter(|own| *own == stem).count();
        let in_programs = linked.in_programs.iter().chain([&linked.in_old_libraries]).map(count_in);
        let is_in_link_line = untracked.iter().any(|object| self.names(object));
        let linked_count = in_programs.max().unwrap_or(0).max(is_in_link_line.into());
        let reader_count = readers.iter().filter(|other| first_word(other) == stem).count();
        compiled_count < linked_count.min(reader_count)
    }

    /// By its name alone, since the commands may run in any folder.
    fn names(&self, file: &Path) -> bool {
        let is_separator =
            |character: char| character.is_whitespace() || "\"';".contains(character);
        self.commands
            .split(is_separator)
            .any(|word| Path::new(word).file_name() == file.file_name())
    }
}

impl Files {
    fn linked(&self) -> Linked {
        let mut linked = Linked::default();
        for bytes in
            self.new.iter().filter(|path| !is_object(path)).filter_map(|path| read_elf(path))
        {
            linked.in_programs.push(source_stems(&bytes));
            let text = String::from_utf8_lossy(&bytes);
            let is_loaded = |path: &&PathBuf| {
                is_library(path) && text.contains(&format!("{}.so", first_word(path)))
            };
            let libraries = self.old.iter().filter(is_loaded).filter_map(|path| read_elf(path));
            linked.in_old_libraries.extend(libraries.flat_map(|bytes| source_stems(&bytes)));
        }
        linked
    }
}

/// Whether the compiler has told the build which headers this object read, which is surer than our
/// search of the includes. The folders are CMake's and Meson's.
fn tracks_headers(object: &Path) -> bool {
    let is_of_generator =
        |part: &OsStr| part == "CMakeFiles" || part.to_string_lossy().ends_with(".p");
    object.iter().any(is_of_generator) || object.with_extension("d").exists()
}

fn is_object(path: &Path) -> bool {
    path.extension().is_some_and(|own| OBJECT_EXTENSIONS.iter().any(|known| own == *known))
}

/// Such as `libk.so.1`.
fn is_library(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().split('.').any(|part| part == "so"))
}
