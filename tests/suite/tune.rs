//! `probe tune` through `command`, over the stand-in driver.

use crate::harness::{Folder, H100, H200, Outcome, run};
use serde_json::json;
use std::time::Duration;

/// The best is A=4, B=1, and every run leaves a line in `calls`.
pub const SCRIPT: &str = "echo $A $B $n >> calls\necho warming up\necho $(( (100 + 20 * (A - 4) * (A - 4) + 30 * (1 - B)) * n ))\n";
pub const SPEC: &str = r#"command = ["sh", "bench.sh"]
sources = ["bench.sh"]
require = ["A != 3"]
[sizes]
n = [1, 4]
[space]
A = [1, 2, 3, 4, 5]
B = [false, true]
"#;

pub fn project() -> Folder {
    let folder = Folder::with_driver(H100);
    folder.write("k/bench.sh", SCRIPT);
    folder.write("k/k.tune.toml", SPEC);
    folder
}

pub fn tune(folder: &Folder, options: &str) -> Outcome {
    folder.probe(&format!("tune k/k.tune.toml -o gpus/gpu.toml --json {options}"))
}

/// The runs since the last time that this was asked.
pub fn calls(folder: &Folder) -> Vec<String> {
    let text = std::fs::read_to_string(folder.path("k/calls")).unwrap_or_default();
    folder.write("k/calls", "");
    text.lines().map(str::to_owned).collect()
}

/// Without those of the default and the winner, which every tuning times several times.
fn others(mut calls: Vec<String>) -> Vec<String> {
    calls.retain(|call| !call.starts_with("1 0") && !call.starts_with("4 1"));
    calls
}

#[test]
fn the_winner_goes_into_a_new_profile_and_tuning_again_costs_only_what_is_new() {
    let folder = project();
    let expected = json!({"best": {"A": 4, "B": true}, "micros": 200.0, "default_micros": 620.0, "evaluations": 8, "failed": 0});
    assert_eq!(tune(&folder, "").is(0, &["recorded first"]).json(), expected);
    assert_eq!(others(calls(&folder)).len(), 12);
    let profile = folder.read("gpus/gpu.toml");
    assert!(
        profile.starts_with("format = 4\n")
            && profile.contains("\n[tuned.k]\nbest = { A = 4, B = true }\n"),
        "{profile}"
    );
    folder
        .probe("show gpus/gpu.toml")
        .is(0, &["tuned.k", "A=4 B=true (200 us; the default 620 us)"]);
    folder.probe("diff gpus/gpu.toml h100-sxm").is(1, &["tuned.k", "A=4"]);

    assert_eq!(
        tune(&folder, "").is(0, &["nothing changed", "8 came from the cache"]).json(),
        expected
    );
    // The runner-up tells whether the cache is from a slower or a faster day.
    assert_eq!((others(calls(&folder)).len(), folder.read("gpus/gpu.toml")), (2, profile.clone()));
    tune(&folder, "--fresh").is(0, &["nothing changed"]);
    assert_eq!(others(calls(&folder)).len(), 12);

    folder.edit("k/k.tune.toml", "5]", "5, 9]");
    tune(&folder, "").is(0, &["wrote"]);
    let mut timed = others(calls(&folder));
    timed.sort();
    timed.dedup();
    assert_eq!(timed, ["5 1 1", "5 1 4", "9 0 1", "9 0 4", "9 1 1", "9 1 4"]);
    folder.edit("k/bench.sh", "A - 4", "A - 2");
    assert_eq!(tune(&folder, "").json()["best"]["A"], 2);
}

#[test]
fn the_old_winner_stays_unless_it_is_beaten_beyond_noise() {
    let folder = project();
    tune(&folder, "").is(0, &[]);
    let with_rival_at = |micros: u32| {
        folder.write(
            "k/bench.sh",
            format!("[ $A$B = 51 ] && echo $(( {micros} * n )) && exit\n{SCRIPT}"),
        );
        tune(&folder, "").json()["best"]["A"].clone()
    };
    assert_eq!([with_rival_at(99), with_rival_at(95)], [4, 5]);
}

#[test]
fn check_notices_a_change_but_not_comments_or_line_ends_and_runs_nothing() {
    let folder = project();
    tune(&folder, "").is(0, &[]);
    calls(&folder);
    let check = |profiles: &str| {
        run(folder
            .probe_command(&format!("tune k/k.tune.toml --check {profiles}"))
            .env("STAND_IN_CUDA", ""))
    };
    folder.write(
        "k/k.tune.toml",
        format!("\u{FEFF}# Ours.\n{}", SPEC.replace("= [", "=[ ")).replace('\n', "\r\n"),
    );
    folder.write("k/bench.sh", SCRIPT.trim_end().replace('\n', "\r\n"));
    check("gpus").is(0, &["current"]);
    check("gpus/gpu.toml orin")
        .is(1, &["orin: the winner is missing", "probe tune k/k.tune.toml -o"]);
    folder.edit("k/bench.sh", "100", "101");
    check("gpus").is(1, &["stale"]);
    std::fs::remove_file(folder.path("k/bench.sh")).unwrap();
    check("gpus").is(1, &["stale", "cannot read"]);
    assert!(calls(&folder).is_empty());
}

#[test]
fn a_stale_winner_is_used_while_it_is_in_the_space_and_require_is_unchanged() {
    let folder = project();
    tune(&folder, "").is(0, &[]);
    let emitted = |from: &str, to: &str| {
        folder.write("k/k.tune.toml", SPEC.replace(from, to));
        let constants = folder.probe("emit gpus/gpu.toml --tuned k/k.tune.toml --lang json").json();
        json!([constants["TUNED"], constants["A"], constants["TILE_M"]])
    };
    assert_eq!(emitted("", ""), json!([true, 4, null]));
    assert_eq!(emitted("B = ", "TILE_M = [7, 8]\nB = "), json!([false, 4, 7]));
    assert_eq!(emitted("\"bench.sh\"]\nr", "\"gone.sh\"]\nr"), json!([false, 4, null]));
    assert_eq!(emitted("4, 5]", "5]"), json!([false, 1, null]));
    assert_eq!(emitted("A != 3", "A != 4"), json!([false, 1, null]));
    folder.write("k/k.tune.toml", SPEC);
    folder
        .probe("emit gpus/gpu.toml --tuned k/k.tune.toml --lang defines")
        .is(0, &["\n-DGPU_TUNED=1\n-DA=4\n-DB=1\n"]);
    folder
        .probe("emit orin --tuned k/k.tune.toml --lang c")
        .is(0, &["missing", "GPU_TUNED 0\n#define A 1\n"]);
}

#[test]
fn record_and_import_keep_a_winner_and_another_gpu_is_refused() {
    let mut folder = project();
    tune(&folder, "").is(0, &[]);
    folder.edit("gpus/gpu.toml", "[tuned.k]", "# From the lab.\n[tuned.k]");
    let winner = |folder: &Folder| {
        folder.read("gpus/gpu.toml").split_once("# From the lab.").unwrap().1.to_owned()
    };
    let before = winner(&folder);
    folder.probe("record --base h100-sxm -o gpus/gpu.toml").is(0, &["wrote"]);
    folder.write("paste.txt", "Device 0: \"NVIDIA H100 80GB HBM3\"\nCUDA Capability Major/Minor version number: 9.0\n(132) Multiprocessors\n");
    folder.probe("import paste.txt --name lab -o gpus/gpu.toml").is(0, &["wrote"]);
    assert_eq!(winner(&folder), before);

    folder.set_driver(H200);
    tune(&folder, "").is(2, &["does not match", "L2 size"]);
    folder.probe("record --query-only --force -o gpus/gpu.toml").is(0, &["winners of another GPU"]);
    assert!(
        folder.read("gpus/gpu.toml").starts_with("format = 1")
            && folder.read("gpus/gpu.toml.bak").ends_with(&before)
    );
}

#[test]
fn a_command_that_fails_hangs_or_babbles_costs_only_itself() {
    let folder = project();
    let traps = "case $A$B in 41) sleep 60 & sleep 60;; 40) echo out of registers >&2; exit 3;; 51) echo fast; exit;; 21) sleep 60 & ;; esac\n";
    folder.write("k/bench.sh", format!("{traps}{SCRIPT}"));
    folder.write("k/k.tune.toml", format!("timeout_seconds = 2\n{SPEC}"));
    let result = tune(&folder, "")
        .is(0, &["1 timed out", "A=4 B=false: out of registers", "and is \"fast\""])
        .json();
    assert_eq!((&result["best"], &result["failed"]), (&json!({"A": 5, "B": false}), &json!(3)));
    assert_eq!(folder.processes(), 0);
}

#[test]
fn what_fails_only_in_the_finals_never_wins_later_but_the_default_gets_another_try() {
    let fails_once = |value: u32| {
        format!(
            "echo $A >> calls\n[ $A = {value} ] && [ $(grep -c $A calls) = 2 ] && exit 1\necho $(( 1000 - A % 4 * 50 ))"
        )
    };
    let folder = project();
    folder
        .write("k/k.tune.toml", "command = [\"/bin/sh\", \"bench.sh\"]\n[space]\nA = [1, 2, 3]\n");
    folder.write("k/bench.sh", fails_once(3));
    assert_eq!(tune(&folder, "").is(0, &["1 failed"]).json()["best"]["A"], 2);
    folder.edit("k/k.tune.toml", "3]", "3, 4]");
    assert_eq!(tune(&folder, "").is(0, &["1 failed"]).json()["failed"], 1);

    calls(&folder);
    folder.write("k/bench.sh", fails_once(1));
    tune(&folder, "").is(2, &["the default, A=1, failed"]);
    assert_eq!(tune(&folder, "").json()["failed"], 0);
}

#[test]
fn an_edit_during_tuning_spoils_neither_the_profile_nor_the_cache() {
    let folder = project();
    folder.write("k/bench.sh", format!("[ $A = 2 ] && echo '#' >> bench.sh\n{SCRIPT}"));
    tune(&folder, "").is(2, &["edited meanwhile"]);
    assert!(!folder.path("gpus").exists());
}

#[test]
fn a_failing_default_shows_its_words_and_writes_nothing() {
    let folder = project();
    folder.write("k/bench.sh", "echo No module named triton >&2; exit 1");
    tune(&folder, "").is(2, &["the default, A=1 B=false, failed", "No module named triton"]);
    folder.edit("k/k.tune.toml", "\"sh\", ", "\"sh -e\", ");
    tune(&folder, "").is(2, &["cannot run `sh -e`", "no shell"]);
    assert!(!folder.path("gpus").exists());
}

#[test]
fn after_ctrl_c_no_process_is_left_and_the_next_run_goes_on() {
    let folder = project();
    folder.write(
        "k/bench.sh",
        format!(
            "[ $(cat calls | wc -l) = 6 ] && [ ! -e stuck ] && touch stuck && sleep 60\n{SCRIPT}"
        ),
    );
    let mut child = folder.probe_command("tune k/k.tune.toml -o gpus/gpu.toml").spawn().unwrap();
    while !folder.path("k/stuck").exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    run(folder.command("sh").args(["-c", &format!("kill -INT {}", child.id())]));
    assert!(!child.wait().unwrap().success());
    assert_eq!((folder.processes(), calls(&folder).len()), (0, 6));
    assert_eq!(tune(&folder, "").is(0, &["3 came from the cache"]).json()["failed"], 0);
}

#[test]
fn a_space_of_a_trillion_is_refused_or_searched_from_the_default_and_other_winners() {
    let folder = project();
    let values: Vec<u32> = (1..=100).collect();
    let space: String =
        ["A", "B", "C", "D", "E", "F"].map(|name| format!("{name} = {values:?}\n")).concat();
    folder.write(
        "k/k.tune.toml",
        format!("command = [\"sh\", \"bench.sh\"]\nrequire = [\"A <= B\"]\n[space]\n{space}"),
    );
    folder.write("k/bench.sh", "echo $A $B $C >> calls; echo $(( 1000 - A - C ))");
    tune(&folder, "").is(2, &["too many configurations", "--budget"]);
    let result = tune(&folder, "--evaluations 25 --seed 3").json();
    assert!(result["evaluations"] == 25 && result["micros"].as_f64() < Some(850.0), "{result}");
    let ordered = |call: &String| {
        call.split(' ').map(|value| value.parse::<u32>().unwrap()).take(2).is_sorted()
    };
    assert!(calls(&folder).iter().all(ordered));

    let from = "tune k/k.tune.toml -o other.toml --from gpus/gpu.toml --evaluations 2 --json";
    assert_eq!(folder.probe(from).json()["best"], result["best"]);
    assert!(tune(&folder, "--budget 1s").json()["micros"].as_f64() <= result["micros"].as_f64());
    tune(&folder, "--budget 30").is(2, &["30s"]);
}

#[test]
fn even_without_time_for_it_what_is_written_was_timed_three_times() {
    let folder = project();
    folder.write("k/k.tune.toml", "command = [\"sh\", \"bench.sh\"]\n[space]\nA = [1, 2]\n");
    folder.write("k/bench.sh", "echo $A >> calls; sleep 0.1; echo $(( 100 - A ))");
    tune(&folder, "--budget 1ms").is(0, &[]);
    assert_eq!(calls(&folder), ["1"; 4]);
}

#[test]
fn a_parameter_has_the_type_of_its_whole_list_and_text_stays_text() {
    let folder = project();
    let space = "SHIFT = [1, -1]\nscale = [1, 0.5]\nMODE = [\"plain\", \"$(touch x); \\\"*/\"]\n";
    folder.write("k/k.tune.toml", format!("command = [\"sh\", \"bench.sh\"]\n[space]\n{space}"));
    folder.write(
        "k/bench.sh",
        "[ \"$SHIFT $scale $MODE\" = '1 1.0 $(touch x); \"*/' ] && echo 1.5e0 || echo 9",
    );
    assert_eq!(tune(&folder, "").json()["micros"], 1.5);
    let items = [
        "SHIFT: i64 = 1;",
        "SCALE: f64 = 1.0;",
        r#"MODE: &str = "$(touch x); \"*/";"#,
        "-Dscale=1.0",
    ];
    folder.probe("emit gpus/gpu.toml --tuned k/k.tune.toml --lang rust").is(0, &items);
    assert!(!folder.path("k/x").exists());
}

#[test]
fn a_mistake_in_a_spec_gives_file_line_and_fix() {
    let cuda = "source = \"bench.sh\"\nblock = [\"A\"]\ngrid = [1]\narguments = [\n\"out f32[n]\",\n]\n[sizes]\nn = 1\n[space]\nA = [1]\n";
    let mistakes = [
        (SPEC, "require", "requires", ":3:1: `requires` is an unknown key; did you mean `require`"),
        (SPEC, "A != 3", "AA != 3", ":3: in `AA != 3`: `AA` is unknown; did you mean `A`"),
        (SPEC, "A != 3", "A != 1", ":3: the default, A=1 B=false, breaks"),
        (
            SPEC,
            "A != 3",
            "4 / (A - 2) != 3",
            ":3: in `4 / (A - 2) != 3`, with A=2 B=false n=1: it divides by zero",
        ),
        (SPEC, "[1, 2, 3, 4, 5]", "[]", ":7:1: `A` has no values"),
        (SPEC, "[1, 2, 3, 4, 5]", "[1, 2, 1]", "has a value twice"),
        (SPEC, "[1, 2, 3, 4, 5]", "[1, \"2\"]", "mixes types"),
        (
            SPEC,
            "B = ",
            "SM_COUNT = ",
            ":8:1: `SM_COUNT` is a name that the profile's constants use",
        ),
        (SPEC, "B = ", "a = ", "letter case"),
        (SPEC, "B = ", "n = ", "both a size and a parameter"),
        (
            SPEC,
            "true]",
            "true]\nrequire = [\"A > 0\"]",
            ":9:1: `require` is a key of the spec; move it above",
        ),
        (SPEC, "[\"sh\", \"bench.sh\"]", "\"sh bench.sh\"", ":1:1: `command` must be a list"),
        (SPEC, "sources", "grid", "`grid` is for CUDA C"),
        (SPEC, "[\"bench.sh\"]", "[\"gone.sh\"]", ":2: cannot read"),
        (SPEC, "\"A != 3\"", "“A != 3”", "curly quotes"),
        (cuda, "grid = [1]\n", "", "`grid` is missing"),
        (cuda, "out f32[n]", "f32[n]", ":5: in `f32[n]`: write a buffer as"),
        (cuda, "out f32[n]", "out float[n]", "there is no type `float`"),
        (cuda, "out f32[n]", "out f32[A]", "[sizes] alone"),
        (cuda, "out f32[n]", "in f32[n]", "no argument is `out`"),
        (cuda, "out f32[n]", "inout f32[3] from [1,2,3]", "`numpy.save`"),
        (
            cuda,
            "out f32[n]",
            "{ out f32[n], i32 min(1, 2 }",
            ":5: in `{ out f32[n], i32 min(1, 2 }`: its brackets",
        ),
        (cuda, "out f32[n]", "cudaTextureObject_t 0", "textures and surfaces are not supported"),
        (cuda, "out f32[n]", "CUtensorMap", "tensor maps are not supported"),
        (cuda, "grid", "cooperative = true\ngrid", "cooperative launches are not supported"),
        (
            cuda,
            "grid",
            "compiler = \"gcc\"\ngrid",
            ":3:1: `compiler` must be \"nvrtc\" or \"nvcc\"",
        ),
        (cuda, "grid", "macros = [\"AA\"]\ngrid", ":3:1: `macros` names `AA`, which [space] lacks"),
        (
            cuda,
            "grid",
            "macros = []\nkernel = \"k /* */\"\ngrid",
            ":4:1: `kernel` must be a C++ name",
        ),
        (cuda, "[sizes]", "[[launch]]\n[sizes]", ":2:1: `block` belongs to one launch"),
        (
            cuda,
            "[sizes]",
            "[buffers]\nrequire = []\n[sizes]",
            ":8:1: `require` is a key of the spec; move it above",
        ),
    ];
    for (spec, from, to, words) in mistakes {
        let folder = project();
        folder.write("k/k.tune.toml", spec.replacen(from, to, 1));
        tune(&folder, "").is(2, &["k/k.tune.toml", words]);
        assert!(calls(&folder).is_empty() && !folder.path("gpus").exists());
    }
    project().probe("tune k/bench.sh -o gpu.toml").is(2, &["NAME.tune.toml"]);
}
