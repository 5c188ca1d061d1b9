//! The check of `probe tune` can fail, and fails only what is wrong. The kernels are in `subtle.cu`.

use crate::harness::{Folder, H100, Outcome, built};
use crate::tune_checks::project;
use crate::tune_cuda::on_the_gpu;

/// `arguments` are those before the mode.
fn spec(kernel: &str, arguments: &str, modes: &str) -> String {
    let arguments: Vec<&str> = arguments.split("; ").chain(["i32 MODE"]).collect();
    format!(
        "source = \"subtle.cu\"\nkernel = \"{kernel}\"\nmacros = []\nblock = [128]\ngrid = [8]\nl2 = \"warm\"\n\
         arguments = {arguments:?}\n[space]\nMODE = {modes}\n"
    )
}

fn tune_spec(folder: &Folder, spec: &str) -> Outcome {
    folder.write("k.tune.toml", spec);
    folder.probe("tune k.tune.toml -o gpu.toml --json")
}

fn tune(folder: &Folder, kernel: &str, arguments: &str, modes: &str) -> Outcome {
    tune_spec(folder, &spec(kernel, arguments, modes))
}

#[track_caller]
fn wins(outcome: Outcome, mode: i64, words: &[&str]) {
    let printed = outcome.stderr.clone();
    assert_eq!(outcome.is(0, words).json()["best"]["MODE"], mode, "{printed}");
}

#[test]
fn with_rust_alone_a_wrong_output_is_caught_and_an_empty_one_is_refused() {
    let mut folder = Folder::with_driver(H100);
    std::fs::copy(built("libstand_in_cuda.so"), folder.path("libnvrtc.so.12")).unwrap();
    folder.probe("record --query-only -o gpu.toml").is(0, &[]);
    folder.set_driver(&format!("{H100}kernels=rust\n"));
    folder.write("subtle.cu", "");
    let with_modes = |modes: &str| {
        let spec = spec("twice", "out f32[100]; in f32[100]", modes);
        tune_spec(&folder, &spec.replace("\"i32 MODE\"", "\"i32 MODE\", \"i32 100\""))
    };
    let profile = folder.read("gpu.toml");
    with_modes("[5, 1]").is(2, &["no output", "all zeros", "`equals 0`"]);
    assert_eq!(folder.read("gpu.toml"), profile);

    let words = [
        "MODE=2: 1 of the 100 elements of `out f32[100]` differ beyond `tolerance = 1e-4`; the first, [7]",
        "the largest difference is 1.00e-2, which `tolerance = ",
        "the first, [5], is unwritten",
        "MODE=4: it wrote past the end",
    ];
    wins(with_modes("[0, 1, 2, 3, 4]"), 1, &words);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn no_mask_hides_a_lost_term_or_rejects_another_order() {
    let folder = project("subtle.cu", "");
    for mask in [
        "16; f32 -1e9; bool false",
        "1; f32 3.4e38; bool false",
        "2; f32 -1e4; bool true",
        "1; f32 0; bool false",
    ] {
        let arguments = format!("out f32[1024]; in f32[1280]; in f32[1280]; i32 {mask}");
        wins(
            tune(&folder, "scores", &arguments, "[1, 8, 32]"),
            8,
            &["MODE=32", "largest difference"],
        );
    }
    wins(tune(&folder, "mask_in_place", "inout f32[256]", "[0, 1]"), 0, &["MODE=1: 128 of"]);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn outputs_that_prove_nothing_give_no_winner() {
    let folder = project("subtle.cu", "");
    let profile = folder.read("gpu.toml");
    let multiply = |output: &str, scalars: &str| {
        spec("multiply", &format!("{output}; in f32[256]; {scalars}"), "[0, 1]")
    };
    let refusals = [
        (multiply("out f32[256]", "f32 0; i32 256"), "`equals 0`"),
        (multiply("out f32[256]", "f32 0; i32 100"), "all zeros"),
        (multiply("out f32[256]", "f32 1; i32 0"), "unwritten"),
        (multiply("out u8[1024]", "f32 1; i32 0"), "unwritten"),
        (multiply("inout f32[256]", "f32 1; i32 0"), "starts as it must end"),
        (multiply("inout f32[256] from 0 equals 0", "f32 0; i32 256"), "starts as it must end"),
        (multiply("out u8[1024] within 255", "f32 1; i32 256"), "lower its `within`"),
        (
            format!("tolerance = 1\n{}", multiply("out f32[256]", "f32 1; i32 256")),
            "lower its `tolerance`",
        ),
        (multiply("out f32[256] equals 0", "f32 1; i32 256"), "and should be 0"),
        (multiply("out f32[256] equals 0", "f32 0; i32 255"), "[255], is unwritten"),
    ];
    for (spec, words) in refusals {
        tune_spec(&folder, &spec).is(2, &["nothing was written", words]);
        assert_eq!(folder.read("gpu.toml"), profile);
    }
    let declared = tune_spec(&folder, &multiply("out f32[256] equals 0", "f32 0; i32 256"));
    assert!(!declared.stderr.contains("warning"), "{}", declared.stderr);
    wins(declared, 1, &["the check rejects"]);

    // One size that can tell is enough.
    let sizes = multiply("out f32[256]", "f32 factor; i32 256") + "[sizes]\nfactor = [0, 2]\n";
    wins(tune_spec(&folder, &sizes), 1, &["warning: the reference of `out f32[256]` is all zeros"]);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn a_byte_that_is_left_out_shows_whatever_its_right_value() {
    let folder = project("subtle.cu", "");
    for (output, alpha) in [
        ("u8[1024]", 255),
        ("i8[1024]", 127),
        ("u16[512]", 255),
        ("u32[256]", 255),
        ("u8[1024] within 9", 245),
        ("u8[1024] unordered", 255),
    ] {
        let arguments = format!("out {output}; i32 {alpha}");
        wins(
            tune(&folder, "pixels", &arguments, "[0, 1, 2]"),
            0,
            &["MODE=1: ", "MODE=2: it wrote past"],
        );
    }
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn finalists_get_all_bits_wherever_the_default_can_take_them() {
    let folder = project("subtle.cu", "");
    let rejection = ["MODE=1: ", "all bits in `in i8[2048]`", "`from`"];
    let dot8 = |inputs: &str| tune(&folder, "dot8", &format!("out f32[256]; {inputs}"), "[0, 1]");
    wins(dot8("in i8[2048]; null"), 0, &rejection);
    wins(dot8("in i8[2048] from 0..100; null"), 1, &[]);
    // Indices that fault cost only their own buffer's check.
    wins(
        dot8("in i8[2048]; in i32[256]").is(0, &["cannot take all bits in `in i32[256]`"]),
        0,
        &rejection,
    );

    let skipped = ["cannot take all bits in `in u"];
    wins(tune(&folder, "look_up", "out i32[256]; in i32[100]; in u8[256]", "[0, 1]"), 1, &skipped);
    wins(tune(&folder, "count_up", "out u32[256]; in u32[256]", "[0, 1]"), 1, &skipped);
    assert_eq!(folder.processes(), 0);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn damage_is_held_against_what_did_it_and_a_failure_is_confirmed_before_it_is_cached() {
    let folder = project("subtle.cu", "");
    let twice = |modes: &str| tune(&folder, "twice", "out f32[256]; in f32[256]", modes);
    wins(twice("[0, 1, 3]"), 3, &["MODE=1: it wrote past the end"]);
    wins(twice("[0, 2, 3]"), 3, &["MODE=2: it wrote far outside"]);
    folder.write("flake", "");
    wins(twice("[0, 3, 4]"), 3, &["MODE=4: 1 of the 256", "passed when it was tried again"]);
    wins(twice("[0, 3, 4]"), 4, &[]);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn a_wrong_result_still_counts_if_the_gpu_was_disturbed() {
    let folder = project("subtle.cu", "rival=rival\n");
    folder.write("flake", "");
    let outcome = tune(&folder, "twice", "out f32[256]; in f32[256]", "[0, 3, 4]");
    wins(outcome, 3, &["MODE=4: 1 of the 256"]);
    assert!(!folder.path("flake").exists() && !folder.path("rival").exists());
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn a_mismatch_names_the_words_that_accept_it() {
    let folder = project("subtle.cu", "");
    let quantise = |words: &str| {
        tune(&folder, "quantise", &format!("out i8[256]{words}; in f32[256]"), "[0, 1, 3]")
    };
    wins(quantise(""), 0, &["the largest difference is 1, which `within 1` would accept"]);
    wins(quantise(" within 1"), 1, &["beyond `within 1`", "`within 3` would accept"]);

    let append = |ids: &str, values: &str| {
        let arguments = format!("inout i32[256] from -1{ids}; out f32[200]{values}; in f32[200]");
        tune(&folder, "append", &arguments, "[0, 1, 2]")
    };
    wins(append("", ""), 0, &["`inout i32[256] from -1` differ", "`unordered` would accept"]);
    wins(append(" unordered", ""), 0, &["`out f32[200]` differ", "`unordered` would accept"]);
    wins(append(" unordered", " unordered"), 1, &["MODE=2: 1 of the 256", "in sorted order"]);

    let scores = spec(
        "scores",
        "out f32[1024]; in f32[1280]; in f32[1280]; i32 32; f32 0; bool false",
        "[1, 8]",
    );
    let strict = tune_spec(&folder, &format!("tolerance = 0\n{scores}"));
    let (_, rest) = strict.stderr.split_once("which `").unwrap();
    let (words, _) = rest.split_once('`').unwrap();
    wins(tune_spec(&folder, &format!("{words}\n{scores}")), 8, &[]);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn floats_of_8_bits_may_round_to_their_neighbour() {
    let folder = project("subtle.cu", "");
    for kind in ["f8e4m3", "f8e5m2"] {
        let arguments = format!("out {kind}[256]; in {kind}[256]; {kind} 1");
        wins(tune(&folder, "copy8", &arguments, "[0, 1, 2]"), 1, &["MODE=2: ", "should be -0."]);
    }
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn a_vector_in_a_struct_gets_a_warning_and_with_aligned_its_place() {
    let folder = project("subtle.cu", "");
    let paint = |size: &str| {
        tune(&folder, "paint", &format!("{{ out f32[64 * 48], i32 64, {size} }}"), "[0, 1]")
    };
    paint("{ i32 64, i32 48 }").is(2, &["warning: k.tune.toml:7", "`aligned 8 {"]);
    let aligned = paint("aligned 8 { i32 64, i32 48 }");
    assert!(!aligned.stderr.contains("warning"), "{}", aligned.stderr);
    wins(aligned, 1, &[]);
}

#[test]
fn misused_words_are_refused_with_the_fix() {
    let mistakes = [
        ("out f32[4] within 1", "the key `tolerance`"),
        ("out i8[4] within -1", "as in `within 1`"),
        ("out i8[4] within", "`within 1` and `unordered` may follow"),
        ("out i8[4]; in i8[4] unordered", "only `out` and `inout` are compared"),
        ("out i8[4] equals MODE", "can depend on [sizes] alone"),
        ("out f8[4]", "f8e4m3, f8e5m2"),
        ("out i8[4]; aligned 6 { i16 1 }", "a power of two"),
        ("out i8[4]; aligned 2 { i32 1 }", "its largest field's alignment"),
        ("out i8[4]; aligned 8 i32 1", "and a struct"),
    ];
    let folder = Folder::new();
    folder.write("subtle.cu", "");
    let check = |arguments: &str| {
        folder.write("k.tune.toml", spec("k", arguments, "[0, 1]"));
        folder.probe("tune k.tune.toml --check h200")
    };
    for (arguments, words) in mistakes {
        check(arguments).is(2, &["k.tune.toml:7", words]);
    }
    let any_order =
        "inout i8[4] unordered from 1..5 within 1 equals 3; { i32 1, aligned 4 { f32 0, f32 1 } }";
    assert_eq!(check(any_order).is(1, &[]).stderr, "");
}

#[test]
#[ignore = "needs an NVIDIA GPU and NVRTC"]
fn on_a_gpu_only_the_last_mode_of_each_kernel_is_rejected() {
    let cases = [
        (
            "scores",
            "out f32[1024]; in f32[1280]; in f32[1280]; i32 2; f32 -1e9; bool false",
            "[1, 8, 32]",
            "MODE=32: ",
        ),
        ("dot8", "out f32[256]; in i8[2048]; in i32[256]", "[0, 1]", "all bits in `in i8[2048]`"),
        ("pixels", "out u32[256]; i32 255", "[0, 1]", "MODE=1: 256 of"),
        ("quantise", "out i8[256] within 1; in f32[256]", "[0, 1, 3]", "`within 3`"),
        (
            "append",
            "inout i32[256] from -1 unordered; out f32[200] unordered; in f32[200]",
            "[0, 1, 2]",
            "MODE=2: 1 of",
        ),
        ("copy8", "out f8e4m3[256]; in f8e4m3[256]; f8e4m3 1", "[0, 1, 2]", "MODE=2: "),
    ];
    for (kernel, arguments, modes, words) in cases {
        let files = [include_str!("../fixtures/on_cpu/subtle.cu"), &spec(kernel, arguments, modes)];
        let record = |folder: &Folder| _ = folder.probe("record --query-only -o gpu.toml");
        assert_eq!(on_the_gpu("subtle", files, record).is(0, &[words]).json()["failed"], 1);
    }
}
