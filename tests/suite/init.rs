//! `probe init`, and the two commands after it, on the stand-ins.

use crate::capture::{capture, has_lines, install};
use crate::harness::{Folder, H200, Outcome, repository, run};
use std::fs;

const KERNEL: &str = "#define BLOCK 256\n__global__ void scale(float* out, int count) {}\n\
    void run(int n) { scale<<<n / BLOCK + 1, BLOCK>>>(0, n); }\n";
const LAUNCH: &str = "launch=scale,64,256,100";

pub fn folder() -> Folder {
    let folder = Folder::with_driver(H200);
    install(&folder);
    for name in ["cuda.h", "compile.sh"] {
        fs::copy(repository("tests/fixtures/init").join(name), folder.path(name)).unwrap();
    }
    folder
}

pub fn init(folder: &Folder, build: &str, rest: &str) -> Outcome {
    let mut command = folder.probe_command("init app.tune.toml");
    run(command.args(["--build", build]).args(rest.split_whitespace()))
}

fn written(folder: &Folder) -> Vec<&'static str> {
    let names = ["app.tune.toml", "app.tuned.h", "app.patch"];
    names.into_iter().filter(|name| folder.path(name).exists()).collect()
}

#[test]
fn it_writes_a_spec_a_header_and_a_patch_and_replaces_nothing() {
    let folder = folder();
    folder.write("src/k.cu", KERNEL);
    let program = format!("-- ./program {LAUNCH} launch=of_a_library,9,128,300 copy=1,2.5");
    init(&folder, "true && true", &program)
        .is(0, &["src/k.cu:1", "byte for byte", "git apply app.patch"]);
    let lines = [
        r#"build = ["sh", "-c", "true && true"]"#,
        r#"header = "app.tuned.h""#,
        r#"sources = ["src/k.cu"]"#,
        "TUNED_BLOCK = [256, 512, 128, 1024, 64] # scale",
    ];
    has_lines(&folder.read("app.tune.toml"), &lines);
    has_lines(&folder.read("app.tuned.h"), &["#define TUNED_BLOCK 256"]);
    has_lines(
        &folder.read("app.patch"),
        &["+#include \"../app.tuned.h\"", "+#define BLOCK TUNED_BLOCK"],
    );
    assert_eq!(folder.read("src/k.cu"), KERNEL);
    folder.probe("emit h200 --lang c --tuned app.tune.toml").is(0, &["#define TUNED_BLOCK 256"]);

    fs::remove_file(folder.path("app.tune.toml")).unwrap();
    init(&folder, "true", &program).is(2, &["app.tuned.h exists"]);
    assert_eq!(written(&folder), ["app.tuned.h", "app.patch"]);
}

#[test]
fn values_that_an_exact_grid_forbids_are_left_out_and_named() {
    let cases =
        [("256", "512 1024", "TUNED_BLOCK = [256, 128, 64, 32]"), ("32", "64 128", "FILL IN")];
    for (block, left_out, in_spec) in cases {
        let folder = folder();
        folder.write("k.cu", KERNEL.replace(" + 1", "").replace("256", block));
        // The argument is a size that happens to equal the block.
        folder.write("run.sh", format!("./program launch=scale,64,{block},100 copy=1"));
        init(&folder, "true", &format!("-- sh run.sh {block}"))
            .is(0, &["without rounding up", &format!("BLOCK (k.cu:1): {left_out}")]);
        assert!(folder.read("app.tune.toml").contains(in_spec));
    }
}

#[test]
fn a_failure_gets_its_cause_and_leaves_no_file() {
    let folder = folder();
    folder.write("k.cu", KERNEL);
    let cases = [
        ("sh -c 'echo no rule; exit 3'", format!("-- ./program {LAUNCH}"), "no rule"),
        ("no-such-make", format!("-- ./program {LAUNCH}"), "correct --build"),
        ("make 'x", format!("-- ./program {LAUNCH}"), "not closed"),
        ("true", format!("-- ./program {LAUNCH} exit=7"), "exit status: 7"),
        ("true", "-- ./program copy=1".to_owned(), "launched no kernel"),
        ("true", "-- true".to_owned(), "did not start CUDA"),
        ("true", "-- ./missing".to_owned(), "missing"),
        ("true", format!("--in nowhere -- ./program {LAUNCH}"), "correct --in"),
    ];
    for (build, rest, cause) in cases {
        init(&folder, build, &rest).is(2, &[cause]);
        assert!(written(&folder).is_empty());
    }
    folder.probe("init app.toml -- ./program").is(2, &["NAME.tune.toml"]);
}

#[test]
fn without_sources_the_kernels_are_listed_and_the_spec_has_marks() {
    let folder = folder();
    folder
        .probe(&format!("init app.tune.toml -- ./program {LAUNCH} copy=1"))
        .is(0, &["scale", "FILL IN"]);
    assert_eq!(written(&folder), ["app.tune.toml"]);
    has_lines(&folder.read("app.tune.toml"), &["sources = [] # FILL IN", "# THREADS = [256, ...]"]);
}

#[test]
fn a_block_from_the_command_line_is_tuned_there() {
    let with_fallback = KERNEL
        .replace("#define BLOCK 256\n", "")
        .replace("{ scale<<<", "{ int BLOCK = 256; if (argc > 1) BLOCK = atoi(argv[1]); scale<<<");
    for source in [KERNEL.replace("256", "atoi(argv[1])"), with_fallback] {
        let folder = folder();
        folder.write("k.cu", source);
        folder.write("run.sh", "./program launch=scale,64,$1,100 copy=1");
        init(&folder, "true", "-- sh run.sh 256").is(0, &["needs no patch"]);
        let lines =
            [r#"program = ["sh", "run.sh", "{THREADS}"]"#, "THREADS = [256, 512, 128, 1024, 64]"];
        has_lines(&folder.read("app.tune.toml"), &lines);
    }
}

#[test]
fn an_argument_that_only_equals_the_block_is_not_tuned_and_the_real_one_joins_the_constants() {
    let source = "__global__ void scale() {}\n__global__ void narrow() {}\nint main(int argc, char** argv) {\n\
        int block = 256; if (argc > 2) block = atoi(argv[2]);\n scale<<<n, block>>>(); narrow<<<n, 64>>>(); }\n";
    let cases = [
        ("256", r#""run.sh", "256"]"#, "TUNED_BLOCK = [256, "),
        ("9 256", r#""9", "{TUNED_THREADS_ARGUMENT}"]"#, "TUNED_THREADS_ARGUMENT = [256, "),
    ];
    for (arguments, program, parameter) in cases {
        let folder = folder();
        folder.write("k.cu", source);
        let launches = "launch=scale,64,${2:-256},100 launch=narrow,64,64,10";
        folder.write("run.sh", format!("./program {launches} copy=1"));
        init(&folder, "true", &format!("-- sh run.sh {arguments}")).is(0, &["git apply"]);
        let spec = folder.read("app.tune.toml");
        let texts = [program, parameter, "TUNED_THREADS = [64, ", "build = "];
        assert!(texts.iter().all(|text| spec.contains(text)), "{spec}");
        assert_eq!(spec.matches("= [256, ").count(), 1, "{spec}");
    }
}

#[test]
fn a_weaker_check_is_offered_and_never_written() {
    let cases = [
        ("copy=1.0000$RUN", "as f32", "results = \"f32\""),
        ("copy=1.0$RUN", "tolerance = ", ""),
        // As integers these are about 10^8, for which f32's tolerance would pass hundreds too many.
        ("copy=1.0000$RUN copy=2e-35,3e-35", "add `results = \"f32\"`", ""),
        ("managed copy=1", "\"unchecked\"", ""),
        ("", "nothing back", ""),
    ];
    for (steps, said, key) in cases {
        let folder = folder();
        folder.write("k.cu", KERNEL);
        folder.write(
            "run.sh",
            format!("echo >> runs; RUN=$(wc -l < runs); ./program {LAUNCH} {steps}"),
        );
        init(&folder, "true", "-- sh run.sh").is(0, &[said]);
        let spec = folder.read("app.tune.toml");
        assert!(!spec.contains("tolerance") && !spec.contains("unchecked"), "{spec}");
        assert!(spec.contains(key) && spec.contains("results") != key.is_empty(), "{spec}");
    }
}

#[test]
fn a_captures_starter_has_its_source_and_the_names_of_its_arguments() {
    let folder = crate::capture::folder();
    folder.write("src/k.cu", "__global__ void scale(float* out, size_t count) {}");
    capture(&folder, "--kernel scale -o out/k.capture -- ./program scale=3").is(0, &[]);
    let spec = folder.read("out/k.tune.toml");
    has_lines(
        &spec,
        &["source = \"../src/k.cu\"", "#   arg0 (out): 8 bytes = a pointer", "#   arg1 (count): "],
    );
}

fn apply_and_tune(folder: &Folder) -> serde_json::Value {
    run(folder.command("git").args(["apply", "app.patch"])).is(0, &[]);
    folder.probe("tune app.tune.toml -o gpus/mine.toml --json").is(0, &[]).json()
}

#[test]
#[ignore = "needs make, git and a C++ compiler"]
fn three_commands_make_a_program_faster_and_reject_a_wrong_value() {
    let folder = folder();
    folder.write("Makefile", "main: main.cu\n\tsh compile.sh main.cu\n");
    folder.write(
        "main.cu",
        "const int N = 4352;\nint a[N], b[N];\n\
         __global__ void wide(int* out) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < N) out[i] = i; }\n\
         __global__ void capped(int* out) { if (threadIdx.x < 256) out[blockIdx.x * blockDim.x + threadIdx.x] = 7; }\n\
         int main() {\n  wide<<<(N + 255) / 256, 256>>>(a);\n  const int threads = 128;\n  capped<<<(N + threads - 1) / threads, threads>>>(b);\n\
           stand_in_copy_back(a, sizeof a);\n  stand_in_copy_back(b, sizeof b);\n  puts(\"PASS\");\n}\n",
    );
    init(&folder, "make -B", "-- ./main").is(0, &[]);
    has_lines(&folder.read("app.tune.toml"), &["expect = \"PASS\""]);
    apply_and_tune(&folder);
    // 512 threads would be faster for `capped` too, and leave results out.
    run(&mut folder.command(folder.path("main"))).is(0, &["wide 9 512", "capped 17 256"]);

    let page = folder.probe("report gpus/mine.toml").is(0, &[]).stdout;
    for text in
        ["<td>wide<td>", "120 us to 100 us", "The time of capped.", "Failed wherever tried: 512"]
    {
        assert!(page.contains(text), "no {text:?} in:\n{page}");
    }
}

#[test]
#[ignore = "needs CMake, git and a C++ compiler"]
fn three_commands_tune_two_constants_of_one_name_under_cmake() {
    let folder = folder();
    folder.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.18)\nproject(app CXX)\nset(CMAKE_CXX_STANDARD 17)\n\
         add_executable(app main.cpp src/wide.cpp src/narrow.cpp)\n\
         target_include_directories(app PRIVATE .)\ntarget_link_libraries(app dl)\n",
    );
    for name in ["wide", "narrow"] {
        let text = format!(
            "#include \"cuda.h\"\n#define BLOCK 256\nstatic int out[2048];\n\
             __global__ void {name}() {{ out[blockIdx.x * BLOCK + threadIdx.x] = 1; }}\n\
             void run_{name}() {{\n  cudaLaunchKernel({name}, 2047 / BLOCK + 1, BLOCK, 0, 0, 0);\n  stand_in_copy_back(out, sizeof out);\n}}\n"
        );
        folder.write(&format!("src/{name}.cpp"), &text);
        folder.write(&format!("old/{name}.cpp"), &text);
    }
    folder.write(
        "main.cpp",
        "void run_wide(), run_narrow();\nint main() { run_wide(); run_narrow(); }\n",
    );
    init(&folder, "cmake -B build && cmake --build build", "-- build/app").is(0, &[]);
    assert!(!folder.read("app.patch").contains("old/"));
    let summary = apply_and_tune(&folder);
    assert_eq!(
        summary["best"],
        serde_json::json!({"TUNED_WIDE_BLOCK": 512, "TUNED_NARROW_BLOCK": 64})
    );
    assert!(summary["evaluations"].as_u64().unwrap() <= 8, "{summary}");
    run(&mut folder.command(folder.path("build/app"))).is(0, &["wide 4 512", "narrow 32 64"]);
}
