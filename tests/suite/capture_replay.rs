//! `probe tune` on what `probe capture` saved from the stand-in program. A real compiler builds the
//! kernel, and the stand-in driver runs its twin on the CPU.

use crate::harness::{Folder, H100, Outcome, run};
use crate::{capture, tune_checks};
use serde_json::json;
use std::fs;

pub const SPEC: &str = r#"source = "mix.cu"
capture = "mix.capture"
l2 = "warm"
block = ["THREADS"]
grid = ["ceil_div(arg0_at16, THREADS)"]
[outputs]
arg0_at8 = "f32"
[replace]
arg1 = "i64 MODE"
[space]
THREADS = [256]
MODE = [0, 1]
"#;

/// Saves a launch of the program with these `steps` as `NAME.capture`, with its starter.
fn save(folder: &Folder, name: &str, kernel: &str, steps: &str) {
    let path = folder.path(&format!("{name}.capture"));
    let arguments = format!("--kernel {kernel} -o {} -- ./program {steps}", path.display());
    capture::capture(&capture::folder(), &arguments).is(0, &[]);
}

pub fn project(step: &str) -> Folder {
    let folder = tune_checks::project("mix.cu", "");
    save(&folder, "mix", "mix", &format!("load_mix {step}"));
    folder
}

/// With `SPEC` after these edits.
fn tune(folder: &Folder, edits: &[(&str, &str)]) -> Outcome {
    folder.write("mix.tune.toml", SPEC);
    edits.iter().for_each(|(from, to)| folder.edit("mix.tune.toml", from, to));
    folder.probe("tune mix.tune.toml -o gpu.toml --json")
}

#[test]
#[ignore = "needs nvcc and g++"]
fn a_filled_in_starter_gives_a_winner_that_needs_no_capture() {
    let folder = project("mix=300000");
    let edits = [
        ("source = \"\"", "l2 = \"warm\"\nsource = \"mix.cu\""),
        ("[\"256\"]", "[\"THREADS\"]"),
        ("[\"1172\"]", "[\"ceil_div(arg0_at16, THREADS)\"]"),
        ("arg0_at8 = \"\"", "arg0_at8 = \"f32\""),
        ("# [replace]", "[replace]"),
        ("# argN = \"i32 THREADS\"", "arg1 = \"i64 MODE\""),
        ("# THREADS = [256, ...]", "THREADS = [256, 512]\nMODE = [0, 1]"),
    ];
    edits.iter().for_each(|(from, to)| folder.edit("mix.tune.toml", from, to));
    let outcome = folder.probe("tune mix.tune.toml -o gpu.toml --json").is(0, &[]);
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    assert_eq!(outcome.json()["best"], json!({"THREADS": 512, "MODE": 1}));

    fs::remove_file(folder.path("mix.capture")).unwrap();
    folder.probe("tune mix.tune.toml --check gpu.toml").is(0, &["current"]);
    folder.probe("verify gpu.toml").is(0, &[]);
    folder.probe("emit gpu.toml --tuned mix.tune.toml --lang c").is(0, &["#define THREADS 512"]);
    folder.probe("tune mix.tune.toml -o gpu.toml").is(2, &["mix.capture is no file"]);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn each_flaw_is_caught_also_if_the_output_was_right_before_the_launch() {
    for (step, lazy) in [("mix=1001", "unwritten"), ("remix=1001", "unwritten"), ("add=1001", "7")]
    {
        let words = [
            "MODE=2: 1 of the",
            "`arg0_at8` differ beyond `tolerance = 1e-4`; the first, [77]",
            &format!("the first, [5], is {lazy} and"),
            "MODE=4: it wrote past the end of `arg0_at0`",
            "MODE=5: it changed `arg0_at0`, which the captured launch did not",
            "MODE=6: 1001 of the",
        ];
        let result = tune(&project(step), &[("[0, 1]", "[0, 1, 2, 3, 4, 5, 6]")]);
        let result = result.is(0, &words).json();
        assert_eq!([&result["best"]["MODE"], &result["failed"]], [1, 5]);
    }
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn an_output_that_proves_nothing_is_named() {
    let folder = project("remix=1001");
    let line = "arg0_at8 = \"f32\"";
    tune(&folder, &[(line, "")]).is(2, &["changed no memory", "in [outputs]"]);
    tune(&folder, &[("\"f32\"", "\"scratch\"")]).is(2, &["changed no memory"]);
    let lazy = ("[0, 1]", "[0, 3]");
    for unpoisoned in ["\"inout f32\"", "\"u32\""] {
        tune(&folder, &[("\"f32\"", unpoisoned), lazy])
            .is(2, &["nothing was written", "`arg0_at8` starts as it must end"]);
    }
    assert_eq!(tune(&folder, &[("\"f32\"", "\"out u32\""), lazy]).json()["failed"], 1);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn an_output_may_have_leeway_and_its_values_stay_out_of_the_cache() {
    let folder = project("mix=1001");
    let with = |output: &str| tune(&folder, &[("\"f32\"", output), ("[0, 1]", "[0, 2]")]);
    with("\"f32 unordered\"").is(0, &["MODE=2: ", "in sorted order", "and should be"]);
    let again = with("\"f32 unordered\"").is(0, &["MODE=2: ", "which `--fresh` shows"]);
    assert!(!again.stderr.contains("should be"), "{}", again.stderr);
    assert_eq!(with("\"out u32 within 100000000\"").json()["best"]["MODE"], 2);
    with("\"f32 within 1\"").is(2, &["`within` is for integers"]);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn changed_memory_is_compared_though_the_spec_leaves_it_out() {
    let edits = [("arg0_at8 = \"f32\"", ""), ("[0, 1]", "[0, 1, 2]")];
    let result = tune(&project("mix=1001"), &edits).is(0, &["MODE=2", "of `arg0_at8` differ;"]);
    assert_eq!(result.json()["best"]["MODE"], 1);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn several_captures_are_several_sizes_and_other_data_is_timed_anew() {
    let folder = project("mix=1001");
    save(&folder, "large", "mix", "load_mix mix=5000");
    tune(&folder, &[("\"mix.capture\"", "[\"mix.capture\", \"large.capture\"]")]).is(0, &[]);
    let again = || folder.probe("tune mix.tune.toml -o gpu.toml");
    again().is(0, &["\nmix.capture ", "\nlarge.capture ", "2 came from the cache"]);
    save(&folder, "large", "mix", "load_mix add=5000");
    folder.probe("tune mix.tune.toml --check gpu.toml").is(0, &["current"]);
    assert!(!again().is(0, &[]).stdout.contains("from the cache"));
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn a_spec_that_is_not_the_captured_launch_is_refused_with_the_difference() {
    let mistakes: [(&str, &str, &[&str]); 15] = [
        ("arg0_at16,", "2 * arg0_at16,", &["`grid` is [8, 1, 1], and was captured as [4, 1, 1]"]),
        ("[256]", "[128, 256]", &["`block` is [128, 1, 1], and was captured as [256, 1, 1]"]),
        ("l2", "shared_bytes = 64\nl2", &["`shared_bytes` is [64], and was captured as [0]"]),
        ("[0, 1]", "[1, 0]", &["`arg1` is [1], and was captured as [0]"]),
        ("l2", "kernel = \"first_only\"\nl2", &["[0], is 0 and should be 3", "a launch of mix on"]),
        ("l2", "kernel = \"fewer\"\nl2", &["!      -      8  arg1 of mix.capture"]),
        ("l2", "require = [\"arg0_at16 < THREADS\"]\nl2", &["mix.capture, breaks"]),
        ("arg0_at16", "arg2", &["mix.tune.toml:5", "there is no `arg2`"]),
        ("arg0_at16", "arg0_at22", &["arg0 has 24 bytes"]),
        ("arg0_at16", "arg0_at12", &["is a pointer"]),
        ("arg0_at16", "arg0", &["write `arg0_atM`"]),
        ("arg0_at8", "arg0_at9", &["mix.tune.toml:7", "no pointer or variable", "arg0_at"]),
        ("i64", "i32", &["`arg1` has 8 bytes, and `i32 MODE` 4"]),
        ("arg1 =", "arg0_at8 =", &["is a pointer"]),
        ("\"f32\"", "\"f64\"", &["whole, aligned elements of 8 bytes"]),
    ];
    let folder = project("mix=1001");
    let profile = folder.read("gpu.toml");
    for (from, to, words) in mistakes {
        tune(&folder, &[(from, to)]).is(2, words);
    }
    assert_eq!(folder.read("gpu.toml"), profile);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn a_capture_that_cannot_be_replayed_is_refused() {
    let mut folder = project("mix=300000");
    let whole = fs::read(folder.path("mix.capture")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&flipped, &whole[..whole.len() / 2]] {
        folder.write("mix.capture", damaged);
        tune(&folder, &[]).is(2, &["mix.capture", "damaged or cut off"]);
    }

    folder.write("mix.capture", whole);
    let twins = folder.path("twins.so");
    folder.set_driver(&format!("{H100}kernels={}\nlargest_bytes=8000000", twins.display()));
    tune(&folder, &[])
        .is(2, &["no free memory for", "mix.capture, which takes", "a smaller launch"]);

    save(&folder, "mix", "mix", "mix=1001");
    tune(&folder, &[])
        .is(2, &["is 0 and should be 3", "note: the kernel's module could not be read"]);

    save(&folder, "mix", "split", "cooperative");
    tune(&folder, &[("arg0_at16", "1")]).is(2, &["cooperative launches are not supported"]);
}

#[test]
fn what_cannot_go_with_a_capture_is_refused_without_the_file() {
    let mistakes = [
        ("l2", "winners = 2\nl2", "`winners` cannot stand beside `capture`, whose sizes are fixed"),
        ("[outputs]", "[[launch]]\n[outputs]", "`capture`, which holds one launch"),
        ("l2", "arguments = []\nl2", "`capture`, which gives the arguments"),
        ("[outputs]", "[globals]\n[outputs]", "`capture`, which gives the variables"),
        ("[outputs]", "[sizes]\nn = [1, 2]\n[outputs]", "a list of captures gives several sizes"),
        ("capture = \"mix.capture\"", "", "`outputs` describes a capture"),
        ("\"mix.capture\"", "[]", "from 1 to 64 files"),
        ("\"f32\"", "\"float\"", "there is no type `float`"),
        ("\"f32\"", "\"in f32\"", "write the type of its elements"),
        ("arg1 =", "mode =", "write an argument or a field"),
        ("i64 MODE", "i64 MOOD", "`MOOD` is unknown"),
    ];
    let folder = Folder::new();
    folder.write("mix.cu", "");
    for (from, to, words) in mistakes {
        folder.write("mix.tune.toml", SPEC.replace(from, to));
        folder.probe("tune mix.tune.toml --check h200").is(2, &[words]);
    }
    folder.write(
        "mix.tune.toml",
        format!("{SPEC}capture = [\"a\"]\noutputs = [1, 2]\nreplace = true\n"),
    );
    folder.probe("tune mix.tune.toml --check h200").is(1, &[]);
}

#[test]
#[ignore = "needs an NVIDIA GPU, nvcc and CUPTI"]
fn on_a_gpu_the_example_goes_from_its_program_to_a_winner() {
    let folder = Folder::new();
    folder.write("blend.cu", include_str!("../../examples/capture/blend.cu"));
    folder.write("main.cu", include_str!("../../examples/capture/main.cu"));
    let build = |options: &[&str]| {
        run(folder.command("nvcc").args(["main.cu", "-o", "blend"]).args(options)).is(0, &[])
    };
    build(&[]);
    let words = ["equal to the CPU's result", "with 144 MiB"];
    folder.probe("capture --kernel blend -o blend.capture -- ./blend").is(0, &words);
    let lines = [
        "grid = [\"16384\"]",
        "#     arg0_at20 = 4194304",
        "# arg0_at0 = \"\" # 128 MiB, unchanged",
        "arg0_at8 = \"\" # 16 MiB, changed",
        "# weights = \"\" # 32 B, unchanged",
    ];
    capture::has_lines(&folder.read("blend.tune.toml"), &lines);

    folder.write("blend.tune.toml", include_str!("../../examples/capture/blend.tune.toml"));
    folder.probe("record --query-only -o gpu.toml").is(0, &[]);
    assert_eq!(folder.probe("tune blend.tune.toml -o gpu.toml --json").json()["failed"], 0);
    let header = folder.probe("emit gpu.toml --tuned blend.tune.toml --lang c").is(0, &[]);
    folder.write("tuned.h", header.stdout);
    build(&["-include", "tuned.h"]);
    run(&mut folder.command(folder.path("blend"))).is(0, &["equal to the CPU's result"]);
}
