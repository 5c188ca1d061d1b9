//! What a compiler read, and what follows from it: when its code is out of date, and which macros
//! can have reached that code.

use super::generated;
use crate::tune::files::{refuse_edit, starts_with_banner};
use crate::tune::hash::{hash, hash_bytes};
use anyhow::Result;
use gpu_consts_data::render::DEFAULT_PREFIX;
use gpu_consts_data::spec::Spec;
use gpu_consts_data::spec::words::{code_lines, words};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

const HEADER_TEST: &str = r#"__has_include\s*\(\s*["<]([^">\n]+)"#;

/// What one compilation read. A relative path starts at the spec's folder.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reading {
    /// Its headers and options files, as the compiler spelled them.
    pub files: BTreeSet<PathBuf>,
    /// Where the user's options and variables had it look for headers.
    pub folders: BTreeSet<PathBuf>,
}

/// Reads each file once in a tuning.
pub struct Inspector<'a> {
    spec: &'a Spec,
    folder: PathBuf,
    start: SystemTime,
    /// The profile's macros, with their values.
    of_profile: Vec<(String, String)>,
    /// Finds the parameters and the profile's macros.
    macro_name: Regex,
    header_test: Regex,
    /// Of the texts that every compilation is given.
    given: Text,
    files: BTreeMap<PathBuf, Text>,
    /// The generated headers in whose place each configuration gets its own values.
    replaced: BTreeSet<PathBuf>,
}

/// What matters of one text.
#[derive(Default)]
struct Text {
    hash: String,
    macro_names: BTreeSet<String>,
    /// The headers that it asks for with `__has_include`.
    tested_headers: Vec<PathBuf>,
    /// Of a text of the user's: all its words, and whether it pastes any together.
    words: BTreeSet<String>,
    has_pasting: bool,
    /// Its first directive that plainly keeps a parameter from having its value.
    complaint: Option<String>,
    /// Of a generated header: the macros with which it gives every configuration the last winner's values.
    last_winners: Vec<String>,
}

/// What a [`Reading`] means today.
pub struct Inspection {
    /// It changes with whatever could give other code.
    pub hash: String,
    /// For each parameter, whether the compiler can have used its macro.
    pub reads: Vec<bool>,
    /// Why no configuration that reads these files can be tuned.
    pub complaint: Option<String>,
}

impl<'a> Inspector<'a> {
    /// `given` are the sources, options and names that every compilation has.
    pub fn new(
        spec: &'a Spec,
        given: &str,
        of_profile: Vec<(String, String)>,
        replaced: BTreeSet<PathBuf>,
    ) -> Result<Self> {
        let names: Vec<&str> = spec.space.iter().map(|parameter| &*parameter.name).collect();
        let pattern =
            format!(r"{DEFAULT_PREFIX}[0-9A-Za-z_]*|(?-u:\b)(?:{})(?-u:\b)", names.join("|"));
        let mut inspector = Self {
            spec,
            folder: fs::canonicalize(spec.folder())?,
            start: SystemTime::now(),
            of_profile,
            macro_name: Regex::new(&pattern)?,
            header_test: Regex::new(HEADER_TEST)?,
            given: Text::default(),
            files: BTreeMap::new(),
            replaced,
        };
        inspector.given = inspector.users_text(given);
        Ok(inspector)
    }

    pub fn inspect(&mut self, reading: &Reading) -> Result<Inspection> {
        let absolute = |paths: &BTreeSet<PathBuf>| -> Vec<PathBuf> {
            paths.iter().map(|path| self.folder.join(path)).collect()
        };
        let (paths, mut folders) = (absolute(&reading.files), absolute(&reading.folders));
        folders.push(self.folder.clone());
        folders.extend(
            self.spec
                .sources
                .iter()
                .map(|source| self.folder.join(&source.text).with_file_name("")),
        );
        for path in &paths {
            if !self.files.contains_key(path) {
                let text =
                    self.read(path, folders.iter().any(|folder| path.starts_with(folder)))?;
                self.files.insert(path.clone(), text);
            }
        }
        let texts: Vec<&Text> =
            paths.iter().map(|path| &self.files[path]).chain([&self.given]).collect();
        let hashes: Vec<&str> = texts.iter().map(|text| &*text.hash).collect();
        let tested = texts.iter().flat_map(|text| &text.tested_headers);

        let names: BTreeSet<&str> =
            texts.iter().flat_map(|text| &text.macro_names).map(String::as_str).collect();
        // What a macro could paste together.
        let mut pieces = HashSet::new();
        if texts.iter().any(|text| text.has_pasting) {
            pieces.extend(texts.iter().flat_map(|text| &text.words).map(String::as_str));
        }
        let is_read = |name: &str| names.contains(name) || is_made_of(name, &pieces);
        // A bandwidth that every record measures a little differently must not cost a compilation.
        let of_profile: Vec<_> = self.of_profile.iter().filter(|(name, _)| is_read(name)).collect();
        Ok(Inspection {
            hash: hash(&(hashes, of_profile, namesakes(&paths, tested, folders)))?,
            reads: self.spec.space.iter().map(|parameter| is_read(&parameter.name)).collect(),
            complaint: texts
                .iter()
                .find_map(|text| text.complaint.clone())
                .or_else(|| self.use_of_last_winner(&paths, &texts)),
        })
    }

    /// The complaint if one of `paths` has the last winner, and one of `texts` reads that.
    fn use_of_last_winner(&self, paths: &[PathBuf], texts: &[&Text]) -> Option<String> {
        let is_read = |name: &&String| {
            texts.iter().any(|text| text.last_winners.is_empty() && text.words.contains(*name))
        };
        paths.iter().find_map(|path| {
            Some(last_winner_refusal(path, self.files[path].last_winners.iter().find(is_read)?))
        })
    }

    /// `is_users` if the user's own paths led to it, and not the compiler's.
    fn read(&self, path: &Path, is_users: bool) -> Result<Text> {
        let Ok(bytes) = fs::read(path) else { return Ok(Text::default()) };
        refuse_edit(path, self.start)?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let hash = hash_bytes(&bytes);
        if !is_users {
            // A library's comments use every common word.
            let has_name = self.macro_name.is_match(&text);
            let code = if has_name { code_lines(&text).join("\n") } else { String::new() };
            return Ok(Text { hash, macro_names: self.macro_names(&code), ..Text::default() });
        }
        // A program has the last word, with a header of its own.
        let is_replaced =
            self.spec.program.is_some() || self.replaced.contains(&fs::canonicalize(path)?);
        let last_winners =
            if is_replaced { Vec::new() } else { generated::tuned_names(self.spec, path)? };
        Ok(Text {
            hash,
            complaint: self.complaint(path, &text),
            last_winners,
            ..self.users_text(&text)
        })
    }

    /// A text in quotes can look like a comment, so comments count here.
    fn users_text(&self, text: &str) -> Text {
        let text = text.replace("\\\r\n", "").replace("\\\n", "");
        let tested = self.header_test.captures_iter(&text);
        Text {
            macro_names: self.macro_names(&text),
            tested_headers: tested.map(|found| PathBuf::from(&found[1])).collect(),
            words: BTreeSet::from_iter(words(&text)).into_iter().map(str::to_owned).collect(),
            has_pasting: text.contains("##"),
            ..Text::default()
        }
    }

    fn macro_names(&self, text: &str) -> BTreeSet<String> {
        self.macro_name.find_iter(text).map(|found| found.as_str().to_owned()).collect()
    }

    fn complaint(&self, path: &Path, text: &str) -> Option<String> {
        let shown = path
            .strip_prefix(&self.folder)
            .map_or(path.to_owned(), |own| self.spec.folder().join(own));
        let doubts = self.spec.misleading_directives(&shown.to_string_lossy(), text);
        let doubt = doubts.into_iter().find(|doubt| doubt.is_plain)?;
        // The compiler shows whether a generated header's macros were in force.
        (!starts_with_banner(path)).then_some(doubt.message)
    }
}

pub fn last_winner_refusal(header: &Path, name: &str) -> String {
    format!(
        "{} has the last winner's `{name}`, so every configuration would get that value; take out the `#include`. \
         The kernel gets each parameter as a macro of its own name, and nvcc takes that header with `-include`",
        header.display()
    )
}

/// Whether `name` is some of the `pieces` in a row.
fn is_made_of(name: &str, pieces: &HashSet<&str>) -> bool {
    let mut starts = vec![0];
    for end in 1..=name.len() {
        if starts.iter().any(|&start| pieces.contains(&name[start..end])) {
            starts.push(end);
        }
    }
    starts.last() == Some(&name.len())
}

/// Every file that an `#include` of one of `paths` could find instead, and each `tested` header that
/// exists. A compiler does not say how a header was named, so each end of its path is tried, in the
/// `folders` and beside each file.
fn namesakes<'a>(
    paths: &'a [PathBuf],
    tested: impl Iterator<Item = &'a PathBuf>,
    folders: Vec<PathBuf>,
) -> BTreeSet<OsString> {
    let mut names: BTreeSet<&Path> = tested.map(PathBuf::as_path).collect();
    for path in paths {
        let mut rest = path.components();
        while rest.next().is_some() {
            names.insert(rest.as_path());
        }
    }
    let mut by_start: BTreeMap<&OsStr, Vec<&Path>> = BTreeMap::new();
    for name in names {
        if let Some(start @ (Component::Normal(_) | Component::ParentDir)) =
            name.components().next()
        {
            by_start.entry(start.as_os_str()).or_default().push(name);
        }
    }
    let beside = paths.iter().filter_map(|path| path.parent().map(Path::to_owned));
    let mut found = BTreeSet::new();
    for folder in folders.into_iter().chain(beside).collect::<BTreeSet<_>>() {
        let entries =
            fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        for start in entries.chain([OsString::from("..")]) {
            let candidates =
                by_start.get(&*start).into_iter().flatten().map(|name| folder.join(name));
            found.extend(candidates.filter(|path| path.is_file()).map(PathBuf::into_os_string));
        }
    }
    found
}
