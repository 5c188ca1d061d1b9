//! From the options that a build gives nvcc to those that compile the same kernel for tuning. They
//! may be a whole line of `compile_commands.json`.

use super::targets::Targets;
use crate::tune::files::starts_with_banner;
use anyhow::{Context, Result, bail, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// What to make, and what to write beside it. Tuning decides that, and touches no file of the build.
const DROPPED: &str = "-c --compile -ptx --ptx -cubin --cubin -fatbin --fatbin -cuda --cuda -E --preprocess \
    -lib --lib -link --link -dlink --device-link -shared --shared -run --run -M --generate-dependencies \
    -MM --generate-nonsystem-dependencies -MD --generate-dependencies-with-compile -MP --generate-dependency-targets \
    -MMD --generate-nonsystem-dependencies-with-compile -keep --keep -save-temps --save-temps \
    -objtemp --objdir-as-tempdir -v --verbose -dryrun --dryrun";
const DROPPED_WITH_VALUE: &str = "-x --x -o --output-file -odir --output-directory -MF --dependency-output \
    -MT --dependency-target-name -MQ -keep-dir --keep-dir -time --time -fdevice-time-trace --fdevice-time-trace \
    -e --entries -Xlinker --linker-options";
/// Their values are paths, in which nvcc escapes a `$`.
const WITH_PATH: &str =
    "-I --include-path -isystem --system-include -include --pre-include -L --library-path";
/// Their values may start with a dash.
const PASSED_ON: &str =
    "-Xptxas --ptxas-options -Xcudafe -Xcicc -Xnvlink --nvlink-options -Xfatbin";
const SOURCE_EXTENSIONS: [&str; 5] = ["cu", "cpp", "cc", "cxx", "c"];
/// An options file that names itself ends here.
const MOST_OPTIONS_FILES: usize = 64;
/// As in `out/build/release`.
const DEEPEST_BUILD_FOLDER: usize = 3;

#[derive(Default)]
pub struct BuildLine {
    /// What is kept as it stood.
    pub words: Vec<String>,
    pub targets: Targets,
    /// Whether the build links its device code in a step of its own.
    pub is_relocatable: bool,
    /// Those of `probe emit` that it gives with `-include`.
    pub generated_headers: Vec<PathBuf>,
    /// The files that options were read from, and all of their words.
    pub files: Vec<PathBuf>,
    pub words_of_files: Vec<String>,
}

/// Where a line is read.
pub struct Place<'a> {
    /// The spec's.
    pub folder: &'a Path,
    /// From there.
    pub source: &'a str,
    /// The parameters that are macros. A build that has the last winner defines them too.
    pub macros: &'a [&'a str],
}

impl BuildLine {
    pub fn read(&mut self, words: &[String], place: &Place<'_>) -> Result<()> {
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let (name, attached) = name_and_value(word);
            let mut whole = vec![word.clone()];
            let mut value = || match attached {
                Some(value) => Ok(value),
                None => {
                    let value =
                        words.next().with_context(|| format!("`{name}` lacks its value"))?;
                    whole.push(value.clone());
                    anyhow::Ok(value.as_str())
                }
            };
            let is_kept = match name {
                "-arch" | "--gpu-architecture" => {
                    self.targets.architecture = Some(value()?.to_owned());
                    false
                }
                "-code" | "--gpu-code" => {
                    self.targets.codes.push(value()?.to_owned());
                    false
                }
                "-gencode" | "--generate-code" => {
                    self.targets.generated.push(value()?.to_owned());
                    false
                }
                "-optf" | "--options-file" => {
                    value()?.split(',').try_for_each(|file| self.read_file(file, place))?;
                    false
                }
                "-dc" | "--device-c" | "-dw" | "--device-w" => {
                    self.is_relocatable = matches!(name, "-dc" | "--device-c");
                    false
                }
                "-rdc" | "--relocatable-device-code" => {
                    self.is_relocatable = value()? == "true";
                    false
                }
                "-Xcompiler" | "--compiler-options" => {
                    self.pass_to_host(name, value()?, place)?;
                    false
                }
                "-D" | "--define-macro" | "-U" | "--undefine-macro" => {
                    let defined = value()?.split('=').next().unwrap_or_default();
                    !place.macros.contains(&defined)
                }
                "-include" | "--pre-include" => {
                    let path = std::path::absolute(place.folder.join(value()?))?;
                    let is_generated = starts_with_banner(&path);
                    self.generated_headers.extend(is_generated.then_some(path));
                    !is_generated
                }
                "-dlto" | "--dlink-time-opt" | "-lto" | "--lto" => bail!(link_time_refusal(name)),
                "-G" | "--device-debug" => bail!(
                    "`{name}` turns the optimiser off, so its times say nothing of a release; take the options of a release build"
                ),
                _ if is_among(name, DROPPED_WITH_VALUE) => value().map(|_| false)?,
                _ if is_among(name, PASSED_ON) || is_among(name, WITH_PATH) => {
                    value().map(|_| true)?
                }
                _ => !is_among(name, DROPPED) && !is_source(word) && !lists_headers(word),
            };
            if is_kept {
                whole.iter().try_for_each(|word| refuse_shell_syntax(name, word))?;
                self.words.extend(whole);
            }
        }
        Ok(())
    }

    /// nvcc reads a file itself unless something must be taken out of it, as its quoting is its own.
    fn read_file(&mut self, name: &str, place: &Place<'_>) -> Result<()> {
        let (path, words) = self.words_of(name, place)?;
        let first = self.words.len();
        self.read(&words, place)?;
        if self.words[first..] == words
            && let Some(path) = path.to_str().filter(|path| !path.contains([',', '"']))
        {
            self.words.splice(first.., [format!("--options-file={path}")]);
        }
        Ok(())
    }

    fn words_of(&mut self, name: &str, place: &Place<'_>) -> Result<(PathBuf, Vec<String>)> {
        ensure!(self.files.len() < MOST_OPTIONS_FILES, "the options file {name} names itself");
        let path = options_file(name, place.folder)?;
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let words =
            split(&encoding_rs::UTF_8.decode(&bytes).0).with_context(|| format!("in {name}"))?;
        self.files.push(path.clone());
        self.words_of_files.extend(words.iter().cloned());
        Ok((path, words))
    }

    /// Keeps what of `value` does not write the build's list of headers.
    fn pass_to_host(&mut self, name: &str, value: &str, place: &Place<'_>) -> Result<()> {
        refuse_shell_syntax(name, value)?;
        let all: Vec<&str> = value.split([',', ' ']).collect();
        let (mut kept, mut parts) = (Vec::new(), all.iter());
        // `-Xcompiler -MF -Xcompiler k.d` leaves the value for the next one.
        let is_value = |part: &str| part.ends_with(".d") || part.ends_with(".o");
        while let Some(&part) = parts.next() {
            if let Some(file) = part.strip_prefix('@') {
                self.words_of(file, place)?;
            }
            match part {
                "-MF" | "-MT" | "-MQ" => _ = parts.next(),
                _ if lists_headers(part) || part.starts_with("-Wp\\") && value.contains(",-M") => {}
                _ if is_value(part) && !part.starts_with('-') => {}
                _ => kept.push(part),
            }
        }
        if kept == all {
            self.words.push(format!("{name}={value}"));
        } else if !kept.is_empty() {
            self.words.push(format!("{name}={}", kept.join(",")));
        }
        Ok(())
    }
}

/// The words of a command line.
pub fn split(line: &str) -> Result<Vec<String>> {
    shlex::split(&line.replace('\r', " ")).context("a quote is not closed")
}

/// Unlike `-Xptxas -v` or `-DSIGN=a -1`, each of which nvcc takes as one option.
pub fn is_whole_line(text: &str) -> bool {
    let may_have_spaces = ["-X", "-D"].iter().any(|start| text.starts_with(start));
    text.matches(" -").count() > usize::from(may_have_spaces)
}

pub fn link_time_refusal(option: &str) -> String {
    format!(
        "with `{option}` a kernel's code is made only when the whole program is linked; leave it out of the build and of \
         `options`, or tune the whole program with `program`"
    )
}

/// Splits `-arch=sm_90` and `-Iinclude`.
pub fn name_and_value(word: &str) -> (&str, Option<&str>) {
    for name in ["-D", "-U", "-I", "-L", "-isystem"] {
        if let Some(value) = word.strip_prefix(name).filter(|value| !value.is_empty()) {
            return (name, Some(value.trim_start_matches(['=', ' '])));
        }
    }
    word.split_once(['=', ' ']).map_or((word, None), |(name, value)| (name, Some(value)))
}

fn is_among(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|own| own == name)
}

fn is_source(word: &str) -> bool {
    let extension = word.rsplit_once('.').map(|(_, extension)| extension);
    !word.starts_with('-') && extension.is_some_and(|own| SOURCE_EXTENSIONS.contains(&own))
}

/// Such as `-MMD` or `-Wp,-MD,k.d` of gcc and clang. For MSVC, `-MD` chooses a library.
fn lists_headers(option: &str) -> bool {
    !cfg!(windows) && (option.starts_with("-M") || option.starts_with("-Wp,-M"))
}

/// CMake names its options files from its build folder, which a pasted line does not tell.
fn options_file(name: &str, folder: &Path) -> Result<PathBuf> {
    let folder = fs::canonicalize(folder)?;
    if folder.join(name).is_file() {
        return Ok(folder.join(name));
    }
    let project = folder.ancestors().filter(|above| above.join("CMakeLists.txt").is_file()).last();
    let below = project.into_iter().flat_map(|project| {
        let walk = WalkDir::new(project).max_depth(DEEPEST_BUILD_FOLDER).sort_by_file_name();
        walk.into_iter().filter_entry(|entry| entry.file_type().is_dir()).flatten()
    });
    let found: Vec<PathBuf> =
        below.map(|entry| entry.path().join(name)).filter(|path| path.is_file()).collect();
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => bail!("there is no options file {name}; give its path from the spec's folder"),
        [one, other, ..] => {
            bail!(
                "{name} may be {} or {}; give its path from the spec's folder",
                one.display(),
                other.display()
            )
        }
    }
}

/// nvcc runs each of its steps through a shell. It puts only paths and macros in quotes.
fn refuse_shell_syntax(name: &str, word: &str) -> Result<()> {
    let signs: &[&str] = match name {
        _ if is_among(name, WITH_PATH) => &["`", "\n", "$(", "${"],
        "-D" | "--define-macro" => &["`", "\n", "$"],
        _ => &["`", "\n", "$", ";", "|", "&", "<", ">"],
    };
    match signs.iter().find(|sign| word.contains(**sign)) {
        Some(sign) => {
            bail!("nvcc would let a shell act on the {sign:?} in {word:?}; write it without that")
        }
        None => Ok(()),
    }
}
