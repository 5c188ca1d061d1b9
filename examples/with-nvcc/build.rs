//! Compiles each kernel's file with its own winner. To add a GPU, run this on it for each spec, and
//! name the profile in `GPU_PROFILE`: `probe tune kernels/split_k.tune.toml -o ../gpus/NAME.toml`

use gpu_consts::build::Config;
use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

const KERNELS: [&str; 2] = ["split_k", "bias_relu"];

fn main() -> Result<(), Box<dyn Error>> {
    let specs = KERNELS.map(|name| format!("kernels/{name}.tune.toml"));
    let gpu = Config::path("../gpus/h200.toml").env("GPU_PROFILE").tuned_all(specs).load()?;
    // It has the names after each spec's own, such as SPLIT_K_KERNEL_0, and changes no source.
    let header = gpu.write_header("tuned.h")?;
    let nvcc = PathBuf::from(env::var_os("NVCC").unwrap_or("/usr/local/cuda/bin/nvcc".into()));
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    for name in KERNELS {
        let own = gpu.spec(name)?;
        let mut command = Command::new(&nvcc);
        command.args(["--lib", "-O3", "-Xcompiler=-fPIC"]).args(gpu.specific_gencode_flags());
        command.args(own.defines().iter().map(|(name, value)| format!("-D{name}={value}")));
        command.args(own.options());
        command.arg("-include").arg(&header).arg(format!("kernels/{name}.cu"));
        let status = command.arg("-o").arg(folder.join(format!("lib{name}.a"))).status();
        if !status.map_err(|error| format!("cannot run nvcc ({error}); set NVCC"))?.success() {
            return Err(format!("nvcc failed on {name}.cu").into());
        }
        println!("cargo::rustc-link-lib=static={name}");
    }
    let toolkit = nvcc.ancestors().nth(2).unwrap_or(Path::new("/usr"));
    for folder in [folder, toolkit.join("lib64"), toolkit.join("lib")] {
        println!("cargo::rustc-link-search={}", folder.display());
    }
    println!("cargo::rustc-link-lib=static=cudart_static\ncargo::rustc-link-lib=stdc++");
    println!("cargo::rerun-if-env-changed=NVCC");
    Ok(())
}
