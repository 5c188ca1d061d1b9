//! A spec with `source` and `program`: the kernel is searched alone, and the program has the last word.

use crate::harness::H100;
use crate::tune_program::{TUNE, folder_with};

/// Alone, more threads are faster on the stand-in. In the program, 320 and 512 go wrong.
const SPEC: &str = r#"source = "scale.cu"
kernel = "scale"
block = ["THREADS"]
grid = [1]
arguments = ["out f32[1]"]
build = ["sh", "-c", "echo $THREADS >> builds.log; cc main.c -o main -ldl"]
header = "tuned.h"
program = ["./main"]
[space]
THREADS = [32, 64, 96, 128, 256, 320, 512]
"#;
const KERNEL: &str = "#include \"tuned.h\"\nstatic_assert(THREADS != 96, \"not three warps\");\n\
    __global__ void scale(float* out) { *out = THREADS; }\n";

#[test]
#[ignore = "needs NVRTC and cc"]
fn only_the_kernels_best_are_built_and_the_program_can_reject_them() {
    let mut folder = folder_with(SPEC);
    folder.write("scale.cu", KERNEL);
    folder.write("main.c", include_str!("../fixtures/program/main.c"));
    folder.probe("record --query-only -o gpu.toml").is(0, &[]);
    folder.set_driver(&format!("{H100}timed=1\n"));
    folder.probe("emit gpu.toml --lang c --tuned app.tune.toml -o tuned.h").is(0, &[]);

    let words =
        ["as a kernel alone, 1 did not compile", "kernel alone: THREADS=512", "THREADS=320: "];
    let json = folder.probe(&format!("{TUNE} --json")).is(0, &words).json();
    assert_eq!([&json["best"]["THREADS"], &json["evaluations"], &json["failed"]], [256, 7, 3]);
    let mut built: Vec<u32> =
        folder.read("builds.log").lines().map(|line| line.parse().unwrap()).collect();
    built.sort();
    assert_eq!(built, [32, 256, 256, 320, 512]);
    assert!(folder.read("tuned.h").contains("#define THREADS 256\n"));
    folder.probe("tune app.tune.toml --check gpu.toml").is(0, &["current"]);
}
