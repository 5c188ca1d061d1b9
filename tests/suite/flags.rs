//! What brings a winner into a build beside its header: `OPTIONS`, and `emit --lang flags`.

use crate::harness::{Folder, run};
use gpu_consts::{Gpu, gpu_profile};
use serde_json::json;

const FAST: &str = include_str!("../fixtures/tuning/fast.tune.toml");
const OPTIONS: [&str; 5] = ["--use_fast_math", "-Xptxas", "-O2", "-maxrregcount", "64"];
const LAUNCH: &str = "source = \"k.cu\"\nblock = [1]\ngrid = [1]\narguments = [\"out f32[1]\"]\n";

#[gpu_profile("h200", tuned = "fixtures/tuning/fast.tune.toml")]
mod fast {}

#[gpu_profile("h200", tuned = "fixtures/tuning/fast.tune.toml")]
struct Fast;

impl Fast {
    const OPTIONS: u8 = 7;
}

fn with_specs(specs: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    folder.write("fast.tune.toml", FAST);
    folder.write("k.cu", "");
    for (name, rest) in specs {
        folder.write(&format!("{name}.tune.toml"), format!("{LAUNCH}{rest}\n"));
    }
    folder
}

#[test]
fn every_route_has_the_options_that_have_a_parameter() {
    assert_eq!(
        [fast::OPTIONS, <Fast as Gpu>::OPTIONS, Fast::TUNINGS.options("fast")],
        [OPTIONS; 3]
    );
    assert_eq!(Fast::OPTIONS, 7);

    let folder = with_specs(&[]);
    let emit =
        |language| folder.probe(&format!("emit h200 --tuned fast.tune.toml --lang {language}"));
    assert_eq!(emit("flags").stdout, format!("-DUNROLL=4\n{}\n", OPTIONS.join("\n")));
    assert_eq!(emit("json").json()["OPTIONS"], json!(OPTIONS));
    emit("python")
        .is(0, &["Optional, Sequence\n", &format!("OPTIONS: Sequence[str] = {OPTIONS:?}")]);
    emit("rust").is(0, &[&format!("OPTIONS: &[&str] = &{OPTIONS:?}")]);
    emit("cmake").is(0, &["set(FAST_OPTIONS \"--use_fast_math\" \"-Xptxas\" \"-O2\" "]);
    assert!(
        !emit("c").is(0, &["lacks --use_fast_math", "--lang flags"]).stdout.contains("OPTIONS")
    );
}

#[test]
fn each_winner_by_size_has_its_options() {
    let folder = with_specs(&[]);
    folder.write("fast.tune.toml", format!("winners = 2\n{FAST}[sizes]\nn = [1, 2]\n"));
    let emit =
        |language| folder.probe(&format!("emit h200 --tuned fast.tune.toml --lang {language}"));
    assert_eq!(emit("json").json()["WINNERS"][0]["options"], json!(OPTIONS));
    emit("python").is(0, &[&format!("options={OPTIONS:?}")]);
    let assertion = "fn main() { assert_eq!(WINNERS[0].options, OPTIONS); }";
    folder.write("main.rs", emit("rust").stdout + assertion);
    run(folder.command("rustc").args(["--edition=2021", "--emit=metadata", "main.rs"])).is(0, &[]);
}

#[test]
fn a_parameter_keeps_the_name_options() {
    let folder = with_specs(&[("a", "options = [\"-O{options}\"]\n[space]\noptions = [2, 3]")]);
    let constants = folder.probe("emit h200 --tuned a.tune.toml --lang json").json();
    assert_eq!([&constants["options"], &constants["OPTIONS_"]], [&json!(2), &json!(["-O2"])]);
}

#[test]
fn the_flags_of_several_specs_are_their_own_macros_unless_they_clash() {
    let folder = with_specs(&[
        ("a", "[space]\nTHREADS = 32\nA = \"x y\""),
        ("b", "[space]\nTHREADS = 32\nB = true"),
        ("wider", "[space]\nTHREADS = 64"),
        ("template", "macros = []\n[space]\nTHREADS = 32"),
        ("inexact", "options = [\"-ftz={FTZ}\"]\n[space]\nFTZ = true"),
        ("quoted", "[space]\nTEXT = '$(id)'"),
    ]);
    let emit = |other: &str, language: &str| {
        folder.probe(&format!(
            "emit h200 --tuned a.tune.toml --tuned {other}.tune.toml --lang {language}"
        ))
    };
    assert_eq!(emit("b", "flags").stdout, "-DTHREADS=32\n-DA=\"x y\"\n-DB=1\n");
    emit("b", "c").is(0, &["lacks macros under their own names for `a`"]);
    emit("wider", "flags").is(2, &["`a` and `wider` have `THREADS`", "different values"]);
    emit("template", "flags").is(2, &["whether it is a macro"]);
    emit("inexact", "flags").is(2, &["clash", "-ftz=true"]);
    emit("quoted", "flags").is(2, &["`TEXT` of `quoted`", "'$'"]);
    folder.probe("emit h200 --lang flags").is(2, &["add `--tuned SPEC`"]);
}

#[test]
fn a_switch_that_is_always_on_and_a_text_that_nvcc_would_run_are_refused() {
    let folder = with_specs(&[("a", "[space]\nFLAG = [false, true]")]);
    let check = |source: &str| {
        folder.write("k.cu", source);
        folder.probe("tune a.tune.toml --check h200").stderr
    };
    for test in
        ["#ifdef FLAG", "# ifndef FLAG", "#if A && defined( FLAG )", "#if 0\n#elif defined FLAG"]
    {
        let source = format!("#ifndef FLAG\n#define FLAG 0\n#endif\n{test}\nint a;\n#endif\n");
        assert!(check(&source).contains("always takes it for on; write `#if FLAG`"), "{test}");
    }
    folder.probe("tune a.tune.toml -o gpu.toml").is(2, &["error: ./k.cu:5: `FLAG`"]);
    for meant in [
        "#if FLAG\nint a;",
        "#if defined(FLAG) && FLAG\nint a;",
        "#ifdef FLAG\nbool on = FLAG;\n#else\nbool on = true;",
        "#ifndef FLAG\n#error give FLAG",
        "// #ifdef FLAG\n#ifdef FLAGS\nint a;",
    ] {
        assert_eq!(check(&format!("{meant}\n#endif\n")), "");
    }

    for (build, is_refused) in
        [("\"cc\", \"-DFLAG={FLAG}\"", true), ("\"make\", \"FLAG={FLAG}\"", false)]
    {
        let keys = format!("build = [{build}]\nprogram = [\"./k\"]\nsources = [\"k.cu\"]");
        folder.write("a.tune.toml", format!("{keys}\n[space]\nFLAG = [0, 1]"));
        assert_eq!(check("#ifdef FLAG\nint a;\n#endif\n").contains("write `#if FLAG`"), is_refused);
    }

    folder.write(
        "a.tune.toml",
        format!("compiler = \"nvcc\"\n{LAUNCH}[space]\nTEXT = [\"a\", \"`id`\"]"),
    );
    folder
        .probe("tune a.tune.toml -o gpu.toml")
        .is(2, &[":7: a text of `TEXT` has the character '`'"]);
}
