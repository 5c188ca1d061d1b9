//! `probe tune` compiles what the build will, and knows what that read. The compilers are real, and
//! the stand-in driver's time falls as a block grows.

use crate::harness::{Folder, H100, Outcome, run};
use std::env;
use std::os::unix::fs::PermissionsExt;

const KERNEL: &str = "__global__ void k(float* out) { out[threadIdx.x] = 1; }\n";
/// The largest block would win, unless it is compiled with its own value.
const LIMIT: &str = "static_assert(THREADS <= 128, \"too many\");\n";
const LAUNCH: &str = "source = \"k.cu\"\nblock = [\"THREADS\"]\ngrid = [1]\narguments = [\"out f32[256]\"]\n\
    [space]\nTHREADS = [64, 128, 256]\n";
const NVCC: &str = "compiler = \"nvcc\"";
const CHECK: &str = "tune src/k.tune.toml --check gpu.toml";

/// `keys` stand above those of the launch, and `start` above the kernel.
fn project(keys: &str, start: &str) -> Folder {
    let folder = Folder::with_driver(&format!("{H100}timed=1\n"));
    folder.write("src/k.cu", format!("{start}\n{KERNEL}"));
    folder.write("src/k.tune.toml", format!("{keys}\n{LAUNCH}"));
    folder.probe("record --query-only -o gpu.toml").is(0, &[]);
    folder
}

fn tune(folder: &Folder, variables: &[(&str, &str)]) -> Outcome {
    run(folder
        .probe_command("tune src/k.tune.toml -o gpu.toml --json")
        .envs(variables.iter().copied()))
}

#[track_caller]
fn threads(folder: &Folder, variables: &[(&str, &str)]) -> u64 {
    tune(folder, variables).is(0, &[]).json()["best"]["THREADS"].as_u64().unwrap()
}

fn absolute(folder: &Folder, name: &str) -> String {
    folder.path(name).display().to_string()
}

fn script(folder: &Folder, name: &str, line: &str) -> String {
    folder.write(name, format!("#!/bin/sh\n{line}\n"));
    std::fs::set_permissions(folder.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    absolute(folder, name)
}

fn real_nvcc() -> String {
    env::var("NVCC").unwrap_or("nvcc".to_owned())
}

fn git(folder: &Folder, arguments: &str) {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    run(folder.command("git").args(identity).args(arguments.split(' '))).is(0, &[]);
}

#[test]
#[ignore = "needs nvcc, NVRTC and g++"]
fn a_parameter_that_only_a_header_reads_is_compiled_however_that_header_comes() {
    let routes = [
        format!("{NVCC}\noptions = [\"--options-file\", \"includes.rsp\"]"),
        format!("{NVCC}\noptions = [\"-Xcompiler\", \"-I../far\"]"),
        NVCC.to_owned(),
        "options = [\"-I../far\"]".to_owned(),
    ];
    for keys in routes {
        let folder = project(&keys, "#include <limit.h>");
        folder.write("far/limit.h", LIMIT);
        let far = absolute(&folder, "far");
        folder.write("src/includes.rsp", format!("-I{far}\n"));
        assert_eq!(
            threads(&folder, &[("CPATH", if keys == NVCC { &far } else { "" })]),
            128,
            "{keys}"
        );
    }
}

#[test]
#[ignore = "needs nvcc and g++"]
fn a_finalist_whose_own_code_differs_starts_the_search_again() {
    let folder = project(NVCC, "static_assert(HIDDEN <= 128, \"too many\");");
    let nvcc =
        script(&folder, "wrapper", &format!("exec '{}' -DHIDDEN=THREADS \"$@\"", real_nvcc()));
    let result = tune(&folder, &[("NVCC", &nvcc)]).is(0, &["changes the code", "too many"]).json();
    assert_eq!(result["best"]["THREADS"], 128);
}

#[test]
#[ignore = "needs nvcc and g++"]
fn a_line_of_compile_commands_tunes_for_the_code_that_the_gpu_runs() {
    let line = "/gone/nvcc -forward-unknown-to-host-compiler -DTHREADS=64 --options-file CMakeFiles/includes.rsp -O3 \
        --generate-code=arch=compute_80,code=[compute_80] --generate-code=arch=compute_89,code=[sm_89] -Wall \
        -Werror all-warnings -maxrregcount=32 -MD -MT k.o -MF k.o.d -x cu -rdc=true -c /gone/k.cu -o k.o";
    let folder = project(&format!("{NVCC}\noptions = '{line}'"), "#include \"limit.h\"");
    folder.write("include/limit.h", format!("#if __CUDA_ARCH__ == 800\n{LIMIT}#endif\n"));
    folder.write("CMakeLists.txt", "");
    folder.write(
        "build/CMakeFiles/includes.rsp",
        format!("-I\"{}\"\n", absolute(&folder, "include")),
    );
    folder.write("src/k.o.d", "the build's");
    assert_eq!(threads(&folder, &[("NVCC", &format!("ccache '{}'", real_nvcc()))]), 128);
    assert!(folder.read("src/k.o.d") == "the build's" && !folder.path("src/k.o").exists());

    folder.edit("src/k.tune.toml", "-O3", "-dlto");
    tune(&folder, &[]).is(2, &["k.tune.toml: in `options`: with `-dlto`"]);
}

#[test]
#[ignore = "needs nvcc and g++"]
fn the_header_and_the_flags_build_what_was_tuned_and_that_build_tunes_again() {
    let keys = format!("{NVCC}\noptions = [\"-O3\", \"-ftz={{FLUSH}}\"]\nmacros = [\"LIMIT\"]");
    let folder = project(&keys, "");
    folder.edit("src/k.tune.toml", "[space]", "[space]\nFLUSH = true\nLIMIT = 256");
    assert_eq!(threads(&folder, &[]), 256);
    folder.probe("emit gpu.toml --tuned src/k.tune.toml --lang c -o src/tuned.h").is(0, &[]);
    let flags = folder.probe("emit gpu.toml --tuned src/k.tune.toml --lang flags").stdout;
    let host = "void launch(float* out) { K_KERNEL<<<1, K_THREADS>>>(out); }\nstatic_assert(K_THREADS <= LIMIT);";
    folder.write("src/k.cu", format!("{}{host}", KERNEL.replace("= 1", "*= 3")));
    let mut nvcc = folder.command(real_nvcc());
    run(nvcc.args(["-ptx", "-include", "src/tuned.h", "src/k.cu"]).args(flags.lines())).is(0, &[]);
    assert!(folder.read("k.ptx").contains("mul.ftz.f32"));

    folder.edit(
        "src/k.tune.toml",
        "\"-O3\"",
        "\"-Werror=all-warnings\", \"-include\", \"tuned.h\", \"-DLIMIT=256\"",
    );
    folder.edit("src/k.tune.toml", "LIMIT = 256", "LIMIT = 128");
    assert_eq!(threads(&folder, &[]), 128);
    assert!(!folder.read("gpu.toml").contains("tuned.h"));
}

#[test]
#[ignore = "needs nvcc and g++"]
fn the_cache_misses_nothing_that_changes_the_code() {
    let limited = format!("#include <limit.h>\n#ifdef LIMITED\n{LIMIT}#endif");
    let folder = project(&format!("{NVCC}\noptions = [\"-optf\", \"all.rsp\"]"), &limited);
    folder.edit("src/k.tune.toml", "64, 128, ", "64, ");
    folder.write("src/second/limit.h", "");
    folder.write("src/all.rsp", "-Ifirst -Isecond -DLIMITED");
    assert_eq!(threads(&folder, &[]), 64);
    folder.edit("src/all.rsp", " -DLIMITED", "");
    assert_eq!(threads(&folder, &[]), 256);

    tune(&folder, &[("PTXAS_FLAGS", "--no-such-option")]).is(2, &["no-such-option"]);
    script(&folder, "bin/gcc", "PATH=${PATH#*:} exec gcc -DLIMITED \"$@\"");
    let path = format!("{}:{}", absolute(&folder, "bin"), env::var("PATH").unwrap());
    assert_eq!(threads(&folder, &[("PATH", &path)]), 64);
    folder.write("src/first/limit.h", "#define LIMITED\n");
    assert_eq!(threads(&folder, &[]), 64);
}

#[test]
#[ignore = "needs NVRTC and git"]
fn a_winner_lists_what_a_clone_has_and_is_current_there() {
    let headers = "#include <op.h>\n#include <ignored.h>\n#include <gpu.h>\n#include <outside.h>";
    let (folder, elsewhere) = (project("", headers), Folder::new());
    let options =
        [absolute(&folder, "include"), absolute(&elsewhere, "")].map(|path| format!("-I{path}"));
    folder.edit("src/k.tune.toml", "source =", &format!("options = {options:?}\nsource ="));
    folder.edit("src/k.tune.toml", "256]\"]", "256]\", \"in u8[1] from x.npy\"]");
    folder.edit("src/k.cu", "float* out", "float* out, char*");
    let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (1,), }\n";
    let array = |value: u8| {
        [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), &[value]].concat()
    };
    folder.write("src/x.npy", array(1));
    for name in ["include/op.h", "include/ignored.h"] {
        folder.write(name, "");
    }
    elsewhere.write("outside.h", "");
    folder.probe("emit gpu.toml --lang c --prefix MY_ -o include/gpu.h").is(0, &[]);
    folder.write(".gitignore", "ignored.h\n.cache\nlibcuda*\n");
    git(&folder, "init --quiet");
    tune(&folder, &[]).is(0, &[]);
    let profile = folder.read("gpu.toml");
    let listed: Vec<&str> =
        profile.split("path = \"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    assert_eq!(listed, ["../include/op.h", "k.cu", "x.npy"]);

    git(&folder, "add .");
    git(&folder, "commit --quiet -m tuned");
    git(
        &folder,
        &format!("-c core.autocrlf=true clone --quiet . {}", absolute(&elsewhere, "clone")),
    );
    elsewhere.probe("tune clone/src --check clone/gpu.toml").is(0, &["current"]);
    folder.write("src/x.npy", array(2));
    folder.probe(CHECK).is(1, &["`x.npy` has changed"]);
    folder.write("include/op.h", "// edited");
    folder.probe(CHECK).is(1, &["`../include/op.h` has changed"]);
    tune(&folder, &[]).is(0, &["wrote"]);
    folder.probe(CHECK).is(0, &[]);

    folder.edit("src/k.tune.toml", "[space]", "[space]\nFLAG = [false, true]");
    folder.write("include/op.h", "#ifdef FLAG\nusing Sum = double;\n#endif\n");
    tune(&folder, &[]).is(2, &["op.h:1: `FLAG`", "write `#if FLAG`"]);
}

#[test]
#[ignore = "needs nvcc and g++"]
fn no_shell_sees_a_text_a_sources_name_or_the_caches_path() {
    let name = "$(touch ran), `touch ran`.cu";
    let assertion =
        "static_assert(sizeof(TEXT) == 8 && TEXT[1] == ' ' && sizeof(GPU_USER_OWN) == 13, \"\");";
    let folder = project(NVCC, "");
    folder.write(&format!("src/{name}"), format!("{assertion}\n{KERNEL}"));
    folder.edit("src/k.tune.toml", "k.cu", name);
    folder.edit("src/k.tune.toml", "[64, 128, 256]", "64\nTEXT = \"a b/c,d\"");
    folder.write("gpu.toml", folder.read("gpu.toml") + "[constants]\nown = \"$(touch ran)\"\n");
    tune(&folder, &[("XDG_CACHE_HOME", &absolute(&folder, "$(touch ran)"))]).is(0, &[]);
    folder.write("`touch ran`/empty", "");
    tune(&folder, &[("TMPDIR", &absolute(&folder, "`touch ran`"))]).is(2, &["set TMPDIR"]);
    assert!(!folder.path("src/ran").exists() && !folder.path("ran").exists());
}

#[test]
#[ignore = "needs nvcc, NVRTC and g++"]
fn a_source_that_includes_the_last_winner_is_compiled_with_each_configuration_or_refused() {
    let start = format!("#include \"tuned.h\"\n{}", LIMIT.replace("THREADS", "K_THREADS"));
    let folder = project("macros = []", &start);
    let emit = "emit gpu.toml --tuned src/k.tune.toml --lang c -o src/tuned.h";
    folder.probe(emit).is(0, &[]);
    tune(&folder, &[]).is(2, &["tuned.h has the last winner's `K_THREADS`"]);

    let keys = format!("{NVCC}\noptions = [\"-Werror=all-warnings\"]");
    folder.edit("src/k.tune.toml", "macros = []", &keys);
    folder.write(
        "src/k.cu",
        format!("{start}\n{KERNEL}").replace("K_THREADS", "K_THREADS + 0 * THREADS"),
    );
    assert_eq!(threads(&folder, &[]), 128);
    folder.probe(emit).is(0, &[]);
    folder.probe(CHECK).is(0, &["current"]);

    folder.probe(&format!("{emit} --prefix MY_")).is(0, &[]);
    folder.edit("src/k.cu", "K_THREADS + 0 * THREADS", "MY_THREADS");
    assert_eq!(threads(&folder, &[]), 128);
}

#[test]
#[ignore = "needs NVRTC and git"]
fn an_edit_in_a_submodule_makes_the_winner_stale() {
    let (folder, library) = (project("", "#include \"../library/op.h\""), Folder::new());
    library.write("op.h", "");
    for arguments in ["init --quiet", "add .", "commit --quiet -m first"] {
        git(&library, arguments);
    }
    git(&folder, "init --quiet");
    let origin = absolute(&library, "");
    git(&folder, &format!("-c protocol.file.allow=always submodule --quiet add {origin} library"));
    tune(&folder, &[]).is(0, &[]);
    folder.write("library/op.h", "// edited");
    folder.probe(CHECK).is(1, &["`../library/op.h` has changed"]);
}

#[test]
#[ignore = "needs nvcc, NVRTC and g++"]
fn a_parameter_whose_name_cudas_headers_declare_is_named() {
    for keys in ["", NVCC] {
        let folder = project(keys, "");
        folder.edit("src/k.tune.toml", "[space]", "[space]\nT = 2");
        tune(&folder, &[]).is(2, &["the parameter `T` is a macro, and a header declares"]);
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_winner_serves_only_the_sizes_at_which_its_own_code_can_launch() {
    let folder = project("", "");
    folder.write(
        "src/k.cu",
        "__global__ void __launch_bounds__(512) k(float* out) {
           __shared__ float sums[256];
           sums[threadIdx.x] = out[threadIdx.x];
           __syncthreads();
           out[threadIdx.x] = sums[255 - threadIdx.x];
         }",
    );
    let tune_with = |keys: &str| {
        let spec = format!(
            "source = 'k.cu'\ngrid = [1]\narguments = ['out f32[256]']\n{keys}\n\
             [sizes]\ncols = [64, 4096, 58000]\n[space]\nKEEP = [0, 1]"
        );
        folder.write("src/k.tune.toml", spec);
        folder.probe("tune src/k.tune.toml -o gpu.toml")
    };
    // An H100 has 232448 bytes for a block, so the last row fits only without `sums`.
    let in_shared = "block = ['64 + 64 * KEEP']\nshared_bytes = 'KEEP * cols * 4'";
    tune_with(&format!("winners = 2\n{in_shared}")).is(0, &["needs cols * 4 <= 231424"]);
    tune_with(in_shared).is(0, &["1 could not launch", "it needs cols * 4 <= 231424"]);
    tune_with("winners = 2\nblock = ['64 + KEEP * cols / 64']").is(0, &["64 + cols / 64 <= 512"]);
}
