//! What a compiler's log means for a spec, and the fix.

use super::compiler::Compiler;
use super::nvcc_steps::MARK;
use super::nvrtc::how_to_install;
use super::reading::last_winner_refusal;
use crate::tune::files::starts_with_banner;
use crate::tune::outcome::{Failure, FailureKind};
use anyhow::{Result, bail, ensure};
use gpu_consts_data::spec::words::mentions;
use gpu_consts_data::spec::{Cuda, Spec};
use regex::Regex;
use std::fs;

/// Of a log, this many lines are kept, and fewer if a hint explains them. The first errors matter.
const KEPT_LINES: usize = 50;
const KEPT_LINES_WITH_HINT: usize = 8;
const KEPT_LINE_CHARACTERS: usize = 400;

/// In the words of NVIDIA's front end, and of gcc, clang and MSVC.
const REDEFINITION: &str = r#"(?m)^(?<file>.+?)[:(](?<line>\d+)[:)].*(?:redefinition of macro "(?<own>\w+)"|["'](?<host>\w+)["']:? (?:macro )?redefin)"#;
/// An error of syntax in a library's header, and the line that the compiler quotes.
const ERROR_IN_HEADER: &str = r"(?m)^(?<file>.*(?:builtin_header\.h|/include/.*))\((?<line>\d+)\): error: expected .*\n(?<quote>.*)";
const MISSING_HEADER: &str = r#"(?:cannot|could not) open source file "([^"]+)"|fatal error: '?([^\s:']+)'?:? (?:No such file|file not found)"#;
/// How the names of the toolkit's headers for device code start.
const TOOLKIT_HEADERS: [&str; 9] = [
    "cuda_fp",
    "cuda_bf",
    "cuda/",
    "crt/",
    "nv/",
    "cub/",
    "mma.h",
    "vector_",
    "cooperative_groups",
];
const SIGNS_OF_HOST_CODE: [&str; 2] =
    ["not allowed in JIT mode", "without execution space annotations"];
const SIGNS_OF_A_HOST_COMPILER: [&str; 6] = [
    "host compiler",
    "unsupported GNU version",
    "unsupported clang version",
    "unsupported Microsoft Visual Studio",
    "Cannot find compiler",
    "cc1plus': ",
];
/// nvcc's and a shell's words for a step that the system ended, as when memory ran out.
const SIGNS_OF_A_KILL: [&str; 4] = ["signal 9", "signal: 9", "Killed", "status: 137"];
const USE_NVCC: &str = "NVRTC takes no host code and has no host headers; add `compiler = \"nvcc\"` above the first table";

pub struct Reader<'a> {
    pub spec: &'a Spec,
    pub form: &'a Cuda,
    /// Of the sources, without their comments.
    pub code: String,
    pub compiler: Compiler,
}

impl Reader<'_> {
    /// The source's own `#define` beats a `-D` with only a warning.
    pub fn refuse_override(&self, log: &str) -> Result<()> {
        if !log.contains("redefin") {
            return Ok(());
        }
        for found in Regex::new(REDEFINITION)?.captures_iter(log) {
            let name = found.name("own").or(found.name("host")).map_or("", |name| name.as_str());
            if self.macros().any(|own| own == name) {
                let path = self.spec.folder().join(&found["file"]);
                ensure!(!starts_with_banner(&path), last_winner_refusal(&path, name));
                bail!(Spec::overridden(&format!("{}:{}", path.display(), &found["line"]), name));
            }
        }
        Ok(())
    }

    pub fn failure(&self, log: &str) -> Result<Failure> {
        let missing = Regex::new(MISSING_HEADER)?.captures(log);
        let missing =
            missing.and_then(|found| found.get(1).or(found.get(2))).map(|name| name.as_str());
        let has = |signs: &[&str]| signs.iter().any(|sign| log.contains(sign));
        let clash_in_header = self.clash_in_header(log)?;
        let hint = match (&self.compiler, missing) {
            (_, None) if clash_in_header.is_some() => clash_in_header,
            (Compiler::Nvrtc(nvrtc), Some(name)) if TOOLKIT_HEADERS.iter().any(|start| name.starts_with(start)) => {
                Some(format!("this NVRTC has no `{name}` beside it; {}", how_to_install(nvrtc.version.major)))
            }
            (Compiler::Nvrtc(_), Some(_)) => Some(format!("if the header is yours, give its folder as `options = [\"-Ifolder\"]`. {USE_NVCC}")),
            (Compiler::Nvrtc(_), None) if has(&SIGNS_OF_HOST_CODE) => Some(USE_NVCC.to_owned()),
            (Compiler::Nvrtc(_), None) if log.contains("unrecognized option") => {
                Some("if these are options of nvcc, add `compiler = \"nvcc\"` above the first table".to_owned())
            }
            (Compiler::Nvcc(_), None) if log.contains("Undefined reference") || log.contains("Unresolved extern") => Some(
                "a kernel that is tuned alone cannot call into another file; include that file, or tune the whole program with `program`".to_owned(),
            ),
            (Compiler::Nvcc(_), Some(_)) => Some("give the header's folder as `options = [\"-Ifolder\"]`, from the spec's folder".to_owned()),
            (Compiler::Nvcc(_), None) if has(&SIGNS_OF_A_HOST_COMPILER) => Some(
                "nvcc needs a C++ compiler that it supports, such as g++; install one, or choose it with `options = [\"-ccbin=g++-12\"]`".to_owned(),
            ),
            _ => self.clash()?.or_else(|| self.unknown_name(log)),
        };
        let is_of_machine =
            missing.is_some() || has(&SIGNS_OF_A_HOST_COMPILER) || has(&SIGNS_OF_A_KILL);
        // Warnings can fill pages before the first error.
        let start = log.lines().position(|line| line.contains("error")).unwrap_or(0);
        let lines = log.lines().skip(start).take(if hint.is_some() {
            KEPT_LINES_WITH_HINT
        } else {
            KEPT_LINES
        });
        let lines = lines.map(|line| line.chars().take(KEPT_LINE_CHARACTERS).collect::<String>());
        let detail: Vec<String> = lines.chain(hint.map(|hint| format!("note: {hint}"))).collect();
        Ok(FailureKind::Compile.with(detail.join("\n")).passing_if(is_of_machine))
    }

    fn macros(&self) -> impl Iterator<Item = &str> {
        self.spec
            .space
            .iter()
            .filter(|parameter| self.form.is_macro(parameter))
            .map(|parameter| &*parameter.name)
    }

    /// A macro replaces the name in a declaration too, as in `template <int BM>`.
    fn clash(&self) -> Result<Option<String>> {
        let types = r"int|unsigned|long|short|bool|size_t|u?int\d+_t|auto|float|double|typename|class|using";
        let declaration = Regex::new(&format!(r"\b(?:{types})\s+(\w+)\s*[,>=;)]"))?;
        let declared: Vec<&str> = declaration
            .captures_iter(&self.code)
            .filter_map(|found| Some(found.get(1)?.as_str()))
            .collect();
        let (clashing, others): (Vec<&str>, Vec<&str>) =
            self.macros().partition(|name| declared.contains(name));
        Ok(clashing.first().map(|name| format!(
                "`{name}` is a macro, and the source declares that name; add `macros = {others:?}` above the first table, and \
                 write the other parameters into `kernel`, as in `kernel = \"NAME<{name}>\"`"
            )))
    }

    /// CUDA's own headers declare names such as `T`.
    fn clash_in_header(&self, log: &str) -> Result<Option<String>> {
        let Some(error) = Regex::new(ERROR_IN_HEADER)?.captures(log) else { return Ok(None) };
        // nvcc quotes the line with its macros replaced, and NVRTC's header is no file.
        let text = fs::read_to_string(self.spec.folder().join(&error["file"])).unwrap_or_default();
        let index = error["line"].parse::<usize>()?.saturating_sub(1);
        let line = text.lines().nth(index).unwrap_or(&error["quote"]);
        Ok(self.macros().find(|name| mentions(line, name)).map(|name| format!(
            "the parameter `{name}` is a macro, and a header declares that name; rename it, or leave it out of `macros = [...]`"
        )))
    }

    fn unknown_name(&self, log: &str) -> Option<String> {
        let hint = "if the kernel has another name than the spec, give it as `kernel = \"NAME\"`, with its namespace and \
            every argument of its template; the names in [globals] are those of C++ too";
        (log.contains("__nv_name_map") || log.contains(MARK) || log.contains("the spec("))
            .then(|| hint.to_owned())
    }
}
