//! One of the compilers.

use super::build_line::Place;
use super::machine::Machine;
use super::nvcc::Nvcc;
use super::nvrtc::Nvrtc;
use super::reading::Reading;
use crate::cuda::Version;
use anyhow::Result;
use gpu_consts::Profile;
use gpu_consts_data::spec;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{fmt, fs};

#[derive(Clone, Serialize, Deserialize)]
pub enum Compiler {
    Nvrtc(Nvrtc),
    Nvcc(Nvcc),
}

/// How a compiler is run for one list of the spec's options.
#[derive(Clone, Default)]
pub struct Invocation {
    pub options: Vec<String>,
    /// The options files and the folders of headers.
    pub reading: Reading,
    /// Those of `probe emit` that `options` would have included.
    pub generated_headers: Vec<PathBuf>,
    /// The variables that change the code.
    pub surroundings: Vec<String>,
    pub host_compiler: Option<PathBuf>,
}

impl Compiler {
    /// The first for this `form` that makes code for `architecture` which a driver of `driver` loads.
    pub fn find(form: &spec::Cuda, architecture: u32, driver: Version) -> Result<Self> {
        let machine = Machine { architecture, driver };
        match form.compiler {
            spec::Compiler::Nvrtc => Nvrtc::find(machine).map(Self::Nvrtc),
            spec::Compiler::Nvcc => Nvcc::find(machine, &form.options).map(Self::Nvcc),
        }
    }

    /// With the user's `own` options, and those that every configuration needs.
    pub fn invocation(
        &self,
        profile: &Profile,
        own: &[String],
        place: &Place<'_>,
    ) -> Result<Invocation> {
        match self {
            Self::Nvrtc(nvrtc) => nvrtc.invocation(profile, own, place),
            Self::Nvcc(nvcc) => nvcc.invocation(profile, own, place),
        }
    }

    /// The option that gives the source this macro.
    pub fn define(&self, name: &str, value: &str) -> String {
        match self {
            Self::Nvrtc(_) => format!("-D{name}={value}"),
            // It strips one backslash.
            Self::Nvcc(_) => format!("-D{name}={}", value.replace('\\', "\\\\")),
        }
    }

    /// What tells it from every other compiler, and from itself after an upgrade.
    pub fn identity(&self, invocation: &Invocation) -> impl Serialize + use<> {
        let mut parts = match self {
            Self::Nvrtc(nvrtc) => vec![nvrtc.library.clone()],
            Self::Nvcc(nvcc) => nvcc.parts(),
        };
        parts.extend(invocation.host_compiler.clone());
        let stamp = |path: &PathBuf| {
            let file = fs::metadata(path).ok()?;
            Some((fs::canonicalize(path).ok()?.into_os_string(), file.len(), file.modified().ok()))
        };
        // A script may stand for the host compiler.
        let banner = |path: &PathBuf| {
            Some(Command::new(path).arg("--version").stdin(Stdio::null()).output().ok()?.stdout)
        };
        (
            self.clone(),
            parts.iter().map(stamp).collect::<Vec<_>>(),
            invocation.host_compiler.as_ref().and_then(banner),
            invocation.surroundings.clone(),
        )
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nvrtc(nvrtc) => write!(formatter, "NVRTC {}", nvrtc.version),
            Self::Nvcc(nvcc) => write!(formatter, "nvcc {}", nvcc.version),
        }
    }
}
