//! `probe tune` on CUDA C: with real NVRTC over the stand-in driver, and on a real GPU.

use crate::harness::{Folder, H100, Outcome, run};
use serde_json::json;
use std::sync::Mutex;

const SOURCE: &str = "#include \"factor.cuh\"\n\
    static_assert(THREADS != 96 && GPU_WARP_SIZE == 32, \"not three warps\");\n\
    __global__ void scale(float* out, const float* in) { out[threadIdx.x] = FACTOR * in[THREADS]; }\n";
const SPEC: &str = r#"source = "scale.cu"
sources = ["factor.cuh"]
block = ["THREADS"]
grid = ["ceil_div(n, THREADS)"]
arguments = ["out f32[n]", "in f32[n]"]
[sizes]
n = 4096
[space]
THREADS = [32, 64, 96, 128, 256, 512, 2048]
UNUSED = [0, 1]
"#;
/// The stand-in's time falls as a block grows, so the two largest that launch would win.
const TRAPS: &str = "timed=1\nfaults_at=512\nhangs_at=256\n";

const TRAPS_FILES: [&str; 2] = [
    include_str!("../fixtures/tuning/traps.cu"),
    include_str!("../fixtures/tuning/traps.tune.toml"),
];
const TYPED_FILES: [&str; 2] = [
    include_str!("../fixtures/tuning/typed.cu"),
    include_str!("../fixtures/tuning/typed.tune.toml"),
];

fn project(traps: &str) -> Folder {
    let folder = Folder::with_driver(&format!("{H100}{traps}"));
    folder.write("k/scale.cu", SOURCE);
    folder.write("k/factor.cuh", "#define FACTOR 2\n");
    folder.write("k/scale.tune.toml", SPEC);
    folder.probe("record --query-only -o gpu.toml").is(0, &[]);
    folder
}

fn tune(folder: &Folder) -> Outcome {
    folder.probe("tune k/scale.tune.toml -o gpu.toml --json")
}

#[test]
#[ignore = "needs NVRTC"]
fn what_does_not_compile_faults_or_hangs_costs_only_itself() {
    let mut folder = project(TRAPS);
    let words =
        ["2 did not compile", "not three warps", "2 faulted", "CUDA error 700", "2 timed out"];
    let first = tune(&folder).is(0, &words).json();
    assert_eq!(first["best"], json!({"THREADS": 128, "UNUSED": 0}));
    assert_eq!([&first["evaluations"], &first["failed"]], [12, 6]);
    assert!(folder.read("gpu.toml").contains("compiler = \"NVRTC 1"));
    assert_eq!(folder.processes(), 0);

    // A timeout gets one more try, and nothing else does.
    let before = folder.read("gpu.toml");
    tune(&folder).is(0, &["2 timed out"]);
    folder.set_driver(&format!("{H100}timed=1\n"));
    assert_eq!(tune(&folder).is(0, &["nothing changed", "`UNUSED` changes neither"]).json(), first);
    assert_eq!(folder.read("gpu.toml"), before);
    folder
        .probe("tune k/scale.tune.toml -o gpu.toml")
        .is(0, &["32 registers, no spills", "blocks per SM", "2 more cannot launch"]);

    // Other text with the same code is compiled again, but not timed.
    folder.edit("k/factor.cuh", "2", "2 // twice");
    assert_eq!(tune(&folder).is(0, &["wrote", "6 came from the cache"]).json(), first);
    folder.edit("k/factor.cuh", "2", "3");
    assert_eq!(tune(&folder).json()["best"]["THREADS"], 512);
}

#[test]
#[ignore = "needs NVRTC"]
fn every_error_that_spoils_a_context_is_a_fault_and_a_worker_has_its_last_words() {
    let troubles = [
        ("faults_at=512\nfault=721", "CUDA error 721"),
        ("faults_at=512\nfault=226", "CUDA error 226"),
        ("dies_at=512", "the stand-in gives up"),
    ];
    for (trouble, words) in troubles {
        let result =
            tune(&project(&format!("timed=1\n{trouble}\n"))).is(0, &["2 faulted", words]).json();
        assert_eq!(result["best"]["THREADS"], 256);
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn spills_are_those_that_fit_reports() {
    let folder = project("timed=1\n");
    let callee = "__noinline__ __device__ float heavy(const float* in) { float all[64], sum = 0;\n\
        _Pragma(\"unroll\") for (int i = 0; i < 64; ++i) all[i] = ((volatile float*)in)[i];\n\
        _Pragma(\"unroll\") for (int i = 0; i < 64; ++i) sum = sum * all[63 - i] + all[i];\nreturn sum; }\n";
    folder.write(
        "k/scale.cu",
        format!(
            "{callee}__global__ void scale(float* out, const float* in) {{ *out = heavy(in); }}"
        ),
    );
    folder.edit("k/scale.tune.toml", "block =", "options = [\"--maxrregcount=32\"]\nblock =");
    folder.probe("tune k/scale.tune.toml -o gpu.toml").is(0, &[" bytes of spills"]);
}

#[test]
#[ignore = "needs the wheels that .ci/tools.sh installs"]
fn the_wheels_that_the_manual_names_compile_the_toolkits_headers() {
    let manual = include_str!("../../docs/tuning.md");
    let of_cuda_13 = std::env::var("CUDA_13_WHEELS").unwrap();
    for (driver, python_path, packages) in [
        (
            12090,
            "",
            "nvidia-cuda-nvrtc-cu12 nvidia-cuda-runtime-cu12 nvidia-cuda-nvcc-cu12 nvidia-cuda-cccl-cu12",
        ),
        (
            13000,
            &of_cuda_13,
            "nvidia-cuda-nvrtc nvidia-cuda-runtime nvidia-cuda-crt nvidia-cuda-cccl",
        ),
    ] {
        assert!(manual.contains(&format!("pip install {packages}")));
        let folder = project(&format!("timed=1\ndriver_version={driver}\n"));
        folder.write("k/factor.cuh", "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n#include <cuda/std/limits>\n#define FACTOR 2\n");
        let mut command =
            folder.probe_command("tune k/scale.tune.toml -o gpu.toml --evaluations 1");
        // Without its `site`, Python sees only the wheels on its path.
        let only_these = folder.path("bin/python3");
        folder.write(
            "bin/python3",
            format!(
                "#!/bin/sh\nPYTHONPATH='{python_path}' exec /usr/bin/env -S \"$PYTHON\" \"$@\""
            ),
        );
        std::fs::set_permissions(&only_these, std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .unwrap();
        let python = std::env::var("VIRTUAL_ENV").unwrap()
            + "/bin/python3"
            + if python_path.is_empty() { "" } else { " -S" };
        command
            .env("PATH", folder.path("bin"))
            .env("PYTHON", python)
            .env("LD_LIBRARY_PATH", folder.path(""));
        run(&mut command).is(0, &["wrote"]);
        assert!(folder.read("gpu.toml").contains(&format!("NVRTC {}", driver / 1000)));
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_failing_default_or_a_disturbed_gpu_writes_nothing() {
    let troubles = [
        ("faults_at=32", "the default, THREADS=32 UNUSED=0, faulted"),
        ("lost_ns=3000000", "another process"),
        ("cuMemAlloc_v2=2", "memory"),
    ];
    for (trouble, words) in troubles {
        let folder = project(&format!("timed=1\n{trouble}\n"));
        let before = folder.read("gpu.toml");
        tune(&folder).is(2, &[words]);
        assert_eq!((folder.read("gpu.toml"), folder.processes()), (before, 0));
    }
    let folder = project("");
    folder.edit("k/scale.cu", "FACTOR *", "FACTOR * *");
    folder
        .probe("tune k/scale.tune.toml -o new.toml")
        .is(2, &["did not compile", "scale.cu(3): error"]);
    assert!(!folder.path("new.toml").exists() && !folder.path("new.curves.json").exists());
    folder.edit("k/scale.cu", "FACTOR * *", "");
    folder.edit("k/scale.cu", "void scale", "void other");
    tune(&folder).is(2, &["`kernel = \"NAME\"`"]);
}

#[test]
#[ignore = "needs NVRTC"]
fn what_only_the_sizes_show_has_its_line_too() {
    let mistakes = [
        (
            "ceil_div(n, THREADS)",
            "n / THREADS",
            "scale.tune.toml:4: in `n / THREADS`, with THREADS=96 UNUSED=0 n=4096: 4096 / 96 is inexact",
        ),
        ("in f32[n]", "in f32[n] from x.npy", "x.npy is no file"),
        ("in f32[n]", "in f32[n] from factor.npy", "not what `numpy.save` writes"),
        ("in f32[n]", "in f32[n - n]", "has 0 elements"),
        ("in f32[n]", "in u8[n] from 0..n", "4095 does not fit"),
        ("in f32[n]", "i8 n", "4096 does not fit"),
        ("in f32[n]", "f32 1/2", "1 / 2 is inexact, so its remainder would be lost"),
        ("in f32[n]", "in f32[n] from 0..1 / n", "write a fraction as 0.5"),
        ("[32, ", "[4096, ", "the default, THREADS=4096 UNUSED=0, could not launch"),
    ];
    for (from, to, words) in mistakes {
        let folder = project("");
        folder.write("k/factor.npy", "1, 2, 3");
        folder.edit("k/scale.tune.toml", from, to);
        tune(&folder).is(2, &[words]);
    }
}

#[test]
fn without_a_usable_compiler_the_error_names_what_suits_the_gpu_and_its_driver() {
    // No release of CUDA compiles for these two, so an installed toolkit changes nothing.
    let (before_turing, after_turing) = ("75=7\n76=1\n", "75=9\n76=9\n");
    let cases = [
        (
            "driver_version=9000\n".to_owned(),
            "nvrtc",
            "the toolkit of CUDA 9, which on a Jetson is part of JetPack",
        ),
        (
            format!("driver_version=11040\n{after_turing}"),
            "nvrtc",
            "pip install nvidia-cuda-nvrtc-cu11 nvidia-cuda-runtime-cu11",
        ),
        (
            format!("driver_version=13000\n{before_turing}"),
            "nvrtc",
            "pip install nvidia-cuda-nvrtc-cu12",
        ),
        (format!("driver_version=13000\n{before_turing}"), "nvcc", "the toolkit of CUDA 12"),
        (
            "driver_version=13000\n".to_owned(),
            "nvcc",
            "`pip install nvidia-cuda-nvcc nvidia-cuda-cccl`",
        ),
    ];
    for (answers, compiler, words) in cases {
        let folder = Folder::with_driver(&format!("{H100}{answers}"));
        folder.write("k/scale.cu", SOURCE);
        folder.write("k/factor.cuh", "");
        folder.write("k/scale.tune.toml", format!("compiler = \"{compiler}\"\n{SPEC}"));
        let mut command = folder.probe_command("tune k/scale.tune.toml -o gpu.toml");
        run(command.env("NVCC", "/no/nvcc")).is(2, &[words]);
    }
    tune(&project("driver_version=9000\n")).is(2, &["needs NVRTC"]);
}

pub fn on_the_gpu(name: &str, [source, spec]: [&str; 2], prepare: impl Fn(&Folder)) -> Outcome {
    // Two at once would refuse each other as rivals.
    static GPU: Mutex<()> = Mutex::new(());
    let _turn = GPU.lock();
    let folder = Folder::new();
    folder.write(&format!("{name}.cu"), source);
    folder.write(&format!("{name}.tune.toml"), spec);
    prepare(&folder);
    let outcome = folder.probe(&format!("tune {name}.tune.toml -o gpu.toml --json"));
    assert_eq!(folder.processes(), 0);
    println!("{}{}", outcome.stderr, outcome.stdout);
    outcome
}

#[test]
#[ignore = "needs an NVIDIA GPU and NVRTC"]
fn on_a_gpu_no_broken_configuration_wins() {
    let words = [
        "MODE=2: 1 of the 1001 elements of `out f32[n]` differ",
        "the first, [1000], is unwritten",
        "MODE=4: it wrote past the end of `out f32[n]`",
        "MODE=5: it wrote before the start of `inout",
        "MODE=6: it changed `in f32[n]`",
        "MODE=7: CUDA error 700",
        "MODE=8: it was stopped after",
        "this mode does not compile",
        "MODE=10: a block has 128 threads",
    ];
    let result = on_the_gpu("traps", TRAPS_FILES, |_| ()).is(0, &words).json();
    assert_eq!([&result["best"]["MODE"], &result["failed"]], [1, 9]);
}

#[test]
#[ignore = "needs an NVIDIA GPU with 80 KiB of shared memory, NVRTC with its headers, and NumPy"]
fn on_a_gpu_every_type_is_checked() {
    let save = "import numpy as n; x = n.arange(7) * -10**12; n.save('longs.npy', x); n.save('sums.npy', x + 1)";
    let prepare =
        |folder: &Folder| _ = run(folder.command("python3").args(["-c", save])).is(0, &[]);
    let words = [
        "5 gave a wrong result",
        "f16[7]`",
        "bf16[7]",
        "is 2 and should be 1",
        "is 8 and should be 7",
        "is -5999999999998 and should be -5999999999999",
    ];
    assert_eq!(on_the_gpu("typed", TYPED_FILES, prepare).is(0, &words).json()["best"]["MODE"], 0);
}

#[test]
#[ignore = "needs an NVIDIA GPU and NVRTC"]
fn on_a_gpu_a_kernel_that_reads_unwritten_shared_memory_never_wins() {
    let files = [
        include_str!("../fixtures/tuning/row_sum.cu"),
        include_str!("../fixtures/tuning/row_sum.tune.toml"),
    ];
    assert_eq!(
        on_the_gpu("row_sum", files, |_| ()).is(0, &["2 gave a wrong result"]).json()["best"]["THREADS"],
        32
    );
}

#[test]
#[ignore = "needs an NVIDIA GPU with clusters, nvcc and NVRTC"]
fn on_a_gpu_structs_globals_and_clusters_arrive() {
    let (source, spec) = (
        include_str!("../fixtures/on_cpu/forms.cu"),
        include_str!("../fixtures/on_cpu/weigh.tune.toml"),
    );
    for compiler in ["nvcc", "nvrtc"] {
        let spec = spec.replace("nvcc", compiler).replace("forms.cu", "weigh.cu");
        assert_eq!(on_the_gpu("weigh", [source, &spec], |_| ()).is(0, &[]).json()["failed"], 0);
    }
}
