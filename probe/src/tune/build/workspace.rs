//! The private folder of a tuning's builds, and the sign by which a build sees that the tuning lives.

use anyhow::{Context, Result};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// A file that is there for as long as the folder is.
const SIGN_OF_LIFE: &str = "alive";

pub struct Workspace {
    pub path: PathBuf,
    /// Another path of it, which on Linux leads nowhere once this process has ended in any way.
    pub live_path: PathBuf,
    _anchor: Option<File>,
}

impl Workspace {
    /// `scratch` is a private folder with a name that never comes again.
    pub fn new(scratch: &Path) -> Result<Self> {
        let path = std::path::absolute(scratch)?.join("builds");
        fs::create_dir(&path)
            .and_then(|()| fs::write(path.join(SIGN_OF_LIFE), ""))
            .with_context(|| format!("cannot write {}; set TMPDIR", path.display()))?;
        let (live_path, anchor) = through_this_process(&path)?;
        Ok(Self { path, live_path, _anchor: anchor })
    }
}

/// The path goes by a descriptor of the folder above the scratch folder, so it has that one's name
/// and cannot come to life again when the process's number is reused.
#[cfg(target_os = "linux")]
fn through_this_process(path: &Path) -> Result<(PathBuf, Option<File>)> {
    use std::os::fd::AsRawFd;
    let above = path.ancestors().nth(2).context("the temporary folder has no parent")?;
    let anchor = File::open(above)?;
    let descriptors = fs::canonicalize("/proc/self").context("/proc is not mounted")?.join("fd");
    let live_path =
        descriptors.join(anchor.as_raw_fd().to_string()).join(path.strip_prefix(above)?);
    Ok((live_path, Some(anchor)))
}

#[cfg(not(target_os = "linux"))]
fn through_this_process(path: &Path) -> Result<(PathBuf, Option<File>)> {
    Ok((path.to_owned(), None))
}

/// Lines of C that compile only while the tuning with this live path lives.
pub fn c_guard(live_path: &Path) -> String {
    format!(
        "#if !__has_include(\"{}\")\n#error \"{LEFT_BEHIND}\"\n#endif\n",
        sign_of_life(live_path)
    )
}

/// The same for CMake, which also configures again once the tuning has ended.
pub fn cmake_guard(live_path: &Path) -> String {
    let sign = sign_of_life(live_path);
    format!(
        "if(NOT EXISTS \"{sign}\")\n  message(FATAL_ERROR \"{LEFT_BEHIND}\")\nendif()\n\
         set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS \"{sign}\")\n"
    )
}

/// What a trial's file says in a later build.
pub const LEFT_BEHIND: &str = "these values were on trial in a tuning that has ended, or that this build cannot see; \
    run probe tune again, or write this file anew with the probe emit at its top";

fn sign_of_life(live_path: &Path) -> String {
    live_path.join(SIGN_OF_LIFE).to_string_lossy().replace('\\', "/")
}
