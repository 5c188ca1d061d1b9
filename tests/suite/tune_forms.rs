//! `probe tune` on kernels as people build and launch them, with real compilers over the stand-in
//! driver, which runs their twins on the CPU.

use crate::harness::{Folder, Outcome, run};
use crate::tune_checks::project;
use serde_json::json;
use std::os::unix::fs::PermissionsExt;

fn tune(folder: &Folder, name: &str) -> Outcome {
    folder.probe(&format!("tune {name}.tune.toml -o gpu.toml --json"))
}

/// Runs `check` with each compiler on the spec `name`.
fn with_either_compiler(name: &str, check: impl Fn(&Folder)) {
    for compiler in ["nvcc", "nvrtc"] {
        let folder = project("forms.cu", "");
        folder.edit(&format!("{name}.tune.toml"), "nvcc", compiler);
        check(&folder);
    }
}

#[test]
#[ignore = "needs nvcc, NVRTC and g++"]
fn a_static_template_gets_its_structs_null_globals_and_cluster() {
    with_either_compiler("weigh", |folder| {
        let result = tune(folder, "weigh").is(0, &[]).json();
        assert_eq!(
            result["best"],
            json!({"THREADS": 64, "Sum": "float", "UNROLL": 2, "REGISTERS": 64})
        );
        assert_eq!([&result["failed"], &result["micros"]], [&json!(0), &json!(104.0)]);
        let header = [
            "#define WEIGH_KERNEL ops::weigh<64, float>\n",
            "#define WEIGH_THREADS 64\n",
            "#define UNROLL 2\n",
        ];
        folder.probe("emit gpu.toml --tuned weigh.tune.toml --lang c").is(0, &header);
    });
}

#[test]
#[ignore = "needs nvcc, NVRTC and g++"]
fn several_launches_are_timed_and_checked_as_one() {
    with_either_compiler("sums", |folder| {
        let words = [
            "SPLITS=8: 3 of the 3 elements of `sums = out",
            "SPLITS=16: it wrote past the end of `partial = scratch",
        ];
        let result = tune(folder, "sums").is(0, &words).json();
        assert_eq!(result["best"]["SPLITS"], 4);
        assert_eq!([&result["micros"], &result["default_micros"]], [21.0, 64.0]);
        let kernels = ["KERNEL_0: str = \"partial_sums<4>\"", "KERNEL_1: str = \"finish\""];
        folder.probe("emit gpu.toml --tuned sums.tune.toml --lang python").is(0, &kernels);
    });
}

#[test]
#[ignore = "needs nvcc, NVRTC and g++"]
fn what_does_not_suit_the_kernel_is_refused_with_the_fix() {
    let mistakes: [(&str, &str, &[&str]); 7] = [
        (
            "    \"null\",\n",
            "",
            &["weigh<32, double>(char, Range, float*, Input, float const*)", "!      8      -"],
        ),
        ("f64 0.25", "f32 0.25", &["!     40     32  { i8 5"]),
        (
            "macros = [\"UNROLL\"]",
            "",
            &["`THREADS` is a macro", "macros = [\"UNROLL\", \"REGISTERS\"]"],
        ),
        ("ops::weigh", "weigh", &["with its namespace"]),
        ("f32[4]", "f32[9]", &["ops::taps has 32 B"]),
        ("\"ops::taps\" = \"in f32[4] from 2\"", "", &["proves nothing", "[globals]"]),
        ("cluster = [\"2\"]", "cluster = [3]", &["no multiple of the cluster"]),
    ];
    with_either_compiler("weigh", |folder| {
        let spec = folder.read("weigh.tune.toml");
        for (from, to, words) in mistakes {
            folder.write("weigh.tune.toml", spec.replace(from, to));
            tune(folder, "weigh").is(2, words);
        }
    });
}

#[test]
#[ignore = "needs nvcc, NVRTC and g++"]
fn the_winner_lists_the_headers_that_were_read_and_a_headers_own_define_is_refused() {
    with_either_compiler("weigh", |folder| {
        let source = folder.read("forms.cu");
        folder.write(
            "forms.cu",
            format!("#include \"deep/a.h\"\n#if 0\n#include \"unread.h\"\n#endif\n{source}"),
        );
        folder.write("deep/a.h", "#include \"../b c.h\"\n");
        folder.write("b c.h", "");
        folder.write("unread.h", "");
        tune(folder, "weigh").is(0, &[]);
        let profile = folder.read("gpu.toml");
        let listed: Vec<&str> =
            profile.split("path = \"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
        assert_eq!(listed, ["b c.h", "deep/a.h", "forms.cu"]);

        folder.write("b c.h", "#ifdef __CUDACC__\n#define UNROLL 4\n#endif\n");
        tune(folder, "weigh")
            .is(2, &["b c.h:2: this `#define UNROLL` overrides", "#ifndef UNROLL"]);
    });
}

#[test]
#[ignore = "needs nvcc, NVRTC and g++"]
fn an_edit_of_a_header_that_a_macro_names_is_noticed() {
    with_either_compiler("sums", |folder| {
        let include = "#define TEXT(name) #name\n#include TEXT(hidden.h)\n";
        folder.write("forms.cu", format!("{include}{}", folder.read("forms.cu")));
        folder.write("hidden.h", "");
        tune(folder, "sums").is(0, &[]);
        tune(folder, "sums").is(0, &["came from the cache"]);
        folder.write("hidden.h", "#error edited\n");
        folder.probe("tune sums.tune.toml --check gpu.toml").is(1, &["`hidden.h` has changed"]);
        tune(folder, "sums").is(2, &["edited"]);
    });
}

#[test]
#[ignore = "needs nvcc and g++"]
fn a_parameter_that_only_shapes_the_launch_costs_no_compilation_and_a_killed_compiler_is_not_held_against_it()
 {
    let folder = project("flaws.cu", "");
    let spec = "source = \"flaws.cu\"\ncompiler = \"nvcc\"\nkernel = \"fine\"\nblock = [\"LANES\"]\ngrid = [1]\nl2 = \"warm\"\n\
        arguments = [\"out f32[1]\", \"i32 LEVEL\"]\n[space]\nLEVEL = [0, 1, 2]\nLANES = [1, 2, 3, 4]\nOTHER = [0, 1]\n";
    folder.write("fine.tune.toml", spec);
    let wrapper = "#!/bin/sh\ncase \"$*\" in *OTHER=1*-ptx*) [ -e short ] && kill -9 $$;; esac\necho \"$*\" >> calls\nexec \"$REAL\" \"$@\"\n";
    folder.write("counting-nvcc", wrapper);
    std::fs::set_permissions(folder.path("counting-nvcc"), PermissionsExt::from_mode(0o755))
        .unwrap();
    let tune = || {
        let mut command = folder.probe_command("tune fine.tune.toml -o gpu.toml --json");
        run(command
            .env("NVCC", "./counting-nvcc")
            .env("REAL", std::env::var("NVCC").unwrap_or("nvcc".to_owned())))
    };
    folder.write("short", "");
    assert_eq!(tune().is(0, &["12 did not compile"]).json()["best"]["LEVEL"], 2);
    std::fs::remove_file(folder.path("short")).unwrap();
    assert_eq!(
        tune().is(0, &["`OTHER` changes neither the code nor the launch"]).json()["failed"],
        0
    );
    // Of 24 configurations, one for each value of `OTHER`, and up to 8 finalists with their own values.
    let calls = folder.read("calls");
    assert!(calls.matches(" -ptx ").count() <= 2 + 8 && calls.contains("-DLEVEL=2"));
    assert!(folder.read("gpu.toml").contains("compiler = \"nvcc 1"));
}

#[test]
#[ignore = "needs nvcc, NVRTC and g++"]
fn what_a_compiler_lacks_comes_with_the_fix() {
    let folder = project("forms.cu", "");
    folder.edit("sums.tune.toml", "macros", "options = [\"-ccbin=/no/such/g++\"]\nmacros");
    tune(&folder, "sums").is(2, &["needs a C++ compiler"]);

    folder.edit("weigh.tune.toml", "nvcc", "nvrtc");
    for host_code in ["#include <stdint.h>", "int main() { return 0; }"] {
        folder.write("forms.cu", host_code);
        tune(&folder, "weigh").is(2, &["add `compiler = \"nvcc\"`"]);
    }
}
