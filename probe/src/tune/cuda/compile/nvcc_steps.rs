//! Compiles with nvcc in two steps. The front end is given the address of each kernel, which
//! instantiates a template and tells its symbol. ptxas then assembles those kernels alone.

use super::nvcc::Nvcc;
use super::protocol::{Order, Output};
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What the variables that hold the addresses are called, before their numbers.
pub const MARK: &str = "gpu_consts_address_";
/// With this option, a third step links the kernels as the build would.
pub const RELOCATABLE: &str = "-rdc=true";
/// The names of static kernels depend on the path of nvcc's input, so that is always this empty file.
const EMPTY_INPUT: &str = "/dev/null";
/// What nvcc or its shell would act on in the path of a temporary file.
const UNSAFE_IN_PATHS: [char; 5] = ['$', '`', '"', ',', '\n'];

pub fn compile(nvcc: &Nvcc, source_name: &str, order: &Order) -> Result<Output<Vec<u8>>> {
    let work = tempfile::tempdir()?;
    ensure!(
        !work.path().to_string_lossy().contains(UNSAFE_IN_PATHS),
        "nvcc cannot take the temporary folder {:?}; set TMPDIR to one without any of {UNSAFE_IN_PATHS:?}",
        work.path()
    );
    let [addresses, ptx, rules, mut cubin] =
        ["gpu-consts-addresses.cu", "code.ptx", "code.d", "code.cubin"]
            .map(|name| work.path().join(name));
    let run = |command: &mut Command| -> Result<(bool, String)> {
        let output = command.output();
        let output = output.with_context(|| format!("cannot run {}", nvcc.program.display()))?;
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Ok((
            output.status.success(),
            if output.status.success() { log } else { format!("{log}({})", output.status) },
        ))
    };
    let with_options = || {
        let mut command = nvcc.command();
        command.args(&order.options);
        command
    };

    fs::write(&addresses, address_source(source_name, order)?)?;
    let mut front_end = with_options();
    // Here ptxas only checks the PTX, and warns falsely of `-maxrregcount`.
    front_end.args(["-x", "cu", "-ptx", "-Xptxas=-w"]).args(listing_options(&rules));
    if cfg!(unix) {
        front_end.args([EMPTY_INPUT, "-include"]);
    }
    let (has_compiled, log) = run(front_end.arg(&addresses).arg("-o").arg(&ptx))?;
    let headers =
        fs::read_to_string(&rules).ok().and_then(|rules| prerequisites(&rules, &addresses));
    if !has_compiled {
        return Ok(Output { headers, ..Output::failed(log) });
    }

    let text = String::from_utf8_lossy(&fs::read(&ptx)?).into_owned();
    let (marks, rest): (Vec<&str>, Vec<&str>) = text.lines().partition(|line| line.contains(MARK));
    let symbols: Option<Vec<String>> =
        (0..order.addresses.len()).map(|index| symbol(&marks, index)).collect();
    let Some(symbols) = symbols else {
        let log = "error: a name in `kernel` or [globals] is not that of a kernel or a variable on the device";
        return Ok(Output { headers, ..Output::failed(log.to_owned()) });
    };
    fs::write(&ptx, rest.join("\n") + "\n")?;
    let mut entries = symbols[..order.kernel_count].to_vec();
    entries.sort();
    entries.dedup();
    let mut assembler = with_options();
    assembler.args(["-cubin", "-Xptxas=-v", &format!("--entries={}", entries.join(","))]);
    let (mut has_assembled, mut ptxas_log) = run(assembler.arg(&ptx).arg("-o").arg(&cubin))?;
    if has_assembled && order.options.iter().any(|option| option == RELOCATABLE) {
        let unlinked = std::mem::replace(&mut cubin, work.path().join("linked.cubin"));
        let linked =
            run(with_options().args(["-dlink", "-cubin"]).arg(unlinked).arg("-o").arg(&cubin))?;
        (has_assembled, ptxas_log) = (linked.0, ptxas_log + &linked.1);
    }
    let code = has_assembled.then(|| fs::read(&cubin)).transpose()?;
    Ok(Output { code, symbols, log: log + &ptxas_log, headers })
}

/// It includes the user's source, whose name no shell then sees.
fn address_source(source_name: &str, order: &Order) -> Result<String> {
    let source = std::path::absolute(source_name)?;
    let source = source.to_str().filter(|path| !path.contains(['"', '\n'])).with_context(|| {
        format!("nvcc cannot take the path {source:?}; rename it without quotes and line ends")
    })?;
    let variable = |(index, address): (usize, &String)| {
        format!(
            "#line 1 \"the spec\"\nextern \"C\" {{ __device__ const void* {MARK}{index} = (const void*)({address}); }}\n"
        )
    };
    let variables: String = order.addresses.iter().enumerate().map(variable).collect();
    Ok(format!("{}#include \"{source}\"\n{variables}", order.prelude))
}

/// Reads `.global .u64 gpu_consts_address_0 = _Z5scalePf;`, or `= generic(taps);` for a variable.
fn symbol(marks: &[&str], index: usize) -> Option<String> {
    let start = format!("{MARK}{index} = ");
    let value = marks.iter().find_map(|line| Some(line.split_once(&start)?.1))?;
    Some(value.trim_start_matches("generic(").trim_end().trim_end_matches([';', ')']).to_owned())
}

/// The options that list the headers in the file `rules`. nvcc's own preprocess the source a second
/// time, which costs a small kernel 15%. Those of gcc and clang do not, but nvcc passes them through a
/// shell, and MSVC lacks them.
fn listing_options(rules: &Path) -> Vec<OsString> {
    let is_plain = |path: &&str| {
        path.chars().all(|sign| sign.is_ascii_alphanumeric() || "/._-".contains(sign))
    };
    match rules.to_str().filter(is_plain) {
        Some(path) => vec![format!("-Xcompiler=-MD,-MF,{path}").into()],
        None => vec!["-MD".into(), "-MF".into(), rules.into()],
    }
}

/// The files of a rule for `make`, without the compiler's `own` input. `None` if the rule lacks that,
/// and so is from nvcc's trial of the host's compiler.
fn prerequisites(rule: &str, own: &Path) -> Option<Vec<PathBuf>> {
    const HIDDEN_SPACE: &str = "\0";
    let files = rule
        .split_once(": ")?
        .1
        .replace("\\ ", HIDDEN_SPACE)
        .replace("\\#", "#")
        .replace("$$", "$");
    let words = files.split_whitespace().filter(|word| *word != "\\");
    let paths = words
        .filter(|word| *word != EMPTY_INPUT)
        .map(|word| PathBuf::from(word.replace(HIDDEN_SPACE, " ")));
    let (own, others): (Vec<_>, Vec<_>) =
        paths.partition(|path| path.file_name() == own.file_name());
    (!own.is_empty()).then_some(others)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rules_of_gcc_and_of_nvcc_are_read() {
        let read = |rule: &str| prerequisites(rule, Path::new("/store/own"));
        let expected = Some(vec![PathBuf::from("a.h"), PathBuf::from("b c.h")]);
        assert_eq!(read("own.o: /store/own a.h \\\n b\\ c.h\n"), expected);
        assert_eq!(read("code.ptx : /store/own \\\n    a.h \\\n    b\\ c.h"), expected);
        assert_eq!(read("trial.o: /tmp/trial.cpp a.h"), None);
    }
}
