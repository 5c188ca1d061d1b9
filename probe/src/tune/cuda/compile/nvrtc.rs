//! Finds an NVRTC that suits the GPU and its driver, and chooses its options.

use super::build_line::{Place, link_time_refusal, name_and_value};
use super::compiler::Invocation;
use super::headers::folders_in;
use super::machine::{FIRST_WITH_SPECIFIC_TARGETS, Machine, own_target};
use super::nvrtc_library;
use super::reading::Reading;
use crate::cuda::Version;
use crate::toolkit::{self, LIBRARY_PATH};
use anyhow::{Result, bail};
use gpu_consts::Profile;
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const LIBRARY_NAME: &str = r"^(libnvrtc\.so(\.\d+){0,2}|nvrtc64_\d+_0\.dll)$";
const FIRST_WITH_CUBINS: Version = Version { major: 11, minor: 1 };
/// It caches through the driver, and starts the driver in every process to do so.
const FIRST_WITH_OWN_CACHE: Version = Version { major: 12, minor: 9 };
/// From this release on, the headers under `crt/` have a wheel of their own.
const FIRST_MAJOR_WITH_CRT_WHEEL: u32 = 13;
/// Makes the front end print the path of each header that it reads. NVIDIA does not document it,
/// and CUDA 10.2 lacks it, so each library is asked.
const TRACE_HEADERS: &str = "-Xcudafe=--trace_includes";

#[derive(Clone, Serialize, Deserialize)]
pub struct Nvrtc {
    pub library: PathBuf,
    pub version: Version,
    pub traces_headers: bool,
}

impl Nvrtc {
    pub fn find(machine: Machine) -> Result<Self> {
        let mut refusals = Vec::new();
        for library in toolkit::libraries(Regex::new(LIBRARY_NAME)?) {
            match Self::open(&library, machine) {
                Ok(nvrtc) => return Ok(nvrtc),
                Err(reason) => refusals.push(format!("\n  {}: {reason}", library.display())),
            }
        }
        bail!(
            "tuning CUDA C needs NVRTC, and no usable one was found; {}, or put its folder on {LIBRARY_PATH}{}",
            how_to_install(machine.newest_major()),
            refusals.concat()
        )
    }

    fn open(library: &Path, machine: Machine) -> Result<Self> {
        let loaded = nvrtc_library::Nvrtc::load(library)?;
        let version = loaded.version()?;
        machine.admit(version, version >= FIRST_WITH_CUBINS, loaded.architectures())?;
        Ok(Self {
            library: library.to_owned(),
            version,
            traces_headers: loaded.takes(TRACE_HEADERS)?,
        })
    }

    pub fn invocation(
        &self,
        profile: &Profile,
        own: &[String],
        place: &Place<'_>,
    ) -> Result<Invocation> {
        let mut kept = Vec::new();
        for option in own {
            match name_and_value(option) {
                (name @ ("-dlto" | "--dlink-time-opt"), _) => bail!(link_time_refusal(name)),
                ("-D", Some(value))
                    if place.macros.iter().any(|name| value.split('=').next() == Some(name)) => {}
                _ => kept.push(option.clone()),
            }
        }
        let reading = Reading { folders: folders_in(&kept), ..Reading::default() };
        let mut options = self.options(profile, kept);
        options
            .push(format!("-I{}", Path::new(".").join(place.source).with_file_name("").display()));
        Ok(Invocation { options, reading, ..Invocation::default() })
    }

    fn options(&self, profile: &Profile, own: Vec<String>) -> Vec<String> {
        let target = if self.version >= FIRST_WITH_CUBINS {
            own_target(profile, self.version)
        } else {
            format!("compute_{}", profile.compute_capability().number())
        };
        let has_target = own
            .iter()
            .any(|option| option.starts_with("-arch") || option.starts_with("--gpu-architecture"));
        let needed = [
            (!has_target, format!("--gpu-architecture={target}")),
            // Only ptxas's log tells spills from a stack.
            (self.version >= FIRST_WITH_SPECIFIC_TARGETS, "--ptxas-options=-v".to_owned()),
            (self.version >= FIRST_WITH_OWN_CACHE, "--no-cache".to_owned()),
            (self.traces_headers, TRACE_HEADERS.to_owned()),
        ];
        let needed =
            needed.into_iter().filter_map(|(is_needed, option)| is_needed.then_some(option));
        let headers = toolkit::headers_beside(&self.library).into_iter();
        own.into_iter()
            .chain(needed)
            .chain(headers.map(|folder| format!("-I{}", folder.display())))
            .collect()
    }
}

/// NVRTC of CUDA `major`, with the headers that a kernel includes.
pub fn how_to_install(major: u32) -> String {
    let with_crt = if major >= FIRST_MAJOR_WITH_CRT_WHEEL { "crt" } else { "nvcc" };
    let packages =
        ["nvrtc", "runtime", with_crt, "cccl"].map(|part| toolkit::pip_package(part, major));
    let toolkit = format!("install the toolkit of CUDA {major}");
    match packages.into_iter().collect::<Option<Vec<String>>>() {
        Some(packages) => format!("{toolkit} or run `pip install {}`", packages.join(" ")),
        None => format!("{toolkit}, which on a Jetson is part of JetPack"),
    }
}
