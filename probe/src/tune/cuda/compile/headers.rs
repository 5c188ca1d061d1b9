//! Where a compiler looks for the user's headers, and which it may read if it does not say.

use anyhow::Result;
use gpu_consts_data::Scalar;
use gpu_consts_data::spec::Spec;
use regex::Regex;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Those of nvcc and NVRTC, and what `-Xcompiler` can pass on.
const FOLDER_OPTIONS: [&str; 6] =
    ["-I", "--include-path", "-isystem", "--system-include", "-iquote", "-idirafter"];
const PASSING_OPTIONS: [&str; 2] = ["-Xcompiler", "--compiler-options"];
/// Whatever stands between quotes or angle brackets in a directive or an option.
const NAMED_HEADER: &str =
    r#"(?m)(?:^\s*#\s*(?:include|define\s+\w+)\s*|=)["<]([^">\n]+)[">]|-include[=\s]+(\S+)"#;

/// The folders that `options` name, as `-Ia,b`, `-I=a` or `-I`, `a`.
pub fn folders_in(options: &[String]) -> BTreeSet<PathBuf> {
    let mut parts = Vec::new();
    let mut is_passed = false;
    for option in options {
        let attached = PASSING_OPTIONS.iter().find_map(|name| option.strip_prefix(name));
        if attached.is_some() || is_passed {
            let words = attached.unwrap_or(option).trim_start_matches('=').split([',', ' ']);
            parts.extend(words.filter(|word| !word.is_empty()));
        } else {
            parts.push(option);
        }
        is_passed = attached == Some("");
    }
    let mut folders = BTreeSet::new();
    for (index, part) in parts.iter().enumerate() {
        let value = match FOLDER_OPTIONS.iter().find_map(|name| part.strip_prefix(name)) {
            Some("") => parts.get(index + 1).copied().unwrap_or_default(),
            Some(attached) => attached.trim_start_matches(['=', ' ']),
            None => continue,
        };
        folders.extend(value.split(',').map(|folder| PathBuf::from(folder.trim_matches('"'))));
    }
    folders
}

/// Every file in the `folders`, or beside another, that the `given` text, a parameter or such a file names.
pub fn guessed(spec: &Spec, given: &str, folders: &BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>> {
    let pattern = Regex::new(NAMED_HEADER)?;
    let names_in = |text: &str| -> Vec<String> {
        let found = pattern.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2)));
        found.map(|name| name.as_str().to_owned()).collect()
    };
    let mut names = names_in(given);
    for value in spec.space.iter().flat_map(|parameter| &parameter.values) {
        if let Scalar::Text(text) = value {
            names.push(text.clone());
        }
    }
    let mut folders = folders.clone();
    folders.extend([PathBuf::new(), Path::new(&spec.sources[0].text).with_file_name("")]);
    let mut files = BTreeSet::new();
    loop {
        let paths =
            folders.iter().flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        let real = paths.filter_map(|path| fs::canonicalize(spec.folder().join(path)).ok());
        let new: BTreeSet<PathBuf> =
            real.filter(|path| path.is_file() && !files.contains(path)).collect();
        if new.is_empty() {
            return Ok(files);
        }
        for path in new {
            names.extend(names_in(&String::from_utf8_lossy(&fs::read(&path).unwrap_or_default())));
            folders.insert(path.with_file_name(""));
            files.insert(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guess_follows_includes_macros_and_parameters() {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            (
                "k.tune.toml",
                "source = 'k.cu'\nblock = [1]\ngrid = [1]\narguments = []\n[space]\nOP = 'op.h'",
            ),
            ("include/a.h", "#define NEXT \"deep/b.h\"\n#include NEXT"),
            ("include/deep/b.h", "  # include \"c.h\""),
            ("include/deep/c.h", "#include <a.h>"),
            ("include/unread.h", ""),
            ("op.h", ""),
        ];
        fs::create_dir_all(folder.path().join("include/deep")).unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let spec = Spec::load(&folder.path().join("k.tune.toml"), gpu_consts_data::decode).unwrap();
        let folders = folders_in(&["-I".to_owned(), "include".to_owned()]);
        let found = guessed(&spec, "#include <a.h>", &folders).unwrap();
        let names: Vec<_> = found.iter().filter_map(|path| path.file_name()).collect();
        assert_eq!(names, ["a.h", "b.h", "c.h", "op.h"]);
    }
}
