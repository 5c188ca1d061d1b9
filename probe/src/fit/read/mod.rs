//! Tells the kinds of input apart. Each has a reader of its own.

mod binary;
mod cubin;
mod encodings;
mod listing;
mod log;
mod log_line;
mod nv_info;
mod ptx;
mod triton;

use super::Kernels;
use super::kernels::Figures;
use super::target::Target;
use anyhow::{Context, Result, ensure};
use gpu_consts_data::read_limited;
use regex::Regex;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::LazyLock;
use walkdir::WalkDir;

/// Five times cuobjdump's listing of all of PyTorch. A binary for cuobjdump has no limit.
const MAX_INPUT_BYTES: u64 = 256 << 20;

/// Enough to tell a cubin from other ELF files.
const HEADER_BYTES: u64 = 20;

pub const WHAT_TO_GIVE: &str = "Give a cubin, a binary, PTX, a folder of cubins such as Triton's \
    cache, the output of `cuobjdump -res-usage`, or the log of a full build with `-Xptxas -v` \
    (which prints on standard error: add 2>&1)";

/// Adds the kernels of a file, a folder, or `-` for standard input.
pub fn read(path: &Path, kernels: &mut Kernels) -> Result<()> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "standard input".into() } else { path.to_string_lossy() };
    let entries_before = kernels.entries_read;
    let outcome = if is_stdin {
        stream(io::stdin(), kernels)
    } else if path.is_dir() {
        folder(path, kernels)
    } else {
        file(path, kernels)
    };
    outcome.with_context(|| format!("cannot read {name}"))?;
    ensure!(kernels.entries_read > entries_before, "{name} holds no CUDA kernels. {WHAT_TO_GIVE}");
    Ok(())
}

/// What a cubin or a log of `ptxas -v` says of the kernel `symbol`, with the functions that it calls.
pub fn figures(input: &[u8], symbol: &str) -> Option<Figures> {
    let mut kernels = Kernels::default();
    if cubin::is_one(input) {
        cubin::read(input, None, &mut kernels).ok()?;
    } else {
        log::read(&String::from_utf8_lossy(input), &mut kernels).ok()?;
    }
    let kernel = kernels.into_sorted().into_iter().find(|kernel| kernel.symbol == symbol)?;
    kernel.codes.first()?.figures
}

/// The text of a file, however it was saved.
pub fn text_of(path: &Path) -> Result<String> {
    let bytes = read_limited(File::open(path)?, MAX_INPUT_BYTES)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn folder(path: &Path, kernels: &mut Kernels) -> Result<()> {
    for entry in WalkDir::new(path).sort_by_file_name() {
        let found = entry?.into_path();
        let has_code = found.extension().is_some_and(|kind| kind == "cubin" || kind == "ptx");
        if has_code && found.is_file() {
            let inner = found.strip_prefix(path).unwrap_or(&found);
            file(&found, kernels).with_context(|| inner.display().to_string())?;
        }
    }
    Ok(())
}

fn file(path: &Path, kernels: &mut Kernels) -> Result<()> {
    let mut opened = File::open(path)?;
    let metadata = opened.metadata()?;
    let mut header = Vec::new();
    opened.by_ref().take(HEADER_BYTES).read_to_end(&mut header)?;
    if metadata.is_file() && binary::is_one(&header) {
        return binary::read(path, kernels);
    }
    ensure!(
        metadata.len() <= MAX_INPUT_BYTES,
        "it is larger than the limit of {} MiB; is it the right file?",
        MAX_INPUT_BYTES >> 20
    );
    if path.extension().is_some_and(|kind| kind == "cubin") {
        ensure!(cubin::is_one(&header), "it does not start as a cubin does; compile it again");
    }
    if cubin::is_one(&header) {
        let bytes = read_limited(header.chain(opened), MAX_INPUT_BYTES)?;
        return cubin::read(&bytes, triton::launch_beside(path)?, kernels);
    }
    stream(header.chain(opened), kernels)
}

/// What has no name, or may be read only once.
fn stream(reader: impl Read, kernels: &mut Kernels) -> Result<()> {
    let bytes = read_limited(reader, MAX_INPUT_BYTES)?;
    if cubin::is_one(&bytes) {
        cubin::read(&bytes, None, kernels)
    } else if binary::is_one(&bytes) {
        let copy = tempfile::NamedTempFile::new()?;
        fs::write(&copy, &bytes)?;
        binary::read(copy.path(), kernels)
    } else {
        text(&bytes, kernels)
    }
}

/// One log can hold the output of several tools, so each reader takes the lines that it knows.
fn text(bytes: &[u8], kernels: &mut Kernels) -> Result<()> {
    static COLOURS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[A-Za-z]"));
    let decoded = encoding_rs::UTF_8.decode(bytes).0;
    encodings::ensure_one(bytes, &decoded)?;
    let text = COLOURS.replace_all(&decoded, "");
    log::read(&text, kernels)?;
    listing::read(&text, kernels)?;
    ptx::read(&text, kernels)
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are fixed, and tested")
}

/// A figure of a tool. All are 32 bits wide, so that sums of them cannot overflow.
fn number(text: &str) -> Result<usize> {
    let number: u32 = text.parse().ok().with_context(|| format!("{text:?} is no possible size"))?;
    Ok(number as usize)
}

fn target(text: &str) -> Result<Target> {
    Target::parse(text).with_context(|| format!("{text:?} is no known target, such as sm_87"))
}
