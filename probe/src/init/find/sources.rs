//! The C and C++ files under some folders, and which of them make up a program.

use super::outline::{Function, Outline};
use super::tokens::Tokens;
use crate::capture::signature::Signature;
use anyhow::{Context, Result, ensure};
use gpu_consts_data::render::c::is_generated;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Component, Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

const UNIT_EXTENSIONS: [&str; 5] = ["cu", "cpp", "cc", "cxx", "c"];
const HEADER_EXTENSIONS: [&str; 8] = ["cuh", "h", "hpp", "hh", "hxx", "inl", "inc", "tpp"];
/// What lies in these is a library's or a build's. `--in` can still name one.
const FOREIGN_FOLDERS: [&str; 10] = [
    "third_party",
    "third-party",
    "thirdparty",
    "3rdparty",
    "external",
    "vendor",
    "_deps",
    "cmakefiles",
    "site-packages",
    "node_modules",
];
/// A larger file is a table that a program wrote.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// Its tokens take about twenty times as much memory. All of ggml has 20 MiB.
const MAX_TOTAL_BYTES: u64 = 64 << 20;
/// Of any kind. A folder with more is no project, but a home or a whole disk.
pub const MAX_FILES: usize = 200_000;

pub struct Source {
    /// Absolute, and without links.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub tokens: Tokens,
    pub outline: Outline,
}

pub struct Sources {
    pub files: Vec<Source>,
    /// Of each file, itself and all that it includes directly or not.
    pub closures: Vec<BTreeSet<usize>>,
    /// The files that define or call each name.
    index: HashMap<String, BTreeSet<usize>>,
}

impl Source {
    pub fn new(path: PathBuf, bytes: Vec<u8>) -> Self {
        let tokens = Tokens::of(&bytes);
        Self { path, bytes, outline: Outline::of(&tokens), tokens }
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.bytes[..offset].iter().filter(|&&byte| byte == b'\n').count() + 1
    }

    /// The offset of a token, or if it stands in a macro with arguments, those of the macro's calls.
    pub fn offsets_of(&self, token: usize) -> Vec<usize> {
        let name = self.tokens.directive_at(token).map(|own| self.tokens.word(own.span.start + 1));
        match name.and_then(|name| self.outline.calls.get(name)) {
            Some(calls) => calls.iter().map(|call| call.offset).collect(),
            None => vec![self.tokens.offset(token)],
        }
    }

    /// Its definitions of a kernel. The namespaces tell a library's `kernel` from the user's.
    pub fn kernels<'a>(&'a self, kernel: &Signature) -> impl Iterator<Item = &'a Function> {
        let tokens = &self.tokens;
        let has_namespaces = move || {
            let path = kernel.name.split('<').next().unwrap_or_default();
            let mut namespaces = path.rsplit("::").skip(1).filter(|name| !name.starts_with('('));
            namespaces.all(|name| tokens.has(tokens.all(), name))
        };
        self.outline.functions.iter().filter(move |function| {
            function.is_kernel
                && tokens.word(function.name) == kernel.short_name()
                && has_namespaces()
        })
    }

    fn launches(&self, kernel: &Signature) -> bool {
        self.outline.launches.iter().any(|launch| launch.callee == kernel.short_name())
    }

    /// How many of the last parts of its path `text` has.
    fn parts_named_in(&self, text: &BTreeSet<&Path>) -> usize {
        let named = text.iter().filter(|path| self.path.ends_with(path));
        named.map(|path| path.components().count()).max().unwrap_or(0)
    }
}

impl Sources {
    pub fn read(folders: &[PathBuf]) -> Result<Self> {
        let (mut paths, mut total_bytes) = (BTreeSet::new(), 0);
        for folder in folders {
            let root = fs::canonicalize(folder)
                .with_context(|| format!("cannot search {}", folder.display()))?;
            // What cannot be read, the user's compiler did not read either.
            let entries = WalkDir::new(root).into_iter().filter_entry(is_own).flatten();
            for (count, entry) in entries.enumerate() {
                if entry.file_type().is_file()
                    && is_source(entry.path())
                    && let Ok(bytes @ ..=MAX_FILE_BYTES) =
                        entry.metadata().map(|metadata| metadata.len())
                {
                    total_bytes += bytes;
                    paths.insert(entry.into_path());
                }
                ensure!(
                    count < MAX_FILES && total_bytes <= MAX_TOTAL_BYTES,
                    "{} holds more than {MAX_FILES} files or {} MiB of C and C++; name the folders of your kernels with --in",
                    folder.display(),
                    MAX_TOTAL_BYTES >> 20
                );
            }
        }
        let read = |path: PathBuf| {
            let bytes = fs::read(&path).ok()?;
            (!is_generated(&String::from_utf8_lossy(&bytes))).then(|| Source::new(path, bytes))
        };
        Ok(Self::new(paths.into_iter().filter_map(read).collect()))
    }

    pub fn new(files: Vec<Source>) -> Self {
        let mut by_name: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, file) in files.iter().enumerate() {
            by_name.entry(file.path.file_name()).or_default().push(index);
        }
        // The compiler's include paths are unknown, so the nearest file that can be meant is taken.
        let resolve = |from: &Source, include: &str| {
            let is_name = |part: &Component<'_>| matches!(part, Component::Normal(_));
            let ending: PathBuf = Path::new(include).components().filter(is_name).collect();
            let candidates = by_name.get(&ending.file_name())?.iter().copied();
            let distance =
                |&index: &usize| relative(&files[index].path, &from.path).components().count();
            candidates.filter(|&index| files[index].path.ends_with(&ending)).min_by_key(distance)
        };
        let includes_of = |file: &Source| {
            file.outline.includes.iter().filter_map(|include| resolve(file, include)).collect()
        };
        let includes: Vec<Vec<usize>> = files.iter().map(includes_of).collect();
        let closure = |file: usize| {
            let (mut found, mut pending) = (BTreeSet::new(), vec![file]);
            while let Some(file) = pending.pop() {
                if found.insert(file) {
                    pending.extend(&includes[file]);
                }
            }
            found
        };
        let mut index: HashMap<String, BTreeSet<usize>> = HashMap::new();
        for (file, Source { outline, tokens, .. }) in files.iter().enumerate() {
            let functions = outline.functions.iter().map(|function| tokens.word(function.name));
            let names = outline.definitions.keys().chain(outline.calls.keys()).map(String::as_str);
            for name in names.chain(functions) {
                index.entry(name.to_owned()).or_default().insert(file);
            }
        }
        Self { closures: (0..files.len()).map(closure).collect(), index, files }
    }

    /// Those that define or call `name`, each with its index.
    pub fn files_with(&self, name: &str) -> impl Iterator<Item = (usize, &Source)> + use<'_> {
        self.index.get(name).into_iter().flatten().map(|&file| (file, &self.files[file]))
    }

    /// The files for a compiler that include `header`, directly or not. Its path has no links.
    pub fn units_that_include(&self, header: &Path) -> impl Iterator<Item = &Path> {
        let includes_it = move |file: &Source| {
            file.outline.includes.iter().any(|include| {
                let beside = fs::canonicalize(file.path.with_file_name("").join(include));
                beside.map_or(header.ends_with(include), |beside| beside == header)
            })
        };
        let direct: Vec<bool> = self.files.iter().map(includes_it).collect();
        let files = self.files.iter().zip(&self.closures);
        files
            .filter(move |(_, closure)| closure.iter().any(|&file| direct[file]))
            .map(|(file, _)| file.path.as_path())
            .filter(|path| has_extension(path, &UNIT_EXTENSIONS))
    }

    /// Keeps the files of the program that ran `kernels`. A tree often has other programs and older
    /// copies with kernels of the same names. So the files that `build_log` names come first, and
    /// then the fewest that define and launch the rest.
    pub fn of_program(self, kernels: &[Signature], build_log: &str) -> Self {
        let named = named_paths(build_log);
        let parts: Vec<usize> = self.files.iter().map(|file| file.parts_named_in(&named)).collect();
        let roles = |file: &Source| {
            let defined = kernels.iter().filter(|kernel| file.kernels(kernel).next().is_some());
            let launched = kernels.iter().filter(|kernel| file.launches(kernel));
            let defined = defined.map(|kernel| ("defines", kernel.short_name()));
            Vec::from_iter(defined.chain(launched.map(|kernel| ("launches", kernel.short_name()))))
        };
        let roles: Vec<_> = self.files.iter().map(roles).collect();
        let closures = &self.closures;
        let mut missing: BTreeSet<_> = roles.iter().flatten().collect();
        let mut kept: BTreeSet<usize> = BTreeSet::new();
        while !missing.is_empty() {
            let rank = |&file: &usize| {
                let own = closures[file].iter().flat_map(|&included| &roles[included]);
                let gain = own.filter(|role| missing.contains(role)).collect::<BTreeSet<_>>().len();
                let path = &self.files[file].path;
                let size =
                    (path.components().count(), closures[file].len(), path.as_os_str().len());
                (gain > 0, parts[file], gain, has_extension(path, &UNIT_EXTENSIONS), Reverse(size))
            };
            let Some(best) = (0..self.files.len()).max_by_key(rank) else { break };
            kept.extend(&closures[best]);
            missing.retain(|role| !closures[best].iter().any(|&file| roles[file].contains(role)));
        }
        // A named file without kernels may still pass a constant to a launch.
        for (index, file) in self.files.iter().enumerate().filter(|&(index, _)| parts[index] > 0) {
            let is_namesake = |other: &&Source| other.path.file_name() == file.path.file_name();
            let is_unique = self.files.iter().filter(is_namesake).count() == 1;
            if is_unique || parts[index] > 1 {
                kept.extend(&closures[index]);
            }
        }
        let files = self.files.into_iter().enumerate().filter(|(index, _)| kept.contains(index));
        Self::new(files.map(|(_, file)| file).collect())
    }
}

pub fn names_a_source(log: &str) -> bool {
    !named_paths(log).is_empty()
}

/// The sources in a compiler's command line, or in CMake's `Building x.dir/src/a.cu.o`.
fn named_paths(log: &str) -> BTreeSet<&Path> {
    let words =
        log.split(|character: char| character.is_whitespace() || "\"'\x1b".contains(character));
    let paths = words.map(|word| {
        let word = word.rsplit(".dir/").next().unwrap_or(word);
        Path::new(word.trim_end_matches(".o").trim_start_matches(['.', '/']))
    });
    paths.filter(|path| has_extension(path, &UNIT_EXTENSIONS)).collect()
}

fn is_own(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    let is_of_a_build = entry.file_type().is_dir() && entry.path().join("CMakeCache.txt").exists();
    entry.depth() == 0
        || !(name.starts_with('.') || FOREIGN_FOLDERS.contains(&&*name) || is_of_a_build)
}

/// Neither a patch nor an `#include` could name a file with other characters.
fn is_source(path: &Path) -> bool {
    let is_odd = |character: char| character.is_control() || character == '"';
    (has_extension(path, &UNIT_EXTENSIONS) || has_extension(path, &HEADER_EXTENSIONS))
        && path.to_str().is_some_and(|text| !text.contains(is_odd))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own == *extension))
}

/// The way from `folder` to `path`. Both are absolute and without links.
pub fn relative(path: &Path, folder: &Path) -> PathBuf {
    let common = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(common).map(|_| Component::ParentDir);
    up.chain(path.components().skip(common)).collect()
}
