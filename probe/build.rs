//! Compiles the library that is loaded into a watched program, so that `probe` can embed it.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const FOLDER: &str = "src/capture/agent";

fn main() {
    println!("cargo::rerun-if-changed={FOLDER}");
    println!("cargo::rerun-if-changed=kernels/check.ptx");
    let variable = |name: &str| env::var(name).expect("cargo sets it");
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    let library = PathBuf::from(variable("OUT_DIR")).join("agent.so");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "--crate-name=capture_agent"]);
    rustc.args(["-Copt-level=2", "-Cpanic=abort", "-Cstrip=symbols"]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg("--target").arg(variable("TARGET"));
    rustc.arg(format!("{FOLDER}/lib.rs")).arg("-o").arg(&library);
    let output = rustc.output().expect("cargo has just run it");
    if output.status.success() {
        return;
    }
    // A type check for another target has no linker, and a static target has no shared libraries.
    let is_native_gnu =
        variable("HOST") == variable("TARGET") && variable("CARGO_CFG_TARGET_ENV") == "gnu";
    assert!(!is_native_gnu, "{}", String::from_utf8_lossy(&output.stderr));
    println!(
        "cargo::warning=no library can be linked for this target, so `probe capture` will refuse"
    );
    fs::write(library, []).expect("OUT_DIR is writable");
}
