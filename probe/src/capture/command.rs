//! What `probe capture` does: it lists kernels, or saves a launch.

use super::file::Capture;
use super::record::{self, Listing, Selection, Target};
use super::session::Seen;
use super::signature::Signature;
use super::starter;
use crate::output::{self, Destination};
use crate::units;
use anyhow::Result;
use gpu_consts_data::spec::SUFFIX;
use serde_json::{Value, json};
use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;

/// The launch to save, and where.
pub struct Wanted<'a> {
    pub kernel: &'a str,
    pub skip: u64,
    pub path: &'a Path,
    pub max_bytes: u64,
}

pub fn list(program: &[OsString], is_json: bool) -> Result<()> {
    let (listing, seen, report) = run(program, is_json, None)?;
    seen.check_complete()?;
    if let Some(gap) = seen.gap() {
        output::warn(gap);
    }
    if let Some(reason) = &seen.untimed {
        output::warn(&format!("some launches may be missing from the times: {reason}"));
    }
    if is_json {
        output::json(&report)
    } else if listing.kernels().is_empty() {
        output::print("no kernel was launched")
    } else {
        output::print(&listing.table())
    }
}

pub fn save(program: &[OsString], wanted: &Wanted, is_json: bool) -> Result<()> {
    let target = Target::new(wanted.path, wanted.max_bytes)?;
    let selection = Selection::new(wanted.kernel.to_owned(), wanted.skip, target);
    let (listing, seen, mut report) = run(program, is_json, Some(&selection))?;
    selection.finish(&listing, &seen)?;

    let capture = Capture::open(wanted.path)?;
    capture.verify()?;
    let launch = &capture.launch;
    launch.doubts.iter().for_each(|doubt| output::warn(doubt));
    let name = wanted.path.file_stem().unwrap_or_default().to_string_lossy();
    let spec = wanted.path.with_file_name(format!("{name}{SUFFIX}"));
    if spec.symlink_metadata().is_ok() {
        output::note(&format!("kept {}, which was there", spec.display()));
    } else {
        Destination::File(&spec).write(&starter::spec(&capture, wanted.path)?)?;
        output::note(&format!(
            "wrote {}; complete it where it says {}",
            spec.display(),
            starter::MARK
        ));
    }

    let kernel = Signature::of(&launch.symbol);
    if is_json {
        report["saved"] = json!({
            "name": kernel.name,
            "symbol": launch.symbol,
            "grid": launch.grid,
            "block": launch.block,
            "memory_bytes": launch.memory_bytes(),
            "hash": capture.hash,
        });
        return output::json(&report);
    }
    output::print(&format!(
        "saved {} in {}, with {} of memory",
        kernel.shown_name(),
        wanted.path.display(),
        units::bytes(launch.memory_bytes())
    ))
}

/// It gives the JSON that listing and saving have in common.
fn run(
    program: &[OsString],
    is_json: bool,
    selection: Option<&Selection>,
) -> Result<(Listing, Seen, Value)> {
    let stdout = if is_json { io::stderr().into() } else { Stdio::inherit() };
    let (status, listing, seen) = record::run(program, stdout, selection)?;
    output::note(&format!("the program ended with {status}"));
    let report =
        json!({"exit_status": status.code(), "signal": status.signal(), "kernels": listing.json()});
    Ok((listing, seen, report))
}
