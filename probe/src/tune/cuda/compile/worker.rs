//! `probe worker compile`

use super::compiler::Compiler;
use super::protocol::{Order, Output};
use super::{nvcc_steps, nvrtc_library};
use crate::tune::hash::keep;
use crate::tune::process;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The process that times must not wait for a core, or it would see its own compilers as a rival.
#[cfg(unix)]
const NICENESS: i32 = 10;

/// The first request. Each further one is an [`Order`], and its reply an [`Output`] with the hash
/// of the code.
#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    pub compiler: Compiler,
    /// From the worker's folder, which is the spec's.
    pub source_name: String,
    pub source: String,
    /// Where the code goes, under its hash.
    pub store: PathBuf,
}

pub fn serve() -> Result<()> {
    #[cfg(unix)]
    let _ = rustix::process::nice(NICENESS);
    let Some(program) = process::next_request::<Program>()? else { return Ok(()) };
    while let Some(order) = process::next_request()? {
        process::reply(&compile(&program, &order).map_err(|error| format!("{error:#}")))?;
    }
    Ok(())
}

fn compile(program: &Program, order: &Order) -> Result<Output<String>> {
    let Output { code, symbols, log, headers } = match &program.compiler {
        Compiler::Nvrtc(nvrtc) => nvrtc_library::Nvrtc::load(&nvrtc.library)?.compile(
            &program.source_name,
            &program.source,
            order,
        )?,
        Compiler::Nvcc(nvcc) => nvcc_steps::compile(nvcc, &program.source_name, order)?,
    };
    let code = code.map(|bytes| keep(&program.store, &bytes)).transpose()?;
    Ok(Output { code, symbols, log, headers })
}
