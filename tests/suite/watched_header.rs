//! A build script that has cargo watch the header that it writes, as cudaforge's `watch` does.

use crate::harness::{Folder, repository, run};

const SCRIPT: &str = r#"fn main() {
    let gpu = gpu_consts::build::Config::from_env("GPU").load().unwrap();
    println!("cargo::rerun-if-changed={}", gpu.write_header("gpu.h").unwrap().display());
}"#;
const MAIN: &str =
    r#"fn main() { print!("{}", include_str!(concat!(env!("OUT_DIR"), "/gpu.h"))) }"#;

#[test]
fn the_build_comes_to_rest_and_still_follows_the_profile() {
    let folder = Folder::new();
    let dependency =
        format!("gpu-consts = {{ path = {:?}, features = ['build'] }}", repository("gpu-consts"));
    let package = "[package]\nname = 'watched-header'\nedition = '2024'";
    folder.write("Cargo.toml", format!("{package}\n[build-dependencies]\n{dependency}"));
    folder.write("Cargo.lock", std::fs::read(repository("Cargo.lock")).unwrap());
    folder.write("build.rs", SCRIPT);
    folder.write("src/main.rs", MAIN);
    let build = |gpu: &str| run(folder.cargo("run --verbose --offline").env("GPU", gpu));

    build("orin").is(0, &["sm_87"]);
    // The header is newer than the start of the run that wrote it.
    build("orin").is(0, &[]);
    build("orin").is(0, &["Fresh watched-header"]);
    build("t4").is(0, &["sm_75"]);
}
