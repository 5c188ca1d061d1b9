//! Each output format, read by its real tool, from a profile whose texts are hostile.

use crate::harness::{Folder, repository, run};

const HOSTILE: &str = include_str!("../fixtures/hostile.toml");

pub fn hostile_name() -> String {
    gpu_consts_data::parse(HOSTILE).unwrap().name
}

fn emitted(language: &str, file: &str) -> Folder {
    let folder = Folder::new();
    folder.write("hostile.toml", HOSTILE);
    folder.probe(&format!("emit hostile.toml --lang {language} -o {file}")).is(0, &[]);
    folder
}

/// Each program prints the name, the line, a negative constant, and that L1 is unknown.
#[track_caller]
fn assert_prints(folder: &Folder, program: impl AsRef<std::path::Path>, arguments: &[&str]) {
    let outcome = run(folder.command(program).args(arguments)).is(0, &[]);
    assert_eq!(
        (outcome.stdout + &outcome.stderr).trim_end(),
        format!("{}|128|-3|unknown", hostile_name())
    );
}

#[test]
fn json_keeps_text() {
    let constants: serde_json::Value =
        emitted("json", "gpu.json").read("gpu.json").parse().unwrap();
    assert_eq!(constants["PROFILE_NAME"], hostile_name());
    assert!(constants.as_object().unwrap()["L1_CACHE_BYTES"].is_null());
}

#[test]
fn rustc_compiles_the_rust() {
    let folder = emitted("rust", "gpu.rs");
    let print = r#"print!("{}|{}|{}|{}", gpu::PROFILE_NAME, gpu::CACHE_LINE_BYTES, gpu::USER_OFFSET, gpu::L1_CACHE_BYTES.map_or("unknown", |_| ""))"#;
    folder.write("main.rs", format!("mod gpu;\nfn main() {{ {print} }}"));
    run(folder.command("rustc").args(["--edition=2021", "-Dwarnings", "main.rs"])).is(0, &[]);
    assert_prints(&folder, folder.path("main"), &[]);
}

#[test]
#[ignore = "needs clippy"]
fn clippy_passes_the_rust_even_where_its_lints_are_forbidden() {
    let folder = emitted("rust", "gpu.rs");
    folder.write("lib.rs", "#![forbid(clippy::all)]\npub mod gpu;\n");
    let options = ["--edition=2021", "--crate-type=lib", "--emit=metadata", "-Dwarnings", "lib.rs"];
    run(folder.command("clippy-driver").args(options)).is(0, &[]);
}

#[test]
#[ignore = "needs a C compiler"]
fn cc_compiles_the_header_and_the_defines() {
    let folder = emitted("c", "gpu.h");
    let print =
        r#"printf("%s|%d|%d|unknown", GPU_PROFILE_NAME, GPU_CACHE_LINE_BYTES, GPU_USER_OFFSET);"#;
    folder.write(
        "main.c",
        format!(
            "#include <stdio.h>\n#ifndef GPU_L1_CACHE_BYTES\nint main(void) {{ {print} }}\n#endif\n"
        ),
    );
    let defines = folder.probe("emit hostile.toml --lang defines").stdout;
    for options in [vec!["-include", "gpu.h"], defines.lines().collect()] {
        run(folder
            .command("cc")
            .args(["-std=c99", "-Wall", "-Werror", "main.c", "-o", "main"])
            .args(options))
        .is(0, &[]);
        assert_prints(&folder, folder.path("main"), &[]);
    }
}

#[test]
#[ignore = "needs nvcc and g++"]
fn nvcc_gets_each_text_as_it_stands_from_the_defines_and_the_flags() {
    let text = "a b/c, (d); 'e' <é> & |?!#*";
    let folder = Folder::new();
    let launch = "source = \"k.cu\"\nblock = [1]\ngrid = [1]\narguments = []\n";
    for name in ["k", "other"] {
        folder.write(&format!("{name}.tune.toml"), format!("{launch}[space]\nTEXT = \"{text}\"\n"));
    }
    folder.write("k.cu", "text: TEXT\nname: GPU_DEVICE_NAME\n");
    let preprocessed = |options: Vec<&str>| {
        let mut nvcc = folder.command(std::env::var("NVCC").unwrap_or("nvcc".to_owned()));
        run(nvcc.args(["-E", "k.cu"]).args(options)).is(0, &[&format!("text: \"{text}\"")])
    };
    for language in ["flags", "defines"] {
        let lines =
            folder.probe(&format!("emit h200 --tuned k.tune.toml --lang {language}")).stdout;
        preprocessed(lines.lines().collect());
    }
    let json =
        folder.probe("emit h200 --tuned k.tune.toml --tuned other.tune.toml --lang json").json();
    let defines = json["TUNINGS"]["k"]["DEFINES"].as_array().unwrap();
    preprocessed(defines.iter().map(|define| define.as_str().unwrap()).collect())
        .is(0, &["name: \"NVIDIA H200\""]);
}

#[test]
#[ignore = "needs CMake"]
fn cmake_runs_the_script() {
    let folder = emitted("cmake", "gpu.cmake");
    let print =
        r#"message("${GPU_PROFILE_NAME}|${GPU_CACHE_LINE_BYTES}|${GPU_USER_OFFSET}|unknown")"#;
    folder.write(
        "main.cmake",
        format!(
            "set(X y)\ninclude(gpu.cmake)\nif(NOT DEFINED GPU_L1_CACHE_BYTES)\n{print}\nendif()\n"
        ),
    );
    assert_prints(&folder, "cmake", &["-P", "main.cmake"]);
}

#[test]
#[ignore = "needs Python"]
fn python_imports_the_module() {
    let script = "from gpu import *; print(PROFILE_NAME, CACHE_LINE_BYTES, USER_OFFSET, L1_CACHE_BYTES or 'unknown', sep='|')";
    assert_prints(&emitted("python", "gpu.py"), "python3", &["-c", script]);
}

#[test]
#[ignore = "needs Python with jsonschema"]
fn the_schema_accepts_the_catalogue_and_rejects_a_slip() {
    let folder = Folder::new();
    let script = "import json, jsonschema, sys, tomllib\n\
                  for path in sys.argv[2:]: jsonschema.validate(tomllib.load(open(path, 'rb')), json.load(open(sys.argv[1])))";
    let validate = |paths: Vec<_>| {
        run(folder
            .command("python3")
            .args(["-c", script])
            .arg(repository("profile.schema.json"))
            .args(paths))
    };
    validate(
        std::fs::read_dir(repository("data/profiles"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect(),
    )
    .is(0, &[]);
    folder.write("slip.toml", HOSTILE.replace("sm_count", "sm_cont"));
    validate(vec![folder.path("slip.toml")]).is(1, &["sm_cont"]);
}

#[test]
#[ignore = "needs Python, and NVRTC of CUDA 12 on the library path"]
fn nvrtc_compiles_each_example_for_old_and_new_gpus() {
    let folder = emitted("c", "gpu.h");
    let kernels = [
        ("matmul", "gemm --shared opt-in"),
        ("transpose", "transpose"),
        ("stencil", "stencil --radius 2"),
        ("reduce", "stream"),
    ];
    let compile = |source: std::path::PathBuf, arch: &str| {
        let mut python = folder.command("python3");
        python.arg(repository("scripts/nvrtc.py")).arg("libnvrtc.so.12").arg(source).arg(arch);
        run(python.stdin(std::fs::File::open(folder.path("defines")).unwrap())).is(0, &[]);
    };
    for (profile, arch) in [("hostile.toml", "sm_87"), ("jetson-nano", "sm_53"), ("h200", "sm_90")]
    {
        for (name, kernel) in kernels {
            folder
                .probe(&format!("emit {profile} --lang defines --kernel {kernel} -o defines"))
                .is(0, &[]);
            compile(repository(&format!("examples/kernels/{name}.cu")), arch);
        }
    }
    let assertion =
        format!("static_assert(sizeof(GPU_PROFILE_NAME) == {}, \"\");", hostile_name().len() + 1);
    for (header, defines) in [
        (folder.read("gpu.h"), String::new()),
        (String::new(), folder.probe("emit hostile.toml --lang defines").stdout),
    ] {
        folder.write("name.cu", header + &assertion);
        folder.write("defines", defines);
        compile(folder.path("name.cu"), "sm_87");
    }
}
