//! Finds CUPTI, and sees whether this user may use it.
//!
//! What a Jetson needs is from JuliaGPU/CUDA.jl#3254. There CUPTI 13 crashes the program if it
//! cannot open its device nodes, so this looks first.

use crate::{cuda, toolkit};
use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use rustix::fs::Access;
use std::fs;
use std::path::{Path, PathBuf};

/// Only a Tegra has it, with a folder for each GPU.
const TEGRA_NODES: &str = "/dev/nvgpu";
const PROFILING_NODE_PREFIX: &str = "prof";
/// Before this release, CUPTI on a Tegra is for root alone, whoever may open the nodes.
const FIRST_MAJOR_WITHOUT_ROOT: u32 = 13;

/// One of the driver's own release, else of an older one.
pub fn find() -> Result<PathBuf> {
    let driver_major = cuda::driver_version()?.major;
    let found = [driver_major, driver_major.saturating_sub(1)].into_iter().find_map(|major| {
        let name = Regex::new(&format!(r"^libcupti\.so\.{major}(\.\d)?$")).expect("it is tested");
        Some((toolkit::libraries(name).next()?, major))
    });
    let (path, major) = found.with_context(|| {
        let pip = toolkit::pip_package("cupti", driver_major).map(|name| format!("run `pip install {name}`, "));
        format!(
            "watching a program needs NVIDIA's CUPTI for CUDA {driver_major}, and none was found; {}install the CUDA toolkit, or put its folder on {}",
            pip.unwrap_or_default(),
            toolkit::LIBRARY_PATH
        )
    })?;
    if !rustix::process::geteuid().is_root() {
        let may_open =
            |node: &Path| rustix::fs::access(node, Access::READ_OK | Access::WRITE_OK).is_ok();
        check_tegra(Path::new(TEGRA_NODES), major, may_open)?;
    }
    Ok(path)
}

/// For a user who is not root.
fn check_tegra(folder: &Path, major: u32, may_open: impl Fn(&Path) -> bool) -> Result<()> {
    if !folder.is_dir() {
        return Ok(());
    }
    ensure!(
        major >= FIRST_MAJOR_WITHOUT_ROOT,
        "on a Jetson, only root may use the CUPTI of CUDA {major}; run `sudo -E env \"PATH=$PATH\" probe ...`"
    );
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_for_profiling =
        |node: &fs::DirEntry| node.file_name().to_string_lossy().starts_with(PROFILING_NODE_PREFIX);
    let nodes = entries(folder).flat_map(|gpu| entries(&gpu.path())).filter(is_for_profiling);
    match nodes.map(|node| node.path()).find(|node| !may_open(node)) {
        Some(node) => bail!(
            "CUPTI would crash the program, as you may not open {}; join its group, usually with \
             `sudo usermod -aG debug $USER`, and log in again",
            node.display()
        ),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jetson_needs_root_or_its_profiling_nodes() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("nvgpu");
        assert!(check_tegra(&folder, 11, |_| false).is_ok());

        fs::create_dir_all(folder.join("igpu0")).unwrap();
        for node in ["dbg", "prof", "prof-ctx"] {
            fs::write(folder.join("igpu0").join(node), "").unwrap();
        }
        let refusal = |major, closed: &str| {
            check_tegra(&folder, major, |node| !node.ends_with(closed))
                .map_err(|error| error.to_string())
        };
        assert!(refusal(12, "dbg").unwrap_err().contains("sudo -E"));
        assert!(refusal(13, "prof-ctx").unwrap_err().contains("igpu0/prof-ctx; join its group"));
        assert!(refusal(13, "dbg").is_ok());
    }
}
